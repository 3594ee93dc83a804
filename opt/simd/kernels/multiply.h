/* The matrix product C = start + A B, in three forms: a general one, a sliding window for narrow
 * groups, and one for a block-diagonal B.
 *
 * C is cut into strips of columns, and each strip into register tiles whose sums stay in
 * registers over all of K. All tiles of a strip read the same part of B, which therefore stays
 * in cache. */
#ifndef TD_OPT_SIMD_KERNELS_MULTIPLY_H
#define TD_OPT_SIMD_KERNELS_MULTIPLY_H

#include <assert.h>

#include "opt/simd/kernels/vector.h"

/* One row of the product. Register tiles take their rows from a list of those that are not all
 * padding, so a tile's rows need not be neighbours in A or in C. */
typedef struct {
    const opt_word *a;
    const opt_word *start; /* NULL for zero */
    opt_word *c;
} product_row;

/* The list ends with this many copies of its last row, so that a tile may run past the end. A
 * tile reads all its initial values before it writes, so a repeated row just stores the same
 * result twice. */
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

/* Lists the rows whose A is not NULL, and returns their number. For the other rows it sets C =
 * start at once. */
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

/* The sliding-window product, for a group that is one vector wide and a kernel of three columns.
 *
 * A register tile that is one vector wide loads an element of A for every multiply-add, so loads
 * limit its speed. But if A's rows are neighbouring pixels and each segment is three pixels
 * long, then pixel j is tap 0 of row j, tap 1 of row j - 1 and tap 2 of row j - 2, and one load
 * serves all three. */
enum { WINDOW_TAPS = 3, WINDOW_MIN_ROWS = 7, WINDOW_BUSY_ROWS = 8, WINDOW_MAX_ROWS = 10 };

