/* The matrix product behind the oracle's large sums. */
#ifndef TD_ORACLE_BLOCKED_PRODUCT_H
#define TD_ORACLE_BLOCKED_PRODUCT_H

#include "oracle/arithmetic.h"

/* With TD_PRODUCT_SINGLE, runs of up to TD_PRODUCT_DEPTH terms are added in f32, which is twice as
 * fast, and the runs in double. td_size_at_most makes up for the rounding. */
enum { TD_PRODUCT_MAGNITUDES = 1, TD_PRODUCT_SINGLE = 2, TD_PRODUCT_DEPTH = 128 };

/* A row-major matrix, whose rows are `step` apart. */
typedef struct {
    const double *at;
    int64_t step;
} td_rows;

/* y[m, n] += a[m, k] b[k, n], or |a| |b| with TD_PRODUCT_MAGNITUDES. */
void td_add_matrix_product(double *y, int64_t y_step, td_rows a, td_rows b, int64_t m, int64_t k,
                           int64_t n, unsigned mode);

/* The same without this CPU's extensions, so that tests reach what other CPUs run. */
void td_add_portable_product(double *y, int64_t y_step, td_rows a, td_rows b, int64_t m, int64_t k,
                             int64_t n, unsigned mode);

/* Whether factors that are 0 or between these magnitudes keep a run clear of f32's underflow and
 * overflow. */
static inline bool td_range_fits_single(double least, double largest) {
    return least >= 0x1p-58 && largest <= 0x1p58;
}

bool td_values_fit_single(const double *values, int64_t count);

static inline bool td_stats_fit_single(const td_value_stats *stats) {
    return td_range_fits_single(stats->grid, stats->largest);
}

/* Whether f32 adds every run of products of such factors exactly. */
static inline bool td_single_is_exact(const td_value_stats *a, const td_value_stats *b) {
    return td_stats_fit_single(a) && td_stats_fit_single(b) &&
           TD_PRODUCT_DEPTH * a->largest * b->largest <= 0x1p24 * a->grid * b->grid;
}

/* f32 adds the magnitudes of multiples of `grid` exactly up to 2^24 times it, and a larger sum
 * cannot round to less. So only this one result leaves in doubt whether a kernel's sum is exact. */
static inline double td_doubtful_size(double grid) {
    return 0x1p24 * grid;
}

/* An upper bound on a sum of magnitudes that was added with TD_PRODUCT_SINGLE. A term takes at most
 * 131 roundings of 2^-24: two of its factors, one of their product, and one for each addition. */
TD_SPECIALISED double td_size_at_most(double rounded) {
    return rounded * (1 + (TD_PRODUCT_DEPTH + 4) * 0x1p-24);
}

#endif
