/* reflection_pad3d_grad: its plan and its entry in the registry. */
#include "opt/pad/pad.h"

#include "opt/operator.h"
#include "opt/tensor.h"

/* In the order of opt_pad_variant. */
static const char *const variants[] = {"narrow", "short", "general", NULL};

enum {
    NARROW_WIDTH = 128, /* the most padded columns of a plane that counts as narrow */
    SHORT_HEIGHT = 16,  /* the most padded rows of a plane that counts as short */
    TILE_WIDTH = 4096,
    /* outputs in a tile on `host`, few enough for the sums to stay in cache */
    HOST_TILE = 16384
};

enum { BATCH, CHANNEL, DEPTH, HEIGHT, WIDTH, AXES };

/* Sorts the axes into dx's memory order, contiguous or channels-last, with those of size 1
 * first. */
static void order_axes(const DLTensor *dx, int order[AXES]) {
    static const int in_memory[2][AXES] = {{BATCH, CHANNEL, DEPTH, HEIGHT, WIDTH},
                                           {BATCH, DEPTH, HEIGHT, WIDTH, CHANNEL}};
    const int *axes = in_memory[dx->strides[WIDTH] != 1];
    int units = 0;
    int place = AXES;
    for (int i = AXES - 1; i >= 0; i--) {
        order[dx->shape[axes[i]] == 1 ? units++ : --place] = axes[i];
    }
}

static opt_pad_strides strides_of(const DLTensor *tensor, const int order[AXES]) {
    const int64_t *strides = tensor->strides;
    return (opt_pad_strides){{strides[order[0]], strides[order[1]], strides[order[2]]},
                             strides[order[3]],
                             strides[order[4]]};
}

static opt_pad_axis read_axis(const td_call *call, const DLTensor *dx, int axis) {
    opt_pad_axis read = {.size = dx->shape[axis], .tile = 1, .unit = 1, .lanes = 1};
    if (axis >= DEPTH) {
        read.before = td_param(call, "pad_begin", axis - DEPTH);
        read.after = td_param(call, "pad_end", axis - DEPTH);
    }
    return read;
}

static opt_pad_plan read_shape(const td_call *call) {
    const DLTensor *dx = td_tensor(call, "dx");
    int order[AXES];
    order_axes(dx, order);
    opt_pad_plan plan = {.type = opt_tensor_type(dx),
                         .channels_in_columns = order[4] == CHANNEL,
                         .height = read_axis(call, dx, order[3]),
                         .width = read_axis(call, dx, order[4]),
                         .dy = strides_of(td_tensor(call, "dy"), order),
                         .dx = strides_of(dx, order)};
    for (int i = 0; i < OPT_PAD_OUTER_AXES; i++) {
        plan.outer[i] = read_axis(call, dx, order[i]);
    }
    return plan;
}

static void set_tile(opt_pad_axis *axis, int64_t tile) {
    axis->tile = axis->whole ? axis->size : opt_min(opt_round_up(tile, axis->unit), axis->size);
}

/* Sets the tile size, and returns whether UB holds the two queues and the buffer of totals. */
static bool try_tile(opt_pad_plan *plan, const tdp_chip *chip, int64_t rows, int64_t columns) {
    set_tile(&plan->height, rows);
    set_tile(&plan->width, columns);
    int64_t room = (int64_t)chip->size[TDP_UB];
    int64_t source =
        opt_size_product(opt_pad_max_staged(&plan->height), opt_pad_max_staged(&plan->width));
    if (source > room) {
        return false;
    }
    int64_t folded = plan->height.tile * opt_round_up(plan->width.tile, plan->width.unit);
    plan->source_bytes = source * opt_type_bytes(plan->type);
    plan->folded_bytes = folded * OPT_WORD_BYTES;
    return OPT_PAD_BUFFERS * (plan->source_bytes + plan->folded_bytes) + plan->folded_bytes <= room;
}

/* Selects a variant, and returns whether its smallest tile fits. The general one fits every
 * chip. */
static bool try_variant(opt_pad_plan *plan, const tdp_chip *chip, opt_pad_variant variant) {
    plan->variant = variant;
    plan->width.whole = variant == OPT_PAD_NARROW;
    plan->height.whole = variant == OPT_PAD_SHORT;
    return try_tile(plan, chip, 1, 1);
}

/* Takes the hinted variant if it fits, and otherwise the first that suits the plane's shape. */
static void choose_variant(const td_call *call, opt_tuning *tuning, opt_pad_plan *plan) {
    const tdp_chip *chip = tuning->chip;
    int asked = opt_hint_word(call, tuning, "variant", variants);
    if (asked >= 0) {
        if (try_variant(plan, chip, (opt_pad_variant)asked)) {
            return;
        }
        opt_ignore_hint(call, tuning, "variant", "its smallest tile does not fit UB");
    }
    if (opt_pad_padded(&plan->width) <= NARROW_WIDTH && try_variant(plan, chip, OPT_PAD_NARROW)) {
        return;
    }
    if (opt_pad_padded(&plan->height) <= SHORT_HEIGHT && try_variant(plan, chip, OPT_PAD_SHORT)) {
        return;
    }
    try_variant(plan, chip, OPT_PAD_GENERAL);
}

/* Halves the tile until it fits. Rows are given up before columns, because long rows copy
 * fastest. */
