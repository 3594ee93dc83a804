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
/* "bytes 0 to 31 of "tile" in UB" */
tdp_phrase tdp_bytes_phrase(const tdp_buffer *buffer, int64_t begin, int64_t end);

/* These do nothing after the first report. The last two also refuse the core's instructions. */
void tdp_fail(tdp_machine *machine, const char *reason);
void tdp_out_of_memory(tdp_core_state *core);
__attribute__((cold, format(printf, 2, 3))) void tdp_report(tdp_core_state *core,
                                                            const char *format, ...);

/* Reports a race between the current instruction and an earlier one. */
void tdp_report_race(tdp_core_state *core, const tdp_conflict *conflict);

void tdp_announce(const tdp_machine *machine, const tdp_step *step);

static inline void tdp_observe(const tdp_core_state *core, tdp_step_kind kind, const char *name,
                               tdp_site site, tdp_pipe pipe, tdp_pipe peer, uint32_t number) {
    const tdp_machine *machine = core->machine;
    if (machine->config.observer || machine->trace) {
        tdp_step step = {kind, name, site, machine->phase, core->visible.index, pipe, peer, number};
        tdp_announce(machine, &step);
    }
}

#endif
