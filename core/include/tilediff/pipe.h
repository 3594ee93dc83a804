/* A model of a pipelined accelerator (an NPU), and a checker of the kernels written for it.
 * SPDX-License-Identifier: Apache-2.0
 *
 * EXPERIMENTAL: this interface may change in any release. Link libtilediff_pipe.a and -pthread.
 *
 * A core has several pipes, such as one for copies and one for vector arithmetic. They run at the
 * same time, and only explicit events order them. The machine has two executors, and both perform
 * each instruction at once, in program order. The checked executor also tracks which instructions
 * are ordered and which bytes they touch, so one run shows whether any legal interleaving goes
 * wrong.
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
 * Sizes, offsets and strides count bytes. Names are not copied, and must outlive the machine. Each
 * function tdp_NAME_at takes the caller's file and line last, and the macro tdp_NAME supplies them.
 * A run makes at most one report. After it, kernels run to their end but perform no instruction.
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
    TDP_S,    /* scalar code, which also issues every instruction */
    TDP_MTE2, /* copies from global memory to UB or L1 */
    TDP_MTE1, /* copies from L1 to L0A, L0B or the bias table */
    TDP_M,    /* multiplies L0A by L0B into L0C */
    TDP_FIX,  /* copies from L0C to global memory */
    TDP_V,    /* vector work in UB */
    TDP_MTE3, /* copies from UB to global memory */
    TDP_PIPES
} tdp_pipe;

/* Each core has its own of these, and all cores share global memory. */
typedef enum {
    TDP_UB,  /* the buffer for vector work */
    TDP_L1,  /* holds operands on their way to the matrix unit */
    TDP_L0A, /* the left operand of a product */
    TDP_L0B, /* the right operand */
    TDP_L0C, /* its sums */
    TDP_BT,  /* the bias table: a row from which the sums can start */
    TDP_MEMORIES,
    TDP_GLOBAL = TDP_MEMORIES
} tdp_memory;

enum {
    TDP_BLOCK = 32,           /* the bytes of a block, which is the unit of a plain copy */
    TDP_CACHE_LINE = 64,      /* the bytes of a line of the scalar cache */
    TDP_FLAG_IDS = 8,         /* for each ordered pair of pipes, reserved ones included */
    TDP_CORE_FLAGS = 16,      /* the counting flags between a matrix core and its vector cores */
    TDP_MAX_VECTOR_CORES = 2, /* for each matrix core */
    TDP_MAX_QUEUE_DEPTH = 8,
    TDP_SMALL_TILE = 10 /* accumulating into fewer whole fractals needs a barrier on M */
};

/* All that differs between chips. To describe your own, copy one and change it. */
typedef struct {
    const char *name;
    size_t size[TDP_MEMORIES];      /* what a kernel may use */
    size_t alignment[TDP_MEMORIES]; /* of each buffer, and of each row that is copied */
    size_t product_alignment;       /* of the destination of a product, in L0C */
    /* A fractal is the smallest tile that the matrix unit takes: fractal_m x fractal_k_bytes of A,
     * fractal_n x fractal_k_bytes of B, and fractal_m x fractal_n 32-bit sums. */
    int fractal_m, fractal_n, fractal_k_bytes;
    /* With 0, one core has every pipe. Otherwise a matrix core has MTE1, M, FIX and their memories,
     * and this many vector cores belong to it, each with V, MTE3 and UB. Both kinds have S and
     * MTE2. An event can join only two pipes of one core. */
    int vector_cores;
    /* For each pipe, 1 << memory for each memory that it can touch. It is 0 if the chip lacks
     * the pipe. */
    unsigned reaches[TDP_PIPES];
    unsigned read_only[TDP_PIPES]; /* likewise: those of them that it cannot write */
    bool padded_copies;            /* MTE2 and MTE3 can copy rows that are not whole blocks */
    bool vector_in_order;          /* the hardware orders one instruction on V after another */
    int reserved_flags;            /* ids that a kernel cannot allocate, for every pair of pipes */
    uint8_t more_reserved_flags[TDP_PIPES][TDP_PIPES]; /* and for one pair: [from][to] */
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
    TDP_STEP_SIGNAL, /* tdp_signal, or a core's arrival at tdp_barrier_cores */
    TDP_STEP_AWAIT,  /* the end of a wait for one of those */
    TDP_STEP_HAZARD  /* once for each instruction of a race, the earlier first */
} tdp_step_kind;

