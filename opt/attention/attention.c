/* attention: its plan, where its data lie, and its entry in the registry. */
#include "opt/attention/attention.h"

#include "opt/operator.h"

enum { BLOCK_ROWS = 264, STRIP_WORDS = 4096 };

/* By default, a block's scores and one packed tile of keys fit a small L2 cache together. Keys that
 * are read in place stay in no cache, so a tile is longer and shares its fixed costs more widely.
 */
typedef struct {
    int64_t keys;
    opt_tile_size host;
} default_tiles;
static const default_tiles packed_tiles = {256, {BLOCK_ROWS, 128, 256}};
static const default_tiles in_place_tiles = {2048, {BLOCK_ROWS, 512, 512}};

static const char *const workspace_forms[] = {"single", "pingpong", NULL};

/* ---- The plan ---- */

/* Whole cache lines, and an odd number of them, so that the rows spread over the cache's sets. */
static int64_t choose_pitch(int64_t words) {
    return (opt_ceil_div(words, OPT_MAX_LANES) | 1) * OPT_MAX_LANES;
}

/* A block has no more rows than UB has state for, and few enough that every core gets one. */
static int64_t choose_block_rows(const td_call *call, opt_tuning *tuning,
                                 const opt_flash_plan *plan) {
    const tdp_chip *chip = tuning->chip;
    const int64_t state_words = 2 * opt_capacity_words(chip, TDP_UB, OPT_FLASH_UB_PARTS);
    const int64_t states = state_words * OPT_WORD_BYTES / (int64_t)sizeof(opt_query_state);
    const int64_t cores_per_head = opt_ceil_div(tuning->cores, plan->batch * plan->heads);
    const int64_t limit =
        opt_min(states * chip->vector_cores, opt_ceil_div(plan->group * plan->m, cores_per_head));
    return opt_min(opt_hint_size(call, tuning, "block_m", BLOCK_ROWS), limit);
}

/* Whether blocks of `rows` read k or v where it lies. */
static bool reads_in_place(const td_call *call, const opt_tuning *tuning, const char *name,
                           int64_t rows) {
    const DLTensor *tensor = td_tensor(call, name);
    const bool transposed = strcmp(name, "k") == 0;
    const opt_matrix layout = {.type = opt_tensor_type(tensor),
                               .row_stride = tensor->strides[transposed ? 3 : 2],
                               .column_stride = tensor->strides[transposed ? 2 : 3]};
    return opt_choose_b_form(tuning, &layout, rows) != OPT_B_PACKED;
}

static td_status prepare(const td_call *call, opt_tuning *tuning, void *state) {
    opt_flash_plan *plan = state;
    plan->batch = td_param(call, "batch", 0);
    plan->heads = td_param(call, "heads", 0);
    plan->group = td_param(call, "group", 0);
    plan->m = td_param(call, "m", 0);
    plan->n = td_param(call, "n", 0);
    plan->d = td_param(call, "d", 0);
    plan->causal = td_param(call, "causal", 0) != 0;

    const int64_t block_rows = choose_block_rows(call, tuning, plan);
    const bool in_place = reads_in_place(call, tuning, "k", block_rows) &&
                          reads_in_place(call, tuning, "v", block_rows);
    const default_tiles tiles = in_place ? in_place_tiles : packed_tiles;
    const int64_t part = opt_capacity_words(tuning->chip, TDP_UB, OPT_FLASH_UB_PARTS);
    plan->strip_words = opt_round_down(opt_min(part, STRIP_WORDS), OPT_MAX_LANES);
    plan->tile_keys = opt_min(opt_hint_size(call, tuning, "tile_keys", tiles.keys),
                              opt_min(plan->n, plan->strip_words));
    plan->score_pitch = choose_pitch(plan->tile_keys);
    plan->output_pitch = choose_pitch(plan->d);

    /* On `host` the cores take turns on one thread, so a second half would only fill the cache. */
    const int form = opt_hint_word(call, tuning, "workspace", workspace_forms);
    plan->halves = form >= 0 ? form + 1 : tuning->host ? 1 : 2;

    /* d and the keys are each K in one product and N in the other. */
    const int64_t longer = opt_max(plan->d, plan->tile_keys);
    const opt_matrices_request request = {.rows = {plan->m, plan->group},
                                          .k = longer,
                                          .n = longer,
                                          .host_tile = tiles.host,
                                          .block_m = block_rows,
                                          .block_n = tiles.host.n};
    opt_plan_matrices(call, tuning, &request, &plan->products);
    return TD_OK;
}

/* ---- Where the data lie ---- */

/* A block in which no query sees a key still takes one, so that its rows of y get written. */
opt_flash_block opt_flash_find_block(const opt_flash_plan *plan, int64_t number) {
    const opt_grid *grid = &plan->products.pixel_blocks;
    const opt_box box = opt_grid_box(grid, number % grid->boxes);
    const int64_t key_head = number / grid->boxes % plan->heads;
    opt_flash_block block = {.batch = number / grid->boxes / plan->heads,
                             .key_head = key_head,
                             .heads = {key_head * plan->group + box.start[3], box.count[3]},
                             .queries = {box.start[2], box.count[2]},
                             .keys = plan->n};
    if (plan->causal) {
        block.keys = opt_max(opt_range_end(block.queries) + plan->n - plan->m, 1);
    }
    block.tiles = opt_ceil_div(block.keys, plan->tile_keys);
    return block;
}