static bool has_window_segments(const opt_product *product) {
    for (int64_t i = 0; i < product->segment_count; i++) {
        if (product->segments[i].length != (int64_t)WINDOW_TAPS * LANES) {
            return false;
        }
    }
    return product->b_stride == LANES && product->n <= LANES;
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

/* For one input channel, sums[r] += the sum over the taps t of pixel[r + t] * weights[t]. With
 * fewer than WINDOW_BUSY_ROWS rows there are too few independent sums to hide the latency of a
 * multiply-add, so the three products are summed first and added to sums[r] once. */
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

/* Multiplies `count` neighbouring rows in tiles of nearly equal height. Returns the number of
 * rows done, which leaves fewer than WINDOW_MIN_ROWS. */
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

/* Multiplies leading rows for as long as the sliding window applies, and removes them from
 * `rest`. */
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

/* The product with a block-diagonal B, in register tiles of this many rows by one vector. Blocks
 * may be narrower than a vector and start at any lane, so each element of A is broadcast to the
 * lanes of its own block, with zeros in the others. */
enum { DIAGONAL_ROWS = 4 };

/* Adds the products of every block whose columns overlap the vector at `column`. */
SPECIALISED void add_blocks(const opt_product *product, const opt_diagonal *diagonal,
                            int64_t column, const opt_word *const *a, vec *sums) {
    const int64_t panel = product->panel;
    const opt_word *b = product->b + column / panel * product->panel_stride + column % panel;
    const int64_t blocks = diagonal->period / diagonal->block_k;
    int64_t block = diagonal->first_k / diagonal->block_k;
    int64_t in_block = diagonal->first_k % diagonal->block_k;
    for (int64_t i = 0; i < product->segment_count; i++) {
        opt_segment segment = product->segments[i];
        for (int64_t done = 0; done < segment.length;) {
            int64_t count = opt_min(segment.length - done, diagonal->block_k - in_block);
            int64_t lane = block * diagonal->block_n - diagonal->first_n - column;
            bool meets = lane < LANES && lane + diagonal->block_n > 0;
            for (int64_t k = 0; meets && k < count; k++) {
                bits own = first_lanes(lane + diagonal->block_n) & ~first_lanes(lane);
                UNROLLED
                for (int r = 0; r < DIAGONAL_ROWS; r++) {
                    vec element = as_vec(splat_bits(a[r][segment.offset + done + k]) & own);
                    sums[r] = multiply_add(element, load(b + k * product->b_stride), sums[r]);
                }
            }
            b += count * product->b_stride;
            done += count;
            in_block += count;
            if (in_block == diagonal->block_k) {
                in_block = 0;
                block = block + 1 < blocks ? block + 1 : 0;
            }
        }
    }
}

static void diagonal_tile(const opt_product *product, const opt_diagonal *diagonal,
                          const product_row *tile, int64_t column) {
    vec sums[DIAGONAL_ROWS];
    const opt_word *a[DIAGONAL_ROWS];
    UNROLLED
    for (int r = 0; r < DIAGONAL_ROWS; r++) {
        a[r] = tile[r].a;
        sums[r] = tile->start ? load(tile[r].start + column) : splat(0);
    }
    add_blocks(product, diagonal, column, a, sums);
    UNROLLED
    for (int r = 0; r < DIAGONAL_ROWS; r++) {
        store(tile[r].c + column, sums[r]);
    }
}

static void multiply_diagonal(const opt_product *product, const opt_diagonal *diagonal) {
    product_row list[ROW_LIST_SIZE];
    const int64_t count = list_rows(product, list);
    for (int64_t column = 0; column < product->n; column += LANES) {
        for (int64_t row = 0; row < count; row += DIAGONAL_ROWS) {
            diagonal_tile(product, diagonal, list + row, column);
        }
    }
}

/* The widest tile is 6 rows by MAX_VECTORS; with its row of B and one broadcast of A it fills the
 * registers. Narrower tiles have 8 rows, to hide the latency of a multiply-add. */
enum { MAX_VECTORS = REGISTERS / 8, WIDE_ROWS = 6, MAX_ROWS = 8, SHORT_ROWS = 4 };
_Static_assert((int)SPARE_ROWS >= WIDE_ROWS && (int)SPARE_ROWS >= MAX_ROWS - SHORT_ROWS,
               "a last tile, and the prefetch past it, stay in the list of rows");

/* A strip of columns as wide as one register tile. */
typedef struct {
    const opt_product *product;
    int64_t column;
    const opt_word *b;      /* at that column */
    uintptr_t next_strip_b; /* may lie past B, and so is an integer */
} product_strip;

/* Unrolls the loop over K. Unrolling it by hand makes gcc spill the sums to the stack. */
#ifdef OPT_ROLLED
#define UNROLLED_BY_FOUR
#else
#define UNROLLED_BY_FOUR _Pragma("GCC unroll 4")
#endif

/* Returns sum + a b. With `pairs`, each lane of a and b holds two 16-bit integers, and `sum`
 * holds 32-bit integers in the bits of a float vector. */
SPECIALISED vec accumulate(bool pairs, vec a, vec b, vec sum) {
    return pairs ? as_vec(as_bits(sum) + dot_pairs(as_bits(a), as_bits(b)))
                 : multiply_add(a, b, sum);
}

/* sums += (column k of A) (one row of B) */
SPECIALISED void add_outer_product(bool pairs, int rows, int vectors, vec sums[][MAX_VECTORS],
                                   const opt_word *const *a, int64_t k, const opt_word *b) {
    vec b_row[MAX_VECTORS];
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        b_row[v] = load(b + v * LANES);
    }
    UNROLLED
    for (int r = 0; r < rows; r++) {
        vec a_element = as_vec(splat_bits(a[r][k]));
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = accumulate(pairs, a_element, b_row[v], sums[r][v]);
        }
    }
}