/* What an observer sees of a checked run, in issue order. */
typedef struct {
    tdp_step_kind kind;
    const char *name; /* of the instruction or event */
    tdp_site site;
    int phase, core; /* the core's `index` */
    tdp_pipe pipe;   /* TDP_PIPES for a barrier on all */
    tdp_pipe peer;   /* the other end of an event */
    uint32_t number; /* an instruction's serial number, or a flag's id */
    int member; /* in a mixed phase, 0 for the matrix core and 1 + `subindex` for a vector core;
                   else -1 */
} tdp_step;

/* A pool of threads for the fast executor. It serves one machine at a time, and saves starting
 * threads for each. tdp_crew_new gives NULL if memory runs out, and the other functions accept
 * that. */
typedef struct tdp_crew tdp_crew;
tdp_crew *tdp_crew_new(void);
void tdp_crew_free(tdp_crew *crew);

typedef struct {
    const tdp_chip *chip; /* copied */
    bool checked;
    bool auto_sync; /* add the barriers on V, and the events between S and V, MTE2 or MTE3 */
    int threads;    /* above 1, the fast executor runs cores on that many threads */
    void (*observer)(void *context, const tdp_step *step); /* may be NULL */
    void *observer_context;
    tdp_crew *crew; /* if NULL, the machine starts and ends threads of its own */
} tdp_config;

typedef struct tdp_machine tdp_machine;

/* One core during one phase. Kernels only read it. */
typedef struct {
    bool checked;
    bool atomic;      /* see tdp_atomic_mode */
    int index, count; /* among the phase's cores or, in a mixed phase, among its groups */
    /* In a mixed phase: which vector core of its group this is, and how many the group has. */
    int subindex, subcount;
    const tdp_chip *chip;
} tdp_core;

/* A machine is cheap enough to make for each call. This gives NULL if the chip is NULL or memory
 * runs out. The functions below accept that NULL, run nothing, and finish with TD_FAILED. */
tdp_machine *tdp_machine_new(const tdp_config *config);

/* Runs `kernel` once for each core, and returns false once there is a report. Every core finishes a
 * phase before any starts the next, and its buffers and flags end with the phase. On a chip with
 * two kinds of core, each core is of the kind whose pipes and memories it uses. */
bool tdp_run_phase(tdp_machine *machine, int cores, void (*kernel)(tdp_core *core, void *context),
                   void *context);

/* Runs `groups` groups, each a matrix core with the chip's number of vector cores. The chip must
 * have both kinds. A kernel that waits for another core is suspended meanwhile, so it must hold no
 * lock. */
bool tdp_run_mixed_phase(tdp_machine *machine, int groups,
                         void (*matrix_kernel)(tdp_core *core, void *context),
                         void (*vector_kernel)(tdp_core *core, void *context), void *context);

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
    TDP_OUTPUT, /* undefined until it is written */
    TDP_INOUT
} tdp_role;

/* Adds global memory, before or between phases. It is checked by address, so two tensors may
 * overlap. A workspace starts undefined, and the machine owns its memory. */
tdp_ptr tdp_global(tdp_machine *machine, const char *name, const void *data, size_t bytes,
                   tdp_role role);
tdp_ptr tdp_workspace(tdp_machine *machine, const char *name, size_t bytes);

/* An undefined buffer of this core, which takes `bytes` rounded up to the memory's alignment. Its
 * data is aligned to 64. Both executors report a memory overcommitted. */
tdp_ptr tdp_alloc_at(tdp_core *core, tdp_memory memory, const char *name, size_t bytes,
                     tdp_site site);
#define tdp_alloc(...) tdp_alloc_at(__VA_ARGS__, TDP_HERE)

/* ---- Events ---- */

typedef struct {
    uint8_t from, to, id;
} tdp_flag;

/* A flag carries an event from one pipe to another of the same core. Its name says what has
 * happened once it is set: "A loaded". Wait for each set flag, then release it, before the kernel
 * ends. */
tdp_flag tdp_flag_alloc_at(tdp_core *core, tdp_pipe from, tdp_pipe to, const char *name,
                           tdp_site site);
void tdp_flag_release_at(tdp_core *core, tdp_flag flag, tdp_site site);
#define tdp_flag_alloc(...) tdp_flag_alloc_at(__VA_ARGS__, TDP_HERE)
#define tdp_flag_release(...) tdp_flag_release_at(__VA_ARGS__, TDP_HERE)

/* The checker's side of the inline functions below. */
void tdp_check_set(tdp_core *core, tdp_flag flag, tdp_site site);
void tdp_check_wait(tdp_core *core, tdp_flag flag, tdp_site site);
void tdp_check_barrier(tdp_core *core, tdp_pipe pipe, tdp_site site);

/* Takes effect when the source pipe's earlier instructions have finished. The wait for the previous
 * set must have been issued. */
