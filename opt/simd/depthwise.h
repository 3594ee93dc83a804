/* The arguments of the micro-kernel of depthwise convolution. */
#ifndef TD_OPT_SIMD_DEPTHWISE_H
#define TD_OPT_SIMD_DEPTHWISE_H

#include "opt/element.h"

/* Where one tap finds the first pixel's input, and its weights in a panel, in words. */
typedef struct {
    int64_t x, weights;
} opt_tap;

/* For evenly spaced pixels and each channel, y = bias + y0 + the sum over the taps of x * weight.
 * Steps count words from pixel to pixel. */
typedef struct {
    int64_t pixels, channels; /* the channels are whole vectors */
    const opt_tap *taps;
    int64_t tap_count;
    const opt_word *x;
    const opt_word *weights; /* in panels that are one vector wide */
    int64_t panel_stride;
    const opt_word *bias, *y0; /* either may be NULL */
    opt_word *y;
    int64_t x_step, y0_step, y_step;
} opt_depthwise_args;

#endif
