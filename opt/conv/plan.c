#include "opt/conv/plan.h"

const char *const opt_conv_schedules[] = {"nm_pingpong", "mn_pingpong", "nm_single", "mn_single",
                                          NULL};
const char *const opt_im2col_forms[] = {"rows", "tile", NULL};

/* On `host`, a panel of B stays in the L1 cache while a tile of A streams from L2. */
static const opt_tile_size largest_host_tile = {256, 256, 384};
static const opt_tile_size npu_tile = {128, 128, 64};

/* The most words in a patch on `host`: 256 KiB, half of a small L2 cache. */
enum { HOST_PATCH_WORDS = 64 * 1024 };
/* With few channels, a tile takes more pixels until their inputs and sums fill this many words.
 * A smaller share of its patch is then halo, which neighbouring tiles load again. */
enum { HOST_TILE_WORDS = 64 * 1024 };
/* When a block is split only to balance the cores, it keeps at least this many channels and
 * pixels. */
enum { HOST_CORE_CHANNELS = 128, HOST_CORE_PIXELS = 12 };
/* With this many blocks for each core, the imbalance of one block is too small to correct. */
enum { MANY_BLOCKS = 12 };

int64_t opt_capacity_words(const tdp_chip *chip, tdp_memory memory, int64_t parts) {
    int64_t bytes = (int64_t)chip->size[memory] / parts;
    return opt_round_down(bytes, (int64_t)chip->alignment[memory]) / OPT_WORD_BYTES;
}

int64_t opt_choose_panel(const opt_tuning *tuning, const opt_conv *conv) {
    const opt_simd *simd = &tuning->simd;
    if (tuning->host) {
        return opt_fit_tile(conv->out_channels, simd->panel, simd->lanes);
    }
    return opt_round_up(tuning->chip->fractal_n, simd->lanes);
}

int64_t opt_within_table(const tdp_chip *chip, const opt_conv_plan *plan, int64_t columns) {
    return opt_uses_bias_table(plan) ? opt_min(columns, opt_capacity_words(chip, TDP_BT, 1))
                                     : columns;
}

/* Chooses tile sizes as near to `requested` as these limits allow:
 *
 *     tile_m * tile_k <= L0A / buffers
 *     tile_n * tile_k <= L0B / buffers
 *     tile_m * tile_n <= L0C
 *     tile_n <= the bias table, and <= one buffer of UB, if the plan uses them
 *
 * K is chosen first, then N, then M. Each leaves room for the smallest size of those after it. */
static void fit_tiles(const tdp_chip *chip, opt_tile_size requested, int buffers,
                      opt_conv_plan *plan) {
    const opt_conv *conv = &plan->conv;
    int64_t a_capacity = opt_capacity_words(chip, TDP_L0A, buffers);
    int64_t b_capacity = opt_capacity_words(chip, TDP_L0B, buffers);
    int64_t c_capacity = opt_capacity_words(chip, TDP_L0C, 1);
    int64_t k_limit = opt_min(a_capacity / chip->fractal_m, b_capacity / plan->panel);
    plan->tile_k = opt_fit_tile(opt_min(requested.k, conv->k), opt_min(k_limit, OPT_MAX_TILE_K),
                                chip->fractal_k_bytes / OPT_WORD_BYTES);
    int64_t n_limit = opt_within_table(
        chip, plan, opt_min(b_capacity / plan->tile_k, c_capacity / chip->fractal_m));
    if (opt_uses_vector_cores(plan)) {
        n_limit = opt_min(n_limit, opt_capacity_words(chip, TDP_UB, OPT_CONV_UB_BUFFERS));
    }
    plan->tile_n = opt_fit_tile(opt_min(requested.n, conv->out_channels), n_limit, plan->panel);
    int64_t m_limit = opt_min(a_capacity / plan->tile_k, c_capacity / plan->tile_n);
    plan->tile_m = opt_fit_tile(opt_min(requested.m, conv->m), opt_min(m_limit, OPT_MAX_TILE_M),
                                chip->fractal_m);
    plan->sums_bytes = opt_round_up(plan->tile_m * plan->tile_n * OPT_WORD_BYTES,
                                    (int64_t)chip->product_alignment);
}

