#include "fuzz/trial/runner.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "core/clock.h"
#include "core/dtype.h"
#include "core/integer.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/trial/slow_call.h"

/* The estimated nanoseconds of any call's overhead, of starting a worker, of starting one in
 * Python, and of a timeout. */
enum {
    CALL_EFFORT = 20000,
    START_EFFORT = 2000000,
    SLOW_START_EFFORT = 500000000,
    HANG_EFFORT = 50000000
};

/* Limits on the repeats of one case. 20,000 runs miss a failure of one in 2,000 with a chance of
 * e^-10. A slow target gets 2,000 runs, and more only for five seconds. */
enum { MIN_REPEATS = 2000, MAX_REPEATS = 20000, REPEAT_SECONDS = 5, REPEAT_EFFORT = 1000000000 };

/* A call that is only slow is not waited for if it would need more than MOST_SECONDS. When a search
 * ends, a call still gets GRACE_SECONDS. */
enum { MOST_SECONDS = 300, GRACE_SECONDS = 1 };

/* One call of the target, and where its expected outputs go. */
typedef struct {
    const td_case *c;
    const td_contract *contract;
    td_size size;
    unsigned flags;
    double give_up_at; /* on td_now's clock, or 0 */
    bool gave_up;
    double seconds; /* that the call took, or was waited for */
    double bench_seconds;
    td_expected *expected;
    bool other_poison;
} call_plan;

bool td_runner_interrupted(const td_runner *runner) {
    return runner->options.target.interrupted && *runner->options.target.interrupted;
}

bool td_runner_is_late(td_runner *runner) {
    bool is_late = runner->deadline > 0 && td_now() > runner->deadline;
    runner->missed_deadline |= is_late;
    return is_late;
}

static int64_t start_effort(const td_runner *runner) {
    return runner->timeouts.slow_start ? SLOW_START_EFFORT : START_EFFORT;
}

int64_t td_runner_effort_of(const td_runner *runner, const td_case *c, td_kind symptom) {
    bool restarts = c->before_count > 0 || symptom == TD_KIND_TIMEOUT || symptom == TD_KIND_CRASH ||
                    symptom == TD_KIND_OUT_OF_BOUNDS;
    return td_add_sat(td_cost(&c->shape, c->dtype),
                      CALL_EFFORT + (restarts ? start_effort(runner) : 0) +
                          (symptom == TD_KIND_TIMEOUT ? HANG_EFFORT : 0));
}

/* A built-in target knows only the built-in operators. It can stand against a definition that
 * replaces one, if the signature is the same. */
static bool is_like_a_built_in(const td_op *op) {
    for (int i = 0; i < td_op_count() && td_op_is_built_in(td_op_at(i)); i++) {
        const td_op *built_in = td_op_at(i);
        if (op == built_in ||
            (built_in->signature && op->signature && strcmp(built_in->name, op->name) == 0 &&
             td_same_signature(built_in->signature->text, op->signature->text))) {
            return true;
        }
    }
    return false;
}

static void keep_built_in_operators(td_profile *profile) {
    int kept = 0;
    for (int i = 0; i < profile->count; i++) {
        if (is_like_a_built_in(profile->lines[i].op)) {
            memmove(&profile->lines[kept++], &profile->lines[i], sizeof *profile->lines);
        }
    }
    profile->count = kept;
}

/* Parses the profile (the supported cases) and, if there is a target, prepares to generate them. */
static bool set_up(td_runner *runner, const char *profile, td_error *error) {
    const td_runner_options *options = &runner->options;
    if (!td_expected_init(&runner->expected, error) ||
        !td_profile_parse(&runner->profile, profile, options->assumed, options->assumed_count,
                          error)) {
        return false;
    }
    runner->expected.threads = options->threads;
    runner->expected.for_definitions = (td_reference_options){
        .timeout = options->timeout, .interrupted = options->target.interrupted};
    if (!runner->target) {
        return true;
    }
    const td_target_info *about = td_target_get_info(runner->target);
    if (about->is_built_in) {
        keep_built_in_operators(&runner->profile);
    }
    runner->timeouts = (td_timeouts){.given = options->timeout, .slow_start = about->slow_start};
    return td_space_init(&runner->space, &runner->profile, about->tuning,
                         &(td_space_options){.ops = td_every_op(), .limits = options->limits},
                         error) &&
           td_known_check_hints(options->known, runner->space.hints, error);
}

