#include "fuzz/triage/triage.h"

#include <math.h>
#include <stdio.h>

#include "core/clock.h"
#include "fuzz/triage/confirm.h"
#include "fuzz/triage/diagnose/diagnose.h"
#include "fuzz/triage/draft.h"
#include "fuzz/triage/minimise/minimise.h"

/* The default of --minimise-time, and how far that default may take a campaign past its --time. */
enum { DEFAULT_SECONDS = 30, OVERRUN_SECONDS = 10 };

/* The diagnosis gets at least this share of the time. */
static const double diagnosis_share = 0.25;

static double time_allowed(const td_runner *runner, const td_triage_request *request) {
    if (runner->options.minimise_seconds > 0) {
        return runner->options.minimise_seconds;
    }
    double left = request->search_ends > 0 ? fmax(request->search_ends - td_now(), 0) : INFINITY;
    return fmin(DEFAULT_SECONDS, left + OVERRUN_SECONDS);
}

static void set_deadline(td_runner *runner, double deadline) {
    runner->deadline = deadline;
    runner->missed_deadline = false;
}

/* The runs that confirm and minimise a hang mostly have the short timeout. */
static void quote_full_timeout(td_verdict *verdict) {
    if (verdict->kind == TD_KIND_TIMEOUT && verdict->hung_for > 0) {
        snprintf(verdict->message, sizeof verdict->message, "no answer within %.3g s",
                 verdict->hung_for);
    }
}

/* A hang that has outlasted only the short timeout gets the full one, and is dropped if it then
 * answers. One that comes by chance was first seen under the full one. */
static bool require_full_timeout(td_runner *runner, td_failure *failure, double first_wait,
                                 td_error *error) {
    td_verdict *verdict = &failure->verdict;
    if (failure->kind == TD_KIND_NONE || verdict->kind != TD_KIND_TIMEOUT) {
        return true;
    }
    if (verdict->hung_for == 0 && failure->kind == TD_KIND_UNSTABLE) {
        verdict->hung_for = first_wait;
    }
    if (verdict->hung_for == 0) {
        td_verdict again;
        if (!td_runner_run(runner, &failure->c, TD_RUN_NEW_WORKER, &again, error)) {
            return false;
        }
        *verdict = again;
        if (again.kind == TD_KIND_NONE || failure->kind == TD_KIND_TIMEOUT) {
            failure->kind = again.kind;
        }
    }
    quote_full_timeout(verdict);
    return true;
}

static bool take_duplicate(const td_runner *runner, const td_triage_request *request,
                           const td_raw_failure *raw) {
    return request->findings && !td_known_find(runner->options.known, request->c, raw->symptom) &&
           td_findings_take_duplicate(request->findings, raw, request->check_duplicates);
}

