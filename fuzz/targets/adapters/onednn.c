/* `--target onednn`: the primitives of oneDNN 2 or 3, on its CPU engine. */
#include <oneapi/dnnl/dnnl_debug.h>
#include <stdbool.h>
#include <stdlib.h>
#include <tilediff/plugin.h>

#include "fuzz/targets/adapters/onednn_api.h"

/* Weak, so that it binds to the OpenMP runtime that oneDNN loads, whichever compiler built us. */
extern void omp_set_num_threads(int count) __attribute__((weak));

/* y0 is the output's initial value, to which an accumulating convolution adds. */
enum { Y0 = OPERAND_COUNT, TENSOR_COUNT };

typedef struct {
    const char *op;
    onednn_kind kind;
    const char *tensors[TENSOR_COUNT];
} binding;

static const binding bindings[] = {{"conv2d", CONVOLUTION, {"x", "w", "bias", "y", "y0"}},
                                   {"conv3d", CONVOLUTION, {"x", "w", "bias", "y", "y0"}},
                                   {"matmul", MATMUL, {"a", "b", "bias", "y"}},
                                   {"softmax", SOFTMAX, {"x", [DST] = "y"}},
                                   {"layer_norm", LAYER_NORM, {"x", "w", "bias", "y"}},
                                   {"rms_norm", RMS_NORM, {"x", "w", [DST] = "y"}}};

/* One tensor as the case gives it, and its copy in the primitive's format if that differs. */
typedef struct {
    dnnl_memory_desc_t given_desc;
    /* The same shape, with the format left to oneDNN. A norm takes dense f32 weights. */
    dnnl_memory_desc_t preferred_desc;
    dnnl_memory_t given, converted; /* `converted` is NULL if no copy is needed */
    dnnl_primitive_t reorder;
} operand;

typedef struct {
    const binding *binding;
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_post_ops_t post_ops;
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t chosen;
    dnnl_primitive_t primitive;
    operand operands[TENSOR_COUNT];
    dnnl_status_t status; /* of the last call to oneDNN */
    const char *step;
} computation;

/* Records the step and its status for the error message. */
static bool ok(computation *c, const char *step, dnnl_status_t status) {
    c->step = step;
    c->status = status;
    return status == dnnl_success;
}

static td_status reply(const td_call *call, const computation *c, td_status status) {
    snprintf(call->message, call->message_size, "oneDNN: %s: %s", c->step,
             dnnl_status2str(c->status));
    return status;
}

static dnnl_data_type_t type_of(DLDataType type) {
    if (type.code == kDLInt) {
        return type.bits == 8 ? dnnl_s8 : dnnl_s32;
    }
    return type.code == kDLBfloat ? dnnl_bf16 : type.bits == 16 ? dnnl_f16 : dnnl_f32;
}

static dnnl_memory_t primitive_memory(const operand *o) {
    return o->converted ? o->converted : o->given;
}

static bool is_norm_weight(const computation *c, int index) {
    return (c->binding->kind == LAYER_NORM || c->binding->kind == RMS_NORM) &&
           (index == WEIGHTS || index == BIAS);
}

/* Describes a tensor to oneDNN without copying it. Groups become an axis in front of the output
 * channels, and a product's bias gets the output's rank. */
static bool wrap_tensor(computation *c, int index, const DLTensor *tensor, int64_t groups) {
    operand *o = &c->operands[index];
    int added = c->binding->kind == MATMUL && index == BIAS ? 2 : groups > 1;
    int rank = tensor->ndim + added;
    dnnl_dims_t dims = {0}, strides = {0};
    for (int i = 0; i < tensor->ndim; i++) {
        dims[i + added] = tensor->shape[i];
        strides[i + added] = tensor->strides[i];
    }
    if (groups > 1) {
        dims[added] /= groups;
    }
    for (int i = 0; i < added; i++) {
        dims[i] = groups > 1 ? groups : 1;
        strides[i] = dims[added] * strides[added];
    }
    dnnl_data_type_t type = type_of(tensor->dtype);
    return ok(c, "strides", onednn_desc_create(&o->given_desc, rank, dims, type, strides)) &&
           ok(c, "shape",
              is_norm_weight(c, index)
                  ? onednn_desc_create(&o->preferred_desc, rank, dims, dnnl_f32, (dnnl_dims_t){1})
                  : onednn_desc_create(&o->preferred_desc, rank, dims, type, NULL)) &&
           ok(c, "memory",
              dnnl_memory_create(&o->given, onednn_ref(&o->given_desc), c->engine, tensor->data));
}