static td_runner *new_runner(const td_runner_options *options, td_error *error) {
    td_runner *runner = calloc(1, sizeof *runner);
    if (!runner) {
        td_fail_system(error, "cannot start a target");
        return NULL;
    }
    runner->options = *options;
    runner->options.lost = options->lost ? options->lost : &runner->lost;
    return runner;
}

td_runner *td_runner_open(const td_runner_options *options, td_error *error) {
    td_runner *runner = new_runner(options, error);
    if (runner && (runner->target = td_target_open(&options->target, error))) {
        if (set_up(runner, td_target_get_info(runner->target)->profile, error)) {
            return runner;
        }
        td_fail_within(error, "%s", options->target.spec);
    }
    td_runner_close(runner);
    return NULL;
}

td_runner *td_runner_open_detached(const td_runner_options *options, const char *profile,
                                   td_error *error) {
    td_runner *runner = new_runner(options, error);
    if (runner && set_up(runner, profile, error)) {
        runner->options.target = (td_target_options){0};
        return runner;
    }
    td_runner_close(runner);
    return NULL;
}

void td_runner_close(td_runner *runner) {
    if (!runner) {
        return;
    }
    td_target_close(runner->target);
    td_timeouts_free(&runner->timeouts);
    td_space_free(&runner->space);
    td_profile_free(&runner->profile);
    td_expected_free(&runner->expected);
    td_values_free(&runner->first_outputs);
    free(runner);
}

static bool judge(td_runner *runner, td_expected *expected, unsigned flags, td_verdict *verdict,
                  td_error *error) {
    td_judge(&runner->outcome, expected, &runner->options.tolerance, verdict);
    return flags & TD_RUN_SKIP_PRECISION_CHECK ||
           td_check_precision(&runner->outcome, expected, &runner->options.tolerance, verdict,
                              error);
}

/* A user's reference has a limit too, and may be given up like the target. */
static bool run_reference(td_runner *runner, call_plan *call, td_error *error) {
    td_expected *expected = call->expected;
    if (!call->c->shape.op->source || td_expected_is_cached(expected, call->c, call->contract)) {
        return td_expected_compute(expected, call->contract, error);
    }
    td_pace *pace = &runner->timeouts.references;
    double began = td_now();
    expected->for_definitions.timeout = td_timeout_for_reference(&runner->timeouts, call->size);
    expected->for_definitions.give_up_at =
        td_pace_knows_op(pace, call->size) ? call->give_up_at : 0;
    bool ok = td_expected_compute(expected, call->contract, error);
    expected->for_definitions.give_up_at = 0;
    call->gave_up = !ok && error->interrupted && !td_runner_interrupted(runner);
    /* The first time includes starting a worker, so only the operator is noted. */
    td_pace_learn(pace, call->size, td_pace_knows_op(pace, call->size) ? td_now() - began : 0);
    return ok;
}

/* The reference runs while the target does, unless the target is being timed. */
static bool call_target(td_runner *runner, call_plan *call, td_guard guard, double timeout,
                        td_error *error) {
    bool first = td_target_calls(runner->target) == 0;
    td_request request = {
        call->c, &call->expected->operands, &call->expected->inputs, call->contract, guard,
        timeout, call->bench_seconds,       call->other_poison};
    bool timed = call->bench_seconds > 0;
    if ((timed && !run_reference(runner, call, error)) ||
        !td_target_start(runner->target, &request, error) || !run_reference(runner, call, error)) {
        return false;
    }
    double began = td_now();
    if (!td_target_finish(runner->target, &runner->outcome, error)) {
        return false;
    }
    /* The worker's own time leaves out tilediff_prepare, which the limit covers. */
    call->seconds = fmax(runner->outcome.seconds, timed ? 0 : td_now() - began);
    runner->effort += call->size.cost + CALL_EFFORT + (first ? start_effort(runner) : 0);
    if (runner->outcome.kind == TD_KIND_TIMEOUT) {
        runner->effort += HANG_EFFORT;
    } else if (td_target_calls(runner->target) > 0 && !runner->outcome.declined) {
        td_timeout_learn(&runner->timeouts, call->size, first, call->seconds);
    }
    return true;
}

/* A first call that times out may only be slow to start. So the smallest case is run once with a
 * long timeout, which measures the start-up and completes it. If that case returns quickly, the
 * original timeout counts. */
