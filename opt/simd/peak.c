#include "opt/simd/peak.h"

#include <stdlib.h>
#include <time.h>

#include "opt/simd/simd.h"

enum { ROUNDS_PER_TRIAL = 200000, COPY_BYTES = 64 << 20, COPY_TRIALS = 6 };
static const double measuring_seconds = 0.05;

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double td_opt_fma_peak(void) {
    opt_simd simd;
    opt_simd_fill(&simd, opt_isa_best());
    double best = 0;
    double spent = 0;
    while (spent < measuring_seconds) {
        double start = seconds_now();
        double operations = simd.spin_multiply_adds(ROUNDS_PER_TRIAL);
        double seconds = seconds_now() - start;
        best = operations / seconds > best ? operations / seconds : best;
        spent += seconds;
    }
    return best;
}

double td_opt_copy_peak(void) {
    char *halves = malloc(2 * (size_t)COPY_BYTES);
    if (!halves) {
        return 0;
    }
    memset(halves, 1, 2 * (size_t)COPY_BYTES);
    double best = 0;
    for (int trial = 0; trial < COPY_TRIALS; trial++) {
        double start = seconds_now();
        memcpy(halves + COPY_BYTES, halves, COPY_BYTES);
        /* Nothing reads the copy, so without this barrier the compiler would remove it. */
        __asm__ volatile("" : : "r"(halves) : "memory");
        double rate = 2.0 * COPY_BYTES / (seconds_now() - start);
        best = rate > best ? rate : best;
    }
    free(halves);
    return best;
}
