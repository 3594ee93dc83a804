/* How a deformable convolution is cut up.
 *
 * A core takes a share of the output pixels, in row-major order, and cuts it into strips, whose
 * samples fill its workspace. What a strip has of one row is a line. A line is cut into tiles of
 * points, each some columns by some (offset group, tap), and a tile into batches, whose corners fit
 * UB. */
#ifndef TD_OPT_DEFORM_CONV2D_PLAN_H
#define TD_OPT_DEFORM_CONV2D_PLAN_H

#include "opt/conv/weights.h"
#include "opt/tuning.h"

/* The axes of a box of points. The last two are also the height and width axes of opt_conv. */
enum { OPT_DEFORM_COLUMN, OPT_DEFORM_GROUP, OPT_DEFORM_HEIGHT, OPT_DEFORM_WIDTH };

typedef struct {
    opt_conv conv; /* of tensors in their logical axes, whatever the layout */
    bool packed_offsets, mask, logits, emit_samples;
    int64_t taps, channels; /* of all groups */
    int64_t offset_groups, group_channels;

    int cores;
    int64_t strip;   /* pixels */
    opt_grid points; /* of one output pixel */
    int64_t tile_columns;
    int64_t plane; /* a tile's points, rounded up to whole vectors */
    bool small;    /* the small-channel path */
    int64_t chunk; /* channels of one offset group */
    int64_t batch; /* points */

    int64_t panel, tile_m, tile_n;
    opt_grid k_tiles; /* over (tap, channel of one convolution group) */
    opt_packed weights;
} opt_deform_plan;

extern const char *const opt_deform_gathers[];

void opt_deform_make_plan(const td_call *call, opt_tuning *tuning, opt_deform_plan *plan);

/* A workspace holds f32 [pixel][tap][channel]. */
static inline int64_t opt_deform_pixel_words(const opt_deform_plan *plan) {
    return plan->taps * plan->channels;
}

#endif
