/* Chooses the strip, tile and batch sizes of a deformable convolution. */
#include "opt/conv/plan.h"
#include "opt/conv/instructions.h"
#include "opt/deform_conv2d/deform_conv2d.h"

const char *const opt_deform_gathers[] = {"small", "general", NULL};

enum {
    /* A point takes 12 words of UB (grid 2, offsets 3, cell 7). A sample takes up to 12 (itself,
     * its rounded copy and four corners, double-buffered). Limiting both counts to 1/32 of UB's
     * words uses at most 24/32 of it, and leaves the rest for alignment. */
    UB_SHARES = 32,
    DEFAULT_POINTS = 512,
    SMALL_CHANNELS = 32,
    /* A strip's samples fill half of a small L2 cache, but it has at least MIN_STRIP pixels,
     * because every strip reads all the weights. */
    STRIP_WORDS = 64 * 1024,
    MIN_STRIP = 96,
    DEFAULT_TILE_N = 256,
    HOST_TILE_K = 1024,
    NPU_TILE_K = 64
};

static void read_parameters(const td_call *call, opt_deform_plan *plan) {
    plan->conv = opt_read_conv(call);
    plan->packed_offsets = plan->conv.npu_layout;
    plan->conv.npu_layout = false;
    plan->mask = td_param(call, "mask", 0) != 0;
    plan->logits = td_param(call, "mask_sigmoid", 0) != 0;
    plan->emit_samples = td_param(call, "emit_samples", 0) != 0;
    plan->round_samples = plan->emit_samples && plan->conv.type != OPT_F32;
    plan->taps = opt_volume(plan->conv.kernel);
    plan->channels = td_param(call, "in_channels", 0);
    plan->offset_groups = td_param(call, "offset_groups", 0);
    plan->group_channels = plan->channels / plan->offset_groups;
}

/* Splits each matrix core's pixels into strips of nearly equal length. On `host` a matrix core
 * and its vector core take turns on one thread, so a second half of the workspace would overlap
 * nothing, and would only push the first out of the cache. */
static void choose_strip(const td_call *call, opt_tuning *tuning, opt_deform_plan *plan) {
    plan->cores = (int)opt_min(tuning->cores, plan->conv.m);
    int64_t share = opt_ceil_div(plan->conv.m, plan->cores);
    int64_t most = opt_max(STRIP_WORDS / opt_deform_pixel_words(plan), MIN_STRIP);
    int64_t even = opt_ceil_div(share, opt_ceil_div(share, most));
    int64_t default_strip = opt_round_up(even, tuning->chip->fractal_m);
    plan->strip = opt_min(opt_hint_size(call, tuning, "strip", default_strip), share);
    plan->halves = tuning->host || plan->strip == share ? 1 : 2;
}

/* Chooses the tile of points. It takes as many (offset group, tap) pairs of one output pixel as
 * fit, and then as many columns as fit. */
static void choose_points(const td_call *call, opt_tuning *tuning, opt_deform_plan *plan) {
    const int64_t *kernel = plan->conv.kernel;
    const int64_t extent[OPT_AXES] = {1, plan->offset_groups, kernel[OPT_DEFORM_HEIGHT],
                                      kernel[OPT_DEFORM_WIDTH]};
    int64_t limit = opt_min(opt_hint_size(call, tuning, "tile_points", DEFAULT_POINTS),
                            opt_capacity_words(tuning->chip, TDP_UB, UB_SHARES));
    plan->points = opt_grid_make(extent, limit);
    int64_t pitch = plan->points.full.range.count;
    int64_t line = opt_min(opt_ceil_div(plan->strip, tuning->chip->vector_cores),
                           plan->conv.out[OPT_DEFORM_WIDTH]);
    plan->tile_columns = opt_min(limit / pitch, line);
    plan->plane = opt_round_up(plan->tile_columns * pitch, OPT_MAX_LANES);
}

