/* The matrix product. C is cut into strips of columns, and each strip into register tiles that
 * keep their sums in registers over all of K. A strip's part of B so stays in cache. */
#include "opt/simd/kernels/rows.h"
#include "opt/simd/kernels/window.h"

/* The widest tile is 6 rows by MAX_VECTORS; with its row of B and one broadcast of A it fills the
 * registers. Narrower tiles have 8 rows, to hide the latency of a multiply-add. */
enum { MAX_VECTORS = REGISTERS / 8, WIDE_ROWS = 6, MAX_ROWS = 8, SHORT_ROWS = 4 };
_Static_assert((int)SPARE_ROWS >= WIDE_ROWS && (int)SPARE_ROWS >= MAX_ROWS - SHORT_ROWS,
               "a last tile, and the prefetch past it, stay in the list of rows");

/* As many columns of a product as one register tile is wide. */
typedef struct {
    const opt_product *product;
    int64_t column;
    const opt_word *b;      /* at that column */
    uintptr_t next_strip_b; /* may lie past B, and so is an integer */
} product_strip;

/* For the loop over K. Unrolled by hand instead, it makes gcc spill its sums. */
#ifdef OPT_ROLLED
#define UNROLLED_BY_FOUR
#else
#define UNROLLED_BY_FOUR _Pragma("GCC unroll 4")
#endif

/* Integer sums travel as the bits of a float vector. */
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

/* The widest tile does nearly all the work. Unlike the plain ones it unrolls K, in two forms: one
 * prefetches a little at each step, and a lean one takes only panels of its own width. */
typedef enum { PLAIN, FETCHING, LEAN } tile_form;

enum {
    WIDE_COLUMNS = MAX_VECTORS * LANES,
    FETCHING_TILES = 4,
    FETCH_STEP = WIDE_COLUMNS * OPT_WORD_BYTES / FETCHING_TILES
};

/* Where the tile at `row` prefetches, or 0. Large weights come from beyond the L2 cache, so a
 * strip's first tiles fetch the next strip's B. The first strip's other tiles fetch the next A. */
static inline uintptr_t find_ahead(const product_strip *strip, const product_row *list,
                                   int64_t row) {
    const opt_product *product = strip->product;
    if (row < (int64_t)FETCHING_TILES * WIDE_ROWS) {
        return strip->next_strip_b + (uintptr_t)(row / WIDE_ROWS * product->k) * FETCH_STEP;
    }
    bool fetch_a = strip->column == 0 && product->segment_count == 1;
    return fetch_a ? (uintptr_t)(list[row + WIDE_ROWS].a + product->segments->offset) : 0;
}

SPECIALISED void add_segments(bool pairs, int rows, int vectors, tile_form form,
                              vec sums[][MAX_VECTORS], const product_strip *strip,
                              const opt_word *const *a, uintptr_t ahead) {
    const opt_word *b = strip->b;
    const int64_t panel = form == LEAN ? WIDE_COLUMNS : strip->product->panel;
    const opt_segment *segment = strip->product->segments;
    const opt_segment *end = segment + strip->product->segment_count;
    do {
        int64_t k = segment->offset;
        const int64_t k_end = k + segment->length;
        if (form == PLAIN) {
            for (; k != k_end; k++, b += panel) {
                /* Hides that k counts, or the compiler steps each row's pointer instead. */
                __asm__("" : "+r"(k));
                add_outer_product(pairs, rows, vectors, sums, a, k, b);
            }
            continue;
        }
        UNROLLED_BY_FOUR
        for (; k != k_end; k++, b += panel, ahead += FETCH_STEP) {
            add_outer_product(pairs, rows, vectors, sums, a, k, b);
            if (form == FETCHING) {
                prefetch_far(ahead);
            }
        }
    } while (++segment != end);
}

/* The start is added last, when it has had time to reach the cache. */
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
        __builtin_prefetch(tile[r].c + strip->column);
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = splat(0);
        }
    }
    add_segments(pairs, rows, vectors, form, sums, strip, a, ahead);
    /* Or the compiler keeps the addresses that it prefetched on the stack. */
    __asm__("" : "+r"(tile));
    finish_tile(pairs, rows, vectors, sums, tile, strip->column);
}

SPECIALISED void multiply_wide_tile(bool pairs, const product_strip *strip, const product_row *list,
                                    int64_t row) {
    uintptr_t ahead = find_ahead(strip, list, row);
    if (ahead || strip->product->panel != WIDE_COLUMNS) {
        ahead = ahead ? ahead : (uintptr_t)strip->b;
        multiply_tile(pairs, WIDE_ROWS, MAX_VECTORS, FETCHING, strip, list + row, ahead);
    } else {
        multiply_tile(pairs, WIDE_ROWS, MAX_VECTORS, LEAN, strip, list + row, 0);
    }
}

/* Full tiles, then short ones where they cost less: 7 rows go as 4 + 3 rather than 6 + 1. */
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
        /* After the last panel comes the first again, further along K. */
        strip.next_strip_b =
            left > product->panel
                ? (uintptr_t)(strip.b + product->panel_stride)
                : (uintptr_t)product->b + (uintptr_t)(product->k * product->panel) * OPT_WORD_BYTES;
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
}
