/* The pipeline program of ms_deform_attn. For each chunk, V computes ("corner indices") the corners
 * of the points. MTE2 then gathers corners into buffers 0 and 1 in turn, while V adds the other
 * buffer to the sums. Time runs to the right:
 *
 *     MTE2   points --+         +- gather 0 -+- gather 1 -+- gather 0 -+
 *     V               +- place -+            +- add 0 ----+- add 1 ----+- add 0 -+
 *     MTE3                                                                       +- y
 *
 * The event "points placed" also frees the locations and attention weights for the next load.
 * The last gather's event frees the corner indices. */
#include "opt/ms_deform_attn/ms_deform_attn.h"

typedef struct {
    tdp_queue corners, staging;
    tdp_flag sums_free;
    opt_attn_step steps[2];
    int64_t levels_chunk; /* the start of the chunk whose levels are in UB */
} pipeline;

/* Copies the slab to this core's workspace, where its pixels are dense whole vectors. */
static void pack_slab(opt_attn_state *s, pipeline *p) {
    const opt_attn_plan *plan = s->plan;
    tdp_ptr origin = tdp_offset(s->job->workspace, s->core->index * opt_attn_slab_bytes(plan));
    opt_attn_slab packed = {origin, plan->pixels * s->width, s->width, 1, s->width};
    for (int64_t image = 0; image < plan->batch; image++) {
        for (int64_t pixel = 0; pixel < plan->pixels; pixel += plan->staging_pixels) {
            opt_range pixels = opt_tile_at(pixel, plan->staging_pixels, plan->pixels);
            opt_attn_load_pixels(s, tdp_queue_alloc(s->core, &p->staging), image, pixels, TDP_HERE);
            tdp_enqueue(s->core, &p->staging);
            tdp_ptr staged = tdp_dequeue(s->core, &p->staging);
            opt_attn_store_pixels(s, &packed, staged, image, pixels, TDP_HERE);
            tdp_queue_free(s->core, &p->staging);
        }
    }
    tdp_order(s->core, TDP_MTE3, TDP_MTE2, "slab packed");
    s->slab = packed;
}

static void take_slab(opt_attn_state *s, pipeline *p, int64_t slab) {
    const opt_attn_plan *plan = s->plan;
    const int64_t *strides = s->job->value.strides;
    s->head = slab / plan->slabs_per_head;
    s->channels = opt_tile_at(slab % plan->slabs_per_head * plan->slab_channels,
                              plan->slab_channels, plan->head_dim);
    s->width = opt_round_up(s->channels.count, s->simd->lanes);
    int64_t first = s->head * strides[2] + s->channels.start * strides[3];
    s->slab = (opt_attn_slab){opt_attn_element(s, s->job->value.origin, first), strides[0],
                              strides[1], strides[3], s->channels.count};
    if (plan->packed) {
        pack_slab(s, p);
    }
}

static void find_largest_logits(opt_attn_state *s) {
    for (int64_t start = 0; start < s->plan->row_points; start += s->plan->chunk_points) {
        s->chunk = opt_tile_at(start, s->plan->chunk_points, s->plan->row_points);
        opt_attn_load_weights(s, TDP_HERE);
        tdp_order(s->core, TDP_MTE2, TDP_V, "logits loaded");
        opt_attn_widen_weights(s, TDP_HERE);
        tdp_barrier(s->core, TDP_V);
        opt_attn_find_largest(s, TDP_HERE);
        tdp_barrier(s->core, TDP_V);
        tdp_order(s->core, TDP_V, TDP_MTE2, "logits read");
    }
}

static void place_points(const opt_attn_state *s, pipeline *p) {
    opt_attn_load_locations(s, TDP_HERE);
    opt_attn_load_weights(s, TDP_HERE);
    if (p->levels_chunk != s->chunk.start) {
        p->levels_chunk = s->chunk.start;
        opt_attn_fill_levels(s, TDP_HERE);
    }
    tdp_order(s->core, TDP_MTE2, TDP_V, "points loaded");
    opt_attn_widen_locations(s, TDP_HERE);
    opt_attn_widen_weights(s, TDP_HERE);
    tdp_barrier(s->core, TDP_V);
    if (s->plan->softmax) {
        opt_attn_exponentiate(s, TDP_HERE);
        tdp_barrier(s->core, TDP_V);
    }
    opt_attn_place(s, TDP_HERE);
    tdp_barrier(s->core, TDP_V);
    tdp_order(s->core, TDP_V, TDP_MTE2, "points placed");
}

static void gather(const opt_attn_state *s, pipeline *p, int64_t step) {
    int64_t size = s->plan->step_points;
    opt_range points = opt_tile_at(step * size, size, opt_attn_point_count(s));
    tdp_ptr buffer = tdp_queue_alloc(s->core, &p->corners);
    opt_attn_gather(s, &p->steps[step % 2], buffer, points, TDP_HERE);
    tdp_enqueue(s->core, &p->corners);
}

static void accumulate(const opt_attn_state *s, pipeline *p, int64_t step) {
    tdp_ptr buffer = tdp_dequeue(s->core, &p->corners);
    opt_attn_accumulate(s, &p->steps[step % 2], buffer, TDP_HERE);
    tdp_barrier(s->core, TDP_V);
    tdp_queue_free(s->core, &p->corners);
}