static bool two_tiles_fit(const tdp_chip *chip, const opt_conv_plan *plan) {
    return plan->tile_m * plan->tile_k <= opt_capacity_words(chip, TDP_L0A, 2) &&
           plan->tile_n * plan->tile_k <= opt_capacity_words(chip, TDP_L0B, 2);
}

/* On `host`, the cores split the output channels if there are many, or more channels than
 * pixels. That balances the work at any image size, and each core reads only its own part of the
 * weights. */
static int64_t choose_channel_shares(const opt_tuning *tuning, const opt_conv *conv) {
    int64_t min_channels = conv->m < conv->out_channels ? tuning->simd.panel : HOST_CORE_CHANNELS;
    bool split =
        tuning->host && conv->groups == 1 && conv->out_channels >= tuning->cores * min_channels;
    return split ? tuning->cores : 1;
}

static int64_t channel_share(const opt_conv_plan *plan) {
    return opt_ceil_div(plan->conv.out_channels, plan->channel_shares);
}

/* The default tile on `host`. Its K is a box of neighbouring taps, so that the outputs for which
 * all of them fall in the padding can skip the tile. */
static opt_tile_size default_host_tile(const opt_conv_plan *plan) {
    const opt_conv *conv = &plan->conv;
    int64_t pixel_words = conv->k_extent[OPT_INNER] + conv->out_channels;
    int64_t share = channel_share(plan);
    return (opt_tile_size){opt_max(largest_host_tile.m, HOST_TILE_WORDS / pixel_words),
                           opt_ceil_div(share, opt_ceil_div(share, largest_host_tile.n)),
                           opt_grid_make(conv->k_extent, largest_host_tile.k).full.range.count};
}

/* A `schedule` hint fixes the number of buffers, which
 * limits the tiles. Without one, hinted tile sizes may use all of L0A and L0B, and the schedule
 * is double-buffered only if two tiles still fit. */
void opt_choose_tiles(const td_call *call, opt_tuning *tuning, opt_tile_size host_tile,
                      opt_conv_plan *plan) {
    int form = opt_hint_word(call, tuning, "im2col", opt_im2col_forms);
    plan->im2col = form < 0 ? OPT_IM2COL_TILE : (opt_im2col_form)form;
    opt_tile_size hint = {0};
    hint.m = opt_hint_size(call, tuning, "tile_m", 0);
    hint.n = opt_hint_size(call, tuning, "tile_n", 0);
    hint.k = opt_hint_size(call, tuning, "tile_k", 0);
    opt_tile_size defaults = tuning->host ? host_tile : npu_tile;
    opt_tile_size requested = {hint.m ? hint.m : defaults.m, hint.n ? hint.n : defaults.n,
                               hint.k ? hint.k : defaults.k};
    int schedule = opt_hint_word(call, tuning, "schedule", opt_conv_schedules);
    bool single = schedule >= 2;
    bool use_all_l0 = single || (schedule < 0 && (hint.m || hint.n || hint.k));
    fit_tiles(tuning->chip, requested, use_all_l0 ? 1 : 2, plan);
    plan->buffers = !single && two_tiles_fit(tuning->chip, plan) ? 2 : 1;
    if (tuning->host && !hint.k && defaults.k < plan->conv.k) {
        plan->tile_k =
            opt_min(plan->tile_k, defaults.k); /* whole taps rather than whole fractals */
    }
    plan->n_outer = schedule == 0 || schedule == 2;
    if (schedule >= 0 && !single && plan->buffers == 1) {
        opt_ignore_hint(call, tuning, "schedule", "two tiles do not fit this chip");
    }
}

/* Makes a block of as many tiles as L0C holds, provided that L1 holds one K tile of either
 * operand for the whole block and that every core gets a block. On `host` a block has one tile
 * along M, so that it stays in the L2 cache. */
