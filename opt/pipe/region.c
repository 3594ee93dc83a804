/* Whether a region lies where the current instruction may touch it. */
#include "opt/pipe/access.h"
#include "opt/pipe/report.h"

/* The offsets of a region's lowest byte, and past its highest. False if it overflows. */
static bool find_extent(const tdp_region *region, int64_t *begin, int64_t *end) {
    *begin = tdp_region_offset(region);
    bool overflow = __builtin_add_overflow(*begin, region->bytes, end);
    for (int level = 0; level < 2; level++) {
        int64_t reach;
        overflow |= __builtin_mul_overflow(region->count[level] - 1, region->stride[level], &reach);
        overflow |= __builtin_add_overflow(*begin, reach < 0 ? reach : 0, begin);
        overflow |= __builtin_add_overflow(*end, reach < 0 ? 0 : reach, end);
    }
    return !overflow;
}

static void report_outside(tdp_core_state *core, const tdp_region *region) {
    const tdp_machine *machine = core->machine;
    const tdp_buffer *buffer = region->start.buffer;
    int64_t begin, end;
    if (!buffer) {
        tdp_report(core, "access out of range: %s uses an address in no buffer",
                   tdp_instruction_phrase(machine, machine->serial).text);
    } else if (!find_extent(region, &begin, &end)) {
        tdp_report(core, "access out of range: the extent of %s in \"%s\" overflows",
                   tdp_instruction_phrase(machine, machine->serial).text, buffer->name);
    } else {
        tdp_report(core, "access out of range: %s spans %s, which has %zu bytes",
                   tdp_instruction_phrase(machine, machine->serial).text,
                   tdp_bytes_phrase(buffer, begin, end).text, buffer->bytes);
    }
}

static bool is_inside(tdp_core_state *core, const tdp_region *region) {
    if (tdp_stopped(core) || !region->bytes || !region->count[0] || !region->count[1]) {
        return false;
    }
    const tdp_buffer *buffer = region->start.buffer;
    int64_t begin = 0, end = 0;
    bool inside =
        buffer && find_extent(region, &begin, &end) && begin >= 0 && end <= (int64_t)buffer->bytes;
    if (!inside) {
        report_outside(core, region);
    }
    return inside;
}

static tdp_phrase current_phrase(const tdp_core_state *core) {
    return tdp_instruction_phrase(core->machine, core->machine->serial);
}

bool tdp_region_is_legal(tdp_core_state *core, const tdp_region *region, tdp_access_kind kind) {
    if (!is_inside(core, region)) {
        return false;
    }
    const tdp_chip *chip = core->visible.chip;
    const tdp_buffer *buffer = region->start.buffer;
    tdp_pipe pipe = core->pipe;
    bool global = buffer->memory == TDP_GLOBAL;
    if (!(chip->reaches[pipe] >> buffer->memory & 1)) {
        tdp_report(core, "out of reach: %s touches \"%.64s\" in %s, which %s cannot reach on %s",
                   current_phrase(core).text, buffer->name, tdp_memory_name(buffer->memory),
                   tdp_pipe_name(pipe), chip->name);
    } else if (!global && buffer->owner != core) {
        tdp_report(core, "out of reach: %s touches \"%.64s\", which belongs to another core",
                   current_phrase(core).text, buffer->name);
    } else if (kind == TDP_ADD_ATOMICALLY && pipe != TDP_MTE3 && pipe != TDP_FIX) {
        tdp_report(core, "no such instruction: %s adds atomically, as only MTE3 and FIX do",
                   current_phrase(core).text);
    } else if (kind != TDP_READ && buffer->role == TDP_INPUT) {
        tdp_report(core, "write to an input: %s changes \"%s\"", current_phrase(core).text,
                   buffer->name);
    } else if (kind != TDP_READ && (chip->read_only[pipe] >> buffer->memory & 1)) {
        tdp_report(core, "out of reach: %s writes \"%.64s\" in %s, which %s can only read",
                   current_phrase(core).text, buffer->name, tdp_memory_name(buffer->memory),
                   tdp_pipe_name(pipe));
    } else if (!chip->padded_copies && global && (pipe == TDP_MTE2 || pipe == TDP_MTE3) &&
               region->bytes % TDP_BLOCK != 0) {
        tdp_report(core,
                   "no such instruction: %s copies rows of %zu bytes, but %s has no padded copies",
                   current_phrase(core).text, region->bytes, chip->name);
    } else if (pipe == TDP_M && kind != TDP_READ && buffer->memory == TDP_L0C &&
               (size_t)tdp_region_offset(region) % chip->product_alignment != 0) {
        tdp_report(core,
                   "misaligned access: %s writes from byte %zu of \"%.64s\", where a product "
                   "starts on a multiple of %zu",
                   current_phrase(core).text, (size_t)tdp_region_offset(region), buffer->name,
                   chip->product_alignment);
    }
    return !tdp_stopped(core);
}

void tdp_require_memory(tdp_core *core, tdp_ptr operand, unsigned memories, const char *role) {
    tdp_core_state *state = tdp_state(core);
    if (!tdp_stopped(state) && operand.buffer && !(memories >> operand.buffer->memory & 1)) {
        tdp_report(state, "out of reach: %s cannot have its %s, \"%.64s\", in %s",
                   current_phrase(state).text, role, operand.buffer->name,
                   tdp_memory_name(operand.buffer->memory));
    }
}

/* A quick test for the usual case: the alignment is a power of two, and divides the start and
 * strides. */
static bool is_plainly_aligned(const tdp_chip *chip, const tdp_region *region) {
    const tdp_buffer *buffer = region->start.buffer;
    if (!buffer || buffer->memory == TDP_GLOBAL) {
        return buffer != NULL;
    }
    size_t alignment = chip->alignment[buffer->memory];
    int64_t steps = tdp_region_offset(region) | (region->count[0] > 1 ? region->stride[0] : 0) |
                    (region->count[1] > 1 ? region->stride[1] : 0);
    return (((size_t)steps | alignment) & (alignment - 1)) == 0;
}

void tdp_aligned(tdp_core *core, tdp_region region) {
    tdp_core_state *state = tdp_state(core);
    if (is_plainly_aligned(core->chip, &region) || !is_inside(state, &region)) {
        return;
    }
    const tdp_buffer *buffer = region.start.buffer;
    int64_t alignment = (int64_t)core->chip->alignment[buffer->memory];
    /* Every row is aligned if the first is, and its neighbour at each level. */
    int64_t start = tdp_region_offset(&region);
    for (int level = 0; level < 2 && start % alignment == 0; level++) {
        if (region.count[level] > 1) {
            start = tdp_region_offset(&region) + region.stride[level];
        }
    }
    if (start % alignment != 0) {
        tdp_report(state, "misaligned access: %s touches %s, where rows start on multiples of %d",
                   tdp_instruction_phrase(state->machine, state->machine->serial).text,
                   tdp_bytes_phrase(buffer, start, start + (int64_t)region.bytes).text,
                   (int)alignment);
    }
}
