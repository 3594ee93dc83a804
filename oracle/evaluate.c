#include "oracle/evaluate.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdlib.h>

#include "oracle/rules/rules.h"
#include "oracle/state.h"

int64_t td_expectation_bytes(int64_t count) {
    return td_add_sat(td_mul_sat(count, 3 * sizeof(double)), (count / 8 + 1) * 8);
}

/* The residues come last, since float outputs never touch them. */
td_expectation td_expectation_at(void *block, int64_t count) {
    double *want = block;
    return (td_expectation){.want = want,
                            .bound = want + count,
                            .residues = (uint64_t *)(want + 2 * count + count / 8 + 1),
                            .also = (uint8_t *)(want + 2 * count)};
}

typedef union block {
    union block *next;
    max_align_t alignment;
} block;

/* One run of a reference. */
typedef struct {
    td_rule_set set; /* must come first: evaluation_of casts the table to its evaluation */
    const td_problem *problem;
    /* Each tensor is converted when the reference first asks for it. */
    td_real *reals[TD_MAX_TENSORS];
    int64_t *integers[TD_MAX_TENSORS];
    td_values *memory; /* of the reals */
    block *blocks;
    td_error *error;
    jmp_buf abandon;
} evaluation;

static evaluation *evaluation_of(const td_rules *rules) {
    return (evaluation *)rules;
}

/* Leaves the reference, once the error is set. */
static _Noreturn void abandon(evaluation *e) {
    longjmp(e->abandon, 1);
}

static void give_up(const td_rules *rules, const char *reason) {
    evaluation *e = evaluation_of(rules);
    td_fail(e->error, "gave up: %s", reason ? reason : "no reason given");
    abandon(e);
}

static void *allocate(const td_rules *rules, int64_t count, size_t size) {
    evaluation *e = evaluation_of(rules);
    int64_t bytes = count >= 0 && size <= INT64_MAX ? td_mul_sat(count, (int64_t)size) : INT64_MAX;
    block *memory = bytes < INT64_MAX / 2 ? calloc(1, sizeof(block) + (size_t)bytes) : NULL;
    if (!memory) {
        td_fail(e->error, "cannot have memory for %" PRId64 " items of %zu bytes", count, size);
        abandon(e);
    }
    memory->next = e->blocks;
    e->blocks = memory;
    return memory + 1;
}

static bool is_output(const td_operand *operand) {
    return operand->role == TD_TENSOR_OUTPUT;
}

/* An input and its output in place share a name, so `output` says which to prefer. */
static int tensor_named(evaluation *e, const char *name, bool output) {
    int found = output ? td_output_index(e->problem->operands, name) : -1;
    found = found < 0 ? td_operand_index(e->problem->operands, name) : found;
    if (found < 0) {
        td_fail(e->error, "asks for the tensor \"%s\", which its signature lacks", name);
        abandon(e);
    }
    return found;
}

static const char *right_accessor(const td_operand *operand, td_accessor accessor) {
    bool is_integer = td_format_of(operand->dtype)->is_integer;
    if (is_output(operand)) {
        return accessor == TD_GET_OUTPUT ? NULL : "is an output: use td_output";
    }
    if (is_integer) {
        return accessor == TD_GET_INTEGERS || accessor == TD_GET_AS_REALS
                   ? NULL
                   : "is an integer input: use td_integer_input or td_input_as_reals";
    }
    return accessor == TD_GET_INPUT || accessor == TD_GET_AS_REALS
               ? NULL
               : "is a float input: use td_input";
}

/* Unset elements lie on both sides of each tensor. Without them, a reference whose index is a
 * little off would read whatever lies there, and the kernel would get the blame. */
enum { MARGIN = 64 };
static const td_real UNSET = {.error = INFINITY, .flags = TD_REAL_UNSET};

static bool is_unset(td_real x) {
    return x.flags & TD_REAL_UNSET || !(x.error >= 0);
}

