/* A model of a pipelined accelerator, and a checker of its ordering.
 * SPDX-License-Identifier: Apache-2.0
 *
 * EXPERIMENTAL: this interface may change in any release. Link libtilediff_pipe.a and -pthread.
 *
 * A kernel is a program for pipes that run at once, ordered only by explicit events. Both executors
 * perform each instruction at once, in program order. The checked one also tracks happens-before
 * over the bytes touched, so one run shows whether any legal interleaving goes wrong.
 *
 *     static void copy(tdp_core *core, void *context) {
 *         const tdp_ptr *tensors = (const tdp_ptr *)context;
 *         tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", 256);
 *         tdp_copy_in(core, tile, tensors[0], tdp_row(256));
 *         tdp_order(core, TDP_MTE2, TDP_MTE3, "tile loaded");
 *         tdp_copy_out(core, tensors[1], tile, tdp_row(256));
 *     }
 *
 *     tdp_config config = {.chip = tdp_find_chip("a2"), .checked = true};
 *     tdp_machine *machine = tdp_machine_new(&config);
 *     tdp_ptr tensors[] = {tdp_global(machine, "x", x, 256, TDP_INPUT),
 *                          tdp_global(machine, "y", y, 256, TDP_OUTPUT)};
 *     tdp_run_phase(machine, 1, copy, tensors);
 *     return tdp_machine_finish(machine, call->message, call->message_size);
 *
 * Sizes, offsets and strides count bytes. Names are not copied and must outlive the machine. Each
 * tdp_NAME_at takes the caller's place last, and the macro tdp_NAME supplies it. The first report
 * wins; the kernel then runs to its end, but no further instruction is performed.
 */
#ifndef TILEDIFF_PIPE_H
#define TILEDIFF_PIPE_H

#include <stdbool.h>

#include "plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Chips ---- */

typedef enum {
    TDP_S,    /* scalar code */
    TDP_MTE2, /* global memory to UB or L1 */
    TDP_MTE1, /* L1 to L0A, L0B or the bias table */
    TDP_M,    /* L0A x L0B to L0C */
    TDP_FIX,  /* L0C to global memory */
    TDP_V,    /* vector work in UB; UB to L0C */
    TDP_MTE3, /* UB to global memory */
    TDP_PIPES
} tdp_pipe;

typedef enum { TDP_UB, TDP_L1, TDP_L0A, TDP_L0B, TDP_L0C, TDP_BT, TDP_MEMORIES } tdp_memory;

enum {
    TDP_BLOCK = 32,     /* the bytes of a copy's block */
    TDP_FLAG_IDS = 8,   /* for each ordered pair of pipes */
    TDP_SMALL_TILE = 10 /* accumulating into fewer fractals needs a barrier on M */
};

/* An A fractal is fractal_m x fractal_k_bytes, a B fractal fractal_n x fractal_k_bytes, and a C
 * fractal fractal_m x fractal_n 32-bit sums. */
typedef struct {
    const char *name;
    size_t size[TDP_MEMORIES];
    size_t alignment[TDP_MEMORIES];
    int fractal_m, fractal_n, fractal_k_bytes;
} tdp_chip;

/* "310p", "a2", "950", "host" or "tiny"; NULL for another name. */
const tdp_chip *tdp_find_chip(const char *name);
const char *tdp_pipe_name(tdp_pipe pipe);

/* ---- The machine ---- */

typedef struct {
    const char *file;
    int line;
} tdp_site;

static inline tdp_site tdp_make_site(const char *file, int line) {
    tdp_site site = {file, line};
    return site;
}
#define TDP_HERE tdp_make_site(__FILE__, __LINE__)

typedef enum {
    TDP_STEP_INSTRUCTION,
    TDP_STEP_SET,
    TDP_STEP_WAIT,
    TDP_STEP_BARRIER,
    TDP_STEP_HAZARD /* once for each instruction of a race, the earlier first */
} tdp_step_kind;

/* What an observer sees of a checked run, in issue order. */
typedef struct {
    tdp_step_kind kind;
    const char *name; /* of the instruction or event */
    tdp_site site;
    int phase, core;
    tdp_pipe pipe;   /* TDP_PIPES for a barrier on all */
    tdp_pipe peer;   /* the other end of an event */
    uint32_t number; /* an instruction's serial number, or a flag's id */
} tdp_step;

