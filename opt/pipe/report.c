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

/* Only a checked core asks before it performs an instruction, so a failed fast one becomes one. */
static void refuse_instructions(tdp_core_state *core) {
    core->visible.checked = true;
}

void tdp_out_of_memory(tdp_core_state *core) {
    refuse_instructions(core);
    tdp_fail(core->machine, "the pipeline machine ran out of memory");
}

void tdp_report(tdp_core_state *core, const char *format, ...) {
    refuse_instructions(core);
    if (claim(core->machine, TD_HAZARD)) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(core->machine->message, sizeof core->machine->message, format, arguments);
        va_end(arguments);
    }
}

void tdp_announce(const tdp_machine *machine, const tdp_step *step) {
    if (machine->config.observer) {
        machine->config.observer(machine->config.observer_context, step);
    }
    if (machine->trace) {
        tdp_trace_add(machine->trace, step);
    }
}

static void observe_hazard(const tdp_machine *machine, uint32_t serial) {
    const tdp_instruction *racer = &machine->log[serial];
    tdp_step step = {TDP_STEP_HAZARD, racer->name, {racer->file, racer->line},
                     machine->phase,  racer->core, racer->pipe,
                     racer->pipe,     serial};
    tdp_announce(machine, &step);
}

static tdp_phrase remedy(const tdp_instruction *earlier, const tdp_instruction *later) {
    tdp_phrase phrase;
    if (earlier->core != later->core) {
        snprintf(phrase.text, sizeof phrase.text,
                 "they run on cores %d and %d, and only a new phase would order them",
                 (int)earlier->core, (int)later->core);
    } else if (earlier->pipe == later->pipe) {
        snprintf(phrase.text, sizeof phrase.text, "a barrier on %s would order them",
                 tdp_pipe_name(later->pipe));
    } else {
        snprintf(phrase.text, sizeof phrase.text, "an event %s->%s would order them",
                 tdp_pipe_name(earlier->pipe), tdp_pipe_name(later->pipe));
    }
    return phrase;
}

void tdp_report_race(tdp_core_state *core, const tdp_conflict *conflict) {
    if (tdp_stopped(core)) {
        return;
    }
    const tdp_machine *machine = core->machine;
    tdp_report(
        core, "%s race on %s: %s, then %s; %s", conflict->kind,
        tdp_bytes_phrase(conflict->buffer, (int64_t)conflict->begin, (int64_t)conflict->end).text,
        tdp_instruction_phrase(machine, conflict->serial).text,
        tdp_instruction_phrase(machine, machine->serial).text,
        remedy(&machine->log[conflict->serial], &machine->log[machine->serial]).text);
    observe_hazard(machine, conflict->serial);
    observe_hazard(machine, machine->serial);
}
