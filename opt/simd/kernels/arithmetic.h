/* Element-wise sums, and the loop that measures the multiply-add peak. */
#include "opt/simd/kernels/convert.h"

static void add_floats(opt_word *out, const opt_word *a, const opt_word *b, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        store(out + i, load(a + i) + load(b + i));
    }
}

static void add_integers(opt_word *out, const opt_word *a, const opt_word *b, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        store(out + i, as_vec(as_bits(load(a + i)) + as_bits(load(b + i))));
    }
}

static void add_rows(void *tensor, const void *buffer, const opt_move *move) {
    const opt_move joined = joined_rows(*move);
    const int64_t by_vectors = opt_round_down(joined.count, LANES);
    for (int64_t row = 0; row < joined.rows; row++) {
        opt_word *to = (opt_word *)tensor + row * joined.tensor_row_stride;
        const opt_word *from = (const opt_word *)buffer + row * joined.buffer_row_stride;
        add_floats(to, to, from, by_vectors);
        for (int64_t i = by_vectors; i < joined.count; i++) {
            to[i] = opt_float_bits(opt_bits_float(to[i]) + opt_bits_float(from[i]));
        }
    }
}

/* To keep the multiply-add units busy takes units x latency independent chains. 12 covers two
 * units with a latency of five cycles. 16 covers the four units with four cycles of large Arm
 * cores. */
enum { SPIN_CHAINS = REGISTERS < 32 ? 12 : 16 };

static double spin_multiply_adds(int64_t rounds) {
    volatile vec opaque = splat(0.5F);
    vec factor = opaque;
    vec chains[SPIN_CHAINS];
    UNROLLED
    for (int i = 0; i < SPIN_CHAINS; i++) {
        chains[i] = opaque;
    }
    for (int64_t round = 0; round < rounds; round++) {
        UNROLLED
        for (int i = 0; i < SPIN_CHAINS; i++) {
            chains[i] = multiply_add(chains[i], factor, factor);
        }
    }
    UNROLLED
    for (int i = 0; i < SPIN_CHAINS; i++) {
        opaque = chains[i];
    }
    return 2.0 * LANES * SPIN_CHAINS * (double)rounds;
}

static void fill_arithmetic(opt_simd *simd) {
    simd->add_floats = add_floats;
    simd->add_integers = add_integers;
    simd->add_rows = add_rows;
    simd->spin_multiply_adds = spin_multiply_adds;
}
