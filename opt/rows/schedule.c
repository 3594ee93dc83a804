/* The pipeline program of softmax, layer_norm and rms_norm. Rows that fit UB pass through it once,
 * several to a tile. Time runs to the right:
 *
 *     MTE2   w, bias, x 0 ─┬ x 1 ─────────┬ x 2 ─────────┐
 *     V                    └ normalise 0 ─┼ normalise 1 ─┼ normalise 2 ─┐
 *     MTE3                                └ y 0          └ y 1          └ y 2
 *
 * Longer rows are cut into chunks, which pass through twice:
 *
 *     MTE2   x 0 ─┬ x 1 ───────┬ w, bias, x 0 ─┬ w, bias, x 1 ─┐
 *     V           └ measure 0 ─┴ measure 1     └ scale 0 ──────┼ scale 1 ─┐
 *     MTE3                                                     └ y 0      └ y 1
 *
 * w and bias are loaded ahead of a tile of x, so its event covers them too. */
#include "opt/integer.h"
#include "opt/rows/rows.h"
#include "opt/tensor.h"

typedef struct {
    tdp_core *core;
    const opt_rows_job *job;
    const opt_rows_plan *plan;
    tdp_queue inputs, outputs;
    tdp_ptr scratch;
    /* The current tile, and where each tensor's part of it is in UB. */
    opt_range rows, columns;
    tdp_ptr buffers[OPT_ROWS_TENSORS];
} pipeline;

/* ---- Instructions ---- */

/* One tensor's part of the current tile. */
typedef struct {
    tdp_ptr global, buffer;
    opt_move move;
    bool in_place;
} operand;

static operand operand_of(const pipeline *p, int which) {
    const opt_rows_plan *plan = p->plan;
    const opt_rows_tensor *tensor = &plan->tensors[which];
    const int64_t bytes = opt_type_bytes(plan->type);
    const int64_t rows = which == OPT_ROWS_X || which == OPT_ROWS_Y ? p->rows.count : 1;
    int64_t first = p->rows.start * tensor->row_stride + p->columns.start * tensor->column_stride;
    return (operand){.global = tdp_offset(p->job->tensors[which], first * bytes),
                     .buffer = p->buffers[which],
                     .move = {plan->type, rows, p->columns.count, tensor->row_stride,
                              tensor->column_stride, plan->row_bytes / bytes},
                     .in_place = tensor->in_place};
}

static tdp_region global_region(const operand *o) {
    return opt_move_region(o->global, &o->move);
}

static tdp_region buffer_region(const operand *o) {
    const int64_t bytes = opt_type_bytes(o->move.type);
    return tdp_rows(o->buffer, (size_t)(o->move.count * bytes), (size_t)o->move.rows,
                    o->move.buffer_row_stride * bytes);
}

/* MTE2 */
static void load(const pipeline *p, int which, tdp_site site) {
    const operand o = operand_of(p, which);
    if (tdp_declare(p->core, TDP_MTE2, "load", site)) {
        tdp_reads(p->core, global_region(&o));
        if (!opt_admit_write(p->core, buffer_region(&o))) {
            return;
        }
    }
    if (!o.in_place) {
        opt_copy_to_buffer(p->job->simd, o.buffer.data, o.global.data, &o.move);
    }
}

/* MTE3 */
static void store(const pipeline *p, tdp_site site) {
    const operand o = operand_of(p, OPT_ROWS_Y);
    if (tdp_declare(p->core, TDP_MTE3, "store y", site)) {
        tdp_aligned(p->core, buffer_region(&o));
        tdp_reads(p->core, buffer_region(&o));
        tdp_writes(p->core, global_region(&o));
        if (!tdp_admit(p->core)) {
            return;
        }
    }
    if (!o.in_place) {
        opt_copy_to_tensor(p->job->simd, o.global.data, o.buffer.data, &o.move);
    }
}

static bool step_uses(const pipeline *p, opt_rows_step step, int which) {
    return p->plan->tensors[which].name && (step != OPT_ROWS_MEASURE || which == OPT_ROWS_X);
}

static void declare_operand(const pipeline *p, int which, void (*access)(tdp_core *, tdp_region)) {
    const operand o = operand_of(p, which);
    tdp_aligned(p->core, buffer_region(&o));
    access(p->core, buffer_region(&o));
    if (o.in_place) {
        access(p->core, global_region(&o));
    }
}

static void declare_step(const pipeline *p, opt_rows_step step) {
    const tdp_region statistics =
        tdp_bytes(p->scratch, (size_t)p->rows.count * sizeof(opt_row_statistics));
    for (int which = 0; which < OPT_ROWS_Y; which++) {
        if (step_uses(p, step, which)) {
            declare_operand(p, which, tdp_reads);
        }
    }
    if (step == OPT_ROWS_SCALE || p->columns.start > 0) {
        tdp_reads(p->core, statistics);
    }
    if (step == OPT_ROWS_MEASURE) {
        tdp_writes(p->core, statistics);
        return;
    }
    declare_operand(p, OPT_ROWS_Y, tdp_writes);
    if (step == OPT_ROWS_WHOLE && p->plan->scratch_bytes > 0) {
        tdp_writes(p->core, opt_words(p->scratch, p->columns.count));
    }
}

