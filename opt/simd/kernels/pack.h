/* Packs a matrix of floats into the panels that a product reads as B. Rows that are contiguous are
 * copied by vectors, columns that are contiguous are transposed in squares of LANES x LANES, and
 * what remains goes element by element. */
#ifndef TD_OPT_SIMD_KERNELS_PACK_H
#define TD_OPT_SIMD_KERNELS_PACK_H

#include "opt/simd/kernels/convert.h"

#ifndef HAS_TRANSPOSE
/* An element's index is the bits of its row followed by those of its lane. Each round rotates the
 * index right by one bit, so log2(LANES) rounds swap the two. */
SPECIALISED void transpose(vec rows[LANES]) {
    UNROLLED
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vec next[LANES];
        UNROLLED
        for (int64_t i = 0; i < LANES / 2; i++) {
            next[i] = even_lanes(rows[2 * i], rows[2 * i + 1]);
            next[LANES / 2 + i] = odd_lanes(rows[2 * i], rows[2 * i + 1]);
        }
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            rows[i] = next[i];
        }
    }
}
#endif

typedef struct {
    opt_word *panels;
    int64_t panel, panel_stride;
    const char *tensor;
    int64_t row_bytes, column_bytes; /* the tensor's strides */
} packing;

static inline opt_word *packed_column(const packing *p, int64_t column) {
    return p->panels + column / p->panel * p->panel_stride + column % p->panel;
}

/* This many rows are read side by side, from end to end, so that each is one stream for the
 * hardware prefetcher. */
enum { PACK_ROWS = 8 };

SPECIALISED void pack_rows(opt_type type, packing p, int64_t rows, int64_t columns) {
    for (int64_t first = 0; first < rows; first += PACK_ROWS) {
        const int64_t count = opt_min(PACK_ROWS, rows - first);
        const uintptr_t ahead = (uintptr_t)(PACK_ROWS * p.row_bytes);
        opt_word *panel = p.panels + first * p.panel;
        for (int64_t column = 0, in_panel = 0; column < columns; column += LANES) {
            const char *from = p.tensor + first * p.row_bytes + column * p.column_bytes;
            if (in_panel == p.panel) {
                in_panel = 0;
                panel += p.panel_stride;
            }
            for (int64_t row = 0; row < count; row++) {
                prefetch_l2((uintptr_t)(from + row * p.row_bytes) + ahead);
                store(panel + row * p.panel + in_panel,
                      widen_vector(type, from + row * p.row_bytes));
            }
            in_panel += LANES;
        }
    }
}

SPECIALISED void pack_columns(opt_type type, packing p, int64_t rows, int64_t columns) {
    const uintptr_t ahead = (uintptr_t)(LANES * p.column_bytes);
    for (int64_t column = 0; column < columns; column += LANES) {
        opt_word *to = packed_column(&p, column);
        for (int64_t row = 0; row < rows; row += LANES) {
            const char *from = p.tensor + row * p.row_bytes + column * p.column_bytes;
            vec square[LANES];
            UNROLLED
            for (int64_t i = 0; i < LANES; i++) {
                prefetch_l2((uintptr_t)(from + i * p.column_bytes) + ahead);
                square[i] = widen_vector(type, from + i * p.column_bytes);
            }
            transpose(square);
            UNROLLED
            for (int64_t i = 0; i < LANES; i++) {
                store(to + (row + i) * p.panel, square[i]);
            }
        }
    }
}

SPECIALISED void pack_matrix(opt_type type, packing p, const opt_move *move) {
    int64_t rows = 0; /* of the part that is moved by vectors */
    const int64_t columns = opt_round_down(move->count, LANES);
    if (move->tensor_stride == 1) {
        rows = move->rows;
        pack_rows(type, p, rows, columns);
    } else if (move->tensor_row_stride == 1) {
        rows = opt_round_down(move->rows, LANES);
        pack_columns(type, p, rows, columns);
    }
    for (int64_t column = rows < move->rows ? 0 : columns; column < move->count; column++) {
        opt_word *to = packed_column(&p, column);
        for (int64_t row = column < columns ? rows : 0; row < move->rows; row++) {
            widen_element(type, to + row * p.panel,
                          p.tensor + row * p.row_bytes + column * p.column_bytes);
        }
    }
}

static void pack_panels(opt_word *panels, int64_t panel_stride, const void *tensor,
                        const opt_move *move) {
    const int64_t bytes = opt_type_bytes(move->type);
    const packing p = {panels, move->buffer_row_stride,         panel_stride,
                       tensor, move->tensor_row_stride * bytes, move->tensor_stride * bytes};
    if (move->count % p.panel != 0) {
        memset(panels + move->count / p.panel * panel_stride, 0,
               (size_t)(move->rows * p.panel) * OPT_WORD_BYTES);
    }
    if (move->type == OPT_F16) {
        pack_matrix(OPT_F16, p, move);
    } else if (move->type == OPT_BF16) {
        pack_matrix(OPT_BF16, p, move);
    } else {
        pack_matrix(OPT_F32, p, move);
    }
}

static void fill_pack(opt_simd *simd) {
    simd->pack_panels = pack_panels;
}

#endif