static bool warm_up(td_runner *runner, call_plan *call, double timeout, bool *slow_start,
                    td_error *error) {
    const td_domain *domain = td_space_domain(&runner->space, call->c);
    const td_case *simplest = domain ? &domain->simplest : call->c;
    call_plan small = {.c = simplest,
                       .contract = call->contract,
                       .size = td_size_of(simplest),
                       .expected = call->expected};
    td_outcome timed_out_outcome = runner->outcome;
    runner->timeouts.first_known = true;
    if (!td_expected_fill_inputs(call->expected, simplest, error) ||
        !call_target(runner, &small, TD_GUARD_END, td_timeout_for_warm_up(&runner->timeouts),
                     error)) {
        return false;
    }
    *slow_start = runner->outcome.seconds > timeout / TD_SLOW_FACTOR;
    if (!*slow_start) {
        runner->outcome = timed_out_outcome;
        td_target_restart_worker(runner->target);
    }
    return td_expected_fill_inputs(call->expected, call->c, error);
}

static double loaded_byte(td_dtype dtype, uint8_t byte) {
    double value;
    td_load(dtype, &value, &byte, 1);
    return value;
}

static bool holds_legal_poison(const td_operand *operand, const double *got) {
    if (!got || operand->in_place || !td_poison_is_legal(operand->dtype)) {
        return false;
    }
    double poison = loaded_byte(operand->dtype, TD_POISON_BYTE);
    for (int64_t i = 0; i < operand->count; i++) {
        if (got[i] == poison) {
            return true;
        }
    }
    return false;
}

/* Where poison is also a legal result (core/dtype.h), a failing call is repeated with another
 * poison, to tell which elements were not written. The outcome stays that of the first call, with
 * those marked. */
static bool mark_unwritten(td_runner *runner, call_plan *call, td_guard guard, double timeout,
                           td_error *error) {
    const td_operands *operands = &call->expected->operands;
    td_outcome first = runner->outcome;
    bool suspect = false;
    for (int t = 0; t < operands->count; t++) {
        suspect |= holds_legal_poison(&operands->at[t], first.outputs[t]);
    }
    td_comparison comparison = {0};
    if (suspect) {
        td_oracle_compare(call->expected->oracle, &runner->options.tolerance, first.outputs,
                          &comparison);
    }
    if (comparison.kind == TD_KIND_NONE) {
        return true;
    }
    for (int t = 0; t < operands->count; t++) {
        int64_t count = operands->at[t].count;
        if (first.outputs[t] && count > 0) {
            if (!td_values_reserve(&runner->first_outputs, t, count, error)) {
                return false;
            }
            first.outputs[t] = memcpy(runner->first_outputs.at[t], first.outputs[t],
                                      (size_t)count * sizeof(double));
        }
    }
    call_plan again = *call;
    again.other_poison = true;
    again.bench_seconds = 0;
    if (!call_target(runner, &again, guard, timeout, error)) {
        return false;
    }
    for (int t = 0; t < operands->count; t++) {
        const td_operand *operand = &operands->at[t];
        const double *second = runner->outcome.outputs[t];
        if (!second || !first.outputs[t] || !holds_legal_poison(operand, first.outputs[t])) {
            continue;
        }
        double poison = loaded_byte(operand->dtype, TD_POISON_BYTE);
        double other = loaded_byte(operand->dtype, TD_OTHER_POISON_BYTE);
        for (int64_t i = 0; i < operand->count; i++) {
            if (first.outputs[t][i] == poison && second[i] == other) {
                first.outputs[t][i] = td_unwritten();
            }
        }
    }
    runner->outcome = first;
    return true;
}

