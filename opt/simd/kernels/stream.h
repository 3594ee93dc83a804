/* The product of a few rows of A with a B that is read where it lies, once. Memory sets the speed,
 * so B is read in the order in which it is stored, and prefetched a little ahead. */
#ifndef TD_OPT_SIMD_KERNELS_STREAM_H
#define TD_OPT_SIMD_KERNELS_STREAM_H

#include <assert.h>

#include "opt/simd/kernels/vector.h"

enum { STREAM_ROWS = 4, STREAM_VECTORS = REGISTERS / 8 };

/* The rows of a register tile. A tile that runs past the last row repeats it. It reads all its
 * initial values before it writes, so a repeated row just stores the same result twice. */
typedef struct {
    const opt_word *a[STREAM_ROWS], *start[STREAM_ROWS];
    opt_word *c[STREAM_ROWS];
} stream_rows;

static inline stream_rows stream_rows_at(const opt_product *p, int64_t first) {
    stream_rows rows;
    UNROLLED
    for (int r = 0; r < STREAM_ROWS; r++) {
        const int64_t row = opt_min(first + r, p->m - 1);
        rows.a[r] = p->rows[row] + p->segments->offset;
        rows.start[r] = p->start ? p->start + row * p->start_stride : NULL;
        rows.c[r] = p->c + row * p->c_stride;
    }
    return rows;
}

/* Loads `count` words. Any other lanes are zero. */
SPECIALISED vec load_words(const opt_word *from, int64_t count) {
    if (count == LANES) {
        return load(from);
    }
    opt_word padded[LANES] = {0};
    memcpy(padded, from, (size_t)count * OPT_WORD_BYTES);
    return load(padded);
}

SPECIALISED void store_stream_tile(int vectors, vec sums[][STREAM_VECTORS], const stream_rows *rows,
                                   int64_t column) {
    if (rows->start[0]) {
        UNROLLED
        for (int r = 0; r < STREAM_ROWS; r++) {
            UNROLLED
            for (int64_t v = 0; v < vectors; v++) {
                sums[r][v] += load(rows->start[r] + column + v * LANES);
            }
        }
    }
    UNROLLED
    for (int r = 0; r < STREAM_ROWS; r++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            store(rows->c[r] + column + v * LANES, sums[r][v]);
        }
    }
}

/* ---- B's rows are contiguous ----
 *
 * K is cut into BANDS parts, and a pass adds one row of each to C. Each band is thus one stream
 * from memory, however short the rows are. More streams would exceed the ways of the L1 cache. */
enum { BANDS = 8, BAND_AHEAD = 256 /* words */ };

/* The rows first, first + step... of B. */
typedef struct {
    int64_t first, step;
    int64_t next; /* words from each to the row that the next pass reads in its stead */
} band_pass;

/* The last vector has `count` columns. */
SPECIALISED void band_tile(int vectors, int64_t count, const opt_product *p, band_pass pass,
                           const stream_rows *rows, int64_t column) {
    const int64_t distance = opt_min(BAND_AHEAD, p->n);
    const int64_t ahead = column + distance < p->n ? distance : distance - p->n + pass.next;
    vec sums[STREAM_ROWS][STREAM_VECTORS];
    UNROLLED
    for (int r = 0; r < STREAM_ROWS; r++) {
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = splat(0);
        }
    }
    for (int64_t k = pass.first; k < p->k; k += pass.step) {
        vec b_row[STREAM_VECTORS];
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            const opt_word *b = p->b + k * p->b_stride + column + v * LANES;
            b_row[v] = load_words(b, count);
            if (v * sizeof(vec) % OPT_CACHE_LINE == 0) {
                prefetch_l2((uintptr_t)b + (uintptr_t)ahead * OPT_WORD_BYTES);
            }
        }
        UNROLLED
        for (int r = 0; r < STREAM_ROWS; r++) {
            const vec element = as_vec(splat_bits(rows->a[r][k]));
            UNROLLED
            for (int v = 0; v < vectors; v++) {
                sums[r][v] = multiply_add(element, b_row[v], sums[r][v]);
            }
        }
    }
    store_stream_tile(vectors, sums, rows, column);
}