static void choose_blocks(const opt_tuning *tuning, int64_t l1_words, opt_conv_plan *plan) {
    const opt_conv *conv = &plan->conv;
    int64_t tiles = (int64_t)tuning->chip->size[TDP_L0C] / plan->sums_bytes;
    int64_t l1_rows = opt_max(l1_words / plan->tile_k, 1);
    int64_t n_limit = opt_min((tuning->host ? tiles : tiles / 2) * plan->tile_n, l1_rows);
    plan->block_n = opt_fit_tile(channel_share(plan), opt_within_table(tuning->chip, plan, n_limit),
                                 plan->tile_n);

    int64_t m_tiles = tuning->host ? 1 : tiles / (plan->block_n / plan->tile_n);
    int64_t n_blocks = conv->groups * opt_ceil_div(conv->out_channels, plan->block_n);
    int64_t m_share = opt_ceil_div(conv->m, opt_ceil_div(tuning->cores, n_blocks));
    int64_t m_limit = opt_min(opt_min(m_tiles * plan->tile_m, l1_rows), m_share);
    plan->pixel_blocks = opt_grid_make(conv->out, m_limit);
}

/* Makes the blocks smaller until every core gets as many as the others. */
static void balance_blocks(int64_t cores, opt_conv_plan *plan) {
    while (opt_count_blocks(plan) % cores != 0 && opt_count_blocks(plan) < MANY_BLOCKS * cores &&
           plan->pixel_blocks.full.range.count >= (int64_t)2 * HOST_CORE_PIXELS) {
        plan->pixel_blocks = opt_grid_make(plan->conv.out, plan->pixel_blocks.full.range.count - 1);
        plan->balanced = true;
    }
}

/* Chooses the chunk: shrinks a box of K until the patch that it needs fits L1. */
static void choose_chunks(const opt_tuning *tuning, opt_conv_limits limits, opt_conv_plan *plan) {
    const opt_conv *conv = &plan->conv;
    int64_t words = tuning->host ? opt_min(limits.l1_words, HOST_PATCH_WORDS) : limits.l1_words;
    int64_t k = limits.chunk_k ? limits.chunk_k : limits.l1_words / plan->block_n;
    plan->chunks = opt_grid_make(conv->k_extent, k);
    while (opt_patch_words(conv, &plan->pixel_blocks.full, &plan->chunks.full) > words) {
        plan->chunks = opt_grid_make(conv->k_extent, plan->chunks.full.range.count * 3 / 4);
    }
}

/* Whether each block's part of the whole bias starts where MTE1 can copy from L1. */
static bool block_biases_are_aligned(const tdp_chip *chip, const opt_conv_plan *plan) {
    const opt_conv *conv = &plan->conv;
    int64_t unit = (int64_t)chip->alignment[TDP_L1] / OPT_WORD_BYTES;
    return (conv->groups == 1 || conv->out_channels % unit == 0) &&
           (conv->out_channels <= plan->block_n || plan->block_n % unit == 0);
}

td_status opt_plan_conv(const td_call *call, opt_tuning *tuning, const opt_conv *conv,
                        opt_conv_limits limits, opt_conv_plan *plan) {
    plan->conv = *conv;
    plan->panel = opt_choose_panel(tuning, conv);
    plan->channel_shares = choose_channel_shares(tuning, conv);
    plan->bias = limits.bias;
    plan->skip_padding = tuning->host;
    opt_choose_tiles(call, tuning, default_host_tile(plan), plan);
    choose_blocks(tuning, limits.l1_words, plan);
    if (tuning->host) {
        balance_blocks(tuning->cores, plan);
    }
    if (plan->bias == OPT_BIAS_WHOLE && !block_biases_are_aligned(tuning->chip, plan)) {
        plan->bias = OPT_BIAS_TILE;
    }
    choose_chunks(tuning, limits, plan);
    if (!opt_pack_weights(conv, &tuning->simd, td_tensor(call, "w"), plan->panel, &plan->weights)) {
        return td_reply(call, TD_FAILED, "out of memory for the packed weights");
    }
    return TD_OK;
}
