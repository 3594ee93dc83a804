#include "fuzz/triage/diagnose/variants.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/integer.h"
#include "core/signature/signature.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/triage/diagnose/sum_terms.h"

typedef enum {
    /* These need no run of the reference. */
    ALWAYS,        /* got = `low` */
    INPUT,         /* got = the input `subject`, which was to be updated in place */
    SCALED,        /* got = want times a factor from `low` to `high` */
    OTHER_ELEMENT, /* `amount` places along the output's `axis` */
    /* These change the parameter `subject`, to `amount` or by it. */
    PARAMETER,
    WITHOUT_LAST,
    WITHOUT_FIRST,
    PADDED,
    LAST_AS_ZERO,
    /* These change the input `subject`. */
    INPUT_CONSTANT, /* to `amount` */
    INPUT_DOUBLED,
    INPUT_FIRST /* to its first slice along `axis` */
} variant_kind;

typedef struct {
    variant_kind kind;
    int subject, axis;
    int64_t amount;
    double low, high;
    int errors; /* the different errors that it has predicted */
    /* Summed over the predicted elements: how far got is from want, and from the variant's value.
     */
    double error_sum, residual_sum;
} variant;

/* Tails and padding are those of tiles up to LARGEST_TILE. */
enum { LARGEST_TILE = 4096, MAX_DISTANCE = 64, MAX_VARIANTS = 4096 };

struct td_variants {
    td_rerun *rerun;
    td_shape shape;
    td_operands operands;
    int output;
    td_expected expected; /* of the variant that ran last */
    int count;
    variant at[MAX_VARIANTS]; /* the likeliest first */
};

/* ---- Listing the variants. ---- */

static void add(td_variants *set, variant v) {
    if (set->count < MAX_VARIANTS) {
        set->at[set->count++] = v;
    }
}

static void add_value(td_variants *set, int p, int64_t value) {
    const td_quantity *param = &set->shape.op->quantities[p];
    if (value != set->shape.value[p][0] && value >= param->min && value <= param->max) {
        add(set, (variant){PARAMETER, p, .amount = value});
    }
}

/* A kernel that ignores a real parameter is likely to have a power of ten in its place. */
static void add_other_values(td_variants *set, int p) {
    const td_quantity *param = &set->shape.op->quantities[p];
    int64_t own = set->shape.value[p][0];
    if (param->role == TD_ROLE_FLAG) {
        add_value(set, p, !own);
    } else if (param->role == TD_ROLE_VALUE) {
        const int64_t values[] = {td_quantity_simplest(param), own - 1, own + 1, -own};
        for (int i = 0; i < TD_COUNT(values); i++) {
            add_value(set, p, values[i]);
        }
    } else if (param->role == TD_ROLE_REAL) {
        add_value(set, p, td_real_ordinal(0));
        for (int exponent = 0; exponent >= -12; exponent--) {
            add_value(set, p, td_real_ordinal(pow(10, exponent)));
        }
    }
}

/* Whether a parameter has an end that a kernel can miss. A factor of an axis such as heads * group
 * has not: changing it moves the elements between. */
static bool has_tail(const td_op *op, int p) {
    for (int t = 0; t < op->signature->tensor_count; t++) {
        const td_signature_tensor *tensor = &op->signature->tensors[t];
        for (int axis = 0; axis < tensor->rank; axis++) {
            const td_formula *extent = tensor->extents[axis];
            if (extent->kind == TD_TIMES && (extent->params >> p & 1)) {
                return false;
            }
        }
    }
    return op->quantities[p].role == TD_ROLE_EXTENT;
}

/* Adds a variant for the last element of each extent, and for each tail or padding that tiles of
 * some power of two leave. */
