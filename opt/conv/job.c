#include "opt/conv/job.h"

static opt_image add_image(tdp_machine *machine, const td_call *call, const opt_conv *conv,
                           const char *name, tdp_role role, const int64_t extent[OPT_AXES]) {
    tdp_ptr origin = opt_global(machine, call, name, role);
    return opt_activations(conv, td_tensor(call, name), origin, extent);
}

opt_conv_job opt_open_conv_job(const td_call *call, const opt_tuning *tuning, const opt_conv *conv,
                               tdp_machine *machine) {
    opt_conv_job job = {.tuning = tuning};
    job.x = add_image(machine, call, conv, "x", TDP_INPUT, conv->size);
    job.y = add_image(machine, call, conv, "y", TDP_OUTPUT, conv->out);
    if (conv->bias) {
        tdp_ptr origin = opt_global(machine, call, "bias", TDP_INPUT);
        job.bias = opt_bias_image(td_tensor(call, "bias"), origin);
    }
    if (conv->accumulate) {
        job.y0 = add_image(machine, call, conv, "y0", TDP_INPUT, conv->out);
    }
    return job;
}

/* Whether the first K tile does, at least. */
static bool skips_padding(const opt_conv_plan *plan) {
    const opt_conv *conv = &plan->conv;
    opt_range first = {0, opt_min(plan->tile_k, plan->chunks.full.range.count)};
    return opt_volume(opt_live_outputs(conv, first).count) < conv->m;
}

static void mark_host_paths(const td_call *call, const opt_conv_plan *plan) {
    if (skips_padding(plan)) {
        td_mark_path(call, "padding_skipped");
    }
    if (plan->channel_shares > 1) {
        td_mark_path(call, "cores_split_channels");
    }
    if (plan->evened) {
        td_mark_path(call, "cores_evened");
    }
}

static void mark_paths(const td_call *call, const opt_conv_plan *plan) {
    const opt_conv *conv = &plan->conv;
    opt_mark(call, "schedule", opt_conv_schedules[!plan->n_outer + 2 * (plan->buffers == 1)]);
    opt_mark(call, "im2col", opt_im2col_forms[plan->im2col]);
    if (conv->bias) {
        td_mark_path(call, "start_bias");
    }
    if (conv->accumulate) {
        td_mark_path(call, "start_y0");
    }
    if (!conv->bias && !conv->accumulate) {
        td_mark_path(call, "start_zero");
    }
    opt_mark_axis(call, "m", conv->m, plan->pixel_blocks.full.range.count, plan->tile_m);
    opt_mark_axis(call, "n", conv->out_channels, plan->block_n, plan->tile_n);
    opt_mark_axis(call, "k", conv->k, plan->chunks.full.range.count, plan->tile_k);
}

void opt_assign_plan(const td_call *call, opt_conv_job *job, const opt_conv_plan *plan,
                     tdp_machine *machine) {
    job->plan = plan;
    job->weights = tdp_global(machine, "packed weights", plan->weights.data,
                              (size_t)plan->weights.bytes, TDP_INPUT);
    job->cores = (int)opt_min(job->tuning->cores, opt_count_blocks(plan));
    mark_paths(call, plan);
    if (job->tuning->host) {
        mark_host_paths(call, plan);
    }
}
