/* The calls in which oneDNN 2 and 3 differ. Version 2's descriptors are structures, and version
 * 3's are handles. */
#ifndef TD_FUZZ_TARGETS_ADAPTERS_ONEDNN_API_H
#define TD_FUZZ_TARGETS_ADAPTERS_ONEDNN_API_H

#include <oneapi/dnnl/dnnl.h>

enum { SRC, WEIGHTS, BIAS, DST, OPERAND_COUNT };

typedef struct {
    dnnl_dims_t strides, gaps, pad_begin, pad_end; /* a gap is the dilation minus 1 */
} onednn_window;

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
                                          const onednn_window *window,
                                          const_dnnl_primitive_attr_t attributes) {
    return dnnl_convolution_forward_primitive_desc_create(
        chosen, engine, dnnl_forward_inference, dnnl_convolution_direct, descs[SRC], descs[WEIGHTS],
        descs[BIAS], descs[DST], window->strides, window->gaps, window->pad_begin, window->pad_end,
        attributes);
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

static inline dnnl_status_t onednn_choose(dnnl_primitive_desc_t *chosen, dnnl_engine_t engine,
                                          const onednn_desc_ref descs[OPERAND_COUNT],
                                          const onednn_window *window,
                                          const_dnnl_primitive_attr_t attributes) {
    dnnl_convolution_desc_t operation;
    dnnl_status_t status = dnnl_dilated_convolution_forward_desc_init(
        &operation, dnnl_forward_inference, dnnl_convolution_direct, descs[SRC], descs[WEIGHTS],
        descs[BIAS], descs[DST], window->strides, window->gaps, window->pad_begin, window->pad_end);
    return status ? status
                  : dnnl_primitive_desc_create(chosen, &operation, attributes, engine, NULL);
}

#endif
#endif
