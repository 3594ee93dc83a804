/* The blocked reference (core/blocks.h) of ms_deform_attn. A block is one head of one query, and
 * each point is sampled in all of the head's channels at once. */
#include "core/blocks.h"
#include "core/integer.h"
#include "ref/operators.h"

/* A wider head is cut into blocks of this many channels. */
enum { MOST_CHANNELS = 256 };

typedef struct {
    int64_t heads, head_dim, levels, points, pixels;
    int64_t heights[TD_MAX_AXES], widths[TD_MAX_AXES], starts[TD_MAX_AXES];
    bool has_logits;
    const double *locations, *weights;
    const double *value; /* the current head's first channel */
    float *packed;       /* a copy of that head alone */
} attention;

TD_VECTORISED static void pack_head(const attention *a) {
    for (int64_t pixel = 0; pixel < a->pixels; pixel++) {
        const double *from = a->value + pixel * a->heads * a->head_dim;
        float *to = a->packed + pixel * a->head_dim;
        for (int64_t d = 0; d < a->head_dim; d++) {
            to[d] = (float)from[d];
        }
    }
}

/* Asks for the first channels of the pixels around a point, which are seldom in the cache. */
static void prefetch_cell(const attention *a, int64_t level, const td_point *point) {
    enum { LINE_FLOATS = 16, MOST_FLOATS = 128 };
    int64_t width = a->widths[level];
    if (!(fabs(point->row.at) < (double)a->heights[level] &&
          fabs(point->column.at) < (double)width)) {
        return;
    }
    int64_t pixel = a->starts[level] + (int64_t)point->row.at * width + (int64_t)point->column.at;
    for (int64_t d = 0; d < td_min(2 * a->head_dim, MOST_FLOATS); d += LINE_FLOATS) {
        td_prefetch((uintptr_t)a->packed + sizeof(float) * (uintptr_t)(pixel * a->head_dim + d));
        td_prefetch((uintptr_t)a->packed +
                    sizeof(float) * (uintptr_t)((pixel + width) * a->head_dim + d));
    }
}

/* `item` is the row-major index of (batch, query, head). */
static void place_points(const attention *a, int64_t item, td_sink *sink) {
    int64_t count = a->levels * a->points;
    const double *location = a->locations + 2 * item * count, *weights = a->weights + item * count;
    double top = -INFINITY, sum = 0;
    /* The same head of the next query. */
    for (int64_t k = 0; k < td_min(count, 64); k += 4) {
        td_prefetch((uintptr_t)(location + 2 * k) +
                    sizeof(double) * (uintptr_t)(2 * a->heads * count));
        td_prefetch((uintptr_t)(weights + k) + sizeof(double) * (uintptr_t)(a->heads * count));
    }
    for (int64_t level = 0, k = 0; level < a->levels; level++) {
        int64_t height = a->heights[level], width = a->widths[level];
        for (; k < (level + 1) * a->points; k++, location += 2) {
            sink->points[k] = (td_point){{location[1] * (double)height - 0.5, height, height},
                                         {location[0] * (double)width - 0.5, width, width},
                                         weights[k],
                                         weights[k]};
            prefetch_cell(a, level, &sink->points[k]);
            top = td_larger(weights[k], top);
        }
    }
    for (int64_t k = 0; a->has_logits && k < count; k++) {
        sink->points[k].gain = exp(weights[k] - top);
        sum += sink->points[k].gain;
    }
    for (int64_t k = 0; a->has_logits && k < count; k++) {
        sink->points[k].gain /= sum;
    }
    sink->place(sink, count, a->has_logits ? TD_GAIN_SOFTMAX : TD_GAIN_GIVEN);
}

static bool attend(const attention *a, int64_t item, td_sampled_block *block, td_block_sink *sink) {
    int64_t step = a->heads * a->head_dim;
    place_points(a, item, sink->naive);
    for (int64_t first = 0; first < a->head_dim; first += MOST_CHANNELS) {
        block->outputs = td_min(MOST_CHANNELS, a->head_dim - first);
        block->index[0] = item * a->head_dim + first;
        if (!sink->begin_sampled(sink, block)) {
            return false;
        }
        td_channels channels = {
            .count = block->outputs, .plane_step = 1, .packed_column_step = a->head_dim};
        for (int64_t level = 0; level < a->levels; level++) {
            channels.plane = (td_plane){a->value + a->starts[level] * step + first,
                                        a->widths[level] * step, step};
            channels.packed = a->packed + a->starts[level] * a->head_dim + first;
            channels.packed_row_step = a->widths[level] * a->head_dim;
            for (; channels.point < (level + 1) * a->points; channels.point++) {
                sink->add_channels(sink, &channels);
            }
        }
        if (!sink->end_sampled(sink)) {
            return false;
        }
    }
    return true;
}

bool td_blocked_ms_deform_attn(const td_shape *shape, const td_operands *operands,
                               const td_values *inputs, td_block_sink *sink) {
    attention a = {.heads = td_shape_named(shape, "heads", 0),
                   .head_dim = td_shape_named(shape, "head_dim", 0),
                   .levels = shape->axes,
                   .points = td_shape_named(shape, "points", 0),
                   .has_logits = td_shape_named(shape, "softmax", 0),
                   .locations = td_ref_input(operands, inputs, "locations"),
                   .weights = td_ref_input(operands, inputs, "weights")};
    for (int level = 0; level < shape->axes; level++) {
        a.heights[level] = td_shape_named(shape, "level_heights", level);
        a.widths[level] = td_shape_named(shape, "level_widths", level);
        a.starts[level] = a.pixels;
        a.pixels += a.heights[level] * a.widths[level];
    }
    a.packed = (float *)sink->allocate(sink, a.pixels * a.head_dim / 2 + 1);
    if (!a.packed) {
        return false;
    }
    td_sampled_block block = {.tensor = td_ref_tensor(operands, "y"),
                              .windows = 1,
                              .terms = operands->terms,
                              .output_step = 1,
                              .interpolate = td_ref_bilinear};
    int64_t queries = td_shape_named(shape, "queries", 0), step = a.heads * a.head_dim;
    const double *image = td_ref_input(operands, inputs, "value");
    for (int64_t n = 0; n < td_shape_named(shape, "batch", 0); n++, image += a.pixels * step) {
        for (int64_t head = 0; head < a.heads; head++) {
            if (!sink->claim(sink)) {
                continue;
            }
            a.value = image + head * a.head_dim;
            pack_head(&a);
            for (int64_t query = 0; query < queries; query++) {
                int64_t item = (n * queries + query) * a.heads + head;
                if (!attend(&a, item, &block, sink)) {
                    return false;
                }
            }
        }
    }
    return true;
}
