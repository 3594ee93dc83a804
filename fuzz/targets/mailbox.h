/* What the harness and a worker share. The worker's side is untrusted, since a kernel can write
 * anywhere in its process: the harness never reads a request back, and checks each reply. */
#ifndef TD_FUZZ_TARGETS_MAILBOX_H
#define TD_FUZZ_TARGETS_MAILBOX_H

#include "fuzz/targets/target.h"

/* The descriptors that a worker inherits. The harness sends the number of a call down the request
 * pipe, and the worker returns it when done; 0 says that loading is over. */
enum { TD_FD_MEMORY = 3, TD_FD_REQUEST, TD_FD_REPLY, TD_FD_LIFELINE, TD_FD_TEMPLATE, TD_FD_COUNT };

enum { TD_MAILBOX_MAGIC = 0x74646d31, TD_TEXT_SIZE = 1 << 16, TD_PATH_TEXT_SIZE = 1 << 14 };

typedef struct {
    int op;    /* by index, as addresses differ between the processes */
    td_case c; /* bare */
    td_placement placements[TD_MAX_TENSORS];
    int64_t slot_sizes[TD_MAX_TENSORS];
    int64_t first[TD_MAX_TENSORS]; /* each tensor's byte offset in its slot */
    double bench_seconds;
} td_order;

/* A signal that ended the worker. */
typedef struct {
    int32_t signal;      /* 0 if none did */
    int32_t has_address; /* a bad access raised it */
    int32_t access;      /* td_access */
    int32_t stack_overflow;
    uint64_t address;
} td_trap;

typedef struct {
    int32_t status;      /* as the target returned it */
    int32_t in_prepare;  /* that was tilediff_prepare */
    int32_t map_errno;   /* why the worker could not map the slots, or 0 */
    int32_t mode_change; /* td_mode_change bits */
    int32_t path_bytes;
    double seconds;
    double step_began;    /* by td_now: when a benchmark's latest run or its release began */
    uint64_t arena_start; /* in the worker */
    td_trap trap;
    char message[TD_MESSAGE_SIZE];
    char paths[TD_PATH_TEXT_SIZE]; /* strings, one after another */
} td_answer;

typedef struct {
    uint32_t magic;
    td_order order;
    td_answer answer;
    char version[TD_TEXT_SIZE], profile[TD_TEXT_SIZE], tuning[TD_TEXT_SIZE], paths[TD_TEXT_SIZE];
    char warning[TD_MESSAGE_SIZE]; /* the message of a description that succeeded */
} td_mailbox;

#endif