opt_image opt_flash_rows(const opt_flash_tensor *tensor, const opt_flash_block *block) {
    const int64_t *strides = tensor->strides;
    const int64_t first = block->batch * strides[0] + block->heads.start * strides[1] +
                          block->queries.start * strides[2];
    return opt_matrix_image(tdp_offset(tensor->origin, first * opt_type_bytes(tensor->type)),
                            tensor->type, (int64_t[]){block->heads.count, block->queries.count},
                            strides + 1);
}

/* The bytes of `count` matrices, each with the rows of a full block. */
static int64_t matrix_bytes(const opt_flash_plan *plan, int64_t count, int64_t pitch) {
    return count * plan->products.pixel_blocks.full.range.count * pitch * OPT_WORD_BYTES;
}

static opt_flash_matrix place_matrix(const opt_flash_plan *plan, tdp_ptr workspace, int64_t number,
                                     int64_t pitch) {
    return (opt_flash_matrix){tdp_offset(workspace, matrix_bytes(plan, number, pitch)), pitch};
}

opt_flash_workspace opt_flash_place_tile(const opt_flash_job *job, const tdp_core *core,
                                         int64_t tile) {
    const opt_flash_plan *plan = job->plan;
    const int64_t half = (int64_t)core->index * plan->halves + tile % plan->halves;
    return (opt_flash_workspace){place_matrix(plan, job->scores, half, plan->score_pitch),
                                 place_matrix(plan, job->products, half, plan->output_pitch),
                                 place_matrix(plan, job->outputs, core->index, plan->output_pitch)};
}

/* ---- Running ---- */

static void mark_paths(const td_call *call, const opt_tuning *tuning, const opt_flash_plan *plan) {
    const int64_t block_queries = plan->products.pixel_blocks.full.count[2];
    const int64_t block_heads = plan->products.pixel_blocks.full.count[3];
    opt_mark(call, "workspace", workspace_forms[plan->halves - 1]);
    opt_mark_axis(call, "queries", plan->m, plan->m, block_queries);
    opt_mark_axis(call, "keys", plan->n, plan->n, plan->tile_keys);
    const int64_t rows = block_queries * block_heads;
    opt_mark(call, "k", reads_in_place(call, tuning, "k", rows) ? "in_place" : "packed");
    opt_mark(call, "v", reads_in_place(call, tuning, "v", rows) ? "in_place" : "packed");
    opt_mark(call, "d", plan->d > plan->strip_words ? "in_parts" : "whole");
    if (plan->group > 1) {
        opt_mark(call, "group", block_heads < plan->group ? "split" : "whole");
    }
    opt_mark(call, "mask", plan->causal ? "causal" : "none");
    if (opt_flash_find_block(plan, 0).tiles < opt_ceil_div(plan->n, plan->tile_keys)) {
        td_mark_path(call, "tiles_skipped");
    }
    if (plan->causal && plan->m > plan->n) {
        td_mark_path(call, "rows_without_keys");
    }
}

static opt_flash_tensor add_tensor(tdp_machine *machine, const td_call *call, const char *name,
                                   tdp_role role) {
    const DLTensor *tensor = td_tensor(call, name);
    return (opt_flash_tensor){opt_global(machine, call, name, role), opt_tensor_type(tensor),
                              tensor->strides};
}

static void run(const td_call *call, const opt_tuning *tuning, const void *state,
                tdp_machine *machine) {
    const opt_flash_plan *plan = state;
    const int64_t cores = opt_min(tuning->cores, opt_flash_blocks(plan));
    const int64_t halves = cores * plan->halves;
    opt_flash_job job = {.tuning = tuning, .plan = plan};
    job.q = add_tensor(machine, call, "q", TDP_INPUT);
    job.k = add_tensor(machine, call, "k", TDP_INPUT);
    job.v = add_tensor(machine, call, "v", TDP_INPUT);
    job.y = add_tensor(machine, call, "y", TDP_OUTPUT);
    job.scores =
        tdp_workspace(machine, "scores", (size_t)matrix_bytes(plan, halves, plan->score_pitch));
    job.products =
        tdp_workspace(machine, "products", (size_t)matrix_bytes(plan, halves, plan->output_pitch));
    job.outputs =
        tdp_workspace(machine, "outputs", (size_t)matrix_bytes(plan, cores, plan->output_pitch));
    mark_paths(call, tuning, plan);
    tdp_run_mixed_phase(machine, (int)cores, opt_flash_matrix_kernel, opt_flash_vector_kernel,
                        &job);
}

const opt_operator opt_attention = {
    .name = "attention",
    .profile = OPT_MATRICES_PROFILE,
    .hints = OPT_MATRICES_HINTS " tile_keys=1,2,3,4,8,16,100 workspace=single,pingpong,pingpong",
    .paths = "workspace_single workspace_pingpong k_in_place k_packed v_in_place v_packed "
             "queries_tail queries_no_tail queries_one_tile queries_several_tiles "
             "keys_tail keys_no_tail keys_one_tile keys_several_tiles d_whole d_in_parts "
             "group_whole group_split mask_none mask_causal tiles_skipped rows_without_keys",
    .plan_bytes = sizeof(opt_flash_plan),
    .prepare = prepare,
    .run = run,
};
