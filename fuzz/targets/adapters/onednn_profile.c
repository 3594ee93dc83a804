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

/* In oneDNN 2, softmax and the norm give their output the strides of their input. For a far view,
 * that output would be gigabytes of memory. */
#if DNNL_VERSION_MAJOR < 3
#define FAR_ROWS " far_view=0"
#else
#define FAR_ROWS ""
#endif

static const struct {
    onednn_kind kind;
    int rank;
    const char *words;
} primitives[] = {
    {CONVOLUTION, 4, "op=conv2d,conv3d layout=contiguous,channels_last,strided accumulate=0,1"},
    {MATMUL, 3, "op=matmul layout=contiguous,strided"},
    {SOFTMAX, 2, "op=softmax layout=contiguous,strided" FAR_ROWS},
    {LAYER_NORM, 2, "op=layer_norm layout=contiguous,strided" FAR_ROWS},
    {RMS_NORM, 2, "op=rms_norm layout=contiguous,strided"},
};

/* Whether any kernel takes tensors of one element in these types. */
static bool implemented(dnnl_engine_t engine, onednn_kind kind, int rank, dnnl_data_type_t input,
                        dnnl_data_type_t output) {
    const dnnl_dims_t ones = {1, 1, 1, 1};
    const dnnl_dim_t *strides = kind == CONVOLUTION ? NULL : ones;
    const onednn_operation operation = {.kind = kind, .window = {.strides = {1, 1}}};
    dnnl_memory_desc_t in = {0}, out = {0};
    dnnl_primitive_desc_t chosen = NULL;
    if (onednn_desc_create(&in, rank, ones, input, strides) == dnnl_success &&
        onednn_desc_create(&out, rank, ones, output, strides) == dnnl_success) {
        onednn_desc_ref descs[OPERAND_COUNT] = {
            [SRC] = onednn_ref(&in), [WEIGHTS] = onednn_ref(&in), [DST] = onednn_ref(&out)};
        onednn_choose(&chosen, engine, descs, &operation, NULL);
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
    for (size_t p = 0; p < sizeof primitives / sizeof *primitives; p++) {
        onednn_kind kind = primitives[p].kind;
        for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
            if ((kind == CONVOLUTION || types[i].input == types[i].output) &&
                implemented(engine, kind, primitives[p].rank, types[i].input, types[i].output)) {
                size_t used = strlen(description->profile);
                snprintf(description->profile + used, size - used, "%s%s %s", used ? "\n" : "",
                         primitives[p].words, types[i].words);
            }
        }
    }
    dnnl_engine_destroy(engine);
    const dnnl_version_t *version = dnnl_version();
    snprintf(description->version, size, "oneDNN %d.%d.%d, %s", version->major, version->minor,
             version->patch, dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa()));
    snprintf(description->tuning, size,
             "op=conv2d,conv3d reorder=weights,all\nop=matmul reorder=weights,all,none");
    return TD_OK;
}
