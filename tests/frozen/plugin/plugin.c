/* A plug-in of the first release, in C and C++. It scales x by w, or tells what it was handed. */
#include <assert.h>
#include <stdlib.h>
#include <tilediff/plugin.h>

#define AT(type, member, offset, bytes)                                                            \
    static_assert(offsetof(type, member) == (offset) && sizeof(((type *)0)->member) == (bytes),    \
                  #type "." #member " moved")

/* NOLINTBEGIN(bugprone-sizeof-expression): the sizes of the pointers are what is meant */
AT(DLTensor, data, 0, 8);
AT(DLTensor, device.device_type, 8, 4);
AT(DLTensor, device.device_id, 12, 4);
AT(DLTensor, ndim, 16, 4);
AT(DLTensor, dtype.code, 20, 1);
AT(DLTensor, dtype.bits, 21, 1);
AT(DLTensor, dtype.lanes, 22, 2);
AT(DLTensor, shape, 24, 8);
AT(DLTensor, strides, 32, 8);
AT(DLTensor, byte_offset, 40, 8);
AT(td_named_tensor, name, 0, 8);
AT(td_named_tensor, tensor, 8, 48);
AT(td_named_tensor, is_output, 56, 4);
AT(td_named_param, name, 0, 8);
AT(td_named_param, values, 8, 8);
AT(td_named_param, count, 16, 4);
AT(td_named_param, is_list, 20, 4);
AT(td_named_hint, name, 0, 8);
AT(td_named_hint, value, 8, 8);
AT(td_call, abi_version, 0, 4);
AT(td_call, size, 4, 4);
AT(td_call, op, 8, 8);
AT(td_call, dtype, 16, 8);
AT(td_call, layout, 24, 8);
AT(td_call, variant, 32, 8);
AT(td_call, threads, 40, 4);
AT(td_call, tensor_count, 44, 4);
AT(td_call, param_count, 48, 4);
AT(td_call, hint_count, 52, 4);
AT(td_call, tensors, 56, 8);
AT(td_call, params, 64, 8);
AT(td_call, hints, 72, 8);
AT(td_call, state, 80, 8);
AT(td_call, message, 88, 8);
AT(td_call, message_size, 96, 8);
AT(td_call, mark_path, 104, 8);
AT(td_call, harness, 112, 8);
AT(td_description, abi_version, 0, 4);
AT(td_description, size, 4, 4);
AT(td_description, variant, 8, 8);
AT(td_description, text_size, 16, 8);
AT(td_description, version, 24, 8);
AT(td_description, profile, 32, 8);
AT(td_description, tuning, 40, 8);
AT(td_description, paths, 48, 8);
AT(td_description, message, 56, 8);
/* NOLINTEND(bugprone-sizeof-expression) */
static_assert(sizeof(td_named_tensor) == 64 && sizeof(td_named_param) == 24 &&
                  sizeof(td_named_hint) == 16,
              "the items of an array cannot grow");
static_assert(TD_OK == 0 && TD_UNSUPPORTED == 1 && TD_FAILED == 2 && TD_HAZARD == 3, "statuses");
static_assert(kDLCPU == 1 && kDLInt == 0 && kDLFloat == 2 && kDLBfloat == 4, "DLPack's codes");

#define POINTWISE                                                                                  \
    "op=conv2d batch=1 in_channels=1 out_channels=1 kernel=1 stride=1 pad_begin=0 pad_end=0 "      \
    "bias=0"

const char tilediff_profile[] = POINTWISE;

static int prepared; /* and not yet released */

td_status tilediff_describe(const td_description *d) {
    if (d->abi_version < TD_ABI_VERSION || d->size < sizeof *d || !strcmp(d->variant, "broken")) {
        snprintf(d->message, d->text_size, "it cannot be used");
        return TD_FAILED;
    }
    if (!strcmp(d->variant, "wide")) {
        snprintf(d->profile, d->text_size, POINTWISE " dtype=f32,f16,bf16,i8 layout=strided");
    }
    snprintf(d->version, d->text_size, "frozen 1");
    snprintf(d->tuning, d->text_size, "op=conv2d unroll=1,2");
    snprintf(d->paths, d->text_size, "op=conv2d plain hinted never");
    return TD_OK;
}

td_status tilediff_prepare(const td_call *call, void **state) {
    *state = &prepared;
    return ++prepared == 1 ? TD_OK : td_reply(call, TD_FAILED, "a release was left out");
}

void tilediff_release(void *state) {
    --*(int *)state;
}

static void tell(const td_call *call, const char *word, const int64_t *numbers, int count) {
    size_t used = strlen(call->message);
    snprintf(call->message + used, call->message_size - used, " %s", word);
    for (int i = 0; i < count; i++) {
        used = strlen(call->message);
        snprintf(call->message + used, call->message_size - used, " %d", (int)numbers[i]);
    }
}

static void tell_tensor(const td_call *call, const td_named_tensor *named) {
    const DLTensor *t = &named->tensor;
    const int64_t type[] = {t->dtype.code, t->dtype.bits, t->dtype.lanes};
    const int64_t place[] = {t->device.device_type, t->device.device_id, (int64_t)t->byte_offset};
    tell(call, named->is_output ? "| out" : "| in", NULL, 0);
    tell(call, named->name, t->shape, t->ndim);
    tell(call, "strides", t->strides, t->ndim);
    tell(call, "type", type, 3);
    tell(call, "place", place, 3);
}

static void tell_all(const td_call *call) {
    const int64_t threads = call->threads;
    const int64_t size[] = {td_param_count(call, "size"), td_find_param(call, "size")->is_list,
                            td_param(call, "size", 0), td_param(call, "size", 1)};
    const int64_t batch[] = {td_param_count(call, "batch"), td_find_param(call, "batch")->is_list};
    const int64_t absent[] = {td_param(call, "size", 2), td_param(call, "none", 0),
                              td_param_count(call, "none"), td_tensor(call, "bias") != NULL,
                              td_hint(call, "none") != NULL};
    const char *texts[] = {call->op, call->dtype, call->layout, call->variant};
    for (int i = 0; i < 4; i++) {
        tell(call, texts[i], NULL, 0);
    }
    tell(call, "threads", &threads, 1);
    tell(call, "size", size, 4);
    tell(call, "batch", batch, 2);
    tell(call, "absent", absent, 5);
    for (int32_t i = 0; i < call->tensor_count; i++) {
        tell_tensor(call, &call->tensors[i]);
    }
}

td_status tilediff_run(const td_call *call) {
    const char *answer = td_hint(call, "answer");
    if (call->abi_version < TD_ABI_VERSION || call->size < sizeof *call ||
        call->state != &prepared) {
        return td_reply(call, TD_FAILED, "the call is not whole");
    }
    if (answer) {
        tell_all(call);
        return (td_status)strtol(answer, NULL, 10);
    }
    td_mark_path(call, td_hint(call, "unroll") ? "hinted" : "plain");
    const float *x = (const float *)td_tensor(call, "x")->data;
    const float *w = (const float *)td_tensor(call, "w")->data;
    float *y = (float *)td_tensor(call, "y")->data;
    for (int64_t i = 0; i < td_param(call, "size", 0) * td_param(call, "size", 1); i++) {
        y[i] = w[0] * x[i];
    }
    return TD_OK;
}
