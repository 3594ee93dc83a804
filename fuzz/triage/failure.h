/* From a run that went wrong to a named failure: does it come back, and what does it need? */
#ifndef TD_FUZZ_TRIAGE_FAILURE_H
#define TD_FUZZ_TRIAGE_FAILURE_H

#include "fuzz/triage/diagnosis.h"
#include "fuzz/trial/runner.h"

/* A longer history is only cut down: its calls keep the shapes that they came with. */
enum { TD_LONGEST_EDITED_HISTORY = 8 };

/* A rarer failure is not minimised: its candidates would pass by chance. */
enum { TD_RARE_ONE_IN = 200 };

typedef struct {
    td_case c;          /* owned */
    td_kind kind;       /* the verdict's, `history` or `unstable`; none if it proved harmless */
    td_verdict verdict; /* of its last failing run; if harmless, a pass that may hold a warning */
    int failed, runs;   /* the rate of an unstable failure */
    bool needs_data;    /* other seeds, or exact data, let it pass */
    unsigned swaps;     /* bit a * axes + b: it also fails with axes a and b swapped */
    td_diagnosis diagnosis;
} td_failure;

/* What the worker ran before the failing case. `fetch` gives the case `back` places earlier, from
 * 1 to `count`, which the caller frees. */
typedef struct {
    int count;
    bool (*fetch)(void *context, int back, td_case *c, td_error *error);
    void *context;
} td_past;

/* Runs a case that failed again, in fresh workers, and names it. The failure's case may differ from
 * `c`: in its guard, its data, its type, and in `before`. Free it after an error too. */
bool td_confirm(td_runner *runner, const td_case *c, const td_verdict *seen, const td_past *past,
                td_failure *failure, td_error *error);

/* Repeats a failure to see whether it comes and goes, and sets its kind and rate by that. */
bool td_measure_rate(td_runner *runner, td_failure *failure, td_error *error);

bool td_is_rare(const td_failure *failure);

/* Repeats a case with the full timeout, up to td_repeat_limit times, and counts the runs. */
bool td_run_until_failure(td_runner *runner, const td_case *c, int *runs, td_verdict *verdict,
                          td_error *error);
int td_repeat_limit(const td_case *c);

/* The verdict's message, and what history or a rate adds to it. */
void td_failure_words(const td_failure *failure, char *text, size_t size);

/* Fills in the case's `found`. */
bool td_failure_record(td_failure *failure, const td_runner *runner, td_error *error);

#endif
