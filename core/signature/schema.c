/* Derives an operator's schema (core/schema.h) from its parsed signature. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "core/profile/word.h"
#include "core/signature/signature.h"

/* ---- Parameters and derived values. ---- */

static td_quantity quantity_of(const td_signature_param *param, bool counts_elements) {
    td_quantity q = {.name = param->name,
                     .help = "an extent",
                     .role = TD_ROLE_EXTENT,
                     .default_value = TD_REQUIRED,
                     .counts_elements = counts_elements,
                     .has_range = true,
                     .min = param->has_range ? INT32_MIN : 1,
                     .max = TD_MAX_VALUE};
    const td_formula *low = param->low.formula, *high = param->high.formula;
    if (param->is_real) {
        q.role = TD_ROLE_REAL;
        q.help = "a real number";
        q.min = td_real_ordinal(param->low.real);
        q.max = td_real_ordinal(param->high.real);
    } else if (low && high && !low->params && !high->params && low->value == 0 &&
               high->value == 1) {
        q.role = TD_ROLE_FLAG;
        q.help = "a flag";
        q.default_value = 0;
    } else if (param->has_range && !counts_elements) {
        q.role = TD_ROLE_VALUE;
        q.help = "an integer";
    }
    return q;
}

static void add_params(td_signature *signature) {
    uint32_t counts = 0;
    for (int t = 0; t < signature->tensor_count; t++) {
        for (int axis = 0; axis < signature->tensors[t].rank; axis++) {
            counts |= td_factor_params(signature->tensors[t].extents[axis]);
        }
    }
    td_quantity *quantities = signature->quantities;
    for (int p = 0; p < signature->param_count; p++) {
        quantities[p] = quantity_of(&signature->params[p], counts >> p & 1);
        quantities[p].min = td_max(quantities[p].min, counts >> p & 1 ? 0 : INT32_MIN);
    }
    /* One range may name another parameter, so each pass can narrow one more. */
    for (int pass = 0; pass < signature->param_count; pass++) {
        for (int p = 0; p < signature->param_count; p++) {
            const td_signature_param *param = &signature->params[p];
            td_quantity *q = &quantities[p];
            if (param->low.formula && !param->is_real) {
                q->min = td_max(q->min, td_formula_bounds(param->low.formula, quantities).low);
            }
            if (param->high.formula && !param->is_real) {
                q->max = td_min(q->max, td_formula_bounds(param->high.formula, quantities).high);
            }
        }
    }
    signature->op.param_count = signature->op.quantity_count = signature->param_count;
}

/* A derived value is named by its formula, as in heads*group. */
static void add_derived(td_signature *signature, const td_formula *formula, td_role role) {
    td_op *op = &signature->op;
    if (!formula || formula->kind == TD_NUMBER || op->quantity_count == TD_MAX_QUANTITIES ||
        strlen(formula->text) >= TD_NAME_SIZE || td_quantity_index(op, formula->text) >= 0) {
        return;
    }
    signature->quantities[op->quantity_count++] =
        (td_quantity){.name = formula->text,
                      .help = role == TD_ROLE_EXTENT ? "an extent" : "two adjacent extents",
                      .role = role,
                      .formula = formula,
                      .has_range = true,
                      .min = td_max(0, td_formula_bounds(formula, signature->quantities).low),
                      .max = INT64_MAX};
}

/* Kernels tile extents, and often two adjacent axes as one. */
static void add_extents_and_products(td_signature *signature) {
    const td_signature_tensor *end = signature->tensors + signature->tensor_count;
    for (const td_signature_tensor *tensor = signature->tensors; tensor < end; tensor++) {
        for (int axis = 0; axis < tensor->rank; axis++) {
            add_derived(signature, tensor->extents[axis], TD_ROLE_EXTENT);
        }
    }
    for (const td_signature_tensor *tensor = signature->tensors; tensor < end; tensor++) {
        for (int axis = 1; axis < tensor->rank; axis++) {
            const td_formula *outer = tensor->extents[axis - 1], *inner = tensor->extents[axis];
            if (outer->params && inner->params) {
                add_derived(signature, td_make_formula(signature, TD_TIMES, 0, outer, inner),
                            TD_ROLE_PRODUCT);
            }
        }
    }
}

/* ---- The estimate of a reference's work. ---- */

/* The factors of an extent, as a bit set of signature->factors. */
static uint64_t factors_of(td_signature *signature, const td_formula *extent) {
    if (extent->kind == TD_TIMES) {
        return factors_of(signature, extent->left) | factors_of(signature, extent->right);
    }
    int index = 0;
    while (index < signature->factor_count && signature->factors[index] != extent) {
        index++;
    }
    if (index == TD_COUNT(signature->factors)) {
        return 0;
    }
    signature->factors[index] = extent;
    signature->factor_count += index == signature->factor_count;
    return UINT64_C(1) << index;
}

