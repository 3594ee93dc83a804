/* The temporary folder of a libFuzzer or AFL++ campaign. It holds the seed inputs, the engines'
 * queues of interesting inputs, and each job's log and shared state. */
#ifndef TD_FUZZ_ENGINES_GUIDED_SCRATCH_H
#define TD_FUZZ_ENGINES_GUIDED_SCRATCH_H

#include <limits.h>
#include <sys/types.h>

#include "fuzz/engines/guided/encoding.h"

typedef struct {
    char root[PATH_MAX / 2];
    pid_t cleaner;      /* a process that removes the folder, even after kill -9 */
    int cleaner_socket; /* the cleaner acts when this is shut down, or closed by all */
} td_scratch;

/* `scratch` must start as zeros. Call td_scratch_remove after a failure too. */
bool td_scratch_make(td_scratch *scratch, td_error *error);
void td_scratch_remove(const td_scratch *scratch);

bool td_scratch_add_seed(const td_scratch *scratch, const td_encoded_case *encoded,
                         td_error *error);
bool td_scratch_is_seed(const td_scratch *scratch, const td_encoded_case *encoded);

/* Takes an input out of the seeds, so that a restarted engine does not crash on it again. */
void td_scratch_drop_seed(const td_scratch *scratch, const td_encoded_case *encoded);

/* Writes the cases that the engines have queued into a corpus folder. */
bool td_scratch_export(const td_scratch *scratch, const td_space *space, const char *corpus,
                       td_error *error);

#endif