static inline void tdp_set_at(tdp_core *core, tdp_flag flag, tdp_site site) {
    if (core->checked) {
        tdp_check_set(core, flag, site);
    }
}
#define tdp_set(...) tdp_set_at(__VA_ARGS__, TDP_HERE)

/* Stalls the destination pipe until the set takes effect, which must come earlier in the program. A
 * wait on S stalls all that the core issues afterwards. */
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

/* Orders one pipe's instructions, or with TDP_PIPES all of this core's. Every pipe but S may
 * overlap its own instructions, so two that touch the same bytes need a barrier if either writes.
 * The exceptions are two atomic adds, accumulating into a large tile, and V on a chip that orders
 * it. */
static inline void tdp_barrier_at(tdp_core *core, tdp_pipe pipe, tdp_site site) {
    if (core->checked) {
        tdp_check_barrier(core, pipe, site);
    }
}
#define tdp_barrier(...) tdp_barrier_at(__VA_ARGS__, TDP_HERE)

/* ---- Ordering across cores ---- */

/* Waits until every core of the phase has arrived here and has finished all its instructions. Each
 * core keeps its buffers and flags. It does not flush the scalar cache. */
void tdp_barrier_cores_at(tdp_core *core, tdp_site site);
#define tdp_barrier_cores(...) tdp_barrier_cores_at(__VA_ARGS__, TDP_HERE)

/* Counting flags, in a mixed phase. `flag` is below TDP_CORE_FLAGS, and each direction has its own.
 *
 * tdp_signal adds one to the flag once the earlier instructions of `pipe` have finished. A matrix
 * core signals each of its vector cores, and a vector core its matrix core. Two signals of one flag
 * from different pipes must be ordered, or a waiter could not know which it had seen.
 *
 * tdp_await stalls all that the core issues afterwards until it can take one signal from its matrix
 * core, or one from each of its vector cores. Every signal must be taken before the phase ends. */
void tdp_signal_at(tdp_core *core, tdp_pipe pipe, int flag, const char *name, tdp_site site);
void tdp_await_at(tdp_core *core, int flag, const char *name, tdp_site site);
#define tdp_signal(...) tdp_signal_at(__VA_ARGS__, TDP_HERE)
#define tdp_await(...) tdp_await_at(__VA_ARGS__, TDP_HERE)

/* ---- Ping-pong buffers and queues ----
 *
 * Both hand out `depth` buffers of `bytes` each, in turn. Each buffer takes a flag from consumer to
 * producer, which opening sets and closing waits for. In a queue it takes one the other way too. So
 * that the full depth is possible, the last buffers use the ids that are otherwise reserved. */

typedef struct {
    const char *name;
    tdp_ptr slots[TDP_MAX_QUEUE_DEPTH];
    tdp_flag vacant[TDP_MAX_QUEUE_DEPTH];
    unsigned depth;
    size_t acquired, released; /* how many buffers have passed each step */
} tdp_pingpong;

typedef struct {
    tdp_pingpong ring;
    tdp_flag filled[TDP_MAX_QUEUE_DEPTH];
    size_t enqueued, dequeued;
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
void tdp_check_release(tdp_core *core, const tdp_pingpong *ring, size_t taken, tdp_site site);
void tdp_check_enqueue(tdp_core *core, const tdp_queue *queue, tdp_site site);
void tdp_check_dequeue(tdp_core *core, const tdp_queue *queue, tdp_site site);

/* The next buffer, once the consumer has released it. The forward event is the kernel's own. */
static inline tdp_ptr tdp_pingpong_acquire_at(tdp_core *core, tdp_pingpong *ring, tdp_site site) {
    if (core->checked) {
        tdp_check_acquire(core, ring, site);
    }
    return ring->slots[ring->acquired++ % ring->depth];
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
    return queue->ring.slots[queue->dequeued++ % queue->ring.depth];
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
 * It may declare any number of regions, in the memories that its pipe can reach. On `host` every
 * pipe reaches global memory, so a load may keep a pointer instead of copying. It then declares the
 * write of its buffer, and the reader declares both that buffer and the global bytes. After a
 * report, the results of refused instructions are missing: ask tdp_failed before following such a
 * pointer.
 *
 * Bytes that nothing has written are undefined. An instruction may read them, and what it writes
 * afterwards is then undefined too. That is reported once it reaches global memory or scalar code.
 */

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

/* Every byte that the instruction goes on to write depends on all of the region. */
void tdp_reads(tdp_core *core, tdp_region region);

/* How the bytes of a result depend on those of an operand. Both regions, read row after row, are
 * cut into pieces of these sizes, and piece i of the result depends on piece i of the operand. If
 * `count` is not 0, pieces are numbered modulo it. With f32 values:
 *
 *     elementwise             {4, 4, 0}
 *     the sum of each row     {4 * columns, 4, 0}
 *     column to column        {4, 4, columns} */
typedef struct {
    size_t source_bytes, target_bytes, count;
} tdp_lanes;

/* As tdp_reads, but an undefined byte spreads only to its own lane of each region written later. */
void tdp_reads_by_lane(tdp_core *core, tdp_region region, tdp_lanes lanes);
/* A read of values that choose addresses, such as a gather's offsets. They must all be defined. */
void tdp_reads_indices(tdp_core *core, tdp_region region);

void tdp_writes(tdp_core *core, tdp_region region);
/* A write that leaves the bytes undefined. */
void tdp_clobbers(tdp_core *core, tdp_region region);
/* An atomic add, on MTE3 or FIX. */
void tdp_adds(tdp_core *core, tdp_region region);
/* A read and a write by M of a tile of (m / fractal_m) * (n / fractal_n) whole fractals. */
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
 * row up to whole blocks on both sides. A padded copy moves exact lengths. On the way in, the
 * rest of each row's last block becomes undefined, or with tdp_pad_in_with holds copies of
 * `padding`. */
void tdp_copy_in_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site);
void tdp_copy_out_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site);
void tdp_pad_in_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site);
void tdp_pad_in_with_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy,
                        float padding, tdp_site site);
