/* A and B pass through L1 in queues, each in chunks of its own size. While one chunk is in use the
 * next is loaded. opt/conv/block.h takes them from there.
 *
 *     MTE2   bias --+  A0 A1 B0 B1 --+           +- A2          +- B2
 *     MTE1          +- table         +- A0 x B0 -+- A1 x B0 ----+- A1 x B1
 *     M                                 +- mmad ... +- mmad ...    +- mmad ... */
#include "opt/conv/block.h"
#include "opt/conv3d/conv3d.h"

/* The chunks of one operand, numbered consecutively through all the blocks of this core. */
typedef struct {
    tdp_queue queue;
    int64_t per_block;
    int64_t loaded, taken;
    int64_t k_end; /* where the current chunk ends in K */
} chunk_stream;

typedef struct {
    opt_conv_core conv;
    const opt_conv3d_part *part;
    tdp_core *core;
    int64_t block_limit; /* chunks may be loaded ahead only for blocks below this */

    chunk_stream a, b;
    opt_patch patches[2]; /* what the queues hold, by the parity of the chunk's number */
    opt_panels weights[2];
} core_state;

/* Whether the stream has a vacant buffer and a chunk to put in it. */
static bool can_load(const core_state *s, const chunk_stream *stream) {
    return stream->loaded - stream->taken < s->part->l1_buffers &&
           stream->loaded / stream->per_block < s->block_limit;
}

static opt_block block_to_load(const core_state *s, const chunk_stream *stream) {
    return opt_find_block(s->conv.plan, s->conv.share.start + stream->loaded / stream->per_block);
}

static opt_range b_range(const core_state *s, int64_t chunk) {
    int64_t size = s->part->b_chunk;
    return opt_tile_at(chunk % s->b.per_block * size, size, s->conv.plan->conv.k);
}

static void preload_a(core_state *s) {
    for (; can_load(s, &s->a); s->a.loaded++) {
        opt_block block = block_to_load(s, &s->a);
        opt_box k = opt_grid_box(&s->conv.plan->chunks, s->a.loaded % s->a.per_block);
        tdp_ptr buffer = tdp_queue_alloc(s->core, &s->a.queue);
        s->patches[s->a.loaded % 2] =
            opt_load_patch(&s->conv.ctx, buffer, &s->conv.job->x, block.group, &block.pixels, &k);
        tdp_enqueue(s->core, &s->a.queue);
    }
}

static void preload_b(core_state *s) {
    const opt_conv_plan *plan = s->conv.plan;
    for (; can_load(s, &s->b); s->b.loaded++) {
        opt_block block = block_to_load(s, &s->b);
        opt_panels all =
            opt_group_weights(&plan->conv, &plan->weights, s->conv.job->weights, block.group);
        tdp_ptr buffer = tdp_queue_alloc(s->core, &s->b.queue);
        s->weights[s->b.loaded % 2] = opt_load_panels(&s->conv.ctx, TDP_MTE2, buffer, &all,
                                                      block.channels, b_range(s, s->b.loaded));
        tdp_enqueue(s->core, &s->b.queue);
    }
}

static void take_a(core_state *s) {
    preload_a(s);
    tdp_dequeue(s->core, &s->a.queue);
    s->conv.patch = s->patches[s->a.taken % 2];
    s->a.k_end = opt_range_end(s->conv.patch.k.range);
}

static void take_b(core_state *s) {
    preload_b(s);
    tdp_dequeue(s->core, &s->b.queue);
    opt_range k = b_range(s, s->b.taken);
    s->conv.weights = s->weights[s->b.taken % 2];
    s->conv.weights_start = k.start;
    s->b.k_end = opt_range_end(k);
}

static void free_if_used_up(core_state *s, chunk_stream *stream, int64_t k) {
    if (k == stream->k_end) {
        tdp_queue_free(s->core, &stream->queue);
        stream->taken++;
    }
}

/* Multiplies over all of K. A and B have chunks of different sizes, so each step runs to the
 * nearer chunk end and then frees whichever chunks end there. */
static void multiply_chunks(core_state *s) {
    s->a.k_end = s->b.k_end = 0;
    for (int64_t k = 0; k < s->conv.plan->conv.k;) {
        if (k == s->a.k_end) {
            take_a(s);
        }
        if (k == s->b.k_end) {
            take_b(s);
        }
        int64_t end = opt_min(s->a.k_end, s->b.k_end);
        opt_multiply_block(&s->conv, (opt_range){k, end - k});
        k = end;
        free_if_used_up(s, &s->a, k);
        free_if_used_up(s, &s->b, k);
    }
}

/* Computes a range of the core's blocks. Loads run ahead from one block into the next, but not
 * past the end of the range. */
static void iterate(core_state *s, opt_range blocks) {
    s->block_limit = opt_range_end(blocks);
    for (int64_t i = blocks.start; i < s->block_limit && !tdp_failed(s->core); i++) {
        opt_start_block(&s->conv, opt_find_block(s->conv.plan, s->conv.share.start + i));
        multiply_chunks(s);
        opt_finish_block(&s->conv);
    }
}

static void open_l1(core_state *s) {
    const opt_conv_plan *plan = s->conv.plan;
    const int depth = s->part->l1_buffers;
    size_t a_bytes = opt_patch_bytes(plan);
    size_t b_bytes = opt_word_bytes(plan->block_n * s->part->b_chunk);
    s->a.queue = tdp_queue_open(s->core, TDP_L1, "patch", a_bytes, depth, TDP_MTE2, TDP_MTE1);
    s->b.queue = tdp_queue_open(s->core, TDP_L1, "weights", b_bytes, depth, TDP_MTE2, TDP_MTE1);
    s->a.per_block = plan->chunks.boxes;
    s->b.per_block = opt_ceil_div(plan->conv.k, s->part->b_chunk);
}

static void close_l1(core_state *s) {
    tdp_queue_close(s->core, &s->a.queue);
    tdp_queue_close(s->core, &s->b.queue);
}

void opt_conv3d_kernel(tdp_core *core, void *context) {
    const opt_conv3d_job *job = context;
    opt_a_tile a;
    core_state s = {
        .conv = opt_open_conv_core(core, &job->conv, &a), .part = job->part, .core = core};
    open_l1(&s);
    int64_t blocks = s.conv.share.count;
    int64_t step = job->part->stepwise ? 1 : blocks;
    for (int64_t first = 0; first < blocks; first += step) {
        iterate(&s, (opt_range){first, step});
    }
    close_l1(&s);
    opt_close_conv_core(&s.conv);
}