static void add_tails(td_variants *set, variant_kind kind) {
    for (int p = 0; p < set->shape.op->param_count; p++) {
        int64_t extent = set->shape.value[p][0], previous = 0;
        for (int64_t tile = 1;
             has_tail(set->shape.op, p) && tile <= (kind == WITHOUT_FIRST ? 1 : LARGEST_TILE);
             tile *= 2) {
            int64_t amount =
                kind == PADDED ? td_round_up(extent, tile) - extent : td_max(1, extent % tile);
            if (amount > previous && amount < (kind == PADDED ? MAX_DISTANCE : extent)) {
                add(set, (variant){kind, p, .amount = amount});
                previous = amount;
            }
        }
    }
}

static bool is_input(const td_operand *operand) {
    return operand->role != TD_TENSOR_OUTPUT && operand->count > 0;
}

static void list_variants(td_variants *set) {
    const td_operands *operands = &set->operands;
    const td_operand *output = &operands->at[set->output];
    add(set, (variant){ALWAYS, .low = NAN});
    if (output->in_place) {
        add(set, (variant){INPUT, .subject = output->source});
    }
    for (int p = 0; p < set->shape.op->param_count; p++) {
        add_other_values(set, p);
    }
    add(set, (variant){ALWAYS, .low = 0});
    for (int axis = 0; axis < output->rank; axis++) {
        for (int64_t far = 1; far < output->dims[axis] && far <= MAX_DISTANCE; far++) {
            add(set, (variant){OTHER_ELEMENT, .axis = axis, .amount = -far});
            add(set, (variant){OTHER_ELEMENT, .axis = axis, .amount = far});
        }
    }
    for (variant_kind kind = WITHOUT_LAST; kind <= LAST_AS_ZERO; kind++) {
        add_tails(set, kind);
    }
    for (int t = 0; t < operands->count; t++) {
        if (!is_input(&operands->at[t])) {
            continue;
        }
        for (int axis = 0; axis < operands->at[t].rank; axis++) {
            if (operands->at[t].dims[axis] > 1) {
                add(set, (variant){INPUT_FIRST, t, .axis = axis});
            }
        }
        add(set, (variant){INPUT_CONSTANT, t, .amount = 0});
        add(set, (variant){INPUT_CONSTANT, t, .amount = 1});
        if (operands->at[t].rank < output->rank &&
            !td_format_of(operands->at[t].dtype)->is_integer) {
            add(set, (variant){INPUT_DOUBLED, .subject = t}); /* as a bias that is added twice */
        }
    }
    add(set, (variant){SCALED, .low = -INFINITY, .high = INFINITY});
}

td_variants *td_variants_new(td_rerun *rerun, int tensor) {
    td_variants *set = calloc(1, sizeof *set);
    if (!set) {
        td_fail_system(rerun->error, "cannot list what may have gone wrong");
    }
    if (!set || !td_expected_init(&set->expected, rerun->error)) {
        rerun->harness_failed = true;
        td_variants_free(set);
        return NULL;
    }
    set->rerun = rerun;
    set->shape = rerun->failure->c.shape;
    set->operands = rerun->runner->expected.operands;
    set->output = tensor;
    set->expected.for_definitions = rerun->runner->expected.for_definitions;
    list_variants(set);
    return set;
}

void td_variants_free(td_variants *variants) {
    if (variants) {
        td_expected_free(&variants->expected);
        free(variants);
    }
}

/* ---- Running the reference on a variant. ---- */

/* The index in `to` of element `index` of `from`, with their axes aligned at the start or at the
 * end; -1 if `to` has no such element. */
static int64_t same_element(const td_operand *from, const td_operand *to, int64_t index,
                            bool at_end) {
    int64_t found = 0, step = 1;
    for (int axis = from->rank - 1; axis >= 0; axis--) {
        int64_t at = index % from->dims[axis] + (at_end ? to->dims[axis] - from->dims[axis] : 0);
        if (at < 0 || at >= to->dims[axis]) {
            return -1;
        }
        found += at * step;
        step *= to->dims[axis];
        index /= from->dims[axis];
    }
    return found;
}

/* The tensors without the tail that LAST_AS_ZERO is about. */
static void shortened_operands(const td_variants *set, const variant *v, td_operands *operands) {
    td_shape shape = set->shape;
    shape.value[v->subject][0] -= v->amount;
    td_shape_operands(&shape, set->rerun->failure->c.dtype, operands);
}

