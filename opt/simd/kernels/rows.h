/* The rows of a product that have something to multiply. A register tile takes its rows from this
 * list, so they need not be neighbours in A or in C. */
#ifndef TD_OPT_SIMD_KERNELS_ROWS_H
#define TD_OPT_SIMD_KERNELS_ROWS_H

#include <assert.h>

#include "opt/simd/kernels/vector.h"

typedef struct {
    const opt_word *a;
    const opt_word *start; /* NULL for zero */
    opt_word *c;
} product_row;

/* The last row is repeated this often, so that a tile may run past the end of the list. A tile
 * reads all its starts before it writes, and so a repeated row does no harm. */
enum { SPARE_ROWS = 6, ROW_LIST_SIZE = OPT_MAX_PRODUCT_ROWS + SPARE_ROWS };

static inline product_row row_of(const opt_product *product, int64_t i) {
    return (product_row){product->rows[i],
                         product->start ? product->start + i * product->start_stride : NULL,
                         product->c + i * product->c_stride};
}

static void copy_start(product_row row, int64_t columns) {
    for (int64_t column = 0; row.start != row.c && column < columns; column += LANES) {
        store(row.c + column, row.start ? load(row.start + column) : splat(0));
    }
}

/* Gives the length of the list. The rows that it leaves out are finished. */
static int64_t list_rows(const opt_product *product, product_row list[ROW_LIST_SIZE]) {
    assert(product->m <= OPT_MAX_PRODUCT_ROWS);
    const opt_product p = *product;
    int64_t count = 0;
    for (int64_t i = 0; i < p.m; i++) {
        product_row row = row_of(&p, i);
        if (row.a) {
            list[count++] = row;
        } else {
            copy_start(row, p.n);
        }
    }
    for (int64_t i = 0; count > 0 && i < SPARE_ROWS; i++) {
        list[count + i] = list[count - 1];
    }
    return count;
}

#endif