static bool wrap_tensors(computation *c, const td_call *call) {
    for (int i = 0; i < TENSOR_COUNT; i++) {
        const char *name = c->binding->tensors[i];
        const DLTensor *tensor = name ? td_tensor(call, name) : NULL;
        int64_t groups = i == WEIGHTS ? td_param(call, "groups", 0) : 1;
        if (tensor && !wrap_tensor(c, i, tensor, groups)) {
            return false;
        }
    }
    return true;
}

static bool add_sum(computation *c) {
    return ok(c, "post-ops", dnnl_post_ops_create(&c->post_ops)) &&
           ok(c, "sum", onednn_append_sum(c->post_ops)) &&
           ok(c, "attributes", dnnl_primitive_attr_create(&c->attributes)) &&
           ok(c, "attributes", dnnl_primitive_attr_set_post_ops(c->attributes, c->post_ops));
}

/* Has oneDNN choose an implementation. For a convolution or a product it may pick the format of the
 * weights and the bias: with the hint reorder=all that of every tensor, and with reorder=none of
 * none. */
static bool choose_implementation(computation *c, const td_call *call) {
    onednn_operation operation = {.kind = c->binding->kind,
                                  .epsilon = (float)td_real_param(call, "eps"),
                                  .has_shift = c->operands[BIAS].given != NULL};
    bool has_choice = operation.kind == CONVOLUTION || operation.kind == MATMUL;
    const char *hint = has_choice ? td_hint(call, "reorder") : "none";
    bool all = hint && strcmp(hint, "all") == 0, none = hint && strcmp(hint, "none") == 0;
    onednn_desc_ref descs[OPERAND_COUNT];
    for (int i = 0; i < OPERAND_COUNT; i++) {
        const operand *o = &c->operands[i];
        bool any_format = all || (!none && (i == WEIGHTS || i == BIAS));
        descs[i] = o->given ? onednn_ref(any_format ? &o->preferred_desc : &o->given_desc) : NULL;
    }
    onednn_window *window = &operation.window;
    for (int i = 0; i < td_param_count(call, "stride"); i++) {
        window->strides[i] = td_param(call, "stride", i);
        window->gaps[i] = td_param(call, "dilation", i) - 1;
        window->pad_begin[i] = td_param(call, "pad_begin", i);
        window->pad_end[i] = td_param(call, "pad_end", i);
    }
    return (!c->operands[Y0].given || add_sum(c)) &&
           ok(c, call->op, onednn_choose(&c->chosen, c->engine, descs, &operation, c->attributes));
}

static bool plan_reorder(computation *c, operand *o, onednn_desc_ref from, onednn_desc_ref to) {
    dnnl_primitive_desc_t chosen = NULL;
    bool planned =
        ok(c, "reorder",
           dnnl_reorder_primitive_desc_create(&chosen, from, c->engine, to, c->engine, NULL)) &&
        ok(c, "reorder", dnnl_primitive_create(&o->reorder, chosen));
    dnnl_primitive_desc_destroy(chosen);
    return planned;
}

/* Creates a reorder for each tensor that the chosen implementation wants in another format. */
static bool plan_conversions(computation *c) {
    onednn_desc_ref wanted[OPERAND_COUNT] = {
        [SRC] = dnnl_primitive_desc_query_md(c->chosen, dnnl_query_src_md, 0),
        [WEIGHTS] = dnnl_primitive_desc_query_md(c->chosen, dnnl_query_weights_md, 0),
        [BIAS] = dnnl_primitive_desc_query_md(c->chosen, dnnl_query_weights_md, 1),
        [DST] = dnnl_primitive_desc_query_md(c->chosen, dnnl_query_dst_md, 0)};
    for (int i = 0; i < OPERAND_COUNT; i++) {
        operand *o = &c->operands[i];
        onednn_desc_ref given = onednn_ref(&o->given_desc);
        if (is_norm_weight(c, i)) {
            wanted[i] = onednn_ref(&o->preferred_desc);
        }
        if (!o->given || dnnl_memory_desc_equal(given, wanted[i])) {
            continue;
        }
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the library's own constant
        void *allocate = DNNL_MEMORY_ALLOCATE;
        if (!ok(c, "memory", dnnl_memory_create(&o->converted, wanted[i], c->engine, allocate)) ||
            !plan_reorder(c, o, i == DST ? wanted[i] : given, i == DST ? given : wanted[i])) {
            return false;
        }
    }
    operand *y0 = &c->operands[Y0];
    return !y0->given || plan_reorder(c, y0, onednn_ref(&y0->given_desc), wanted[DST]);
}

