/* The memory that the harness (the main process) shares with a worker (the process that calls the
 * kernel): an anonymous file that holds a control block, then a slot for each tensor. The harness
 * maps the slots side by side; the worker maps each between inaccessible guard regions. A faulty
 * kernel can write anywhere in its process, so the harness never reads a request back, and checks
 * every answer. */
#ifndef TD_FUZZ_TARGETS_SHARED_MEMORY_H
#define TD_FUZZ_TARGETS_SHARED_MEMORY_H

#include "core/signature/signature.h"
#include "fuzz/targets/crash_site.h"
#include "fuzz/targets/target.h"
#include "oracle/guard.h"

/* The file descriptors that a worker inherits. The harness writes the number of a call to the
 * request pipe, and the worker writes it to the reply pipe when done; a reply of 0 means that
 * loading has ended. Nothing is written to the liveness pipe: the worker dies when it closes. */
enum {
    TD_FD_MEMORY = 3,
    TD_FD_REQUEST,
    TD_FD_REPLY,
    TD_FD_LIVENESS,
    TD_FD_FORK_SERVER,
    TD_FD_COUNT
};

enum { TD_GUARD_BYTES = 1 << 20 }; /* inaccessible, on each side of each slot */
enum { TD_CONTROL_MAGIC = 0x74646d31, TD_TEXT_SIZE = 1 << 16, TD_PATH_TEXT_SIZE = 1 << 14 };

/* The call that the worker is to make. For a reference, an input's slot holds its values as
 * doubles, and an output's slot receives its td_expectation. */
typedef struct {
    uint64_t op; /* its td_op_hash, because addresses differ between the processes */
    td_case c;   /* without explicit inputs or earlier calls */
    td_placement placements[TD_MAX_TENSORS];
    int64_t slot_sizes[TD_MAX_TENSORS];
    int64_t first[TD_MAX_TENSORS]; /* each tensor's byte offset in its slot */
    double bench_seconds;
    td_contract contract; /* only for a reference */
} td_shared_request;

/* The parts of the floating-point mode that a kernel may have left changed. */
typedef enum { TD_MODE_ROUNDING = 1, TD_MODE_FLUSH = 2, TD_MODE_OTHER = 4 } td_mode_change;

/* A signal that ended the worker. */
typedef struct {
    int32_t signal;      /* 0 if none did */
    int32_t has_address; /* it came from an invalid memory access */
    int32_t access;      /* td_access */
    int32_t stack_overflow;
    int32_t in_allocator;
    uint64_t address;
    char site[TD_SITE_SIZE]; /* also if the kernel called exit; empty if it is unknown */
} td_fatal_signal;

/* An array that a Python kernel allocated. It starts at `first`, and [low, high) includes the
 * canaries and the read-only fences around it. */
typedef struct {
    uint64_t low, first, high;
    char name[104];
} td_own_array;

enum { TD_MAX_OWN_ARRAYS = 128 };

/* What the worker reports about a call, or about loading the target. */
typedef struct {
    int32_t status;      /* as the target returned it */
    int32_t in_prepare;  /* the status came from tilediff_prepare */
    int32_t map_errno;   /* why the worker could not map the slots, or 0 */
    int32_t mode_change; /* td_mode_change bits */
    int32_t path_bytes;
    int32_t stray_write; /* the message describes a write outside memory that the worker guards */
    uint32_t own_array_count;
    double seconds;
    double step_began;      /* td_now() when a benchmark's latest run, or its release, began */
    uint64_t slots_address; /* where the worker mapped the slots */
    uint64_t far_slots[TD_MAX_TENSORS]; /* and where it mapped each again for a far view */
    td_fatal_signal crash;
    char message[TD_MESSAGE_SIZE];
    char paths[TD_PATH_TEXT_SIZE];              /* the marked code paths, each ended by a NUL */
    td_own_array own_arrays[TD_MAX_OWN_ARRAYS]; /* the latest, as a ring */
} td_answer;

typedef struct {
    char name[TD_OP_NAME_SIZE], signature[TD_MAX_SIGNATURE + 1];
    char place[256]; /* the reference's file and line, or empty */
} td_listed_operator;

typedef struct {
    int count;
    td_listed_operator at[TD_MAX_OPS];
} td_operator_list;

/* The start of the shared file. The four texts are those that tilediff_describe writes. */
typedef struct {
    uint32_t magic;
    bool runs_references; /* and no kernel */
    td_shared_request request;
    td_answer answer;
    char version[TD_TEXT_SIZE], profile[TD_TEXT_SIZE], tuning[TD_TEXT_SIZE], paths[TD_TEXT_SIZE];
    char warning[TD_MESSAGE_SIZE]; /* tilediff_describe's message, if it succeeded */
    /* A new worker reads the harness's defined operators here, and replaces them with those that
     * its file defines. */
    td_operator_list operators;
} td_control_block;

/* One process's mapping of the shared file. */
typedef struct {
    int file;
    int64_t file_size; /* the harness's side only */
    td_control_block *control;
    unsigned char *start; /* of the mapping that holds the slots */
    int64_t length;
    td_guard_slot slots[TD_MAX_TENSORS];
} td_shared_memory;

/* For the harness: creates the file with its control block, and no slots yet. */
bool td_shm_create(td_shared_memory *shm, td_error *error);

/* For the harness: makes each slot hold at least needs[t] bytes. Sets `shrunk` if it released
 * memory that a much larger case had left behind. */
bool td_shm_reserve(td_shared_memory *shm, const int64_t needs[TD_MAX_TENSORS], bool *shrunk,
                    td_error *error);

/* For the harness: finds the slot whose guard regions contain a worker's `address`, given that the
 * worker mapped the slots at `start`. Returns -1 if there is none; otherwise sets `offset` from the
 * start of that slot. */
int td_shm_find_guard(const td_shared_memory *shm, uint64_t start, uint64_t address,
                      int64_t *offset);

/* For the worker: maps the control block. On failure, errno tells why. */
bool td_shm_attach(td_shared_memory *shm, int file);

/* For the worker: maps slots of these sizes between guard regions, unless they are mapped already.
 * On failure, errno tells why. */
bool td_shm_map_slots(td_shared_memory *shm, const int64_t sizes[TD_MAX_TENSORS]);

/* For the worker: maps whole pages of a slot a second time, in place of what is at `address`. */
bool td_shm_map_part(const td_shared_memory *shm, int tensor, int64_t from, int64_t length,
                     void *address);

void td_shm_close(td_shared_memory *shm);

#endif
