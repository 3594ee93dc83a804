/* The state behind tilediff/pipe.h, and what the files of this folder share.
 *
 * A group is a matrix core with its vector cores or, in a plain phase, a single core. Only a
 * barrier across cores can order two groups. Within a group, order is tracked by vector clocks,
 * with an entry for each unit: a pipe of one of the group's cores. */
#ifndef TD_OPT_PIPE_MACHINE_H
#define TD_OPT_PIPE_MACHINE_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include <tilediff/pipe.h>

#include "opt/pipe/shadow.h"
#include "opt/pipe/trace.h"

typedef struct tdp_core_state tdp_core_state;

typedef struct tdp_buffer {
    struct tdp_buffer *next;
    const char *name;
    char *data;
    size_t bytes;
    tdp_memory memory;
    tdp_role role;
    bool overlaps;               /* another tensor in global memory has some of the same bytes */
    const tdp_core_state *owner; /* NULL in global memory */
    tdp_shadow shadow;
} tdp_buffer;

typedef struct {
    const char *name, *file;
    int line, group;
    int8_t member; /* as in tdp_step */
    uint8_t pipe, unit;
    bool is_write_back; /* of a line of the scalar cache */
    bool ends_kernel;   /* such a write-back, which no tdp_flush asked for */
} tdp_instruction;

/* Where some undefined bytes began. */
typedef struct {
    const char *buffer;
    tdp_memory memory;
    size_t begin, end;
    uint32_t left_by; /* the instruction that left them undefined, or 0 if nothing wrote them */
} tdp_origin;

enum { TDP_MESSAGE_SIZE = 2048 };

struct tdp_machine {
    tdp_config config;
    tdp_chip chip;
    tdp_buffer *globals; /* the newest first */
    tdp_crew *own_crew;  /* or NULL */
    pthread_mutex_t atomic_lock;
    int phase;
    /* The checked executor runs one core at a time, and numbers the instructions from 1. */
    uint32_t serial;
    /* The last serial number before this phase, or before its latest barrier across cores. */
    uint32_t all_finished;
    tdp_instruction *log; /* by serial number */
    size_t log_capacity;
    tdp_origin *origins; /* numbered from 1 */
    size_t origin_count, origin_capacity;
    tdp_trace *trace; /* or NULL */
    atomic_int status;
    char message[TDP_MESSAGE_SIZE];
};

/* For each unit, the serial number up to which its instructions are known to have finished. */
typedef struct {
    uint32_t finished[TDP_UNITS];
} tdp_clock;

typedef struct {
    const char *name;
    tdp_site allocated_at, set_at;
    bool is_set;
    tdp_clock clock; /* what its wait will learn */
    tdp_trace_mark mark;
} tdp_flag_state;

/* An earlier instruction that the current one needs to follow. */
typedef struct {
    uint32_t serial;
    const char *kind; /* "read-after-write" and the like */
    const tdp_buffer *buffer;
    size_t begin, end;
} tdp_conflict;

/* Lanes `first` to before `end` of what the current instruction writes will be undefined. */
typedef struct {
    tdp_lanes lanes;
    size_t first, end;
    uint32_t origin;
} tdp_undefined_lanes;

/* What the current instruction has read that is undefined. Origins of 0 mean nothing. */
typedef struct {
    uint32_t everywhere; /* the origin for all that it writes */
    tdp_undefined_lanes *lanes;
    size_t lane_count, lane_capacity;
    struct {
        uint32_t origin;
        const char *verb;
        const tdp_buffer *buffer;
        size_t begin, end;
    } escape; /* the first place where they reach global memory, scalar code or an address */
} tdp_undefined;

/* What a suspended core waits for. */
typedef struct {
    bool (*is_over)(const tdp_core_state *core);
    const char *name; /* of the flag, or NULL at a barrier */
    int number;       /* of the flag or of the barrier */
    tdp_site site;
} tdp_core_wait;

struct tdp_core_state {
    tdp_core visible; /* first, so that each converts to the other */
    tdp_machine *machine;
    int member; /* as in tdp_step */
    tdp_buffer *buffers;
    size_t used[TDP_MEMORIES];
    tdp_site atomic_site;

    /* The pipes and memories that it has, a bit for each. In a plain phase on a chip with two kinds
     * of core, it starts with what both kinds have, and its first use of anything else decides. */
    unsigned pipes, memories;
    const char *decided_by;
    tdp_site decided_at;

