/* How a reference passes its work to the oracle. A reference adds nothing up itself: it lists the
 * terms of each output element in a sink, from which the oracle derives the value and its error
 * bound.
 *
 * The reference first gathers a window, the list of input factors that one or more output elements
 * sum. It then emits each of those elements with its weights. A factor is an input value, a padding
 * zero or a bilinear sample. An operator with a coordinate tensor has only samples, and any other
 * operator has none. */
#ifndef TD_CORE_REFERENCE_H
#define TD_CORE_REFERENCE_H

#include "core/values.h"

/* One channel of an image. Steps are in elements. */
typedef struct {
    const double *pixels;
    int64_t row_step, column_step;
} td_plane;

/* A position along one axis of an image, in pixels, and the length of that axis. */
typedef struct {
    double at;
    int64_t size, padded_size;
} td_coordinate;

/* A sampling point. Its gain multiplies every sample taken there: it is the mask of a deformable
 * convolution, or an attention weight. */
typedef struct {
    td_coordinate row, column;
    double gain;
    double logit; /* the input of the sigmoid or softmax that gave the gain, if any */
} td_point;

/* Whether gains are inputs, or are computed from logits. */
typedef enum { TD_GAIN_GIVEN, TD_GAIN_SIGMOID, TD_GAIN_SOFTMAX } td_gain_kind;

/* output[index] = the sum over k of weights[k] * factor k, + *bias + *start. */
typedef struct {
    int tensor;
    int64_t index;
    const double *weights;      /* NULL if every weight is 1 */
    const double *bias, *start; /* the addends, bias and y0; NULL if absent */
    bool last_only;             /* the element is the window's last sample alone */
} td_element;

/* Receives a reference's terms. Each array has room for td_operands.terms entries. */
struct td_sink {
    int64_t count, padding_count; /* the window's factors, and how many of them are padding */
    double *factors;
    bool *is_padding;
    td_point *points;
    /* Announces that the first `count` entries of `points` are set. A softmax runs over all of
     * them. */
    void (*place)(td_sink *sink, int64_t count, td_gain_kind kind);
    /* Appends a factor: `value` times the point's gain, where `value` is the bilinear sample of
     * `plane` at that point. */
    void (*add_sample)(td_sink *sink, int64_t point, const td_plane *plane, double value);
    void (*emit)(td_sink *sink, const td_element *element);
};

/* Starts a new window. Either pass a length of 0 and append the factors, or pass the full length
 * and set each factor once. */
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

#endif
