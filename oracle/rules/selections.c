/* The rules for operations that choose: rounding to integers, conditions, where, max and sorting.
 */
#include <stdlib.h>

#include "oracle/oracle.h"
#include "oracle/rules/rules.h"

static double lowest(td_real x) {
    return td_real_is_free(x) ? -INFINITY : x.value - x.error;
}

static double highest(td_real x) {
    return td_real_is_free(x) ? INFINITY : x.value + x.error;
}

/* Gives y the interval low..high, as its middle and half-width. */
static td_real between(td_real y, double low, double high) {
    if (low != high && !isfinite(high - low)) {
        return td_real_freed(y);
    }
    y.value = low == high ? low : (low + high) / 2;
    y.error = low == high ? 0 : (high - low) / 2;
    /* An end that is far smaller than the other can be rounded away. */
    if (y.value - y.error > low || y.value + y.error < high) {
        y.error += 0x1p-51 * (fabs(y.value) + y.error);
    }
    y.size = td_finite_size(y.value);
    return y;
}

/* A selection makes a constant part of a tensor, which a kernel may round to the tensors' type. */
static td_real as_selected(const td_rule_set *set, td_real x) {
    bool is_constant = !(x.flags & (TD_REAL_DATA | TD_REAL_SUMMED));
    if (is_constant && isfinite(x.value) && td_round(set->storage, x.value) != x.value) {
        x.flags |= TD_REAL_COMPUTED;
    }
    return x;
}

static double sign_of(double x) {
    return (x > 0) - (x < 0);
}

td_real td_rule_step(const td_rule_set *set, td_function function, td_real x) {
    static double (*const STEPS[])(double) = {
        [TD_FN_RINT] = nearbyint, [TD_FN_ROUND_AWAY] = round, [TD_FN_FLOOR] = floor,
        [TD_FN_CEIL] = ceil,      [TD_FN_TRUNC] = trunc,      [TD_FN_SIGN] = sign_of};
    double (*step)(double) = STEPS[function];
    x = td_use(set, x, x.flags);
    td_real y = {step(x.value), 0, 0, 1, 0, x.flags & (TD_REAL_INHERITED | TD_REAL_COMPUTED)};
    if (td_real_is_nan(x) && function != TD_FN_SIGN) {
        return y;
    }
    /* Libraries differ on the sign of NaN. */
    if (td_real_is_free(x) || td_real_is_nan(x)) {
        return td_real_freed(y);
    }
    return between(y, step(lowest(x)), step(highest(x)));
}

/* ---- Conditions */

/* 0 or 1, or both if the condition is open. */
static td_real condition_of(bool may_hold, bool may_fail, unsigned flags) {
    td_real y = {.terms = 1, .flags = flags & TD_REAL_INHERITED & ~TD_REAL_FLOAT};
    return between(y, !may_fail, may_hold);
}

static bool may_hold(td_real condition) {
    return condition.value != 0 || condition.error > 0;
}

static bool may_fail(td_real condition) {
    return !td_real_is_nonzero(condition);
}

td_real td_rule_to_integer(const td_rule_set *set, td_real x, td_dtype dtype) {
    if (dtype == TD_BOOL) {
        return condition_of(may_hold(x), may_fail(x), x.flags);
    }
    if (x.flags & TD_REAL_CHOICE) {
        return x;
    }
    td_real y = td_rule_step(set, TD_FN_TRUNC, x);
    y.flags &= ~TD_REAL_FLOAT;
    return td_integer_type_holds(dtype, lowest(y), highest(y)) ? y : td_real_freed(y);
}

