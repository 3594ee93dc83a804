/* What the instructions of a convolution share on one core.
 *
 * On `host` an instruction may bind a view where another chip copies. It still declares the copy,
 * so the checker sees the same program on every chip. */
#ifndef TD_OPT_CONV_ENGINE_H
#define TD_OPT_CONV_ENGINE_H

#include "opt/conv/image.h"

typedef struct {
    tdp_core *core;
    const opt_simd *simd;
    const opt_conv *conv;
    bool views;
    int64_t panel; /* columns of B that are packed side by side */
} opt_engine;

/* K in L0 is padded with zeros to whole fractals. */
static inline int64_t opt_padded_k(const opt_engine *engine, int64_t k) {
    return opt_round_up(k, engine->core->chip->fractal_k_bytes / OPT_WORD_BYTES);
}

#endif
