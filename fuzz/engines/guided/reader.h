/* One job's side of a board: it counts the engine's cases, and takes up those that failed. */
#ifndef TD_FUZZ_ENGINES_GUIDED_READER_H
#define TD_FUZZ_ENGINES_GUIDED_READER_H

#include "fuzz/engines/guided/board.h"
#include "fuzz/engines/guided/child.h"
#include "fuzz/engines/job.h"

typedef struct {
    td_job *job;
    td_job sanitized; /* its worker is the engine's own program; opened on demand */
    td_child child;
    td_board *board;
    int64_t at; /* the record being read */
    td_decoded decoded;
} td_reader;

/* Of the record at `at`, which is finished or whose process has died. A record of a case that
 * has passed before does not count, but is still logged as an earlier call. */
bool td_reader_take(td_reader *reader, int64_t index, bool counts, td_error *error);

#endif