td_real td_rule_compare(const td_rule_set *set, td_function function, td_real a, td_real b) {
    unsigned flags = a.flags | b.flags;
    a = td_use(set, a, flags);
    b = td_use(set, b, flags);
    /* A kernel may test the opposite and negate, which differs on NaN. */
    if (td_real_is_nan(a) || td_real_is_nan(b)) {
        return td_real_freed(condition_of(function == TD_FN_NOT_EQUAL, true, flags));
    }
    double error = a.error + b.error;
    if (error == INFINITY || (error > 0 && fabs(a.value - b.value) <= error)) {
        return condition_of(true, true, flags);
    }
    bool holds = function == TD_FN_LESS         ? a.value < b.value
                 : function == TD_FN_LESS_EQUAL ? a.value <= b.value
                                                : (a.value == b.value) == (function == TD_FN_EQUAL);
    return condition_of(holds, !holds, flags);
}

td_real td_rule_classify(td_function function, td_real x) {
    /* A computed infinity may also be NaN. */
    if (td_real_is_free(x) || (isinf(x.value) && x.flags & TD_REAL_COMPUTED)) {
        return condition_of(true, true, x.flags);
    }
    bool holds = function == TD_FN_IS_NAN ? isnan(x.value) : isinf(x.value);
    return condition_of(holds, !holds, x.flags);
}

td_real td_rule_logic(td_function function, td_real a, td_real b) {
    bool both = may_hold(a) && may_hold(b), neither = may_fail(a) && may_fail(b);
    bool one = (may_hold(a) && may_fail(b)) || (may_fail(a) && may_hold(b));
    unsigned flags = a.flags | b.flags;
    td_real y = function == TD_FN_AND  ? condition_of(both, one || neither, flags)
                : function == TD_FN_OR ? condition_of(both || one, neither, flags)
                                       : condition_of(one, both || neither, flags);
    return y.error > 0 && (td_real_is_free(a) || td_real_is_free(b)) ? td_real_freed(y) : y;
}

td_real td_rule_read_mask(const td_rule_set *set, td_real x) {
    bool is_constant = !(x.flags & (TD_REAL_DATA | TD_REAL_SUMMED | TD_REAL_COMPUTED));
    if (is_constant && isfinite(x.value) && !td_real_is_free(x) &&
        x.value <= -td_format_of(set->storage)->max) {
        return (td_real){
            -INFINITY, 0, 0, 1, TD_COARSEST_GRID, x.flags | TD_REAL_FLOAT | TD_REAL_MASK};
    }
    return x;
}

td_real td_rule_where(const td_rule_set *set, td_real condition, td_real a, td_real b) {
    if ((a.flags | b.flags) & TD_REAL_FLOAT) {
        a = as_selected(set, td_rule_read_mask(set, a));
        b = as_selected(set, td_rule_read_mask(set, b));
    }
    td_real y = may_hold(condition) ? a : b;
    y.terms = 1;
    y.flags &= TD_REAL_INHERITED | TD_REAL_COMPUTED | TD_REAL_DECAYS | TD_REAL_GROWTH;
    y.flags |= condition.flags & TD_REAL_INHERITED & ~TD_REAL_FLOAT;
    if (may_hold(condition) && may_fail(condition)) {
        y.flags |= b.flags & (TD_REAL_INHERITED | TD_REAL_COMPUTED | TD_REAL_DECAYS);
        y.grid = (int16_t)td_min(a.grid, b.grid);
        if (td_real_is_free(condition) || isnan(a.value) || isnan(b.value)) {
            return td_real_freed(y);
        }
        y = between(y, td_smaller(lowest(a), lowest(b)), td_larger(highest(a), highest(b)));
    }
    /* A kernel may add its mask, where the reference selects it. */
    bool is_spoilt = y.value == -INFINITY && !(highest(a) < INFINITY && highest(b) < INFINITY);
    return is_spoilt ? td_real_freed(y) : y;
}

TD_FLATTENED void td_apply_where(const td_rule_set *set, td_real *y, const td_real *conditions,
                                 const td_real *a, const td_real *b, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        td_put_real(&y[i], td_rule_where(set, td_get_real(&conditions[i]), td_get_real(&a[i]),
                                         td_get_real(&b[i])));
    }
}

