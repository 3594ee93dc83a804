/* An operator of your own: rows are stored into a cache, in place, at the given slots. The whole
 * cache is judged, so a write to any other slot is a failure.
 *
 *     cc -O2 -shared -fPIC -Icore/include docs/examples/cache_update.c -o libcache.so
 *     build/tilediff fuzz --target ./libcache.so --cases 2000
 *
 * With -DFAULTY, the kernel holds a slot in 8 bits. */
#include <tilediff/plugin.h>
#include <tilediff/reference.h>

TD_OPERATOR(cache_update,
            "x[tokens, d], slots[tokens]: i32 in 0..size-1 distinct, cache[size, d] -> cache") {
    int64_t d = td_parameter("d");
    const td_real *x = td_input("x");
    const int64_t *slots = td_integer_input("slots");
    td_real *cache = td_output("cache");
    for (int64_t token = 0; token < td_parameter("tokens"); token++) {
        for (int64_t i = 0; i < d; i++) {
            cache[slots[token] * d + i] = x[token * d + i];
        }
    }
}

const char tilediff_profile[] = "dtype=f32,f16,bf16 layout=contiguous";

td_status tilediff_run(const td_call *call) {
    const DLTensor *x = td_tensor(call, "x");
    const int32_t *slots = td_tensor(call, "slots")->data;
    char *cache = td_tensor(call, "cache")->data;
    int64_t row_bytes = x->shape[1] * x->dtype.bits / 8;
    for (int64_t token = 0; token < x->shape[0]; token++) {
#ifdef FAULTY
        uint8_t slot = (uint8_t)slots[token];
#else
        int32_t slot = slots[token];
#endif
        memcpy(cache + slot * row_bytes, (const char *)x->data + token * row_bytes,
               (size_t)row_bytes);
    }
    return TD_OK;
}
