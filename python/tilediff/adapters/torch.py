"""PyTorch and torchvision on the CPU. `torch:native` switches PyTorch's use of oneDNN off."""
import os
from importlib import import_module
from typing import Any, Callable, Optional

# Imported by name, so that type checking neither needs nor analyses the packages.
torch = import_module("torch")
functional = torch.nn.functional
Tensor = Any
Ints = tuple[int, ...]

VARIANT = os.environ.get("TILEDIFF_VARIANT", "")
if VARIANT not in ("", "native"):
    raise ValueError(f'torch has no variant "{VARIANT}"; it has "native"')
torch.backends.mkldnn.enabled = VARIANT != "native"

TENSORS = "torch"
FORK = True
VERSION = f"PyTorch {torch.__version__}"
try:
    vision = import_module("torchvision")
    VERSION += f", torchvision {vision.__version__}"
    HAS_VISION = True
except (ImportError, RuntimeError) as error:  # RuntimeError: built for another PyTorch
    VERSION += f"; no deform_conv2d without torchvision ({error})"
    HAS_VISION = False


def use_threads(threads: int) -> None:
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def last_axis_first(pad_begin: Ints, pad_end: Ints) -> list[int]:
    return [pad for pair in zip(pad_begin[::-1], pad_end[::-1]) for pad in pair]


def even_padding(x: Tensor, pad_begin: Ints, pad_end: Ints) -> tuple[Tensor, Ints]:
    """The library pads both ends alike. Gives x with the excess written out, and that pad."""
    both = tuple(min(pads) for pads in zip(pad_begin, pad_end))
    excess = [pad - shared for pad, shared in
              zip(last_axis_first(pad_begin, pad_end), last_axis_first(both, both))]
    return functional.pad(x, excess) if any(excess) else x, both


def is_same_padding(kernel: Ints, stride: Ints, dilation: Ints, begin: Ints, end: Ints) -> bool:
    return all(s == 1 and b + e == d * (k - 1) and e - b in (0, 1)
               for k, s, d, b, e in zip(kernel, stride, dilation, begin, end))


def conv2d(x: Tensor, w: Tensor, bias: Optional[Tensor], stride: Ints, dilation: Ints,
           pad_begin: Ints, pad_end: Ints, groups: int, threads: int) -> Tensor:
    use_threads(threads)
    convolve = functional.conv2d if x.dim() == 4 else functional.conv3d
    if pad_begin != pad_end and is_same_padding(w.shape[2:], stride, dilation, pad_begin, pad_end):
        return convolve(x, w, bias, stride, "same", dilation, groups)
    x, padding = even_padding(x, pad_begin, pad_end)
    return convolve(x, w, bias, stride, padding, dilation, groups)


conv3d = conv2d


def deform_conv2d(x: Tensor, w: Tensor, bias: Optional[Tensor], offset: Tensor,
                  mask: Optional[Tensor], stride: Ints, dilation: Ints, pad_begin: Ints,
                  pad_end: Ints, groups: int, offset_groups: int, mask_sigmoid: int,
                  threads: int) -> Tensor:
    del groups, offset_groups  # named so that they vary; torchvision reads them off the shapes
    use_threads(threads)
    x, padding = even_padding(x, pad_begin, pad_end)
    return vision.ops.deform_conv2d(x, offset, w, bias, stride, padding, dilation,
                                    torch.sigmoid(mask) if mask_sigmoid else mask)


def ms_deform_attn(value: Tensor, locations: Tensor, weights: Tensor, level_heights: Ints,
                   level_widths: Ints, softmax: int, threads: int) -> Tensor:
    """One grid_sample a level, with each head of each batch as an image."""
    use_threads(threads)
    batch, queries = weights.shape[:2]
    sides = list(zip(level_heights, level_widths))
    images = value.permute(0, 2, 3, 1).flatten(0, 1).split([h * w for h, w in sides], dim=2)
    grids = (2 * locations - 1).transpose(1, 2).flatten(0, 1).unbind(2)
    terms = torch.cat([functional.grid_sample(image.unflatten(2, side), grid, mode="bilinear",
                                              padding_mode="zeros", align_corners=False)
                       for image, side, grid in zip(images, sides, grids)], 3)
    gains = weights.flatten(3).softmax(3) if softmax else weights.flatten(3)
    terms *= gains.transpose(1, 2).flatten(0, 1).unsqueeze(1)  # in place, as they can be 400 MB
    return terms.sum(3).reshape(batch, -1, queries).transpose(1, 2)


def reflection_pad3d_grad(dy: Tensor, size: Ints, pad_begin: Ints, pad_end: Ints,
                          threads: int) -> Tensor:
    """What autograd calls. The forward input gives only its shape and its memory format."""
    use_threads(threads)
    channels_last = not dy.is_contiguous() and dy.is_contiguous(
        memory_format=torch.channels_last_3d)
    x = torch.empty(*dy.shape[:2], *size, dtype=dy.dtype, memory_format=(
        torch.channels_last_3d if channels_last else torch.contiguous_format))
    return torch.ops.aten.reflection_pad3d_backward(dy, x, last_axis_first(pad_begin, pad_end))


def matmul(a: Tensor, b: Tensor, bias: Optional[Tensor], threads: int) -> Tensor:
    """A batch of one takes the calls behind a linear layer, which have kernels of their own."""
    use_threads(threads)
    if len(a) == 1:
        return (torch.mm(a[0], b[0]) if bias is None else torch.addmm(bias, a[0], b[0]))[None]
    return torch.bmm(a, b) if bias is None else torch.baddbmm(bias, a, b)