/* After the last pass, the next product will go on with the rows that follow B's. */
static void multiply_by_rows(opt_product p) {
    const int64_t passes = opt_ceil_div(p.k, BANDS), wide = (int64_t)STREAM_VECTORS * LANES;
    for (int64_t i = 0; i < passes; i++) {
        const band_pass pass = {i, passes, (i + 1 < passes ? 1 : p.k - i) * p.b_stride};
        for (int64_t row = 0; row < p.m; row += STREAM_ROWS) {
            const stream_rows rows = stream_rows_at(&p, row);
            int64_t column = 0;
            for (; column + wide <= p.n; column += wide) {
                band_tile(STREAM_VECTORS, LANES, &p, pass, &rows, column);
            }
            for (; column < p.n; column += LANES) {
                band_tile(1, opt_min(p.n - column, LANES), &p, pass, &rows, column);
            }
        }
        p.start = p.c;
        p.start_stride = p.c_stride;
    }
}

/* ---- B's columns are contiguous ----
 *
 * Each element of C is a dot product, whose lanes run along K and are summed at the end. */
enum { DOT_COLUMNS = LANES < STREAM_VECTORS ? LANES : STREAM_VECTORS };

SPECIALISED void add_dots(vec sums[][DOT_COLUMNS], const stream_rows *rows,
                          const opt_word *const *columns, int64_t k, int64_t count,
                          uintptr_t ahead) {
    vec b[DOT_COLUMNS];
    UNROLLED
    for (int j = 0; j < DOT_COLUMNS; j++) {
        b[j] = load_words(columns[j] + k, count);
        prefetch_l2((uintptr_t)(columns[j] + k) + ahead);
    }
    UNROLLED
    for (int r = 0; r < STREAM_ROWS; r++) {
        const vec a = load_words(rows->a[r] + k, count);
        UNROLLED
        for (int j = 0; j < DOT_COLUMNS; j++) {
            sums[r][j] = multiply_add(a, b[j], sums[r][j]);
        }
    }
}

/* Lane i of the result is the sum of the lanes of vectors[i]. */
SPECIALISED vec sum_each(vec vectors[LANES]) {
    UNROLLED
    for (int round = 1; round <= __builtin_ctz(LANES); round++) {
        UNROLLED
        for (int64_t i = 0; i < LANES >> round; i++) {
            vectors[i] = even_lanes(vectors[2 * i], vectors[2 * i + 1]) +
                         odd_lanes(vectors[2 * i], vectors[2 * i + 1]);
        }
    }
    return vectors[0];
}

/* One vector of columns, which prefetches the next. Lanes past the last column repeat it. */
static void dot_tile(const opt_product *p, const stream_rows *rows, int64_t column) {
    const int64_t stride = p->panel_stride / p->panel, whole = opt_round_down(p->k, LANES);
    const uintptr_t ahead = (uintptr_t)stride * sizeof(vec);
    vec dots[STREAM_ROWS][LANES];
    for (int64_t lane = 0; lane < LANES; lane += DOT_COLUMNS) {
        const opt_word *columns[DOT_COLUMNS];
        vec sums[STREAM_ROWS][DOT_COLUMNS];
        UNROLLED
        for (int j = 0; j < DOT_COLUMNS; j++) {
            columns[j] = p->b + opt_min(column + lane + j, p->n - 1) * stride;
            UNROLLED
            for (int r = 0; r < STREAM_ROWS; r++) {
                sums[r][j] = splat(0);
            }
        }
        if (whole < p->k) {
            add_dots(sums, rows, columns, whole, p->k - whole, ahead);
        }
        for (int64_t k = 0; k < whole; k += LANES) {
            add_dots(sums, rows, columns, k, LANES, ahead);
        }
        UNROLLED
        for (int r = 0; r < STREAM_ROWS; r++) {
            UNROLLED
            for (int j = 0; j < DOT_COLUMNS; j++) {
                dots[r][lane + j] = sums[r][j];
            }
        }
    }
    vec results[STREAM_ROWS][STREAM_VECTORS];
    for (int r = 0; r < STREAM_ROWS; r++) {
        results[r][0] = sum_each(dots[r]);
    }
    store_stream_tile(1, results, rows, column);
}

static void multiply_by_columns(const opt_product *p) {
    for (int64_t column = 0; column < p->n; column += LANES) {
        for (int64_t row = 0; row < p->m; row += STREAM_ROWS) {
            const stream_rows rows = stream_rows_at(p, row);
            dot_tile(p, &rows, column);
        }
    }
}

static void multiply_unpacked(const opt_product *product) {
    assert(product->segment_count == 1);
    opt_product p = *product;
    p.k = p.segments->length;
    if (p.panel_stride == p.panel) {
        multiply_by_rows(p);
    } else {
        assert(p.b_stride == 1);
        multiply_by_columns(&p);
    }
}

static void fill_stream(opt_simd *simd) {
    simd->multiply_unpacked = multiply_unpacked;
}

#endif