/* V */
static void compute(const pipeline *p, opt_rows_step step, tdp_site site) {
    static const char *const names[] = {"normalise", "measure", "scale"};
    if (tdp_declare(p->core, TDP_V, names[step], site)) {
        declare_step(p, step);
        if (!tdp_admit(p->core)) {
            return;
        }
    }
    const opt_rows_plan *plan = p->plan;
    char *data[OPT_ROWS_TENSORS] = {0};
    int64_t strides[OPT_ROWS_TENSORS] = {0};
    for (int which = 0; which < OPT_ROWS_TENSORS; which++) {
        if (step_uses(p, step, which)) {
            const operand o = operand_of(p, which);
            data[which] = o.in_place ? o.global.data : o.buffer.data;
            strides[which] = o.in_place ? o.move.tensor_row_stride * opt_type_bytes(plan->type)
                                        : plan->row_bytes;
        }
    }
    p->job->simd->normalise_rows(
        &(opt_rows_args){.op = plan->op,
                         .step = step,
                         .type = plan->type,
                         .rows = p->rows.count,
                         .count = p->columns.count,
                         .first = p->columns.start,
                         .n = plan->n,
                         .eps = plan->eps,
                         .x = data[OPT_ROWS_X],
                         .w = data[OPT_ROWS_W],
                         .bias = data[OPT_ROWS_BIAS],
                         .y = data[OPT_ROWS_Y],
                         .x_stride = strides[OPT_ROWS_X],
                         .y_stride = strides[OPT_ROWS_Y],
                         .statistics = plan->whole ? NULL : p->scratch.data,
                         .exponentials = plan->whole ? p->scratch.data : NULL});
}

/* ---- The schedule ---- */

static void load_weights(pipeline *p, tdp_ptr buffer) {
    for (int which = OPT_ROWS_W; which <= OPT_ROWS_BIAS && p->plan->tensors[which].name; which++) {
        p->buffers[which] = tdp_offset(buffer, (which - OPT_ROWS_W) * p->plan->row_bytes);
        load(p, which, TDP_HERE);
    }
}

static void run_tile(pipeline *p, opt_rows_step step) {
    tdp_core *core = p->core;
    p->buffers[OPT_ROWS_X] = tdp_queue_alloc(core, &p->inputs);
    if (step == OPT_ROWS_SCALE) {
        load_weights(p, tdp_offset(p->buffers[OPT_ROWS_X], p->plan->tile_bytes));
    }
    load(p, OPT_ROWS_X, TDP_HERE);
    tdp_enqueue(core, &p->inputs);

    tdp_dequeue(core, &p->inputs);
    if (step != OPT_ROWS_MEASURE) {
        p->buffers[OPT_ROWS_Y] = tdp_queue_alloc(core, &p->outputs);
    }
    /* Every step writes the scratch buffer, if there is one, except that scaling only reads it. */
    if (p->plan->scratch_bytes > 0 && (step != OPT_ROWS_SCALE || p->columns.start == 0)) {
        tdp_barrier(core, TDP_V);
    }
    compute(p, step, TDP_HERE);
    tdp_queue_free(core, &p->inputs);

    if (step != OPT_ROWS_MEASURE) {
        tdp_enqueue(core, &p->outputs);
        tdp_dequeue(core, &p->outputs);
        store(p, TDP_HERE);
        tdp_queue_free(core, &p->outputs);
    }
}

static void run_pass(pipeline *p, opt_rows_step step) {
    for (int64_t column = 0; column < p->plan->n; column += p->plan->tile_n) {
        p->columns = opt_tile_at(column, p->plan->tile_n, p->plan->n);
        run_tile(p, step);
    }
}

void opt_rows_kernel(tdp_core *core, void *context) {
    const opt_rows_job *job = context;
    const opt_rows_plan *plan = job->plan;
    pipeline p = {.core = core, .job = job, .plan = plan, .columns = {0, plan->tile_n}};
    const int64_t input_bytes = plan->tile_bytes + (plan->whole ? 0 : plan->weight_bytes);
    p.inputs = tdp_queue_open(core, TDP_UB, "x tile", (size_t)input_bytes, OPT_ROWS_BUFFERS,
                              TDP_MTE2, TDP_V);
    p.outputs = tdp_queue_open(core, TDP_UB, "y tile", (size_t)plan->tile_bytes, OPT_ROWS_BUFFERS,
                               TDP_V, TDP_MTE3);
    if (plan->scratch_bytes > 0) {
        p.scratch = tdp_alloc(core, TDP_UB, plan->whole ? "exponentials" : "statistics",
                              (size_t)plan->scratch_bytes);
    }
    if (plan->whole && plan->weight_bytes > 0) {
        load_weights(&p, tdp_alloc(core, TDP_UB, "w and bias", (size_t)plan->weight_bytes));
    }

    const opt_range share = opt_share(plan->rows, core->count, core->index);
    const int64_t end = opt_range_end(share);
    for (int64_t row = share.start; row < end && !tdp_failed(core); row += plan->tile_rows) {
        p.rows = opt_tile_at(row, plan->tile_rows, end);
        if (plan->whole) {
            run_pass(&p, OPT_ROWS_WHOLE);
        } else {
            run_pass(&p, OPT_ROWS_MEASURE);
            run_pass(&p, OPT_ROWS_SCALE);
        }
    }
    tdp_queue_close(core, &p.inputs);
    tdp_queue_close(core, &p.outputs);
}