/* The forms of the loop over K. Narrow and short tiles use the PLAIN loop. The widest tile does
 * nearly all the work, so its loop is unrolled: PREFETCHING also prefetches at each step, and
 * FIXED_PANEL does not, and has the panel width as a compile-time constant. */
typedef enum { PLAIN, PREFETCHING, FIXED_PANEL } tile_form;

enum {
    WIDE_COLUMNS = MAX_VECTORS * LANES,
    PREFETCHING_TILES = 4,
    PREFETCH_STEP = WIDE_COLUMNS * OPT_WORD_BYTES / PREFETCHING_TILES
};

/* Returns the address from which the tile at `row` prefetches, or 0 for none. Large weights do
 * not fit the L2 cache, so the first PREFETCHING_TILES tiles of a strip each prefetch a part of
 * the next strip's B. In the first strip, the other tiles prefetch the next tile's A. */
static inline uintptr_t prefetch_address(const product_strip *strip, const product_row *list,
                                         int64_t row) {
    const opt_product *product = strip->product;
    if (row < (int64_t)PREFETCHING_TILES * WIDE_ROWS) {
        return strip->next_strip_b + (uintptr_t)(row / WIDE_ROWS * product->k) * PREFETCH_STEP;
    }
    bool fetch_a = strip->column == 0 && product->segment_count == 1;
    return fetch_a ? (uintptr_t)(list[row + WIDE_ROWS].a + product->segments->offset) : 0;
}

SPECIALISED void add_segments(bool pairs, int rows, int vectors, tile_form form,
                              vec sums[][MAX_VECTORS], const product_strip *strip,
                              const opt_word *const *a, uintptr_t ahead) {
    const opt_word *b = strip->b;
    const int64_t b_stride = form == FIXED_PANEL ? WIDE_COLUMNS : strip->product->b_stride;
    const opt_segment *segment = strip->product->segments;
    const opt_segment *end = segment + strip->product->segment_count;
    do {
        int64_t k = segment->offset;
        const int64_t k_end = k + segment->length;
        if (form == PLAIN) {
            for (; k != k_end; k++, b += b_stride) {
                /* Hides from the compiler that k is an induction variable. Otherwise it
                 * increments a pointer for each row instead of one index. */
                __asm__("" : "+r"(k));
                add_outer_product(pairs, rows, vectors, sums, a, k, b);
            }
            continue;
        }
        UNROLLED_BY_FOUR
        for (; k != k_end; k++, b += b_stride, ahead += PREFETCH_STEP) {
            add_outer_product(pairs, rows, vectors, sums, a, k, b);
            if (form == PREFETCHING) {
                prefetch_l2(ahead);
            }
        }
    } while (++segment != end);
}

/* Adds the initial values and stores the tile. They are added last so that they have had time to
 * reach the cache. */
SPECIALISED void finish_tile(bool pairs, int rows, int vectors, vec sums[][MAX_VECTORS],
                             const product_row *tile, int64_t column) {
    if (tile->start) {
        UNROLLED
        for (int r = 0; r < rows; r++) {
            UNROLLED
            for (int64_t v = 0; v < vectors; v++) {
                vec start = load(tile[r].start + column + v * LANES);
                sums[r][v] =
                    pairs ? as_vec(as_bits(sums[r][v]) + as_bits(start)) : sums[r][v] + start;
            }
        }
    }
    UNROLLED
    for (int r = 0; r < rows; r++) {
        opt_word *c = tile[r].c + column;
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            store(c + v * LANES, sums[r][v]);
        }
    }
}

SPECIALISED void multiply_tile(bool pairs, int rows, int vectors, tile_form form,
                               const product_strip *strip, const product_row *tile,
                               uintptr_t ahead) {
    vec sums[MAX_ROWS][MAX_VECTORS];
    const opt_word *a[MAX_ROWS];
    UNROLLED
    for (int r = 0; r < rows; r++) {
        a[r] = tile[r].a;
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            if (starts_line(v)) {
                __builtin_prefetch(tile[r].c + strip->column + v * LANES);
            }
            sums[r][v] = splat(0);
        }
    }
    add_segments(pairs, rows, vectors, form, sums, strip, a, ahead);
    /* Makes the compiler recompute the addresses of C, rather than keep those that it prefetched
     * on the stack throughout the loop. */
    __asm__("" : "+r"(tile));
    finish_tile(pairs, rows, vectors, sums, tile, strip->column);
}

