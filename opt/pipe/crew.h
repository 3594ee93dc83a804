/* Threads that outlast a phase, since starting and joining one takes longer than a small layer can
 * spare. */
#ifndef TD_OPT_PIPE_CREW_H
#define TD_OPT_PIPE_CREW_H

#include <tilediff/pipe.h>

typedef void tdp_task(void *context, int share);

/* Runs shares 0 to `shares` - 1, each on its own thread, and waits for them. The caller
 * takes share 0, and any that gets no thread: all of them, if `crew` is NULL. */
void tdp_crew_run(tdp_crew *crew, int shares, tdp_task *task, void *context);

#endif
