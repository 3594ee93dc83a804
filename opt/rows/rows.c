/* softmax, layer_norm and rms_norm: their plan and their entries in the registry. */
#include "opt/rows/rows.h"

#include "opt/integer.h"
#include "opt/operator.h"
#include "opt/tensor.h"

/* The elements of a tile on `host`, few enough for a copied tile to stay in cache. */
enum { HOST_TILE = 16384 };

static opt_rows_tensor read_tensor(const td_call *call, const opt_tuning *tuning,
                                   const char *name) {
    const DLTensor *tensor = td_tensor(call, name);
    if (!tensor) {
        return (opt_rows_tensor){0};
    }
    const int64_t column_stride = tensor->strides[tensor->ndim - 1];
    return (opt_rows_tensor){.name = name,
                             .row_stride = tensor->ndim > 1 ? tensor->strides[0] : 0,
                             .column_stride = column_stride,
                             .in_place = tuning->host && column_stride == 1};
}

static int64_t scratch_bytes(const opt_rows_plan *plan) {
    if (!plan->whole) {
        return plan->tile_rows * (int64_t)sizeof(opt_row_statistics);
    }
    return plan->op == OPT_SOFTMAX && plan->type != OPT_F32 ? plan->n * OPT_WORD_BYTES : 0;
}

/* Sets the tile, and returns whether UB holds it. Chunks are whole blocks. */
static bool try_tile(opt_rows_plan *plan, const tdp_chip *chip, int64_t rows, int64_t columns) {
    const int64_t bytes = opt_type_bytes(plan->type);
    const int64_t room = (int64_t)chip->size[TDP_UB];
    const int weights = !!plan->tensors[OPT_ROWS_W].name + !!plan->tensors[OPT_ROWS_BIAS].name;
    plan->tile_rows = rows;
    plan->tile_n = opt_min(opt_round_up(columns, TDP_BLOCK / bytes), plan->n);
    plan->whole = plan->tile_n == plan->n;
    plan->row_bytes = opt_round_up(plan->tile_n * bytes, TDP_BLOCK);
    plan->tile_bytes = opt_size_product(rows, plan->row_bytes);
    if (plan->tile_bytes > room) {
        return false;
    }
    plan->weight_bytes = weights * plan->row_bytes;
    plan->scratch_bytes = scratch_bytes(plan);
    const int64_t queues = 2 * plan->tile_bytes * OPT_ROWS_BUFFERS;
    const int64_t weight_copies = plan->whole ? 1 : OPT_ROWS_BUFFERS;
    const int64_t scratch = opt_round_up(plan->scratch_bytes, TDP_BLOCK);
    return queues + weight_copies * plan->weight_bytes + scratch <= room;
}

/* Halves the tile until it fits. Rows are given up before columns, because rows in chunks are read
 * twice. */
static void choose_tile(const td_call *call, opt_tuning *tuning, opt_rows_plan *plan) {
    int64_t columns = opt_min(opt_hint_size(call, tuning, "tile_n", plan->n), plan->n);
    int64_t share = opt_ceil_div(plan->rows, tuning->cores);
    int64_t default_rows = tuning->host ? opt_ceil_div(HOST_TILE, columns) : share;
    int64_t rows = opt_min(opt_hint_size(call, tuning, "tile_rows", default_rows), share);
    while (!try_tile(plan, tuning->chip, rows, columns)) {
        if (rows > 1) {
            rows = opt_ceil_div(rows, 2);
        } else {
            columns = opt_ceil_div(columns, 2);
        }
    }
}

static td_status prepare(const td_call *call, opt_tuning *tuning, void *state) {
    static const char *const names[OPT_ROWS_TENSORS] = {"x", "w", "bias", "y"};
    const DLTensor *y = td_tensor(call, "y");
    opt_rows_plan *plan = state;
    plan->op = strcmp(call->op, opt_softmax.name) == 0      ? OPT_SOFTMAX
               : strcmp(call->op, opt_layer_norm.name) == 0 ? OPT_LAYER_NORM
                                                            : OPT_RMS_NORM;
    plan->type = opt_tensor_type(y);
    plan->rows = y->shape[0];
    plan->n = y->shape[1];
    plan->eps = (float)td_real_param(call, "eps");
    for (int i = 0; i < OPT_ROWS_TENSORS; i++) {
        plan->tensors[i] = read_tensor(call, tuning, names[i]);
    }
    choose_tile(call, tuning, plan);
    return TD_OK;
}

static void mark_paths(const td_call *call, const opt_rows_plan *plan, int cores) {
    const int64_t share = opt_ceil_div(plan->rows, cores);
    opt_mark_axis(call, "rows", share, share, plan->tile_rows);
    opt_mark_axis(call, "n", plan->n, plan->n, plan->tile_n);
    opt_mark(call, "x", plan->tensors[OPT_ROWS_X].in_place ? "viewed" : "copied");
}

static void run(const td_call *call, const opt_tuning *tuning, const void *state,
                tdp_machine *machine) {
    const opt_rows_plan *plan = state;
    const int cores = (int)opt_min(tuning->cores, plan->rows);
    opt_rows_job job = {.plan = plan, .simd = &tuning->simd};
    for (int i = 0; i < OPT_ROWS_TENSORS; i++) {
        if (plan->tensors[i].name) {
            job.tensors[i] = opt_global(machine, call, plan->tensors[i].name,
                                        i == OPT_ROWS_Y ? TDP_OUTPUT : TDP_INPUT);
        }
    }
    mark_paths(call, plan, cores);
    tdp_run_phase(machine, cores, opt_rows_kernel, &job);
}

static const char profile[] = "dtype=f32,f16,bf16 layout=contiguous,strided broadcast=1";
static const char hints[] = "tile_rows=1,2,3,4,16,256 tile_n=8,16,48,128,1024,65536";
static const char paths[] = "rows_tail rows_no_tail rows_one_tile rows_several_tiles "
                            "n_tail n_no_tail n_one_tile n_several_tiles x_viewed x_copied";

#define ROW_OPERATOR(NAME)                                                                         \
    {                                                                                              \
        .name = (NAME), .profile = profile, .hints = hints, .paths = paths,                        \
        .plan_bytes = sizeof(opt_rows_plan), .prepare = prepare, .run = run                        \
    }

const opt_operator opt_softmax = ROW_OPERATOR("softmax");
const opt_operator opt_layer_norm = ROW_OPERATOR("layer_norm");
const opt_operator opt_rms_norm = ROW_OPERATOR("rms_norm");
