#include "core/layout.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "core/bits.h"
#include "core/dtype.h"
#include "core/integer.h"
#include "core/parallel.h"
#include "core/signature/signature.h"

/* Fills the gaps between the elements of a strided integer tensor; floats get NaN. It is odd, so
 * that no product with it wraps to zero, and reading a gap changes the result. */
enum { INTEGER_PADDING = 93 };

static void set_row_major_strides(td_placement *placement) {
    int64_t stride = 1;
    for (int axis = placement->rank - 1; axis >= 0; axis--) {
        placement->strides[axis] = stride;
        stride = td_mul_sat(stride, td_max(placement->dims[axis], 1));
    }
}

static void set_channels_last_strides(td_placement *placement) {
    int64_t stride = placement->dims[1];
    placement->strides[1] = 1;
    for (int axis = placement->rank - 1; axis >= 2; axis--) {
        placement->strides[axis] = stride;
        stride = td_mul_sat(stride, placement->dims[axis]);
    }
    placement->strides[0] = stride;
}

static void set_view(td_placement *placement, const td_view *view, td_dtype dtype) {
    for (int axis = 0; axis < placement->rank; axis++) {
        placement->strides[axis] = view->strides[axis];
    }
    placement->lead = view->offset;
    placement->padding = td_format_of(dtype)->is_integer ? INTEGER_PADDING : (double)NAN;
}

static int64_t span_of(const td_placement *placement) {
    int64_t span = 1;
    for (int axis = 0; axis < placement->rank; axis++) {
        if (placement->dims[axis] == 0) {
            return 0;
        }
        span = td_add_sat(span, td_mul_sat(placement->dims[axis] - 1, placement->strides[axis]));
    }
    return span;
}

/* Lists the axes along which the address changes, by rising stride. Returns their number. */
static int axes_by_stride(const td_placement *placement, int axes[TD_MAX_RANK]) {
    int count = 0;
    for (int axis = 0; axis < placement->rank; axis++) {
        if (placement->dims[axis] > 1 && placement->strides[axis] > 0) {
            int at = count++;
            for (; at > 0 && placement->strides[axes[at - 1]] > placement->strides[axis]; at--) {
                axes[at] = axes[at - 1];
            }
            axes[at] = axis;
        }
    }
    return count;
}

/* If the view is a far one, shortens its gaps by whole pages. What stays of a gap has room for two
 * margins that are rounded out to pages. */
static void cut_far_gaps(td_placement *placement, int64_t bytes) {
    int axes[TD_MAX_RANK], count = axes_by_stride(placement, axes), first_far = 0;
    int64_t span = 1, run_length = 1, runs = 1;
    for (int i = 0; i < count; i++) {
        int64_t size = placement->dims[axes[i]], stride = placement->strides[axes[i]];
        bool is_far = stride - span >= TD_FAR_GAP_BYTES / bytes;
        span += (size - 1) * stride;
        runs = is_far ? td_mul_sat(runs, size) : 1;
        run_length = is_far ? run_length : span;
        first_far = is_far ? first_far : i + 1;
    }
    if (runs == 1 || runs > TD_MAX_RUNS) {
        return;
    }
    int64_t page = getpagesize() / bytes, stored = run_length;
    for (int i = first_far; i < count; i++) {
        int64_t least = stored + 2 * (TD_RUN_MARGIN / bytes + page);
        int64_t stride = least + (placement->strides[axes[i]] - least) % page;
        placement->map[axes[i]].inner = stride;
        stored += (placement->dims[axes[i]] - 1) * stride;
    }
    placement->runs = runs;
    placement->run_length = run_length;
    placement->skipped = span - stored;
    placement->span = stored;
}

td_run td_run_at(const td_placement *placement, int64_t index) {
    td_run run = {0, 0};
    for (int axis = placement->rank - 1; axis >= 0; axis--) {
        if (placement->map[axis].inner != placement->strides[axis]) {
            run.stored += index % placement->dims[axis] * placement->map[axis].inner;
            run.offset += index % placement->dims[axis] * placement->strides[axis];
            index /= placement->dims[axis];
        }
    }
    return run;
}

int64_t td_true_offset(const td_placement *placement, int64_t stored) {
    int64_t nearest = INT64_MAX, offset = stored;
    for (int64_t i = 0; i < placement->runs; i++) {
        td_run run = td_run_at(placement, i);
        int64_t distance = td_max(run.stored - stored, stored - run.stored - placement->run_length);
        offset = distance < nearest ? stored - run.stored + run.offset : offset;
        nearest = td_min(nearest, distance);
    }
    return offset;
}

