#include "cli/emit/script.h"

#include <stdlib.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "fuzz/generate/cost.h"
#include "fuzz/triage/replay.h"
#include "oracle/guard.h"

/* What is reused from call to call. */
typedef struct {
    const td_runner *runner;
    td_solution solution;
    td_guarded guarded;
} workspace;

/* The harness's own code lays the inputs out, so that a test sees the same memory. */
static bool lay_out(workspace *work, const td_script_call *call, td_error *error) {
    if (!td_guard_plan(&work->guarded, call->c, &work->solution.operands, &call->contract, error)) {
        return false;
    }
    td_guard_slot slots[TD_MAX_TENSORS];
    bool ok = true;
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        slots[t].size = td_round_up(work->guarded.needs[t] + 1, TD_SLOT_ALIGN);
        slots[t].memory = malloc((size_t)slots[t].size);
        ok = ok && slots[t].memory;
    }
    if (ok) {
        td_guard_arm(&work->guarded, slots, TD_GUARD_END, &work->solution.inputs);
    }
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        free(slots[t].memory);
    }
    return ok || td_fail_system(error, "cannot lay out the tensors");
}

static bool gather_tensor(const workspace *work, int t, td_script_tensor *tensor, td_error *error) {
    const td_guarded *guarded = &work->guarded;
    *tensor =
        (td_script_tensor){t, work->solution.operands.at[t], guarded->placements[t], NULL, NULL};
    const td_operand *operand = &tensor->operand;
    if (operand->role == TD_TENSOR_OUTPUT) {
        tensor->accepted = calloc((size_t)operand->count, sizeof *tensor->accepted);
        for (int64_t i = 0; tensor->accepted && i < operand->count; i++) {
            tensor->accepted[i] =
                td_oracle_accepted(work->solution.oracle, &work->runner->options.tolerance, t, i);
        }
    } else {
        int64_t count = tensor->placement.lead + tensor->placement.span;
        tensor->memory = calloc((size_t)count, sizeof *tensor->memory);
        if (tensor->memory) {
            td_load(operand->dtype, tensor->memory, guarded->originals + guarded->original_at[t],
                    count);
        }
    }
    return tensor->accepted || tensor->memory ||
           td_fail_system(error, "cannot hold the values of %s", operand->name);
}

static bool gather_call(workspace *work, td_script_call *call, td_error *error) {
    const td_case *c = call->c;
    call->seconds =
        td_patience_limit(&work->runner->patience, td_cost(&c->shape, c->dtype), true, false);
    bool ok = td_solution_fill(&work->solution, c, error) &&
              td_solution_solve(&work->solution, &call->contract, error) &&
              lay_out(work, call, error);
    for (int t = 0; ok && t < work->solution.operands.count; t++) {
        if (work->guarded.needs[t] > 0) {
            ok = gather_tensor(work, t, &call->tensors[call->tensor_count++], error);
        }
    }
    return ok;
}

bool td_script_gather(td_script *script, const td_runner *runner, const td_case *c,
                      td_error *error) {
    *script = (td_script){.c = c,
                          .repeats = td_replay_runs(c),
                          .calls = calloc((size_t)c->before_count + 1, sizeof *script->calls)};
    if (c->found.kind != TD_KIND_NONE) {
        td_append(script->found, sizeof script->found, "%s: %s", td_kinds.names[c->found.kind],
                  c->found.message ? c->found.message : "");
    }
    if (!script->calls) {
        return td_fail_system(error, "cannot hold the calls of a test");
    }
    workspace work = {.runner = runner};
    bool ok = td_solution_init(&work.solution, error) &&
              td_worker_command_resolve(&script->command, &runner->options.target, error);
    for (int i = 0; ok && i <= c->before_count; i++) {
        const td_case *next = td_case_call(c, i);
        const td_profile_line *line = td_profile_match(&runner->profile, next);
        if (line) {
            td_script_call *call = &script->calls[script->call_count++];
            *call = (td_script_call){.c = next, .contract = line->contract};
            ok = gather_call(&work, call, error);
        } else if (next == c) {
            ok = td_fail(error, "the case is outside the target's profile");
        }
    }
    td_solution_free(&work.solution);
    td_guard_free(&work.guarded);
    return ok;
}

void td_script_free(td_script *script) {
    for (int i = 0; i < script->call_count; i++) {
        for (int t = 0; t < script->calls[i].tensor_count; t++) {
            free(script->calls[i].tensors[t].memory);
            free(script->calls[i].tensors[t].accepted);
        }
    }
    free(script->calls);
    *script = (td_script){0};
}
