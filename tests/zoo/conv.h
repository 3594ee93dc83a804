/* What the three convolutions share. */
#ifndef TILEDIFF_ZOO_CONV_H
#define TILEDIFF_ZOO_CONV_H

#include "zoo.h"

enum { D, H, W, AXES };

/* A 2-D convolution has a depth of one. ci and co count the channels of one group. */
typedef struct {
    int64_t batch, groups, ci, co, taps, k, pixels;
    int64_t size[AXES], kernel[AXES], out[AXES], stride[AXES], pad[AXES], pad_end[AXES];
    int64_t dilation[AXES];
} zoo_geometry;

zoo_geometry zoo_geometry_of(const td_call *call);

/* Returns one output's sum over K, without its bias. */
double zoo_dot(const zoo *z, const zoo_geometry *g, const double *column, const double *weights);

#endif
