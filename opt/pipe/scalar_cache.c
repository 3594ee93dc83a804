/* The write-back cache through which a core's scalar code reaches global memory.
 *
 * The first scalar access to a line copies all of it into the cache, and a flush writes all of it
 * back if any byte has changed. Copies and other cores bypass this cache. So there are three
 * faults:
 *
 *   - Something else touches bytes whose scalar write is still only in the cache.
 *   - Scalar code reads bytes that something else has written since their line was cached.
 *   - Writing a line back undoes what something else has written to its other bytes.
 *
 * Only the checker models the cache. The values themselves go straight to memory. */
#include <search.h>
#include <stdlib.h>

#include "opt/pipe/access.h"
#include "opt/pipe/report.h"

typedef struct tdp_cache_line {
    uintptr_t address;
    tdp_buffer *buffer; /* some tensor that has a byte of the line */
    /* The line was filled by this instruction, and holds the writes that had finished by then. */
    uint32_t filled_by, all_finished;
    tdp_clock clock;
    uint32_t written_by; /* the last scalar write to it, or 0 */
    struct tdp_cache_line *next_filling;
} cache_line;

static int by_address(const void *a, const void *b) {
    uintptr_t left = ((const cache_line *)a)->address, right = ((const cache_line *)b)->address;
    return (left > right) - (left < right);
}

static cache_line *find_line(const tdp_core_state *core, uintptr_t address) {
    cache_line **found = tfind(&(cache_line){.address = address}, &core->cache_lines, by_address);
    return found ? *found : NULL;
}

static cache_line *fill_line(tdp_core_state *core, tdp_buffer *buffer, uintptr_t address) {
    cache_line *line = malloc(sizeof *line);
    if (line) {
        *line = (cache_line){address, buffer, core->machine->serial, .next_filling = core->filling};
    }
    if (!line || !tsearch(line, &core->cache_lines, by_address)) {
        free(line);
        tdp_out_of_memory(core);
        return NULL;
    }
    core->filling = line;
    return line;
}

/* This comes after auto_sync has added its events, which precede the fill. */
void tdp_finish_fills(tdp_core_state *core) {
    for (; core->filling; core->filling = core->filling->next_filling) {
        core->filling->all_finished = core->machine->all_finished;
        core->filling->clock = core->known[TDP_S];
    }
}

void tdp_access_through_cache(tdp_access *access, tdp_buffer *buffer, int64_t begin, int64_t end) {
    tdp_core_state *core = access->core;
    while (begin < end && !tdp_stopped(core)) {
        uintptr_t address = (uintptr_t)buffer->data + (uintptr_t)begin;
        uintptr_t within = address % TDP_CACHE_LINE;
        int64_t stop = begin + (int64_t)(TDP_CACHE_LINE - within);
        access->line = find_line(core, address - within);
        if (!access->line && !(access->line = fill_line(core, buffer, address - within))) {
            return;
        }
        if (access->kind != TDP_READ) {
            access->line->written_by = core->machine->serial;
        }
        tdp_visit_bytes(access, buffer, begin, stop < end ? stop : end, tdp_check_and_record);
        begin = stop;
    }
}

static bool is_own_scalar_code(const tdp_core_state *core, uint32_t serial) {
    const tdp_instruction *instruction = &core->machine->log[serial];
    return serial > 0 && instruction->group == core->visible.index &&
           instruction->member == core->member && instruction->pipe == TDP_S;
}

static bool line_has_seen(const tdp_core_state *core, const cache_line *line, uint32_t serial) {
    if (serial <= line->all_finished || is_own_scalar_code(core, serial)) {
        return true;
    }
    const tdp_instruction *instruction = &core->machine->log[serial];
    return instruction->group == core->visible.index &&
           serial <= line->clock.finished[instruction->unit];
}

/* A write to these bytes that the cached line may not hold, or 0. */
static uint32_t missed_write(const tdp_access *access, const tdp_history *history) {
    for (int i = 0; history->added && i < TDP_ADDERS; i++) {
        if (!line_has_seen(access->core, access->line, history->add[i])) {
            return history->add[i];
        }
    }
    return line_has_seen(access->core, access->line, history->write) ? 0 : history->write;
}

