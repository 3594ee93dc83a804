#include "cli/report/progress.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>

#include "cli/report/text_report.h"

enum { TICK_NANOSECONDS = 100000000, NANOSECONDS_PER_SECOND = 1000000000 };

static double seconds_between_updates(const td_progress *progress) {
    return progress->is_terminal ? 0.2 : 10;
}

td_progress td_progress_new(FILE *to) {
    td_progress progress = {.to = to, .is_terminal = td_is_terminal(to)};
    progress.next_update = seconds_between_updates(&progress);
    return progress;
}

void td_progress_clear(td_progress *progress) {
    fputs(progress->line_is_shown ? "\r\033[K" : "", progress->to);
    progress->line_is_shown = false;
}

/* A line that wraps cannot be redrawn, so it must stay short of the last column, with two more to
 * spare for the "^C" that the terminal echoes. */
static int usable_columns(FILE *terminal) {
    struct winsize size = {0};
    return ioctl(fileno(terminal), TIOCGWINSZ, &size) == 0 && size.ws_col > 3 ? size.ws_col - 3
                                                                              : INT_MAX;
}

void td_progress_update(td_progress *progress, const td_campaign *campaign) {
    if (campaign->seconds < progress->next_update) {
        return;
    }
    progress->next_update = campaign->seconds + seconds_between_updates(progress);
    int findings = campaign->findings.count;
    char line[160];
    snprintf(line, sizeof line, "%.0f s: %" PRId64 " cases, %.0f a second, %d finding%s%s",
             campaign->seconds, campaign->tally.cases,
             (double)campaign->tally.cases / campaign->seconds, findings, findings == 1 ? "" : "s",
             *campaign->options.interrupted ? "; stopping"
             : campaign->jobs_in_triage > 0 ? "; minimising a failure"
                                            : "");
    if (progress->is_terminal) {
        fprintf(progress->to, "\r%.*s\033[K", usable_columns(progress->to), line);
    } else {
        fprintf(progress->to, "%s\n", line);
    }
    progress->line_is_shown = progress->is_terminal;
}

/* The ticker thread. td_campaign_should_continue reports progress as a side effect. */
static void *tick(void *context) {
    td_progress *progress = context;
    struct timespec until;
    do {
        td_campaign_should_continue(progress->watched);
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += (until.tv_nsec + TICK_NANOSECONDS) / NANOSECONDS_PER_SECOND;
        until.tv_nsec = (until.tv_nsec + TICK_NANOSECONDS) % NANOSECONDS_PER_SECOND;
    } while (sem_clockwait(&progress->done, CLOCK_MONOTONIC, &until) != 0);
    return NULL;
}

/* Failing to start the thread is no error: progress is then shown only between calls to the
 * target. */
void td_progress_watch(td_progress *progress, td_campaign *campaign) {
    progress->watched = campaign;
    sem_init(&progress->done, 0, 0);
    if (pthread_create(&progress->ticker, NULL, tick, progress) != 0) {
        progress->watched = NULL;
    }
}

void td_progress_end(td_progress *progress) {
    sem_post(&progress->done);
    if (progress->watched) {
        pthread_join(progress->ticker, NULL);
    }
    sem_destroy(&progress->done);
    td_progress_clear(progress);
}
