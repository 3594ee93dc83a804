/* A plug-in that steers oneDNN's i8 convolutions round their halved weights, which would hide any
 * other wrong value. Halving is exact for even weights, so with w = even + odd it computes
 *
 *     y = conv(x, even) + conv(x, 2 odd) / 2.
 *
 * The first call has the case's own x, y, y0 and bias. */
#define tilediff_prepare adapter_prepare
#define tilediff_run adapter_run
#define tilediff_release adapter_release
#include "fuzz/targets/adapters/onednn.c" // NOLINT(bugprone-suspicious-include)
#undef tilediff_run

const char tilediff_profile[] =
    "op=conv2d,conv3d dtype=i8 layout=contiguous,channels_last accumulate=0,1";

static size_t elements(const DLTensor *tensor) {
    size_t count = 1;
    for (int i = 0; i < tensor->ndim; i++) {
        count *= (size_t)tensor->shape[i];
    }
    return count;
}

/* With `sums`, the result goes there, and has no bias or y0. */
static td_status convolve(const td_call *given, int8_t *weights, int32_t *sums) {
    td_named_tensor tensors[TENSOR_COUNT];
    td_call call = *given;
    call.tensors = tensors;
    call.tensor_count = 0;
    for (int i = 0; i < given->tensor_count; i++) {
        td_named_tensor named = given->tensors[i];
        if (strcmp(named.name, "w") == 0) {
            named.tensor.data = weights;
        } else if (sums && named.is_output) {
            named.tensor.data = sums;
        } else if (sums && strcmp(named.name, "x") != 0) {
            continue;
        }
        tensors[call.tensor_count++] = named;
    }
    td_status status = adapter_prepare(&call, &call.state);
    if (status == TD_OK) {
        status = adapter_run(&call);
        adapter_release(call.state);
    }
    return status;
}

td_status tilediff_run(const td_call *call) {
    const DLTensor *w = td_tensor(call, "w"), *y = td_tensor(call, "y");
    size_t weights = elements(w), outputs = elements(y);
    int8_t *even = malloc(weights), *odd = malloc(weights);
    int32_t *sums = calloc(outputs, sizeof *sums);
    td_status status = even && odd && sums ? TD_OK : TD_FAILED;
    for (size_t i = 0; i < weights && status == TD_OK; i++) {
        int8_t weight = ((const int8_t *)w->data)[i];
        even[i] = (int8_t)(weight & ~1);
        odd[i] = (int8_t)(2 * (weight & 1));
    }
    status = status == TD_OK ? convolve(call, even, NULL) : status;
    status = status == TD_OK ? convolve(call, odd, sums) : status;
    for (size_t i = 0; i < outputs && status == TD_OK; i++) {
        ((uint32_t *)y->data)[i] += (uint32_t)(sums[i] / 2);
    }
    free(even);
    free(odd);
    free(sums);
    return status;
}
