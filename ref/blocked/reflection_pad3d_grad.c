/* The blocked reference (core/blocks.h) of reflection_pad3d_grad. It adds whole rows of dy to the
 * rows of dx that they were copied from. */
#include "core/blocks.h"
#include "ref/operators.h"

typedef struct {
    int64_t size, begin, end, padded;
} padded_axis;

/* The index that a padded index is a copy of. */
static int64_t source_of(const padded_axis *axis, int64_t padded) {
    int64_t i = padded < axis->begin ? axis->begin - padded : padded - axis->begin;
    return i < axis->size ? i : 2 * (axis->size - 1) - i;
}

TD_VECTORISED static void add_plane(td_sums sums, const double *dy, padded_axis rows,
                                    padded_axis columns) {
    for (int64_t row = 0; row < rows.padded; row++, dy += columns.padded) {
        int64_t first = source_of(&rows, row) * columns.size;
        td_add_terms(sums, first, dy + columns.begin, columns.size);
        for (int64_t i = 0; i < columns.begin; i++) {
            td_add_terms(sums, first + columns.begin - i, dy + i, 1);
        }
        for (int64_t i = 0; i < columns.end; i++) {
            td_add_terms(sums, first + columns.size - 2 - i, dy + columns.begin + columns.size + i,
                         1);
        }
    }
}

bool td_blocked_reflection_pad3d_grad(const td_shape *shape, const td_operands *operands,
                                      const td_values *inputs, td_block_sink *sink) {
    padded_axis axes[3];
    for (int i = 0; i < 3; i++) {
        axes[i] =
            (padded_axis){td_shape_named(shape, "size", i), td_shape_named(shape, "pad_begin", i),
                          td_shape_named(shape, "pad_end", i), td_shape_named(shape, "padded", i)};
    }
    const padded_axis *depth = &axes[0];
    const double *dy = td_ref_input(operands, inputs, "dy");
    int dx = td_ref_tensor(operands, "dx");
    int64_t plane = axes[1].size * axes[2].size, padded_plane = axes[1].padded * axes[2].padded;
    for (int64_t index = 0; index < operands->at[dx].count; dy += depth->padded * padded_plane) {
        if (!sink->claim(sink)) {
            index += depth->size * plane;
            continue;
        }
        for (int64_t d = 0; d < depth->size; d++, index += plane) {
            td_sums sums;
            if (!sink->begin_sums(sink, dx, index, plane, &sums)) {
                return false;
            }
            add_plane(sums, dy + (depth->begin + d) * padded_plane, axes[1], axes[2]);
            if (d > 0 && d <= depth->begin) {
                add_plane(sums, dy + (depth->begin - d) * padded_plane, axes[1], axes[2]);
            }
            int64_t to_last = depth->size - 1 - d;
            if (to_last > 0 && to_last <= depth->end) {
                add_plane(sums, dy + (depth->begin + d + 2 * to_last) * padded_plane, axes[1],
                          axes[2]);
            }
            sink->end_sums(sink, sums, plane);
        }
    }
    return true;
}
