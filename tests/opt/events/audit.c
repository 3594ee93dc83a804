/* Checks that opt's instructions declare all their writes, which the hazard checker takes on
 * trust. Linked between the kernels and the machine, it reports any byte of a local buffer that
 * an instruction changed without declaring it.
 *
 * TILEDIFF_SHORTEN_WRITES plants that fault: each declared row loses its last byte. */
#include <stdlib.h>

#include "opt/pipe/report.h"
#include "tests/opt/events/cores.h"

enum { MAX_BUFFERS = 64, UNTOUCHED = 0xa5 };

typedef struct {
    const tdp_buffer *buffer;
    char *before;
    bool *declared;
} watched_buffer;

struct core_record {
    watched_buffer watches[MAX_BUFFERS];
    int watch_count;
    uint32_t last_serial; /* of this core's latest instruction */
};

static void audit_last_instruction(tdp_core *core, core_record *record) {
    tdp_core_state *state = tdp_state(core);
    if (tdp_failed(core)) {
        return;
    }
    for (watched_buffer *w = record->watches; w < record->watches + record->watch_count; w++) {
        bool changed = memcmp(w->before, w->buffer->data, w->buffer->bytes) != 0;
        for (size_t i = 0; changed && i < w->buffer->bytes; i++) {
            if (w->buffer->data[i] != w->before[i] && !w->declared[i]) {
                tdp_report(state, "undeclared write: %s changes %s",
                           tdp_instruction_phrase(state->machine, record->last_serial).text,
                           tdp_bytes_phrase(w->buffer, (int64_t)i, (int64_t)i + 1).text);
                return;
            }
        }
        memcpy(w->before, w->buffer->data, w->buffer->bytes);
        memset(w->declared, 0, w->buffer->bytes);
    }
}

static void note_write(tdp_core *core, tdp_region region) {
    size_t bytes = region.bytes - (region.bytes > 0 && getenv("TILEDIFF_SHORTEN_WRITES"));
    core_record *record = tdp_failed(core) ? NULL : record_of(core);
    for (int i = 0; record && i < record->watch_count; i++) {
        const watched_buffer *w = &record->watches[i];
        size_t rows = w->buffer == region.start.buffer ? region.count[0] * region.count[1] : 0;
        for (size_t row = 0; row < rows; row++) {
            ptrdiff_t offset = (char *)region.start.data - w->buffer->data +
                               (ptrdiff_t)(row % region.count[0]) * region.stride[0] +
                               (ptrdiff_t)(row / region.count[0]) * region.stride[1];
            memset(w->declared + offset, true, bytes);
        }
    }
}

void begin_phase(void) {
}

core_record *begin_core(void) {
    core_record *record = calloc(1, sizeof *record);
    if (!record) {
        abort();
    }
    return record;
}

void end_core(tdp_core *core, core_record *record) {
    audit_last_instruction(core, record);
    for (int i = 0; i < record->watch_count; i++) {
        free(record->watches[i].before);
        free(record->watches[i].declared);
    }
    free(record);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(tdp_alloc_at) __real_tdp_alloc_at;
__typeof__(tdp_check_instruction) __real_tdp_check_instruction;
__typeof__(tdp_writes) __real_tdp_writes;
__typeof__(tdp_clobbers) __real_tdp_clobbers;
__typeof__(tdp_accumulates) __real_tdp_accumulates;

tdp_ptr __wrap_tdp_alloc_at(tdp_core *core, tdp_memory memory, const char *name, size_t bytes,
                            tdp_site site) {
    tdp_ptr ptr = __real_tdp_alloc_at(core, memory, name, bytes, site);
    core_record *record = record_of(core);
    if (ptr.buffer && record) {
        size_t taken = ptr.buffer->bytes;
        watched_buffer added = {ptr.buffer, malloc(taken + 1), calloc(taken + 1, sizeof(bool))};
        if (record->watch_count == MAX_BUFFERS || !added.before || !added.declared) {
            abort();
        }
        memset(ptr.data, UNTOUCHED, taken);
        memset(added.before, UNTOUCHED, taken);
        record->watches[record->watch_count++] = added;
    }
    return ptr;
}

void __wrap_tdp_check_instruction(tdp_core *core, tdp_pipe pipe, const char *name, tdp_site site) {
    core_record *record = record_of(core);
    if (record) {
        audit_last_instruction(core, record);
        record->last_serial = tdp_state(core)->machine->serial + 1;
    }
    __real_tdp_check_instruction(core, pipe, name, site);
}

void __wrap_tdp_writes(tdp_core *core, tdp_region region) {
    __real_tdp_writes(core, region);
    note_write(core, region);
}

void __wrap_tdp_accumulates(tdp_core *core, tdp_region region, size_t fractals) {
    __real_tdp_accumulates(core, region, fractals);
    note_write(core, region);
}

void __wrap_tdp_clobbers(tdp_core *core, tdp_region region) {
    __real_tdp_clobbers(core, region);
    note_write(core, region);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
