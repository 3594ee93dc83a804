/* Tensors, workspaces and local buffers. Nothing is cleared, so unused bytes cost nothing. */
#include <stdlib.h>

#include "opt/pipe/report.h"

/* Adds a buffer to a list. Unless it is given data, its bytes follow it in one allocation. */
static tdp_ptr add_buffer(tdp_buffer **list, tdp_buffer buffer) {
    size_t storage = buffer.data ? 0 : buffer.bytes + TDP_CACHE_LINE;
    tdp_buffer *added = buffer.bytes < PTRDIFF_MAX / 2 ? malloc(sizeof *added + storage) : NULL;
    if (!added) {
        return (tdp_ptr){0};
    }
    if (!buffer.data) {
        buffer.data = (char *)(added + 1);
        buffer.data += -(uintptr_t)buffer.data % TDP_CACHE_LINE;
    }
    buffer.next = *list;
    *added = buffer;
    *list = added;
    return (tdp_ptr){added->data, added};
}

void tdp_free_buffers(tdp_buffer *list) {
    while (list) {
        tdp_buffer *next = list->next;
        tdp_shadow_free(&list->shadow);
        free(list);
        list = next;
    }
}

static tdp_ptr add_global(tdp_machine *machine, const char *name, void *data, size_t bytes,
                          tdp_role role) {
    if (!machine) {
        return (tdp_ptr){0};
    }
    tdp_buffer buffer = {
        .name = name, .data = data, .bytes = bytes, .memory = TDP_GLOBAL, .role = role};
    tdp_ptr ptr = add_buffer(&machine->globals, buffer);
    if (!ptr.buffer) {
        tdp_fail(machine, "the pipeline machine ran out of global memory");
        return ptr;
    }
    uintptr_t begin = (uintptr_t)ptr.data;
    for (tdp_buffer *other = ptr.buffer->next; other; other = other->next) {
        if (begin < (uintptr_t)other->data + other->bytes &&
            (uintptr_t)other->data < begin + bytes) {
            other->overlaps = ptr.buffer->overlaps = true;
        }
    }
    return ptr;
}

tdp_ptr tdp_global(tdp_machine *machine, const char *name, const void *data, size_t bytes,
                   tdp_role role) {
    return data ? add_global(machine, name, (void *)data, bytes, role) : (tdp_ptr){0};
}

tdp_ptr tdp_workspace(tdp_machine *machine, const char *name, size_t bytes) {
    return add_global(machine, name, NULL, bytes, TDP_OUTPUT);
}

tdp_ptr tdp_alloc_at(tdp_core *core, tdp_memory memory, const char *name, size_t bytes,
                     tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    if ((unsigned)memory >= TDP_MEMORIES) {
        tdp_report(state, "no such memory: \"%s\" at %s; global memory comes from tdp_workspace",
                   name, tdp_site_phrase(site).text);
        memory = TDP_UB;
    }
    if (core->checked) {
        tdp_require_parts(state, 0, 1U << memory, name, site);
    }
    /* Any buffer in L0C may be the destination of a product. */
    size_t alignment = core->chip->alignment[memory];
    if (memory == TDP_L0C && core->chip->product_alignment > alignment) {
        alignment = core->chip->product_alignment;
    }
    size_t room = core->chip->size[memory] - state->used[memory];
    size_t taken;
    if (__builtin_add_overflow(bytes, (alignment - bytes % alignment) % alignment, &taken)) {
        taken = SIZE_MAX;
    }
    if (taken > 0 && core->chip->size[memory] == 0) {
        tdp_report(state, "no such memory: \"%s\" at %s needs a %s, which %s lacks", name,
                   tdp_site_phrase(site).text, tdp_memory_name(memory), core->chip->name);
    } else if (taken > room) {
        tdp_report(state, "%s overcommitted: \"%s\" at %s needs %zu bytes, and %zu of %zu are left",
                   tdp_memory_name(memory), name, tdp_site_phrase(site).text, taken, room,
                   core->chip->size[memory]);
    } else {
        state->used[memory] += taken;
    }
    tdp_buffer buffer = {
        .name = name, .bytes = taken, .memory = memory, .role = TDP_OUTPUT, .owner = state};
    tdp_ptr ptr = add_buffer(&state->buffers, buffer);
    if (!ptr.buffer) {
        tdp_out_of_memory(state);
    }
    return ptr;
}