static bool run_guarded(td_runner *runner, call_plan *call, td_guard guard, td_verdict *verdict,
                        td_error *error) {
    td_timeouts *timeouts = &runner->timeouts;
    bool is_short = (call->flags & TD_RUN_SHORT_TIMEOUT) && timeouts->hang_seen;
    double timeout = 0;
    for (bool again = true; again;) {
        bool first = td_target_calls(runner->target) == 0;
        timeout = td_timeout_for(timeouts, call->size, first, is_short);
        double patience = fmax(call->give_up_at - td_now(), TD_SHORT_TIMEOUT) +
                          (first ? timeouts->first_call : 0);
        bool gives_up = call->give_up_at > 0 && timeout > patience + 2 * GRACE_SECONDS &&
                        td_timeout_may_give_up(timeouts, call->size, patience);
        if (!call_target(runner, call, guard, gives_up ? patience : timeout, error)) {
            return false;
        }
        if (runner->outcome.kind == TD_KIND_TIMEOUT) {
            call->seconds = gives_up ? patience : timeout;
            call->gave_up = gives_up;
        }
        again = runner->outcome.kind == TD_KIND_TIMEOUT && !timeouts->first_known;
        if (again && !warm_up(runner, call, timeout, &again, error)) {
            return false;
        }
    }
    td_verdict_clear(verdict);
    verdict->guard = guard;
    if (!mark_unwritten(runner, call, guard, timeout, error) ||
        !judge(runner, call->expected, call->flags, verdict, error)) {
        return false;
    }
    if (verdict->kind == TD_KIND_TIMEOUT) {
        verdict->hung_for = is_short || call->gave_up ? 0 : timeout;
    }
    return true;
}

/* A case may take several calls, and its verdict keeps what each of them warned of. */
static void keep_warning(td_verdict *verdict, const char *earlier) {
    if (verdict->kind == TD_KIND_NONE && !verdict->declined && !strstr(verdict->message, earlier)) {
        char later[TD_MESSAGE_SIZE];
        memcpy(later, verdict->message, sizeof later);
        verdict->message[0] = '\0';
        td_append(verdict->message, sizeof verdict->message, "%s", earlier);
        if (!strstr(earlier, later)) {
            td_append(verdict->message, sizeof verdict->message, "; %s", later);
        }
    }
}

/* Runs with the guard page after each tensor, then before it. A stray read on the unguarded side
 * shows only as a wrong value, so a wrong value gets the second run too. */
static bool run_both_guards(td_runner *runner, call_plan *call, td_verdict *verdict,
                            td_error *error) {
    if (!run_guarded(runner, call, TD_GUARD_END, verdict, error)) {
        return false;
    }
    if (verdict->kind == TD_KIND_NONE && !verdict->declined) {
        char warning[TD_MESSAGE_SIZE];
        memcpy(warning, verdict->message, strlen(verdict->message) + 1);
        bool ok = run_guarded(runner, call, TD_GUARD_START, verdict, error);
        keep_warning(verdict, warning);
        return ok;
    }
    td_verdict other;
    if (td_kind_is_numeric(verdict->kind)) {
        call->flags |= TD_RUN_SKIP_PRECISION_CHECK; /* only a stray access counts in this run */
        if (!run_guarded(runner, call, TD_GUARD_START, &other, error)) {
            return false;
        }
        *verdict = other.kind == TD_KIND_OUT_OF_BOUNDS ? other : *verdict;
    }
    return true;
}

/* The profile's line that allows the case. If there is none, the verdict says why. */
static const td_profile_line *match_profile(const td_runner *runner, const td_case *c,
                                            td_verdict *verdict) {
    const td_profile_line *line = td_profile_match(&runner->profile, c);
    td_verdict_clear(verdict);
    if (!line) {
        verdict->declined = true;
        td_profile_explain(&runner->profile, c, verdict->message, sizeof verdict->message);
    }
    return line;
}

static bool run_call(td_runner *runner, call_plan *call, td_verdict *verdict, td_error *error) {
    const td_case *c = call->c;
    if (!td_op_check_defined(c->shape.op, error)) {
        return false;
    }
    const td_profile_line *line = match_profile(runner, c, verdict);
    if (!line) {
        return true;
    }
    call->contract = &line->contract;
    call->size = td_size_of(c);
    bool reuses = call->expected && td_expected_is_cached(call->expected, c, call->contract);
    call->expected = reuses ? call->expected : &runner->expected;
    if (!td_expected_fill_inputs(call->expected, c, error)) {
        return false;
    }
    if (call->bench_seconds > 0) {
        /* With the guard page before it, a tensor is aligned as an allocator would align it. */
        return run_guarded(runner, call, TD_GUARD_START, verdict, error);
    }
    return c->guard == TD_GUARD_BOTH ? run_both_guards(runner, call, verdict, error)
                                     : run_guarded(runner, call, c->guard, verdict, error);
}

