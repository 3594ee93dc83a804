/* What one job shares with its engine: a file that both map. The job writes the settings, and the
 * engine a record of each case, first before it runs and again after. */
#ifndef TD_FUZZ_ENGINES_GUIDED_BOARD_H
#define TD_FUZZ_ENGINES_GUIDED_BOARD_H

#include <limits.h>
#include <stdatomic.h>

#include "fuzz/engines/guided/comparisons.h"
#include "fuzz/engines/guided/form.h"
#include "fuzz/targets/shared_memory.h"
#include "fuzz/triage/region.h"
#include "fuzz/trial/runner.h"

#define TD_BOARD_VARIABLE "TILEDIFF_BOARD"

enum { TD_RECORDS = 1024, TD_MOST_UNREAD = 512, TD_BOARD_WORDS = 64, TD_SHUNNED = 64 };

typedef struct {
    int count;
    char text[TD_TEXT_SIZE]; /* strings, one after another */
} td_packed_words;

typedef struct {
    char spec[PATH_MAX], profile[TD_TEXT_SIZE], tuning[TD_TEXT_SIZE];
    /* The words of as many known failures as fit, a line for each: those that excuse every kind,
     * then those that name their kinds. */
    char known[2][TD_TEXT_SIZE];
    td_packed_words assumed, only;
    unsigned ops;
    td_limits limits;
    td_tolerance tolerance;
    double timeout;
} td_settings;

typedef enum { TD_BEGUN, TD_PASSED, TD_FAILED_OR_DECLINED, TD_AVOIDED } td_record_state;

typedef struct {
    atomic_int state; /* TD_BEGUN for good if the process died */
    int pid;
    double deadline; /* by td_now: the process ends itself then */
    td_comparison comparison;
    uint64_t paths[TD_MAX_PATHS / 64]; /* a bit for each that the target lists */
    char warning[256];
    td_form form;
    td_verdict verdict; /* of TD_FAILED_OR_DECLINED only */
} td_record;

/* Where known findings crash or hang. */
typedef struct {
    atomic_int count;
    td_proximity from;
    atomic_bool all_known; /* the known lines that name kinds are avoided too */
    int ops[TD_SHUNNED];
    td_region regions[TD_SHUNNED];
} td_shunned;

typedef struct {
    td_settings settings;
    td_shunned shunned;
    td_comparisons comparisons;
    atomic_llong begun, read; /* record n lies at n % TD_RECORDS */
    td_record records[TD_RECORDS];
} td_board;

/* Makes the file if there is none. Without a path, the board is private. */
td_board *td_board_open(const char *path, td_error *error);
void td_board_close(td_board *board);

bool td_settings_write(td_settings *settings, const td_runner *runner,
                       const td_space_options *space, td_error *error);

/* The options point into the settings and into `assumed`. */
td_runner_options td_settings_runner(const td_settings *settings,
                                     const char *assumed[TD_BOARD_WORDS]);

/* The campaign's space, without loading its target. Free it after a failure too. */
bool td_settings_space(const td_settings *settings, td_space *space, td_error *error);

#endif