static void choose_tile(const td_call *call, opt_tuning *tuning, opt_pad_plan *plan) {
    set_tile(&plan->width, opt_hint_size(call, tuning, "tile_w", TILE_WIDTH));
    int64_t columns = plan->width.tile;
    int64_t default_rows = tuning->host ? opt_ceil_div(HOST_TILE, columns) : plan->height.size;
    int64_t rows = opt_hint_size(call, tuning, "tile_h", default_rows);
    rows = plan->height.whole ? 1 : opt_min(rows, plan->height.size);
    while (!try_tile(plan, tuning->chip, rows, columns)) {
        if (rows > 1) {
            rows = opt_ceil_div(rows, 2);
        } else {
            columns = opt_ceil_div(columns, 2);
        }
    }
}

static td_status prepare(const td_call *call, opt_tuning *tuning, void *state) {
    opt_pad_plan *plan = state;
    *plan = read_shape(call);
    plan->width.lanes = tuning->simd.lanes;
    plan->width.unit = opt_max(TDP_BLOCK / opt_type_bytes(plan->type), tuning->simd.lanes);
    plan->sums_in_dx = plan->type == OPT_F32;
    plan->dy_in_place =
        tuning->host && plan->dy.column == 1 && opt_pad_padded(&plan->width) >= plan->width.lanes;
    plan->height.in_place = plan->width.in_place = plan->dy_in_place;
    choose_variant(call, tuning, plan);
    choose_tile(call, tuning, plan);
    return TD_OK;
}

int64_t opt_pad_all_tiles(const opt_pad_plan *plan) {
    return plan->outer[0].size * plan->outer[1].size * plan->outer[2].size *
           opt_pad_tiles(&plan->height) * opt_pad_tiles(&plan->width);
}

static void mark_tiles(const td_call *call, const char *prefix, const opt_pad_axis *axis) {
    int64_t tiles = opt_pad_tiles(axis);
    if (tiles == 1) {
        opt_mark(call, prefix, "one_tile");
        return;
    }
    opt_mark_tail(call, prefix, axis->size % axis->tile != 0);
    opt_mark(call, prefix, tiles > 2 ? "middle" : "no_middle");
}

/* The most terms that any output has on this axis. It is three if both reflections reach one
 * output. */
static int max_terms(const opt_pad_axis *axis) {
    if (axis->before + axis->after == 0) {
        return 1;
    }
    bool meet = opt_max(1, axis->size - 1 - axis->after) <= opt_min(axis->before, axis->size - 2);
    return meet ? 3 : 2;
}

static void mark_terms(const td_call *call, const opt_pad_plan *plan) {
    static const char *const counts[] = {"one_term", "two_terms", "three_terms", "more_terms"};
    int terms = 1;
    for (int axis = 0; axis < OPT_PAD_OUTER_AXES; axis++) {
        terms *= max_terms(&plan->outer[axis]);
    }
    opt_mark(call, "depth", counts[opt_min(terms, 4) - 1]);
    if (terms > 1) {
        opt_mark(call, "sums", plan->sums_in_dx ? "in_dx" : "in_workspace");
    }
}

static void mark_paths(const td_call *call, const opt_pad_plan *plan) {
    if (plan->variant == OPT_PAD_NARROW) {
        mark_tiles(call, "narrow", &plan->height);
    } else if (plan->variant == OPT_PAD_SHORT) {
        mark_tiles(call, "short", &plan->width);
    } else {
        mark_tiles(call, "general_h", &plan->height);
        mark_tiles(call, "general_w", &plan->width);
    }
    mark_terms(call, plan);
    opt_mark(call, "channels", plan->channels_in_columns ? "in_columns" : "not_in_columns");
    opt_mark(call, "dy", plan->dy_in_place ? "viewed" : "copied");
}

static void run(const td_call *call, const opt_tuning *tuning, const void *state,
                tdp_machine *machine) {
    const opt_pad_plan *plan = state;
    int cores = (int)opt_min(tuning->cores, opt_pad_all_tiles(plan));
    opt_pad_job job = {.plan = plan, .tuning = tuning};
    job.dy = opt_global(machine, call, "dy", TDP_INPUT);
    job.dx = opt_global(machine, call, "dx", TDP_OUTPUT);
    if (!plan->sums_in_dx) {
        job.sums = tdp_workspace(machine, "partial sums", (size_t)(cores * plan->folded_bytes));
    }
    mark_paths(call, plan);
    tdp_run_phase(machine, cores, opt_pad_kernel, &job);
}

const opt_operator opt_reflection_pad3d_grad = {
    .name = "reflection_pad3d_grad",
    .profile = "dtype=f32,f16,bf16 layout=contiguous,channels_last,strided",
    .hints = "variant=narrow,short,general tile_h=1,2,3,4,16,256 tile_w=8,8,16,24,64,1024",
    .paths = "narrow_one_tile narrow_tail narrow_no_tail narrow_middle narrow_no_middle "
             "short_one_tile short_tail short_no_tail short_middle short_no_middle "
             "general_h_one_tile general_h_tail general_h_no_tail general_h_middle "
             "general_h_no_middle general_w_one_tile general_w_tail general_w_no_tail "
             "general_w_middle general_w_no_middle "
             "depth_one_term depth_two_terms depth_three_terms depth_more_terms "
             "sums_in_dx sums_in_workspace channels_in_columns channels_not_in_columns "
             "dy_viewed dy_copied",
    .plan_bytes = sizeof(opt_pad_plan),
    .prepare = prepare,
    .run = run,
};
