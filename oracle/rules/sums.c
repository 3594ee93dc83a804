/* The rules for sums, and for products along a line. Each holds for any order. */
#include "oracle/rules/rules.h"

/* An accumulator holds the sums of its terms' v, e and m, their number, their finest grid and all
 * their flags. The charge waits for td_rule_total. */
static void include(td_accumulator *sum, td_real term, unsigned flags) {
    td_real *s = &sum->partial;
    s->value += term.value;
    s->error += term.error;
    s->size += term.size;
    s->grid = (int16_t)(s->terms == 0 ? term.grid : td_min(s->grid, term.grid));
    bool all_exponentials = term.flags & TD_REAL_EXP && (s->terms == 0 || s->flags & TD_REAL_EXP);
    s->flags = (s->flags & ~TD_REAL_EXP) | (all_exponentials ? TD_REAL_EXP : 0);
    s->terms += s->terms < UINT32_MAX;
    s->flags |= (term.flags & (TD_REAL_INHERITED | TD_REAL_DECAYS)) | flags;
}

void td_rule_add_term(const td_rule_set *set, td_accumulator *sum, td_real term) {
    term = td_use(set, term, term.flags | sum->partial.flags);
    include(sum, term, td_real_is_nan(term) ? TD_REAL_NAN_TERM : 0);
}

void td_rule_add_product(const td_rule_set *set, td_accumulator *sum, td_real a, td_real b) {
    unsigned flags = a.flags | b.flags;
    a = td_use_in_product(set, a, flags);
    b = td_use_in_product(set, b, flags);
    td_real term = td_raw_product(a, b);
    flags = TD_REAL_PRODUCTS;
    if (!isfinite(term.value)) {
        flags |= td_product_is_nan(a, b) ? TD_REAL_NAN_TERM : 0;
        term.error = td_product_is_doubtful(a, b) ? INFINITY : term.error;
    }
    include(sum, term, flags);
}

TD_FLATTENED void td_rule_accumulate(const td_rule_set *set, td_accumulator *sums,
                                     const int64_t *index, const td_real *a, const td_real *b,
                                     int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        td_accumulator *sum = index ? &sums[index[i]] : sums;
        if (b) {
            td_rule_add_product(set, sum, td_get_real(&a[i]), td_get_real(&b[i]));
        } else {
            td_rule_add_term(set, sum, td_get_real(&a[i]));
        }
    }
}

TD_FLATTENED td_real td_gather_products(const td_rule_set *set, td_line a, td_line b) {
    td_accumulator sum = {0};
    for (int64_t i = 0; i < a.count; i++) {
        td_rule_add_product(set, &sum, td_get_real(&a.at[i * a.step]),
                            td_get_real(&b.at[i * b.step]));
    }
    return sum.partial;
}

td_real td_rule_total(const td_rule_set *set, const td_accumulator *sum) {
    td_real y = td_charge_sum(set, sum->partial);
    if (!(sum->partial.flags & TD_REAL_PRODUCTS)) {
        y.flags = (y.flags & ~TD_REAL_DATA) | TD_REAL_SUMMED | (sum->partial.flags & TD_REAL_EXP);
    }
    return y;
}

TD_FLATTENED static td_accumulator accumulate_line(const td_rule_set *set, td_line x) {
    td_accumulator sum = {0};
    for (int64_t i = 0; i < x.count; i++) {
        td_rule_add_term(set, &sum, td_get_real(&x.at[i * x.step]));
    }
    return sum;
}

td_real td_rule_sum(const td_rule_set *set, td_line x) {
    td_accumulator sum = accumulate_line(set, x);
    return td_rule_total(set, &sum);
}

TD_FLATTENED void td_rule_cumsum(const td_rule_set *set, td_real *y, td_line x) {
    td_accumulator sum = {0};
    for (int64_t i = 0; i < x.count; i++) {
        td_rule_add_term(set, &sum, td_get_real(&x.at[i * x.step]));
        y[i] = td_charge_sum(set, sum.partial);
    }
}

static td_real average(const td_rule_set *set, td_real sum, int64_t count) {
    sum.flags &= ~TD_REAL_COMPUTED; /* it stays in its accumulator */
    td_real mean = td_rule_divide(set, sum, td_rule_constant(set, TD_LIFT_CONSTANT, (double)count));
    /* A running mean divides at every term, and each quotient can underflow. */
    mean.error += mean.size > 0 ? (double)count * set->arithmetic.eta : 0;
    return mean;
}

td_real td_rule_mean(const td_rule_set *set, td_line x) {
    td_accumulator sum = accumulate_line(set, x);
    /* A running mean rounds at every term, even where the sum is exact. Its k-th rounding reaches
     * the result times k / n, so all of them stay within the charge of an inexact sum. */
    sum.partial.grid = TD_NO_GRID;
    return average(set, td_rule_total(set, &sum), x.count);
}

TD_FLATTENED td_real td_rule_variance(const td_rule_set *set, td_line x) {
    td_real shift = td_real_negated(td_rule_mean(set, x));
    shift.terms = 1;
    td_accumulator sum = {0};
    for (int64_t i = 0; i < x.count; i++) {
        td_real square;
        td_apply_arithmetic(set, TD_FN_ADD, &square, &x.at[i * x.step], &shift, 1);
        td_apply_arithmetic(set, TD_FN_MUL, &square, &square, &square, 1);
        td_rule_add_term(set, &sum, td_get_real(&square));
    }
    return average(set, td_rule_total(set, &sum), x.count);
}

td_real td_rule_product(const td_rule_set *set, td_real *partials, td_line x) {
    td_real running = td_rule_constant(set, TD_LIFT_CONSTANT, 1), y = running;
    /* In another order, a kernel's partial product can be as large as that of all the factors above
     * 1, and those can also follow an underflow. */
    double growth = 1, finest = 1; /* no partial product has a finer grid */
    for (int64_t i = 0; i < x.count; i++) {
        td_real factor = x.at[i * x.step];
        /* It stays in its accumulator, and `growth` is known here exactly. */
        running.flags &= ~(TD_REAL_COMPUTED | TD_REAL_GROWTH);
        running = td_rule_multiply(set, running, factor);
        running.terms = 1;
        growth *= td_larger(1, factor.size + factor.error);
        finest = ldexp(finest, (int)td_min(factor.grid, 0));
        y = running;
        if (!td_real_is_nan(y) && !(growth <= set->arithmetic.max)) {
            y = td_real_freed(y);
        } else if (y.error > 0 || (y.size > 0 && finest < set->arithmetic.least)) {
            y.error += (double)i * set->arithmetic.eta * growth;
        }
        if (partials) {
            partials[i] = y;
        }
    }
    return y;
}
