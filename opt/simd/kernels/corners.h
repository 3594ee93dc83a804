/* The copy of a table's corners into a buffer. */
#include "opt/simd/kernels/convert.h"

SPECIALISED void widen_table(opt_type type, opt_word *to, const char *const *corners,
                             opt_move move) {
    const int64_t bytes = opt_type_bytes(type);
    const int64_t by_vectors = move.tensor_stride == 1 ? opt_round_down(move.count, LANES) : 0;
    for (int64_t row = 0; row < move.rows; row++, to += move.buffer_row_stride) {
        const char *from = corners[row];
        const int64_t step = move.tensor_stride * bytes * !opt_is_zero_corner(from);
        for (int64_t i = 0; i < by_vectors; i += LANES) {
            store(to + i, widen_vector(type, from + i * bytes));
        }
        for (int64_t i = by_vectors; i < move.count; i++) {
            widen_element(type, to + i, from + i * step);
        }
    }
}

static void widen_corners(opt_word *buffer, const char *const *corners, const opt_move *move) {
    if (move->type == OPT_F16) {
        widen_table(OPT_F16, buffer, corners, *move);
    } else if (move->type == OPT_BF16) {
        widen_table(OPT_BF16, buffer, corners, *move);
    } else {
        widen_table(OPT_F32, buffer, corners, *move);
    }
}

static void fill_corners(opt_simd *simd) {
    simd->widen_corners = widen_corners;
}