/* Gathers one step ahead, so that each gather overlaps the previous step's additions. */
static void sum_points(const opt_attn_state *s, pipeline *p) {
    int64_t steps = opt_ceil_div(opt_attn_point_count(s), s->plan->step_points);
    gather(s, p, 0);
    for (int64_t step = 0; step < steps; step++) {
        if (step + 1 < steps) {
            gather(s, p, step + 1);
        }
        accumulate(s, p, step);
    }
}

static void run_tile(opt_attn_state *s, pipeline *p) {
    const opt_attn_plan *plan = s->plan;
    if (plan->softmax) {
        find_largest_logits(s);
    }
    for (int64_t start = 0; start < plan->row_points; start += plan->chunk_points) {
        s->chunk = opt_tile_at(start, plan->chunk_points, plan->row_points);
        place_points(s, p);
        if (start == 0) {
            tdp_wait(s->core, p->sums_free);
        }
        sum_points(s, p);
    }
    if (plan->softmax) {
        opt_attn_normalise(s, TDP_HERE);
        tdp_barrier(s->core, TDP_V);
    }
    if (plan->type != OPT_F32) {
        opt_attn_round_sums(s, TDP_HERE);
        tdp_barrier(s->core, TDP_V);
    }
    tdp_order(s->core, TDP_V, TDP_MTE3, "sums complete");
    opt_attn_store_sums(s, TDP_HERE);
    tdp_set(s->core, p->sums_free);
}

/* A buffer for `count` elements of the tensors' type. For f32, that is `words` itself. */
static tdp_ptr open_unconverted(const opt_attn_state *s, const char *name, tdp_ptr words,
                                int64_t count) {
    size_t bytes = (size_t)(count * opt_type_bytes(s->plan->type));
    return s->plan->type == OPT_F32 ? words : tdp_alloc(s->core, TDP_UB, name, bytes);
}

static void open_buffers(opt_attn_state *s, pipeline *p) {
    const opt_attn_plan *plan = s->plan;
    tdp_core *core = s->core;
    size_t plane = opt_word_bytes(plan->plane);
    size_t pixel = (size_t)(plan->slab_channels * opt_type_bytes(plan->type));
    int64_t outputs = plan->tile_rows * plan->slab_channels;
    s->locations = tdp_alloc(core, TDP_UB, "locations", 2 * plane);
    s->attn_weights = tdp_alloc(core, TDP_UB, "attention weights", plane);
    s->levels = tdp_alloc(core, TDP_UB, "levels", 3 * plane);
    s->corner_indices = tdp_alloc(core, TDP_UB, "corner indices", 3 * plane);
    s->weights = tdp_alloc(core, TDP_UB, "corner weights", OPT_CORNERS * plane);
    s->largest = tdp_alloc(core, TDP_UB, "largest logits", opt_word_bytes(plan->tile_rows));
    s->totals = tdp_alloc(core, TDP_UB, "totals", opt_word_bytes(plan->tile_rows));
    s->sums = tdp_alloc(core, TDP_UB, "sums", opt_word_bytes(outputs));
    s->loaded_locations = open_unconverted(s, "loaded locations", s->locations, 2 * plan->plane);
    s->loaded_weights = open_unconverted(s, "loaded weights", s->attn_weights, plan->plane);
    s->rounded_sums = open_unconverted(s, "rounded sums", s->sums, outputs);
    size_t step = plan->step_points * OPT_CORNERS * pixel;
    p->corners = tdp_queue_open(core, TDP_UB, "corners", step, 2, TDP_MTE2, TDP_V);
    size_t staged = plan->staging_pixels * pixel;
    p->staging = tdp_queue_open(core, TDP_UB, "staging", staged, 2, TDP_MTE2, TDP_MTE3);
    p->sums_free = tdp_flag_alloc(core, TDP_MTE3, TDP_V, "sums free");
    tdp_set(core, p->sums_free);
    p->levels_chunk = -1;
}

static void close_buffers(tdp_core *core, pipeline *p) {
    tdp_wait(core, p->sums_free);
    tdp_flag_release(core, p->sums_free);
    tdp_queue_close(core, &p->staging);
    tdp_queue_close(core, &p->corners);
}

void opt_attn_kernel(tdp_core *core, void *job) {
    const opt_attn_job *given = job;
    const opt_attn_plan *plan = given->plan;
    opt_attn_state s = {.core = core, .job = given, .plan = plan, .simd = &given->tuning->simd};
    pipeline p;
    open_buffers(&s, &p);
    int64_t tiles = plan->heads * plan->slabs_per_head * plan->tiles_per_slab;
    opt_range share = opt_share(tiles, core->count, core->index);
    for (int64_t i = share.start; i < opt_range_end(share) && !tdp_failed(core); i++) {
        int64_t tile = i % plan->tiles_per_slab;
        if (tile == 0 || i == share.start) {
            take_slab(&s, &p, i / plan->tiles_per_slab);
        }
        s.rows = opt_tile_at(tile * plan->tile_rows, plan->tile_rows, plan->rows);
        run_tile(&s, &p);
    }
    close_buffers(core, &p);
}