/* Steps 1 and 2 of triage.h. The outcome is TD_TRIAGE_NEW if the failure is to be reported. */
static bool confirm(td_runner *runner, const td_triage_request *request, td_triage_result *result,
                    td_error *error) {
    td_failure *failure = &result->failure;
    const td_known *known = runner->options.known;
    if (!td_confirm(runner, request->c, request->verdict, request->log, failure, error)) {
        return false;
    }
    quote_full_timeout(&failure->verdict);
    /* Two failing runs may be chance. Minimising ends by measuring the rate, but a --known line
     * with `kind=unstable` needs it sooner. */
    bool needs_rate = !request->minimise || (td_known_find(known, request->c, TD_KIND_NONE) &&
                                             !td_known_find(known, request->c, failure->kind));
    if (!request->minimise) {
        set_deadline(runner, td_now() + diagnosis_share * time_allowed(runner, request));
    }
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
 * must have come twice, since a batch scheduler also signals the process that runs the kernel,
 * and a hang must have outlasted the full timeout. */
static bool is_reported_after_interrupt(const td_runner *runner, const td_triage_request *request,
                                        td_failure *failure) {
    td_kind symptom = failure->verdict.kind;
    bool came_twice =
        failure->kind == TD_KIND_UNSTABLE ? failure->failed > 1 : failure->kind != TD_KIND_NONE;
    if (!came_twice &&
        (symptom == TD_KIND_TIMEOUT || symptom == TD_KIND_CRASH || failure->c.before_count > 0)) {
        return false;
    }
    if (symptom == TD_KIND_TIMEOUT && failure->verdict.hung_for == 0) {
        return false;
    }
    quote_full_timeout(&failure->verdict);
    failure->kind = failure->kind == TD_KIND_NONE ? symptom : failure->kind;
    return failure->c.shape.op && failure->kind != TD_KIND_NONE &&
           !td_known_find(runner->options.known, request->c, TD_KIND_NONE);
}

/* Step 3, with the failure in a draft file. If a minimised hang proves to be only slow, or a signal
 * comes before it is proved, the failure goes back to the one that was confirmed. */
static bool minimise(td_runner *runner, const td_triage_request *request, td_failure *failure,
                     td_error *error) {
    td_draft_update(runner, failure);
    td_failure confirmed = *failure;
    if (!td_case_copy(&confirmed.c, &failure->c, error)) {
        return false;
    }
    bool ok = td_minimise(runner, failure, request->findings, error);
    bool cut_short = runner->missed_deadline, hangs = failure->verdict.kind == TD_KIND_TIMEOUT;
    if (ok && hangs && failure->kind != TD_KIND_NONE &&
        !(request->findings && td_findings_have_cause(request->findings, failure))) {
        ok = require_full_timeout(runner, failure, confirmed.verdict.hung_for, error);
    }
    bool unproved = hangs && (ok ? failure->kind == TD_KIND_NONE : failure->verdict.hung_for == 0);
    bool goes_back = unproved && confirmed.verdict.hung_for > 0;
    td_case_free(goes_back ? &failure->c : &confirmed.c);
    *failure = goes_back ? confirmed : *failure;
    failure->cut_short =
        cut_short || (!ok && error->interrupted) ? TD_CUT_MINIMISING : TD_CUT_NOTHING;
    return ok;
}

/* Step 4. After a signal, any finding with the failure's operator and symptom stands for it. */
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
    if (runner->missed_deadline && failure->cut_short == TD_CUT_NOTHING) {
        failure->cut_short = TD_CUT_DIAGNOSIS;
    }
    if (!finding) {
        return ok;
    }
    finding->failure.diagnosis = failure->diagnosis;
    pthread_mutex_lock(&request->findings->lock);
    finding->failure.cut_short = failure->cut_short;
    pthread_mutex_unlock(&request->findings->lock);
    td_guard guard = failure->verdict.guard;
    return ok && (failure->verdict.comparison.kind == TD_KIND_NONE ||
                  (td_heat_map_make(&finding->heat, runner, &failure->c, guard, error) &&
                   (td_runner_is_late(runner) ||
                    td_heat_map_make(&finding->first_heat, runner, first, guard, error))));
}

bool td_triage(td_runner *runner, const td_triage_request *request, td_triage_result *result,
               td_error *error) {
    td_failure *failure = &result->failure;
    td_raw_failure raw = {td_case_call(request->c, request->verdict->call), request->verdict->kind,
                          request->index, request->seconds, td_verdict_site(request->verdict)};
    *result = (td_triage_result){.outcome = TD_TRIAGE_HARMLESS};
    if (take_duplicate(runner, request, &raw)) {
        result->outcome = TD_TRIAGE_DUPLICATE;
        return true;
    }
    /* Confirming decides the kind, so a short --minimise-time does not hurry it. */
    double began = td_now(), allowed = time_allowed(runner, request);
    set_deadline(runner, began + fmax(allowed, OVERRUN_SECONDS));
    bool ok = confirm(runner, request, result, error);
    td_draft draft = {.folder = request->findings ? request->findings->folder : NULL};
    runner->draft = draft.folder ? &draft : NULL;
    /* Even after slow confirming, minimising gets half of the time. */
    double ends = fmax(began, td_now() - diagnosis_share * allowed) + allowed;
    set_deadline(runner, ends - diagnosis_share * allowed);
    if (ok && result->outcome == TD_TRIAGE_NEW) {
        ok = request->minimise
                 ? minimise(runner, request, failure, error)
                 : require_full_timeout(runner, failure, request->verdict->hung_for, error) &&
                       (failure->kind == TD_KIND_NONE ||
                        restore_given_case(request, failure, error));
        ok = ok && td_advise_f16_operands(runner, failure, error);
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
    runner->draft = NULL;
    /* After an error, the draft may be the only copy of the failure. */
    if (ok || error->interrupted || (result->finding && result->finding->saved)) {
        td_draft_remove(&draft);
    }
    set_deadline(runner, fmax(ends, td_now() + diagnosis_share * allowed));
    if (result->outcome == TD_TRIAGE_NEW) {
        td_error later; /* a finding that could not be saved is still diagnosed */
        ok = diagnose(runner, request, raw.c, result, ok ? error : &later) && ok;
    }
    set_deadline(runner, 0);
    td_target_restart_worker(runner->target); /* the failures may have left state behind */
    return ok;
}
