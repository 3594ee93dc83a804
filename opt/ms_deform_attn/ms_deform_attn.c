/* ms_deform_attn: its plan and its entry in the registry. */
#include "opt/ms_deform_attn/ms_deform_attn.h"

#include "opt/operator.h"
#include "opt/tensor.h"

/* The values of the hint `source`. */
static const char *const opt_attn_sources[] = {"direct", "packed", NULL};

enum {
    DEFAULT_POINTS = 256,
    DEFAULT_STAGING_WORDS = 2048,
    /* A point takes 13 words of UB and its row at most 2 more, 60 bytes in all. So with one
     * point for each 128 bytes, the points use under half of UB. The sums, the staging queue and
     * each of the two corner buffers get an eighth. With a type of 16 bits, those two queues
     * take half as much, which leaves room for the unconverted points and the rounded sums. */
    UB_BYTES_PER_POINT = 128,
    UB_PARTS = 8,
    /* Packing a slab is worth its cost once a core reads each pixel this often on average. */
    READS_TO_PACK = 8
};

/* Reads the levels' sizes. Returns false if a pixel index would not fit in 32 signed bits. */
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

/* Returns the hint, or `default_value` without one, capped at `limit`. */
static int64_t capped_hint(const td_call *call, opt_tuning *tuning, const char *name,
                           int64_t default_value, int64_t limit) {
    return opt_min(opt_hint_size(call, tuning, name, default_value), limit);
}

/* Chooses the slab's channels first, so that a corner buffer holds at least two points. The
 * points of a tile follow, in whole rows where a row fits, and then the points of one step. */
static void choose_tiles(const td_call *call, opt_tuning *tuning, opt_attn_plan *plan) {
    int64_t ub = (int64_t)tuning->chip->size[TDP_UB];
    int64_t part = ub / UB_PARTS / OPT_WORD_BYTES;

    int64_t limit = opt_min(part / 2 / OPT_CORNERS, OPT_ATTN_MAX_CHANNELS);
    int64_t channels =
        capped_hint(call, tuning, "tile_channels", limit, opt_min(limit, plan->head_dim));
    plan->slab_channels = opt_round_up(channels, tuning->simd.lanes);
    int64_t pixels = part / plan->slab_channels;

    limit = opt_min(ub / UB_BYTES_PER_POINT, OPT_ATTN_MAX_POINTS);
    int64_t points = capped_hint(call, tuning, "tile_points", DEFAULT_POINTS, limit);
    plan->chunk_points = opt_min(points, plan->row_points);
    plan->tile_rows = opt_min(points / plan->chunk_points, opt_min(pixels, plan->rows));
    points = plan->tile_rows * plan->chunk_points;
    plan->plane = opt_round_up(points, OPT_MAX_LANES);

    limit = opt_min(pixels / OPT_CORNERS, points);
    plan->step_points = capped_hint(call, tuning, "step_points", limit, limit);
    plan->staging_pixels = opt_min(part / 2, DEFAULT_STAGING_WORDS) / plan->slab_channels;
}

/* Counts the tiles that the cores share, and decides whether each core packs its slab first. */
static void share_work(const td_call *call, opt_tuning *tuning, opt_attn_plan *plan) {
    plan->slabs_per_head = opt_ceil_div(plan->head_dim, plan->slab_channels);
    plan->tiles_per_slab = opt_ceil_div(plan->rows, plan->tile_rows);
    int64_t slabs = plan->heads * plan->slabs_per_head;
    plan->cores = (int)opt_min(tuning->cores, slabs * plan->tiles_per_slab);

    int64_t reads = plan->queries * plan->row_points * OPT_CORNERS;
    bool worth_packing = reads / opt_ceil_div(plan->cores, slabs) >= READS_TO_PACK * plan->pixels;
    int source = opt_hint_word(call, tuning, "source", opt_attn_sources);
    plan->packed = source < 0 ? tuning->host && worth_packing : source == 1;
}

static td_status prepare(const td_call *call, opt_tuning *tuning, void *state) {
    opt_attn_plan *plan = state;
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

/* Whether some vector holds points of two images. The position of an image boundary within its
 * tile is periodic, so checking tile_rows boundaries is enough. */
static bool vector_crosses_images(const opt_attn_plan *plan, int64_t lanes) {
    for (int64_t image = 1; image < opt_min(plan->batch, plan->tile_rows); image++) {
        if (image * plan->queries % plan->tile_rows * plan->chunk_points % lanes) {
            return true;
        }
    }
    return false;
}

static void mark_paths(const td_call *call, const opt_attn_plan *plan, int64_t lanes) {
    int64_t points = plan->tile_rows * plan->chunk_points;
    opt_mark(call, "source", opt_attn_sources[plan->packed]);
    opt_mark(call, "weights", plan->softmax ? "softmax" : "given");
    opt_mark_tail(call, "vector", points % lanes != 0);
    opt_mark(call, "vector", vector_crosses_images(plan, lanes) ? "across_images" : "in_one_image");
    opt_mark_axis(call, "rows", plan->rows, plan->rows, plan->tile_rows);
    opt_mark_axis(call, "points", plan->row_points, plan->row_points, plan->chunk_points);
    opt_mark_axis(call, "channels", plan->head_dim, plan->head_dim, plan->slab_channels);
    opt_mark_axis(call, "gather", points, points, plan->step_points);
}

static opt_attn_tensor add_input(tdp_machine *machine, const td_call *call, const char *name) {
    return (opt_attn_tensor){opt_global(machine, call, name, TDP_INPUT),
                             td_tensor(call, name)->strides};
}

static void run(const td_call *call, const opt_tuning *tuning, const void *state,
                tdp_machine *machine) {
    const opt_attn_plan *plan = state;
    opt_attn_job job = {.plan = plan, .tuning = tuning};
    job.value = add_input(machine, call, "value");
    job.locations = add_input(machine, call, "locations");
    job.weights = add_input(machine, call, "weights");
    job.y = opt_global(machine, call, "y", TDP_OUTPUT);
    if (plan->packed) {
        int64_t bytes = opt_size_product(plan->cores, opt_attn_slab_bytes(plan));
        job.workspace = tdp_workspace(machine, "packed slabs", (size_t)bytes);
    }
    mark_paths(call, plan, tuning->simd.lanes);
    tdp_run_phase(machine, plan->cores, opt_attn_kernel, &job);
}

const opt_operator opt_ms_deform_attn = {
    .name = "ms_deform_attn",
    .profile = "dtype=f32,f16,bf16 layout=contiguous,strided softmax=0,1",
    .hints = "source=direct,packed tile_points=3,16,24,64,512 tile_channels=8,16,64,256 "
             "step_points=1,3,8,64,512",
    .paths = "source_direct source_packed weights_given weights_softmax "
             "vector_tail vector_no_tail vector_across_images vector_in_one_image "
             "rows_tail rows_no_tail rows_one_tile rows_several_tiles "
             "points_tail points_no_tail points_one_tile points_several_tiles "
             "channels_tail channels_no_tail channels_one_tile channels_several_tiles "
             "gather_tail gather_no_tail gather_one_tile gather_several_tiles",
    .plan_bytes = sizeof(opt_attn_plan),
    .prepare = prepare,
    .run = run,
};
