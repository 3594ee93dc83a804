/* Copies between logical row-major order and a placement. */
#include "core/bits.h"
#include "core/dtype.h"
#include "core/integer.h"
#include "core/layout.h"

enum { LONG_ROW = 16, BATCH = 256 };

typedef struct {
    int64_t size, block; /* an axis without blocks is one block */
    int64_t step, leap;  /* to the next element: within a block, and out of one */
    int64_t index, block_end, moved;
} walk_axis;

/* Visits a tensor's elements in logical order. */
typedef struct {
    int rank;
    walk_axis axes[TD_MAX_RANK]; /* innermost first, merged where memory allows */
    int64_t offset;
} walk;

static walk_axis plain_axis(int64_t size, int64_t step) {
    return (walk_axis){.size = size, .block = size, .step = step, .block_end = size};
}

static walk_axis mapped_axis(int64_t size, td_axis_map map) {
    if (map.block == 1) {
        return plain_axis(size, map.outer);
    }
    if (map.block >= size || map.outer == map.block * map.inner) {
        return plain_axis(size, map.inner);
    }
    int64_t leap = map.outer - (map.block - 1) * map.inner;
    return (walk_axis){size, map.block, map.inner, leap, 0, map.block, 0};
}

static bool continues(const walk_axis *outer, const walk_axis *inner) {
    return outer->block == outer->size && inner->block == inner->size &&
           outer->step == inner->size * inner->step;
}

static void start_walk(walk *w, const td_operand *operand, const td_placement *placement) {
    w->rank = 0;
    w->offset = placement->base;
    for (int i = operand->rank - 1; i >= 0; i--) {
        if (operand->dims[i] == 1) {
            continue;
        }
        walk_axis axis = mapped_axis(operand->dims[i], placement->map[i]);
        if (w->rank > 0 && continues(&axis, &w->axes[w->rank - 1])) {
            w->rank--;
            axis = plain_axis(axis.size * w->axes[w->rank].size, w->axes[w->rank].step);
        }
        w->axes[w->rank++] = axis;
    }
    if (w->rank == 0) {
        w->axes[w->rank++] = plain_axis(1, 1);
    }
}

/* Adds one to axis `first`, with carries. */
static inline void advance(walk *w, int first) {
    for (walk_axis *axis = &w->axes[first]; axis < w->axes + w->rank; axis++) {
        if (++axis->index < axis->size) {
            bool leaves_block = axis->index == axis->block_end;
            int64_t distance = leaves_block ? axis->leap : axis->step;
            axis->block_end += leaves_block ? axis->block : 0;
            axis->moved += distance;
            w->offset += distance;
            return;
        }
        w->offset -= axis->moved;
        axis->index = axis->moved = 0;
        axis->block_end = axis->block;
    }
}

/* A tensor is a series of tiles, each `length` logical elements long. A tile is a row of the
 * innermost axis; short rows do not repay a step each, so a table of offsets joins several. */
typedef struct {
    walk outer; /* at the current tile */
    int axes;   /* that one tile covers */
    int64_t length, done;
    bool is_row; /* if not, `offsets` holds each element's distance from the first */
    int64_t offsets[BATCH];
} tiles;

static void start_tiles(tiles *t, const td_operand *operand, const td_placement *placement) {
    const walk *w = &t->outer;
    const walk_axis *row = &w->axes[0];
    start_walk(&t->outer, operand, placement);
    t->is_row = row->block == row->size && (row->size >= LONG_ROW || w->rank == 1);
    t->axes = t->is_row;
    t->length = t->is_row ? row->size : 1;
    if (t->is_row) {
        return;
    }
    while (t->axes < w->rank && t->length < LONG_ROW &&
           t->length * w->axes[t->axes].size <= BATCH) {
        t->length *= w->axes[t->axes++].size;
    }
    walk inside = *w;
    for (int64_t i = 0; i < t->length; i++, advance(&inside, 0)) {
        t->offsets[i] = inside.offset - w->offset;
    }
}

static bool is_dense(const tiles *t) {
    return t->is_row && t->outer.rank == 1 && t->outer.axes[0].step == 1;
}

/* Copies the next `count` elements between a dense batch and the tensor's memory. */
TD_SPECIALISED void copy_sized(tiles *t, char *restrict to, const char *restrict from,
                               int64_t count, int64_t bytes, bool packing) {
    int64_t step = t->outer.axes[0].step;
    for (int64_t k = 0; k < count;) {
        int64_t start = t->outer.offset, end = td_min(t->length, t->done + count - k);
        for (int64_t i = t->done; i < end; i++, k++) {
            int64_t at = start + (t->is_row ? i * step : t->offsets[i]);
            memcpy(to + (packing ? at : k) * bytes, from + (packing ? k : at) * bytes,
                   (size_t)bytes);
        }
        t->done = end < t->length ? end : 0;
        if (t->done == 0) {
            advance(&t->outer, t->axes);
        }
    }
}

/* Constant sizes keep memcpy a single move. */
TD_SPECIALISED void copy(tiles *t, char *to, const char *from, int64_t count, int64_t bytes,
                         bool packing) {
    if (bytes == 4) {
        copy_sized(t, to, from, count, 4, packing);
    } else if (bytes == 2) {
        copy_sized(t, to, from, count, 2, packing);
    } else {
        copy_sized(t, to, from, count, 1, packing);
    }
}

void td_pack(const td_operand *operand, const td_placement *placement, const double *values,
             void *data) {
    int64_t bytes = td_format_of(operand->dtype)->bytes;
    char batch[BATCH * sizeof(float)];
    tiles t = {0};
    start_tiles(&t, operand, placement);
    if (is_dense(&t)) {
        td_store(operand->dtype, (char *)data + placement->base * bytes, values, operand->count);
        return;
    }
    for (int64_t done = 0; done < operand->count; done += BATCH) {
        int64_t count = td_min(BATCH, operand->count - done);
        td_store(operand->dtype, batch, values + done, count);
        copy(&t, data, batch, count, bytes, true);
    }
}

void td_unpack(const td_operand *operand, const td_placement *placement, const void *data,
               double *values) {
    int64_t bytes = td_format_of(operand->dtype)->bytes;
    char batch[BATCH * sizeof(float)];
    tiles t = {0};
    start_tiles(&t, operand, placement);
    if (is_dense(&t)) {
        td_load(operand->dtype, values, (const char *)data + placement->base * bytes,
                operand->count);
        return;
    }
    for (int64_t done = 0; done < operand->count; done += BATCH) {
        int64_t count = td_min(BATCH, operand->count - done);
        copy(&t, batch, data, count, bytes, false);
        td_load(operand->dtype, values + done, batch, count);
    }
}
