/* The micro-kernels of deformable attention. */
#ifndef TD_OPT_SIMD_ATTENTION_H
#define TD_OPT_SIMD_ATTENTION_H

#include <stdbool.h>

#include "opt/element.h"
#include "opt/simd/corners.h"

/* A table of corners is followed by this many points, which are only prefetched. */
enum { OPT_ATTN_LOOKAHEAD = 8 };

/* Arrays with a word for each of `count` points, a multiple of `lanes`. Those with several planes
 * have them `plane` words apart. */
typedef struct {
    int64_t count, plane;
    const float *locations; /* two words a point: x, y */
    const float *gains;
    const opt_word *levels; /* planes: the height, width and first pixel of the point's level */
    opt_word *places;       /* planes: the left pixel of the top row, of the bottom row; the mask */
    float *weights;         /* a plane for each corner */
} opt_attn_points;

/* Rows of a tensor that will be needed soon. They are only prefetched, so may lie outside it. */
typedef struct {
    uintptr_t start;
    int64_t stride, bytes;
} opt_attn_stream;

enum { OPT_ATTN_STREAMS = 3 };

/* Adds `count` points to rows of sums that take `per_row` each; the first row has had `done`. */
typedef struct {
    opt_type type; /* of the corners */
    int64_t count, per_row, done;
    bool fresh;       /* a row starts from zero at its first point */
    int64_t channels; /* a multiple of `lanes` */
    const char *const *corners;
    const float *weights;
    int64_t plane;
    float *sums;
    opt_attn_stream streams[OPT_ATTN_STREAMS]; /* one row of each goes with a row of sums */
} opt_attn_blend;

/* `rows` dense rows of `count` values, and one statistic for each row. */
typedef struct {
    float *values;
    int64_t rows, count;
    float *largest, *totals;
} opt_attn_rows;

typedef struct {
    void (*place)(const opt_attn_points *points);
    void (*blend)(const opt_attn_blend *blend);
    /* Raises `largest` to the row's values. */
    void (*find_largest)(const opt_attn_rows *logits);
    /* value = exp(value - largest), added to `totals`. The values are padded to whole vectors. */
    void (*exponentiate)(const opt_attn_rows *logits);
    /* value /= total, for a count that is a multiple of `lanes`. */
    void (*normalise)(const opt_attn_rows *sums);
} opt_attn_kernels;

#endif
