/* Running a stored case. */
#ifndef TD_FUZZ_TRIAGE_REPLAY_H
#define TD_FUZZ_TRIAGE_REPLAY_H

#include "fuzz/triage/failure.h"

/* Runs the case: in a new worker if it has a history, and many times if it was found unstable. */
bool td_replay(td_runner *runner, const td_case *c, td_verdict *verdict, td_error *error);

/* The runs that a case deserves. */
int td_replay_runs(const td_case *c);

/* Names the failure that td_replay saw. Free its case after an error too. */
bool td_name_replayed(td_runner *runner, const td_case *c, const td_verdict *seen,
                      const td_past *past, td_failure *failure, td_error *error);

/* The file's own case and result, under the name that confirming gave them. It owns nothing. */
td_failure td_as_in_file(const td_failure *named, const td_case *c, const td_verdict *seen);

#endif
