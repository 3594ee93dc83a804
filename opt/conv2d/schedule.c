/* conv2d: its schedule and its entry in the registry. L1 holds the operands of one chunk of K at
 * a time, and opt/conv/block.h takes them from there.
 *
 *     MTE2   patch, weights --+               +- patch, weights --+
 *     MTE1                    +- A B -- A B --+                   +- A B */
#include <stdlib.h>

#include "opt/conv/block.h"
#include "opt/conv/depthwise.h"
#include "opt/operator.h"

typedef struct {
    opt_depthwise_plan depthwise;
    opt_conv_plan product; /* unless `depthwise` is chosen */
} conv2d_plan;

typedef struct {
    tdp_ptr patch, weights;
    tdp_flag vacant;
} l1_buffers;

static void run_chunk(opt_conv_core *s, const l1_buffers *l1, const opt_box *chunk) {
    tdp_core *core = s->ctx.core;
    const opt_conv_plan *plan = s->plan;
    const opt_block *block = &s->block;
    opt_panels all = opt_group_weights(&plan->conv, &plan->weights, s->job->weights, block->group);
    tdp_wait(core, l1->vacant);
    s->patch = opt_load_patch(&s->ctx, l1->patch, &s->job->x, block->group, &block->pixels, chunk);
    s->weights =
        opt_load_panels(&s->ctx, TDP_MTE2, l1->weights, &all, block->channels, chunk->range);
    s->weights_start = chunk->range.start;
    tdp_order(core, TDP_MTE2, TDP_MTE1, "chunk loaded");
    opt_multiply_block(s, chunk->range);
    tdp_set(core, l1->vacant);
}

static l1_buffers open_l1(tdp_core *core, const opt_conv_plan *plan) {
    l1_buffers l1;
    l1.patch = tdp_alloc(core, TDP_L1, "patch", opt_patch_bytes(plan));
    l1.weights = tdp_alloc(core, TDP_L1, "weights",
                           opt_word_bytes(plan->block_n * plan->chunks.full.range.count));
    l1.vacant = tdp_flag_alloc(core, TDP_MTE1, TDP_MTE2, "L1 free");
    tdp_set(core, l1.vacant);
    return l1;
}

static void kernel(tdp_core *core, void *context) {
    opt_a_tile a;
    opt_conv_core s = opt_open_conv_core(core, context, &a);
    l1_buffers l1 = open_l1(core, s.plan);
    for (int64_t i = 0; i < s.share.count && !tdp_failed(core); i++) {
        opt_start_block(&s, opt_find_block(s.plan, s.share.start + i));
        for (int64_t number = 0; number < s.plan->chunks.boxes; number++) {
            opt_box chunk = opt_grid_box(&s.plan->chunks, number);
            run_chunk(&s, &l1, &chunk);
        }
        opt_finish_block(&s);
    }
    tdp_wait(core, l1.vacant);
    tdp_flag_release(core, l1.vacant);
    opt_close_conv_core(&s);
}

/* L1 holds a block's bias, which is no larger than the bias table. The weights of a chunk get half
 * of the rest, and its patch the other half. */
static td_status prepare(const td_call *call, opt_tuning *tuning, void *state) {
    conv2d_plan *plan = state;
    opt_conv conv = opt_read_conv(call);
    td_status status = opt_plan_depthwise(call, tuning, &conv, &plan->depthwise);
    if (plan->depthwise.chosen) {
        return status;
    }
    opt_fit_lanes(tuning, conv.out_channels, &tuning->simd);
    int64_t half_of_bias = conv.bias ? opt_capacity_words(tuning->chip, TDP_BT, 2) : 0;
    opt_conv_limits limits = {.l1_words =
                                  opt_capacity_words(tuning->chip, TDP_L1, 2) - half_of_bias,
                              .bias = conv.bias ? OPT_BIAS_TILE : OPT_BIAS_NONE};
    return opt_plan_conv(call, tuning, &conv, limits, &plan->product);
}

static void release(void *state) {
    conv2d_plan *plan = state;
    free(plan->depthwise.weights.data);
    free(plan->product.weights.data);
}

static void run(const td_call *call, const opt_tuning *tuning, const void *state,
                tdp_machine *machine) {
    const conv2d_plan *plan = state;
    if (plan->depthwise.chosen) {
        opt_run_depthwise(call, tuning, &plan->depthwise, machine);
        return;
    }
    opt_conv_job job = opt_open_conv_job(call, tuning, &plan->product.conv, machine);
    opt_run_conv_plan(call, &job, &plan->product, machine, kernel);
}

const opt_operator opt_conv2d = {
    .name = "conv2d",
    .profile = OPT_CONV_PROFILE,
    .hints = OPT_CONV_HINTS " " OPT_DEPTHWISE_HINTS,
    .paths = OPT_CONV_PATHS " " OPT_DEPTHWISE_PATHS,
    .plan_bytes = sizeof(conv2d_plan),
    .prepare = prepare,
    .run = run,
    .release = release,
};
