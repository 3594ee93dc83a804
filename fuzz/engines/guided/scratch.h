/* A campaign's private folder: seeds/ from the corpus, the engine's queue, and each job's files. */
#ifndef TD_FUZZ_ENGINES_GUIDED_SCRATCH_H
#define TD_FUZZ_ENGINES_GUIDED_SCRATCH_H

#include <limits.h>
#include <sys/types.h>

#include "fuzz/engines/guided/form.h"

typedef struct {
    char root[PATH_MAX / 2];
    pid_t janitor; /* removes the folder if tilediff is killed */
    int lifeline;  /* it waits until no process holds this */
} td_scratch;

/* Zero-initialise the scratch, and remove it after a failure too. */
bool td_scratch_make(td_scratch *scratch, td_error *error);
void td_scratch_remove(const td_scratch *scratch);

bool td_scratch_add_seed(const td_scratch *scratch, const td_form *form, td_error *error);
bool td_scratch_is_seed(const td_scratch *scratch, const td_form *form);

/* Takes an input out of the seeds, so that a restarted engine does not die of it again. */
void td_scratch_drop_seed(const td_scratch *scratch, const td_form *form);

/* Writes the cases that the engines have queued into a corpus folder. */
bool td_scratch_export(const td_scratch *scratch, const td_space *space, const char *corpus,
                       td_error *error);

#endif
