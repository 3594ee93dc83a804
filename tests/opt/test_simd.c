/* The micro-kernels of every instruction set that runs here, against core's arithmetic. */
#include <math.h>
#include <stdlib.h>

#include "core/dtype.h"
#include "opt/integer.h"
#include "opt/simd/peak.h"
#include "opt/simd/simd.h"
#include "tests/core/random_case.h"
#include "tests/unit.h"

enum { HALVES = 1 << 16 };

static void for_each_isa(void (*check)(const opt_simd *simd)) {
    for (opt_isa isa = OPT_ISA_SCALAR; isa < OPT_ISA_COUNT; isa++) {
        if (!opt_isa_runs_here(isa)) {
            print_message("skipped %s: this CPU cannot run it\n", opt_isa_name(isa));
            continue;
        }
        opt_simd simd;
        opt_simd_fill(&simd, isa);
        check(&simd);
    }
}

static void assert_same(double got, double want) {
    if (isnan(want) ? !isnan(got) : got != want || !signbit(got) != !signbit(want)) {
        fail_msg("got %a, want %a", got, want);
    }
}

static double element(td_dtype dtype, const void *from) {
    double value = 0;
    td_load(dtype, &value, from, 1);
    return value;
}

/* Every 16-bit value widens exactly. Then each, its midpoint with the next, and the floats beside
 * both, narrow as core rounds them. */
static void check_conversion(const opt_simd *simd, opt_type type, td_dtype dtype) {
    static uint16_t halves[HALVES];
    static float wide[HALVES], probes[HALVES];
    opt_move move = {.type = type, .rows = 1, .count = HALVES, .tensor_stride = 1};
    for (int i = 0; i < HALVES; i++) {
        halves[i] = (uint16_t)i;
    }
    simd->widen(wide, halves, &move);
    for (int i = 0; i < HALVES; i++) {
        assert_same(wide[i], element(dtype, &halves[i]));
    }

    for (uint32_t probe = 0; probe < 6; probe++) {
        for (int i = 0; i < HALVES; i++) {
            uint32_t base = opt_float_bits(wide[i]);
            if (probe >= 3 && type == OPT_BF16) {
                base += 0x8000;
            } else if (probe >= 3 && fabsf(wide[i]) < 0x1p-14F) {
                base = opt_float_bits(wide[i] + copysignf(0x1p-25F, wide[i]));
            } else if (probe >= 3) {
                base += 0x1000;
            }
            probes[i] = opt_bits_float(base + probe % 3 - 1);
        }
        simd->narrow(halves, probes, &move);
        for (int i = 0; i < HALVES; i++) {
            assert_same(element(dtype, &halves[i]), td_round(dtype, probes[i]));
        }
    }
}

static void check_conversions(const opt_simd *simd) {
    check_conversion(simd, OPT_F16, TD_F16);
    check_conversion(simd, OPT_BF16, TD_BF16);
}

static void conversions_round_to_nearest_even(void **state) {
    (void)state;
    for_each_isa(check_conversions);
}

enum { MAX_M = 19, MAX_N = 128, K = 5, ROW = 9 };
static const opt_segment segments[] = {{6, 2}, {1, 3}};
static const int k_index[K] = {6, 7, 1, 2, 3};

static opt_word random_word(uint64_t *random, bool pairs) {
    if (!pairs) {
        return opt_float_bits((float)(random_below(random, 17) - 8));
    }
    uint32_t low = (uint16_t)(random_below(random, 256) - 128);
    return low | (uint32_t)(uint16_t)(random_below(random, 256) - 128) << 16;
}

static uint32_t add_term(bool pairs, uint32_t sum, uint32_t a, uint32_t b) {
    if (!pairs) {
        return opt_float_bits(opt_bits_float(sum) + opt_bits_float(a) * opt_bits_float(b));
    }
    return sum + (uint32_t)((int16_t)a * (int16_t)b + (int16_t)(a >> 16) * (int16_t)(b >> 16));
}

static void check_product(const opt_simd *simd, bool pairs, int64_t m, int64_t n) {
    static opt_word a[MAX_M][ROW], b[K * MAX_N], c[MAX_M + 1][MAX_N];
    opt_word start[MAX_N];
    const opt_word *rows[MAX_M];
    uint64_t random = (uint64_t)(m * MAX_N + n);
    for (int i = 0; i < MAX_M * ROW; i++) {
        a[i / ROW][i % ROW] = random_word(&random, pairs);
    }
    for (int i = 0; i < K * MAX_N; i++) {
        b[i] = random_word(&random, pairs);
    }
    for (int i = 0; i < MAX_N; i++) {
        start[i] = pairs ? INT32_MAX : opt_float_bits((float)i + 0.5F);
    }
    for (int i = 0; i < MAX_M; i++) {
        rows[i] = a[i];
    }
    memset(c, 0, sizeof c);
    const int64_t panel = simd->panel;
    opt_product product = {m,     n,         K,     rows,  segments, 2,    b,
                           panel, K * panel, panel, start, 0,        c[0], MAX_N};
    (pairs ? simd->multiply_pairs : simd->multiply_floats)(&product);

    for (int64_t i = 0; i < m; i++) {
        for (int64_t j = 0; j < n; j++) {
            uint32_t want = start[j];
            for (int64_t k = 0; k < K; k++) {
                want = add_term(pairs, want, a[i][k_index[k]],
                                b[(j / panel * K + k) * panel + j % panel]);
            }
            assert_int_equal(c[i][j], want);
        }
        assert_int_equal(c[i][opt_round_up(n, simd->lanes)], 0);
    }
    assert_int_equal(c[m][0], 0);
}

static void check_products(const opt_simd *simd) {
    for (int64_t m = 1; m <= MAX_M; m++) {
        for (int64_t n = 1; n <= MAX_N - 16; n += 5) {
            check_product(simd, false, m, n);
            check_product(simd, true, m, n);
        }
    }
}

static void products_are_exact_at_every_tail(void **state) {
    (void)state;
    for_each_isa(check_products);
}

static void the_peaks_are_finite_rates(void **state) {
    (void)state;
    double peak = td_opt_fma_peak();
    assert_true(isfinite(peak) && peak > 0);
    peak = td_opt_copy_peak();
    assert_true(isfinite(peak) && peak > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conversions_round_to_nearest_even),
        cmocka_unit_test(products_are_exact_at_every_tail),
        cmocka_unit_test(the_peaks_are_finite_rates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
