#include "fuzz/engines/corpus.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/case_file.h"
#include "fuzz/generate/hash.h"

typedef struct {
    td_job job;
    int at;
} corpus_run;

static bool read_case(const td_campaign *campaign, int index, td_case *c, td_error *error) {
    return td_case_read(c, campaign->options.corpus.paths[index], campaign->space.limits, error);
}

static bool fetch_earlier(void *context, int back, td_case *c, td_error *error) {
    const corpus_run *run = context;
    return read_case(run->job.campaign, run->at - back, c, error);
}

static bool has_pinned_hints(const td_space *space, const td_case *c) {
    for (int i = 0; i < space->pinned.count; i++) {
        char list[TD_HINT_SIZE + 2], item[TD_HINT_SIZE + 2];
        const char *value = td_tuning_get(&c->tuning, space->pinned.at[i].name);
        snprintf(list, sizeof list, ",%s,", space->pinned.at[i].value);
        snprintf(item, sizeof item, ",%s,", value ? value : "");
        if (!strstr(list, item)) {
            return false;
        }
    }
    return true;
}

bool td_corpus_run(td_campaign *campaign, td_corpus_visitor *on_pass, void *context,
                   td_error *error) {
    corpus_run run = {.job = {campaign, campaign->runner, .past = {0, fetch_earlier, &run}}};
    bool ok = true;
    for (; ok && run.at < campaign->options.corpus.count && td_campaign_goes_on(campaign);
         run.at++) {
        td_case c;
        ok = read_case(campaign, run.at, &c, error);
        if (ok && td_space_domain(&campaign->space, &c) && has_pinned_hints(&campaign->space, &c)) {
            ok = td_job_try(&run.job, &c, run.at, error) &&
                 (!run.job.passed || !on_pass || on_pass(context, &run.job, &c, error));
        } else {
            run.job.past.count += run.job.past.count > 0; /* the past counts files */
        }
        td_case_free(&c);
    }
    td_target_refresh(campaign->runner->target);
    return ok;
}

bool td_corpus_keep(const char *folder, const td_case *c, td_error *error) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s-%016" PRIx64 ".json", folder, c->shape.op->name,
                 td_case_hash(c)) >= (int)sizeof path) {
        return td_fail(error, "--corpus: the path is too long");
    }
    return access(path, F_OK) == 0 || td_case_write(c, path, error);
}
