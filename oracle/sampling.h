/* The sampling bound, in three stages: once per point, once per sample, once per output element. */
#ifndef TD_ORACLE_SAMPLING_H
#define TD_ORACLE_SAMPLING_H

#include <math.h>

#include "core/reference.h"

enum {
    TD_PATCH_PIXELS = 64, /* the most that are visited for one sample */
    TD_STENCIL = 3        /* the pixels of one axis that a point on a pixel touches */
};

/* One axis of a point. */
typedef struct {
    int64_t first, last; /* the pixels that it may touch, from -1 to the size */
    double delta;        /* how far a kernel's coordinate can be off */
    double grid;         /* of the coordinate, at most 1; 0 if it may be rounded */
    /* For a short reach. Each pixel outside it or the image stands for the nearest one inside both,
     * with no weight. */
    int32_t pixels[TD_STENCIL];
    double weights[TD_STENCIL];
    double starts_outside, ends_outside; /* 1 or 0 */
} td_reach;

typedef enum {
    TD_SPOT_CELL,    /* touches two pixels on each axis */
    TD_SPOT_STENCIL, /* up to three */
    TD_SPOT_PATCH,   /* a few more */
    TD_SPOT_BLURRED, /* touches too many to visit */
    TD_SPOT_OUTSIDE,
    TD_SPOT_UNDEFINED
} td_spot_kind;

typedef struct {
    td_spot_kind kind;
    td_reach row, column;
    double gain, gain_error; /* m and em; 0 for a gain that is not finite */
    double grid;             /* of the corner weights; 0 if they or the gain may be rounded */
    bool tainted;            /* the gain or its logit is not finite */
    uintptr_t last_plane;    /* that was sampled here */
} td_spot;

/* One sample times its gain, with operands that are not finite taken as zero. */
typedef struct {
    double bare, value;  /* s and m s */
    double error;        /* before any sum or store */
    double size;         /* (|m| + em)(B + es) */
    double volume, peak; /* m+ M+ and |m| M */
    double grid;         /* as the point's; infinite if every pixel is zero */
    double gain, store_error;
    bool tainted;        /* some operand is not finite */
    double taint_weight; /* which certainly weighs this much */
} td_sample;

/* What a window's samples have in common. */
typedef struct {
    double grid;
    double volume; /* the sum of theirs, once sealed */
    bool tainted;
} td_window;

typedef struct {
    double finest; /* partial product of the tensors' grids; 0 if no sum counts as exact */
    double store_u, store_eta; /* of the tensors' type; 0 if that is no narrower than a sum */
    bool prefetch;             /* the data outgrow the caches */
    td_spot *spots;
    td_sample *samples;
    /* The window again, as vectors, for its products with many rows of weights. */
    bool sealed;
    td_window window;
    double *errors, *peaks, *exact_errors;
} td_sampling;

/* A pixel's weight along one axis, when the point may lie `doubt` further from it. */
static inline double td_pixel_weight(const td_coordinate *c, int64_t pixel, double doubt) {
    double weight = 1 - fabs(c->at - (double)pixel) - doubt;
    return (weight + fabs(weight)) / 2; /* or 0, without a branch */
}

/* td_sink's place, add_sample and emit. */
void td_place_points(td_sink *sink, int64_t count, td_gain_kind kind);
void td_add_sample(td_sink *sink, int64_t point, const td_plane *plane, double value);
void td_emit_sampled_sum(td_sink *sink, const td_element *element);

#endif
