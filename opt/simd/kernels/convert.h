/* Copies between a tensor's element type and the widened type that micro-kernels compute on. A
 * row that is contiguous in the tensor is copied by vectors, and its remainder element by
 * element. */
#ifndef TD_OPT_SIMD_KERNELS_CONVERT_H
#define TD_OPT_SIMD_KERNELS_CONVERT_H

#include "opt/simd/kernels/vector.h"

SPECIALISED vec widen_vector(opt_type type, const void *from) {
    switch (type) {
    case OPT_F16:
        return load_f16(from);
    case OPT_BF16:
        return load_bf16(from);
    case OPT_I8:
        return as_vec(load_i8_pairs(from));
    default:
        return load(from);
    }
}

SPECIALISED void widen_element(opt_type type, void *to, const void *from) {
    if (type == OPT_I8) {
        *(int16_t *)to = (int16_t)(*(const int8_t *)from);
    } else if (type == OPT_F16) {
        *(opt_word *)to = opt_float_bits(opt_from_f16(*(const uint16_t *)from));
    } else if (type == OPT_BF16) {
        *(opt_word *)to = opt_float_bits(opt_from_bf16(*(const uint16_t *)from));
    } else {
        *(opt_word *)to = *(const opt_word *)from;
    }
}

SPECIALISED void narrow_vector(opt_type type, void *to, vec value) {
    if (type == OPT_F16) {
        store_f16(to, value);
    } else if (type == OPT_BF16) {
        store_bf16(to, value);
    } else {
        store(to, value);
    }
}

SPECIALISED void narrow_element(opt_type type, void *to, uint32_t word) {
    if (type == OPT_F16) {
        *(uint16_t *)to = opt_to_f16(opt_bits_float(word));
    } else if (type == OPT_BF16) {
        *(uint16_t *)to = opt_to_bf16(opt_bits_float(word));
    } else {
        *(opt_word *)to = word;
    }
}

/* If the rows are contiguous in both the tensor and the buffer, treats them as one long row. */
static opt_move joined_rows(opt_move move) {
    if (move.tensor_row_stride == move.count * move.tensor_stride &&
        move.buffer_row_stride == move.count) {
        move.count *= move.rows;
        move.rows = 1;
    }
    return move;
}

/* Widens exactly LANES elements. Widened i8 values fill only half a vector, so that case is a
 * plain loop for the compiler to vectorise. */
SPECIALISED void widen_lanes(opt_type type, void *to, const void *from) {
    if (type != OPT_I8) {
        store(to, widen_vector(type, from));
        return;
    }
    int16_t wide[LANES];
    for (int i = 0; i < LANES; i++) {
        widen_element(OPT_I8, wide + i, (const int8_t *)from + i);
    }
    memcpy(to, wide, sizeof wide);
}

/* Widens a long row, UNROLL_VECTORS vectors in each iteration, and returns the number of
 * elements done. It prefetches a page ahead, because the hardware prefetcher stops at page
 * boundaries. */
enum { UNROLL_VECTORS = 4, PAGE_BYTES = 4096 };

SPECIALISED int64_t widen_unrolled(opt_type type, char *to, const char *from, int64_t count) {
    const int64_t step = (int64_t)sizeof(vec) / opt_widened_bytes(type);
    const int64_t step_bytes = step * opt_type_bytes(type);
    int64_t done = 0;
    for (; done + UNROLL_VECTORS * step <= count; done += UNROLL_VECTORS * step) {
        UNROLLED
        for (int v = 0; v < UNROLL_VECTORS; v++, to += sizeof(vec), from += step_bytes) {
            if (v * step_bytes % OPT_CACHE_LINE == 0) {
                prefetch_l2((uintptr_t)from + PAGE_BYTES);
            }
            store(to, widen_vector(type, from));
        }
    }
    return done;
}

SPECIALISED void widen_rows(opt_type type, char *buffer, const char *tensor, opt_move move) {
    const int64_t bytes = opt_type_bytes(type);
    const int64_t wide_bytes = opt_widened_bytes(type);
    const int64_t step = (int64_t)sizeof(vec) / wide_bytes;
    /* Rows of exactly one vector, as narrow groups have, need no inner loop. */
    if (move.tensor_stride == 1 && move.count == LANES) {
        for (int64_t row = 0; row < move.rows; row++) {
            widen_lanes(type, buffer + row * move.buffer_row_stride * wide_bytes,
                        tensor + row * move.tensor_row_stride * bytes);
        }
        return;
    }
    const int64_t by_vectors = move.tensor_stride == 1 ? opt_round_down(move.count, step) : 0;
    for (int64_t row = 0; row < move.rows; row++) {
        char *to = buffer + row * move.buffer_row_stride * wide_bytes;
        const char *from = tensor + row * move.tensor_row_stride * bytes;
        for (int64_t i = widen_unrolled(type, to, from, by_vectors); i < by_vectors; i += step) {
            store(to + i * wide_bytes, widen_vector(type, from + i * bytes));
        }
        for (int64_t i = by_vectors; i < move.count; i++) {
            widen_element(type, to + i * wide_bytes, from + i * move.tensor_stride * bytes);
        }
    }
}

SPECIALISED void narrow_rows(opt_type type, char *tensor, const opt_word *buffer, opt_move move) {
    const int64_t bytes = opt_type_bytes(type);
    if (move.tensor_stride == 1 && move.count == LANES) {
        for (int64_t row = 0; row < move.rows; row++) {
            narrow_vector(type, tensor + row * move.tensor_row_stride * bytes,
                          load(buffer + row * move.buffer_row_stride));
        }
        return;
    }
    const int64_t by_vectors = move.tensor_stride == 1 ? opt_round_down(move.count, LANES) : 0;
    for (int64_t row = 0; row < move.rows; row++) {
        char *to = tensor + row * move.tensor_row_stride * bytes;
        const opt_word *from = buffer + row * move.buffer_row_stride;
        for (int64_t i = 0; i < by_vectors; i += LANES) {
            narrow_vector(type, to + i * bytes, load(from + i));
        }
        for (int64_t i = by_vectors; i < move.count; i++) {
            narrow_element(type, to + i * move.tensor_stride * bytes, from[i]);
        }
    }
}

static void widen(void *buffer, const void *tensor, const opt_move *move) {
    opt_move joined = joined_rows(*move);
    if (move->type == OPT_F16) {
        widen_rows(OPT_F16, buffer, tensor, joined);
    } else if (move->type == OPT_BF16) {
        widen_rows(OPT_BF16, buffer, tensor, joined);
    } else if (move->type == OPT_I8) {
        widen_rows(OPT_I8, buffer, tensor, joined);
    } else {
        widen_rows(OPT_F32, buffer, tensor, joined);
    }
}

static void narrow(void *tensor, const void *buffer, const opt_move *move) {
    opt_move joined = joined_rows(*move);
    if (move->type == OPT_F16) {
        narrow_rows(OPT_F16, tensor, buffer, joined);
    } else if (move->type == OPT_BF16) {
        narrow_rows(OPT_BF16, tensor, buffer, joined);
    } else {
        narrow_rows(OPT_F32, tensor, buffer, joined);
    }
}

/* Widens one pixel for each entry of `corners`. The zero pixel is read with a step of 0, because
 * the tensor's channel stride could run past its end. */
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

static void fill_convert(opt_simd *simd) {
    simd->widen = widen;
    simd->narrow = narrow;
    simd->widen_corners = widen_corners;
}

#endif
