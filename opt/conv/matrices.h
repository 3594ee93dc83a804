/* Products of plain matrices in global memory, C = A B + bias, on the convolutions' engine. A
 * product is a convolution with a 1 x 1 kernel: the rows of A are its pixels, and the columns its
 * channels. Unlike weights, B changes from call to call, so MTE2 packs it as it loads it.
 *
 *     MTE2   A, B --+- A, B -------+
 *     MTE1          +- A B -- A B -+- A B -- A B
 *
 * Each step down brings one chunk of K through a queue in L1, and block.h takes it from there. */
#ifndef TD_OPT_CONV_MATRICES_H
#define TD_OPT_CONV_MATRICES_H

#include "opt/conv/block.h"

#define OPT_MATRICES_PROFILE "dtype=f32,f16,bf16 layout=contiguous,strided broadcast=1"
#define OPT_MATRICES_HINTS OPT_CONV_HINTS " block_m=1,2,5,16,40,1024"

/* What an operator asks of the plan. */
typedef struct {
    int64_t rows[2]; /* of A, along two axes; a block spans the second before the first */
    int64_t k, n;    /* the largest of any product */
    bool bias;
    opt_tile_size host_tile;
    int64_t block_m, block_n; /* the most rows and columns in a block */
} opt_matrices_request;

/* Reads the hints OPT_CONV_HINTS. The plan holds no weights. */
void opt_plan_matrices(const td_call *call, opt_tuning *tuning, const opt_matrices_request *request,
                       opt_conv_plan *plan);

/* The B operand. Strides count elements. */
typedef struct {
    tdp_ptr origin;
    opt_type type;
    int64_t row_stride, column_stride;
} opt_matrix;

/* For a few rows of A, reading B where it lies is faster than packing it. The micro-kernel then
 * goes along B's contiguous axis. */
typedef enum { OPT_B_PACKED, OPT_B_BY_ROWS, OPT_B_BY_COLUMNS } opt_b_form;
extern const char *const opt_b_forms[];

opt_b_form opt_choose_b_form(const opt_tuning *tuning, const opt_matrix *b, int64_t rows);

/* The state of one matrix core. It points into itself, so it cannot be copied. */
typedef struct {
    opt_conv_job job;
    opt_conv_core engine;
    tdp_queue l1;
    opt_a_tile a;
} opt_multiplier;

/* `bias` is read only if the plan has one. */
void opt_open_multiplier(opt_multiplier *m, tdp_core *core, const opt_tuning *tuning,
                         const opt_conv_plan *plan, const opt_image *bias);
void opt_close_multiplier(opt_multiplier *m);

/* Computes the columns `n` of C, which FIX stores. A has `k` columns. A and C come from
 * opt_matrix_image, with the same rows, and no more of them than a block has. */
void opt_multiply_matrices(opt_multiplier *m, const opt_image *a, const opt_matrix *b,
                           const opt_image *c, int64_t k, opt_range n);

#endif