void tdp_pad_out_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site);
#define tdp_copy_in(...) tdp_copy_in_at(__VA_ARGS__, TDP_HERE)
#define tdp_copy_out(...) tdp_copy_out_at(__VA_ARGS__, TDP_HERE)
#define tdp_pad_in(...) tdp_pad_in_at(__VA_ARGS__, TDP_HERE)
#define tdp_pad_in_with(...) tdp_pad_in_with_at(__VA_ARGS__, TDP_HERE)
#define tdp_pad_out(...) tdp_pad_out_at(__VA_ARGS__, TDP_HERE)

/* While it is on, both copies out and tdp_fixpipe add f32 values to their target. */
void tdp_atomic_mode_at(tdp_core *core, bool on, tdp_site site);
#define tdp_atomic_mode(...) tdp_atomic_mode_at(__VA_ARGS__, TDP_HERE)

/* Sets `count` f32 values, on the given pipe. */
void tdp_fill_at(tdp_core *core, tdp_pipe pipe, tdp_ptr target, float value, size_t count,
                 tdp_site site);
#define tdp_fill(...) tdp_fill_at(__VA_ARGS__, TDP_HERE)

/* S: one element, of any size, in UB or global memory. After a report, tdp_get gives zeros. */
void tdp_get_at(tdp_core *core, void *value, tdp_ptr source, size_t bytes, tdp_site site);
void tdp_put_at(tdp_core *core, tdp_ptr target, const void *value, size_t bytes, tdp_site site);
#define tdp_get(...) tdp_get_at(__VA_ARGS__, TDP_HERE)
#define tdp_put(...) tdp_put_at(__VA_ARGS__, TDP_HERE)

/* S reaches global memory through its core's write-back cache, which copies bypass. This writes
 * back the lines that hold these bytes, and drops them. It is needed before anything else touches
 * what S wrote, and before S reads what has changed since it last used the line. A kernel's end
 * flushes. Lines go by address, so align a tensor to TDP_CACHE_LINE if cores divide it by lines. */
void tdp_flush_at(tdp_core *core, tdp_ptr start, size_t bytes, tdp_site site);
#define tdp_flush(...) tdp_flush_at(__VA_ARGS__, TDP_HERE)

/* V: copies rows within UB or, on a chip where V reaches L0C, between the two. */
void tdp_vector_copy_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy,
                        tdp_site site);
#define tdp_vector_copy(...) tdp_vector_copy_at(__VA_ARGS__, TDP_HERE)

/* V: target = a op b, over `count` f32 values. */
typedef enum { TDP_ADD, TDP_SUB, TDP_MUL, TDP_MAX } tdp_vector_op;
void tdp_vector_at(tdp_core *core, tdp_vector_op op, tdp_ptr target, tdp_ptr a, tdp_ptr b,
                   size_t count, tdp_site site);
#define tdp_vector(...) tdp_vector_at(__VA_ARGS__, TDP_HERE)

/* A plain f32 matrix path, on row-major tiles. tdp_load (MTE1) copies from L1 to L0A, L0B or the
 * bias table; tdp_mmad (M) gives c[m][n] the product of a[m][k] and b[k][n], or adds it;
 * tdp_fixpipe (FIX) copies from L0C to global memory. */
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
