/* Flash attention. A block is some queries of the heads that share one head of keys and values. It
 * meets the keys one tile at a time:
 *
 *     scores  = Q K^T                                 on M
 *     weights = exp((scores - top) / sqrt(d))         on V; top is each row's largest score so far
 *     product = weights V                             on M
 *     output  = output * rescale + product            on V; rescale undoes the rise of top
 *
 * After the last tile, y is the output divided by the sum of the weights. All four matrices lie in
 * a workspace in global memory, so no size of theirs depends on UB holding a whole row of d. */
#ifndef TD_OPT_ATTENTION_ATTENTION_H
#define TD_OPT_ATTENTION_ATTENTION_H

#include "opt/conv/matrices.h"

/* UB holds this many equal parts: two buffers of two operands, two buffers of results, and two
 * parts for the queries' state. */
enum { OPT_FLASH_UB_PARTS = 8 };

typedef struct {
    int64_t batch, heads, group, m, n, d;
    bool causal;

    opt_conv_plan products; /* its pixel_blocks cut (query, head of the group) into blocks */
    int64_t tile_keys;
    int64_t strip_words;               /* the most that V takes of one operand at a time */
    int halves;                        /* of the workspace: 2 for ping-pong */
    int64_t score_pitch, output_pitch; /* words from one row to the next in the workspace */
} opt_flash_plan;

/* A tensor of shape [batch, head, position, d]. */
typedef struct {
    tdp_ptr origin;
    opt_type type;
    const int64_t *strides;
} opt_flash_tensor;

/* One call, as every core sees it. */
typedef struct {
    const opt_tuning *tuning;
    const opt_flash_plan *plan;
    opt_flash_tensor q, k, v, y;
    /* Each matrix core has a block's rows in each half of the first two, and once in the third. The
     * weights take the place of the scores. */
    tdp_ptr scores, products, outputs;
} opt_flash_job;

/* A block's rows are its queries in the first of its heads, then those in the next, and so on. */
typedef struct {
    int64_t batch, key_head;
    opt_range heads, queries;
    int64_t keys, tiles; /* it needs only the keys before the first that no query sees */
} opt_flash_block;

/* The counting flags between a matrix core and its vector cores. */
enum { OPT_FLASH_SCORES, OPT_FLASH_WEIGHTS, OPT_FLASH_PRODUCT };

static inline int64_t opt_flash_blocks(const opt_flash_plan *plan) {
    return plan->batch * plan->heads * plan->products.pixel_blocks.boxes;
}

opt_flash_block opt_flash_find_block(const opt_flash_plan *plan, int64_t number);

/* The block's rows of q or y. */
opt_image opt_flash_rows(const opt_flash_tensor *tensor, const opt_flash_block *block);

static inline opt_range opt_flash_keys(const opt_flash_plan *plan, const opt_flash_block *block,
                                       int64_t tile) {
    return opt_tile_at(tile * plan->tile_keys, plan->tile_keys, block->keys);
}

/* A core's matrix in a workspace: the first of its rows, and the words from one to the next. */
typedef struct {
    tdp_ptr start;
    int64_t pitch;
} opt_flash_matrix;

/* The matrices that one tile of keys uses. */
typedef struct {
    opt_flash_matrix scores, product, output;
} opt_flash_workspace;

opt_flash_workspace opt_flash_place_tile(const opt_flash_job *job, const tdp_core *core,
                                         int64_t tile);

/* The state of one vector core. */
typedef struct {
    const opt_flash_job *job;
    opt_conv_context ctx;
    tdp_queue operands, results;
    tdp_ptr state; /* an opt_query_state for each row of `share` */
    opt_flash_block block;
    opt_range share; /* this core's rows of the block */
} opt_flash_vector_core;

/* The two steps of a vector core, for its share of the block's rows (softmax.c). The last merge
 * stores y. */
void opt_flash_weigh(opt_flash_vector_core *v, int64_t tile);
void opt_flash_merge(opt_flash_vector_core *v, int64_t tile);

/* The kernels of the mixed phase (schedule.c); the context is an opt_flash_job. */
void opt_flash_matrix_kernel(tdp_core *core, void *context);
void opt_flash_vector_kernel(tdp_core *core, void *context);

#endif
