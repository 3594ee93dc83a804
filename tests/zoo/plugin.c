/* The zoo's entry points, which read the faults' names from the variant and run the operator. */
#include <stdlib.h>
#include <time.h>

#include "zoo.h"

const char tilediff_profile[] =
    "op=conv2d,conv3d dtype=f32,f16,bf16,i8 layout=contiguous,channels_last,strided"
    " accumulate=0,1 wide_output=0,1\n"
    "op=deform_conv2d dtype=f32,f16,bf16 layout=contiguous,channels_last,strided"
    " mask_sigmoid=0,1 emit_samples=0,1\n"
    "op=ms_deform_attn dtype=f32,f16,bf16 layout=contiguous,strided softmax=0,1\n"
    "op=reflection_pad3d_grad dtype=f32,f16,bf16 layout=contiguous,channels_last,strided\n"
    "op=matmul,softmax,layer_norm,rms_norm,attention dtype=f32,f16,bf16"
    " layout=contiguous,strided\n";

static const char *const fault_names[] = {
#define FAULT(name) #name,
#include "faults.def"
#undef FAULT
};

/* A fault acts only on the operator whose prefix its name has. */
static const struct {
    const char *name, *prefix;
    td_status (*run)(zoo *z);
} operators[] = {
    {"conv2d", "conv2d_", zoo_conv},
    {"conv3d", "conv3d_", zoo_conv},
    {"deform_conv2d", "deform_", zoo_deform},
    {"ms_deform_attn", "attn_", zoo_attention},
    {"reflection_pad3d_grad", "pad_", zoo_pad},
    {"matmul", "matmul_", zoo_matmul},
    {"softmax", "softmax_", zoo_softmax},
    {"layer_norm", "layer_norm_", zoo_layer_norm},
    {"rms_norm", "rms_norm_", zoo_rms_norm},
    {"attention", "attention_", zoo_flash_attention},
};

bool zoo_unlucky(unsigned period) {
    struct timespec now;
    return timespec_get(&now, TIME_UTC) &&
           ((uint64_t)now.tv_nsec * 0x9e3779b97f4a7c15u >> 40) % period == 0;
}

/* Switches on the faults in `variant`, of the form NAME+NAME+..., that start with `prefix`.
 * Returns false if a name is unknown. */
static bool plant(bool *planted, const char *variant, const char *prefix) {
    while (variant && *variant) {
        size_t length = strcspn(variant, "+");
        int fault = 0;
        while (fault < ZOO_FAULTS &&
               (strncmp(fault_names[fault], variant, length) != 0 || fault_names[fault][length])) {
            fault++;
        }
        if (fault == ZOO_FAULTS) {
            return false;
        }
        planted[fault] = strncmp(variant, prefix, strlen(prefix)) == 0;
        variant += length + (variant[length] == '+');
    }
    return true;
}

td_status tilediff_describe(const td_description *description) {
    bool planted[ZOO_FAULTS];
    if (!plant(planted, description->variant, "")) {
        snprintf(description->message, description->text_size,
                 "\"%s\" names a fault that is not in the zoo", description->variant);
        return TD_FAILED;
    }
    return TD_OK;
}

static zoo_type type_named(const char *name) {
    static const char *const names[] = {"f32", "f16", "bf16", "i8"};
    int type = ZOO_I8;
    while (type > ZOO_F32 && strcmp(names[type], name) != 0) {
        type--;
    }
    return (zoo_type)type;
}

td_status tilediff_run(const td_call *call) {
    zoo z = {.call = call, .type = type_named(call->dtype)};
    z.half = z.type == ZOO_F16 || z.type == ZOO_BF16;
    z.contiguous = strcmp(call->layout, "contiguous") == 0;
    z.channels_last = strcmp(call->layout, "channels_last") == 0;
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
        if (strcmp(call->op, operators[i].name) != 0) {
            continue;
        }
        if (!plant(z.planted, call->variant, operators[i].prefix)) {
            return td_reply(call, TD_FAILED, "the variant names a fault that is not in the zoo");
        }
        td_status status = operators[i].run(&z);
        while (z.buffer_count) {
            free(z.buffers[--z.buffer_count]);
        }
        return status;
    }
    return TD_UNSUPPORTED;
}
