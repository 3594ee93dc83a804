#include "fuzz/generate/fault_classes.h"

#include "core/dtype.h"
#include "core/signature/signature.h"
#include "fuzz/generate/edit.h"
#include "fuzz/generate/generate.h"
#include "fuzz/generate/reach.h"

enum {
    SIZE_LIMITS,
    PADDING,
    LAYOUT,
    GROUP_SPLITS,
    AXIS_MIX_UPS,
    TAILS,
    LOW_PRECISION,
    STALE_STATE,
    SATURATION,
    SPECIAL_SHAPES,
    UNWRITTEN,
    BORDERS,
    RACES,
    NONFINITE,
    FAR_OFFSETS
};

const char *td_fault_class_name(int index) {
    static const char *const names[TD_FAULT_CLASSES] = {
        "size-limits",    "padding",           "layout",
        "group-splits",   "axis-mix-ups",      "tails",
        "low-precision",  "stale-state",       "int8-saturation",
        "special-shapes", "unwritten-output",  "borders",
        "races",          "non-finite-inputs", "far-offsets"};
    return names[index];
}

static unsigned bit_if(int index, bool met) {
    return (unsigned)met << index;
}

enum { LARGE_VALUE = 4096, VECTOR_LANES = 16, CORES = 8 };

static bool is_count(const td_quantity *quantity) {
    return quantity->role != TD_ROLE_REAL && quantity->role != TD_ROLE_VALUE;
}

static unsigned classes_of_field(const td_shape *shape, int q, int axis) {
    const td_quantity *quantity = &shape->op->quantities[q];
    int64_t value = td_shape_get(shape, q, axis);
    bool extent = td_is_extent(quantity->role);
    return bit_if(SIZE_LIMITS, value >= LARGE_VALUE && is_count(quantity)) |
           bit_if(PADDING, quantity->role == TD_ROLE_PAD && value > 0) |
           bit_if(GROUP_SPLITS, quantity->role == TD_ROLE_GROUPS && value > 1) |
           bit_if(AXIS_MIX_UPS, axis > 0 && value != td_shape_get(shape, q, 0)) |
           bit_if(TAILS, extent && value > VECTOR_LANES && value % VECTOR_LANES != 0) |
           bit_if(SPECIAL_SHAPES, (extent || quantity->role == TD_ROLE_KERNEL) && value <= 1);
}

static int64_t value_or(const td_shape *shape, int quantity, int axis, int64_t absent) {
    return quantity < 0 ? absent : td_shape_get(shape, quantity, axis);
}

/* Whether the first or last window of some axis lies wholly in padding. */
static bool has_empty_window(const td_shape *shape) {
    const td_op *op = shape->op;
    int kernel = td_param_with_role(op, TD_ROLE_KERNEL), pad = td_param_with_role(op, TD_ROLE_PAD);
    int size = td_param_with_role(op, TD_ROLE_SIZE), out = td_derived_with_role(op, TD_ROLE_SIZE);
    int stride = td_param_with_role(op, TD_ROLE_STRIDE);
    int dilation = td_param_with_role(op, TD_ROLE_DILATION);
    for (int axis = 0; kernel >= 0 && axis < td_shape_width(shape, kernel); axis++) {
        int64_t first = -value_or(shape, pad, axis, 0);
        int64_t last =
            first + (value_or(shape, out, axis, 1) - 1) * value_or(shape, stride, axis, 1);
        int64_t reach =
            (td_shape_get(shape, kernel, axis) - 1) * value_or(shape, dilation, axis, 1);
        if (first + reach < 0 || last >= value_or(shape, size, axis, 1)) {
            return true;
        }
    }
    return false;
}

/* Whether the output's two outer axes, or a matrix's rows, leave a remainder when 8 cores share
 * them. */
static bool has_uneven_split(const td_operands *operands) {
    const td_operand *output = operands->at;
    while (output->role != TD_TENSOR_OUTPUT) {
        output++;
    }
    int64_t planes = td_mul_sat(output->dims[0], output->rank > 2 ? output->dims[1] : 1);
    return planes > CORES && planes % CORES != 0;
}

/* The classes that the types and ranges of a signature's inputs admit. */
static unsigned classes_of_inputs(const td_signature *signature) {
    unsigned classes = 0;
    for (int t = 0; t < signature->tensor_count && !signature->tensors[t].is_output; t++) {
        const td_signature_tensor *input = &signature->tensors[t];
        td_dtype dtype = input->has_type ? input->dtype : TD_F32;
        bool is_float = !td_format_of(dtype)->is_integer;
        classes |= bit_if(SATURATION, dtype == TD_I8 || dtype == TD_U8) |
                   bit_if(LOW_PRECISION, is_float) |
                   bit_if(NONFINITE, is_float && !input->has_range && !input->distinct);
    }
    return classes;
}

