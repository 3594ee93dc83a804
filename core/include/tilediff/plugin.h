/* The interface between tilediff and a kernel under test. SPDX-License-Identifier: Apache-2.0
 *
 * A plug-in is a shared library, in C or C++, that defines tilediff_run and links to nothing of
 * tilediff's:
 *
 *     #include <tilediff/plugin.h>
 *
 *     const char tilediff_profile[] = "op=conv2d dtype=f32 groups=1";
 *
 *     td_status tilediff_run(const td_call *call) {
 *         const DLTensor *x = td_tensor(call, "x");
 *         int64_t stride_w = td_param(call, "stride", 1);
 *         ...
 *         return TD_OK;
 *     }
 *
 *     cc -shared -fPIC mine.c -o libmine.so && tilediff fuzz --target ./libmine.so
 *
 * A plug-in built today loads in every later release: td_call and td_description grow only at their
 * end, and the other structures, which stand in arrays, never change.
 */
#ifndef TILEDIFF_PLUGIN_H
#define TILEDIFF_PLUGIN_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#if defined(__has_include)
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Without DLPack's own header: the few types of its ABI that a plug-in needs. */
#ifndef DLPACK_DLPACK_H_
typedef enum { kDLCPU = 1 } DLDeviceType;
typedef enum { kDLInt = 0, kDLUInt = 1, kDLFloat = 2, kDLBfloat = 4 } DLDataTypeCode;
typedef struct {
    DLDeviceType device_type;
    int32_t device_id;
} DLDevice;
typedef struct {
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
} DLDataType;
typedef struct {
    void *data;
    DLDevice device;
    int32_t ndim;
    DLDataType dtype;
    int64_t *shape;
    int64_t *strides;
    uint64_t byte_offset;
} DLTensor;
#endif

/* DLPack's codes for the types that its older headers lack. */
enum { TD_DL_BOOL = 6, TD_DL_F8E4M3 = 10, TD_DL_F8E5M2 = 12 };

#define TD_ABI_VERSION 1
#define TD_EXPORT __attribute__((visibility("default")))

typedef enum {
    TD_OK = 0,
    TD_UNSUPPORTED = 1, /* the case is counted as declined */
    TD_FAILED = 2,      /* a finding of kind `error` */
    TD_HAZARD = 3       /* a finding of kind `hazard`: the report of a pipeline checker */
} td_status;

/* Strides count elements and are always set. byte_offset is always 0. Data is aligned to its
 * element only, unless the profile says align=BYTES. A tensor that is updated in place is listed
 * once, as an output. */
typedef struct {
    const char *name;
    DLTensor tensor;
    int32_t is_output;
} td_named_tensor;

typedef struct {
    const char *name;
    const int64_t *values;
    int32_t count;
    int32_t is_list;
} td_named_param;

typedef struct {
    const char *name;
    double value;
} td_named_real;

typedef struct {
    const char *name;
    const char *value;
} td_named_hint;

typedef struct td_call {
    uint32_t abi_version;
    uint32_t size; /* of this structure, in the caller's release */
    const char *op;
    const char *dtype;   /* "f32", "f16", "bf16" or "i8" */
    const char *layout;  /* "contiguous", "channels_last", "strided" or "npu" */
    const char *variant; /* what follows the colon in a target such as opt:avx2, else "" */
    int32_t threads;     /* how many the kernel may use */
    int32_t tensor_count;
    int32_t param_count;
    int32_t hint_count;
    const td_named_tensor *tensors;
    const td_named_param *params;
    const td_named_hint *hints; /* the case's `tuning` */
    void *state;                /* what tilediff_prepare made, else NULL */
    char *message;              /* why the call failed or declined; beside TD_OK, a warning */
    size_t message_size;
    /* Use td_mark_path. Not thread-safe; may be NULL. */
    void (*mark_path)(const struct td_call *call, const char *name);
    void *harness;
    int32_t real_count;
    const td_named_real *reals; /* the real parameters; `params` has the integers */
} td_call;

