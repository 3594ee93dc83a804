#include "opt/conv3d/plan.h"

const char *const opt_bias_routes[] = {"whole", "tile", "vector", NULL};
const char *const opt_conv3d_steps[] = {"all", "tile", NULL};

/* The bias may take this share of L1. */
enum { BIAS_SHARE = 8, FRACTAL_BYTES = 32, FRACTAL_COLUMNS = 16 };

/* lcm(count, unit) / count, for a unit that is a power of two. */
static int64_t copies_to_fill(int64_t count, int64_t unit) {
    int64_t copies = 1;
    while (copies * count % unit != 0) {
        copies *= 2;
    }
    return copies;
}

/* `host` has no fractals to fill, and merges only when asked to. */
static int64_t choose_merged(const td_call *call, opt_tuning *tuning, const opt_conv *conv) {
    int64_t most = opt_hint_size(call, tuning, "merge", tuning->host ? 1 : conv->groups);
    /* Both are powers of two, so the larger is their least common multiple. */
    int64_t for_in = copies_to_fill(conv->in_channels, FRACTAL_BYTES / opt_type_bytes(conv->type));
    int64_t for_out = copies_to_fill(conv->out_channels, FRACTAL_COLUMNS);
    return opt_min(opt_min(conv->groups, most), opt_max(for_in, for_out));
}

/* The first route that works, from the hinted one on. A product starts from the table or from L0C,
 * so with y0 it is V that adds the bias. */
static opt_bias_route choose_bias(const td_call *call, opt_tuning *tuning, const opt_conv *conv) {
    int hint = opt_hint_word(call, tuning, "bias_load", opt_bias_routes);
    if (!conv->bias) {
        return OPT_BIAS_NONE;
    }
    opt_bias_route best = OPT_BIAS_WHOLE;
    if (conv->accumulate || tuning->chip->size[TDP_BT] == 0) {
        best = OPT_BIAS_VECTOR;
    } else if (conv->groups * conv->out_channels > opt_room(tuning->chip, TDP_L1, BIAS_SHARE)) {
        best = OPT_BIAS_TILE;
    }
    return (opt_bias_route)opt_max(hint, best);
}

/* The buffers of both queues are equal shares of what the bias leaves of L1. */
static td_status plan_part(const td_call *call, opt_tuning *tuning, const opt_conv *conv,
                           opt_conv3d_part *part) {
    static const char *const depths[] = {"1", "2", NULL};
    int depth = opt_hint_word(call, tuning, "l1_buffers", depths);
    /* A CPU loads nothing while it multiplies, so there a second buffer only fills the cache. */
    part->l1_buffers = depth >= 0 ? depth + 1 : tuning->host ? 1 : 2;
    part->stepwise = opt_hint_word(call, tuning, "step", opt_conv3d_steps) == 1;
    part->bias = choose_bias(call, tuning, conv);
    int64_t a_wish = opt_hint_size(call, tuning, "l1_a", conv->k);
    int64_t b_wish = opt_hint_size(call, tuning, "l1_b", conv->k);
    int64_t shares = (int64_t)2 * part->l1_buffers * BIAS_SHARE;
    opt_conv_limits limits = {.l1_words = opt_room(tuning->chip, TDP_L1, shares) * (BIAS_SHARE - 1),
                              .chunk_k = a_wish,
                              .bias_table =
                                  part->bias == OPT_BIAS_WHOLE || part->bias == OPT_BIAS_TILE};
    td_status status = opt_plan_conv(call, tuning, conv, limits, &part->tiles);
    int64_t b_room = limits.l1_words / part->tiles.block_n;
    if (b_room > part->tiles.tile_k) {
        b_room = opt_round_down(b_room, part->tiles.tile_k);
    }
    part->b_chunk = opt_min(opt_min(b_wish, conv->k), b_room);
    return status;
}

td_status opt_plan_conv3d(const td_call *call, opt_tuning *tuning, opt_conv3d_plan *plan) {
    opt_conv conv = opt_read_conv(call);
    plan->merged = choose_merged(call, tuning, &conv);
    opt_range full = {0, opt_round_down(conv.groups, plan->merged)};
    opt_range tail = {full.count, conv.groups - full.count};
    plan->part_count = tail.count ? 2 : 1;
    opt_conv wide = opt_merge_groups(&conv, full, plan->merged);
    td_status status = plan_part(call, tuning, &wide, &plan->parts[0]);
    if (status != TD_OK || !tail.count) {
        return status;
    }
    opt_conv last = opt_merge_groups(&conv, tail, tail.count);
    return plan_part(call, tuning, &last, &plan->parts[1]);
}
