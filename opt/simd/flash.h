/* The arguments of flash attention's micro-kernels: an online softmax over tiles of keys. */
#ifndef TD_OPT_SIMD_FLASH_H
#define TD_OPT_SIMD_FLASH_H

#include <stdbool.h>

#include "opt/element.h"

/* Rows of floats, `pitch` words apart. Each has room for whole vectors. */
typedef struct {
    opt_word *data;
    int64_t pitch;
} opt_float_rows;

/* What one query has seen so far. A key's weight is exp(scale * (score - top)). */
typedef struct {
    float top; /* the largest score */
    float sum; /* of the weights */
    /* The factor by which a tile shrank the earlier weights. The next tile may be weighed before
     * this one's values are merged, so tiles use the two entries in turn. */
    float rescale[2];
} opt_query_state;

/* Turns a tile of scores into weights, and updates each row's state. Row i sees its first
 * `visible + (phase + i) % period` keys, and the others get a weight of 0 whatever their score. */
typedef struct {
    int64_t rows, keys;
    opt_float_rows scores, weights; /* they may be the same */
    int64_t visible, phase, period;
    float scale;
    opt_query_state *state;
    int turn;   /* the entry of `rescale` */
    bool first; /* of the tiles, so the state is not read */
} opt_weigh_args;

/* result = earlier * rescale + product, where the product is a tile's weights times its values. */
typedef struct {
    int64_t rows, columns;
    opt_float_rows earlier, product, result;
    const opt_query_state *state;
    int turn;
    bool first; /* of the tiles, so `earlier` is not read */
    bool last;  /* the result is divided by the sum of the weights, unless that is 0 */
} opt_merge_args;

#endif
