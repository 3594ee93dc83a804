/* The latest cases that one worker process has run. A kernel that keeps state between calls may
 * fail on a case only after some of them, so triage/history.c replays them when a failing case
 * passes alone. */
#ifndef TD_FUZZ_TRIAL_CALL_LOG_H
#define TD_FUZZ_TRIAL_CALL_LOG_H

#include "fuzz/targets/target.h"

enum { TD_CALL_LOG_LENGTH = 4096 };

/* Zero-initialise. */
typedef struct {
    struct td_logged_call **calls; /* a ring */
    int oldest, count;
    int64_t listed_values; /* the elements of the calls with explicit input values */
} td_call_log;

/* Adds a copy of each of the case's calls, and forgets the oldest ones as needed. */
bool td_call_log_add(td_call_log *log, const td_case *c, td_error *error);

/* Call this after each case that the target was given. It adds the case if the worker that ran it
 * is still there, and else clears the log. */
bool td_call_log_follow(td_call_log *log, const td_target *target, const td_case *c,
                        td_error *error);

/* The call `back` places from the end, where 1 is the latest and `count` the oldest. Its inputs
 * belong to the log. */
td_case td_call_log_at(const td_call_log *log, int back);

void td_call_log_clear(td_call_log *log);
void td_call_log_free(td_call_log *log);

/* Copies what a call needs of a case: neither its `before` nor its note, `expect` or `found`. */
bool td_copy_call(td_case *to, const td_case *from, td_error *error);

#endif
