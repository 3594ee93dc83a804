/* The vector work of flash attention. opt/simd/flash.h describes it. */
#ifndef TD_OPT_SIMD_KERNELS_FLASH_H
#define TD_OPT_SIMD_KERNELS_FLASH_H

#include <float.h>

#include "opt/simd/kernels/exp.h"

/* Independent maxima, to hide the latency of each. */
enum { TOP_CHAINS = 4 };

/* The largest of `top` and `count` scores, in every lane. A NaN is passed over here, and reaches
 * the result through its weight. */
static inline vec top_score(const opt_word *scores, int64_t count, vec top) {
    vec tops[TOP_CHAINS] = {top, top, top, top};
    int64_t i = 0;
    for (; i + (int64_t)TOP_CHAINS * LANES <= count; i += (int64_t)TOP_CHAINS * LANES) {
        UNROLLED
        for (int64_t chain = 0; chain < TOP_CHAINS; chain++) {
            tops[chain] = maximum(load(scores + i + chain * LANES), tops[chain]);
        }
    }
    top = maximum(maximum(tops[0], tops[1]), maximum(tops[2], tops[3]));
    for (; i < count; i += LANES) {
        top = maximum(choose(first_lanes(count - i), load(scores + i), top), top);
    }
    return largest_of_lanes(top);
}

/* Writes the weights of `visible` keys and zeros for the rest, and returns their sum. */
static inline float weigh_row(opt_word *weights, const opt_word *scores, int64_t visible,
                              int64_t keys, vec top, vec scale) {
    vec sum = splat(0);
    int64_t i = 0;
    for (; i + LANES <= visible; i += LANES) {
        vec weight = fast_exp2((load(scores + i) - top) * scale);
        store(weights + i, weight);
        sum += weight;
    }
    if (i < visible) {
        bits seen = first_lanes(visible - i);
        vec weight = keep(seen, fast_exp2(keep(seen, load(scores + i) - top) * scale));
        store(weights + i, weight);
        sum += weight;
        i += LANES;
    }
    for (; i < keys; i += LANES) {
        store(weights + i, splat(0));
    }
    return first_lane(sum_of_lanes(sum));
}

/* The top starts finite, so a row that has seen no key, or only scores of -Inf, gets weights of 0
 * and not exp(-Inf + Inf). */
static void weigh_keys(const opt_weigh_args *job) {
    const opt_weigh_args args = *job;
    const vec scale = splat(args.scale * LOG2_E);
    int64_t phase = args.phase;
    for (int64_t row = 0; row < args.rows; row++) {
        const int64_t visible = opt_clamp(args.visible + phase, 0, args.keys);
        const opt_word *scores = args.scores.data + row * args.scores.pitch;
        opt_query_state state = args.first ? (opt_query_state){.top = -FLT_MAX} : args.state[row];
        const vec top = top_score(scores, visible, splat(state.top));
        const float rescale = first_lane(fast_exp2((splat(state.top) - top) * scale));
        const float sum = weigh_row(args.weights.data + row * args.weights.pitch, scores, visible,
                                    args.keys, top, scale);
        state.top = first_lane(top);
        state.sum = state.sum * rescale + sum;
        args.state[row] = state;
        args.state[row].rescale[args.turn] = rescale;
        phase = phase + 1 < args.period ? phase + 1 : 0;
    }
}

static void merge_values(const opt_merge_args *job) {
    const opt_merge_args args = *job;
    for (int64_t row = 0; row < args.rows; row++) {
        const opt_query_state *state = &args.state[row];
        const vec rescale = splat(state->rescale[args.turn]);
        const vec factor = splat(args.last && state->sum != 0 ? 1 / state->sum : 1);
        for (int64_t i = 0; i < args.columns; i += LANES) {
            vec value = load(args.product.data + row * args.product.pitch + i);
            if (!args.first) {
                vec earlier = load(args.earlier.data + row * args.earlier.pitch + i);
                value = multiply_add(earlier, rescale, value);
            }
            store(args.result.data + row * args.result.pitch + i, value * factor);
        }
    }
}

static void fill_flash(opt_simd *simd) {
    simd->weigh_keys = weigh_keys;
    simd->merge_values = merge_values;
}

#endif
