/* What conv2d, conv3d and deform_conv2d share: the parameters and tensors of a kernel window that
 * slides over grouped channels. x is the input, w the weights and y the output. A tap is one
 * position in the window. */
#ifndef TD_REF_WINDOW_H
#define TD_REF_WINDOW_H

#include "ref/operators.h"

/* Indices into td_shape.value, in the order of TD_WINDOW_PARAMS. An operator's own parameters
 * follow them. */
enum {
    BATCH,
    IN_CHANNELS,
    OUT_CHANNELS,
    GROUPS,
    SIZE,
    KERNEL,
    STRIDE,
    DILATION,
    PAD_BEGIN,
    PAD_END,
    BIAS,
    WINDOW_PARAM_COUNT
};

/* The shared entries of an operator's schema (core/schema.h): its parameters, the quantities
 * derived from them, and the rules that a valid shape obeys. */
/* clang-format off */
#define TD_WINDOW_PARAMS                                                                      \
    {"batch", "images", .role = TD_ROLE_BATCH, .default_value = 1},                                \
    {"in_channels", "channels of x", .role = TD_ROLE_CHANNELS, .default_value = TD_REQUIRED},      \
    {"out_channels", "channels of y", .role = TD_ROLE_CHANNELS, .default_value = TD_REQUIRED},     \
    {"groups", "independent channel groups", .role = TD_ROLE_GROUPS, .default_value = 1},          \
    {"size", "extent of x", .role = TD_ROLE_SIZE, .per_axis = true, .default_value = TD_REQUIRED}, \
    {"kernel", "taps", .role = TD_ROLE_KERNEL, .per_axis = true, .default_value = TD_REQUIRED},    \
    {"stride", "step between windows", .role = TD_ROLE_STRIDE, .per_axis = true,              \
     .default_value = 1},                                                                          \
    {"dilation", "step between taps", .role = TD_ROLE_DILATION, .per_axis = true,             \
     .default_value = 1},                                                                          \
    {"pad_begin", "zeros before x", .role = TD_ROLE_PAD, .per_axis = true},                   \
    {"pad_end", "zeros after x", .role = TD_ROLE_PAD, .per_axis = true},                      \
    {"bias", "add a bias per output channel", .role = TD_ROLE_FLAG}

#define TD_WINDOW_DERIVED                                                                     \
    {"in_per_group", "in_channels / groups", .role = TD_ROLE_CHANNELS,                        \
     .get = td_window_in_per_group, .set = td_window_set_in_per_group},                       \
    {"out_per_group", "out_channels / groups", .role = TD_ROLE_CHANNELS,                      \
     .get = td_window_out_per_group, .set = td_window_set_out_per_group},                     \
    {"out", "(size + pad_begin + pad_end - dilation * (kernel - 1) - 1) / stride + 1",        \
     .role = TD_ROLE_SIZE, .per_axis = true, .get = td_window_out, .set = td_window_set_out}, \
    {"k", "in_per_group * all taps", .role = TD_ROLE_PRODUCT,                                 \
     .get = td_window_k, .set = td_window_set_k},                                             \
    {"pixels", "outputs of one channel of one image", .role = TD_ROLE_PRODUCT,                \
     .get = td_window_pixels, .set = td_window_set_pixels}

#define TD_WINDOW_RULES {TD_RULE_MULTIPLE, IN_CHANNELS, GROUPS}, {TD_RULE_MULTIPLE, OUT_CHANNELS, GROUPS}
/* clang-format on */

/* The getters and setters of TD_WINDOW_DERIVED. */
int64_t td_window_in_per_group(const td_shape *shape, int axis);
int64_t td_window_out_per_group(const td_shape *shape, int axis);
int64_t td_window_out(const td_shape *shape, int axis);
int64_t td_window_k(const td_shape *shape, int axis);
int64_t td_window_pixels(const td_shape *shape, int axis);
void td_window_set_in_per_group(td_shape *shape, int axis, int64_t value);
void td_window_set_out_per_group(td_shape *shape, int axis, int64_t value);
void td_window_set_out(td_shape *shape, int axis, int64_t value);
void td_window_set_k(td_shape *shape, int axis, int64_t value);
void td_window_set_pixels(td_shape *shape, int axis, int64_t value);

/* The product of the kernel's extents. */
int64_t td_window_taps(const td_shape *shape);

/* Adds x, w and bias, and sets the number of terms in the sum for one output element. */
void td_window_add_inputs(const td_shape *shape, td_dtype dtype, td_dtype bias_type,
                          td_operands *operands);

/* Adds a tensor with the shape of y, or marks it absent if `present` is false. */
void td_window_add_like_output(const td_shape *shape, const char *name, td_tensor_role role,
                               td_dtype dtype, bool present, td_operands *operands);

/* One spatial axis of a convolution, as a reference reads it. */
typedef struct {
    int64_t size, kernel, stride, dilation, pad_begin, pad_end, out;
} td_ref_axis;

td_ref_axis td_ref_axis_of(const td_shape *shape, int axis);

/* The input position that tap `tap` of output `at` reads. */
static inline int64_t td_ref_position(const td_ref_axis *axis, int64_t at, int64_t tap) {
    return at * axis->stride - axis->pad_begin + tap * axis->dilation;
}

#endif