static void edit_input(const td_variants *set, const variant *v, int t, double *values) {
    const td_operand *operand = &set->operands.at[t];
    if (v->kind == LAST_AS_ZERO) {
        td_operands shortened;
        shortened_operands(set, v, &shortened);
        for (int64_t i = 0; i < operand->count; i++) {
            values[i] = same_element(operand, &shortened.at[t], i, false) < 0 ? 0 : values[i];
        }
    } else if (v->kind >= INPUT_CONSTANT && v->subject == t) {
        td_axis axis = td_axis_of(operand, v->axis);
        for (int64_t i = 0; i < operand->count; i++) {
            int64_t first = i - i / axis.step % axis.extent * axis.step;
            values[i] = v->kind == INPUT_FIRST     ? values[first]
                        : v->kind == INPUT_DOUBLED ? td_round(operand->dtype, 2 * values[i])
                                                   : (double)v->amount;
        }
    }
}

/* Gives `c` the variant's inputs. Returns false if they break the signature, since a reference may
 * rely on it. */
static bool make_inputs(td_variants *set, const variant *v, const td_values *inputs, td_case *c) {
    td_case original = {.shape = set->shape, .dtype = c->dtype};
    for (int t = 0; t < set->operands.count; t++) {
        original.inputs[t] = is_input(&set->operands.at[t]) ? inputs->at[t] : NULL;
    }
    if (!td_crop_inputs(c, &original, v->kind == WITHOUT_FIRST, set->rerun->error)) {
        set->rerun->harness_failed = true;
        return false;
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        td_error broken;
        if (!is_input(&operands.at[t])) {
            continue;
        }
        if (!c->inputs[t]) {
            return false;
        }
        edit_input(set, v, t, c->inputs[t]);
        if (!td_input_values_check(&c->shape, t, &operands.at[t], c->inputs[t], &broken)) {
            return false;
        }
    }
    return true;
}

/* Computes set->expected. Returns false if the variant is invalid or over the budget. */
static bool run_reference(td_variants *set, const variant *v, const td_observed_output *observed) {
    td_rerun *rerun = set->rerun;
    td_runner *runner = rerun->runner;
    td_case c = {.shape = set->shape, .dtype = rerun->failure->c.dtype};
    if (v->kind == PARAMETER) {
        c.shape.value[v->subject][0] = v->amount;
    } else if (v->kind < LAST_AS_ZERO) {
        c.shape.value[v->subject][0] += v->kind == PADDED ? v->amount : -v->amount;
    }
    td_error invalid;
    if (rerun->harness_failed || td_runner_interrupted(runner) ||
        !td_case_check(&c, runner->space.limits, &invalid) ||
        td_add_sat(runner->effort, td_cost(&c.shape, c.dtype)) > rerun->effort_limit ||
        td_runner_is_late(runner)) {
        return false;
    }
    runner->effort += td_cost(&c.shape, c.dtype);
    bool valid = make_inputs(set, v, observed->oracle->problem.inputs, &c);
    rerun->harness_failed |=
        valid && !(td_expected_fill_inputs(&set->expected, &c, rerun->error) &&
                   td_expected_compute(&set->expected, &runner->expected.contract, rerun->error));
    td_case_free(&c);
    return valid && !rerun->harness_failed;
}

/* ---- Testing them. ---- */

/* A variant is silent on an element that it lacks, or whose bound is so wide that it admits the
 * right value as well as the wrong one. */
typedef enum { REFUTED, SILENT, PREDICTED } outcome;

static outcome judge(const td_oracle *oracle, const td_observed_output *observed, int64_t index,
                     double got, double want) {
    int t = observed->tensor;
    if (index < 0 || !isfinite(td_oracle_bound(oracle, t)[index])) {
        return SILENT;
    }
    if (!td_oracle_accepts(oracle, observed->tolerance, t, index, got)) {
        return REFUTED;
    }
    return td_oracle_accepts(oracle, observed->tolerance, t, index, want) ? SILENT : PREDICTED;
}