/* ---- Along a line */

static unsigned flags_of(td_line x) {
    unsigned flags = 0;
    for (int64_t i = 0; i < x.count; i++) {
        flags |= x.at[i * x.step].flags;
    }
    return flags;
}

static td_real candidate(const td_rule_set *set, td_line x, int64_t i, double sign,
                         unsigned flags) {
    td_real element = td_use(set, td_get_real(&x.at[i * x.step]), flags);
    element.value *= sign;
    return element;
}

TD_FLATTENED td_real td_rule_largest(const td_rule_set *set, td_line x, double sign) {
    unsigned flags = flags_of(x);
    td_real y = {-INFINITY, 0, 0, 1, TD_COARSEST_GRID, flags & TD_REAL_INHERITED};
    double low = -INFINITY, high = -INFINITY;
    bool is_free = x.count == 0;
    for (int64_t i = 0; i < x.count; i++) {
        td_real element = candidate(set, x, i, sign, flags);
        /* Maximum instructions differ on NaN. */
        is_free |= td_real_is_free(element) || isnan(element.value);
        y.value = td_larger(element.value, y.value);
        y.grid = (int16_t)(element.error == 0 ? td_min(y.grid, element.grid) : y.grid);
        y.flags |= as_selected(set, element).flags & TD_REAL_COMPUTED;
        low = td_larger(element.value - element.error, low);
        high = td_larger(element.value + element.error, high);
    }
    y = is_free ? td_real_freed(y) : between(y, low, high);
    y.value *= sign;
    return y;
}

static td_real choice_of(td_real y, double radius, uint64_t residues) {
    y.error = INFINITY;
    y.terms = (uint32_t)(2 * radius);
    y.size = (double)residues;
    y.flags |= TD_REAL_CHOICE;
    return y;
}

/* An index passes if its element can beat every earlier one, and match every later one. */
td_real td_rule_argmax(const td_rule_set *set, td_line x, double sign) {
    unsigned flags = flags_of(x);
    td_real y = {.terms = 1, .flags = flags & TD_REAL_INHERITED & ~TD_REAL_FLOAT};
    double floor = -INFINITY, top = -INFINITY;
    for (int64_t i = 0; i < x.count; i++) {
        td_real element = candidate(set, x, i, sign, flags);
        if (x.count > 1 && (td_real_is_free(element) || isnan(element.value))) {
            y.value = (double)(x.count - 1) / 2;
            return choice_of(y, y.value, (UINT64_C(1) << TD_RESIDUES) - 1);
        }
        y.value = element.value > top ? (double)i : y.value;
        top = td_larger(element.value, top);
        floor = td_larger(lowest(element), floor);
    }
    double earlier = -INFINITY, radius = 0;
    uint64_t residues = 0;
    for (int64_t i = 0; i < x.count; i++) {
        td_real element = candidate(set, x, i, sign, flags);
        if (highest(element) >= floor && (i == 0 || highest(element) > earlier)) {
            radius = td_larger(radius, fabs((double)i - y.value));
            residues |= UINT64_C(1) << i % TD_RESIDUES;
        }
        earlier = td_larger(lowest(element), earlier);
    }
    y.size = y.value;
    return x.count == 0 ? td_real_freed(y) : radius > 0 ? choice_of(y, radius, residues) : y;
}

/* ---- Sorting */

typedef struct {
    double value;
    int64_t index;
} sort_key;

static bool precedes(sort_key a, sort_key b) {
    return a.value < b.value || (a.value == b.value && a.index < b.index);
}

static int compare_keys(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    return precedes(*b, *a) - precedes(*a, *b);
}

