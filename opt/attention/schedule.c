/* The pipeline program of flash attention, as one mixed phase. With two halves of the workspace,
 * the matrix core scores the next tile of keys while its vector cores weigh the current one. Time
 * runs to the right, and each step between the lines is a counting flag:
 *
 *     matrix core    scores 0 -+- scores 1 -+- product 0 -+- scores 2 -+- product 1
 *     vector cores             +- weigh 0 --+- weigh 1 ---+- merge 0 --+- weigh 2
 *
 * No flag says that a half is free again, because the order of the steps implies it. The scores of
 * tile t + 2 follow the product of tile t on the matrix core. The product of tile t + 2 waits for
 * its weights, which follow the merge of tile t on the vector cores.
 *
 * The matrix cores take the blocks in turn, which evens out the work of causal blocks. */
#include "opt/attention/attention.h"

/* ---- A matrix core ---- */

static opt_image as_image(opt_flash_matrix matrix, const opt_flash_block *block) {
    const int64_t queries = block->queries.count;
    return opt_matrix_image(matrix.start, OPT_F32, (int64_t[]){block->heads.count, queries},
                            (int64_t[]){queries * matrix.pitch, matrix.pitch, 1});
}

/* The rows of k or v from the key `first` on. */
static opt_matrix key_rows(const opt_flash_tensor *tensor, const opt_flash_block *block,
                           int64_t first) {
    const int64_t *strides = tensor->strides;
    const int64_t offset =
        block->batch * strides[0] + block->key_head * strides[1] + first * strides[2];
    return (opt_matrix){tdp_offset(tensor->origin, offset * opt_type_bytes(tensor->type)),
                        tensor->type, strides[2], strides[3]};
}

static opt_matrix transposed(opt_matrix matrix) {
    return (opt_matrix){matrix.origin, matrix.type, matrix.column_stride, matrix.row_stride};
}

static void score_keys(opt_multiplier *m, const opt_flash_job *job, const opt_flash_block *block,
                       int64_t tile) {
    const opt_range keys = opt_flash_keys(job->plan, block, tile);
    const opt_flash_workspace at = opt_flash_place_tile(job, m->engine.ctx.core, tile);
    const opt_image q = opt_flash_rows(&job->q, block);
    const opt_matrix k = transposed(key_rows(&job->k, block, keys.start));
    const opt_image scores = as_image(at.scores, block);
    opt_multiply_matrices(m, &q, &k, &scores, job->plan->d, (opt_range){0, keys.count});
}

static void multiply_values(opt_multiplier *m, const opt_flash_job *job,
                            const opt_flash_block *block, int64_t tile) {
    const opt_range keys = opt_flash_keys(job->plan, block, tile);
    const opt_flash_workspace at = opt_flash_place_tile(job, m->engine.ctx.core, tile);
    const opt_image weights = as_image(at.scores, block);
    const opt_matrix v = key_rows(&job->v, block, keys.start);
    const opt_image product = as_image(at.product, block);
    opt_multiply_matrices(m, &weights, &v, &product, keys.count, (opt_range){0, job->plan->d});
}

void opt_flash_matrix_kernel(tdp_core *core, void *context) {
    const opt_flash_job *job = context;
    const opt_flash_plan *plan = job->plan;
    const int lag = plan->halves - 1;
    opt_multiplier m;
    opt_open_multiplier(&m, core, job->tuning, &plan->products, NULL);
    for (int64_t i = core->index; i < opt_flash_blocks(plan) && !tdp_failed(core);
         i += core->count) {
        const opt_flash_block block = opt_flash_find_block(plan, i);
        for (int64_t tile = 0; tile < block.tiles + lag; tile++) {
            if (tile < block.tiles) {
                score_keys(&m, job, &block, tile);
                tdp_signal(core, TDP_FIX, OPT_FLASH_SCORES, "scores stored");
            }
            if (tile >= lag) {
                tdp_await(core, OPT_FLASH_WEIGHTS, "weights stored");
                multiply_values(&m, job, &block, tile - lag);
                tdp_signal(core, TDP_FIX, OPT_FLASH_PRODUCT, "product stored");
            }
        }
    }
    opt_close_multiplier(&m);
}

/* ---- A vector core ---- */

static opt_flash_vector_core open_vector_core(tdp_core *core, const opt_flash_job *job) {
    const opt_conv_plan *products = &job->plan->products;
    const size_t strip = opt_word_bytes(job->plan->strip_words);
    const int64_t rows = opt_ceil_div(products->pixel_blocks.full.range.count, core->subcount);
    opt_flash_vector_core v = {
        .job = job,
        .ctx = {core, &job->tuning->simd, &products->conv, job->tuning->host, products->panel}};
    v.operands = tdp_queue_open(core, TDP_UB, "strip", 2 * strip, 2, TDP_MTE2, TDP_V);
    v.results = tdp_queue_open(core, TDP_UB, "results", strip, 2, TDP_V, TDP_MTE3);
    v.state = tdp_alloc(core, TDP_UB, "state", (size_t)rows * sizeof(opt_query_state));
    return v;
}

/* The matrix core waits for every vector core, even one whose share of the rows is empty. */
void opt_flash_vector_kernel(tdp_core *core, void *context) {
    opt_flash_vector_core v = open_vector_core(core, context);
    const opt_flash_plan *plan = v.job->plan;
    const int lag = plan->halves - 1;
    for (int64_t i = core->index; i < opt_flash_blocks(plan) && !tdp_failed(core);
         i += core->count) {
        v.block = opt_flash_find_block(plan, i);
        v.share =
            opt_share(v.block.heads.count * v.block.queries.count, core->subcount, core->subindex);
        for (int64_t tile = 0; tile < v.block.tiles + lag; tile++) {
            if (tile < v.block.tiles) {
                tdp_await(core, OPT_FLASH_SCORES, "scores stored");
                opt_flash_weigh(&v, tile);
                tdp_signal(core, TDP_MTE3, OPT_FLASH_WEIGHTS, "weights stored");
            }
            if (tile >= lag) {
                tdp_await(core, OPT_FLASH_PRODUCT, "product stored");
                opt_flash_merge(&v, tile - lag);
            }
        }
    }
    tdp_queue_close(core, &v.operands);
    tdp_queue_close(core, &v.results);
}
