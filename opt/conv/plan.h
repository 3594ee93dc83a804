/* How a convolution is tiled to fit an NPU's memories. geometry.h defines the matrix product
 * y[M][N] = A[M][K] B[K][N], and boxes of M and K. There are three levels:
 *
 *     block   a box of output pixels by some channels of one group; its sums fit L0C
 *     chunk   a box of K; the input patch that a block needs for it fits L1
 *     tile    the operands of one matrix multiply-add (mmad); they fit L0A and L0B
 *
 * L1 stages the inputs, L0A and L0B hold the matrix unit's operands, L0C holds its sums, and UB is
 * the vector unit's buffer (see tilediff/pipe.h). A word is 32 bits. The chip `host` is the
 * model that is sized for running fast on a CPU. */
#ifndef TD_OPT_CONV_PLAN_H
#define TD_OPT_CONV_PLAN_H

#include "opt/conv/instructions.h"
#include "opt/tuning.h"

/* How the bias reaches the sums. Each route is possible wherever an earlier one is. */
typedef enum {
    OPT_BIAS_WHOLE,  /* to L1 once, and from there to the bias table for each block */
    OPT_BIAS_TILE,   /* to L1 and on to the bias table for each block */
    OPT_BIAS_VECTOR, /* the vector cores add it to the finished sums */
    OPT_BIAS_NONE
} opt_bias_route;

/* The tile, block and chunk sizes of one convolution, and its packed weights. */
typedef struct {
    opt_conv conv;
    opt_packed weights; /* the owner frees its data */

    bool n_outer; /* the loop over N tiles is outside the loop over M tiles */
    int buffers;  /* of L0A and of L0B: 2 for ping-pong */
    opt_im2col_form im2col;
    opt_bias_route bias;
    bool skip_padding; /* outputs skip a tile of K that reads only padding there */

    int64_t panel; /* the columns in each strip of the packed weights */
    int64_t tile_m, tile_n, tile_k;
    int64_t sums_bytes;            /* from one tile of L0C to the next */
    opt_grid pixel_blocks, chunks; /* M cut into blocks, and K into chunks */
    int64_t block_n;               /* the output channels of a block */
    int64_t channel_shares;        /* the number of cores if they split the channels, else 1 */
    bool balanced;                 /* blocks were made smaller, to come out even among the cores */
} opt_conv_plan;

/* The limits that an operator's use of L1 puts on the plan. */
typedef struct {
    int64_t l1_words; /* the size of one buffer of either operand */
    /* the most K in a chunk, or 0 for as much as the weights' buffer holds */
    int64_t chunk_k;
    opt_bias_route bias;
} opt_conv_limits;

/* The values of the tuning hints `schedule` and `im2col`. A schedule's index is 1 if M is the outer
 * loop, plus 2 if it is single-buffered. The forms are in the order of opt_im2col_form. */
extern const char *const opt_conv_schedules[];
extern const char *const opt_im2col_forms[];

/* The capacity in words of each of `parts` equal, aligned parts of a memory. */
int64_t opt_capacity_words(const tdp_chip *chip, tdp_memory memory, int64_t parts);

/* The width of a panel of B. On `host` it is the narrowest register tile that holds a group's
 * output channels, or else the widest one. On other chips it is the width of a fractal (the
 * matrix unit's smallest tile), rounded up to whole SIMD vectors. */
int64_t opt_choose_panel(const opt_tuning *tuning, const opt_conv *conv);

typedef struct {
    int64_t m, n, k;
} opt_tile_size;

/* Reads the case's tuning hints (OPT_CONV_HINTS), and chooses the tiles and the schedule of a plan
 * whose conv, panel and bias are set. `host_tile` is the default on that chip. */
void opt_choose_tiles(const td_call *call, opt_tuning *tuning, opt_tile_size host_tile,
                      opt_conv_plan *plan);

/* Caps a number of columns at the size of the bias table, if the plan uses it. */
int64_t opt_within_table(const tdp_chip *chip, const opt_conv_plan *plan, int64_t columns);

/* Chooses the tiles, blocks and chunks, and packs the weights. */
td_status opt_plan_conv(const td_call *call, opt_tuning *tuning, const opt_conv *conv,
                        opt_conv_limits limits, opt_conv_plan *plan);

static inline bool opt_uses_bias_table(const opt_conv_plan *plan) {
    return plan->bias == OPT_BIAS_WHOLE || plan->bias == OPT_BIAS_TILE;
}

/* A product can start only from zero or from the bias table, so y0 needs the vector cores. */
static inline bool opt_uses_vector_cores(const opt_conv_plan *plan) {
    return plan->conv.accumulate || plan->bias == OPT_BIAS_VECTOR;
}

/* A vector core holds at most this many equal buffers in UB, each of at least one row of a tile:
 * two each of the sums, y0, the bias and the results. */
enum { OPT_CONV_UB_BUFFERS = 8 };

/* The bytes that the sums of a full block take, in L0C or in the workspace. */
static inline int64_t opt_block_bytes(const opt_conv_plan *plan) {
    return opt_ceil_div(plan->pixel_blocks.full.range.count, plan->tile_m) *
           (plan->block_n / plan->tile_n) * plan->sums_bytes;
}

static inline int64_t opt_count_blocks(const opt_conv_plan *plan) {
    return plan->pixel_blocks.boxes * plan->conv.groups *
           opt_ceil_div(plan->conv.out_channels, plan->block_n);
}

static inline size_t opt_patch_bytes(const opt_conv_plan *plan) {
    return opt_word_bytes(
        opt_patch_words(&plan->conv, &plan->pixel_blocks.full, &plan->chunks.full));
}

#endif
