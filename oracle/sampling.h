/* The error bound of a sum of bilinear samples. It is built in three stages: once per sampling
 * point, once per sample (both in sampling.c), and once per output element (sampled_sum.c).
 *
 * The symbols are those of docs/oracle.md. s is a sample and es its error bound; m is its gain (a
 * mask or an attention weight) and em the gain's error bound; w is a weight. B is the sample of
 * |x|, and M the largest |pixel| near the point. A grid is the largest power of two that divides a
 * value: sums on a coarse enough grid are exact. */
#ifndef TD_ORACLE_SAMPLING_H
#define TD_ORACLE_SAMPLING_H

#include <math.h>
#include <tilediff/reference.h>

#include "core/reference.h"

enum {
    TD_PATCH_PIXELS = 64, /* the most pixels that are visited for one sample */
    /* the pixels that a point exactly on a pixel can touch, along one axis */
    TD_STENCIL = 3
};

/* The pixels that a kernel may read for a point along one axis, given that it may round the
 * coordinate. */
typedef struct {
    int64_t first, last; /* the range of those pixels, from -1 to the image's size */
    double delta;        /* how far a kernel's coordinate can be off */
    double grid;         /* of the coordinate, at most 1; 0 if it may be rounded */
    /* Set only for a footprint of at most TD_STENCIL pixels. An entry outside the footprint or the
     * image is replaced by the nearest pixel inside both, with a weight of 0. */
    int32_t pixels[TD_STENCIL];
    double weights[TD_STENCIL];
    double starts_outside, ends_outside; /* 1 if that end lies outside the image, else 0 */
} td_axis_footprint;

typedef enum {
    TD_FOOTPRINT_2X2,       /* the point touches two pixels on each axis */
    TD_FOOTPRINT_3X3,       /* up to three on each axis */
    TD_FOOTPRINT_PATCH,     /* up to TD_PATCH_PIXELS in all */
    TD_FOOTPRINT_TOO_LARGE, /* more: the tensor's largest value stands in for them */
    TD_FOOTPRINT_OUTSIDE,   /* no pixel of the image */
    TD_FOOTPRINT_UNDEFINED  /* the coordinate or the gain can overflow, so any result passes */
} td_footprint_kind;

/* What the first stage knows about one sampling point. */
typedef struct {
    td_footprint_kind kind;
    td_axis_footprint row, column;
    double gain, gain_error; /* m and em; 0 for a gain that is not finite */
    double grid;             /* of the corner weights; 0 if they or the gain may be rounded */
    bool has_nonfinite;      /* the gain or its logit is not finite */
    uintptr_t last_plane;    /* the address of the plane last sampled here, for prefetching */
} td_footprint;

/* One sample times its gain, with operands that are not finite taken as zero. */
typedef struct {
    double raw, value;       /* s and m s */
    double error;            /* of m s, before it is summed or stored */
    double size;             /* (|m| + em)(B + es) */
    double magnitude, peak;  /* max(|m|, 1) * max(M, 1), and |m| M */
    double grid;             /* the footprint's grid; infinite if every pixel is zero */
    double gain;             /* |m| */
    double store_error;      /* of rounding the sample to the tensors' type */
    bool has_nonfinite;      /* some operand is not finite */
    double nonfinite_weight; /* a lower bound on the factor that multiplies that operand */
} td_sample;

/* A summary of the samples of one window (see core/reference.h). */
typedef struct {
    double grid;
    double magnitude; /* the sum of the samples' magnitudes; set by flatten_window */
    bool has_nonfinite;
} td_window;

typedef struct {
    /* The finest grid that a partial product of the inputs can have; 0 if no sum counts as
     * exact. */
    double finest_grid;
    /* u and eta of the tensors' type; store_u is 0 unless that has 16 bits. */
    double store_u, store_eta;
    bool prefetch; /* the tensors are too large for the caches */
    td_footprint *footprints;
    td_sample *samples;
    td_real *exponentials; /* of a softmax */
    /* The fields of the window's samples as flat arrays, for dot products with many rows of
     * weights. */
    bool is_flattened;
    td_window window;
    double *errors, *peaks, *exact_errors;
} td_sampling;

/* A pixel's bilinear weight along one axis, if the point lies `uncertainty` further away from
 * it. */
static inline double td_pixel_weight(const td_coordinate *c, int64_t pixel, double uncertainty) {
    double weight = 1 - fabs(c->at - (double)pixel) - uncertainty;
    return (weight + fabs(weight)) / 2; /* max(weight, 0), without a branch */
}

/* The oracle's implementations of td_sink.place, add_sample and emit. */
void td_place_points(td_sink *sink, int64_t count, td_gain_kind kind);
void td_add_sample(td_sink *sink, int64_t point, const td_plane *plane, double value);
void td_emit_sampled_sum(td_sink *sink, const td_element *element);

#endif