/* Chooses the channels and the points that are gathered at once, so that their product fits UB. */
static void choose_batches(const td_call *call, opt_tuning *tuning, opt_deform_plan *plan) {
    int64_t samples =
        opt_min(opt_capacity_words(tuning->chip, TDP_UB, UB_SHARES), OPT_DEFORM_MAX_SAMPLES);
    int64_t widest = opt_min(samples, OPT_MAX_CORNER_CHANNELS);
    int gather = opt_hint_word(call, tuning, "gather", opt_deform_gathers);
    int64_t chunk = opt_min(opt_hint_size(call, tuning, "chunk", widest), widest);
    plan->small = gather < 0 ? plan->group_channels <= opt_min(SMALL_CHANNELS, chunk)
                             : gather == 0 && plan->group_channels <= widest;
    if (gather == 0 && !plan->small) {
        opt_ignore_hint(call, tuning, "gather", "an offset group's channels do not fit this chip");
    }
    plan->chunk = plan->small ? plan->group_channels : opt_min(chunk, plan->group_channels);
    plan->batch =
        opt_min(samples / plan->chunk, plan->tile_columns * plan->points.full.range.count);
}

/* Chooses the tiles of the matrix product. L0A, L0B and the bias table hold two tiles each. K is
 * chosen first, then N, then M, and each leaves room for the smallest size of those after it. */
static void choose_product(const td_call *call, opt_tuning *tuning, opt_deform_plan *plan) {
    const tdp_chip *chip = tuning->chip;
    const opt_conv *conv = &plan->conv;
    plan->panel = opt_choose_panel(tuning, conv);
    int64_t a_capacity = opt_capacity_words(chip, TDP_L0A, 2);
    int64_t b_capacity = opt_capacity_words(chip, TDP_L0B, 2);
    int64_t c_capacity = opt_capacity_words(chip, TDP_L0C, 1);
    int64_t fractal_k = chip->fractal_k_bytes / OPT_WORD_BYTES;

    const int64_t extent[OPT_AXES] = {1, 1, plan->taps, conv->in_channels};
    int64_t k = opt_hint_size(call, tuning, "tile_k", tuning->host ? HOST_TILE_K : NPU_TILE_K);
    int64_t k_limit = opt_min(a_capacity / chip->fractal_m, b_capacity / plan->panel);
    plan->k_tiles =
        opt_grid_make(extent, opt_fit_tile(k, opt_min(k_limit, OPT_MAX_TILE_K), fractal_k));
    k = opt_round_up(plan->k_tiles.full.range.count, fractal_k);

    int64_t n = opt_min(opt_hint_size(call, tuning, "tile_n", DEFAULT_TILE_N), conv->out_channels);
    int64_t n_limit = opt_min(b_capacity / k, c_capacity / chip->fractal_m);
    if (conv->bias) {
        n_limit = opt_min(n_limit, opt_capacity_words(chip, TDP_BT, 2));
    }
    plan->tile_n = opt_fit_tile(n, n_limit, plan->panel);
    int64_t m_limit = opt_min(opt_min(a_capacity / k, c_capacity / plan->tile_n), OPT_MAX_TILE_M);
    plan->tile_m = opt_fit_tile(plan->strip, m_limit, chip->fractal_m);
}

/* The product and the blend each get the vectors that suit their own rows. The blend needs one
 * whole vector of channels, so it asks for the largest power of two that they hold. */
static void choose_lanes(opt_tuning *tuning, const opt_deform_plan *plan) {
    opt_simd for_blend;
    opt_fit_lanes(tuning, INT64_C(1) << (63 - __builtin_clzll((uint64_t)plan->chunk)), &for_blend);
    opt_fit_lanes(tuning, plan->conv.out_channels, &tuning->simd);
    tuning->simd.blend_cells = for_blend.blend_cells;
}

void opt_deform_make_plan(const td_call *call, opt_tuning *tuning, opt_deform_plan *plan) {
    read_parameters(call, plan);
    choose_strip(call, tuning, plan);
    choose_points(call, tuning, plan);
    choose_batches(call, tuning, plan);
    choose_lanes(tuning, plan);
    choose_product(call, tuning, plan);
}
