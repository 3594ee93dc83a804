/* What a run tells the outside: its one report, and the steps that an observer sees. */
#ifndef TD_OPT_PIPE_REPORT_H
#define TD_OPT_PIPE_REPORT_H

#include "opt/pipe/machine.h"

/* A phrase to print, which lives until the end of the statement that made it. */
typedef struct {
    char text[192];
} tdp_phrase;

/* "mine.c:12": without the folder, so that reports are the same on every machine. */
tdp_phrase tdp_site_phrase(tdp_site site);
/* "copy_in on MTE2 at mine.c:12" */
tdp_phrase tdp_instruction_phrase(const tdp_machine *machine, uint32_t serial);
/* "core 3", or in a mixed phase "matrix core 3" or "vector core 3.1" */
tdp_phrase tdp_core_phrase(int index, int member);
/* "bytes 0 to 31 of "tile" in UB" */
tdp_phrase tdp_bytes_phrase(const tdp_buffer *buffer, int64_t begin, int64_t end);

/* These do nothing after the first report. The last two also refuse the core's instructions. */
void tdp_fail(tdp_machine *machine, const char *reason);
void tdp_out_of_memory(tdp_core_state *core);
__attribute__((cold, format(printf, 2, 3))) void tdp_report(tdp_core_state *core,
                                                            const char *format, ...);

/* Makes the core perform no further instruction. */
void tdp_refuse_instructions(tdp_core_state *core);

/* Reports a race between the current instruction and an earlier one. */
void tdp_report_race(tdp_core_state *core, const tdp_conflict *conflict);

tdp_trace_mark tdp_announce(tdp_core_state *core, tdp_step step, const tdp_trace_mark *after);

/* Shows a step of a checked core to the observer and the trace, and fills in which core it is. A
 * wait gives the mark of its set as `after`. */
static inline tdp_trace_mark tdp_observe(tdp_core_state *core, tdp_step step,
                                         const tdp_trace_mark *after) {
    const tdp_machine *machine = core->machine;
    bool is_watched = machine->config.checked && (machine->config.observer || machine->trace);
    return is_watched ? tdp_announce(core, step, after) : (tdp_trace_mark){0};
}

#endif
