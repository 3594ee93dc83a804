/* The file that holds a confirmed failure while it is minimised, so that killing the campaign loses
 * nothing. It is an ordinary case file, named like a finding but ending in .draft.json. */
#ifndef TD_FUZZ_TRIAGE_DRAFT_H
#define TD_FUZZ_TRIAGE_DRAFT_H

#include <limits.h>

#include "fuzz/triage/failure.h"

/* Set `folder`, and zero the rest. */
typedef struct td_draft {
    const char *folder;
    char path[PATH_MAX]; /* empty until it is written */
    double next_write;   /* on td_now's clock */
} td_draft;

/* Writes the failure to runner->draft, if there is one. A hang is written only if it outlasted the
 * full timeout. An error is ignored, since saving the finding will meet and report it. */
void td_draft_update(td_runner *runner, const td_failure *failure);

void td_draft_remove(const td_draft *draft);

#endif
