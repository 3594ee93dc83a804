/* How a blocked reference passes its work to the oracle. It lists the same terms as its operator's
 * naive reference (core/reference.h), which stays the definition, but for many output elements at
 * once, so that the oracle can add them with vectors and matrix products. */
#ifndef TD_CORE_BLOCKS_H
#define TD_CORE_BLOCKS_H

#include <math.h>

#include "core/bits.h"
#include "core/reference.h"

enum { TD_BLOCK_COLUMNS = 64 };

/* One term's factor for each column of a block. */
typedef double td_factors[TD_BLOCK_COLUMNS];

/* Output elements that form a matrix product. Each column has its own window of factors, and each
 * row its own weights and bias. */
typedef struct td_block {
    int tensor;
    int64_t rows, columns, terms;
    int64_t index[TD_BLOCK_COLUMNS], row_step; /* element (r, c) is at index[c] + r * row_step */
    const double *weights;                     /* rows by terms */
    const double *bias, *start; /* one for each row, and indexed as the output; NULL if absent */
    /* Sets the factors of `count` terms from `first` on. Bit c of padding[k] says that
     * factors[k][c] is padding, and need not be set. */
    void (*gather)(const struct td_block *block, int64_t first, int64_t count, td_factors *factors,
                   uint64_t *padding);
    void *context;
} td_block;

/* Consecutive output elements, each a sum of fewer than 256 input values. */
typedef struct {
    double *values, *sizes;
    uint8_t *terms;
} td_sums;

/* Adds x[i] to element first + i. */
TD_SPECIALISED void td_add_terms(td_sums sums, int64_t first, const double *restrict x,
                                 int64_t count) {
    double *restrict values = sums.values + first, *restrict sizes = sums.sizes + first;
    for (int64_t i = 0; i < count; i++) {
        values[i] += x[i];
        sizes[i] += fabs(x[i]) < INFINITY ? fabs(x[i]) : 0;
    }
    for (int64_t i = first; i < first + count; i++) {
        sums.terms[i]++;
    }
}

/* Output elements that are sums of samples. With weights, each of `windows` windows has `terms`
 * samples, and gives `outputs` elements. Without, each sample is a term of one element only. */
typedef struct {
    int tensor;
    int64_t windows, terms, outputs;
    /* Window i gives the elements at index[i] + o * output_step. */
    int64_t index[TD_BLOCK_COLUMNS], output_step;
    const double *weights, *bias; /* terms by outputs, and one for each output; NULL if absent */
    /* The naive sample, for points and pixels that need the naive rule. */
    double (*interpolate)(const td_plane *plane, const td_point *point);
} td_sampled_block;

/* The samples at one point of `count` channels. */
typedef struct {
    int64_t point, count;
    td_plane plane; /* of the first channel */
    int64_t plane_step;
    /* A copy of the same pixels with the channels adjacent. Every input type fits f32. */
    const float *packed;
    int64_t packed_row_step, packed_column_step;
    /* With weights, these are the window's terms from `first` on. Without, they are a term of each
     * of its outputs from `first` on. */
    int64_t window, first;
    const td_element *element; /* unless NULL, the first sample is also this output element */
    int64_t element_step;
} td_channels;

/* A function that returns false or NULL has not done its work. The blocked reference then returns
 * false, and the naive one runs. */
struct td_block_sink {
    td_sink *naive; /* its `points` and `place` serve both kinds of reference */
    /* Several threads may run the reference at once, each with its own sink. It asks before each
     * part of its work, in a fixed order, and exactly one thread gets true. */
    bool (*claim)(td_block_sink *sink);
    /* Memory that lasts until the next call. */
    double *(*allocate)(td_block_sink *sink, int64_t count);

    bool (*emit_block)(td_block_sink *sink, const td_block *block);

    bool (*begin_sums)(td_block_sink *sink, int tensor, int64_t index, int64_t count,
                       td_sums *sums);
    void (*end_sums)(td_block_sink *sink, td_sums sums, int64_t count);

    /* The block must stay valid until its end. */
    bool (*begin_sampled)(td_block_sink *sink, const td_sampled_block *block);
    void (*add_channels)(td_block_sink *sink, const td_channels *channels);
    bool (*end_sampled)(td_block_sink *sink);
};

#endif