void td_place(const td_case *c, const td_operands *operands, int tensor, td_placement *placement) {
    tensor = operands->at[tensor].in_place ? operands->at[tensor].source : tensor;
    const td_operand *operand = &operands->at[tensor];
    *placement = (td_placement){.container = tensor, .rank = operand->rank};
    for (int axis = 0; axis < operand->rank; axis++) {
        placement->dims[axis] = operand->dims[axis];
    }

    if (c->layout == TD_CHANNELS_LAST && (operand->rank == 4 || operand->rank == 5)) {
        set_channels_last_strides(placement);
    } else if (c->layout == TD_STRIDED && operand->role != TD_TENSOR_OUTPUT &&
               c->views[tensor].set) {
        set_view(placement, &c->views[tensor], operand->dtype);
    } else {
        set_row_major_strides(placement);
    }
    for (int axis = 0; axis < operand->rank; axis++) {
        placement->map[axis] = (td_axis_map){operand->dims[axis], placement->strides[axis], 0};
    }

    if (c->layout == TD_NPU && c->shape.op->place_npu) {
        c->shape.op->place_npu(&c->shape, operands, tensor, placement);
        set_row_major_strides(placement);
    }
    placement->span = span_of(placement);
    if (c->layout == TD_STRIDED && placement->span > TD_FAR_SPAN &&
        placement->span <= TD_MAX_FAR_SPAN) {
        cut_far_gaps(placement, td_format_of(operand->dtype)->bytes);
    }
}

/* The largest offset that the axes inside `axis` reach: those with a smaller stride, or with an
 * equal stride and a later position. */
static int64_t max_inner_offset(const td_view *view, const td_operand *operand, int axis) {
    int64_t inner_offset = 0, stride = view->strides[axis];
    for (int other = 0; other < operand->rank; other++) {
        if (view->strides[other] < stride || (view->strides[other] == stride && other > axis)) {
            inner_offset = td_add_sat(inner_offset,
                                      td_mul_sat(operand->dims[other] - 1, view->strides[other]));
        }
    }
    return inner_offset;
}

/* Each stride must exceed the largest offset of the axes inside it, as it does in any permuted,
 * stepped or sliced array. */
bool td_view_check(const td_view *view, const td_operand *operand, bool may_broadcast,
                   td_error *error) {
    if (!view->set) {
        return true;
    }
    if (view->offset < 0) {
        return td_fail(error, "offset %" PRId64 " is negative", view->offset);
    }
    for (int axis = 0; axis < operand->rank; axis++) {
        if (operand->dims[axis] > 1 && view->strides[axis] < !may_broadcast) {
            return td_fail(error, "the stride of axis %d is %" PRId64 "; it must be at least 1",
                           axis, view->strides[axis]);
        }
    }
    for (int axis = 0; operand->count > 0 && axis < operand->rank; axis++) {
        int64_t inner_offset = max_inner_offset(view, operand, axis);
        if (operand->dims[axis] > 1 && view->strides[axis] > 0 &&
            view->strides[axis] <= inner_offset) {
            return td_fail(error,
                           "axes overlap: the stride of axis %d is %" PRId64
                           ", and the axes inside it reach element %" PRId64,
                           axis, view->strides[axis], inner_offset);
        }
    }
    return true;
}

int64_t td_view_last_offset(const td_view *view, const td_operand *operand) {
    int64_t last = 0;
    for (int axis = 0; operand->count > 0 && axis < operand->rank; axis++) {
        if (operand->dims[axis] > 1) {
            last = td_add_sat(last, td_mul_sat(operand->dims[axis] - 1, view->strides[axis]));
        }
    }
    return last;
}

bool td_view_is_broadcast(const td_view *view, const td_operand *operand) {
    for (int axis = 0; view->set && axis < operand->rank; axis++) {
        if (operand->dims[axis] > 1 && view->strides[axis] == 0) {
            return true;
        }
    }
    return false;
}

bool td_may_broadcast(const td_op *op, int tensor) {
    const td_signature *signature = op->signature;
    for (int t = 0; signature && t < signature->tensor_count; t++) {
        if (signature->tensors[t].source == tensor) {
            return false;
        }
    }
    return signature && !signature->tensors[tensor].distinct && !signature->tensors[tensor].offsets;
}

void td_broadcast_values(const td_view *view, const td_operand *operand, double *values) {
    int64_t inner = 1;
    for (int axis = operand->rank - 1; view->set && operand->count > 0 && axis >= 0; axis--) {
        int64_t block = inner * operand->dims[axis];
        for (int64_t i = 0; view->strides[axis] == 0 && i < operand->count; i++) {
            values[i] = values[i - i % block + i % inner];
        }
        inner = block;
    }
}

/* Packing and unpacking convert BATCH elements at a time. A row of LONG_ROW elements or more is
 * worth a loop of its own. */
enum { LONG_ROW = 16, BATCH = 256 };

typedef struct {
    int64_t size, block; /* an axis without blocks is one block */
    /* the distance to the next element, within a block and at its end */
    int64_t step, block_step;
    int64_t index, block_end, offset_so_far;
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
    int64_t block_step = map.outer - (map.block - 1) * map.inner;
    return (walk_axis){size, map.block, map.inner, block_step, 0, map.block, 0};
}

