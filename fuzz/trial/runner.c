#include "fuzz/trial/runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/integer.h"
#include "fuzz/generate/cost.h"

/* In td_cost's units. */
enum {
    CALL_EFFORT = 20000,
    START_EFFORT = 2000000,
    SLOW_START_EFFORT = 500000000,
    HANG_EFFORT = 50000000
};

typedef struct {
    const td_case *c;
    const td_contract *contract;
    int64_t cost;
    unsigned flags;
    double bench_seconds;
    td_solution *solution;
} call;

bool td_runner_interrupted(const td_runner *runner) {
    return runner->options.target.interrupted && *runner->options.target.interrupted;
}

static int64_t start_effort(const td_runner *runner) {
    return runner->patience.slow_start ? SLOW_START_EFFORT : START_EFFORT;
}

int64_t td_runner_effort_of(const td_runner *runner, const td_case *c, td_kind symptom) {
    bool restarts = c->before_count > 0 || symptom == TD_KIND_TIMEOUT || symptom == TD_KIND_CRASH ||
                    symptom == TD_KIND_OUT_OF_BOUNDS;
    return td_add(td_cost(&c->shape, c->dtype), CALL_EFFORT +
                                                    (restarts ? start_effort(runner) : 0) +
                                                    (symptom == TD_KIND_TIMEOUT ? HANG_EFFORT : 0));
}

static bool read_profile(td_runner *runner, td_error *error) {
    const td_runner_options *options = &runner->options;
    const td_target_info *about = td_target_about(runner->target);
    runner->patience = (td_patience){.given = options->timeout, .slow_start = about->slow_start};
    if (!td_profile_parse(&runner->profile, about->profile, options->assumed,
                          options->assumed_count, error) ||
        !td_space_init(&runner->space, &runner->profile, about->tuning,
                       &(td_space_options){.limits = options->limits}, error)) {
        return td_fail_within(error, "%s", options->target.spec);
    }
    return true;
}

td_runner *td_runner_open(const td_runner_options *options, td_error *error) {
    td_runner *runner = calloc(1, sizeof *runner);
    if (!runner) {
        td_fail_system(error, "cannot start a target");
        return NULL;
    }
    runner->options = *options;
    runner->options.lost = options->lost ? options->lost : &runner->lost;
    runner->target = td_target_open(&options->target, error);
    if (!runner->target || !td_solution_init(&runner->solution, error) ||
        !read_profile(runner, error)) {
        td_runner_close(runner);
        return NULL;
    }
    return runner;
}

td_runner *td_runner_open_detached(const td_runner_options *options, const char *profile,
                                   td_error *error) {
    td_runner *runner = calloc(1, sizeof *runner);
    if (!runner) {
        td_fail_system(error, "cannot hold a profile");
        return NULL;
    }
    runner->options = *options;
    runner->options.target = (td_target_options){0};
    if (!td_solution_init(&runner->solution, error) ||
        !td_profile_parse(&runner->profile, profile, options->assumed, options->assumed_count,
                          error)) {
        td_runner_close(runner);
        return NULL;
    }
    return runner;
}

void td_runner_close(td_runner *runner) {
    if (!runner) {
        return;
    }
    td_target_close(runner->target);
    td_space_free(&runner->space);
    td_profile_free(&runner->profile);
    td_solution_free(&runner->solution);
    free(runner);
}

static void judge(td_runner *runner, td_solution *solution, unsigned flags, td_verdict *verdict) {
    td_judge(&runner->outcome, solution, &runner->options.tolerance, verdict);
    if (!(flags & TD_RUN_UNNAMED)) {
        td_name_precision(&runner->outcome, solution, &runner->options.tolerance, verdict);
    }
}

/* The reference runs while the target does, unless the target is being timed. */
static bool call_target(td_runner *runner, call *of, td_guard guard, double timeout,
                        td_error *error) {
    bool first = td_target_calls(runner->target) == 0;
    td_request request = {
        of->c,   &of->solution->operands, &of->solution->inputs, of->contract, guard,
        timeout, of->bench_seconds};
    bool timed = of->bench_seconds > 0;
    if ((timed && !td_solution_solve(of->solution, of->contract, error)) ||
        !td_target_start(runner->target, &request, error) ||
        !td_solution_solve(of->solution, of->contract, error) ||
        !td_target_finish(runner->target, &runner->outcome, error)) {
        return false;
    }
    runner->effort += of->cost + CALL_EFFORT + (first ? start_effort(runner) : 0);
    if (runner->outcome.kind == TD_KIND_TIMEOUT) {
        runner->effort += HANG_EFFORT;
    } else if (td_target_calls(runner->target) > 0 && !runner->outcome.declined) {
        td_patience_learn(&runner->patience, of->cost, first, runner->outcome.seconds);
    }
    return true;
}

/* A first call that times out may only be slow to start. The smallest case gets one long wait, to
 * show how slow, and leaves the worker warm. If it answers at once, the timeout stands. */
