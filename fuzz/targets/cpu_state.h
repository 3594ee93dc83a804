/* The parts of a worker (the process that calls the kernel) that depend on the CPU architecture:
 * the floating-point control register, which a kernel must leave as it found it, and the details of
 * a fatal signal. */
#ifndef TD_FUZZ_TARGETS_CPU_STATE_H
#define TD_FUZZ_TARGETS_CPU_STATE_H

#include <stddef.h>
#include <stdint.h>

#include "fuzz/targets/shared_memory.h"

/* Returns this thread's floating-point control state, without the exception flags. */
uint64_t td_float_mode(void);

/* Restores a mode from td_float_mode, and returns the td_mode_change bits of what differed. */
int td_float_mode_restore(uint64_t mode);

/* From now on, a fatal signal fills in `crash` and exits with status 128 + its number. Call it on
 * the thread that runs kernels, which gets a stack for the handler. */
void td_catch_fatal_signals(td_fatal_signal *crash);

/* While this is true, a call of exit fills in crash->site too. */
void td_note_in_call(bool in_call);

#endif