def softmax(x: Tensor, threads: int) -> Tensor:
    use_threads(threads)
    return functional.softmax(x, -1)


def layer_norm(x: Tensor, w: Tensor, bias: Optional[Tensor], eps: float, threads: int) -> Tensor:
    use_threads(threads)
    return functional.layer_norm(x, w.shape, w, bias, eps)


def rms_norm(x: Tensor, w: Tensor, eps: float, threads: int) -> Tensor:
    use_threads(threads)
    return functional.rms_norm(x, w.shape, w, eps)


def attention(q: Tensor, k: Tensor, v: Tensor, causal: int, threads: int) -> Tensor:
    """The library's own causal mask starts at the first key, so it is ours only if m = n.

    A lone query sees every key, and needs no mask.
    """
    use_threads(threads)
    m, n, group = q.shape[2], k.shape[2], q.shape[1] // k.shape[1]
    options = {"is_causal": bool(causal and m == n)}
    if causal and m not in (1, n):
        options["attn_mask"] = torch.ones(m, n, dtype=torch.bool).tril(n - m)
    if group > 1 and torch.__version__ >= "2.5":
        options["enable_gqa"] = True
    elif group > 1:
        k, v = k.repeat_interleave(group, 1), v.repeat_interleave(group, 1)
    return functional.scaled_dot_product_attention(q, k, v, **options)


def has_kernel(call: Callable[..., Tensor], *arguments: Any) -> bool:
    """Any other failure is a fault, which is left for a campaign to report."""
    try:
        call(*arguments)
    except Exception as error:
        refusals = "not implemented", "could not create a primitive descriptor"  # its own; oneDNN's
        return not (isinstance(error, NotImplementedError)
                    or any(words in str(error) for words in refusals))
    return True


def implements(op: str, dtype: Any) -> bool:
    """Tries a tiny case of each kernel that `op` uses. On one thread, as a pool would not fork."""
    def ones(*shape: int) -> Tensor:
        return torch.ones(shape, dtype=dtype)

    row, item, head = ones(1, 1), ones(1, 1, 1), ones(1, 1, 1, 1)
    if op == "matmul":
        return all(has_kernel(matmul, a, a, bias, 1)
                   for a in (item, ones(2, 1, 1)) for bias in (None, ones(1)))
    if op == "softmax":
        return has_kernel(softmax, row, 1)
    if op == "layer_norm":
        return has_kernel(layer_norm, row, ones(1), ones(1), 1e-5, 1)
    if op == "rms_norm":
        return has_kernel(rms_norm, row, ones(1), 1e-5, 1)
    if op == "attention":
        return has_kernel(attention, head, head, head, 0, 1)
    axes = 2 if op.endswith("2d") else 3
    unit, zero, x = (1,) * axes, (0,) * axes, ones(*[1] * (2 + axes))
    if op == "reflection_pad3d_grad":
        return has_kernel(reflection_pad3d_grad, x, unit, zero, zero, 1)
    if op == "ms_deform_attn":
        return has_kernel(ms_deform_attn, ones(1, 1, 1, 1), ones(1, 1, 1, 1, 1, 2),
                          ones(1, 1, 1, 1, 1), (1,), (1,), 1, 1)
    if op == "deform_conv2d":
        return has_kernel(deform_conv2d, x, x, ones(1), ones(1, 2, 1, 1), x, unit, unit, zero, zero,
                          1, 1, 1, 1)
    return all(has_kernel(conv2d, x, x, ones(1), unit, dilation, zero, zero, 1, 1)
               for dilation in (unit, (2,) * axes))


def profile() -> tuple[str, list[str]]:
    """The lines for the types that this build has kernels for, and the types that it lacks."""
    images = "layout=contiguous,channels_last,strided"
    # Before 2.2, the 16-bit matrix product sums in 16 bits. This compares as a version.
    product_math = " math=storage" if torch.__version__ < "2.2" else ""
    # PyTorch 1 keeps a row's running mean and variance in 16 bits.
    norm_math = " math=storage" if torch.__version__ < "2.0" else ""
    views = "layout=contiguous,strided broadcast=1"
    offers = [("conv2d", images, product_math), ("conv3d", images, product_math),
              ("ms_deform_attn", "layout=contiguous,strided softmax=0,1", " math=storage"),
              ("reflection_pad3d_grad", images, " math=storage"),
              ("matmul", views, product_math), ("softmax", views, ""),
              ("layer_norm", views, norm_math)]
    if HAS_VISION:
        offers.append(("deform_conv2d", f"{images} mask_sigmoid=0,1", " math=storage"))
    lines, lacking = [], []
    for op, call in ("rms_norm", "rms_norm"), ("attention", "scaled_dot_product_attention"):
        if hasattr(functional, call):
            offers.append((op, views, ""))
        else:
            lacking.append(op)
    onednn = torch.backends.mkldnn.enabled and torch.backends.mkldnn.is_available()
    if not onednn and torch._nnpack_available():  # NNPACK then takes the large batches
        lines.append(f"op=conv2d {images} batch=16.. kernel=..16 dilation=1 transform=1 flush=1")
    for op, words, narrow_math in offers:
        for name, dtype in ("f32", torch.float32), ("f16", torch.float16), ("bf16", torch.bfloat16):
            if implements(op, dtype):
                lines.append(f"op={op} {words} dtype={name}{'' if name == 'f32' else narrow_math}")
            else:
                lacking.append(f"{name} {op}")
    return "\n".join(lines), lacking


PROFILE, LACKING = profile()
if LACKING:
    VERSION += f"; no kernel for {', '.join(LACKING)}"
