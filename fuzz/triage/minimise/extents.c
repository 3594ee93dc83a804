/* The minimiser's steps (shrink.h) that lower the numbers of the shape (its fields). */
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
 * current remainder. A costly case gets only the three likeliest of those. Returns a lower bound
 * for the bisection that follows. */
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
        int count = td_shrink_is_costly(shrink) ? 3 : TD_COUNT(candidates);
        for (int i = 0; i < count; i++) {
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
    /* Bisect by whole blocks, which keep the remainder, and then by ones. A costly case cannot
     * afford to start again from the bottom for each size of block. */
    int64_t low = passed;
    for (int64_t block = 64; block > 0 && !shrink->finished; block /= 2) {
        low = td_shrink_is_costly(shrink) ? low : passed;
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

/* Whether the time of a call grows in proportion to the field. */
static bool is_size(const td_shrink *shrink, td_shape_field field) {
    td_role role = quantity_of(shrink, field)->role;
    return td_is_extent(role) || role == TD_ROLE_BATCH || role == TD_ROLE_GROUPS ||
           role == TD_ROLE_KERNEL;
}

static int list_sizes(const td_shrink *shrink, int quantities, td_shape_field *fields) {
    int all = td_shape_fields(&td_shrink_current_call(shrink)->shape, quantities, fields);
    int count = 0;
    for (int i = 0; i < all; i++) {
        if (is_size(shrink, fields[i])) {
            fields[count++] = fields[i];
        }
    }
    return count;
}

/* A cut lowers one size, or all at once, to a trial value. Its steps go through the trial values:
 * 1, and then for each power of two one more than it, and it plus the size's remainder. */
typedef struct {
    const td_shape_field *fields;
    int count, step;
} cut;

/* The size itself, if the trial value would save less than a quarter. */
static int64_t trial_value(int64_t size, int step) {
    int64_t power = (INT64_C(1) << (step + 1) / 2) / 2;
    int64_t value = step > 0 && step % 2 == 0 ? power + size % power : power + 1;
    return value <= size - td_ceil_div(size, 4) ? value : size;
}

/* The share of the cost that the cut's next step would leave. It is 1 once there is no such step,
 * and for a cut of all sizes once only one is left to lower. */
static double share_left(const td_shrink *shrink, const cut *next) {
    double share = 1;
    int lowered = 0;
    for (int i = 0; i < next->count; i++) {
        int64_t size = value_of(shrink, next->fields[i]), value = trial_value(size, next->step);
        share *= value < size ? (double)value / (double)size : 1;
        lowered += value < size;
    }
    return lowered > (next->count > 1) ? share : 1;
}

static void try_cut(td_shrink *shrink, const cut *next) {
    td_case c;
    td_shrink_copy_call(shrink, &c);
    for (int i = 0; i < next->count; i++) {
        td_shape_field field = next->fields[i];
        int64_t value = trial_value(value_of(shrink, field), next->step);
        if (next->count == 1) {
            try_value(shrink, field, value);
            return;
        }
        td_shape_set(&c.shape, field.quantity, field.axis, value);
    }
    td_shrink_try_edit(shrink, &c);
}

/* A candidate that passes costs a run of its size, and one that fails makes all later runs cheaper.
 * So the cheapest goes first, whichever size it lowers. Their costs grow geometrically, and add up
 * to a few runs of the first one that fails. */
void td_shrink_cost(td_shrink *shrink) {
    const td_op *op = td_shrink_current_call(shrink)->shape.op;
    td_shape_field params[TD_MAX_SHAPE_FIELDS], sizes[TD_MAX_SHAPE_FIELDS];
    cut cuts[1 + TD_MAX_SHAPE_FIELDS] = {{params, list_sizes(shrink, op->param_count, params), 0}};
    int count = 1 + list_sizes(shrink, op->quantity_count, sizes);
    for (int i = 1; i < count; i++) {
        cuts[i] = (cut){&sizes[i - 1], 1, 0};
    }
    while (td_shrink_is_costly(shrink) && !shrink->finished) {
        cut *cheapest = cuts;
        for (int i = 1; i < count; i++) {
            if (share_left(shrink, &cuts[i]) < share_left(shrink, cheapest)) {
                cheapest = &cuts[i];
            }
        }
        if (share_left(shrink, cheapest) >= 1) {
            return;
        }
        try_cut(shrink, cheapest);
        cheapest->step++;
    }
}

/* Listed inputs are cropped from either end, so one of the two halves holds any single value. */
void td_shrink_halves(td_shrink *shrink) {
    td_shape_field sizes[TD_MAX_SHAPE_FIELDS];
    int count = list_sizes(shrink, td_shrink_current_call(shrink)->shape.op->quantity_count, sizes);
    while (count > 0 && !shrink->finished) {
        int next = index_of_largest(shrink, sizes, count);
        int64_t size = value_of(shrink, sizes[next]);
        if (size <= 1 || !try_value(shrink, sizes[next], td_ceil_div(size, 2))) {
            sizes[next] = sizes[--count];
        }
    }
}

/* With a signature no fill is exact, so a small error, such as one lost term of thousands, can hide
 * in the bound. The fill that enlarges tails and tile edges comes first. Those that can overflow
 * are left out, since they would find other faults. */
void td_shrink_refill(td_shrink *shrink) {
    static const td_fill fills[] = {TD_FILL_SPIKED, TD_FILL_SPARSE,  TD_FILL_EXACT,
                                    TD_FILL_NORMAL, TD_FILL_SHIFTED, TD_FILL_RAMP};
    const td_case *current = td_shrink_current_call(shrink);
    if (!current->shape.op->signature || td_case_has_inputs(current) || shrink->best->c.before) {
        return;
    }
    td_shape_field sizes[TD_MAX_SHAPE_FIELDS];
    int count = list_sizes(shrink, current->shape.op->param_count, sizes);
    for (int f = 0; f < (td_shrink_is_costly(shrink) ? 1 : TD_COUNT(fills)); f++) {
        for (int i = 0; i < count && fills[f] != current->fill; i++) {
            int64_t size = value_of(shrink, sizes[i]);
            if (size <= 1) {
                continue;
            }
            /* One less may be rounded up again, to a multiple that the profile asks for. */
            const int64_t values[] = {size - 1, (INT64_C(1) << ilogb((double)size - 1)) + 1};
            for (int k = 0; k < TD_COUNT(values) && values[k] < size; k++) {
                td_case c;
                td_shrink_copy_call(shrink, &c)->fill = fills[f];
                td_shape_set(&c.shape, sizes[i].quantity, sizes[i].axis, values[k]);
                if (td_shrink_try_edit(shrink, &c)) {
                    return;
                }
            }
        }
    }
}