/* What a target can only say at run time. Each text starts empty and has room for text_size
 * bytes. In `tuning` and `paths`, every line whose op=... word matches, or that has none, applies.
 */
typedef struct td_description {
    uint32_t abi_version;
    uint32_t size;
    const char *variant;
    size_t text_size;
    char *version; /* recorded in findings */
    char *profile; /* replaces tilediff_profile */
    char *tuning;  /* lower-case hints to vary: "op=conv2d unroll=1,2,4 split=rows,columns" */
    char *paths;   /* names that td_mark_path can report: "op=conv2d winograd direct k_tail" */
    char *message; /* why the target cannot be used; beside TD_OK, a warning */
} td_description;

/* The cases that the target takes, and how it computes. Optional; see docs/profiles.md. */
TD_EXPORT extern const char tilediff_profile[];

/* Computes every output of one call. */
TD_EXPORT td_status tilediff_run(const td_call *call);

/* Optional: work that a benchmark leaves out, such as packing weights. Each prepare that returns
 * TD_OK is followed by one or more runs on the same tensors, with call->state set, then a release.
 */
TD_EXPORT td_status tilediff_prepare(const td_call *call, void **state);
TD_EXPORT void tilediff_release(void *state);

/* Optional: called once, before any other function. */
TD_EXPORT td_status tilediff_describe(const td_description *description);

/* Names that differ only in letter case are one name. */
static inline int td_same_name(const char *a, const char *b) {
    while (*a && (*a == *b || ((*a ^ *b) == 0x20 && (*a | 0x20) >= 'a' && (*a | 0x20) <= 'z'))) {
        a++;
        b++;
    }
    return *a == *b;
}

/* An input or an output; NULL if the case has none of that name. */
static inline const DLTensor *td_tensor(const td_call *call, const char *name) {
    for (int32_t i = 0; i < call->tensor_count; i++) {
        if (td_same_name(call->tensors[i].name, name)) {
            return &call->tensors[i].tensor;
        }
    }
    return NULL;
}

static inline const td_named_param *td_find_param(const td_call *call, const char *name) {
    for (int32_t i = 0; i < call->param_count; i++) {
        if (td_same_name(call->params[i].name, name)) {
            return &call->params[i];
        }
    }
    return NULL;
}

/* One value of a list, or a scalar at index 0. It is 0 where the operator has no such value. */
static inline int64_t td_param(const td_call *call, const char *name, int64_t index) {
    const td_named_param *param = td_find_param(call, name);
    return param && index >= 0 && index < param->count ? param->values[index] : 0;
}

/* A real parameter, such as eps. It fits f32, and is 0 where the operator has no such one. */
static inline double td_real_param(const td_call *call, const char *name) {
    for (int32_t i = 0; i < call->real_count; i++) {
        if (td_same_name(call->reals[i].name, name)) {
            return call->reals[i].value;
        }
    }
    return 0;
}

/* The length of a list, 1 for a scalar, 0 where the operator has no such parameter. */
static inline int32_t td_param_count(const td_call *call, const char *name) {
    const td_named_param *param = td_find_param(call, name);
    return param ? param->count : 0;
}

/* The value that the case's `tuning` gives a hint; NULL leaves the choice to the kernel. */
static inline const char *td_hint(const td_call *call, const char *name) {
    for (int32_t i = 0; i < call->hint_count; i++) {
        if (strcmp(call->hints[i].name, name) == 0) {
            return call->hints[i].value;
        }
    }
    return NULL;
}

/* Says that this call took a named path, so that a campaign can list those that never ran. A name
 * that the description's `paths` lacks gives a warning. */
static inline void td_mark_path(const td_call *call, const char *name) {
    if (call->mark_path) {
        call->mark_path(call, name);
    }
}

/* A status with its reason: return td_reply(call, TD_FAILED, "out of workspace"); */
static inline td_status td_reply(const td_call *call, td_status status, const char *message) {
    snprintf(call->message, call->message_size, "%s", message);
    return status;
}

#ifdef __cplusplus
}
#endif

#endif