static bool warm_up(td_runner *runner, call *of, double timeout, bool *slow_start,
                    td_error *error) {
    const td_domain *domain = td_space_domain(&runner->space, of->c);
    const td_case *simplest = domain ? &domain->simplest : of->c;
    call small = {.c = simplest, .contract = of->contract, .solution = of->solution};
    td_outcome late = runner->outcome;
    runner->patience.first_known = true;
    if (!td_solution_fill(of->solution, simplest, error) ||
        !call_target(runner, &small, TD_GUARD_END, td_patience_for_warm_up(&runner->patience),
                     error)) {
        return false;
    }
    *slow_start = runner->outcome.seconds > timeout / TD_SLOW_FACTOR;
    if (!*slow_start) {
        runner->outcome = late;
        td_target_refresh(runner->target);
    }
    return td_solution_fill(of->solution, of->c, error);
}

static bool run_guarded(td_runner *runner, call *of, td_guard guard, td_verdict *verdict,
                        td_error *error) {
    td_patience *patience = &runner->patience;
    bool hasty = (of->flags & TD_RUN_HASTY) && patience->hang_seen;
    double timeout = 0;
    for (bool again = true; again;) {
        timeout =
            td_patience_limit(patience, of->cost, td_target_calls(runner->target) == 0, hasty);
        if (!call_target(runner, of, guard, timeout, error)) {
            return false;
        }
        again = runner->outcome.kind == TD_KIND_TIMEOUT && !patience->first_known;
        if (again && !warm_up(runner, of, timeout, &again, error)) {
            return false;
        }
    }
    td_verdict_clear(verdict);
    verdict->guard = guard;
    judge(runner, of->solution, of->flags, verdict);
    if (verdict->kind == TD_KIND_TIMEOUT) {
        verdict->hung_for = hasty ? 0 : timeout;
        patience->hang_seen = true;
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

/* A stray read on the open side shows only as a wrong value: the other side names it better. */
static bool run_both_guards(td_runner *runner, call *of, td_verdict *verdict, td_error *error) {
    if (!run_guarded(runner, of, TD_GUARD_END, verdict, error)) {
        return false;
    }
    if (verdict->kind == TD_KIND_NONE && !verdict->declined) {
        char warning[TD_MESSAGE_SIZE];
        memcpy(warning, verdict->message, strlen(verdict->message) + 1);
        bool ok = run_guarded(runner, of, TD_GUARD_START, verdict, error);
        keep_warning(verdict, warning);
        return ok;
    }
    td_verdict other;
    if (td_kind_is_of_values(verdict->kind)) {
        if (!run_guarded(runner, of, TD_GUARD_START, &other, error)) {
            return false;
        }
        *verdict = other.kind == TD_KIND_OUT_OF_BOUNDS ? other : *verdict;
    }
    return true;
}

/* NULL if the profile declines the case, which the verdict then says. */
static const td_profile_line *admit(const td_runner *runner, const td_case *c,
                                    td_verdict *verdict) {
    const td_profile_line *line = td_profile_match(&runner->profile, c);
    td_verdict_clear(verdict);
    if (!line) {
        verdict->declined = true;
        td_profile_explain(&runner->profile, c, verdict->message, sizeof verdict->message);
    }
    return line;
}

static bool run_call(td_runner *runner, call *of, td_verdict *verdict, td_error *error) {
    const td_case *c = of->c;
    const td_profile_line *line = admit(runner, c, verdict);
    if (!line) {
        return true;
    }
    of->contract = &line->contract;
    of->cost = td_cost(&c->shape, c->dtype);
    bool borrows = of->solution && td_solution_holds(of->solution, c, of->contract);
    of->solution = borrows ? of->solution : &runner->solution;
    if (!td_solution_fill(of->solution, c, error)) {
        return false;
    }
    if (of->bench_seconds > 0) {
        /* At the start, a tensor is aligned as an allocator would have it. */
        return run_guarded(runner, of, TD_GUARD_START, verdict, error);
    }
    return c->guard == TD_GUARD_BOTH ? run_both_guards(runner, of, verdict, error)
                                     : run_guarded(runner, of, c->guard, verdict, error);
}

bool td_runner_run(td_runner *runner, const td_case *c, unsigned flags, td_verdict *verdict,
                   td_error *error) {
    if (td_runner_interrupted(runner)) {
        return td_fail_interrupted(error);
    }
    if (flags & TD_RUN_FRESH) {
        td_target_refresh(runner->target);
    }
    char warning[TD_MESSAGE_SIZE];
    warning[0] = '\0';
    for (int i = 0;; i++) {
        call of = {.c = td_case_call(c, i), .flags = flags};
        if (!run_call(runner, &of, verdict, error)) {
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

bool td_runner_bench(td_runner *runner, const td_case *c, double seconds, td_verdict *verdict,
                     td_error *error) {
    td_solution *on_offer = runner->peer ? &runner->peer->solution : NULL;
    return run_call(runner, &(call){.c = c, .bench_seconds = seconds, .solution = on_offer},
                    verdict, error);
}

bool td_runner_judge(td_runner *runner, const td_case *c, td_verdict *verdict, td_error *error) {
    const td_profile_line *line = admit(runner, c, verdict);
    if (!line) {
        return true;
    }
    bool has_outputs = runner->outcome.kind == TD_KIND_NONE && !runner->outcome.declined;
    td_solution *solution = &runner->solution;
    if (has_outputs && !(td_solution_fill(solution, c, error) &&
                         td_solution_solve(solution, &line->contract, error))) {
        return false;
    }
    judge(runner, solution, 0, verdict);
    return true;
}