static unsigned classes_of_data(const td_case *c) {
    unsigned admitted = c->shape.op->signature ? classes_of_inputs(c->shape.op->signature)
                        : c->dtype == TD_I8    ? 1U << SATURATION
                                               : 1U << LOW_PRECISION | 1U << NONFINITE;
    return admitted &
           (bit_if(LOW_PRECISION, c->fill == TD_FILL_POSITIVE || c->fill == TD_FILL_RAMP) |
            bit_if(SATURATION, c->fill == TD_FILL_EXTREME) |
            bit_if(NONFINITE, c->fill == TD_FILL_NONFINITE));
}

unsigned td_fault_classes_of(const td_case *c) {
    const td_shape *shape = &c->shape;
    td_operands operands;
    td_shape_operands(shape, c->dtype, &operands);
    /* The `extreme` input data puts sampling coordinates outside the image. */
    bool samples_outside = shape->op->coordinate_map && c->fill == TD_FILL_EXTREME;
    /* A kernel may fail to store an output whose sum is empty, or that no core was assigned. */
    unsigned classes = bit_if(UNWRITTEN, samples_outside || has_empty_window(shape) ||
                                             has_uneven_split(&operands)) |
                       bit_if(FAR_OFFSETS, td_farthest_offset(c, &operands) > INT32_MAX);
    for (int q = 0; q < shape->op->quantity_count; q++) {
        for (int axis = 0; axis < td_shape_width(shape, q); axis++) {
            classes |= classes_of_field(shape, q, axis);
        }
    }
    return classes | classes_of_data(c) |
           bit_if(LAYOUT, c->layout != TD_CONTIGUOUS || c->guard == TD_GUARD_SHIFTED) |
           bit_if(STALE_STATE, c->before_count > 0) | bit_if(BORDERS, samples_outside) |
           bit_if(RACES, td_tuning_threads(&c->tuning) > 1);
}

bool td_fault_classes_within(const td_space *space, unsigned classes[TD_MAX_OPS], td_error *error) {
    enum { SAMPLE_PER_OPERATOR = 1000 };
    td_op_set ops = td_space_ops(space);
    int sample = SAMPLE_PER_OPERATOR * td_op_set_count(&ops);
    for (int i = 0; i < sample; i++) {
        td_case c;
        if (!td_generate(space, 0, (uint64_t)i, &c, error)) {
            return false;
        }
        classes[td_op_index(c.shape.op)] |= td_fault_classes_of(&c);
        td_case_free(&c);
    }
    return true;
}

/* The classes that a signature's own ranges and types rule out. */
static unsigned classes_outside(const td_op *op) {
    const td_signature_tensor *output = op->signature->tensors;
    while (!output->is_output) {
        output++;
    }
    int64_t planes = 1;
    for (int axis = 0; axis < td_min(output->rank, output->rank > 2 ? 2 : 1); axis++) {
        planes = td_mul_sat(planes, td_formula_bounds(output->extents[axis], op->quantities).high);
    }
    unsigned admitted = classes_of_inputs(op->signature) | bit_if(UNWRITTEN, planes > CORES);
    for (const td_quantity *q = op->quantities; q < op->quantities + op->quantity_count; q++) {
        bool extent = td_is_extent(q->role);
        admitted |= bit_if(SIZE_LIMITS, is_count(q) && td_quantity_max(q) >= LARGE_VALUE) |
                    bit_if(TAILS, extent && td_quantity_max(q) > VECTOR_LANES) |
                    bit_if(SPECIAL_SHAPES, extent && td_quantity_min(q) <= 1);
    }
    return ~admitted & (1U << SATURATION | 1U << LOW_PRECISION | 1U << NONFINITE | 1U << UNWRITTEN |
                        1U << SIZE_LIMITS | 1U << TAILS | 1U << SPECIAL_SHAPES);
}

unsigned td_fault_classes_for(const td_op *op) {
    unsigned lacking = bit_if(PADDING, td_param_with_role(op, TD_ROLE_PAD) < 0) |
                       bit_if(GROUP_SPLITS, td_param_with_role(op, TD_ROLE_GROUPS) < 0) |
                       bit_if(BORDERS, !op->coordinate_map) | bit_if(AXIS_MIX_UPS, op->axes == 1);
    lacking |= op->signature ? classes_outside(op) : bit_if(SATURATION, !(op->dtypes >> TD_I8 & 1));
    return ((1U << TD_FAULT_CLASSES) - 1) & ~lacking;
}
