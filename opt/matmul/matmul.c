/* matmul: its blocks and its entry in the registry. The matrix cores share the blocks of y, and
 * opt/conv/matrices.h computes each. */
#include "opt/conv/matrices.h"
#include "opt/operator.h"

/* On `host`, a packed tile of B stays in a small L2 cache while tiles of A pass by. It is as deep
 * as it may be, since each tile along K reads and writes the sums again. */
enum { PACKED_WORDS = 72 * 1024, PACKED_K = 768, TILE_ROWS = 48 };
enum { BLOCK_ROWS = 1024, BLOCK_COLUMNS = 512 };

typedef struct {
    const opt_tuning *tuning;
    const opt_conv_plan *plan;
    DLTensor a, b, y;
    tdp_ptr a_origin, b_origin, y_origin;
    opt_image bias;
    int64_t blocks; /* of the whole batch */
} matmul_job;

static opt_image rows_of(const DLTensor *tensor, tdp_ptr origin, int64_t batch, opt_range rows) {
    const opt_type type = opt_tensor_type(tensor);
    const int64_t first = batch * tensor->strides[0] + rows.start * tensor->strides[1];
    return opt_matrix_image(tdp_offset(origin, first * opt_type_bytes(type)), type,
                            (int64_t[]){1, rows.count}, tensor->strides);
}

static opt_matrix b_of(const matmul_job *job, int64_t batch) {
    const opt_type type = opt_tensor_type(&job->b);
    const int64_t *strides = job->b.strides;
    return (opt_matrix){tdp_offset(job->b_origin, batch * strides[0] * opt_type_bytes(type)), type,
                        strides[1], strides[2]};
}

static void kernel(tdp_core *core, void *context) {
    const matmul_job *job = context;
    const opt_conv_plan *plan = job->plan;
    const int64_t per_product = opt_count_blocks(plan);
    const opt_range share = opt_share(job->blocks, core->count, core->index);
    opt_multiplier multiplier;
    opt_open_multiplier(&multiplier, core, job->tuning, plan, &job->bias);
    for (int64_t i = share.start; i < opt_range_end(share) && !tdp_failed(core); i++) {
        const int64_t batch = i / per_product;
        const opt_block block = opt_find_block(plan, i % per_product);
        const opt_image a = rows_of(&job->a, job->a_origin, batch, block.pixels.range);
        const opt_image y = rows_of(&job->y, job->y_origin, batch, block.pixels.range);
        const opt_matrix b = b_of(job, batch);
        opt_multiply_matrices(&multiplier, &a, &b, &y, plan->conv.k, block.channels);
    }
    opt_close_multiplier(&multiplier);
}

/* The size of the fewest equal parts of `total` that are at most `limit` each, and whose number is
 * a multiple of `cores`. */
static int64_t even_part(int64_t total, int64_t limit, int64_t cores) {
    return opt_ceil_div(total, opt_round_up(opt_ceil_div(total, limit), cores));
}

/* A tile that is read in place is long on B's contiguous axis, so memory is read in long runs. */
static opt_tile_size choose_host_tile(opt_b_form form, int64_t k) {
    if (form == OPT_B_BY_ROWS) {
        return (opt_tile_size){TILE_ROWS, 4096, 32};
    }
    if (form == OPT_B_BY_COLUMNS) {
        return (opt_tile_size){TILE_ROWS, 512, OPT_MAX_TILE_K};
    }
    const int64_t depth = even_part(k, PACKED_K, 1);
    return (opt_tile_size){TILE_ROWS, opt_min(PACKED_WORDS / depth, BLOCK_COLUMNS), depth};
}

/* Where the batch is too small to occupy the cores, they split the longer of m and n. */
static td_status prepare(const td_call *call, opt_tuning *tuning, void *plan) {
    const int64_t m = td_param(call, "m", 0), k = td_param(call, "k", 0),
                  n = td_param(call, "n", 0);
    const int64_t cores = opt_ceil_div(tuning->cores, td_param(call, "batch", 0));
    const int64_t block_m = opt_hint_size(call, tuning, "block_m", BLOCK_ROWS);
    const int64_t block_rows = even_part(m, block_m, m > n ? cores : 1);
    const DLTensor *b = td_tensor(call, "b");
    const opt_matrix layout = {
        .type = opt_tensor_type(b), .row_stride = b->strides[1], .column_stride = b->strides[2]};
    const opt_tile_size host_tile =
        choose_host_tile(opt_choose_b_form(tuning, &layout, block_rows), k);
    const int64_t block_n = tuning->host ? host_tile.n : BLOCK_COLUMNS;
    opt_matrices_request request = {.rows = {1, m},
                                    .k = k,
                                    .n = n,
                                    .bias = td_tensor(call, "bias") != NULL,
                                    .host_tile = host_tile,
                                    .block_m = block_rows,
                                    .block_n = even_part(n, block_n, m > n ? 1 : cores)};
    request.host_tile.n = request.block_n;
    opt_fit_lanes(tuning, n, &tuning->simd);
    opt_plan_matrices(call, tuning, &request, plan);
    return TD_OK;
}

static void mark_paths(const td_call *call, const matmul_job *job) {
    const opt_conv_plan *plan = job->plan;
    const opt_matrix b = b_of(job, 0);
    const opt_b_form form = opt_choose_b_form(job->tuning, &b, plan->pixel_blocks.full.range.count);
    opt_mark_tiles(call, plan);
    opt_mark(call, "b", opt_b_forms[form]);
    opt_mark(call, "blocks", opt_count_blocks(plan) > 1 ? "several" : "one");
}

static void run(const td_call *call, const opt_tuning *tuning, const void *plan,
                tdp_machine *machine) {
    matmul_job job = {.tuning = tuning,
                      .plan = plan,
                      .a = *td_tensor(call, "a"),
                      .b = *td_tensor(call, "b"),
                      .y = *td_tensor(call, "y"),
                      .blocks = td_param(call, "batch", 0) * opt_count_blocks(plan)};
    job.a_origin = opt_global(machine, call, "a", TDP_INPUT);
    job.b_origin = opt_global(machine, call, "b", TDP_INPUT);
    job.y_origin = opt_global(machine, call, "y", TDP_OUTPUT);
    if (job.plan->conv.bias) {
        job.bias =
            opt_bias_image(td_tensor(call, "bias"), opt_global(machine, call, "bias", TDP_INPUT));
    }
    mark_paths(call, &job);
    tdp_run_phase(machine, (int)opt_min(tuning->cores, job.blocks), kernel, &job);
}

const opt_operator opt_matmul = {
    .name = "matmul",
    .profile = OPT_MATRICES_PROFILE,
    .hints = OPT_MATRICES_HINTS,
    .paths =
        OPT_TILE_PATHS " lanes_narrowed b_packed b_by_rows b_by_columns blocks_one blocks_several",
    .plan_bytes = sizeof(opt_conv_plan),
    .prepare = prepare,
    .run = run,
};
