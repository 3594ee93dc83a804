/* The plug-in's entry points. The target liblegal.so:NAME runs the variant of that name. */
#include "tests/legal/legal.h"

#include <stdlib.h>

static const legal_variant variants[] = {
    {"forward", "", .order = FORWARD},
    {"reverse", "broadcast=1", .order = REVERSE, .addends_first = true, .multiplies_padding = true,
     .interpolation = SEPARABLE, .coordinates = REGROUPED, .sigmoid = BY_SIGN, .base_two = true,
     .online_tile = 1, .variance = WELFORD, .adds_mask = true},
    {"pairwise", "", .order = PAIRWISE, .interpolation = NESTED, .coordinates = GRID_SAMPLE,
     .sigmoid = BY_TANH, .softmax = RECIPROCAL, .k_splits = 1, .polynomial = true,
     .adds_mask = true, .rounds_p = true, .norm = MEAN_SCALED},
    {"fused", "", .fused = true, .addends_first = true, .interpolation = NESTED,
     .softmax = DIVIDED_LAST, .base_two = true, .online_tile = 16, .scale = IN_EXPONENT,
     .rounds_p = true, .adds_mask = true, .variance = WELFORD, .norm = MEAN_SCALED},
    {"lanes", "broadcast=1", .order = LANES, .lanes = 8, .fused = true, .multiplies_padding = true,
     .coordinates = GRID_SAMPLE, .sigmoid = BY_TANH, .softmax = RECIPROCAL, .k_splits = 3,
     .online_tile = 64, .polynomial = true, .scale = IN_QUERY, .variance = ONE_PASS},
    {"corners", "", .order = LANES, .lanes = 3, .addends_first = true,
     .interpolation = LOOSE_CORNERS, .coordinates = REGROUPED, .sigmoid = BY_SIGN, .k_splits = 6,
     .online_tile = 5, .scale = IN_EXPONENT, .variance = ONE_PASS, .norm = WEIGHTS_SCALED},
    {"stored", "", .order = LANES, .lanes = MAX_LANES, .multiplies_padding = true,
     .samples = STORED_AFTER_MASK, .sigmoid = BY_TANH, .softmax = DIVIDED_LAST, .online_tile = 1,
     .polynomial = true, .rounds_p = true, .variance = ONE_PASS, .norm = MEAN_SCALED},
    {"stored_early", "", .order = REVERSE, .fused = true, .interpolation = NESTED,
     .coordinates = REGROUPED, .samples = STORED_BEFORE_MASK, .softmax = RECIPROCAL,
     .online_tile = 32, .rounds_p = true, .variance = WELFORD, .norm = WEIGHTS_SCALED},
    {"normalised", "coordinates=normalised", .order = PAIRWISE, .fused = true,
     .addends_first = true, .multiplies_padding = true, .coordinates = NORMALISED, .k_splits = 15,
     .scale = IN_EXPONENT, .norm = WEIGHTS_SCALED},
    {"tf32", "operands=tf32", .order = LANES, .lanes = 4, .fused = true, .tf32 = true,
     .interpolation = SEPARABLE},
    {"f16", "operands=f16", .order = LANES, .lanes = 16, .fused = true, .f16 = true,
     .multiplies_padding = true},
};
enum { WAYS = sizeof variants / sizeof *variants };

static const legal_variant *variant_named(const char *name) {
    for (int i = 0; i < WAYS; i++) {
        if (strcmp(variants[i].name, name) == 0) {
            return &variants[i];
        }
    }
    return NULL;
}

td_status tilediff_describe(const td_description *description) {
    const legal_variant *variant = variant_named(description->variant);
    size_t room = description->text_size;
    if (!variant) {
        size_t used = (size_t)snprintf(description->message, room, "the ways are:");
        for (int i = 0; i < WAYS && used < room; i++) {
            used +=
                (size_t)snprintf(description->message + used, room - used, " %s", variants[i].name);
        }
        return TD_FAILED;
    }
    snprintf(description->profile, room,
             "dtype=f32,f16,bf16,i8 layout=contiguous,channels_last,strided accumulate=0,1 "
             "wide_output=0,1 mask_sigmoid=0,1 emit_samples=0,1 softmax=0,1 %s",
             variant->declares);
    return TD_OK;
}

static void compute(legal_job *job) {
    const char *op = job->call->op;
    if (job->a.at) {
        legal_matmul(job);
    } else if (job->q.at) {
        legal_attention(job);
    } else if (strcmp(op, "softmax") == 0) {
        legal_softmax_rows(job);
    } else if (strcmp(op, "layer_norm") == 0 || strcmp(op, "rms_norm") == 0) {
        legal_norm(job);
    } else if (job->dy.at) {
        legal_reflection_pad3d_grad(job);
    } else if (job->value.at) {
        legal_ms_deform_attn(job);
    } else if (job->offset.at) {
        legal_deform_conv2d(job);
    } else {
        legal_conv(job);
    }
}

/* No sum is longer than four corners for each weight, padding's 27 terms, or n, k or d. */
static bool make_room_for_terms(legal_job *job) {
    const DLTensor *w = job->w.tensor, *weights = job->weights.tensor;
    int64_t longest = w         ? legal_count(w) / w->shape[0]
                      : weights ? weights->shape[3] * weights->shape[4]
                                : 27;
    longest +=
        td_param(job->call, "n", 0) + td_param(job->call, "k", 0) + td_param(job->call, "d", 0);
    job->terms.left = calloc((size_t)longest, 4 * sizeof(float));
    job->terms.right = calloc((size_t)longest, 4 * sizeof(float));
    job->weight_indices = calloc((size_t)longest, 4 * sizeof(int64_t));
    job->gains = calloc((size_t)longest, sizeof(float));
    return job->terms.left && job->terms.right && job->weight_indices && job->gains;
}

td_status tilediff_run(const td_call *call) {
    legal_job job = {.call = call, .variant = variant_named(call->variant)};
    const struct {
        const char *name;
        legal_array *array;
        bool is_output;
    } slots[] = {{"x", &job.x, false},
                 {"w", &job.w, false},
                 {"bias", &job.bias, false},
                 {"y0", &job.y0, false},
                 {"offset", &job.offset, false},
                 {"mask", &job.mask, false},
                 {"value", &job.value, false},
                 {"locations", &job.locations, false},
                 {"weights", &job.weights, false},
                 {"dy", &job.dy, false},
                 {"a", &job.a, false},
                 {"b", &job.b, false},
                 {"q", &job.q, false},
                 {"k", &job.k, false},
                 {"v", &job.v, false},
                 {"y", &job.y, true},
                 {"samples", &job.samples, true},
                 {"dx", &job.dx, true}};
    enum { SLOTS = sizeof slots / sizeof *slots };
    bool ok = true;
    for (int i = 0; i < SLOTS; i++) {
        ok = ok && legal_load(slots[i].array, td_tensor(call, slots[i].name), slots[i].is_output);
    }
    ok = ok && make_room_for_terms(&job);
    if (ok) {
        compute(&job);
    }
    for (int i = 0; i < SLOTS; i++) {
        if (ok && slots[i].is_output && slots[i].array->at) {
            legal_store(slots[i].array);
        }
        free(slots[i].array->at);
    }
    free(job.terms.left);
    free(job.terms.right);
    free(job.weight_indices);
    free(job.gains);
    return ok ? TD_OK : td_reply(call, TD_FAILED, "out of memory");
}
