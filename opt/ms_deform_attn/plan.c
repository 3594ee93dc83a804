#include "opt/ms_deform_attn/plan.h"

#include "opt/tensor.h"

const char *const opt_attn_sources[] = {"direct", "packed", NULL};

enum {
    USUAL_POINTS = 256,
    USUAL_STAGING_WORDS = 2048,
    /* A point takes 13 words of UB and its row 2, so the points get under half of it. The sums,
     * the staging queue and each half of the corners' queue get an eighth. */
    UB_BYTES_PER_POINT = 128,
    UB_PARTS = 8,
    /* Packing pays once a core reads each pixel this often. */
    READS_TO_PACK = 8
};

/* False if pixel numbers do not fit a signed lane. */
static bool read_levels(const td_call *call, int count, opt_attn_plan *plan) {
    for (int level = 0; level < count; level++) {
        int64_t height = td_param(call, "level_heights", level);
        int64_t width = td_param(call, "level_widths", level);
        if (opt_size_product(height, width) > INT32_MAX - plan->pixels) {
            return false;
        }
        plan->levels[level] =
            (opt_attn_level){(uint32_t)height, (uint32_t)width, (uint32_t)plan->pixels};
        plan->pixels += height * width;
    }
    return true;
}

static void read_shape(const td_call *call, int levels, opt_attn_plan *plan) {
    plan->type = opt_tensor_type(td_tensor(call, "value"));
    plan->batch = td_param(call, "batch", 0);
    plan->queries = td_param(call, "queries", 0);
    plan->heads = td_param(call, "heads", 0);
    plan->head_dim = td_param(call, "head_dim", 0);
    plan->points = td_param(call, "points", 0);
    plan->softmax = td_param(call, "softmax", 0);
    plan->rows = plan->batch * plan->queries;
    plan->row_points = levels * plan->points;
}

/* The hint, or else the usual size, within the limit. */
static int64_t wish(const td_call *call, opt_tuning *tuning, const char *name, int64_t usual,
                    int64_t limit) {
    return opt_min(opt_hint_size(call, tuning, name, usual), limit);
}

static void choose_tiles(const td_call *call, opt_tuning *tuning, opt_attn_plan *plan) {
    int64_t ub = (int64_t)tuning->chip->size[TDP_UB];
    int64_t part = ub / UB_PARTS / OPT_WORD_BYTES;

    int64_t limit = opt_min(part / 2 / OPT_CORNERS, OPT_ATTN_MAX_CHANNELS);
    int64_t channels = wish(call, tuning, "tile_channels", limit, opt_min(limit, plan->head_dim));
    plan->slab_channels = opt_round_up(channels, tuning->simd.lanes);
    int64_t pixels = part / plan->slab_channels;

    limit = opt_min(ub / UB_BYTES_PER_POINT, OPT_ATTN_MAX_POINTS);
    int64_t points = wish(call, tuning, "tile_points", USUAL_POINTS, limit);
    plan->chunk_points = opt_min(points, plan->row_points);
    plan->tile_rows = opt_min(points / plan->chunk_points, opt_min(pixels, plan->rows));
    points = plan->tile_rows * plan->chunk_points;
    plan->plane = opt_round_up(points, OPT_MAX_LANES);

    limit = opt_min(pixels / OPT_CORNERS, points);
    plan->step_points = wish(call, tuning, "step_points", limit, limit);
    plan->staging_pixels = opt_min(part / 2, USUAL_STAGING_WORDS) / plan->slab_channels;
}

static void share_work(const td_call *call, opt_tuning *tuning, opt_attn_plan *plan) {
    plan->slabs_per_head = opt_ceil_div(plan->head_dim, plan->slab_channels);
    plan->tiles_per_slab = opt_ceil_div(plan->rows, plan->tile_rows);
    int64_t slabs = plan->heads * plan->slabs_per_head;
    plan->cores = (int)opt_min(tuning->cores, slabs * plan->tiles_per_slab);

    int64_t reads = plan->queries * plan->row_points * OPT_CORNERS;
    bool pays = reads / opt_ceil_div(plan->cores, slabs) >= READS_TO_PACK * plan->pixels;
    int source = opt_hint_word(call, tuning, "source", opt_attn_sources);
    plan->packed = source < 0 ? tuning->host && pays : source == 1;
}

td_status opt_attn_make_plan(const td_call *call, opt_tuning *tuning, opt_attn_plan *plan) {
    int levels = td_param_count(call, "level_heights");
    if (levels > OPT_ATTN_MAX_LEVELS || !read_levels(call, levels, plan)) {
        return td_reply(call, TD_UNSUPPORTED,
                        "opt takes at most 32 levels, with fewer than 2^31 pixels in all");
    }
    read_shape(call, levels, plan);
    choose_tiles(call, tuning, plan);
    share_work(call, tuning, plan);
    return TD_OK;
}

int64_t opt_attn_slab_bytes(const opt_attn_plan *plan) {
    int64_t pixel_bytes = plan->slab_channels * opt_type_bytes(plan->type);
    return opt_round_up(plan->batch * plan->pixels * pixel_bytes, OPT_CACHE_LINE);
}
