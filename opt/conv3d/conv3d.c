/* conv3d: its plan and its entry in the registry. */
#include "opt/conv3d/conv3d.h"

#include <stdlib.h>

#include "opt/operator.h"

/* The values of the hints `bias_load`, in the order of opt_bias_route, and `step`. */
static const char *const opt_bias_routes[] = {"whole", "tile", "vector", NULL};
static const char *const opt_conv3d_steps[] = {"all", "tile", NULL};

/* The bias may take 1 / BIAS_SHARE of L1. A fractal of B, the block that the matrix unit
 * multiplies, is FRACTAL_BYTES of input channels by FRACTAL_COLUMNS output channels. */
enum { BIAS_SHARE = 8, FRACTAL_BYTES = 32, FRACTAL_COLUMNS = 16 };

/* lcm(count, unit) / count, for a unit that is a power of two. */
static int64_t copies_to_fill(int64_t count, int64_t unit) {
    int64_t copies = 1;
    while (copies * count % unit != 0) {
        copies *= 2;
    }
    return copies;
}

/* Chooses how many groups to merge, so that their input and output channels fill whole fractals.
 * On `host` a part of a fractal costs no more than its size, so it merges only when the hint asks.
 */
static int64_t choose_merged(const td_call *call, opt_tuning *tuning, const opt_conv *conv) {
    int64_t most = opt_hint_size(call, tuning, "merge", tuning->host ? 1 : conv->groups);
    /* Both are powers of two, so the larger is their least common multiple. */
    int64_t for_in = copies_to_fill(conv->in_channels, FRACTAL_BYTES / opt_type_bytes(conv->type));
    int64_t for_out = copies_to_fill(conv->out_channels, FRACTAL_COLUMNS);
    return opt_min(opt_min(conv->groups, most), opt_max(for_in, for_out));
}

/* Chooses the first possible route, starting at the hinted one. */
static opt_bias_route choose_bias(const td_call *call, opt_tuning *tuning, const opt_conv *conv) {
    int hint = opt_hint_word(call, tuning, "bias_load", opt_bias_routes);
    if (!conv->bias) {
        return OPT_BIAS_NONE;
    }
    bool fits_l1 =
        conv->groups * conv->out_channels <= opt_capacity_words(tuning->chip, TDP_L1, BIAS_SHARE);
    return (opt_bias_route)opt_max(hint, fits_l1 ? OPT_BIAS_WHOLE : OPT_BIAS_TILE);
}

/* Plans one part. What the bias leaves of L1 is split equally among the buffers of both queues. */
static td_status plan_part(const td_call *call, opt_tuning *tuning, const opt_conv *conv,
                           opt_conv3d_part *part) {
    static const char *const depths[] = {"1", "2", NULL};
    int depth = opt_hint_word(call, tuning, "l1_buffers", depths);
    /* A CPU does not overlap these loads with the products, so on `host` a second buffer would
     * only take up cache. */
    part->l1_buffers = depth >= 0 ? depth + 1 : tuning->host ? 1 : 2;
    part->stepwise = opt_hint_word(call, tuning, "step", opt_conv3d_steps) == 1;
    int64_t a_requested = opt_hint_size(call, tuning, "l1_a", conv->k);
    int64_t b_requested = opt_hint_size(call, tuning, "l1_b", conv->k);
    int64_t shares = (int64_t)2 * part->l1_buffers * BIAS_SHARE;
    opt_conv_limits limits = {.l1_words = opt_capacity_words(tuning->chip, TDP_L1, shares) *
                                          (BIAS_SHARE - 1),
                              .chunk_k = a_requested,
                              .bias = choose_bias(call, tuning, conv)};
    td_status status = opt_plan_conv(call, tuning, conv, limits, &part->tiles);
    int64_t b_capacity = limits.l1_words / part->tiles.block_n;
    if (b_capacity > part->tiles.tile_k) {
        b_capacity = opt_round_down(b_capacity, part->tiles.tile_k);
    }
    part->b_chunk = opt_min(opt_min(b_requested, conv->k), b_capacity);
    return status;
}