/* Threads that stay from one machine to the next, and serve one machine at a time. They start when
 * first needed. Without memory it gives NULL, which the other functions take. */
typedef struct tdp_crew tdp_crew;
tdp_crew *tdp_crew_new(void);
void tdp_crew_free(tdp_crew *crew);

typedef struct {
    const tdp_chip *chip; /* copied */
    bool checked;
    bool auto_sync; /* insert barriers on V, and events for scalar access; else strict */
    int threads;    /* above 1, the fast executor runs cores on that many threads */
    void (*observer)(void *context, const tdp_step *step); /* may be NULL */
    void *observer_context;
    tdp_crew *crew; /* if NULL, the machine starts and ends threads of its own */
} tdp_config;

typedef struct tdp_machine tdp_machine;

/* One core during one phase. Kernels only read it. */
typedef struct {
    bool checked;
    bool atomic; /* see tdp_atomic_mode */
    int index, count;
    const tdp_chip *chip;
} tdp_core;

/* Cheap enough to make for each call. It gives NULL without a chip or memory; the functions below
 * take that NULL, run nothing, and finish with TD_FAILED. */
tdp_machine *tdp_machine_new(const tdp_config *config);

/* Runs `kernel` once for each core, and says whether all is still well. Every core finishes a phase
 * before any starts the next. A core's buffers and flags last for its one call. */
bool tdp_run_phase(tdp_machine *machine, int cores, void (*kernel)(tdp_core *core, void *context),
                   void *context);

/* Frees the machine. Gives TD_OK, TD_HAZARD with the report, or TD_FAILED with the reason. */
td_status tdp_machine_finish(tdp_machine *machine, char *message, size_t message_size);

/* Whether a report has been made, so that buffers may hold anything. */
bool tdp_failed(const tdp_core *core);

/* ---- Memory ---- */

/* An address, with the buffer or tensor that it must stay inside. */
typedef struct {
    void *data;
    struct tdp_buffer *buffer;
} tdp_ptr;

static inline tdp_ptr tdp_offset(tdp_ptr ptr, ptrdiff_t bytes) {
    ptr.data = (char *)ptr.data + bytes;
    return ptr;
}

typedef enum {
    TDP_INPUT,  /* read-only */
    TDP_OUTPUT, /* holds nothing until written */
    TDP_INOUT
} tdp_role;

/* Global memory, added between phases. A workspace starts unwritten and belongs to the machine. */
tdp_ptr tdp_global(tdp_machine *machine, const char *name, const void *data, size_t bytes,
                   tdp_role role);
tdp_ptr tdp_workspace(tdp_machine *machine, const char *name, size_t bytes);

/* An unwritten buffer of this core, which takes `bytes` rounded up to the memory's alignment. Its
 * data is aligned to 64. Both executors report a memory overcommitted. */
tdp_ptr tdp_alloc_at(tdp_core *core, tdp_memory memory, const char *name, size_t bytes,
                     tdp_site site);
#define tdp_alloc(...) tdp_alloc_at(__VA_ARGS__, TDP_HERE)

/* ---- Events ---- */

typedef struct {
    uint8_t from, to, id;
} tdp_flag;

/* The name says what has happened once the flag is set: "A loaded". Release every flag, clear. */
tdp_flag tdp_flag_alloc_at(tdp_core *core, tdp_pipe from, tdp_pipe to, const char *name,
                           tdp_site site);
void tdp_flag_release_at(tdp_core *core, tdp_flag flag, tdp_site site);
#define tdp_flag_alloc(...) tdp_flag_alloc_at(__VA_ARGS__, TDP_HERE)
#define tdp_flag_release(...) tdp_flag_release_at(__VA_ARGS__, TDP_HERE)

/* The checker's side of the inline functions below. */
void tdp_check_set(tdp_core *core, tdp_flag flag, tdp_site site);
void tdp_check_wait(tdp_core *core, tdp_flag flag, tdp_site site);
void tdp_check_barrier(tdp_core *core, tdp_pipe pipe, tdp_site site);

