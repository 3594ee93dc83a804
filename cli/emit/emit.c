#include "cli/emit/emit.h"

#include <math.h>
#include <stdlib.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/targets/launch.h"
#include "oracle/guard.h"

/* Buffers that are reused from call to call. */
typedef struct {
    const td_runner *runner;
    td_expected expected;
    td_guarded guarded;
} workspace;

/* Lays out the inputs through oracle/guard.h, so that the test sees the same bytes as the target
 * did, even between a strided view's elements. */
static bool lay_out(workspace *work, const td_test_call *call, td_error *error) {
    if (!td_guard_plan(&work->guarded, call->c, &work->expected.operands, &call->contract, error)) {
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
        td_guard_prepare(&work->guarded, slots, TD_GUARD_END, &work->expected.inputs);
    }
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        free(slots[t].memory);
    }
    return ok || td_fail_system(error, "cannot lay out the tensors");
}

static bool gather_memory(const td_guarded *guarded, td_test_tensor *tensor) {
    int64_t count = tensor->placement.lead + tensor->placement.span;
    tensor->memory = calloc((size_t)count + 1, sizeof *tensor->memory);
    if (tensor->memory) {
        td_load(tensor->operand.dtype, tensor->memory,
                guarded->originals + guarded->original_at[tensor->index], count);
    }
    return tensor->memory != NULL;
}

static bool gather_accepted(const workspace *work, int t, td_test_tensor *tensor) {
    static const td_accepted any_integer = {.low = -INFINITY, .high = INFINITY};
    const td_oracle *oracle = work->expected.oracle;
    bool is_integer = td_format_of(tensor->operand.dtype)->is_integer;
    tensor->accepted = calloc((size_t)tensor->operand.count + 1, sizeof *tensor->accepted);
    for (int64_t i = 0; tensor->accepted && i < tensor->operand.count; i++) {
        tensor->accepted[i] =
            is_integer && isinf(td_oracle_bound(oracle, t)[i])
                ? any_integer
                : td_oracle_accepted(oracle, &work->runner->options.tolerance, t, i);
    }
    return tensor->accepted != NULL;
}

static bool gather_tensor(const workspace *work, int t, td_test_tensor *tensor, td_error *error) {
    const td_operand *operand = &work->expected.operands.at[t];
    const td_placement *placement = &work->guarded.placements[t];
    bool is_output = operand->role == TD_TENSOR_OUTPUT;
    *tensor = (td_test_tensor){placement->container, *operand, *placement, NULL, NULL};
    return ((!is_output || gather_accepted(work, t, tensor)) &&
            ((is_output && !operand->in_place) || gather_memory(&work->guarded, tensor))) ||
           td_fail_system(error, "cannot hold the values of %s", operand->name);
}

static bool gather_call(workspace *work, td_test_call *call, td_error *error) {
    const td_case *c = call->c;
    /* The limit comes from measured times. Rounded up, it is the same in each run. */
    call->seconds =
        exp2(ceil(log2(td_timeout_for(&work->runner->timeouts, td_size_of(c), true, false))));
    bool ok = td_expected_fill_inputs(&work->expected, c, error) &&
              td_expected_compute(&work->expected, &call->contract, error) &&
              lay_out(work, call, error);
    const td_operands *operands = &work->expected.operands;
    for (int t = 0; ok && t < operands->count; t++) {
        const td_operand *operand = &operands->at[t];
        if (operand->in_place ? operand->rank > 0
                              : work->guarded.needs[t] > 0 && !td_is_updated(operands, t)) {
            ok = gather_tensor(work, t, &call->tensors[call->tensor_count++], error);
        }
    }
    return ok;
}

/* Computes each call's inputs and accepted outputs. Call free_test even after a failure. */
static bool gather_test(td_test *test, const td_runner *runner, const td_case *c, td_error *error) {
    *test = (td_test){.c = c,
                      .repeats = td_replay_runs(c),
                      .calls = calloc((size_t)c->before_count + 1, sizeof *test->calls)};
    if (c->found.kind != TD_KIND_NONE) {
        td_append(test->found, sizeof test->found, "%s: %s", td_kinds.names[c->found.kind],
                  c->found.message ? c->found.message : "");
    }
    if (!test->calls) {
        return td_fail_system(error, "cannot hold the calls of a test");
    }
    workspace work = {.runner = runner};
    bool ok = td_expected_init(&work.expected, error) &&
              td_worker_command_resolve(&test->command, &runner->options.target, error);
    for (int i = 0; ok && i <= c->before_count; i++) {
        const td_case *next = td_case_call(c, i);
        const td_profile_line *line = td_profile_match(&runner->profile, next);
        if (line) {
            td_test_call *call = &test->calls[test->call_count++];
            *call = (td_test_call){.c = next, .contract = line->contract};
            ok = gather_call(&work, call, error);
        } else if (next == c) {
            ok = td_fail(error, "the case is outside the target's profile");
        }
    }
    td_expected_free(&work.expected);
    td_guard_free(&work.guarded);
    return ok;
}

static void free_test(td_test *test) {
    for (int i = 0; i < test->call_count; i++) {
        for (int t = 0; t < test->calls[i].tensor_count; t++) {
            free(test->calls[i].tensors[t].memory);
            free(test->calls[i].tensors[t].accepted);
        }
    }
    free(test->calls);
}

static const char *const names[] = {"c", "pytest"};
static const td_emitter emitters[] = {{".test.c", td_print_c_test, false},
                                      {"_test.py", td_print_python_test, true}};

static bool is_python_target(const td_target_options *target) {
    td_worker_command command;
    td_error ignored;
    return td_worker_command_resolve(&command, target, &ignored) && command.python.count > 0;
}

const td_emitter *td_emitter_for(const char *language, const td_runner_options *options,
                                 td_error *error) {
    int index = td_lookup(&(td_vocabulary){"language", TD_COUNT(names), names}, language, error);
    if (index >= 0 && options->tolerance.rule == TD_ASCEND) {
        td_fail(error, "a test checks each element alone, but --tolerance ascend bounds a mean");
    } else if (index >= 0 && emitters[index].needs_module && !is_python_target(&options->target)) {
        td_fail(error, "%s imports a Python target; for this one, use --emit c", names[index]);
    } else if (index >= 0) {
        return &emitters[index];
    }
    td_fail_within(error, "--emit");
    return NULL;
}

bool td_emit(const td_emitter *emitter, const td_runner *runner, const td_case *c, const char *path,
             td_file_writer *write_file, td_error *error) {
    char *text = NULL;
    size_t length = 0;
    FILE *to = open_memstream(&text, &length);
    if (!to) {
        return td_fail_system(error, "cannot hold a test");
    }
    td_test test;
    bool ok = gather_test(&test, runner, c, error);
    test.path = path;
    ok = ok && emitter->print(to, &test, error);
    free_test(&test);
    bool complete = !ferror(to);
    if (fclose(to) != 0 || !complete) {
        ok = td_fail_system(error, "cannot hold a test");
    }
    ok = ok && write_file(path, text, length, error);
    free(text);
    return ok;
}
