#include "opt/simd/simd.h"

#include <assert.h>

#include "opt/simd/bilinear.h"

static bool always(void) {
    return true;
}

#ifdef __x86_64__
/* Every CPU with both also has F16C. */
static bool has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
}
#endif

static const struct {
    bool (*runs_here)(void);
    void (*fill)(opt_simd *simd);
} builds[OPT_ISA_COUNT] = {
    [OPT_ISA_SCALAR] = {always, opt_simd_fill_scalar},
    [OPT_ISA_GENERIC16] = {always, opt_simd_fill_generic16},
#ifdef __aarch64__
    [OPT_ISA_NEON] = {always, opt_simd_fill_neon},
#endif
#ifdef __x86_64__
    [OPT_ISA_AVX2] = {has_avx2, opt_simd_fill_avx2},
    [OPT_ISA_AVX512] = {has_avx512, opt_simd_fill_avx512},
#endif
};

const char *opt_isa_name(opt_isa isa) {
    static const char *const names[OPT_ISA_COUNT] = {"scalar", "generic16", "neon", "avx2",
                                                     "avx512"};
    return names[isa];
}

bool opt_isa_runs_here(opt_isa isa) {
    return builds[isa].runs_here && builds[isa].runs_here();
}

opt_isa opt_isa_best(void) {
    int isa = OPT_ISA_COUNT - 1;
    while (!opt_isa_runs_here((opt_isa)isa)) {
        isa--;
    }
    return (opt_isa)isa;
}

void opt_simd_fill(opt_simd *simd, opt_isa isa) {
    assert(opt_isa_runs_here(isa));
    builds[isa].fill(simd);
}

static int64_t lanes_of(opt_isa isa) {
    opt_simd simd;
    opt_simd_fill(&simd, isa);
    return simd.lanes;
}

opt_isa opt_isa_for_row(opt_isa isa, int64_t columns) {
    for (opt_isa other = OPT_ISA_NEON; other < OPT_ISA_COUNT; other++) {
        if (opt_isa_runs_here(other) && lanes_of(other) < lanes_of(isa) &&
            opt_ceil_div(columns, lanes_of(other)) == opt_ceil_div(columns, lanes_of(isa))) {
            return other;
        }
    }
    return isa;
}

_Alignas(64) const float opt_zero_corner[OPT_MAX_CORNER_CHANNELS] = {0};
