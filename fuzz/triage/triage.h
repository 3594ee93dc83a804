/* Triage takes a case that failed, and decides what to tell the user. td_triage does these in turn:
 *
 *   1. confirm.h    Run the case again, and give the failure its kind.
 *   2.              Stop if the target is not at fault, or if a --known line covers it.
 *   3. minimise/    Shrink the case.
 *   4. findings.h   Group it by cause (cause.h), so that one fault gives one report, a finding.
 *   5. diagnose/    Find out which elements are wrong, and which parameters matter.
 *
 * Only `fuzz` has step 4. It also skips every step for most failures that closely resemble
 * an earlier finding (region.h). Triage runs the target, but never calls back into its caller.
 *
 * Steps 3 and 5 share the time of --minimise-time. Meanwhile `fuzz` keeps the failure in a file
 * (draft.h). */
#ifndef TD_FUZZ_TRIAGE_TRIAGE_H
#define TD_FUZZ_TRIAGE_TRIAGE_H

#include "fuzz/triage/findings.h"
#include "fuzz/trial/call_log.h"

/* Estimated nanoseconds for a diagnosis: as part of another command, and on its own. */
enum { TD_QUICK_DIAGNOSIS = 150000000, TD_THOROUGH_DIAGNOSIS = 2000000000 };

typedef struct {
    const td_case *c;
    const td_verdict *verdict; /* of the run in which it failed */
    const td_call_log *log;    /* what that process had run before, or NULL */
    bool minimise;             /* if false, the result shows the case as it was given */
    int64_t diagnosis_effort;  /* 0 for no diagnosis */

    /* For a campaign, which must minimise. */
    td_findings *findings;
    int64_t index;         /* the case's number in the campaign */
    double seconds;        /* since the campaign began */
    double search_ends;    /* on td_now's clock, or 0 */
    bool check_duplicates; /* also minimise failures that are probably duplicates */
} td_triage_request;

typedef enum {
    TD_TRIAGE_HARMLESS,  /* the failure's verdict is a pass, a warning or a reason for declining */
    TD_TRIAGE_KNOWN,     /* a line of the known-failures file covers it */
    TD_TRIAGE_DUPLICATE, /* it was attributed to an earlier finding */
    TD_TRIAGE_NEW        /* it is to be reported */
} td_triage_outcome;

typedef struct {
    td_triage_outcome outcome;
    td_failure failure;
    td_known_line *known_line; /* for TD_TRIAGE_KNOWN */
    td_finding *finding;       /* for TD_TRIAGE_NEW in a campaign */
} td_triage_result;

/* Free the result's case with td_case_free, after an error too. A result that is TD_TRIAGE_NEW must
 * be reported even after an error or an interrupt. */
bool td_triage(td_runner *runner, const td_triage_request *request, td_triage_result *result,
               td_error *error);

/* Fills in the pattern of a failure from the wrong output that the runner judged last. It calls no
 * target, and so serves a runner that has none. */
bool td_diagnose_last_output(td_runner *runner, td_failure *failure, td_error *error);

#endif
