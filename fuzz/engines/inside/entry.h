/* The entry point through which libFuzzer and AFL++ run cases in their own process. Started by
 * `tilediff fuzz`, it follows a board; started alone, it fuzzes opt and aborts on a failure. */
#ifndef TD_FUZZ_ENGINES_INSIDE_ENTRY_H
#define TD_FUZZ_ENGINES_INSIDE_ENTRY_H

#include "fuzz/engines/guided/board.h"
#include "fuzz/engines/tally.h"

enum { TD_VISIT_COUNTERS = 1 << 15 };

typedef struct {
    td_board *board;
    bool attended;  /* a job reads the board */
    bool replaying; /* alone, on input files: their cases go to the standard output */
    uint64_t shown; /* the last of those; libFuzzer runs an input again to look for leaks */
    td_space space;
    td_known_line known[2]; /* all the lines of --known as one */
    td_runner *runner;      /* opened by the first case, since AFL++ forks before that */
    td_tally tally;         /* for its lists of paths */
    td_record *record;      /* of the case that is running */
    td_watch watch;
    bool watching;
    uint8_t visits[TD_VISIT_COUNTERS]; /* to each comparison in this call, by its address */
} td_inside;

/* The engines' callbacks and the compiler's hooks take no context. */
extern td_inside td_the_inside;

/* Loads the target, or exits. With a worker's arguments it serves as one, and then exits. */
void td_inside_start(int argc, char **argv);

void td_inside_run(const uint8_t *bytes, size_t size);

#endif
