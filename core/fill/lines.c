/* Patterns along the lines of a tensor. A line runs along the tensor's longest axis, which is where
 * a kernel has its tiles and its tail. The constraints of fill.h apply here too. */
#include <math.h>

#include "core/fill/fill.h"
#include "core/integer.h"

/* Rows are reduced along their last axis however short it is, so one seed in four takes that. */
static int line_axis(const td_fill_case *f, const td_operand *operand) {
    int longest = operand->rank - 1;
    if (operand->dims[longest] > 1 && td_fill_choice(f, "last axis", 4) == 0) {
        return longest;
    }
    for (int axis = longest - 1; axis >= 0; axis--) {
        longest = operand->dims[axis] > operand->dims[longest] ? axis : longest;
    }
    return longest;
}

void td_edit_lines(const td_fill_case *f, int tensor, td_line_edit *edit, const void *context,
                   double *values) {
    td_operand starts = f->operands->at[tensor];
    int along = line_axis(f, &starts);
    td_line line = {.length = starts.dims[along], .step = 1};
    line.shared = td_hash(td_fill_key(f, "lines"), (uint64_t)line.length);
    for (int axis = along + 1; axis < starts.rank; axis++) {
        line.step *= starts.dims[axis];
    }
    starts.dims[along] = 1;
    uint64_t key = ~td_fill_key(f, starts.name);
    int64_t index[TD_MAX_RANK] = {0};
    for (int64_t i = 0; i < starts.count / line.length; i++, td_next_index(&starts, index)) {
        line.first = values + i / line.step * line.step * line.length + i % line.step;
        line.hash = key;
        for (int axis = 0; axis < starts.rank; axis++) {
            line.hash = td_hash(line.hash, (uint64_t)index[axis]);
        }
        edit(&line, context);
    }
}

/* The first index of a tile of 4 to 512 elements, or the index before it. Half are at the line's
 * last tile. Returns -1 if the line has one tile of any size. */
static int64_t tile_boundary(int64_t length, uint64_t hash) {
    uint64_t sizes = 0;
    while (sizes < 8 && INT64_C(4) << sizes < length) {
        sizes++;
    }
    if (sizes == 0) {
        return -1;
    }
    int64_t tile = INT64_C(4) << (hash >> 8 & 0xffff) % sizes, last = (length - 1) / tile;
    int64_t chosen = hash & 1 ? last : 1 + td_fill_below(hash, last);
    return chosen * tile - (int64_t)(hash >> 1 & 1);
}

/* One boundary is the same in all lines of a length, so that the edges of two tensors meet in a
 * product. */
td_edges td_edges_of(const td_line *line) {
    uint64_t hash = td_hash(line->hash, 0);
    return (td_edges){{hash & 1 ? line->length - 1 : -1, hash >> 1 & 3 ? -1 : 0,
                       hash >> 3 & 3 ? -1 : tile_boundary(line->length, line->shared),
                       hash >> 5 & 3 ? -1 : tile_boundary(line->length, td_hash(hash, 1))}};
}

double td_ramp_at(const td_line *line, int64_t index) {
    double within = (double)(td_hash(line->hash, (uint64_t)index) >> 32) * 0x1p-32;
    return ((double)index + within) / (double)line->length;
}

void td_edit_normal_line(const td_line *line, const void *context) {
    static const double shifts[] = {-128, -16, -4, -1, 1, 4, 16, 96};
    td_fill fill = *(const td_fill *)context;
    td_edges edges = td_edges_of(line);
    double shift = shifts[td_fill_below(line->hash, TD_COUNT(shifts))];
    double top = ldexp(1, (int)td_fill_below(line->hash, 12) - 6);
    for (int64_t i = 0; i < line->length; i++) {
        double *value = &line->first[i * line->step];
        if (fill == TD_FILL_SPARSE) {
            *value = td_is_edge(&edges, i) ? 8 * *value : 0;
        } else if (fill == TD_FILL_SPIKED) {
            *value *= td_is_edge(&edges, i) ? 32 : 1;
        } else if (fill == TD_FILL_SHIFTED) {
            *value += shift;
        } else {
            *value = top * td_ramp_at(line, i);
        }
    }
}
