#include "opt/pipe/report.h"

#include <inttypes.h>
#include <stdarg.h>

tdp_phrase tdp_site_phrase(tdp_site site) {
    const char *slash = strrchr(site.file, '/');
    tdp_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.80s:%d", slash ? slash + 1 : site.file, site.line);
    return phrase;
}

tdp_phrase tdp_instruction_phrase(const tdp_machine *machine, uint32_t serial) {
    const tdp_instruction *instruction = &machine->log[serial];
    tdp_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.64s on %s at %.96s", instruction->name,
             tdp_pipe_name(instruction->pipe),
             tdp_site_phrase(tdp_make_site(instruction->file, instruction->line)).text);
    return phrase;
}

tdp_phrase tdp_core_phrase(int index, int member) {
    tdp_phrase phrase;
    if (member > 0) {
        snprintf(phrase.text, sizeof phrase.text, "vector core %d.%d", index, member - 1);
    } else {
        snprintf(phrase.text, sizeof phrase.text, "%score %d", member == 0 ? "matrix " : "", index);
    }
    return phrase;
}

tdp_phrase tdp_bytes_phrase(const tdp_buffer *buffer, int64_t begin, int64_t end) {
    tdp_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "bytes %" PRId64 " to %" PRId64 " of \"%.64s\" in %s",
             begin, end - 1, buffer->name, tdp_memory_name(buffer->memory));
    return phrase;
}

/* True for the one caller that may write the message. */
static bool claim(tdp_machine *machine, td_status status) {
    int expected = TD_OK;
    return atomic_compare_exchange_strong(&machine->status, &expected, (int)status);
}

void tdp_fail(tdp_machine *machine, const char *reason) {
    if (claim(machine, TD_FAILED)) {
        snprintf(machine->message, sizeof machine->message, "%s", reason);
    }
}

/* Only a checked core asks before it performs an instruction, so a core of the fast executor
 * becomes a checked one. */
void tdp_refuse_instructions(tdp_core_state *core) {
    core->visible.checked = true;
}

void tdp_out_of_memory(tdp_core_state *core) {
    tdp_refuse_instructions(core);
    tdp_fail(core->machine, "the pipeline machine ran out of memory");
}

void tdp_report(tdp_core_state *core, const char *format, ...) {
    tdp_refuse_instructions(core);
    if (claim(core->machine, TD_HAZARD)) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(core->machine->message, sizeof core->machine->message, format, arguments);
        va_end(arguments);
    }
}

tdp_trace_mark tdp_announce(tdp_core_state *core, tdp_step step, const tdp_trace_mark *after) {
    const tdp_machine *machine = core->machine;
    step.phase = machine->phase;
    if (step.kind != TDP_STEP_HAZARD) {
        step.core = core->visible.index;
        step.member = core->member;
    }
    if (machine->config.observer) {
        machine->config.observer(machine->config.observer_context, &step);
    }
    return machine->trace ? tdp_trace_add(machine->trace, &core->timeline, &step, after)
                          : (tdp_trace_mark){0};
}

static void observe_hazard(tdp_core_state *core, uint32_t serial) {
    const tdp_instruction *racer = &core->machine->log[serial];
    tdp_observe(core,
                (tdp_step){TDP_STEP_HAZARD,
                           racer->name,
                           {racer->file, racer->line},
                           .core = racer->group,
                           .pipe = racer->pipe,
                           .peer = racer->pipe,
                           .number = serial,
                           .member = racer->member},
                NULL);
}

/* What would order the two instructions, of the means that the chip has and the core has left. */
static tdp_phrase remedy(const tdp_core_state *core, const tdp_instruction *earlier,
                         const tdp_instruction *later) {
    tdp_phrase phrase;
    const char *from = tdp_pipe_name(earlier->pipe), *to = tdp_pipe_name(later->pipe);
    const char *flush = earlier->ends_kernel ? "tdp_flush and then " : "";
    if (earlier->group == later->group && (earlier->member == 0) != (later->member == 0)) {
        /* The checker may have run the two cores in either order. */
        snprintf(phrase.text, sizeof phrase.text,
                 "%sa signal from the pipe that should come first, awaited by the other core,",
                 flush);
    } else if (earlier->group != later->group || earlier->member != later->member) {
        snprintf(phrase.text, sizeof phrase.text, "%sa barrier across cores or a new phase", flush);
    } else if (earlier->pipe == later->pipe) {
        snprintf(phrase.text, sizeof phrase.text, "a barrier on %s", to);
    } else if (__builtin_ctz(~(unsigned)core->allocated[earlier->pipe][later->pipe]) >=
               tdp_flag_count(core->visible.chip, earlier->pipe, later->pipe)) {
        snprintf(phrase.text, sizeof phrase.text, "a barrier on all pipes");
    } else {
        snprintf(phrase.text, sizeof phrase.text, "an event %s->%s", from, to);
    }
    return phrase;
}

void tdp_report_race(tdp_core_state *core, const tdp_conflict *conflict) {
    if (tdp_stopped(core)) {
        return;
    }
    const tdp_machine *machine = core->machine;
    const tdp_instruction *earlier = &machine->log[conflict->serial];
    const tdp_instruction *later = &machine->log[machine->serial];
    tdp_phrase cores = {""};
    if (earlier->group != later->group || earlier->member != later->member) {
        snprintf(cores.text, sizeof cores.text, "they run on %.40s and %.40s, and ",
                 tdp_core_phrase(earlier->group, earlier->member).text,
                 tdp_core_phrase(later->group, later->member).text);
    }
    bool shares_line = strcmp(conflict->kind, "cache line") == 0;
    tdp_report(
        core, "%s race on %s: %s, then %s; %s%s%s", conflict->kind,
        tdp_bytes_phrase(conflict->buffer, (int64_t)conflict->begin, (int64_t)conflict->end).text,
        tdp_instruction_phrase(machine, conflict->serial).text,
        tdp_instruction_phrase(machine, machine->serial).text, cores.text,
        shares_line ? "a scalar write replaces its whole 64-byte line"
                    : remedy(core, earlier, later).text,
        shares_line ? "" : " would order them");
    observe_hazard(core, conflict->serial);
    observe_hazard(core, machine->serial);
}
