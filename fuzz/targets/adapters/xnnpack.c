/* `--target xnnpack`: XNNPACK's convolution operators, in the API of February 2022 or that of
 * November 2024. The build sets TD_XNNPACK_API to the year. */
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <tilediff/plugin.h>
#include <xnnpack.h>

#ifndef TD_XNNPACK_VERSION
#define TD_XNNPACK_VERSION "of unknown version"
#endif

/* A constructor's last arguments: the output's limits, flags, two caches (in the 2024 API only),
 * and the result. */
#if TD_XNNPACK_API == 2022
#define UNCLAMPED(op) -INFINITY, INFINITY, 0, op
#else
#define UNCLAMPED(op) -INFINITY, INFINITY, 0, NULL, NULL, op
#endif

/* The start of each line of the profile (the supported cases; see docs/profiles.md). Every operator
 * may read XNN_EXTRA_BYTES too far, and runs with subnormals turned off. */
#define LINE_PREFIX "op=conv2d overread=16 flush=1 "
#define DEPTHWISE LINE_PREFIX "in_per_group=1 out_per_group=1 dilation=1 "
_Static_assert(XNN_EXTRA_BYTES == 16, "the profile's overread");

static const char nhwc_line[] = LINE_PREFIX "layout=channels_last";
/* NCHW has a sparse pointwise kernel and four depthwise ones, and no general one. */
static const char nchw_lines[] =
    "\n" LINE_PREFIX "kernel=1 stride=1 pad_begin=0 pad_end=0 groups=1\n" DEPTHWISE
    "kernel=3 stride=1 pad_begin=1 pad_end=1\n" DEPTHWISE
    "kernel=3 stride=2 pad_begin=0..1x1 pad_end=1\n" DEPTHWISE
    "kernel=5 stride=1 pad_begin=2 pad_end=2\n" DEPTHWISE
    "kernel=5 stride=2 pad_begin=1..2x2 pad_end=2";
static const char f16_line[] = "\n" LINE_PREFIX "layout=channels_last dtype=f16 math=storage";

typedef struct {
    xnn_operator_t op;
    pthreadpool_t pool; /* NULL runs on the calling thread */
    void *workspace;
} convolution;

static td_status reply(const td_call *call, const char *step, enum xnn_status status) {
    if (status == xnn_status_success) {
        return TD_OK;
    }
    snprintf(call->message, call->message_size, "XNNPACK: %s: xnn_status %d", step, (int)status);
    return TD_FAILED;
}

static bool is_f16(const td_call *call) {
    return strcmp(call->dtype, "f16") == 0;
}

static bool is_nchw(const td_call *call) {
    return strcmp(call->layout, "contiguous") == 0;
}

/* The three constructors differ only in the types of their pointers. */
#define CREATE_ARGUMENTS                                                                           \
    td_param(call, "pad_begin", 0), td_param(call, "pad_end", 1), td_param(call, "pad_end", 0),    \
        td_param(call, "pad_begin", 1), w->shape[2], w->shape[3], td_param(call, "stride", 0),     \
        td_param(call, "stride", 1), td_param(call, "dilation", 0), td_param(call, "dilation", 1), \
        groups, in / groups, out / groups, in, out, w->data, bias ? bias->data : NULL,             \
        UNCLAMPED(&c->op)

static enum xnn_status create(convolution *c, const td_call *call) {
    const DLTensor *w = td_tensor(call, "w"), *bias = td_tensor(call, "bias");
    int64_t groups = td_param(call, "groups", 0);
    int64_t in = td_param(call, "in_channels", 0), out = td_param(call, "out_channels", 0);
    return is_f16(call)    ? xnn_create_convolution2d_nhwc_f16(CREATE_ARGUMENTS)
           : is_nchw(call) ? xnn_create_convolution2d_nchw_f32(CREATE_ARGUMENTS)
                           : xnn_create_convolution2d_nhwc_f32(CREATE_ARGUMENTS);
}

