/* A campaign's progress: one live line on a terminal, a plain line now and then in a log. */
#ifndef TD_CLI_REPORT_PROGRESS_H
#define TD_CLI_REPORT_PROGRESS_H

#include <semaphore.h>
#include <stdio.h>

#include "fuzz/engines/campaign.h"

typedef struct {
    FILE *to;
    bool live, showing;
    double next;
    td_campaign *watched; /* while the ticker runs */
    pthread_t ticker;
    sem_t done;
} td_progress;

td_progress td_progress_on(FILE *to);
void td_progress_update(td_progress *progress, const td_campaign *campaign);

/* Between these, a thread keeps the campaign reporting while every job is minimising or waiting. */
void td_progress_watch(td_progress *progress, td_campaign *campaign);
void td_progress_end(td_progress *progress);

/* Clears the live line, to make way for other output. */
void td_progress_clear(td_progress *progress);

#endif