/* Takes effect when the source pipe's earlier instructions have finished. */
static inline void tdp_set_at(tdp_core *core, tdp_flag flag, tdp_site site) {
    if (core->checked) {
        tdp_check_set(core, flag, site);
    }
}
#define tdp_set(...) tdp_set_at(__VA_ARGS__, TDP_HERE)

/* Stalls the destination until an earlier set takes effect. A wait on S stalls every pipe. */
static inline void tdp_wait_at(tdp_core *core, tdp_flag flag, tdp_site site) {
    if (core->checked) {
        tdp_check_wait(core, flag, site);
    }
}
#define tdp_wait(...) tdp_wait_at(__VA_ARGS__, TDP_HERE)

/* Allocate, set, wait, release: what `from` has been given so far precedes what `to` gets next. */
static inline void tdp_order_at(tdp_core *core, tdp_pipe from, tdp_pipe to, const char *name,
                                tdp_site site) {
    if (core->checked) {
        tdp_flag flag = tdp_flag_alloc_at(core, from, to, name, site);
        tdp_check_set(core, flag, site);
        tdp_check_wait(core, flag, site);
        tdp_flag_release_at(core, flag, site);
    }
}
#define tdp_order(...) tdp_order_at(__VA_ARGS__, TDP_HERE)

/* Orders one pipe's instructions, or with TDP_PIPES all of this core's. It is needed between a
 * dependent pair on V, between overlapping destinations on MTE2 or MTE3 (two atomic adds excepted),
 * and on M before accumulating into a small tile. */
static inline void tdp_barrier_at(tdp_core *core, tdp_pipe pipe, tdp_site site) {
    if (core->checked) {
        tdp_check_barrier(core, pipe, site);
    }
}
#define tdp_barrier(...) tdp_barrier_at(__VA_ARGS__, TDP_HERE)

/* ---- Ping-pong buffers and queues ----
 *
 * Both hand out `depth` buffers (1 or 2) of `bytes` each, in turn. Opening sets the reverse flags,
 * from consumer to producer, and closing drains them. */

typedef struct {
    const char *name;
    tdp_ptr slots[2];
    tdp_flag vacant[2];
    unsigned depth, acquired, released;
} tdp_pingpong;

typedef struct {
    tdp_pingpong ring;
    tdp_flag filled[2];
    unsigned enqueued, dequeued;
} tdp_queue;

tdp_pingpong tdp_pingpong_open_at(tdp_core *core, tdp_memory memory, const char *name, size_t bytes,
                                  int depth, tdp_pipe producer, tdp_pipe consumer, tdp_site site);
void tdp_pingpong_close_at(tdp_core *core, tdp_pingpong *ring, tdp_site site);
tdp_queue tdp_queue_open_at(tdp_core *core, tdp_memory memory, const char *name, size_t bytes,
                            int depth, tdp_pipe producer, tdp_pipe consumer, tdp_site site);
void tdp_queue_close_at(tdp_core *core, tdp_queue *queue, tdp_site site);
#define tdp_pingpong_open(...) tdp_pingpong_open_at(__VA_ARGS__, TDP_HERE)
#define tdp_pingpong_close(...) tdp_pingpong_close_at(__VA_ARGS__, TDP_HERE)
#define tdp_queue_open(...) tdp_queue_open_at(__VA_ARGS__, TDP_HERE)
#define tdp_queue_close(...) tdp_queue_close_at(__VA_ARGS__, TDP_HERE)

void tdp_check_acquire(tdp_core *core, const tdp_pingpong *ring, tdp_site site);
void tdp_check_release(tdp_core *core, const tdp_pingpong *ring, unsigned taken, tdp_site site);
void tdp_check_enqueue(tdp_core *core, const tdp_queue *queue, tdp_site site);
void tdp_check_dequeue(tdp_core *core, const tdp_queue *queue, tdp_site site);

/* The next buffer, once the consumer has released it. The forward event is the kernel's own. */
static inline tdp_ptr tdp_pingpong_acquire_at(tdp_core *core, tdp_pingpong *ring, tdp_site site) {
    if (core->checked) {
        tdp_check_acquire(core, ring, site);
    }
    return ring->slots[ring->acquired++ & (ring->depth - 1)];
}
#define tdp_pingpong_acquire(...) tdp_pingpong_acquire_at(__VA_ARGS__, TDP_HERE)

