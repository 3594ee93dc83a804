#include "opt/pad/plan.h"

#include "opt/tensor.h"

/* In the order of opt_pad_variant. */
static const char *const variants[] = {"narrow", "short", "general", NULL};

enum {
    NARROW_WIDTH = 128, /* the most padded columns of a plane that counts as narrow */
    SHORT_HEIGHT = 16,  /* likewise its rows, to count as short */
    TILE_WIDTH = 4096,
    HOST_TILE = 16384 /* outputs; what further terms are added to stays in the cache */
};

enum { BATCH, CHANNEL, DEPTH, HEIGHT, WIDTH, AXES };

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
    for (int i = 0; i < OPT_PAD_ACROSS; i++) {
        plan.across[i] = read_axis(call, dx, order[i]);
    }
    return plan;
}

static void set_tile(opt_pad_axis *axis, int64_t tile) {
    axis->tile = axis->whole ? axis->size : opt_min(opt_round_up(tile, axis->unit), axis->size);
}

/* Sets the tile, and says whether UB holds both queues and the totals. */
static bool try_tile(opt_pad_plan *plan, const tdp_chip *chip, int64_t rows, int64_t columns) {
    set_tile(&plan->height, rows);
    set_tile(&plan->width, columns);
    int64_t words = (int64_t)chip->size[TDP_UB] / OPT_WORD_BYTES;
    int64_t source =
        opt_size_product(opt_pad_most_staged(&plan->height), opt_pad_most_staged(&plan->width));
    if (source > words) {
        return false;
    }
    int64_t folded = plan->height.tile * opt_round_up(plan->width.tile, plan->width.unit);
    plan->source_bytes = source * OPT_WORD_BYTES;
    plan->folded_bytes = folded * OPT_WORD_BYTES;
    return OPT_PAD_BUFFERS * (source + folded) + folded <= words;
}

/* Takes the variant if its smallest tile fits. That of the general one fits every chip. */
static bool try_variant(opt_pad_plan *plan, const tdp_chip *chip, opt_pad_variant variant) {
    plan->variant = variant;
    plan->width.whole = variant == OPT_PAD_NARROW;
    plan->height.whole = variant == OPT_PAD_SHORT;
    return try_tile(plan, chip, 1, 1);
}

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

/* Rows go first when a tile must shrink, since long rows copy best. */
static void choose_tile(const td_call *call, opt_tuning *tuning, opt_pad_plan *plan) {
    set_tile(&plan->width, opt_hint_size(call, tuning, "tile_w", TILE_WIDTH));
    int64_t columns = plan->width.tile;
    int64_t usual_rows = tuning->host ? opt_ceil_div(HOST_TILE, columns) : plan->height.size;
    int64_t rows = opt_hint_size(call, tuning, "tile_h", usual_rows);
    rows = plan->height.whole ? 1 : opt_min(rows, plan->height.size);
    while (!try_tile(plan, tuning->chip, rows, columns)) {
        if (rows > 1) {
            rows = opt_ceil_div(rows, 2);
        } else {
            columns = opt_ceil_div(columns, 2);
        }
    }
}

void opt_pad_make_plan(const td_call *call, opt_tuning *tuning, opt_pad_plan *plan) {
    *plan = read_shape(call);
    plan->width.lanes = tuning->simd.lanes;
    plan->width.unit = opt_max(TDP_BLOCK / OPT_WORD_BYTES, tuning->simd.lanes);
    plan->sums_in_dx = plan->type == OPT_F32;
    plan->view_dy =
        tuning->host && plan->dy.column == 1 && opt_pad_padded(&plan->width) >= plan->width.lanes;
    plan->view_dx = plan->view_dy || (tuning->host && plan->sums_in_dx);
    plan->height.viewed = plan->width.viewed = plan->view_dy;
    choose_variant(call, tuning, plan);
    choose_tile(call, tuning, plan);
}

int64_t opt_pad_all_tiles(const opt_pad_plan *plan) {
    return plan->across[0].size * plan->across[1].size * plan->across[2].size *
           opt_pad_tiles(&plan->height) * opt_pad_tiles(&plan->width);
}
