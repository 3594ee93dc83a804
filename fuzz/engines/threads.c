/* A campaign's jobs, each on a thread with a runner of its own. */
#include <stdlib.h>

#include "core/clock.h"
#include "fuzz/engines/job.h"

typedef struct {
    td_job job;
    td_job_body *body;
    void *context;
    int number;
    pthread_t thread;
} job_thread;

static void *run_job(void *context) {
    job_thread *self = context;
    td_campaign *campaign = self->job.campaign;
    td_error error = {0};
    bool borrowed = self->number == 0;
    self->job.runner =
        borrowed ? campaign->runner : td_runner_open(&campaign->options.runner, &error);
    if (!self->job.runner || !self->body(self->context, &self->job, self->number, &error)) {
        td_campaign_break(campaign, &error);
    }
    if (!borrowed) {
        td_runner_close(self->job.runner);
    }
    return NULL;
}

bool td_campaign_run_jobs(td_campaign *campaign, td_job_body *body, void *context,
                          td_error *error) {
    int jobs = campaign->options.jobs;
    job_thread *threads = calloc((size_t)jobs, sizeof *threads);
    if (!threads) {
        return td_fail_system(error, "cannot start %d jobs", jobs);
    }
    int started = 0;
    for (; started < jobs; started++) {
        job_thread *self = &threads[started];
        *self = (job_thread){{.campaign = campaign}, body, context, .number = started};
        if (started > 0 && pthread_create(&self->thread, NULL, run_job, self) != 0) {
            td_fail_system(error, "cannot start job %d", started + 1);
            td_campaign_break(campaign, error);
            break;
        }
    }
    if (started > 0) {
        run_job(&threads[0]);
    }
    for (int i = 1; i < started; i++) {
        pthread_join(threads[i].thread, NULL);
    }
    free(threads);
    pthread_mutex_lock(&campaign->lock);
    campaign->seconds = td_now() - campaign->started;
    pthread_mutex_unlock(&campaign->lock);
    *error = campaign->error;
    return !campaign->broken;
}