static int64_t count_before(const sort_key *sorted, int64_t count, sort_key key) {
    int64_t low = 0;
    while (low < count) {
        int64_t middle = low + (count - low) / 2;
        if (precedes(sorted[middle], key)) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

/* Indices that can each come at any of the places from `first` to before `end`. */
typedef struct {
    int64_t first, end, least, greatest;
    uint64_t residues;
} contenders;

/* Makes each of those places a choice that includes them. */
static void admit(td_real *y, contenders group) {
    for (int64_t k = group.first; k < group.end; k++) {
        double radius =
            td_larger(y[k].value - (double)group.least, (double)group.greatest - y[k].value);
        y[k] = choice_of(y[k], td_larger(radius, y[k].terms / 2.0),
                         (uint64_t)y[k].size | group.residues);
    }
}

/* An element comes after those that are certainly below it, and before those certainly above. It
 * can take any place between. `keys` holds the sorted values, then lower ends, then upper ends. */
static void rank(const td_rule_set *set, td_real *y, td_line x, const sort_key *keys,
                 bool is_stable) {
    const sort_key *lows = keys + x.count, *highs = lows + x.count;
    unsigned flags = flags_of(x);
    for (int64_t k = 0; k < x.count; k++) {
        y[k] = (td_real){.value = (double)keys[k].index,
                         .flags = flags & TD_REAL_INHERITED & ~TD_REAL_FLOAT};
    }
    /* Neighbours with the same places are admitted together, so that n ties do not cost n^2. */
    contenders group = {0};
    for (int64_t k = 0; k < x.count; k++) {
        int64_t i = keys[k].index;
        td_real element = candidate(set, x, i, 1, flags);
        int64_t first =
            count_before(highs, x.count, (sort_key){lowest(element), is_stable ? i : 0});
        int64_t end =
            count_before(lows, x.count, (sort_key){highest(element), is_stable ? i + 1 : x.count});
        if (first != group.first || end != group.end) {
            admit(y, group);
            group = (contenders){first, end, i, i, 0};
        }
        group.least = td_min(group.least, i);
        group.greatest = td_max(group.greatest, i);
        group.residues |= UINT64_C(1) << i % TD_RESIDUES;
    }
    admit(y, group);
    for (int64_t k = 0; k < x.count; k++) {
        if (y[k].terms == 0) {
            y[k] = (td_real){y[k].value, 0, y[k].value, 1, 0, y[k].flags & TD_REAL_INHERITED};
        }
    }
}

/* The k-th smallest rises with every element, so it lies between the k-th smallest lower end and
 * the k-th smallest upper end. */
bool td_rule_sort(const td_rule_set *set, td_reduction reduction, td_real *y, td_line x) {
    int64_t n = x.count;
    /* A network of minima and maxima can spread one NaN over the line, as it frees a maximum. */
    td_real top = td_rule_largest(set, x, 1);
    if (td_real_is_free(top)) {
        td_real any = reduction == TD_REDUCE_SORT ? top : td_rule_argmax(set, x, 1);
        for (int64_t k = 0; k < n; k++) {
            y[k] = any;
        }
        return true;
    }
    sort_key *keys = calloc((size_t)n, 3 * sizeof *keys);
    if (!keys) {
        return false;
    }
    unsigned flags = flags_of(x);
    for (int64_t i = 0; i < n; i++) {
        td_real element = candidate(set, x, i, 1, flags);
        keys[i] = (sort_key){element.value, i};
        keys[n + i] = (sort_key){lowest(element), i};
        keys[2 * n + i] = (sort_key){highest(element), i};
    }
    for (int part = 0; part < 3; part++) {
        qsort(keys + part * n, (size_t)n, sizeof *keys, compare_keys);
    }
    if (reduction == TD_REDUCE_SORT) {
        for (int64_t k = 0; k < n; k++) {
            y[k] = between(top, keys[n + k].value, keys[2 * n + k].value);
        }
    } else {
        rank(set, y, x, keys, reduction == TD_REDUCE_STABLE_ARGSORT);
    }
    free(keys);
    return true;
}
