/* Shows a campaign's progress. A terminal gets one line that is redrawn, and a log gets a new line
 * every ten seconds. */
#ifndef TD_CLI_REPORT_PROGRESS_H
#define TD_CLI_REPORT_PROGRESS_H

#include <semaphore.h>
#include <stdio.h>

#include "fuzz/engines/campaign.h"

typedef struct {
    FILE *to;
    bool is_terminal;
    bool line_is_shown;   /* the redrawn line is on the screen */
    double next_update;   /* in seconds since the campaign began */
    td_campaign *watched; /* NULL unless the ticker thread was started */
    pthread_t ticker;
    sem_t done; /* posted to stop the ticker */
} td_progress;

td_progress td_progress_new(FILE *to);
/* Prints the campaign's progress if an update is due. */
void td_progress_update(td_progress *progress, const td_campaign *campaign);

/* td_progress_watch starts a thread that keeps the updates coming while every job is minimising or
 * waiting for its target. td_progress_end stops the thread and clears the line. */
void td_progress_watch(td_progress *progress, td_campaign *campaign);
void td_progress_end(td_progress *progress);

/* Erases the progress line from a terminal, so that other output can be printed. */
void td_progress_clear(td_progress *progress);

#endif