/* Gives back the oldest buffer held. */
static inline void tdp_pingpong_release_at(tdp_core *core, tdp_pingpong *ring, tdp_site site) {
    if (core->checked) {
        tdp_check_release(core, ring, ring->acquired, site);
    }
    ring->released++;
}
#define tdp_pingpong_release(...) tdp_pingpong_release_at(__VA_ARGS__, TDP_HERE)

/* A buffer goes round a queue first in, first out: alloc, enqueue, dequeue, free. */
static inline tdp_ptr tdp_queue_alloc_at(tdp_core *core, tdp_queue *queue, tdp_site site) {
    return tdp_pingpong_acquire_at(core, &queue->ring, site);
}
#define tdp_queue_alloc(...) tdp_queue_alloc_at(__VA_ARGS__, TDP_HERE)

static inline void tdp_enqueue_at(tdp_core *core, tdp_queue *queue, tdp_site site) {
    if (core->checked) {
        tdp_check_enqueue(core, queue, site);
    }
    queue->enqueued++;
}
#define tdp_enqueue(...) tdp_enqueue_at(__VA_ARGS__, TDP_HERE)

static inline tdp_ptr tdp_dequeue_at(tdp_core *core, tdp_queue *queue, tdp_site site) {
    if (core->checked) {
        tdp_check_dequeue(core, queue, site);
    }
    return queue->ring.slots[queue->dequeued++ & (queue->ring.depth - 1)];
}
#define tdp_dequeue(...) tdp_dequeue_at(__VA_ARGS__, TDP_HERE)

static inline void tdp_queue_free_at(tdp_core *core, tdp_queue *queue, tdp_site site) {
    if (core->checked) {
        tdp_check_release(core, &queue->ring, queue->dequeued, site);
    }
    queue->ring.released++;
}
#define tdp_queue_free(...) tdp_queue_free_at(__VA_ARGS__, TDP_HERE)

/* ---- Writing an instruction ----
 *
 * An instruction declares what it touches, reads before writes, and then does its work:
 *
 *     if (tdp_declare(core, TDP_V, "relu", site)) {
 *         tdp_reads(core, tdp_bytes(source, bytes));
 *         tdp_writes(core, tdp_bytes(target, bytes));
 *         if (!tdp_admit(core)) {
 *             return;
 *         }
 *     }
 *     relu(target.data, source.data, bytes / 4);
 *
 * It may declare any number of regions, in any memory. So a load that binds a view instead of
 * copying declares the write of its buffer, and the view's reader declares both that buffer and the
 * global bytes. After a report, whatever a refused instruction should have made is missing: a
 * declaration that follows such a pointer asks tdp_failed first. */

/* `bytes` at start + i * stride[0] + j * stride[1], for i < count[0] and j < count[1]. */
typedef struct {
    tdp_ptr start;
    size_t bytes;
    size_t count[2];
    ptrdiff_t stride[2];
} tdp_region;

static inline tdp_region tdp_rows(tdp_ptr start, size_t bytes, size_t rows, ptrdiff_t stride) {
    tdp_region region = {start, bytes, {rows, 1}, {stride, 0}};
    return region;
}

static inline tdp_region tdp_bytes(tdp_ptr start, size_t bytes) {
    return tdp_rows(start, bytes, 1, 0);
}

static inline tdp_region tdp_planes(tdp_region rows, size_t planes, ptrdiff_t stride) {
    rows.count[1] = planes;
    rows.stride[1] = stride;
    return rows;
}

void tdp_check_instruction(tdp_core *core, tdp_pipe pipe, const char *name, tdp_site site);

/* False on the fast executor, where there is nothing to declare. */
static inline bool tdp_declare(tdp_core *core, tdp_pipe pipe, const char *name, tdp_site site) {
    if (!core->checked) {
        return false;
    }
    tdp_check_instruction(core, pipe, name, site);
    return true;
}