static td_real *reals_of(evaluation *e, int t) {
    const td_operand *operand = &e->problem->operands->at[t];
    if (e->reals[t]) {
        return e->reals[t];
    }
    int64_t doubles =
        td_mul_sat(MARGIN + operand->count + MARGIN, sizeof(td_real) / sizeof(double));
    if (!td_values_reserve(e->memory, t, doubles, e->error)) {
        abandon(e);
    }
    td_real *padded = (td_real *)e->memory->at[t];
    td_real *reals = e->reals[t] = padded + MARGIN;
    for (int i = 0; i < MARGIN; i++) {
        padded[i] = reals[operand->count + i] = UNSET;
    }
    if (!is_output(operand) || operand->in_place) {
        td_lift_input(&e->set, operand->dtype, operand->is_scalar, reals,
                      e->problem->inputs->at[operand->in_place ? operand->source : t],
                      operand->count);
        return reals;
    }
    for (int64_t i = 0; i < operand->count; i++) {
        reals[i] = UNSET;
    }
    return reals;
}

static int64_t *integers_of(evaluation *e, int t) {
    int64_t count = e->problem->operands->at[t].count;
    if (!e->integers[t]) {
        e->integers[t] = allocate(&e->set.table, count, sizeof(int64_t));
        for (int64_t i = 0; i < count; i++) {
            e->integers[t][i] = (int64_t)e->problem->inputs->at[t][i];
        }
    }
    return e->integers[t];
}

static void *tensor(const td_rules *rules, td_accessor accessor, const char *name) {
    evaluation *e = evaluation_of(rules);
    int t = tensor_named(e, name, accessor == TD_GET_OUTPUT);
    const td_operand *operand = &e->problem->operands->at[t];
    const char *advice = right_accessor(operand, accessor);
    if (advice) {
        td_fail(e->error, "asks for \"%s\" in the wrong way. It %s", name, advice);
        abandon(e);
    }
    if (operand->rank == 0) {
        return NULL;
    }
    return accessor == TD_GET_INTEGERS ? (void *)integers_of(e, t) : (void *)reals_of(e, t);
}

static td_type type_of(const td_rules *rules, const char *name) {
    evaluation *e = evaluation_of(rules);
    return td_public_type(e->problem->operands->at[tensor_named(e, name, false)].dtype);
}

static int parameter_named(evaluation *e, const char *name, bool is_real) {
    const td_op *op = e->problem->shape->op;
    int q = td_quantity_index(op, name);
    if (q < 0) {
        td_fail(e->error, "asks for the parameter \"%s\", which its signature lacks", name);
        abandon(e);
    }
    if ((op->quantities[q].role == TD_ROLE_REAL) != is_real) {
        td_fail(e->error, "asks for \"%s\" in the wrong way. It is %s", name,
                is_real ? "an integer: use td_parameter" : "a real: use td_real_parameter");
        abandon(e);
    }
    return q;
}

static int64_t parameter(const td_rules *rules, const char *name) {
    evaluation *e = evaluation_of(rules);
    return td_shape_get(e->problem->shape, parameter_named(e, name, false), 0);
}

static double real_parameter(const td_rules *rules, const char *name) {
    evaluation *e = evaluation_of(rules);
    return td_shape_real(e->problem->shape, parameter_named(e, name, true));
}

static void expect_integer(const td_rule_set *set, td_dtype dtype, td_real x,
                           td_expectation *output, int64_t i) {
    bool is_choice = x.flags & TD_REAL_CHOICE && dtype != TD_BOOL;
    x = dtype == TD_BOOL ? td_rule_to_integer(set, x, dtype) : x;
    double radius = is_choice ? x.terms / 2.0 : x.error;
    double low = nearbyint(x.value - radius), high = nearbyint(x.value + radius);
    bool is_judged = td_integer_type_holds(dtype, is_choice ? 0 : low, high);
    output->want[i] = !isfinite(x.value) ? 0 : low == high ? low : x.value;
    output->bound[i] = !is_judged ? INFINITY : low == high ? 0 : radius;
    output->also[i] = is_judged && is_choice ? TD_ONLY_RESIDUES : 0;
    output->residues[i] = is_choice ? (uint64_t)x.size : 0;
}

