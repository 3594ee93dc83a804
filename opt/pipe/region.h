/* Whether a region lies where an instruction may touch it. */
#ifndef TD_OPT_PIPE_REGION_H
#define TD_OPT_PIPE_REGION_H

#include "opt/pipe/machine.h"

static inline int64_t tdp_region_offset(const tdp_region *region) {
    return (int64_t)((uintptr_t)region->start.data - (uintptr_t)region->start.buffer->data);
}

/* The hull of a region's offsets. False if it overflows. */
static inline bool tdp_region_hull(const tdp_region *region, int64_t *begin, int64_t *end) {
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

void tdp_report_outside(tdp_core_state *core, const tdp_region *region);

/* Says whether there is something to check: no report so far, and a region that is not empty and
 * lies inside its buffer. One outside is reported. */
static inline bool tdp_region_inside(tdp_core_state *core, const tdp_region *region) {
    if (tdp_stopped(core) || !region->bytes || !region->count[0] || !region->count[1]) {
        return false;
    }
    const tdp_buffer *buffer = region->start.buffer;
    int64_t begin, end;
    bool inside = buffer && tdp_region_hull(region, &begin, &end) && begin >= 0 &&
                  end <= (int64_t)buffer->bytes;
    if (!inside) {
        tdp_report_outside(core, region);
    }
    return inside;
}

#endif