/* Narrows the factors that fit. Each element allows its own relative error, and one rounding. */
static bool fits_factor(variant *v, const td_observed_output *observed, td_dtype dtype, int64_t i) {
    const td_format *format = td_format_of(dtype);
    double want = td_oracle_want(observed->oracle, observed->tensor)[i], got = observed->got[i];
    double bound = td_oracle_bound(observed->oracle, observed->tensor)[i];
    double factor = got / want;
    double slack =
        (bound * fabs(factor) + (format->is_integer ? 0 : td_ulp(format, got))) / fabs(want);
    v->low = fmax(v->low, factor - slack);
    v->high = fmin(v->high, factor + slack);
    return isfinite(slack) && v->low <= v->high && (v->low > 0 || v->high < 0) &&
           (v->low > 1 || v->high < 1);
}

/* `kept` is the part of the output that the variant speaks of. */
static outcome test_element(const td_variants *set, variant *v, const td_observed_output *observed,
                            const td_operand *kept, int64_t i) {
    const td_operand *output = &set->operands.at[set->output];
    double got = observed->got[i], want = td_oracle_want(observed->oracle, set->output)[i];
    switch (v->kind) {
    case ALWAYS:
        return got == v->low || (isnan(got) && isnan(v->low)) ? PREDICTED : REFUTED;
    case INPUT:
        return got == observed->oracle->problem.inputs->at[v->subject][i] ? PREDICTED : REFUTED;
    case SCALED:
        return fits_factor(v, observed, output->dtype, i) ? PREDICTED : REFUTED;
    case OTHER_ELEMENT: {
        td_axis axis = td_axis_of(output, v->axis);
        int64_t at = i / axis.step % axis.extent + v->amount;
        return at >= 0 && at < axis.extent
                   ? judge(observed->oracle, observed, i + v->amount * axis.step, got, want)
                   : REFUTED;
    }
    default: {
        int64_t index = same_element(output, kept, i, v->kind == WITHOUT_FIRST);
        index = v->kind == LAST_AS_ZERO && index >= 0 ? i : index;
        outcome result = judge(set->expected.oracle, observed, index, got, want);
        if (result == PREDICTED && isfinite(got - want)) {
            v->error_sum += fabs(got - want);
            v->residual_sum += fabs(got - td_oracle_want(set->expected.oracle, set->output)[index]);
        }
        return result;
    }
    }
}

/* Whether the variant predicts some failing elements and mispredicts none. Within one run, those
 * that are off by the same amount count once. */
static bool survives(td_variants *set, variant *v, const td_observed_output *observed,
                     const int64_t *failing, int64_t count) {
    if (v->kind >= PARAMETER && !run_reference(set, v, observed)) {
        return false;
    }
    td_operands shortened;
    const td_operand *kept = &set->expected.operands.at[set->output];
    if (v->kind == LAST_AS_ZERO) {
        shortened_operands(set, v, &shortened);
        kept = &shortened.at[set->output];
    }
    double errors[TD_ENOUGH_ERRORS];
    int distinct = 0;
    for (const int64_t *i = failing; i < failing + count; i++) {
        outcome result = test_element(set, v, observed, kept, *i);
        if (result == REFUTED) {
            return false;
        }
        double error = observed->got[*i] - td_oracle_want(observed->oracle, set->output)[*i];
        bool is_new = result == PREDICTED && distinct < TD_ENOUGH_ERRORS;
        for (int seen = 0; is_new && seen < distinct; seen++) {
            is_new = errors[seen] != error;
        }
        if (is_new) {
            errors[distinct++] = error;
        }
    }
    v->errors += distinct;
    return distinct > 0;
}

/* Near the edge of a wide bound, several variants can admit the same values. One is close if it
 * leaves under a hundredth of the error unexplained. */
static bool is_close(const variant *v) {
    return v->residual_sum <= v->error_sum / 100;
}

