/* The minimiser's steps (shrink.h) that lower one number of the shape (a field) at a time. */
#include <float.h>
#include <math.h>

#include "core/integer.h"
#include "fuzz/generate/edit.h"
#include "fuzz/triage/minimise/order.h"
#include "fuzz/triage/minimise/shrink.h"

enum { EVERY_VALUE_UP_TO = 17, ALL_AXES = -1 };

static int64_t signed_value_of(const td_shrink *shrink, td_shape_field field) {
    const td_shape *shape = &td_shrink_current_call(shrink)->shape;
    int axis = field.axis == ALL_AXES ? 0 : field.axis;
    return axis < td_shape_width(shape, field.quantity) ? td_shape_get(shape, field.quantity, axis)
                                                        : 0;
}

static const td_quantity *quantity_of(const td_shrink *shrink, td_shape_field field) {
    return &td_shrink_current_call(shrink)->shape.op->quantities[field.quantity];
}

/* A value below its plainest, such as a negative zero point, has to rise. It is searched with its
 * sign reversed, so that every search goes downwards. */
static int sign_of(const td_shrink *shrink, td_shape_field field) {
    const td_quantity *quantity = quantity_of(shrink, field);
    return quantity->has_range && signed_value_of(shrink, field) < td_plainest_value(quantity) ? -1
                                                                                               : 1;
}

static int64_t value_of(const td_shrink *shrink, td_shape_field field) {
    return sign_of(shrink, field) * signed_value_of(shrink, field);
}

/* Tries a value for a field: first with the output extents and the channels per group restored,
 * then with those left to change. */
static bool try_signed_value(td_shrink *shrink, td_shape_field field, int64_t value) {
    const td_case *current = td_shrink_current_call(shrink);
    td_case direct;
    td_case_copy_bare(&direct, current);
    for (int axis = 0; axis < td_shape_width(&direct.shape, field.quantity); axis++) {
        if (field.axis == ALL_AXES || field.axis == axis) {
            td_shape_set(&direct.shape, field.quantity, axis, value);
        }
    }
    if (field.quantity < direct.shape.op->param_count) {
        td_case restored = direct;
        td_restore_derived(&restored.shape, &current->shape, field.quantity);
        if (!td_shape_equal(&restored.shape, &direct.shape) &&
            td_shrink_try_edit(shrink, &restored)) {
            return true;
        }
    }
    return td_shrink_try_edit(shrink, &direct);
}

static bool try_value(td_shrink *shrink, td_shape_field field, int64_t value) {
    return try_signed_value(shrink, field, sign_of(shrink, field) * value);
}

/* Tries the ends of a real parameter's range, and then its value with ever more digits. */
static void shorten_real(td_shrink *shrink, td_shape_field field) {
    double value = td_real_of_ordinal(signed_value_of(shrink, field));
    try_signed_value(shrink, field, quantity_of(shrink, field)->min);
    try_signed_value(shrink, field, quantity_of(shrink, field)->max);
    for (int digits = 1; value != 0 && digits < FLT_DIG; digits++) {
        double unit = pow(10, floor(log10(fabs(value))) + 1 - digits);
        try_signed_value(shrink, field, td_real_ordinal(floor(value / unit) * unit));
        try_signed_value(shrink, field, td_real_ordinal(ceil(value / unit) * unit));
    }
}

/* Tail faults are periodic in the extent, so bisection alone would miss the smallest failing value.
 * This tries every small value, then values around each power of two, including one with the
 * current remainder. Returns a lower bound for the bisection that follows. */
static int64_t search_upwards(td_shrink *shrink, td_shape_field field, int64_t min) {
    int64_t value = value_of(shrink, field);
    int64_t passed = min - 1;
    for (int64_t small = min; small < value && small <= EVERY_VALUE_UP_TO; passed = small++) {
        if (try_value(shrink, field, small)) {
            return small;
        }
    }
    for (int64_t power = 16; power < value; power *= 2) {
        const int64_t candidates[] = {power, power + 1, power + value % power, power + power / 2,
                                      2 * power - 1};
        for (int i = 0; i < TD_COUNT(candidates); i++) {
            if (candidates[i] < value && try_value(shrink, field, candidates[i])) {
                return td_min(passed, candidates[i]);
            }
            passed = i == 0 ? candidates[i] : passed;
        }
    }
    return passed;
}

static void lower(td_shrink *shrink, td_shape_field field) {
    int64_t min = sign_of(shrink, field) * td_plainest_value(quantity_of(shrink, field));
    int64_t passed = search_upwards(shrink, field, min);
    /* Bisect by whole blocks, which keep the remainder, and then by ones. */
    for (int64_t block = 64; block > 0 && !shrink->finished; block /= 2) {
        int64_t low = passed;
        while (value_of(shrink, field) - low > block) {
            int64_t value = value_of(shrink, field);
            int64_t middle = value - td_max(1, (value - low) / block / 2) * block;
            low =
                try_value(shrink, field, middle) && value_of(shrink, field) < value ? low : middle;
        }
    }
}

/* The largest field is lowered first, which makes every later run cheaper. */
static int index_of_largest(const td_shrink *shrink, const td_shape_field *fields, int count) {
    int largest = 0;
    for (int i = 1; i < count; i++) {
        largest = value_of(shrink, fields[i]) > value_of(shrink, fields[largest]) ? i : largest;
    }
    return largest;
}

/* A product, such as the length of a sum, is lowered through its factors. */
static bool may_lower(const td_op *op, int quantity) {
    return op->quantities[quantity].role != TD_ROLE_PRODUCT;
}

void td_shrink_extents(td_shrink *shrink) {
    const td_op *op = td_shrink_current_call(shrink)->shape.op;
    /* Most quantities do not matter to the fault, so first try each at its plainest. */
    for (int q = op->quantity_count - 1; q >= 0; q--) {
        if (may_lower(op, q)) {
            try_signed_value(shrink, (td_shape_field){q, ALL_AXES},
                             td_plainest_value(&op->quantities[q]));
        }
    }
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    int count = td_shape_fields(&td_shrink_current_call(shrink)->shape, op->quantity_count, fields);
    while (count > 0 && !shrink->finished) {
        int next = index_of_largest(shrink, fields, count);
        if (quantity_of(shrink, fields[next])->role == TD_ROLE_REAL) {
            shorten_real(shrink, fields[next]);
        } else if (may_lower(op, fields[next].quantity)) {
            lower(shrink, fields[next]);
        }
        fields[next] = fields[--count];
    }
}
