/* The arguments of the micro-kernel of softmax, layer_norm and rms_norm. Each takes statistics of a
 * row, and then scales the row by them. */
#ifndef TD_OPT_SIMD_ROWS_H
#define TD_OPT_SIMD_ROWS_H

#include "opt/element.h"

typedef enum { OPT_SOFTMAX, OPT_LAYER_NORM, OPT_RMS_NORM } opt_rows_op;

/* Whole rows need one step. Rows that are cut into chunks need two passes over the chunks. */
typedef enum { OPT_ROWS_WHOLE, OPT_ROWS_MEASURE, OPT_ROWS_SCALE } opt_rows_step;

/* Of the part of a row that has been measured. A row's centre is its largest element for softmax,
 * its mean for layer_norm, and 0 for rms_norm. */
typedef struct {
    float largest; /* softmax */
    float sum;     /* layer_norm */
    float total;   /* the sum of exp(x - centre) for softmax, else of (x - centre)^2 */
} opt_row_statistics;

/* A tile of `rows` rows of `count` adjacent elements. Nothing outside it is read or written. */
typedef struct {
    opt_rows_op op;
    opt_rows_step step;
    opt_type type; /* of x, w, bias and y */
    int64_t rows, count;
    int64_t first, n; /* the tile's first column, and the length of a whole row */
    float eps;
    const char *x, *w, *bias; /* bias may be NULL */
    char *y;
    int64_t x_stride, y_stride; /* from row to row, in bytes */
    /* One for each row, unless rows are whole. Measuring column 0 starts them afresh. */
    opt_row_statistics *statistics;
    /* Room for one row of f32, for a softmax of whole rows in a 16-bit type. */
    char *exponentials;
} opt_rows_args;

#endif
