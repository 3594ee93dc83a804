/* Operators that use every form of a signature, and kernels with a fault that the variant names. */
#include <string.h>
#include <tilediff/plugin.h>
#include <tilediff/reference.h>

const char tilediff_profile[] = "dtype=f32 layout=contiguous\n";

#define HAS(fault) (call->variant && strstr(call->variant, fault))
#define PARAM(name) td_param(call, name, 0)

static void *data(const td_call *call, const char *name) {
    const DLTensor *tensor = td_tensor(call, name);
    return tensor && tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
}

TD_OPERATOR(pool, "x[rows, n], kernel in 1..n, stride in 1..4, rows in 0.."
                  " -> y[rows, (n - kernel) // stride + 1]") {
    int64_t n = td_parameter("n"), kernel = td_parameter("kernel"), stride = td_parameter("stride");
    int64_t out = (n - kernel) / stride + 1, count = td_parameter("rows") * out;
    const td_real *x = td_input("x");
    td_real *y = td_output("y");
    for (int64_t i = 0; i < count; i++) {
        y[i] = td_sum(x + i / out * n + i % out * stride, kernel);
    }
}

static td_status pool(const td_call *call) {
    int64_t n = PARAM("n"), kernel = PARAM("kernel"), stride = PARAM("stride");
    int64_t out = (n - kernel) / stride + 1;
    const float *x = data(call, "x");
    float *y = data(call, "y");
    if (HAS("empty") && PARAM("rows") == 0) {
        return td_reply(call, TD_FAILED, "no rows");
    }
    for (int64_t i = 0; i < PARAM("rows") * out; i++) {
        y[i] = 0;
        for (int64_t j = 0; j < (HAS("window") && kernel > 6 ? 6 : kernel); j++) {
            y[i] += x[i / out * n + i % out * (HAS("stride") && stride == 3 ? 2 : stride) + j];
        }
    }
    return HAS("always") ? td_reply(call, TD_FAILED, "no device") : TD_OK;
}

TD_OPERATOR(dequantise, "x[rows, n]: i8, zero in -128..127, gain in 0.001..0.9,"
                        " scale[n] in 0.5..4.0, bias?[n] -> y[rows, n]") {
    int64_t n = td_parameter("n"), count = td_parameter("rows") * n, zero = td_parameter("zero");
    const int64_t *x = td_integer_input("x");
    const td_real *scale = td_input("scale"), *bias = td_input("bias");
    td_real *y = td_output("y"), gain = td_real_parameter("gain");
    for (int64_t i = 0; i < count; i++) {
        y[i] = td_mul(td_mul(td_integer(x[i] - zero), scale[i % n]), gain);
        y[i] = bias ? td_add(y[i], bias[i % n]) : y[i];
    }
}

static td_status dequantise(const td_call *call) {
    int64_t n = PARAM("n"), zero = PARAM("zero");
    const int8_t *x = data(call, "x");
    const float *scale = data(call, "scale"), *bias = data(call, "bias");
    float *y = data(call, "y"), gain = (float)td_real_param(call, "gain");
    zero = HAS("negative") && zero < -20 ? 0 : zero;
    gain = HAS("gain") && gain > 0.25f && gain < 0.35f ? 0.1f : gain;
    for (int64_t i = 0; i < PARAM("rows") * n; i++) {
        y[i] = (float)(x[i] - zero) * scale[HAS("per_tensor") ? 0 : i % n] * gain;
        y[i] += bias && !(HAS("late_bias") && i % n >= 128) ? bias[i % n] : 0;
    }
    return TD_OK;
}

TD_OPERATOR(update, "x[tokens, d], slots[tokens]: i32 in 0..size-1 distinct, cache[size, d]"
                    " -> cache") {
    int64_t d = td_parameter("d"), count = td_parameter("tokens") * d;
    const int64_t *slots = td_integer_input("slots");
    const td_real *x = td_input("x");
    td_real *cache = td_output("cache");
    for (int64_t i = 0; i < count; i++) {
        cache[slots[i / d] * d + i % d] = x[i];
    }
}

static td_status update(const td_call *call) {
    int64_t d = PARAM("d");
    const int32_t *slots = data(call, "slots");
    const float *x = data(call, "x");
    float *cache = data(call, "cache");
    for (int64_t i = 0; i < PARAM("tokens") * d; i++) {
        if (!(HAS("descending") && i / d > 1 && slots[i / d] < slots[i / d - 1])) {
            cache[slots[i / d] * d + i % d] = x[i];
        }
    }
    return TD_OK;
}

TD_OPERATOR(segments, "x[total], starts[count + 1]: i32 in 0..total offsets"
                      " -> sums[count], lengths[count]: i32") {
    const int64_t *starts = td_integer_input("starts");
    const td_real *x = td_input("x");
    td_real *sums = td_output("sums"), *lengths = td_output("lengths");
    for (int64_t s = 0, count = td_parameter("count"); s < count; s++) {
        sums[s] = td_sum(x + starts[s], starts[s + 1] - starts[s]);
        lengths[s] = td_integer(starts[s + 1] - starts[s]);
    }
}

static td_status segments(const td_call *call) {
    const int32_t *starts = data(call, "starts");
    const float *x = data(call, "x");
    float *sums = data(call, "sums");
    int32_t *lengths = data(call, "lengths");
    for (int64_t s = 0; s < PARAM("count"); s++) {
        int32_t length = starts[s + 1] - starts[s];
        sums[s] = HAS("stale") && length == 0 && s > 0 ? sums[s - 1] : 0;
        for (int32_t i = starts[s]; i < starts[s + 1]; i++) {
            sums[s] += x[i];
        }
        sums[s] *= HAS("doubled") && PARAM("total") > 8 && PARAM("total") % 2 ? 2 : 1;
        lengths[s] = HAS("capped") && length > 8 ? 8 : length;
    }
    return TD_OK;
}

td_status tilediff_run(const td_call *call) {
    return strcmp(call->op, "pool") == 0         ? pool(call)
           : strcmp(call->op, "dequantise") == 0 ? dequantise(call)
           : strcmp(call->op, "update") == 0     ? update(call)
                                                 : segments(call);
}
