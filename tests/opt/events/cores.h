/* Gives each core of a checked run a record of its own, since cores that wait for one another are
 * interleaved. The linker puts cores.c around both kinds of phase. hook.c and audit.c each define
 * the record and the three functions that cores.c calls. */
#ifndef TD_TESTS_OPT_EVENTS_CORES_H
#define TD_TESTS_OPT_EVENTS_CORES_H

#include <tilediff/pipe.h>

typedef struct core_record core_record;

/* The record of a running core, or NULL on the fast executor. */
core_record *record_of(const tdp_core *core);

/* Called before each checked phase. */
void begin_phase(void);
/* Called before a core's kernel. It must not give NULL. */
core_record *begin_core(void);
/* Called after the kernel, while the core still has its buffers. It frees the record. */
void end_core(tdp_core *core, core_record *record);

#endif