/* Leaves in `call` the last call that was made. */
static bool run_calls(td_runner *runner, const td_case *c, unsigned flags, double give_up_at,
                      call_plan *call, td_verdict *verdict, td_error *error) {
    char warning[TD_MESSAGE_SIZE];
    warning[0] = '\0';
    for (int i = 0;; i++) {
        *call = (call_plan){.c = td_case_call(c, i), .flags = flags, .give_up_at = give_up_at};
        if (!run_call(runner, call, verdict, error)) {
            return false;
        }
        verdict->call = i;
        keep_warning(verdict, warning);
        if (i == c->before_count || verdict->kind != TD_KIND_NONE) {
            return true;
        }
        if (!verdict->declined) {
            memcpy(warning, verdict->message, strlen(verdict->message) + 1);
        } else if (c->found.kind != TD_KIND_NONE && !warning[0]) {
            td_append(warning, sizeof warning, "a call of \"before\" was declined: %s",
                      verdict->message);
        }
    }
}

bool td_runner_time_call(td_runner *runner, const td_case *c, double extra, double *seconds,
                         td_error *error) {
    const td_profile_line *line = td_profile_match(&runner->profile, c);
    call_plan call = {c, &line->contract, td_size_of(c), .expected = &runner->expected};
    double timeout =
        td_timeout_for(&runner->timeouts, call.size, td_target_calls(runner->target) == 0, true);
    /* The reference goes first, so that its time does not hide the target's. */
    if (!td_expected_fill_inputs(call.expected, c, error) || !run_reference(runner, &call, error) ||
        !call_target(runner, &call, TD_GUARD_END, timeout + extra, error)) {
        return false;
    }
    *seconds = td_target_calls(runner->target) > 0 ? call.seconds : INFINITY;
    return true;
}

/* For a call that gave no answer. Sets *needed as td_estimate_slow_call does, and raises the limits
 * to match. */
static bool check_slowness(td_runner *runner, const call_plan *call, double *needed,
                           td_error *error) {
    td_outcome timed_out = runner->outcome;
    bool ok = td_estimate_slow_call(runner, call->c, call->seconds, needed, error);
    runner->outcome = timed_out;
    runner->outcome.path_count = 0;
    td_target_restart_worker(runner->target);
    if (*needed > 0 && *needed <= MOST_SECONDS) {
        td_timeout_learn(&runner->timeouts, call->size, false, *needed);
    }
    return ok;
}

static bool give_up(td_runner *runner, bool *gave_up, td_verdict *verdict) {
    td_target_restart_worker(runner->target);
    td_verdict_clear(verdict);
    *gave_up = true;
    return true;
}

/* A case may have a quarter of the time that is left, or twice what it should take. It has two
 * calls, one for each side of the guard pages. */
static double time_to_give_up(const td_runner *runner, const td_case *c, double ends) {
    td_size size = td_size_of(c);
    double now = td_now(), expected = 2 * td_pace_expected(&runner->timeouts.calls, size) +
                                      td_pace_expected(&runner->timeouts.references, size);
    return fmin(ends, now + fmax((ends - now) / 4, 2 * expected)) + GRACE_SECONDS;
}

/* For a call that was given up, was not slow, and answered when it was repeated. If that took far
 * less time, the target may hang by chance, which giving up would hide. */
static void warn_of_wait(td_runner *runner, double waited, td_verdict *verdict) {
    if (waited > TD_SLOW_FACTOR * runner->outcome.seconds) {
        runner->timeouts.may_hang_by_chance = true;
        keep_warning(verdict, "a call was stopped to keep to --time, and then answered quickly");
    }
}

