/* What a reference sees of the oracle: a sink for the terms of each output element.
 *
 * A reference gathers a window, the factors that one or more output elements sum, and then emits
 * each of those elements with its weights. A factor is a value, a padding zero or a bilinear
 * sample; an operator with a coordinate tensor has only samples, any other has none. */
#ifndef TD_CORE_REFERENCE_H
#define TD_CORE_REFERENCE_H

#include "core/values.h"

/* One channel of an image. Steps are in elements. */
typedef struct {
    const double *pixels;
    int64_t row_step, column_step;
} td_plane;

typedef struct {
    double at;
    int64_t size, padded_size;
} td_coordinate;

/* Where samples are taken, and what multiplies them. */
typedef struct {
    td_coordinate row, column;
    double gain;
    double logit; /* that the gain came from, if any */
} td_point;

typedef enum { TD_GAIN_GIVEN, TD_GAIN_SIGMOID, TD_GAIN_SOFTMAX } td_gain_kind;

/* output[index] = the sum over k of weights[k] * factor k, + *bias + *start. */
typedef struct {
    int tensor;
    int64_t index;
    const double *weights;      /* NULL for ones */
    const double *bias, *start; /* NULL for none */
    bool last_only;             /* the last sample alone, not the window */
} td_element;

/* The arrays have room for td_operands.terms entries. */
typedef struct td_sink td_sink;
struct td_sink {
    int64_t count, padding_count;
    double *factors;
    bool *is_padding;
    td_point *points;
    /* Takes note of the first `count` points. A softmax runs over all of them. */
    void (*place)(td_sink *sink, int64_t count, td_gain_kind kind);
    /* Adds a factor: `value`, the sample of `plane` at a placed point, times that point's gain. */
    void (*add_sample)(td_sink *sink, int64_t point, const td_plane *plane, double value);
    void (*emit)(td_sink *sink, const td_element *element);
};

/* A window starts empty and is added to, or at its full length, and has each factor set once. */
static inline void td_begin_window(td_sink *sink, int64_t length) {
    sink->count = length;
    sink->padding_count = 0;
}

static inline void td_set_value(td_sink *sink, int64_t k, double value) {
    sink->factors[k] = value;
    sink->is_padding[k] = false;
}

static inline void td_set_padding(td_sink *sink, int64_t k) {
    sink->padding_count++;
    sink->factors[k] = 0;
    sink->is_padding[k] = true;
}

static inline void td_add_value(td_sink *sink, double value) {
    td_set_value(sink, sink->count++, value);
}

/* Emits every element of every output once. */
typedef void td_reference(const td_shape *shape, const td_operands *operands,
                          const td_values *inputs, td_sink *sink);

#endif
