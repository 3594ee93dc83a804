/* The calls in which oneDNN 2 and 3 differ. Version 2's descriptors are structures, and version
 * 3's are handles. */
#ifndef TD_FUZZ_TARGETS_ADAPTERS_ONEDNN_API_H
#define TD_FUZZ_TARGETS_ADAPTERS_ONEDNN_API_H

#include <oneapi/dnnl/dnnl.h>
#include <stdbool.h>

/* A norm's scale and shift are its WEIGHTS and BIAS. */
enum { SRC, WEIGHTS, BIAS, DST, OPERAND_COUNT };

typedef enum { CONVOLUTION, MATMUL, SOFTMAX, LAYER_NORM, RMS_NORM } onednn_kind;

typedef struct {
    dnnl_dims_t strides, gaps, pad_begin, pad_end; /* a gap is the dilation minus 1 */
} onednn_window;

/* What a primitive computes, apart from its tensors. Softmax and the norms work on a matrix's rows.
 */
typedef struct {
    onednn_kind kind;
    onednn_window window;
    float epsilon;
    bool has_shift;
} onednn_operation;

static inline unsigned onednn_norm_flags(const onednn_operation *operation) {
    return dnnl_use_scale | (operation->has_shift ? dnnl_use_shift : 0);
}

#if DNNL_VERSION_MAJOR >= 3

typedef const_dnnl_memory_desc_t onednn_desc_ref;

static inline onednn_desc_ref onednn_ref(const dnnl_memory_desc_t *desc) {
    return *desc;
}

/* Without strides, the primitive chooses the format. */
static inline dnnl_status_t onednn_desc_create(dnnl_memory_desc_t *desc, int rank,
                                               const dnnl_dims_t dims, dnnl_data_type_t type,
                                               const dnnl_dim_t *strides) {
    return strides ? dnnl_memory_desc_create_with_strides(desc, rank, dims, type, strides)
                   : dnnl_memory_desc_create_with_tag(desc, rank, dims, type, dnnl_format_tag_any);
}

static inline void onednn_desc_destroy(dnnl_memory_desc_t *desc) {
    dnnl_memory_desc_destroy(*desc);
}

static inline dnnl_status_t onednn_append_sum(dnnl_post_ops_t post_ops) {
    return dnnl_post_ops_append_sum(post_ops, 1, 0, dnnl_data_type_undef);
}

static inline dnnl_status_t onednn_choose(dnnl_primitive_desc_t *chosen, dnnl_engine_t engine,
                                          const onednn_desc_ref descs[OPERAND_COUNT],
                                          const onednn_operation *operation,
                                          const_dnnl_primitive_attr_t attributes) {
    const onednn_window *window = &operation->window;
    unsigned flags = onednn_norm_flags(operation);
    switch (operation->kind) {
    case CONVOLUTION:
        return dnnl_convolution_forward_primitive_desc_create(
            chosen, engine, dnnl_forward_inference, dnnl_convolution_direct, descs[SRC],
            descs[WEIGHTS], descs[BIAS], descs[DST], window->strides, window->gaps,
            window->pad_begin, window->pad_end, attributes);
    case MATMUL:
        return dnnl_matmul_primitive_desc_create(chosen, engine, descs[SRC], descs[WEIGHTS],
                                                 descs[BIAS], descs[DST], attributes);
    case SOFTMAX:
        return dnnl_softmax_forward_primitive_desc_create(chosen, engine, dnnl_forward_inference,
                                                          dnnl_softmax_accurate, descs[SRC],
                                                          descs[DST], 1, attributes);
    case RMS_NORM:
#if DNNL_VERSION_MAJOR > 3 || DNNL_VERSION_MINOR >= 9
        flags |= dnnl_rms_norm;
        break;
#else
        return dnnl_unimplemented;
#endif
    case LAYER_NORM:
        break;
    }
    return dnnl_layer_normalization_forward_primitive_desc_create(
        chosen, engine, dnnl_forward_inference, descs[SRC], descs[DST], NULL, operation->epsilon,
        flags, attributes);
}

#else

typedef const dnnl_memory_desc_t *onednn_desc_ref;

static inline onednn_desc_ref onednn_ref(const dnnl_memory_desc_t *desc) {
    return desc;
}

static inline dnnl_status_t onednn_desc_create(dnnl_memory_desc_t *desc, int rank,
                                               const dnnl_dims_t dims, dnnl_data_type_t type,
                                               const dnnl_dim_t *strides) {
    return strides ? dnnl_memory_desc_init_by_strides(desc, rank, dims, type, strides)
                   : dnnl_memory_desc_init_by_tag(desc, rank, dims, type, dnnl_format_tag_any);
}

static inline void onednn_desc_destroy(dnnl_memory_desc_t *desc) {
    (void)desc;
}

static inline dnnl_status_t onednn_append_sum(dnnl_post_ops_t post_ops) {
    return dnnl_post_ops_append_sum(post_ops, 1);
}

/* Softmax and the norm give their output the strides of their input. */
static inline dnnl_status_t onednn_choose(dnnl_primitive_desc_t *chosen, dnnl_engine_t engine,
                                          const onednn_desc_ref descs[OPERAND_COUNT],
                                          const onednn_operation *operation,
                                          const_dnnl_primitive_attr_t attributes) {
    const onednn_window *window = &operation->window;
    union {
        dnnl_convolution_desc_t convolution;
        dnnl_matmul_desc_t matmul;
        dnnl_softmax_desc_t softmax;
        dnnl_layer_normalization_desc_t norm;
    } desc;
    dnnl_status_t status = dnnl_unimplemented;
    switch (operation->kind) {
    case CONVOLUTION:
        status = dnnl_dilated_convolution_forward_desc_init(
            &desc.convolution, dnnl_forward_inference, dnnl_convolution_direct, descs[SRC],
            descs[WEIGHTS], descs[BIAS], descs[DST], window->strides, window->gaps,
            window->pad_begin, window->pad_end);
        break;
    case MATMUL:
        status = dnnl_matmul_desc_init(&desc.matmul, descs[SRC], descs[WEIGHTS], descs[BIAS],
                                       descs[DST]);
        break;
    case SOFTMAX:
        status =
            dnnl_softmax_forward_desc_init(&desc.softmax, dnnl_forward_inference, descs[SRC], 1);
        break;
    case LAYER_NORM:
        status = dnnl_layer_normalization_forward_desc_init(&desc.norm, dnnl_forward_inference,
                                                            descs[SRC], NULL, operation->epsilon,
                                                            onednn_norm_flags(operation));
        break;
    case RMS_NORM:
        break;
    }
    return status ? status : dnnl_primitive_desc_create(chosen, &desc, attributes, engine, NULL);
}

#endif
#endif