bool td_runner_run_before(td_runner *runner, const td_case *c, unsigned flags, double ends,
                          bool *gave_up, td_verdict *verdict, td_error *error) {
    *gave_up = false;
    if (td_runner_interrupted(runner)) {
        return td_fail_interrupted(error);
    }
    if (flags & TD_RUN_NEW_WORKER) {
        td_target_restart_worker(runner->target);
    }
    double give_up_at = ends > 0 ? time_to_give_up(runner, c, ends) : 0, unexplained_wait = 0;
    for (;;) {
        call_plan call;
        if (!run_calls(runner, c, flags, give_up_at, &call, verdict, error)) {
            return call.gave_up && give_up(runner, gave_up, verdict);
        }
        if (verdict->kind != TD_KIND_TIMEOUT) {
            warn_of_wait(runner, unexplained_wait, verdict);
            return true;
        }
        if (call.gave_up && td_now() + GRACE_SECONDS > ends &&
            td_timeout_may_be_slow(&runner->timeouts, call.size, call.seconds)) {
            return give_up(runner, gave_up, verdict);
        }
        double needed = 0;
        bool is_checked = call.gave_up || (verdict->hung_for > 0 && runner->timeouts.given <= 0);
        if (is_checked && !check_slowness(runner, &call, &needed, error)) {
            return false;
        }
        if (needed == 0 && !call.gave_up) {
            runner->timeouts.hang_seen = true;
            return true;
        }
        if (needed == 0) {
            give_up_at = 0; /* it may well hang, which only the full timeout can show */
            unexplained_wait = call.seconds;
        } else if (ends > 0 && td_now() + needed > give_up_at) {
            return give_up(runner, gave_up, verdict);
        } else if (needed > MOST_SECONDS) {
            td_verdict_clear(verdict);
            verdict->declined = true;
            td_append(verdict->message, sizeof verdict->message,
                      "too slow: by the times of smaller cases, a call needs over %d s; "
                      "give --timeout to wait for it",
                      MOST_SECONDS);
            return true;
        }
    }
}

bool td_runner_run(td_runner *runner, const td_case *c, unsigned flags, td_verdict *verdict,
                   td_error *error) {
    bool gave_up = false;
    return td_runner_run_before(runner, c, flags, 0, &gave_up, verdict, error);
}

int td_repeat_limit(const td_case *c) {
    int64_t effort = td_cost(&c->shape, c->dtype) + (c->before_count > 0 ? START_EFFORT : 0);
    return (int)td_min(MAX_REPEATS, 1 + REPEAT_EFFORT / td_max(effort, 1));
}

bool td_run_until_failure(td_runner *runner, const td_case *c, int *runs, td_verdict *verdict,
                          td_error *error) {
    int most = td_repeat_limit(c);
    double deadline = td_now() + REPEAT_SECONDS;
    *runs = 0;
    do {
        if (!td_runner_run(runner, c, c->before_count > 0 ? TD_RUN_NEW_WORKER : 0, verdict,
                           error)) {
            return false;
        }
    } while (++*runs < most && verdict->kind == TD_KIND_NONE && !verdict->declined &&
             (*runs < MIN_REPEATS || td_now() < deadline) && !td_runner_is_late(runner));
    return true;
}

int td_replay_runs(const td_case *c) {
    return c->found.kind == TD_KIND_UNSTABLE ? td_repeat_limit(c) : 1;
}

bool td_replay(td_runner *runner, const td_case *c, td_verdict *verdict, td_error *error) {
    int runs = 0;
    return c->found.kind == TD_KIND_UNSTABLE
               ? td_run_until_failure(runner, c, &runs, verdict, error)
               : td_runner_run(runner, c, c->before_count > 0 ? TD_RUN_NEW_WORKER : 0, verdict,
                               error);
}

bool td_runner_bench(td_runner *runner, const td_case *c, double seconds, td_verdict *verdict,
                     td_error *error) {
    td_expected *of_peer = runner->peer ? &runner->peer->expected : NULL;
    return run_call(runner, &(call_plan){.c = c, .bench_seconds = seconds, .expected = of_peer},
                    verdict, error);
}

bool td_runner_judge(td_runner *runner, const td_case *c, td_verdict *verdict, td_error *error) {
    if (!td_op_check_defined(c->shape.op, error)) {
        return false;
    }
    const td_profile_line *line = match_profile(runner, c, verdict);
    if (!line) {
        return true;
    }
    bool has_outputs = runner->outcome.kind == TD_KIND_NONE && !runner->outcome.declined;
    td_expected *expected = &runner->expected;
    if (has_outputs && !(td_expected_fill_inputs(expected, c, error) &&
                         td_expected_compute(expected, &line->contract, error))) {
        return false;
    }
    return judge(runner, expected, 0, verdict, error);
}

void td_cpu_name(char *text, size_t size) {
    char model[128] = "";
    char line[256];
    FILE *info = fopen("/proc/cpuinfo", "re");
    while (info && !model[0] && fgets(line, sizeof line, info)) {
        sscanf(line, "model name : %127[^\n]", model);
    }
    if (info) {
        fclose(info);
    }
    struct utsname system = {0};
    uname(&system);
    snprintf(text, size, "%s%s%s", model, model[0] ? ", " : "", system.machine);
}
