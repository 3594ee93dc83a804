/* This file alone may fuse a product with its addition. The product of two inputs is exact in
 * double, so that changes no expected value of a plain sum. */
#include "oracle/blocked/product.h"

#include "core/integer.h"

/* A strip has one spare row, so that the strips of a panel start in different cache sets. */
enum {
    TILE_ROWS = 6,
    PANEL_COLUMNS = 128,
    LINE_DOUBLES = 8,
    ROWS_AHEAD = 4,
    STRIP_DEPTH = TD_PRODUCT_DEPTH + 1
};

TD_SPECIALISED double masked(double value, uint64_t mask) {
    return td_from_bits(td_bits_of(value) & mask);
}

TD_SPECIALISED td_rows from(td_rows matrix, int64_t row, int64_t column) {
    return (td_rows){matrix.at + row * matrix.step + column, matrix.step};
}

static uint64_t mask_of(unsigned mode) {
    return mode & TD_PRODUCT_MAGNITUDES ? INT64_MAX : UINT64_MAX;
}

#define REAL double
#define VECTOR_BYTES 16
#define NAMED(name) name##_double_16
#include "oracle/blocked/product_loops.h"

#define REAL float
#define VECTOR_BYTES 16
#define NAMED(name) name##_single_16
#include "oracle/blocked/product_loops.h"

void td_add_portable_product(double *y, int64_t y_step, td_rows a, td_rows b, int64_t m, int64_t k,
                             int64_t n, unsigned mode) {
    if (mode & TD_PRODUCT_SINGLE) {
        add_product_single_16(y, y_step, a, b, m, k, n, mask_of(mode));
    } else {
        add_product_double_16(y, y_step, a, b, m, k, n, mask_of(mode));
    }
}

#ifdef __x86_64__
#define REAL double
#define VECTOR_BYTES 32
#define NAMED(name) name##_double_32
#include "oracle/blocked/product_loops.h"

#define REAL float
#define VECTOR_BYTES 32
#define NAMED(name) name##_single_32
#include "oracle/blocked/product_loops.h"

__attribute__((target("avx2,fma"))) static void add_avx2_product(double *y, int64_t y_step,
                                                                 td_rows a, td_rows b, int64_t m,
                                                                 int64_t k, int64_t n,
                                                                 unsigned mode) {
    if (mode & TD_PRODUCT_SINGLE) {
        add_product_single_32(y, y_step, a, b, m, k, n, mask_of(mode));
    } else {
        add_product_double_32(y, y_step, a, b, m, k, n, mask_of(mode));
    }
}
#endif

void td_add_matrix_product(double *y, int64_t y_step, td_rows a, td_rows b, int64_t m, int64_t k,
                           int64_t n, unsigned mode) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        add_avx2_product(y, y_step, a, b, m, k, n, mode);
        return;
    }
#endif
    td_add_portable_product(y, y_step, a, b, m, k, n, mode);
}

TD_VECTORISED bool td_values_fit_single(const double *values, int64_t count) {
    uint64_t misfits = 0;
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(values[i]);
        misfits |= td_bits_of(td_range_fits_single(size, size) ? 0 : size);
    }
    return misfits == 0;
}
