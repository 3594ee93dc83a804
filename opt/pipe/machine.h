/* The state behind tilediff/pipe.h. */
#ifndef TD_OPT_PIPE_MACHINE_H
#define TD_OPT_PIPE_MACHINE_H

#include <pthread.h>
#include <stdatomic.h>

#include <tilediff/pipe.h>

#include "opt/pipe/shadow.h"
#include "opt/pipe/trace.h"

#define TDP_GLOBAL TDP_MEMORIES

typedef struct tdp_buffer {
    struct tdp_buffer *next;
    const char *name;
    char *data;
    size_t bytes;
    tdp_memory memory;
    tdp_role role;
    tdp_shadow shadow;
} tdp_buffer;

typedef struct {
    const char *name, *file;
    int line;
    unsigned pipe : 3, core : 29;
} tdp_instruction;

struct tdp_machine {
    tdp_config config;
    tdp_chip chip;
    tdp_buffer *globals;
    tdp_crew *own_crew; /* or NULL */
    pthread_mutex_t atomic_lock;
    int phase;
    /* Checked cores run in turn, so serial numbers rise from core to core and phase to phase. */
    tdp_instruction *log; /* by serial number, from 1 */
    size_t log_capacity;
    uint32_t serial;
    uint32_t before_phase; /* the last serial number of earlier phases */
    tdp_trace *trace;      /* or NULL */
    atomic_int status;
    char message[640];
};

/* For each pipe, the serial number up to which its instructions are known to have finished. */
typedef struct {
    uint32_t finished[TDP_PIPES];
} tdp_clock;

typedef struct {
    const char *name;
    tdp_site allocated_at, set_at;
    bool is_set;
    tdp_clock clock; /* what its wait will learn */
} tdp_flag_state;

/* An earlier instruction that the current one needs to follow. */
typedef struct {
    uint32_t serial;
    const char *kind; /* "read-after-write" and the like */
    const tdp_buffer *buffer;
    size_t begin, end;
} tdp_conflict;

typedef struct {
    tdp_core visible; /* first, so that each converts to the other */
    tdp_machine *machine;
    tdp_buffer *buffers;
    size_t used[TDP_MEMORIES];
    tdp_site atomic_site;
    uint32_t before_core; /* the last serial number of earlier cores */
    tdp_clock known[TDP_PIPES];
    uint8_t allocated[TDP_PIPES][TDP_PIPES]; /* a bit for each id */
    tdp_pipe pipe;                           /* of the current instruction */
    unsigned conflicting_pipes;              /* a bit for each valid entry of `conflicts` */
    tdp_conflict conflicts[TDP_PIPES];       /* the latest on each pipe */
    /* Too large to clear for each core: an entry is valid while its id is allocated. */
    tdp_flag_state (*flags)[TDP_PIPES][TDP_FLAG_IDS];
} tdp_core_state;

static inline tdp_core_state *tdp_state(tdp_core *core) {
    return (tdp_core_state *)core;
}

static inline bool tdp_stopped(const tdp_core_state *core) {
    return atomic_load_explicit(&core->machine->status, memory_order_relaxed) != TD_OK;
}

const char *tdp_memory_name(tdp_memory memory);
void tdp_free_buffers(tdp_buffer *list);

/* Orders the instructions of `from` up to `serial` before what follows on `to`, as an event would.
 * Within one pipe, that is a barrier. */
void tdp_synchronise(tdp_core_state *core, tdp_pipe from, tdp_pipe to, uint32_t serial);
void tdp_check_flags_released(tdp_core_state *core);

#endif
