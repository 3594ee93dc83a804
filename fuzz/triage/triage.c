#include "fuzz/triage/triage.h"

#include "fuzz/triage/confirm.h"
#include "fuzz/triage/diagnose/diagnose.h"
#include "fuzz/triage/minimise/minimise.h"

/* A failure that only resembles an earlier finding (TD_NEAR in region.h) may have another cause, so
 * it is minimised while the budget allows. */
static bool is_probable_duplicate(const td_runner *runner, const td_triage_request *request,
                                  const td_raw_failure *raw) {
    if (!request->findings || td_known_find(runner->options.known, request->c, raw->symptom)) {
        return false;
    }
    td_proximity proximity = td_findings_proximity(request->findings, raw->c, 1U << raw->symptom);
    return proximity == TD_INSIDE || (proximity == TD_NEAR && !request->check_duplicates);
}

/* Steps 1 and 2 of triage.h. The outcome is TD_TRIAGE_NEW if the failure is to be reported. */
static bool confirm(td_runner *runner, const td_triage_request *request, td_triage_result *result,
                    td_error *error) {
    td_failure *failure = &result->failure;
    const td_known *known = runner->options.known;
    if (!td_confirm(runner, request->c, request->verdict, request->log, failure, error)) {
        return false;
    }
    /* Two failing runs may be chance. Minimising ends by measuring the rate, but a --known line
     * with `kind=unstable` needs it sooner. */
    bool needs_rate = !request->minimise || (td_known_find(known, request->c, TD_KIND_NONE) &&
                                             !td_known_find(known, request->c, failure->kind));
    bool seems_steady = failure->kind != TD_KIND_NONE && failure->kind != TD_KIND_UNSTABLE;
    if (needs_rate && seems_steady && !td_measure_rate(runner, failure, error)) {
        return false;
    }
    if (failure->kind != TD_KIND_NONE) {
        result->known_line = td_known_find(known, request->c, failure->kind);
        result->outcome = result->known_line ? TD_TRIAGE_KNOWN : TD_TRIAGE_NEW;
    }
    return true;
}

static bool has_same_data(const td_case *a, const td_case *b) {
    return a->fill == b->fill && a->seed == b->seed && a->dtype == b->dtype &&
           td_shape_equal(&a->shape, &b->shape) && td_case_has_inputs(a) == td_case_has_inputs(b);
}

/* Confirming may have moved to other data. This keeps the kind that it found, but goes back to the
 * case and the message that the user first saw. */
static bool restore_given_case(const td_triage_request *request, td_failure *failure,
                               td_error *error) {
    const td_verdict *seen = request->verdict;
    if (has_same_data(&failure->c, td_case_call(request->c, seen->call))) {
        return true;
    }
    bool exact = failure->c.fill == TD_FILL_EXACT && !td_case_has_inputs(&failure->c);
    bool widened = failure->c.dtype != td_case_call(request->c, seen->call)->dtype;
    td_verdict *verdict = &failure->verdict;
    *verdict = *seen;
    if (seen->kind == TD_KIND_PRECISION) {
        verdict->message[seen->advice_at] = '\0'; /* drop the advice to change the profile */
    }
    if (td_kind_is_numeric(seen->kind)) {
        td_append(verdict->message, sizeof verdict->message, "; it also fails %s",
                  exact     ? "on exact data"
                  : widened ? "in f32"
                            : "on other data");
    }
    td_case_free(&failure->c);
    return td_case_copy(&failure->c, request->c, error);
}

/* Whether a failure whose triage a signal cut short is recorded as it stands. A crash or a hang
 * must have come twice, since a batch scheduler also signals the process that runs the kernel. */
static bool is_reported_after_interrupt(const td_runner *runner, const td_triage_request *request,
                                        td_failure *failure) {
    td_kind symptom = failure->verdict.kind;
    bool came_twice =
        failure->kind == TD_KIND_UNSTABLE ? failure->failed > 1 : failure->kind != TD_KIND_NONE;
    if (!came_twice &&
        (symptom == TD_KIND_TIMEOUT || symptom == TD_KIND_CRASH || failure->c.before_count > 0)) {
        return false;
    }
    failure->kind = failure->kind == TD_KIND_NONE ? symptom : failure->kind;
    return failure->c.shape.op && failure->kind != TD_KIND_NONE &&
           !td_known_find(runner->options.known, request->c, TD_KIND_NONE);
}

/* Step 4. A half-minimised case cannot be compared, so it counts as a duplicate of any finding with
 * its operator and symptom. */
static bool record_finding(const td_runner *runner, td_findings *findings,
                           const td_raw_failure *raw, td_triage_result *result, td_error *error) {
    bool ok = (td_runner_interrupted(runner) &&
               td_findings_have_symptom(findings, raw->c->shape.op, raw->symptom)) ||
              td_findings_record(findings, &result->failure, raw, &result->finding, error);
    result->outcome = result->finding ? TD_TRIAGE_NEW : TD_TRIAGE_DUPLICATE;
    return ok;
}

/* Step 5. A campaign's findings also get maps of their errors, for the HTML report. */
static bool diagnose(td_runner *runner, const td_triage_request *request, const td_case *first,
                     td_triage_result *result, td_error *error) {
    td_failure *failure = &result->failure;
    td_finding *finding = result->finding;
    bool ok = request->diagnosis_effort == 0 ||
              td_diagnose(runner, failure, request->diagnosis_effort, error);
    if (!finding) {
        return ok;
    }
    finding->failure.diagnosis = failure->diagnosis;
    td_guard guard = failure->verdict.guard;
    return ok && (failure->verdict.comparison.kind == TD_KIND_NONE ||
                  (td_heat_map_make(&finding->heat, runner, &failure->c, guard, error) &&
                   td_heat_map_make(&finding->first_heat, runner, first, guard, error)));
}

bool td_triage(td_runner *runner, const td_triage_request *request, td_triage_result *result,
               td_error *error) {
    td_failure *failure = &result->failure;
    td_raw_failure raw = {td_case_call(request->c, request->verdict->call), request->verdict->kind,
                          request->index, request->seconds};
    *result = (td_triage_result){.outcome = TD_TRIAGE_HARMLESS};
    if (is_probable_duplicate(runner, request, &raw)) {
        td_findings_note_duplicate(request->findings, &raw);
        result->outcome = TD_TRIAGE_DUPLICATE;
        return true;
    }
    bool ok = confirm(runner, request, result, error);
    if (ok && result->outcome == TD_TRIAGE_NEW) {
        ok = request->minimise ? td_minimise(runner, failure, request->findings, error)
                               : restore_given_case(request, failure, error);
    }
    if (result->outcome != TD_TRIAGE_KNOWN) {
        bool is_reported =
            ok ? failure->kind != TD_KIND_NONE
               : error->interrupted && is_reported_after_interrupt(runner, request, failure);
        result->outcome = is_reported ? TD_TRIAGE_NEW : TD_TRIAGE_HARMLESS;
    }
    if (result->outcome == TD_TRIAGE_NEW && request->minimise) {
        ok = td_failure_record(failure, runner, error) &&
             (!request->findings ||
              record_finding(runner, request->findings, &raw, result, error)) &&
             ok;
    }
    if (result->outcome == TD_TRIAGE_NEW) {
        td_error later; /* a finding that could not be saved is still diagnosed */
        ok = diagnose(runner, request, raw.c, result, ok ? error : &later) && ok;
    }
    td_target_restart_worker(runner->target); /* the failures may have left state behind */
    return ok;
}
