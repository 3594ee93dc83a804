#include "opt/pipe/trace.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "opt/pipe/report.h"

/* The model has no cycle counts. An event needs some width for its arrow to hold on to. */
enum { INSTRUCTION_TICKS = 10, EVENT_TICKS = 1 };

/* The cores of mixed phases get ids from here on, apart from those of plain phases. */
enum { FIRST_MIXED_PROCESS = 1000000 };

typedef struct {
    tdp_step step;
    int64_t start, end;
    tdp_trace_mark after; /* of a wait: its set */
    bool races;
} slice;

struct tdp_trace {
    FILE *file;
    int64_t count, end, phase_start;
    int phase;
    slice ring[TDP_TRACE_STEPS]; /* by number, from 1 */
};

tdp_trace *tdp_trace_open(const char *path) {
    tdp_trace *trace = calloc(1, sizeof *trace);
    if (trace && (trace->file = fopen(path, "we"))) {
        return trace;
    }
    free(trace);
    return NULL;
}

static int64_t later(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t first_kept(const tdp_trace *trace) {
    return later(1, trace->count - TDP_TRACE_STEPS + 1);
}

static int ticks(const tdp_step *step) {
    return step->kind == TDP_STEP_INSTRUCTION ? INSTRUCTION_TICKS : EVENT_TICKS;
}

/* A barrier on all pipes is drawn on S. */
static tdp_pipe track(const tdp_step *step) {
    return step->pipe == TDP_PIPES ? TDP_S : step->pipe;
}

static void mark_race(tdp_trace *trace, uint32_t serial) {
    for (int64_t number = first_kept(trace); number <= trace->count; number++) {
        slice *each = &trace->ring[number % TDP_TRACE_STEPS];
        each->races |= each->step.kind == TDP_STEP_INSTRUCTION && each->step.number == serial;
    }
}

/* Viewers keep id 0 for the idle task, so ids count from 1. */
static int process_of(const tdp_step *step) {
    return step->member < 0
               ? step->core + 1
               : FIRST_MIXED_PROCESS + step->core * (1 + TDP_MAX_VECTOR_CORES) + step->member;
}

/* The cores of a phase start together, once every core of the last one has finished. */
static void start_core(tdp_trace *trace, tdp_timeline *timeline, int phase) {
    if (phase != trace->phase) {
        trace->phase = phase;
        trace->phase_start = trace->end;
    }
    timeline->started = true;
    for (int pipe = 0; pipe < TDP_PIPES; pipe++) {
        timeline->free_at[pipe] = trace->phase_start;
    }
}

/* A wait within a core is drawn where it ends. A wait for another core is drawn over its whole
 * length. */
static void place(tdp_timeline *timeline, slice *placed) {
    const tdp_step *step = &placed->step;
    bool drains_all = step->pipe == TDP_PIPES;
    placed->start = timeline->free_at[track(step)];
    for (int pipe = 0; drains_all && pipe < TDP_PIPES; pipe++) {
        placed->start = later(placed->start, timeline->free_at[pipe]);
    }
    int64_t ready =
        later(placed->start, placed->after.number ? placed->after.start + EVENT_TICKS : 0);
    placed->start = step->kind == TDP_STEP_AWAIT ? placed->start : ready;
    placed->end = ready + ticks(step);
    bool waits = step->kind == TDP_STEP_WAIT || step->kind == TDP_STEP_AWAIT;
    for (tdp_pipe pipe = 0; pipe < TDP_PIPES; pipe++) {
        if (drains_all || (waits && step->pipe == TDP_S) || pipe == step->pipe) {
            timeline->free_at[pipe] = later(timeline->free_at[pipe], placed->end);
        }
    }
}

tdp_trace_mark tdp_trace_add(tdp_trace *trace, tdp_timeline *timeline, const tdp_step *step,
                             const tdp_trace_mark *after) {
    if (step->kind == TDP_STEP_HAZARD) {
        mark_race(trace, step->number);
        return (tdp_trace_mark){0};
    }
    if (!timeline->started) {
        start_core(trace, timeline, step->phase);
    }
    slice *placed = &trace->ring[++trace->count % TDP_TRACE_STEPS];
    *placed = (slice){.step = *step, .after = after ? *after : (tdp_trace_mark){0}};
    place(timeline, placed);
    trace->end = later(trace->end, placed->end);
    return (tdp_trace_mark){trace->count, placed->start, process_of(step), track(step)};
}

static void write_string(FILE *to, const char *key, const char *prefix, const char *text) {
    fprintf(to, "\"%s\":\"%s", key, prefix);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        fprintf(to, *at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    }
    fputc('"', to);
}

static void begin_event(FILE *to, const char *type, int process, tdp_pipe pipe, int64_t time) {
    fprintf(to, ",\n{\"ph\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":%" PRId64 ",", type, process,
            (process - 1) * TDP_PIPES + (int)pipe + 1, time);
}

static int by_process(const void *a, const void *b) {
    return process_of(a) - process_of(b);
}

static void keep_step(void *step) {
    (void)step;
}

static void write_names(FILE *to, const tdp_step *step) {
    begin_event(to, "M", process_of(step), TDP_S, 0);
    fprintf(to, "\"name\":\"process_name\",\"args\":{\"name\":\"%s\"}}",
            tdp_core_phrase(step->core, step->member).text);
    for (tdp_pipe pipe = 0; pipe < TDP_PIPES; pipe++) {
        begin_event(to, "M", process_of(step), pipe, 0);
        fprintf(to, "\"name\":\"thread_name\",\"args\":{\"name\":\"%s\"}}", tdp_pipe_name(pipe));
    }
}

static void write_slice(FILE *to, const slice *placed) {
    static const char *const categories[] = {"instruction", "set",    "wait",
                                             "barrier",     "signal", "await"};
    static const char *const prefixes[] = {"", "set: ", "wait: ", "", "signal: ", "await: "};
    const tdp_step *step = &placed->step;
    begin_event(to, "X", process_of(step), track(step), placed->start);
    write_string(to, "name", placed->races ? "HAZARD: " : prefixes[step->kind], step->name);
    fprintf(to, ",\"cat\":\"%s\",\"dur\":%" PRId64 ",\"args\":{\"phase\":%d,",
            placed->races ? "hazard" : categories[step->kind], placed->end - placed->start,
            step->phase);
    write_string(to, "at", "", tdp_site_phrase(step->site).text);
    fputs("}}", to);
}

/* From a set to the end of its wait. One signal may release several cores, so the wait gives the
 * id. */
static void write_arrow(FILE *to, const slice *wait, int64_t id) {
    const char *kind = wait->step.kind == TDP_STEP_AWAIT ? "signal" : "event";
    if (wait->end - wait->start > EVENT_TICKS) {
        /* Perfetto draws an arrow to the start of a slice, so a long wait gets one for its end. */
        begin_event(to, "X", process_of(&wait->step), wait->step.pipe, wait->end - EVENT_TICKS);
        fprintf(to, "\"name\":\"resume\",\"cat\":\"resume\",\"dur\":%d}", EVENT_TICKS);
    }
    begin_event(to, "s", wait->after.process, wait->after.pipe, wait->after.start);
    fprintf(to, "\"name\":\"%s\",\"cat\":\"%s\",\"id\":%" PRId64 "}", kind, kind, id);
    begin_event(to, "f", process_of(&wait->step), wait->step.pipe, wait->end - EVENT_TICKS);
    fprintf(to, "\"name\":\"%s\",\"cat\":\"%s\",\"id\":%" PRId64 ",\"bp\":\"e\"}", kind, kind, id);
}

bool tdp_trace_close(tdp_trace *trace, const char *report) {
    FILE *to = trace->file;
    int64_t first = first_kept(trace);
    fprintf(to, "{\"traceEvents\":[\n{\"ph\":\"i\",\"s\":\"g\",\"ts\":%" PRId64 ",", trace->end);
    write_string(to, "name", report[0] ? "stopped: " : "finished", report);
    fputc('}', to);
    void *named = NULL; /* a search tree, with one step of each core whose names are written */
    for (int64_t number = first; number <= trace->count; number++) {
        const slice *placed = &trace->ring[number % TDP_TRACE_STEPS];
        const tdp_step **first_of_core = tsearch(&placed->step, &named, by_process);
        if (!first_of_core || *first_of_core == &placed->step) {
            write_names(to, &placed->step);
        }
        write_slice(to, placed);
        if (placed->after.number >= first) {
            write_arrow(to, placed, number);
        }
    }
    fprintf(to, "],\n\"otherData\":{\"steps\":%" PRId64 ",\"omitted\":%" PRId64 "}}\n",
            trace->count, first - 1);
    tdestroy(named, keep_step);
    free(trace);
    bool written = !ferror(to);
    return fclose(to) == 0 && written;
}
