"""Names that a module's author may write in place of ours: other libraries', and misspellings."""
from __future__ import annotations

from collections.abc import Collection

# (their names, ours, how to convert). A row holds for the operators that have all of ours.
# The names are those of PyTorch, torchvision, mmcv, ONNX, TensorFlow, Keras, JAX and Triton.
ARGUMENTS = [
    ("input inputs inp data image images src lhs x_ptr input_ptr", "x", ""),
    ("weight weights filter filters rhs w_ptr weight_ptr", "w", ""),
    ("b biases bias_ptr", "bias", ""),
    ("use_bias has_bias with_bias", "bias", "it is None in a case without one"),
    ("strides window_strides", "stride", ""),
    ("stride_d stride_h stride_w", "stride", "it is a tuple, with the width last"),
    ("dilations dilation_rate rhs_dilation dilate rate rates", "dilation", ""),
    ("dilation_d dilation_h dilation_w", "dilation", "it is a tuple, with the width last"),
    ("kernel_size kernel_shape ksize filter_size filter_shape", "kernel", ""),
    ("kernel_d kernel_h kernel_w", "kernel", "it is a tuple, with the width last"),
    ("group num_groups num_group n_groups feature_group_count n_weight_grps", "groups", ""),
    ("padding pad pad_d pad_h pad_w padding_d padding_h padding_w auto_pad", "pad_begin pad_end",
     "each has one value for each axis; if your kernel pads both ends alike, take only pad_begin "
     'and set PROFILE = "pad_end=pad_begin"'),
    ("pads", "pad_begin pad_end", "ONNX's pads is pad_begin + pad_end"),
    ("paddings pad_width explicit_paddings", "pad_begin pad_end",
     "zip(pad_begin, pad_end) gives a pair for each spatial axis"),
    ("pads_begin padding_l pad_before pad_top pad_left pad_front", "pad_begin",
     "it is a tuple, with the width last"),
    ("pads_end padding_r pad_after pad_bottom pad_right pad_back", "pad_end",
     "it is a tuple, with the width last"),
    ("offsets", "offset", ""),
    ("modulation", "mask", ""),
    ("offset_group deform_groups deformable_groups deformable_group num_deformable_group "
     "n_offset_grps", "offset_groups", ""),
    ("sampling_locations sampling_loc", "locations", ""),
    ("attention_weights attn_weight attn_weights", "weights", ""),
    ("spatial_shapes value_spatial_shapes", "level_heights level_widths",
     "its rows are zip(level_heights, level_widths)"),
    ("level_start_index value_level_start_index", "level_heights level_widths",
     "it is the running sum of height * width, from 0"),
    ("num_heads n_heads", "heads", ""),
    ("num_points n_points", "points", ""),
    ("num_queries num_query", "queries", ""),
    ("grad grad_output grad_out grad_y gy dout", "dy", ""),
    ("input_size input_shape", "size", "it holds the spatial extents only"),
    ("x lhs input mat1 a_ptr", "a", ""),
    ("w rhs other mat2 weight b_ptr", "b", ""),
    ("epsilon variance_epsilon", "eps", ""),
    ("query", "q", ""),
    ("key", "k", ""),
    ("value", "v", ""),
    ("is_causal", "causal", "its mask ends at the last key, and PyTorch's starts at the first"),
    ("out output out_ptr output_ptr y_ptr", "y", "the function then fills it"),
    ("batch_size", "batch", ""),
    ("data_format memory_format", "layout", "a tensor's axes keep their order in channels_last"),
    ("num_threads n_threads", "threads", ""),
]

# The same, for the norms alone: a convolution's beta is something else.
NORM_ARGUMENTS = [("gamma scale", "w", ""), ("beta", "bias", "")]

# Advice for one operator, where that of ARGUMENTS would mislead.
CONVERSIONS = {
    ("reflection_pad3d_grad", "padding"):
        "PyTorch's padding is [p for pair in zip(pad_begin[::-1], pad_end[::-1]) for p in pair]",
}

OPERATORS = {
    "conv2d": "convolution2d convolve2d",
    "conv3d": "convolution3d convolve3d",
    "deform_conv2d": "deform_conv deformable_conv2d modulated_deform_conv2d",
    "ms_deform_attn": "ms_deform_attention ms_deformable_attn multi_scale_deformable_attn "
                      "multi_scale_deformable_attention",
    "reflection_pad3d_grad": "reflection_pad3d_backward",
    "matmul": "bmm gemm batch_matmul batched_matmul",
    "attention": "flash_attention flash_attn scaled_dot_product_attention sdpa",
}


def normalise(name: str) -> str:
    return name.lower().replace("_", "")


def is_among(name: str, names: str) -> bool:
    return normalise(name) in map(normalise, names.split())


def is_near_miss(name: str, ours: str) -> bool:
    """Apart from case and underscores: equal, or one typo away. In a short name, another letter
    makes another word (patch, group_m), and so does another digit in any name (deform_conv3d)."""
    short, long = sorted((normalise(name), normalise(ours)), key=len)
    if short == long or len(normalise(ours)) < 4:
        return short == long
    if len(short) != len(long):
        return any(long[:i] + long[i + 1:] == short for i in range(len(long)))
    at = [i for i in range(len(long)) if short[i] != long[i]]
    if len(at) == 1:
        return len(long) > 6 and not long[at[0]].isdigit()
    return at == [at[0], at[0] + 1] and sorted(short) == sorted(long)


def meant_by(op: str, name: str, offered: Collection[str]) -> tuple[list[str], str]:
    """Our names for an unknown argument, if any, and how to convert."""
    for theirs, ours, how in ARGUMENTS + (NORM_ARGUMENTS if op.endswith("_norm") else []):
        if is_among(name, theirs) and all(each in offered for each in ours.split()):
            return ours.split(), CONVERSIONS.get((op, name), how)
    near = [each for each in offered if is_near_miss(name, each)]
    if not near and is_near_miss(name, "padding") and "pad_begin" in offered:
        return meant_by(op, "padding", offered)
    return near[:1], ""