#if TD_XNNPACK_API == 2022
static enum xnn_status set_up(const convolution *c, const td_call *call) {
    const DLTensor *x = td_tensor(call, "x");
    void *y = td_tensor(call, "y")->data;
    size_t n = x->shape[0], h = x->shape[2], w = x->shape[3];
    return is_f16(call)    ? xnn_setup_convolution2d_nhwc_f16(c->op, n, h, w, x->data, y, c->pool)
           : is_nchw(call) ? xnn_setup_convolution2d_nchw_f32(c->op, n, h, w, x->data, y, c->pool)
                           : xnn_setup_convolution2d_nhwc_f32(c->op, n, h, w, x->data, y, c->pool);
}
#else
static enum xnn_status set_up(convolution *c, const td_call *call) {
    const DLTensor *x = td_tensor(call, "x");
    void *y = td_tensor(call, "y")->data;
    size_t n = x->shape[0], h = x->shape[2], w = x->shape[3], size = 0, alignment = 1;
    enum xnn_status status =
        is_f16(call) ? xnn_reshape_convolution2d_nhwc_f16(c->op, n, h, w, &size, &alignment, NULL,
                                                          NULL, c->pool)
        : is_nchw(call) ? xnn_reshape_convolution2d_nchw_f32(c->op, n, h, w, NULL, NULL, c->pool)
                        : xnn_reshape_convolution2d_nhwc_f32(c->op, n, h, w, &size, &alignment,
                                                             NULL, NULL, c->pool);
    if (status != xnn_status_success) {
        return status;
    }
    if (size > 0) {
        c->workspace = aligned_alloc(alignment, (size + XNN_EXTRA_BYTES + alignment - 1) /
                                                    alignment * alignment);
        if (!c->workspace) {
            return xnn_status_out_of_memory;
        }
    }
    return is_f16(call)    ? xnn_setup_convolution2d_nhwc_f16(c->op, c->workspace, x->data, y)
           : is_nchw(call) ? xnn_setup_convolution2d_nchw_f32(c->op, x->data, y)
                           : xnn_setup_convolution2d_nhwc_f32(c->op, c->workspace, x->data, y);
}
#endif

void tilediff_release(void *state) {
    convolution *c = state;
    if (c->op) {
        xnn_delete_operator(c->op);
    }
    pthreadpool_destroy(c->pool);
    free(c->workspace);
    free(c);
}

td_status tilediff_prepare(const td_call *call, void **state) {
    convolution *c = calloc(1, sizeof *c);
    if (!c) {
        return td_reply(call, TD_FAILED, "out of memory");
    }
    c->pool = call->threads > 1 ? pthreadpool_create((size_t)call->threads) : NULL;
    td_status status = reply(call, "create", create(c, call));
    if (status == TD_OK) {
        status = reply(call, "setup", set_up(c, call));
    }
    if (status == TD_OK) {
        *state = c;
    } else {
        tilediff_release(c);
    }
    return status;
}

td_status tilediff_run(const td_call *call) {
    const convolution *c = call->state;
    return reply(call, "run", xnn_run_operator(c->op, c->pool));
}

/* A 1x1 convolution of one channel, to ask whether this build has kernels of some kind. */
#define PROBE_ARGUMENTS 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, &weight, NULL, UNCLAMPED(&op)

static bool runs_f16(void) {
    const uint16_t weight = 0;
    xnn_operator_t op = NULL;
    return xnn_create_convolution2d_nhwc_f16(PROBE_ARGUMENTS) == xnn_status_success &&
           xnn_delete_operator(op) == xnn_status_success;
}

/* Later versions have no NCHW kernels on a CPU with AVX. */
static bool runs_nchw(void) {
    const float weight = 1;
    xnn_operator_t op = NULL;
    return xnn_create_convolution2d_nchw_f32(PROBE_ARGUMENTS) == xnn_status_success &&
           xnn_delete_operator(op) == xnn_status_success;
}

td_status tilediff_describe(const td_description *description) {
    size_t size = description->text_size;
    if (description->variant[0] || xnn_initialize(NULL) != xnn_status_success) {
        snprintf(description->message, size, "%s",
                 description->variant[0] ? "it has no variants" : "XNNPACK cannot use this CPU");
        return TD_FAILED;
    }
    snprintf(description->version, size, "XNNPACK %s", TD_XNNPACK_VERSION);
    snprintf(description->profile, size, "%s%s%s", nhwc_line, runs_nchw() ? nchw_lines : "",
             runs_f16() ? f16_line : "");
    return TD_OK;
}
