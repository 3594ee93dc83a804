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
} attention;

/* `item` is the row-major index of (batch, query, head). */
static void place_points(const attention *a, int64_t item, td_sink *sink) {
    int64_t count = a->levels * a->points;
    const double *location = a->locations + 2 * item * count, *weights = a->weights + item * count;
    double top = -INFINITY, sum = 0;
    for (int64_t level = 0, k = 0; level < a->levels; level++) {
        int64_t height = a->heights[level], width = a->widths[level];
        for (; k < (level + 1) * a->points; k++, location += 2) {
            sink->points[k] = (td_point){{location[1] * (double)height - 0.5, height, height},
                                         {location[0] * (double)width - 0.5, width, width},
                                         weights[k],
                                         weights[k]};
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

/* `value` is the head's channels, with its pixels `step` apart. */
static bool attend(const attention *a, const double *value, int64_t step, int64_t item,
                   td_sampled_block *block, td_block_sink *sink) {
    place_points(a, item, sink->naive);
    for (int64_t first = 0; first < a->head_dim; first += MOST_CHANNELS) {
        block->outputs = td_min(MOST_CHANNELS, a->head_dim - first);
        block->index[0] = item * a->head_dim + first;
        if (!sink->begin_sampled(sink, block)) {
            return false;
        }
        td_channels channels = {.count = block->outputs};
        for (int64_t level = 0; level < a->levels; level++) {
            channels.plane =
                (td_plane){value + a->starts[level] * step + first, a->widths[level] * step, step};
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
    td_sampled_block block = {.tensor = td_ref_tensor(operands, "y"),
                              .windows = 1,
                              .terms = operands->terms,
                              .output_step = 1,
                              .interpolate = td_ref_bilinear};
    int64_t queries = td_shape_named(shape, "queries", 0), step = a.heads * a.head_dim;
    const double *image = td_ref_input(operands, inputs, "value");
    for (int64_t n = 0; n < td_shape_named(shape, "batch", 0); n++, image += a.pixels * step) {
        for (int64_t head = 0; head < a.heads; head++) {
            for (int64_t query = 0; query < queries; query++) {
                int64_t item = (n * queries + query) * a.heads + head;
                if (!attend(&a, image + head * a.head_dim, step, item, &block, sink)) {
                    return false;
                }
            }
        }
    }
    return true;
}