/* The parameters that bound an integer input's values, such as the length of the axis that it
 * indexes. */
static uint32_t indexed_params(const td_signature_tensor *tensor) {
    bool is_index =
        tensor->has_type && td_format_of(tensor->dtype)->is_integer && tensor->has_range;
    return is_index && tensor->high.formula ? tensor->high.formula->params : 0;
}

/* A reference loops over an index tensor, and not over the axis that it indexes. */
static uint64_t follow_indices(td_signature *signature, uint64_t nest, const uint64_t *loops) {
    for (int t = 0; t < signature->tensor_count; t++) {
        const td_signature_tensor *tensor = &signature->tensors[t];
        for (int f = 0; !tensor->offsets && f < signature->factor_count; f++) {
            if ((nest >> f & 1) && (signature->factors[f]->params & indexed_params(tensor))) {
                nest = (nest & ~(UINT64_C(1) << f)) | loops[t];
            }
        }
    }
    return nest;
}

static uint64_t last_factors(td_signature *signature, const td_signature_tensor *tensor) {
    return factors_of(signature, tensor->extents[tensor->rank - 1]);
}

/* Two inputs that share an axis are taken to be contracted, in one loop nest over the axes of both.
 * That is exact for a matrix product, a convolution and attention. If the last axis of one is
 * shared, it is taken to be summed over, and the other loops make a matrix product, such as the
 * scores. */
static void find_loop_nests(td_signature *signature) {
    const td_signature_tensor *tensors = signature->tensors;
    uint64_t loops[TD_MAX_TENSORS] = {0};
    int inputs = 0;
    for (; inputs < signature->tensor_count && !tensors[inputs].is_output; inputs++) {
        for (int axis = 0; axis < tensors[inputs].rank; axis++) {
            loops[inputs] |= factors_of(signature, tensors[inputs].extents[axis]);
        }
    }
    uint64_t output = 0;
    for (int axis = 0; axis < tensors[inputs].rank; axis++) {
        output |= factors_of(signature, tensors[inputs].extents[axis]);
    }
    for (int a = 0; a < inputs; a++) {
        for (int b = 0; b < a && signature->loop_nest_count < TD_MAX_LOOP_NESTS; b++) {
            uint64_t both = loops[a] | loops[b];
            if ((loops[a] & loops[b]) && both != loops[a] && both != loops[b] &&
                !indexed_params(&tensors[a]) && !indexed_params(&tensors[b])) {
                uint64_t summed =
                    loops[a] & loops[b] &
                    (last_factors(signature, &tensors[a]) | last_factors(signature, &tensors[b]));
                uint64_t nest = follow_indices(signature, both, loops);
                signature->product_nests[signature->loop_nest_count] = summed ? nest & ~summed : 0;
                signature->ends_in_product |= summed && (nest & ~summed) == output;
                signature->loop_nests[signature->loop_nest_count++] = nest;
            }
        }
    }
}

static int64_t largest_nest(const uint64_t *nests, const td_shape *shape) {
    const td_signature *signature = shape->op->signature;
    int64_t most = 0;
    for (int i = 0; i < signature->loop_nest_count; i++) {
        int64_t work = 1;
        for (uint64_t rest = nests[i]; rest; rest &= rest - 1) {
            int64_t extent = td_formula_value(signature->factors[__builtin_ctzll(rest)], shape);
            work = td_mul_sat(work, td_max(extent, 0));
        }
        most = td_max(most, work);
    }
    return most;
}

static uint32_t subtracted_params(const td_formula *extent) {
    if (!extent->left) {
        return 0;
    }
    return subtracted_params(extent->left) |
           (extent->kind == TD_MINUS ? extent->right->params : subtracted_params(extent->right));
}

/* A parameter that an extent subtracts, as r in (h - r) // stride + 1, is taken to be the length of
 * a window, unless it is a setting with a fixed limit, such as a dilation. A kernel may visit every
 * tap for each output element, as a convolution's gradient does when it gathers. */
static void find_windows(td_signature *signature) {
    for (int t = 0; t < signature->tensor_count; t++) {
        for (int axis = 0; axis < signature->tensors[t].rank; axis++) {
            signature->windows |= subtracted_params(signature->tensors[t].extents[axis]);
        }
    }
    for (int p = 0; p < signature->param_count; p++) {
        const td_formula *high = signature->params[p].high.formula;
        if (high && !high->params && !signature->quantities[p].counts_elements) {
            signature->windows &= ~(UINT32_C(1) << p);
        }
    }
}

