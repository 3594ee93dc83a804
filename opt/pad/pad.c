/* reflection_pad3d_grad's entry in the registry. */
#include "opt/operator.h"
#include "opt/pad/schedule.h"
#include "opt/tensor.h"

static td_status prepare(const td_call *call, opt_tuning *tuning, void *plan) {
    opt_pad_make_plan(call, tuning, plan);
    return TD_OK;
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

/* Three where the reflections meet on an inner position. */
static int most_terms(const opt_pad_axis *axis) {
    if (axis->before + axis->after == 0) {
        return 1;
    }
    bool meet = opt_max(1, axis->size - 1 - axis->after) <= opt_min(axis->before, axis->size - 2);
    return meet ? 3 : 2;
}

static void mark_terms(const td_call *call, const opt_pad_plan *plan) {
    static const char *const counts[] = {"one_term", "two_terms", "three_terms", "more_terms"};
    int terms = 1;
    for (int axis = 0; axis < OPT_PAD_ACROSS; axis++) {
        terms *= most_terms(&plan->across[axis]);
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
    opt_mark(call, "dy", plan->view_dy ? "viewed" : "copied");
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