static bool execute(computation *c, dnnl_primitive_t primitive, int count,
                    const dnnl_exec_arg_t *arguments) {
    return ok(c, "execute", dnnl_primitive_execute(primitive, c->stream, count, arguments)) &&
           ok(c, "wait", dnnl_stream_wait(c->stream));
}

/* Inputs go to the primitive's format, and the output comes from it. The sum post-op adds to what
 * the output holds, so y0 goes there. */
static bool convert(computation *c, int index) {
    const operand *o = &c->operands[index];
    dnnl_memory_t inner = primitive_memory(index == Y0 ? &c->operands[DST] : o);
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, index == DST ? inner : o->given},
                                   {DNNL_ARG_TO, index == DST ? o->given : inner}};
    return !o->reorder || execute(c, o->reorder, 2, arguments);
}

/* oneDNN refuses what it has no kernel for, and views whose elements overlap. */
static td_status build(computation *c, const td_call *call) {
    if (!ok(c, "engine", dnnl_engine_create(&c->engine, dnnl_cpu, 0)) ||
        !ok(c, "stream", dnnl_stream_create(&c->stream, c->engine, dnnl_stream_default_flags))) {
        return TD_FAILED;
    }
    if (!wrap_tensors(c, call)) {
        bool view = strcmp(call->layout, "strided") == 0;
        return view && c->status == dnnl_invalid_arguments ? TD_UNSUPPORTED : TD_FAILED;
    }
    if (!choose_implementation(c, call) || !plan_conversions(c)) {
        return c->status == dnnl_unimplemented ? TD_UNSUPPORTED : TD_FAILED;
    }
    bool built = ok(c, "primitive", dnnl_primitive_create(&c->primitive, c->chosen)) &&
                 convert(c, WEIGHTS) && convert(c, BIAS);
    return built ? TD_OK : TD_FAILED;
}

void tilediff_release(void *state) {
    computation *c = state;
    for (operand *o = c->operands; o < c->operands + TENSOR_COUNT; o++) {
        dnnl_primitive_destroy(o->reorder);
        dnnl_memory_destroy(o->converted);
        dnnl_memory_destroy(o->given);
        onednn_desc_destroy(&o->preferred_desc);
        onednn_desc_destroy(&o->given_desc);
    }
    dnnl_primitive_destroy(c->primitive);
    dnnl_primitive_desc_destroy(c->chosen);
    dnnl_primitive_attr_destroy(c->attributes);
    dnnl_post_ops_destroy(c->post_ops);
    dnnl_stream_destroy(c->stream);
    if (c->engine) {
        dnnl_engine_destroy(c->engine);
    }
    free(c);
}

td_status tilediff_prepare(const td_call *call, void **state) {
    const binding *found = bindings, *end = bindings + sizeof bindings / sizeof *bindings;
    while (found < end && strcmp(found->op, call->op) != 0) {
        found++;
    }
    if (found == end) {
        return td_reply(call, TD_UNSUPPORTED, "oneDNN has no such primitive");
    }
    computation *c = calloc(1, sizeof *c);
    if (!c) {
        return td_reply(call, TD_FAILED, "out of memory");
    }
    c->binding = found;
    if (omp_set_num_threads) {
        omp_set_num_threads(call->threads);
    }
    td_status status = build(c, call);
    if (status == TD_OK) {
        *state = c;
    } else {
        reply(call, c, status);
        tilediff_release(c);
    }
    return status;
}

td_status tilediff_run(const td_call *call) {
    computation *c = call->state;
    bool is_norm = is_norm_weight(c, WEIGHTS);
    const int roles[OPERAND_COUNT] = {[SRC] = DNNL_ARG_SRC,
                                      [WEIGHTS] = is_norm ? DNNL_ARG_SCALE : DNNL_ARG_WEIGHTS,
                                      [BIAS] = is_norm ? DNNL_ARG_SHIFT : DNNL_ARG_BIAS,
                                      [DST] = DNNL_ARG_DST};
    dnnl_exec_arg_t arguments[OPERAND_COUNT];
    int count = 0;
    for (int i = 0; i < OPERAND_COUNT; i++) {
        if (c->operands[i].given) {
            arguments[count++] = (dnnl_exec_arg_t){roles[i], primitive_memory(&c->operands[i])};
        }
    }
    bool done = convert(c, SRC) && convert(c, Y0) && execute(c, c->primitive, count, arguments) &&
                convert(c, DST);
    return done ? TD_OK : reply(call, c, TD_FAILED);
}
