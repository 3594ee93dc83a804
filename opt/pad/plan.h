/* The variant and tile of a reflection_pad3d_grad call. */
#ifndef TD_OPT_PAD_PLAN_H
#define TD_OPT_PAD_PLAN_H

#include "opt/pad/axis.h"
#include "opt/tuning.h"

typedef enum { OPT_PAD_NARROW, OPT_PAD_SHORT, OPT_PAD_GENERAL } opt_pad_variant;

/* Each of the two queues has this many buffers. */
enum { OPT_PAD_BUFFERS = 2 };

/* The five axes go in the order of dx's memory, but those of size 1 first. The last two are the
 * rows and columns of a plane, and the others lie across the planes. The batch and the channels are
 * axes without pads, so at most two across the planes have any. */
enum { OPT_PAD_ACROSS = 3, OPT_PAD_MAX_TERMS = OPT_RUNS * OPT_RUNS };

/* In elements. */
typedef struct {
    int64_t across[OPT_PAD_ACROSS], row, column;
} opt_pad_strides;

typedef struct {
    opt_type type;
    bool channels_in_columns;
    opt_pad_axis across[OPT_PAD_ACROSS], height, width;
    opt_pad_strides dy, dx; /* the rows of dx are dense */
    opt_pad_variant variant;
    int64_t source_bytes, folded_bytes; /* of one buffer in UB */
    bool sums_in_dx;                    /* else in a workspace, one f32 tile for each core */
    bool view_dy, view_dx;              /* V reads or writes the tensor in place of UB */
} opt_pad_plan;

void opt_pad_make_plan(const td_call *call, opt_tuning *tuning, opt_pad_plan *plan);

/* The tiles of dx, which the cores share. */
int64_t opt_pad_all_tiles(const opt_pad_plan *plan);

#endif
