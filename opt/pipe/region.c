#include "opt/pipe/region.h"

#include "opt/pipe/report.h"

void tdp_report_outside(tdp_core_state *core, const tdp_region *region) {
    const tdp_machine *machine = core->machine;
    const tdp_buffer *buffer = region->start.buffer;
    int64_t begin, end;
    if (!buffer) {
        tdp_report(core, "access out of range: %s uses an address in no buffer",
                   tdp_instruction_phrase(machine, machine->serial).text);
    } else if (!tdp_region_hull(region, &begin, &end)) {
        tdp_report(core, "access out of range: the extent of %s in \"%s\" overflows",
                   tdp_instruction_phrase(machine, machine->serial).text, buffer->name);
    } else {
        tdp_report(core, "access out of range: %s spans %s, which has %zu bytes",
                   tdp_instruction_phrase(machine, machine->serial).text,
                   tdp_bytes_phrase(buffer, begin, end).text, buffer->bytes);
    }
}

/* The usual case, without a division: a power of two, and nothing below it in any address. */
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
    if (is_plainly_aligned(core->chip, &region) || !tdp_region_inside(state, &region)) {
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
