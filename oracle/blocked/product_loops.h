/* The loops of a matrix product. product.c includes this once for each element type and vector
 * width, after defining REAL, VECTOR_BYTES and NAMED(name), which gives each copy its own names. */

typedef REAL NAMED(vector) __attribute__((vector_size(VECTOR_BYTES)));

/* A tile is up to TILE_ROWS rows of two vectors, and stays in registers. */
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(REAL)))
#define WIDTH (2 * LANES)

/* Copies b into strips of WIDTH columns, the last one padded with zeros. */
TD_SPECIALISED void NAMED(pack_strips)(REAL *restrict strips, td_rows b, int64_t k, int64_t n,
                                       uint64_t mask) {
    for (int64_t p = 0; p < k; p++) {
        const double *restrict row = b.at + p * b.step;
        for (int64_t i = 0; i < n; i += LINE_DOUBLES) {
            td_prefetch((uintptr_t)(row + i) + sizeof(double) * ROWS_AHEAD * (uintptr_t)b.step);
        }
        int64_t j = 0;
        for (; j + WIDTH <= n; j += WIDTH) {
            for (int64_t lane = 0; lane < WIDTH; lane++) {
                strips[j * STRIP_DEPTH + p * WIDTH + lane] = (REAL)masked(row[j + lane], mask);
            }
        }
        if (j < n) {
            REAL *last = strips + j * STRIP_DEPTH + p * WIDTH;
            memset(last, 0, WIDTH * sizeof(REAL));
            for (int64_t lane = 0; j + lane < n; lane++) {
                last[lane] = (REAL)masked(row[j + lane], mask);
            }
        }
    }
}

TD_SPECIALISED void NAMED(add_to_row)(double *restrict y, const REAL *restrict sums,
                                      int64_t count) {
    for (int64_t j = 0; j < count; j++) {
        y[j] += sums[j];
    }
}

TD_SPECIALISED void NAMED(add_tile)(double *y, int64_t y_step, const REAL *a, const REAL *strip,
                                    int rows, int64_t k, int64_t columns) {
    NAMED(vector) sums[TILE_ROWS][2];
#pragma GCC unroll 6
    for (int i = 0; i < rows; i++) {
        sums[i][0] = sums[i][1] = (NAMED(vector)){0};
    }
#pragma GCC unroll 2
    for (int64_t p = 0; p < k; p++) {
        NAMED(vector) low, high;
        memcpy(&low, strip + p * WIDTH, sizeof low);
        memcpy(&high, strip + p * WIDTH + LANES, sizeof high);
#pragma GCC unroll 6
        for (int i = 0; i < rows; i++) {
            sums[i][0] += a[i * (int64_t)TD_PRODUCT_DEPTH + p] * low;
            sums[i][1] += a[i * (int64_t)TD_PRODUCT_DEPTH + p] * high;
        }
    }
    REAL tile[TILE_ROWS][WIDTH];
#pragma GCC unroll 6
    for (int i = 0; i < rows; i++) {
        NAMED(vector) low = sums[i][0], high = sums[i][1];
        memcpy(tile[i], &low, sizeof low);
        memcpy(tile[i] + LANES, &high, sizeof high);
    }
    if (columns >= WIDTH) {
#pragma GCC unroll 6
        for (int i = 0; i < rows; i++) {
            NAMED(add_to_row)(y + i * y_step, tile[i], WIDTH);
        }
        return;
    }
    for (int i = 0; i < rows; i++) {
        NAMED(add_to_row)(y + i * y_step, tile[i], columns);
    }
}

/* Multiplies a few rows of a, which stay in the first cache, by every strip. */
TD_SPECIALISED void NAMED(add_rows)(double *y, int64_t y_step, td_rows a, const REAL *strips,
                                    int rows, int64_t k, int64_t n, uint64_t mask) {
    _Alignas(64) REAL packed[TILE_ROWS * TD_PRODUCT_DEPTH];
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t p = 0; p < k; p++) {
            packed[i * TD_PRODUCT_DEPTH + p] = (REAL)masked(a.at[i * a.step + p], mask);
        }
    }
    /* The next rows are fetched a part at a time, while the tiles keep the CPU busy. */
    int64_t lines = td_ceil_div(k, LINE_DOUBLES), part = td_ceil_div(lines * WIDTH, n), line = 0;
    for (int64_t j = 0; j < n; j += WIDTH) {
        for (int64_t end = td_min(line + part, lines); line < end; line++) {
#pragma GCC unroll 6
            for (int64_t i = rows; i < 2 * (int64_t)rows; i++) {
                td_prefetch((uintptr_t)a.at +
                            sizeof(double) * (uintptr_t)(i * a.step + line * LINE_DOUBLES));
            }
        }
        NAMED(add_tile)(y + j, y_step, packed, strips + j * STRIP_DEPTH, rows, k, n - j);
    }
}

TD_SPECIALISED void NAMED(add_product)(double *y, int64_t y_step, td_rows a, td_rows b, int64_t m,
                                       int64_t k, int64_t n, uint64_t mask) {
    _Alignas(64) REAL strips[STRIP_DEPTH * PANEL_COLUMNS];
    for (int64_t j = 0; j < n; j += PANEL_COLUMNS) {
        int64_t columns = td_min(PANEL_COLUMNS, n - j);
        for (int64_t p = 0; p < k; p += TD_PRODUCT_DEPTH) {
            int64_t depth = td_min(TD_PRODUCT_DEPTH, k - p);
            NAMED(pack_strips)(strips, from(b, p, j), depth, columns, mask);
            for (int64_t i = 0; i < m;) {
                double *to = y + i * y_step + j;
                td_rows left = from(a, i, p);
                /* Eight rows go as two fours. */
                if (m - i >= TILE_ROWS && m - i != 8) {
                    NAMED(add_rows)(to, y_step, left, strips, TILE_ROWS, depth, columns, mask);
                    i += TILE_ROWS;
                } else if (m - i >= 4) {
                    NAMED(add_rows)(to, y_step, left, strips, 4, depth, columns, mask);
                    i += 4;
                } else {
                    NAMED(add_rows)(to, y_step, left, strips, 1, depth, columns, mask);
                    i++;
                }
            }
        }
    }
}

#undef LANES
#undef WIDTH
#undef REAL
#undef VECTOR_BYTES
#undef NAMED
