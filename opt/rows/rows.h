/* softmax, layer_norm and rms_norm, which share one plan and one pipeline on the vector cores.
 *
 * tilediff/pipe.h describes the local memories (UB, L1, L0A...) and the pipes (MTE2, V, M...). */
#ifndef TD_OPT_ROWS_H
#define TD_OPT_ROWS_H

#include "opt/tuning.h"

/* Each of the two queues has this many buffers. */
enum { OPT_ROWS_BUFFERS = 2 };

/* A tensor of rows. w and bias have only one. */
typedef struct {
    const char *name;                  /* NULL if the call lacks it */
    int64_t row_stride, column_stride; /* in elements */
    bool in_place;                     /* V uses the tensor itself rather than a copy in UB */
} opt_rows_tensor;

enum { OPT_ROWS_X, OPT_ROWS_W, OPT_ROWS_BIAS, OPT_ROWS_Y, OPT_ROWS_TENSORS };

typedef struct {
    opt_rows_op op;
    opt_type type;
    int64_t rows, n;
    float eps;
    opt_rows_tensor tensors[OPT_ROWS_TENSORS];
    int64_t tile_rows, tile_n;
    bool whole; /* a tile holds whole rows */
    /* In UB: an aligned row of a tile, a tile of x or y, w with bias, and what V keeps for itself.
     * That is the statistics of rows in chunks, or the f32 exponentials of a whole 16-bit row. */
    int64_t row_bytes, tile_bytes, weight_bytes, scratch_bytes;
} opt_rows_plan;

/* One call, as every core sees it. */
typedef struct {
    const opt_rows_plan *plan;
    const opt_simd *simd;
    tdp_ptr tensors[OPT_ROWS_TENSORS];
} opt_rows_job;

/* The program of one core, for tdp_run_phase. `context` is an opt_rows_job. */
void opt_rows_kernel(tdp_core *core, void *context);

#endif
