#include "fuzz/engines/investigate.h"

#include "fuzz/triage/diagnose/diagnose.h"
#include "fuzz/triage/minimise/minimise.h"

/* Only failures of values have a map. A minimised case is often one element, so the first one gets
 * a map too. */
static bool map_errors(td_runner *runner, td_finding *finding, const td_case *first,
                       td_error *error) {
    const td_verdict *verdict = &finding->failure.verdict;
    return verdict->comparison.kind == TD_KIND_NONE ||
           (td_heat_take(&finding->heat, runner, &finding->failure.c, verdict->guard, error) &&
            td_heat_take(&finding->first_heat, runner, first, verdict->guard, error));
}

/* A case that an interrupt left half minimised may have the cause of any finding that is alike. */
static bool may_be_half_a_repeat(const td_job *job, const td_sighting *sighting) {
    const td_ledger *ledger = &job->campaign->ledger;
    bool alike = false;
    for (int i = 0; i < ledger->count; i++) {
        alike |= ledger->at[i]->failure.c.shape.op == sighting->c->shape.op &&
                 (ledger->at[i]->symptoms >> sighting->symptom & 1);
    }
    return alike && td_runner_interrupted(job->runner);
}

/* The finding is on disk by now, and the other jobs go on meanwhile. */
static bool diagnose_and_tell(td_job *job, td_finding *finding, td_error *error) {
    td_campaign *campaign = job->campaign;
    td_failure failure = finding->failure;
    bool ok = td_diagnose(job->runner, &failure, TD_QUICK_DIAGNOSIS, error);
    pthread_mutex_lock(&campaign->lock);
    finding->failure.diagnosis = failure.diagnosis;
    campaign->options.on_finding(campaign->options.context, campaign, finding);
    pthread_mutex_unlock(&campaign->lock);
    return ok;
}

static bool file(td_job *job, td_failure *failure, const td_sighting *sighting, bool *is_new,
                 td_error *error) {
    td_campaign *campaign = job->campaign;
    td_finding *added = NULL;
    if (!td_failure_record(failure, job->runner, error)) {
        return false;
    }
    pthread_mutex_lock(&campaign->lock);
    bool has_its_one = campaign->options.fail_fast && campaign->ledger.count > 0;
    bool ok = has_its_one || may_be_half_a_repeat(job, sighting) ||
              td_ledger_file(&campaign->ledger, failure, sighting, &added, error);
    if (added) {
        campaign->stopped |=
            campaign->options.fail_fast || campaign->ledger.count == TD_MAX_FINDINGS;
    }
    pthread_mutex_unlock(&campaign->lock);
    *is_new = added != NULL;
    td_error later; /* a finding that could not be saved is still told, and that error stands */
    bool told = !added || (diagnose_and_tell(job, added, ok ? error : &later) && ok &&
                           map_errors(job->runner, added, sighting->c, error));
    return ok && told;
}

typedef struct {
    td_ledger *ledger;
    const td_case *from;
    const td_failure *end; /* of the first minimising */
} descent;

static bool is_known(void *context, const td_failure *failure) {
    return td_ledger_knows(((const descent *)context)->ledger, failure);
}

static bool would_slide(void *context, const td_case *c) {
    const descent *first = context;
    return td_ledger_would_slide(first->ledger, first->end, first->from, c);
}

/* A common fault that the simplest cases show swallows the others as they shrink. So a failure that
 * began far from it is minimised again, keeping clear of it, and stands alone if it ends far too.
 */
static bool minimise_apart(td_job *job, td_failure *failure, const td_case *from, td_error *error) {
    td_ledger *ledger = &job->campaign->ledger;
    descent first = {ledger, from, failure};
    td_failure apart = *failure;
    if (!td_case_copy(&apart.c, &failure->c, error)) {
        return false;
    }
    bool ok = td_minimise(job->runner, failure, &(td_guide){is_known, NULL, &first}, error);
    if (ok && failure->kind != TD_KIND_NONE && td_ledger_may_have_slid(ledger, failure, from)) {
        ok = td_minimise(job->runner, &apart, &(td_guide){is_known, would_slide, &first}, error);
        if (ok && apart.kind != TD_KIND_NONE &&
            td_ledger_may_have_slid(ledger, failure, &apart.c)) {
            td_failure slid = *failure;
            *failure = apart;
            apart = slid;
        }
    }
    td_case_free(&apart.c);
    return ok;
}

/* Sets *line to the known line that excuses the confirmed failure of `c`, if one does. */
static bool find_excuse(td_runner *runner, const td_case *c, td_failure *failure,
                        td_known_line **line, td_error *error) {
    const td_known *known = runner->options.known;
    /* Chance can pass for a steady failure, and the other way round. */
    bool doubtful = failure->kind != TD_KIND_NONE && td_known_find(known, c, TD_KIND_NONE) &&
                    !td_known_find(known, c, failure->kind);
    if (doubtful && !td_measure_rate(runner, failure, error)) {
        return false;
    }
    *line = failure->kind == TD_KIND_NONE ? NULL : td_known_find(known, c, failure->kind);
    return true;
}

/* After a signal, a failure is filed as it stands, unless a known line might excuse it. A hang or a
 * crash must have recurred: a scheduler sends its signal to the workers too. */
static bool survives_interrupt(const td_job *job, const td_case *c, td_failure *failure) {
    td_kind symptom = failure->verdict.kind;
    bool recurred =
        failure->kind == TD_KIND_UNSTABLE ? failure->failed > 1 : failure->kind != TD_KIND_NONE;
    if (!recurred &&
        (symptom == TD_KIND_TIMEOUT || symptom == TD_KIND_CRASH || failure->c.before_count > 0)) {
        return false;
    }
    failure->kind = failure->kind == TD_KIND_NONE ? symptom : failure->kind;
    return failure->c.shape.op && failure->kind != TD_KIND_NONE &&
           !td_known_find(job->runner->options.known, c, TD_KIND_NONE);
}

bool td_investigate(td_job *job, const td_case *c, const td_verdict *verdict,
                    const td_sighting *sighting, td_error *error) {
    td_campaign *campaign = job->campaign;
    td_runner *runner = job->runner;
    int64_t effort = runner->effort;
    td_failure failure;
    td_known_line *excuse = NULL;
    bool is_new = false;
    campaign->investigating++;
    bool ok = td_confirm(runner, c, verdict, &job->past, &failure, error) &&
              find_excuse(runner, c, &failure, &excuse, error) &&
              (excuse || minimise_apart(job, &failure, sighting->c, error));
    bool stands = ok ? !excuse && failure.kind != TD_KIND_NONE
                     : error->interrupted && survives_interrupt(job, c, &failure);
    if (stands) {
        ok = file(job, &failure, sighting, &is_new, error) && ok;
    } else if (ok || error->interrupted) {
        td_job_dismiss(job, c, &failure, excuse);
    }
    campaign->investigating--;
    td_case_free(&failure.c);
    td_target_refresh(runner->target);
    *(excuse ? &job->excused : &job->reminimised) += is_new ? 0 : runner->effort - effort;
    return ok;
}
