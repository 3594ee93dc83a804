/* Test helpers that vary a case's views and hints, and check which paths the variations took. */
#ifndef TD_TESTS_OPT_VARIATIONS_H
#define TD_TESTS_OPT_VARIATIONS_H

#include "opt/simd/simd.h"
#include "tests/opt/direct.h"

/* A seeded choice below `count`. */
static inline int draw(uint64_t *seed, int count) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((*seed >> 33) % (uint64_t)count);
}

#define DRAW_FROM(seed, ...)                                                                       \
    ((const char *[]){                                                                             \
        __VA_ARGS__}[draw(seed, sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))])

/* Gives each input a view. Its last two axes may be swapped, and any axis padded, stepped or
 * broadcast. */
static inline void draw_views(trial *t, uint64_t *seed) {
    t->c.layout = TD_STRIDED;
    for (int i = 0; i < t->output; i++) {
        const td_operand *operand = &t->operands.at[i];
        const int rank = operand->rank;
        const bool transposed = rank > 1 && draw(seed, 2);
        td_view *view = &t->c.views[i];
        int64_t stride = draw(seed, 6) ? 1 : 2;
        view->set = rank > 0;
        for (int place = rank - 1; place >= 0; place--) {
            const int axis = transposed && place >= rank - 2 ? 2 * rank - 3 - place : place;
            const bool broadcast = draw(seed, 6) == 0;
            view->strides[axis] = broadcast ? 0 : stride;
            stride = broadcast ? stride : stride * operand->dims[axis] + draw(seed, 2);
        }
    }
    trial_fill(t);
    trial_expect(t, (td_contract){0});
}

/* Draws the hints of opt/conv/matrices.h, and those that all operators share. */
static inline void draw_product_hints(td_tuning *tuning, uint64_t *seed) {
    td_tuning_set(tuning, "executor", DRAW_FROM(seed, "checked", "checked", "fast"));
    td_tuning_set(tuning, "chip", DRAW_FROM(seed, "host", "host", "tiny", "a2", "950"));
    td_tuning_set(tuning, "cores", DRAW_FROM(seed, "1", "2", "3"));
    td_tuning_set(tuning, "im2col", DRAW_FROM(seed, "rows", "tile"));
    td_tuning_set(tuning, "schedule",
                  DRAW_FROM(seed, NULL, "nm_pingpong", "mn_pingpong", "nm_single", "mn_single"));
    td_tuning_set(tuning, "block_m", DRAW_FROM(seed, NULL, NULL, "2", "20"));
    td_tuning_set(tuning, "tile_m", DRAW_FROM(seed, NULL, "16"));
    td_tuning_set(tuning, "tile_n", DRAW_FROM(seed, NULL, "16"));
    td_tuning_set(tuning, "tile_k", DRAW_FROM(seed, NULL, "8"));
}

static inline void run_on_every_isa(direct_call *d) {
    for (opt_isa isa = OPT_ISA_SCALAR; isa < OPT_ISA_COUNT; isa++) {
        if (opt_isa_runs_here(isa)) {
            td_tuning_set(&d->t.c.tuning, "isa", opt_isa_name(isa));
            run_and_check(d);
        }
    }
}

/* `paths` are separated by spaces, as an operator declares them. */
static inline void assert_all_marked(const direct_call *d, const char *paths) {
    char path[64];
    for (int length; sscanf(paths, "%63s%n", path, &length) == 1; paths += length) {
        if (!was_marked(d, path)) {
            fail_msg("no case took the path %s", path);
        }
    }
}

#endif
