/* Ping-pong buffers and queues, in terms of flags. Each counter says how many buffers have passed a
 * stage, and no stage may overtake the one before it. */
#include "opt/pipe/report.h"

static void require(tdp_core *core, bool holds, const char *name, const char *fault,
                    tdp_site site) {
    if (!holds) {
        tdp_report(tdp_state(core), "queue misuse: \"%s\" at %s: %s", name,
                   tdp_site_phrase(site).text, fault);
    }
}

tdp_pingpong tdp_pingpong_open_at(tdp_core *core, tdp_memory memory, const char *name, size_t bytes,
                                  int depth, tdp_pipe producer, tdp_pipe consumer, tdp_site site) {
    bool fits = depth >= 1 && depth <= TDP_MAX_QUEUE_DEPTH;
    require(core, fits, name, "the depth is not from 1 to 8", site);
    tdp_pingpong ring = {.name = name, .depth = fits ? (unsigned)depth : 1};
    for (unsigned slot = 0; slot < ring.depth; slot++) {
        ring.slots[slot] = tdp_alloc_at(core, memory, name, bytes, site);
        ring.vacant[slot] = tdp_queue_flag(core, consumer, producer, slot, name, site);
        tdp_set_at(core, ring.vacant[slot], site);
    }
    return ring;
}

void tdp_pingpong_close_at(tdp_core *core, tdp_pingpong *ring, tdp_site site) {
    if (!core->checked) {
        return;
    }
    require(core, ring->released == ring->acquired, ring->name, "closed with a buffer in use",
            site);
    for (unsigned slot = 0; slot < ring->depth; slot++) {
        tdp_check_wait(core, ring->vacant[slot], site);
        tdp_flag_release_at(core, ring->vacant[slot], site);
    }
}

void tdp_check_acquire(tdp_core *core, const tdp_pingpong *ring, tdp_site site) {
    require(core, ring->acquired - ring->released < ring->depth, ring->name,
            "every buffer is already in use", site);
    tdp_check_wait(core, ring->vacant[ring->acquired % ring->depth], site);
}

void tdp_check_release(tdp_core *core, const tdp_pingpong *ring, size_t taken, tdp_site site) {
    require(core, ring->released != taken, ring->name, "the consumer holds no buffer to give back",
            site);
    tdp_check_set(core, ring->vacant[ring->released % ring->depth], site);
}

tdp_queue tdp_queue_open_at(tdp_core *core, tdp_memory memory, const char *name, size_t bytes,
                            int depth, tdp_pipe producer, tdp_pipe consumer, tdp_site site) {
    tdp_queue queue = {
        .ring = tdp_pingpong_open_at(core, memory, name, bytes, depth, producer, consumer, site)};
    for (unsigned slot = 0; slot < queue.ring.depth; slot++) {
        queue.filled[slot] = tdp_queue_flag(core, producer, consumer, slot, name, site);
    }
    return queue;
}

void tdp_queue_close_at(tdp_core *core, tdp_queue *queue, tdp_site site) {
    tdp_pingpong_close_at(core, &queue->ring, site);
    for (unsigned slot = 0; slot < queue->ring.depth; slot++) {
        tdp_flag_release_at(core, queue->filled[slot], site);
    }
}

void tdp_check_enqueue(tdp_core *core, const tdp_queue *queue, tdp_site site) {
    require(core, queue->enqueued != queue->ring.acquired, queue->ring.name,
            "enqueue with no buffer allocated", site);
    tdp_check_set(core, queue->filled[queue->enqueued % queue->ring.depth], site);
}

void tdp_check_dequeue(tdp_core *core, const tdp_queue *queue, tdp_site site) {
    require(core, queue->dequeued != queue->enqueued, queue->ring.name,
            "dequeue from an empty queue", site);
    tdp_check_wait(core, queue->filled[queue->dequeued % queue->ring.depth], site);
}