static int64_t window_taps(const td_shape *shape) {
    int64_t taps = 1;
    for (uint32_t rest = shape->op->signature->windows; rest; rest &= rest - 1) {
        taps = td_mul_sat(taps, td_max(shape->value[__builtin_ctz(rest)][0], 1));
    }
    return taps;
}

/* ---- Tensors. ---- */

/* `terms` is the work for each element of the largest output, or the longest axis if that is
 * more. */
static void describe(const td_shape *shape, td_dtype dtype, td_operands *operands) {
    static const char *const scalar_axis[] = {"element"};
    const td_signature *signature = shape->op->signature;
    int64_t work = largest_nest(signature->loop_nests, shape), taps = window_taps(shape),
            outputs = 1, longest = 1;
    for (int t = 0; t < signature->tensor_count; t++) {
        const td_signature_tensor *tensor = &signature->tensors[t];
        bool present = tensor->flag < 0 || shape->value[tensor->flag][0];
        int64_t dims[TD_MAX_RANK] = {1}, count = present;
        for (int axis = 0; present && axis < tensor->rank; axis++) {
            dims[axis] = td_max(td_formula_value(tensor->extents[axis], shape), 0);
            count = td_mul_sat(count, dims[axis]);
            longest = td_max(longest, dims[axis]);
        }
        td_operands_add(
            operands, tensor->name, tensor->is_output ? TD_TENSOR_OUTPUT : TD_TENSOR_DATA,
            tensor->has_type ? tensor->dtype : dtype, present ? (int)td_max(tensor->rank, 1) : 0,
            dims, tensor->rank ? tensor->axis_names : scalar_axis);
        operands->at[t].is_scalar = tensor->rank == 0;
        operands->at[t].in_place = tensor->source >= 0;
        operands->at[t].source = tensor->source;
        work = td_max(work, td_mul_sat(count, tensor->is_output ? taps : 1));
        outputs = td_max(outputs, tensor->is_output ? count : 0);
    }
    operands->work = td_max(work, 1);
    operands->products = largest_nest(signature->product_nests, shape);
    operands->terms = td_max(work / outputs, longest);
}

/* ---- The whole. ---- */

static bool find_simplest(td_signature *signature, td_error *error) {
    enum { PASSES = 4 * TD_MAX_PARAMS };
    td_shape shape = {.op = &signature->op, .axes = 1};
    for (int p = 0; p < signature->param_count; p++) {
        const td_quantity *param = &signature->quantities[p];
        if (param->min > param->max) {
            return td_fail(error, "column 1: no case is valid: the range of %s is always empty",
                           param->name);
        }
        shape.value[p][0] = td_quantity_simplest(param);
    }
    for (int pass = 0; pass < PASSES && td_meet_constraints(&shape, pass < PASSES / 2); pass++) {
    }
    for (int p = 0; p < signature->param_count; p++) {
        signature->simplest[p] = shape.value[p][0];
    }
    return td_constraints_hold(&shape, error) ||
           td_fail_within(error, "column 1: no valid case was found");
}

static bool check_name(const char *name, td_error *error) {
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_') {
        length++;
    }
    return (length > 0 && length < TD_OP_NAME_SIZE && !name[length]) ||
           td_fail(error,
                   "an operator's name has up to %d letters, digits and underscores, unlike "
                   "\"%.100s\"",
                   TD_OP_NAME_SIZE - 1, name);
}

static bool derive_schema(td_signature *signature, td_error *error) {
    signature->op = (td_op){.name = signature->name,
                            .help = "",
                            .axes = 1,
                            .dtypes = 1U << TD_F32,
                            .layouts = 1U << TD_CONTIGUOUS | 1U << TD_STRIDED,
                            .quantities = signature->quantities,
                            .describe = describe,
                            .signature = signature};
    for (int t = 0; t < signature->tensor_count; t++) {
        signature->op.dtypes |= signature->tensors[t].has_type ? 0 : 1U << TD_F16 | 1U << TD_BF16;
    }
    add_params(signature);
    if (!td_derive_constraints(signature, error)) {
        return false;
    }
    add_extents_and_products(signature);
    find_loop_nests(signature);
    find_windows(signature);
    return find_simplest(signature, error);
}

td_signature *td_signature_new(const char *name, const char *text, td_error *error) {
    if (!check_name(name, error)) {
        return NULL;
    }
    td_signature *signature = calloc(1, sizeof *signature);
    if (!signature) {
        td_fail_system(error, "cannot hold a signature");
        return NULL;
    }
    snprintf(signature->name, sizeof signature->name, "%s", name);
    if (td_signature_parse(signature, text, error) && derive_schema(signature, error)) {
        return signature;
    }
    td_fail_within(error, "the signature of %s, \"%.400s\"", name, text);
    free(signature);
    return NULL;
}