    uint8_t units[TDP_PIPES];
    tdp_clock known[TDP_PIPES];              /* what precedes the next instruction of each pipe */
    uint8_t allocated[TDP_PIPES][TDP_PIPES]; /* a bit for each flag id */
    /* Too large to clear for each core: an entry is valid while its id is allocated. */
    tdp_flag_state (*flags)[TDP_PIPES][TDP_FLAG_IDS];
    void *cache_lines;              /* a search tree */
    struct tdp_cache_line *filling; /* the lines that the current instruction brings in */

    tdp_pipe pipe;                     /* of the current instruction */
    unsigned conflicting_units;        /* a bit for each valid entry of `conflicts` */
    tdp_conflict conflicts[TDP_UNITS]; /* the latest with each unit */
    tdp_undefined undefined;

    struct tdp_group *group; /* its counting flags; NULL in a plain phase */
    struct tdp_scheduler *scheduler;
    struct tdp_fiber *fiber;
    TAILQ_ENTRY(tdp_core_state) link; /* in its scheduler's list of cores */
    tdp_core_wait wait;
    tdp_timeline timeline;
};

static inline tdp_core_state *tdp_state(tdp_core *core) {
    return (tdp_core_state *)core;
}

static inline bool tdp_stopped(const tdp_core_state *core) {
    return atomic_load_explicit(&core->machine->status, memory_order_relaxed) != TD_OK;
}

/* Makes room for one more element in an array of `count`. Gives the array, which may have moved.
 * If memory runs out, reports that and gives NULL. */
void *tdp_grow(tdp_core_state *core, void *array, size_t count, size_t *capacity, size_t size);

/* ---- chips.c ---- */

const char *tdp_memory_name(tdp_memory memory);

/* Why a chip's description cannot be used, or NULL. */
const char *tdp_chip_fault(const tdp_chip *chip);

/* Gives a new core its pipes, memories and units. */
void tdp_equip_core(tdp_core_state *core);

/* Whether the core has these pipes and memories, a bit for each. If not, the report blames the
 * instruction, event or buffer called `name`. */
bool tdp_require_parts(tdp_core_state *core, unsigned pipes, unsigned memories, const char *name,
                       tdp_site site);

/* Whether the core has this pipe, which may be any number. */
bool tdp_require_pipe(tdp_core_state *core, tdp_pipe pipe, const char *name, tdp_site site);

/* How many flags a kernel can allocate from one pipe to another, if one core has both. */
int tdp_flag_count(const tdp_chip *chip, tdp_pipe from, tdp_pipe to);

/* Whether the chip puts these two pipes in different kinds of core. */
bool tdp_in_separate_cores(const tdp_chip *chip, tdp_pipe a, tdp_pipe b);

/* ---- memory.c ---- */

void tdp_free_buffers(tdp_buffer *list);

/* ---- access.c ---- */

/* Gives a step the next serial number. False after a report. */
bool tdp_log_step(tdp_core_state *core, tdp_pipe pipe, const char *name, tdp_site site);

/* ---- events.c ---- */

/* What has finished once an event that `pipe` is given now takes effect. */
tdp_clock tdp_clock_after(const tdp_core_state *core, tdp_pipe pipe);

/* Makes what the clock lists precede the later instructions of `pipe`. */
void tdp_learn(tdp_core_state *core, tdp_pipe pipe, const tdp_clock *clock);

/* Allocates a flag for buffer number `slot` of a queue, which may be a reserved one. */
tdp_flag tdp_queue_flag(tdp_core *core, tdp_pipe from, tdp_pipe to, unsigned slot, const char *name,
                        tdp_site site);

void tdp_check_flags_released(tdp_core_state *core);

/* ---- scheduler.c ---- */

/* Runs other cores until the wait is over, or until there is a report. */
void tdp_suspend(tdp_core_state *core, tdp_core_wait wait);

/* ---- signals.c ---- */

/* The counting flags of a group with this many cores. NULL if memory runs out. */
struct tdp_group *tdp_group_new(int members);
void tdp_group_free(struct tdp_group *group);

/* Call it as each core ends. For the group's last core it reports any signal that was never taken,
 * and gives true. */
bool tdp_group_leave(tdp_core_state *core);

/* ---- thread_pool.c ---- */

/* Starts threads as needed, and gives how many there are, up to `wanted`. The calling thread
 * counts as one. */
int tdp_crew_reserve(tdp_crew *crew, int wanted);

/* Runs the task on that many threads, numbered from 0 for the caller, and waits for them. */
typedef void tdp_task(void *context, int thread);
void tdp_crew_run(tdp_crew *crew, int threads, tdp_task *task, void *context);

#endif