void tdp_check_cache(const tdp_access *access, const tdp_history *history, size_t begin,
                     size_t end) {
    tdp_core_state *core = access->core;
    const tdp_machine *machine = core->machine;
    if (history->cached && !(access->line && is_own_scalar_code(core, history->write))) {
        tdp_report(
            core,
            "scalar write not flushed: %s touches %s, which %s wrote only to the cache of %s; "
            "tdp_flush would write them back",
            tdp_instruction_phrase(machine, machine->serial).text,
            tdp_bytes_phrase(access->holder, (int64_t)begin, (int64_t)end).text,
            tdp_instruction_phrase(machine, history->write).text,
            tdp_core_phrase(machine->log[history->write].group, machine->log[history->write].member)
                .text);
        return;
    }
    bool is_hit =
        access->line && access->kind == TDP_READ && access->line->filled_by != machine->serial;
    uint32_t missed = is_hit ? missed_write(access, history) : 0;
    if (missed) {
        tdp_report(core,
                   "stale cache line: %s reads %s from a line that %s cached, and may miss %s; "
                   "tdp_flush would drop the line",
                   tdp_instruction_phrase(machine, machine->serial).text,
                   tdp_bytes_phrase(access->holder, (int64_t)begin, (int64_t)end).text,
                   tdp_instruction_phrase(machine, access->line->filled_by).text,
                   tdp_instruction_phrase(machine, missed).text);
    }
}

/* The bytes that scalar code changed are now written. The others get their old values again, which
 * is harmless to readers, so in their history the write-back counts as a read. */
static void write_back_run(void *context, tdp_history *history, size_t begin, size_t end) {
    const tdp_access *access = context;
    tdp_core_state *core = access->core;
    uint32_t missed = missed_write(access, history);
    if (history->cached && is_own_scalar_code(core, history->write)) {
        *history = (tdp_history){.write = core->machine->serial};
    } else if (missed) {
        tdp_report_race(core, &(tdp_conflict){missed, "cache line", access->holder, begin, end});
    } else {
        tdp_record_read(core, history);
    }
}

static void flush_line(tdp_core_state *core, cache_line *line, const tdp_site *site) {
    if (line->written_by && !tdp_stopped(core)) {
        const tdp_instruction *write = &core->machine->log[line->written_by];
        tdp_check_instruction(&core->visible, TDP_S, "write-back of a cache line",
                              site ? *site : tdp_make_site(write->file, write->line));
    }
    if (line->written_by && !tdp_stopped(core)) {
        core->machine->log[core->machine->serial].is_write_back = true;
        core->machine->log[core->machine->serial].ends_kernel = !site;
        int64_t begin = (int64_t)(line->address - (uintptr_t)line->buffer->data);
        tdp_visit_bytes(&(tdp_access){core, TDP_WRITE, .line = line}, line->buffer, begin,
                        begin + TDP_CACHE_LINE, write_back_run);
    }
    tdelete(line, &core->cache_lines, by_address);
    free(line);
}

void tdp_flush_at(tdp_core *core, tdp_ptr start, size_t bytes, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    if (!tdp_declare(core, TDP_S, "flush", site)) {
        return;
    }
    tdp_region region = tdp_bytes(start, bytes);
    tdp_require_memory(core, start, 1U << TDP_GLOBAL, "operand");
    if (!tdp_region_is_legal(state, &region, TDP_READ)) {
        return;
    }
    uintptr_t first = (uintptr_t)start.data;
    for (uintptr_t at = first - first % TDP_CACHE_LINE; at < first + bytes; at += TDP_CACHE_LINE) {
        cache_line *line = find_line(state, at);
        if (line) {
            flush_line(state, line, &site);
        }
    }
}

/* The flush at a kernel's end has no place in the source, so a report locates each write-back at
 * the last scalar write to its line. The root of a search tree begins with a pointer to its key. */
void tdp_flush_all(tdp_core_state *core) {
    while (core->cache_lines) {
        flush_line(core, *(cache_line **)core->cache_lines, NULL);
    }
}
