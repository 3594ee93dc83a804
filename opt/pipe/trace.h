/* A checked run as a Chrome trace, written to the file that TILEDIFF_TRACE names. */
#ifndef TD_OPT_PIPE_TRACE_H
#define TD_OPT_PIPE_TRACE_H

#include <tilediff/pipe.h>

#define TDP_TRACE_VARIABLE "TILEDIFF_TRACE"

/* A longer run keeps its last steps, since a hazard ends the run. */
enum { TDP_TRACE_STEPS = 100000 };

typedef struct tdp_trace tdp_trace;

/* When each pipe of one core is next free. Zero-initialise it as the core starts. */
typedef struct {
    bool started;
    int64_t free_at[TDP_PIPES];
} tdp_timeline;

/* Where a step was drawn, so that an arrow can start there. */
typedef struct {
    int64_t number; /* of the step, from 1; 0 for none */
    int64_t start;
    int process; /* the id of its core in the trace */
    tdp_pipe pipe;
} tdp_trace_mark;

/* NULL without memory, or if the file cannot be written. */
tdp_trace *tdp_trace_open(const char *path);

/* Draws a step at the earliest time that its pipe allows. A wait also comes `after` its set. */
tdp_trace_mark tdp_trace_add(tdp_trace *trace, tdp_timeline *timeline, const tdp_step *step,
                             const tdp_trace_mark *after);

/* Writes the file, with the run's report if that is not empty, and frees the trace. */
bool tdp_trace_close(tdp_trace *trace, const char *report);

#endif