SPECIALISED void multiply_wide_tile(bool pairs, const product_strip *strip, const product_row *list,
                                    int64_t row) {
    uintptr_t ahead = prefetch_address(strip, list, row);
    if (ahead || strip->product->b_stride != WIDE_COLUMNS) {
        ahead = ahead ? ahead : (uintptr_t)strip->b;
        multiply_tile(pairs, WIDE_ROWS, MAX_VECTORS, PREFETCHING, strip, list + row, ahead);
    } else {
        multiply_tile(pairs, WIDE_ROWS, MAX_VECTORS, FIXED_PANEL, strip, list + row, 0);
    }
}

/* Covers a strip's rows with full tiles, and its end with short tiles where that wastes less: 7
 * rows are done as 4 + 3 rather than 6 + 1. */
SPECIALISED void multiply_strip(bool pairs, int vectors, const product_strip *strip,
                                const product_row *list, int64_t count) {
    const int full = vectors == MAX_VECTORS ? WIDE_ROWS : MAX_ROWS;
    int64_t row = 0;
    for (int64_t left = count; left > 2 * SHORT_ROWS || (left > SHORT_ROWS && left <= full);
         left -= full, row += full) {
        if (vectors == MAX_VECTORS) {
            multiply_wide_tile(pairs, strip, list, row);
        } else {
            multiply_tile(pairs, MAX_ROWS, vectors, PLAIN, strip, list + row, 0);
        }
    }
    for (; row < count; row += SHORT_ROWS) {
        multiply_tile(pairs, SHORT_ROWS, vectors, PLAIN, strip, list + row, 0);
    }
}

SPECIALISED void multiply(bool pairs, const opt_product *product) {
    product_row list[ROW_LIST_SIZE];
    const int64_t count = list_rows(product, list);
    for (product_strip strip = {.product = product}; strip.column < product->n;) {
        int64_t in_panel = strip.column % product->panel;
        int64_t left = product->n - strip.column;
        int64_t vectors = opt_ceil_div(opt_min(left, product->panel - in_panel), LANES);
        strip.b = product->b + strip.column / product->panel * product->panel_stride + in_panel;
        /* After the last panel, the next call will start at the first panel again, further along
         * K. */
        strip.next_strip_b = left > product->panel
                                 ? (uintptr_t)(strip.b + product->panel_stride)
                                 : (uintptr_t)product->b +
                                       (uintptr_t)(product->k * product->b_stride) * OPT_WORD_BYTES;
        if (vectors >= MAX_VECTORS) {
            multiply_strip(pairs, MAX_VECTORS, &strip, list, count);
            strip.column += WIDE_COLUMNS;
        } else if (MAX_VECTORS > 2 && vectors >= 2) {
            multiply_strip(pairs, 2, &strip, list, count);
            strip.column += (int64_t)2 * LANES;
        } else {
            multiply_strip(pairs, 1, &strip, list, count);
            strip.column += LANES;
        }
    }
}

static void multiply_floats(const opt_product *product) {
    opt_product rest = *product;
    multiply_windows(&rest);
    multiply(false, &rest);
}

static void multiply_pairs(const opt_product *product) {
    multiply(true, product);
}

static void fill_multiply(opt_simd *simd) {
    simd->panel = WIDE_COLUMNS;
    simd->multiply_floats = multiply_floats;
    simd->multiply_pairs = multiply_pairs;
    simd->multiply_diagonal = multiply_diagonal;
}

#endif