static td_status prepare(const td_call *call, opt_tuning *tuning, void *state) {
    opt_conv3d_plan *plan = state;
    opt_conv conv = opt_read_conv(call);
    td_status status = opt_plan_depthwise(call, tuning, &conv, &plan->depthwise);
    if (plan->depthwise.chosen) {
        return status;
    }
    plan->merged = choose_merged(call, tuning, &conv);
    opt_range full = {0, opt_round_down(conv.groups, plan->merged)};
    opt_range tail = {full.count, conv.groups - full.count};
    plan->part_count = tail.count ? 2 : 1;
    opt_conv wide = opt_merge_groups(&conv, full, plan->merged);
    opt_fit_lanes(tuning, wide.out_channels, &tuning->simd);
    status = plan_part(call, tuning, &wide, &plan->parts[0]);
    if (status != TD_OK || !tail.count) {
        return status;
    }
    opt_conv last = opt_merge_groups(&conv, tail, tail.count);
    return plan_part(call, tuning, &last, &plan->parts[1]);
}

static void release(void *state) {
    opt_conv3d_plan *plan = state;
    free(plan->depthwise.weights.data);
    for (int i = 0; i < plan->part_count; i++) {
        free(plan->parts[i].tiles.weights.data);
    }
}

static void mark_part(const td_call *call, const opt_conv3d_part *part) {
    int64_t k = part->tiles.conv.k;
    opt_mark_axis(call, "l1_a", k, k, part->tiles.chunks.full.range.count);
    opt_mark_axis(call, "l1_b", k, k, part->b_chunk);
    opt_mark(call, "l1", part->l1_buffers == 2 ? "preload" : "single");
    opt_mark(call, "step", opt_conv3d_steps[part->stepwise]);
    if (part->tiles.bias != OPT_BIAS_NONE) {
        opt_mark(call, "bias", opt_bias_routes[part->tiles.bias]);
    }
}

/* Each part has its own tile sizes and buffers, so it runs as a separate phase. */
static void run(const td_call *call, const opt_tuning *tuning, const void *state,
                tdp_machine *machine) {
    const opt_conv3d_plan *plan = state;
    if (plan->depthwise.chosen) {
        opt_run_depthwise(call, tuning, &plan->depthwise, machine);
        return;
    }
    opt_conv3d_job job = {.conv =
                              opt_open_conv_job(call, tuning, &plan->parts[0].tiles.conv, machine)};
    opt_mark(call, "merge",
             plan->merged == 1       ? "none"
             : plan->part_count == 2 ? "tail"
                                     : "no_tail");
    for (int i = 0; i < plan->part_count; i++) {
        job.part = &plan->parts[i];
        mark_part(call, job.part);
        opt_run_conv_plan(call, &job.conv, &job.part->tiles, machine, opt_conv3d_kernel);
    }
}

const opt_operator opt_conv3d = {
    .name = "conv3d",
    .profile = OPT_CONV_PROFILE,
    .hints = OPT_CONV_HINTS " " OPT_DEPTHWISE_HINTS
                            " l1_a=3,8,24,64,4096 l1_b=5,8,24,64,4096 l1_buffers=1,2,2 "
                            "bias_load=whole,tile,vector step=all,tile merge=1,2,2,3,32,32",
    .paths = OPT_CONV_PATHS " " OPT_DEPTHWISE_PATHS
                            " l1_a_tail l1_a_no_tail l1_a_one_tile l1_a_several_tiles "
                            "l1_b_tail l1_b_no_tail l1_b_one_tile l1_b_several_tiles "
                            "l1_preload l1_single step_all step_tile "
                            "bias_whole bias_tile bias_vector merge_none merge_no_tail merge_tail",
    .plan_bytes = sizeof(opt_conv3d_plan),
    .prepare = prepare,
    .run = run,
    .release = release,
};
