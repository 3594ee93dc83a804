/* The profile of `--target onednn`: the cases that it supports (see docs/profiles.md). Its types
 * depend on the CPU and on ONEDNN_MAX_CPU_ISA. */
#include <oneapi/dnnl/dnnl_debug.h>
#include <stdbool.h>
#include <tilediff/plugin.h>

#include "fuzz/targets/adapters/onednn_api.h"

static const struct {
    const char *words;
    dnnl_data_type_t input, output;
} types[] = {
    {"dtype=f32", dnnl_f32, dnnl_f32},
    {"dtype=i8", dnnl_s8, dnnl_s32},
    {"dtype=f16", dnnl_f16, dnnl_f16},
    {"dtype=f16 wide_output=1", dnnl_f16, dnnl_f32},
    {"dtype=bf16 flush=1", dnnl_bf16, dnnl_bf16},
    {"dtype=bf16 flush=1 wide_output=1", dnnl_bf16, dnnl_f32},
};

/* Whether any kernel takes a convolution of one element in these types. */
static bool implemented(dnnl_engine_t engine, dnnl_data_type_t input, dnnl_data_type_t output) {
    const dnnl_dims_t ones = {1, 1, 1, 1};
    const onednn_window window = {.strides = {1, 1}};
    dnnl_memory_desc_t in = {0}, out = {0};
    dnnl_primitive_desc_t chosen = NULL;
    if (onednn_desc_create(&in, 4, ones, input, NULL) == dnnl_success &&
        onednn_desc_create(&out, 4, ones, output, NULL) == dnnl_success) {
        onednn_desc_ref descs[OPERAND_COUNT] = {
            [SRC] = onednn_ref(&in), [WEIGHTS] = onednn_ref(&in), [DST] = onednn_ref(&out)};
        onednn_choose(&chosen, engine, descs, &window, NULL);
    }
    bool found = chosen != NULL;
    dnnl_primitive_desc_destroy(chosen);
    onednn_desc_destroy(&in);
    onednn_desc_destroy(&out);
    return found;
}

td_status tilediff_describe(const td_description *description) {
    size_t size = description->text_size;
    dnnl_engine_t engine;
    if (description->variant[0]) {
        snprintf(description->message, size, "it has no variants; set ONEDNN_MAX_CPU_ISA instead");
        return TD_FAILED;
    }
    if (dnnl_engine_create(&engine, dnnl_cpu, 0) != dnnl_success) {
        snprintf(description->message, size, "this oneDNN has no CPU engine");
        return TD_FAILED;
    }
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (implemented(engine, types[i].input, types[i].output)) {
            size_t used = strlen(description->profile);
            snprintf(description->profile + used, size - used,
                     "%sop=conv2d,conv3d %s layout=contiguous,channels_last,strided accumulate=0,1",
                     used ? "\n" : "", types[i].words);
        }
    }
    dnnl_engine_destroy(engine);
    const dnnl_version_t *version = dnnl_version();
    snprintf(description->version, size, "oneDNN %d.%d.%d, %s", version->major, version->minor,
             version->patch, dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa()));
    snprintf(description->tuning, size, "reorder=weights,all");
    return TD_OK;
}