void td_variants_test(td_variants *variants, const td_observed_output *observed) {
    int64_t elements = variants->operands.at[variants->output].count, count = 0;
    int64_t *failing = malloc((size_t)elements * sizeof *failing);
    if (!failing) {
        td_fail_system(variants->rerun->error, "cannot list the failing elements");
        variants->rerun->harness_failed = true;
        return;
    }
    for (int64_t i = 0; i < elements; i++) {
        if (td_element_fails(observed, i)) {
            failing[count++] = i;
        }
    }
    int left = 0;
    for (int i = 0; i < variants->count; i++) {
        if (survives(variants, &variants->at[i], observed, failing, count)) {
            variant found = variants->at[i];
            bool is_better =
                left > 0 && found.error_sum > 0 && is_close(&found) && !is_close(&variants->at[0]);
            variants->at[left++] = is_better ? variants->at[0] : found;
            variants->at[0] = is_better ? found : variants->at[0];
        }
        if (left > 0 && variants->at[0].errors >= TD_ENOUGH_ERRORS && is_close(&variants->at[0])) {
            break;
        }
    }
    variants->count = left;
    free(failing);
}

bool td_variants_need_data(const td_variants *variants) {
    return variants->count > 0 && variants->at[0].errors < TD_ENOUGH_ERRORS;
}

/* ---- Describing one. ---- */

static bool is_optional_tensor(const td_op *op, int param) {
    for (int t = 0; t < op->signature->tensor_count; t++) {
        if (op->signature->tensors[t].flag == param) {
            return true;
        }
    }
    return false;
}

static void append_parameter(char *text, size_t size, const td_variants *set, const variant *v) {
    const td_quantity *param = &set->shape.op->quantities[v->subject];
    if (v->kind == PARAMETER && is_optional_tensor(set->shape.op, v->subject)) {
        td_append(text, size, "without %s", param->name);
    } else if (v->kind == PARAMETER) {
        td_append(text, size, "with %s=", param->name);
        td_append_value(text, size, param, v->amount);
    } else if (v->kind == PADDED) {
        td_append(text, size, "with %s padded with zeros to %" PRId64, param->name,
                  set->shape.value[v->subject][0] + v->amount);
    } else {
        td_append(text, size, "%s the %s ", v->kind == LAST_AS_ZERO ? "with" : "without",
                  v->kind == WITHOUT_FIRST ? "first" : "last");
        if (v->amount > 1) {
            td_append(text, size, "%" PRId64 " ", v->amount);
        }
        td_append(text, size, "of %s%s", param->name, v->kind == LAST_AS_ZERO ? " read as 0" : "");
    }
}

void td_variants_describe(const td_variants *variants, char *text, size_t size) {
    const variant *v = &variants->at[0];
    if (variants->count == 0 || v->errors < TD_MIN_ERRORS || variants->rerun->harness_failed) {
        return;
    }
    const td_op *op = variants->shape.op;
    const char *input = variants->operands.at[v->subject].name;
    char axis[TD_AXIS_NAME_SIZE];
    switch (v->kind) {
    case ALWAYS:
        td_append(text, size, "got = %s", isnan(v->low) ? "nan" : "0");
        break;
    case INPUT:
        td_append(text, size, "got = %s as it was before the call", input);
        break;
    case SCALED:
        td_append(text, size, "got = %.6g * want", (v->low + v->high) / 2);
        break;
    case OTHER_ELEMENT:
        td_append(text, size, "got = want from %" PRId64 " %s along %s", (int64_t)llabs(v->amount),
                  v->amount < 0 ? "earlier" : "later",
                  td_name_axis(op, variants->output, v->axis, axis));
        break;
    case INPUT_CONSTANT:
        td_append(text, size, "got = want with %s all %" PRId64, input, v->amount);
        break;
    case INPUT_DOUBLED:
        td_append(text, size, "got = want with %s doubled", input);
        break;
    case INPUT_FIRST:
        td_append(text, size, "got = want with %s always read at the start of %s", input,
                  td_name_axis(op, v->subject, v->axis, axis));
        break;
    default:
        td_append(text, size, "got = want ");
        append_parameter(text, size, variants, v);
    }
}