static bool can_merge(const walk_axis *outer, const walk_axis *inner) {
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
        if (w->rank > 0 && can_merge(&axis, &w->axes[w->rank - 1])) {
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
            int64_t distance = leaves_block ? axis->block_step : axis->step;
            axis->block_end += leaves_block ? axis->block : 0;
            axis->offset_so_far += distance;
            w->offset += distance;
            return;
        }
        w->offset -= axis->offset_so_far;
        axis->index = axis->offset_so_far = 0;
        axis->block_end = axis->block;
    }
}

/* A tensor is copied as a series of tiles, each of `length` consecutive logical elements. A tile is
 * one row of the innermost axis. If rows are short, a tile covers several axes through a table of
 * offsets, so that the walk advances less often. */
typedef struct {
    walk outer; /* at the current tile */
    int axes;   /* how many axes one tile covers */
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

/* Moves from the first element to any other. */
static void skip_elements(tiles *t, int64_t count) {
    if (count == 0) {
        return;
    }
    t->done = count % t->length;
    int64_t rest = count / t->length;
    for (walk_axis *axis = &t->outer.axes[t->axes]; rest > 0; rest /= axis++->size) {
        axis->index = rest % axis->size;
        int64_t blocks = axis->index / axis->block;
        axis->block_end = (blocks + 1) * axis->block;
        axis->offset_so_far = (axis->index - blocks) * axis->step + blocks * axis->block_step;
        t->outer.offset += axis->offset_so_far;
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

/* With a constant size, each memcpy compiles to a single move. */
TD_SPECIALISED void copy(tiles *t, char *to, const char *from, int64_t count, int64_t bytes,
                         bool packing) {
    if (bytes == 4) {
        copy_sized(t, to, from, count, 4, packing);
    } else if (bytes == 8) {
        copy_sized(t, to, from, count, 8, packing);
    } else if (bytes == 2) {
        copy_sized(t, to, from, count, 2, packing);
    } else {
        copy_sized(t, to, from, count, 1, packing);
    }
}

typedef struct {
    const td_operand *operand;
    const td_placement *placement;
    const void *from;
    void *to;
} conversion;

static void pack_range(void *context, int64_t first, int64_t end) {
    const conversion *c = context;
    td_dtype dtype = c->operand->dtype;
    const double *values = c->from;
    int64_t bytes = td_format_of(dtype)->bytes;
    char batch[BATCH * sizeof(int64_t)];
    tiles t = {0};
    start_tiles(&t, c->operand, c->placement);
    if (is_dense(&t)) {
        td_store(dtype, (char *)c->to + (c->placement->base + first) * bytes, values + first,
                 end - first);
        return;
    }
    skip_elements(&t, first);
    for (int64_t done = first; done < end; done += BATCH) {
        int64_t count = td_min(BATCH, end - done);
        td_store(dtype, batch, values + done, count);
        copy(&t, c->to, batch, count, bytes, true);
    }
}

static bool is_broadcast(const td_operand *operand, const td_placement *placement) {
    for (int i = 0; i < operand->rank; i++) {
        const td_axis_map *map = &placement->map[i];
        if (operand->dims[i] > 1 && (map->block > 1 ? map->inner : map->outer) == 0) {
            return true;
        }
    }
    return false;
}

void td_pack(const td_operand *operand, const td_placement *placement, const double *values,
             void *data, int threads) {
    /* In a broadcast view, threads would write the same places. */
    if (operand->count > 0) {
        td_split_range(operand->count, is_broadcast(operand, placement) ? 1 : threads, pack_range,
                       &(conversion){operand, placement, values, data});
    }
}

static void unpack_range(void *context, int64_t first, int64_t end) {
    const conversion *c = context;
    td_dtype dtype = c->operand->dtype;
    double *values = c->to;
    int64_t bytes = td_format_of(dtype)->bytes;
    char batch[BATCH * sizeof(int64_t)];
    tiles t = {0};
    start_tiles(&t, c->operand, c->placement);
    if (is_dense(&t)) {
        td_load(dtype, values + first, (const char *)c->from + (c->placement->base + first) * bytes,
                end - first);
        return;
    }
    skip_elements(&t, first);
    for (int64_t done = first; done < end; done += BATCH) {
        int64_t count = td_min(BATCH, end - done);
        copy(&t, batch, c->from, count, bytes, false);
        td_load(dtype, values + done, batch, count);
    }
}

void td_unpack(const td_operand *operand, const td_placement *placement, const void *data,
               double *values, int threads) {
    if (operand->count > 0) {
        td_split_range(operand->count, threads, unpack_range,
                       &(conversion){operand, placement, data, values});
    }
}

void td_copy_elements(const td_operand *operand, const td_placement *placement, void *to,
                      const void *from) {
    int64_t bytes = td_format_of(operand->dtype)->bytes;
    char batch[BATCH * sizeof(int64_t)];
    tiles reading = {0};
    if (operand->count == 0) {
        return;
    }
    start_tiles(&reading, operand, placement);
    tiles writing = reading;
    for (int64_t done = 0; done < operand->count; done += BATCH) {
        int64_t count = td_min(BATCH, operand->count - done);
        copy(&reading, batch, from, count, bytes, false);
        copy(&writing, to, batch, count, bytes, true);
    }
}
