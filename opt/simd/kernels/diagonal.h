/* The product with a block-diagonal B. Blocks may be narrower than a vector and start at any lane,
 * so each element of A is broadcast to the lanes of its own block, with zeros in the others. */
#include "opt/simd/kernels/rows.h"

enum { DIAGONAL_ROWS = 4 };

/* Adds every block that meets the vector at `column`, and skips the others. */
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
                    sums[r] = multiply_add(element, load(b + k * panel), sums[r]);
                }
            }
            b += count * panel;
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

static void fill_diagonal(opt_simd *simd) {
    simd->multiply_diagonal = multiply_diagonal;
}
