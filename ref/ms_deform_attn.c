/* Each head of each query sums weighted bilinear samples from a pyramid of images. */
#include <math.h>

#include "ref/operators.h"

typedef struct {
    int64_t heads, head_dim, levels, points;
    int64_t heights[TD_MAX_AXES], widths[TD_MAX_AXES], starts[TD_MAX_AXES + 1];
    td_gain_kind gain_kind;
    const double *value, *locations, *weights;
    int y;
} attention;

static void softmax(td_point *points, int64_t count) {
    double largest = -INFINITY, sum = 0;
    for (int64_t k = 0; k < count; k++) {
        largest = fmax(largest, points[k].logit);
    }
    for (int64_t k = 0; k < count; k++) {
        points[k].gain = exp(points[k].logit - largest);
        sum += points[k].gain;
    }
    for (int64_t k = 0; k < count; k++) {
        points[k].gain /= sum;
    }
}

static td_coordinate scaled(double location, int64_t size) {
    return (td_coordinate){location * (double)size - 0.5, size, size};
}

/* `item` counts (batch, query, head) in row-major order. */
static void place_points(const attention *a, int64_t item, td_sink *sink) {
    int64_t count = a->levels * a->points;
    const double *locations = a->locations + item * count * 2, *weights = a->weights + item * count;
    for (int64_t level = 0; level < a->levels; level++) {
        for (int64_t k = level * a->points; k < (level + 1) * a->points; k++) {
            sink->points[k] = (td_point){.column = scaled(locations[2 * k], a->widths[level]),
                                         .row = scaled(locations[2 * k + 1], a->heights[level]),
                                         .gain = weights[k],
                                         .logit = weights[k]};
        }
    }
    if (a->gain_kind == TD_GAIN_SOFTMAX) {
        softmax(sink->points, count);
    }
    sink->place(sink, count, a->gain_kind);
}

static void attend(const attention *a, int64_t n, int64_t head, int64_t item, td_sink *sink) {
    int64_t channels = a->heads * a->head_dim;
    const double *value = a->value + n * a->starts[a->levels] * channels + head * a->head_dim;
    place_points(a, item, sink);
    for (int64_t d = 0; d < a->head_dim; d++) {
        td_begin_window(sink, 0);
        for (int64_t level = 0; level < a->levels; level++) {
            const td_plane plane = {value + a->starts[level] * channels + d,
                                    a->widths[level] * channels, channels};
            for (int64_t k = level * a->points; k < (level + 1) * a->points; k++) {
                sink->add_sample(sink, k, &plane, td_ref_bilinear(&plane, &sink->points[k]));
            }
        }
        sink->emit(sink, &(td_element){.tensor = a->y, .index = item * a->head_dim + d});
    }
}

void td_ref_ms_deform_attn(const td_shape *shape, const td_operands *operands,
                           const td_values *inputs, td_sink *sink) {
    bool has_logits = td_shape_named(shape, "softmax", 0);
    attention a = {.heads = td_shape_named(shape, "heads", 0),
                   .head_dim = td_shape_named(shape, "head_dim", 0),
                   .levels = shape->axes,
                   .points = td_shape_named(shape, "points", 0),
                   .gain_kind = has_logits ? TD_GAIN_SOFTMAX : TD_GAIN_GIVEN,
                   .value = td_ref_input(operands, inputs, "value"),
                   .locations = td_ref_input(operands, inputs, "locations"),
                   .weights = td_ref_input(operands, inputs, "weights"),
                   .y = td_ref_tensor(operands, "y")};
    for (int level = 0; level < shape->axes; level++) {
        a.heights[level] = td_shape_named(shape, "level_heights", level);
        a.widths[level] = td_shape_named(shape, "level_widths", level);
        a.starts[level + 1] = a.starts[level] + a.heights[level] * a.widths[level];
    }
    int64_t batch = td_shape_named(shape, "batch", 0);
    int64_t queries = td_shape_named(shape, "queries", 0);
    for (int64_t n = 0; n < batch; n++) {
        for (int64_t head = 0; head < a.heads; head++) {
            for (int64_t query = 0; query < queries; query++) {
                attend(&a, n, head, (n * queries + query) * a.heads + head, sink);
            }
        }
    }
}
