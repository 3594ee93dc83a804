/* The product for a group that is one vector wide, under a kernel of three columns.
 *
 * A register tile of one vector loads an element of A for every multiply-add, and so waits for its
 * loads. But where A's rows are neighbouring pixels, and each segment is three pixels long, pixel j
 * is tap 0 of row j, tap 1 of row j - 1 and tap 2 of row j - 2: one load serves all three. */
#ifndef TD_OPT_SIMD_KERNELS_WINDOW_H
#define TD_OPT_SIMD_KERNELS_WINDOW_H

#include "opt/simd/kernels/rows.h"

enum { WINDOW_TAPS = 3, WINDOW_MIN_ROWS = 7, WINDOW_BUSY_ROWS = 8, WINDOW_MAX_ROWS = 10 };

static bool has_window_segments(const opt_product *product) {
    for (int64_t i = 0; i < product->segment_count; i++) {
        if (product->segments[i].length != (int64_t)WINDOW_TAPS * LANES) {
            return false;
        }
    }
    return product->panel == LANES && product->n <= LANES;
}

/* How many rows from the first on are neighbouring pixels. */
static int64_t count_neighbours(const opt_product *product) {
    int64_t end = 1;
    while (end < product->m &&
           (uintptr_t)product->rows[end] - (uintptr_t)product->rows[end - 1] == sizeof(vec)) {
        end++;
    }
    return end;
}

static inline vec pixel_element(const opt_word *a, int64_t pixel) {
    return as_vec(splat_bits(a[pixel * LANES]));
}

/* One channel of every pixel under the tile, times its weights at the three taps. Too few sums
 * would each wait for their last multiply-add, so those get the three products in one addition. */
SPECIALISED void add_window(int rows, vec *sums, const opt_word *a, const opt_word *b) {
    vec taps[WINDOW_TAPS];
    UNROLLED
    for (int64_t tap = 0; tap < WINDOW_TAPS; tap++) {
        taps[tap] = load(b + tap * LANES * LANES);
    }
    UNROLLED
    for (int r = 0; r < rows; r++) {
        vec sum = rows < WINDOW_BUSY_ROWS ? pixel_element(a, r) * taps[0]
                                          : multiply_add(pixel_element(a, r), taps[0], sums[r]);
        UNROLLED
        for (int tap = 1; tap < WINDOW_TAPS; tap++) {
            sum = multiply_add(pixel_element(a, r + tap), taps[tap], sum);
        }
        sums[r] = rows < WINDOW_BUSY_ROWS ? sums[r] + sum : sum;
    }
}

SPECIALISED void window_tile(int rows, const opt_product *product, int64_t row) {
    vec sums[WINDOW_MAX_ROWS];
    UNROLLED
    for (int r = 0; r < rows; r++) {
        __builtin_prefetch(product->c + (row + r) * product->c_stride);
        sums[r] = splat(0);
    }
    for (int64_t i = 0; i < product->segment_count; i++) {
        const opt_word *a = product->rows[row] + product->segments[i].offset;
        const opt_word *b = product->b + i * WINDOW_TAPS * LANES * LANES;
        for (int64_t channel = 0; channel < LANES; channel++) {
            add_window(rows, sums, a + channel, b + channel * LANES);
        }
    }
    if (product->start) {
        UNROLLED
        for (int r = 0; r < rows; r++) {
            sums[r] += load(product->start + (row + r) * product->start_stride);
        }
    }
    const int64_t c_stride = product->c_stride;
    opt_word *c = product->c + row * c_stride;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        store(c + r * c_stride, sums[r]);
    }
}

/* Cuts a run of neighbours into even tiles. Gives the rows done, which may leave a few. */
static int64_t multiply_run(const opt_product *product, int64_t count) {
    int64_t done = 0;
    while (count - done >= WINDOW_MIN_ROWS) {
        int64_t left = count - done;
        int64_t rows = opt_max(left / opt_ceil_div(left, WINDOW_MAX_ROWS), WINDOW_MIN_ROWS);
        if (rows == 7) {
            window_tile(7, product, done);
        } else if (rows == 8) {
            window_tile(8, product, done);
        } else if (rows == 9) {
            window_tile(9, product, done);
        } else {
            window_tile(10, product, done);
        }
        done += rows;
    }
    return done;
}

/* Takes rows off the front of the product for as long as they make windows. */
static void multiply_windows(opt_product *rest) {
    for (bool sliding = has_window_segments(rest); sliding && rest->m > 0;) {
        int64_t done = 1;
        if (rest->rows[0]) {
            int64_t run = count_neighbours(rest);
            done = multiply_run(rest, run);
            sliding = done == run;
        } else {
            copy_start(row_of(rest, 0), rest->n);
        }
        rest->m -= done;
        if (rest->m > 0) {
            rest->rows += done;
            rest->start = rest->start ? rest->start + done * rest->start_stride : NULL;
            rest->c += done * rest->c_stride;
        }
    }
}

#endif
