#include "fuzz/generate/classes.h"

#include "fuzz/generate/generate.h"
#include "fuzz/generate/slots.h"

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
    NONFINITE
};

const char *td_class_name(int index) {
    static const char *const names[TD_CLASSES] = {
        "size-limits",    "padding",          "layout",
        "group-splits",   "axis-mix-ups",     "tails",
        "low-precision",  "stale-state",      "int8-saturation",
        "special-shapes", "unwritten-output", "borders",
        "races",          "non-finite-inputs"};
    return names[index];
}

static unsigned bit_if(int index, bool met) {
    return (unsigned)met << index;
}

static unsigned classes_of_slot(const td_shape *shape, int q, int axis) {
    const td_quantity *quantity = &shape->op->quantities[q];
    int64_t value = td_shape_get(shape, q, axis);
    bool extent = quantity->role == TD_ROLE_CHANNELS || quantity->role == TD_ROLE_SIZE;
    return bit_if(SIZE_LIMITS, value >= 4096) |
           bit_if(PADDING, quantity->role == TD_ROLE_PAD && value > 0) |
           bit_if(GROUP_SPLITS, quantity->role == TD_ROLE_GROUPS && value > 1) |
           bit_if(AXIS_MIX_UPS, axis > 0 && value != td_shape_get(shape, q, 0)) |
           bit_if(TAILS, extent && value > 16 && value % 16 != 0) |
           bit_if(SPECIAL_SHAPES, (extent || quantity->role == TD_ROLE_KERNEL) && value == 1);
}

unsigned td_classes_of(const td_case *c) {
    const td_shape *shape = &c->shape;
    unsigned classes = 1U << UNWRITTEN;
    for (int q = 0; q < shape->op->quantity_count; q++) {
        for (int axis = 0; axis < td_shape_width(shape, q); axis++) {
            classes |= classes_of_slot(shape, q, axis);
        }
    }
    bool is_float = c->dtype != TD_I8;
    return classes | bit_if(LAYOUT, c->layout != TD_CONTIGUOUS || c->guard == TD_GUARD_SHIFTED) |
           bit_if(LOW_PRECISION, is_float && c->fill == TD_FILL_POSITIVE) |
           bit_if(STALE_STATE, c->before_count > 0) |
           bit_if(SATURATION, !is_float && c->fill == TD_FILL_EXTREME) |
           bit_if(BORDERS, shape->op->ruler && c->fill == TD_FILL_EXTREME) |
           bit_if(RACES, td_tuning_get(&c->tuning, "threads") != NULL) |
           bit_if(NONFINITE, is_float && c->fill == TD_FILL_NONFINITE);
}

bool td_classes_within(const td_space *space, unsigned classes[TD_OPS], td_error *error) {
    enum { SAMPLE_PER_OPERATOR = 1000 };
    int sample = SAMPLE_PER_OPERATOR * __builtin_popcount(td_space_ops(space));
    for (int i = 0; i < sample; i++) {
        td_case c;
        if (!td_generate(space, 0, (uint64_t)i, &c, error)) {
            return false;
        }
        classes[td_op_index(c.shape.op)] |= td_classes_of(&c);
        td_case_free(&c);
    }
    return true;
}

unsigned td_classes_for(const td_op *op) {
    unsigned lacking = bit_if(PADDING, td_param_with_role(op, TD_ROLE_PAD) < 0) |
                       bit_if(GROUP_SPLITS, td_param_with_role(op, TD_ROLE_GROUPS) < 0) |
                       bit_if(SATURATION, !(op->dtypes >> TD_I8 & 1)) |
                       bit_if(BORDERS, !op->ruler) | bit_if(AXIS_MIX_UPS, op->axes == 1);
    return ((1U << TD_CLASSES) - 1) & ~lacking;
}