void tdp_reads(tdp_core *core, tdp_region region);
void tdp_writes(tdp_core *core, tdp_region region);
/* An atomic add, on MTE3 or FIX. */
void tdp_adds(tdp_core *core, tdp_region region);
/* A read and a write by M of a tile that has `fractals` C fractals. */
void tdp_accumulates(tdp_core *core, tdp_region region, size_t fractals);
/* Requires each row to start on its memory's alignment. Global memory has none. */
void tdp_aligned(tdp_core *core, tdp_region region);
/* Ends the declaration, and says whether to perform the instruction. */
bool tdp_admit(tdp_core *core);

/* An instruction of your own performs its atomic add between these two. */
void tdp_atomic_lock(tdp_core *core);
void tdp_atomic_unlock(tdp_core *core);

/* ---- Ready-made instructions ---- */

typedef struct {
    size_t bytes, rows;
    ptrdiff_t target_stride, source_stride;
} tdp_copy;

static inline tdp_copy tdp_row(size_t bytes) {
    tdp_copy copy = {bytes, 1, 0, 0};
    return copy;
}

/* In is MTE2, to UB or L1; out is MTE3, from UB. Local rows are aligned. A block copy rounds each
 * row up to whole blocks on both sides. A padded copy moves exact lengths, and on the way in zeroes
 * the rest of each row's last block. */
void tdp_copy_in_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site);
void tdp_copy_out_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site);
void tdp_pad_in_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site);
void tdp_pad_out_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site);
#define tdp_copy_in(...) tdp_copy_in_at(__VA_ARGS__, TDP_HERE)
#define tdp_copy_out(...) tdp_copy_out_at(__VA_ARGS__, TDP_HERE)
#define tdp_pad_in(...) tdp_pad_in_at(__VA_ARGS__, TDP_HERE)
#define tdp_pad_out(...) tdp_pad_out_at(__VA_ARGS__, TDP_HERE)

/* While it is on, both copies out and tdp_fixpipe add f32 values to their target. */
void tdp_atomic_mode_at(tdp_core *core, bool on, tdp_site site);
#define tdp_atomic_mode(...) tdp_atomic_mode_at(__VA_ARGS__, TDP_HERE)

/* Sets `count` f32 values, on the given pipe. */
void tdp_fill_at(tdp_core *core, tdp_pipe pipe, tdp_ptr target, float value, size_t count,
                 tdp_site site);
#define tdp_fill(...) tdp_fill_at(__VA_ARGS__, TDP_HERE)

/* S: one element, of any size, in any memory. A refused get gives zeros. */
void tdp_get_at(tdp_core *core, void *value, tdp_ptr source, size_t bytes, tdp_site site);
void tdp_put_at(tdp_core *core, tdp_ptr target, const void *value, size_t bytes, tdp_site site);
#define tdp_get(...) tdp_get_at(__VA_ARGS__, TDP_HERE)
#define tdp_put(...) tdp_put_at(__VA_ARGS__, TDP_HERE)

/* V: target = a op b, over `count` f32 values. */
typedef enum { TDP_ADD, TDP_SUB, TDP_MUL, TDP_MAX } tdp_vector_op;
void tdp_vector_at(tdp_core *core, tdp_vector_op op, tdp_ptr target, tdp_ptr a, tdp_ptr b,
                   size_t count, tdp_site site);
#define tdp_vector(...) tdp_vector_at(__VA_ARGS__, TDP_HERE)

/* A plain f32 matrix path, on row-major tiles. tdp_load (MTE1) copies from L1 to L0A or L0B;
 * tdp_mmad (M) gives c[m][n] the product of a[m][k] and b[k][n], or adds it; tdp_fixpipe (FIX)
 * copies from L0C to global memory. */
typedef struct {
    size_t m, n, k;
    bool accumulate;
} tdp_product;
void tdp_load_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site);
void tdp_mmad_at(tdp_core *core, tdp_ptr c, tdp_ptr a, tdp_ptr b, tdp_product product,
                 tdp_site site);
void tdp_fixpipe_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site);
#define tdp_load(...) tdp_load_at(__VA_ARGS__, TDP_HERE)
#define tdp_mmad(...) tdp_mmad_at(__VA_ARGS__, TDP_HERE)
#define tdp_fixpipe(...) tdp_fixpipe_at(__VA_ARGS__, TDP_HERE)

#ifdef __cplusplus
}
#endif

#endif