static void expect_float(const td_rule_set *set, td_dtype dtype, const td_format *format, td_real x,
                         td_expectation *output, int64_t i) {
    output->also[i] = isinf(x.value) && x.flags & TD_REAL_COMPUTED ? TD_ALSO_NAN : 0;
    x = td_use_as(set, x, dtype);
    /* A conversion to fp8 may saturate or not. */
    bool overflows = format->bytes == 1 && td_real_is_free(td_rule_round_to(set, x, dtype));
    output->want[i] = x.value;
    /* A kernel that keeps a mask finite has no infinity here. */
    bool is_mask = isinf(x.value) && x.flags & TD_REAL_MASK;
    output->bound[i] = overflows || is_mask ? INFINITY : x.error;
}

TD_FLATTENED static bool collect_output(evaluation *e, int t, td_expectation *output) {
    const td_operand *operand = &e->problem->operands->at[t];
    const td_real *reals = reals_of(e, t);
    const td_format *format = td_format_of(operand->dtype);
    for (int64_t i = 0; i < operand->count; i++) {
        if (is_unset(reals[i])) {
            char element[256] = "";
            td_append_element(element, sizeof element, operand, i);
            return td_fail(e->error,
                           "leaves %s unset, or computes it from an unset element or from one "
                           "outside a tensor",
                           element);
        }
        if (format->is_integer) {
            expect_integer(&e->set, operand->dtype, reals[i], output, i);
        } else {
            expect_float(&e->set, operand->dtype, format, reals[i], output, i);
        }
    }
    return true;
}

static bool check_margins(evaluation *e, int t) {
    const td_operand *operand = &e->problem->operands->at[t];
    for (int i = 0; e->reals[t] && i < MARGIN; i++) {
        int64_t index = is_unset(e->reals[t][-1 - i]) ? operand->count + i : -1 - i;
        if (!is_unset(e->reals[t][index])) {
            return td_fail(e->error,
                           "writes outside %s: to index %" PRId64 " of %" PRId64 " elements",
                           operand->name, index, operand->count);
        }
    }
    return true;
}

static bool run_reference(evaluation *e, const td_operator *definition, td_expectation outputs[]) {
    if (setjmp(e->abandon) != 0) {
        return false;
    }
    definition->reference();
    for (int t = 0; t < e->problem->operands->count; t++) {
        if (!check_margins(e, t)) {
            return false;
        }
    }
    for (int t = 0; t < e->problem->operands->count; t++) {
        if (td_is_output(&e->problem->operands->at[t]) && !collect_output(e, t, &outputs[t])) {
            return false;
        }
    }
    return true;
}

bool td_evaluate(const td_operator *definition, const td_rules **rules, const td_problem *problem,
                 const td_contract *contract, td_expectation outputs[], td_error *error) {
    td_error mistake;
    td_values own_memory = {0};
    evaluation e = {.problem = problem,
                    .memory = problem->reals ? problem->reals : &own_memory,
                    .error = &mistake};
    td_rule_set_init(&e.set, td_storage_type(problem), contract);
    td_rules *table = &e.set.table;
    table->dtype = td_public_type(problem->dtype);
    table->tensor = tensor;
    table->type_of = type_of;
    table->parameter = parameter;
    table->real_parameter = real_parameter;
    table->allocate = allocate;
    table->give_up = give_up;

    *rules = table;
    bool ok = run_reference(&e, definition, outputs);
    *rules = NULL;
    td_values_free(&own_memory);
    while (e.blocks) {
        block *next = e.blocks->next;
        free(e.blocks);
        e.blocks = next;
    }
    return ok || td_fail(error, "the reference of %s %s", definition->name, mistake.text);
}
