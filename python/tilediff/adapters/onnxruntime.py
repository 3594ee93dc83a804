"""ONNX Runtime's CPU provider. `onnxruntime:plain` switches its graph optimiser off.

Each case becomes a small model. Weights are its initialisers, as in an exported network, since only
then does the optimiser repack them and choose its blocked kernels.
"""
import functools
import os
import struct
from importlib import import_module
from typing import Any, Callable, Optional, Union

# Imported by name, so that type checking neither needs nor analyses the packages.
numpy = import_module("numpy")
runtime = import_module("onnxruntime")
Array = Any
Ints = tuple[int, ...]
Attribute = Union[int, float, Ints]
Work = Callable[[], Array]

VARIANT = os.environ.get("TILEDIFF_VARIANT", "")
if VARIANT not in ("", "plain"):
    raise ValueError(f'onnxruntime has no variant "{VARIANT}"; it has "plain"')

FORK = True
VERSION = f"ONNX Runtime {runtime.__version__}"

# Numbers of onnx.proto. The runtime's package does not bring the `onnx` package, which has them.
ELEMENT_TYPES = {"float32": 1, "int8": 3, "int32": 6, "bool": 9, "float16": 10}
ATTRIBUTE_FLOAT, ATTRIBUTE_INT, ATTRIBUTE_INTS = 1, 2, 7
IR_VERSION, OPSET = 9, 19
TRANSFORMER_OPSET = 23  # the first with RMSNormalization and Attention


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: tuple[int, Union[int, float, str, bytes]]) -> bytes:
    """A protocol buffer of (field number, value) pairs."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
        elif isinstance(value, float):
            parts += [varint(number << 3 | 5), struct.pack("<f", value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(parts)


def attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, float):
        return message((1, name), (20, ATTRIBUTE_FLOAT), (2, value))
    if isinstance(value, int):
        return message((1, name), (20, ATTRIBUTE_INT), (3, value))
    return message((1, name), (20, ATTRIBUTE_INTS), *((8, item) for item in value))


def node(kind: str, inputs: list[str], output: str, **attributes: Attribute) -> bytes:
    return message(*((1, name) for name in inputs), (2, output), (4, kind),
                   *((5, attribute(*item)) for item in attributes.items()))


def initialiser(name: str, array: Array) -> bytes:
    return message(*((1, extent) for extent in array.shape), (2, ELEMENT_TYPES[array.dtype.name]),
                   (8, name), (9, array.tobytes()))


def graph_input(name: str, array: Array) -> bytes:
    shape = message(*((1, message((1, extent))) for extent in array.shape))
    tensor_type = message((1, ELEMENT_TYPES[array.dtype.name]), (2, shape))
    return message((1, name), (2, message((1, tensor_type))))


@functools.lru_cache(maxsize=8)
def session(model: bytes, threads: int) -> Any:
    """Cached, so that a repeated call meets the state that the earlier one left."""
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if VARIANT == "plain":
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def present(**arrays: Optional[Array]) -> dict[str, Array]:
    return {name: array for name, array in arrays.items() if array is not None}


def load(nodes: list[bytes], inputs: dict[str, Array], weights: dict[str, Array],
         threads: int, opset: int = OPSET) -> Work:
    """What computes the value named y in the graph of these nodes. A benchmark times only that."""
    graph = message(*((1, each) for each in nodes), (2, "case"),
                    *((5, initialiser(*item)) for item in weights.items()),
                    *((11, graph_input(*item)) for item in inputs.items()), (12, message((1, "y"))))
    model = message((1, IR_VERSION), (7, graph), (8, message((2, opset))))
    loaded = session(model, threads)
    return lambda: loaded.run(None, inputs)[0]


def conv2d(x: Array, w: Array, bias: Optional[Array], y0: Optional[Array], stride: Ints,
           dilation: Ints, pad_begin: Ints, pad_end: Ints, groups: int, threads: int) -> Work:
    """Conv, or ConvInteger, which has no bias; then an Add for each remaining addend."""
    integer = x.dtype == numpy.int8
    if integer and bias is not None:
        bias = bias.reshape(-1, *[1] * len(stride))
    operands = list(present(x=x, w=w, bias=None if integer else bias))
    addends = list(present(bias=bias if integer else None, y0=y0))
    sums = [f"without_{name}" for name in addends] + ["y"]
    nodes = [node("ConvInteger" if integer else "Conv", operands, sums[0], strides=stride,
                  dilations=dilation, pads=pad_begin + pad_end, group=groups,
                  kernel_shape=w.shape[2:])]
    nodes += [node("Add", [sums[i], name], sums[i + 1]) for i, name in enumerate(addends)]
    return load(nodes, present(x=x, y0=y0), present(w=w, bias=bias), threads)


conv3d = conv2d


def deform_conv2d(x: Array, w: Array, bias: Optional[Array], offset: Array, mask: Optional[Array],
                  stride: Ints, dilation: Ints, pad_begin: Ints, pad_end: Ints, groups: int,
                  offset_groups: int, threads: int) -> Work:
    operands = ["x", "w", "offset", "" if bias is None else "bias", "" if mask is None else "mask"]
    deform = node("DeformConv", operands, "y", strides=stride, dilations=dilation,
                  pads=pad_begin + pad_end, group=groups, offset_group=offset_groups,
                  kernel_shape=w.shape[2:])
    return load([deform], present(x=x, offset=offset, mask=mask), present(w=w, bias=bias), threads)


def ms_deform_attn(value: Array, locations: Array, weights: Array, level_heights: Ints,
                   level_widths: Ints, threads: int) -> Array:
    """One GridSample a level, whose defaults are ours. NumPy arranges and adds up the samples."""
    batch, queries, heads, _, points = weights.shape
    images = value.transpose(0, 2, 3, 1).reshape(batch * heads, value.shape[3], -1)
    grids = (2 * locations - 1).transpose(3, 0, 2, 1, 4, 5)
    gains = weights.transpose(3, 0, 2, 1, 4)
    total, start = 0, 0
    for height, width, grid, gain in zip(level_heights, level_widths, grids, gains):
        image = images[:, :, start:start + height * width].reshape(batch * heads, -1, height, width)
        inputs = {"image": image, "grid": grid.reshape(-1, queries, points, 2)}
        samples = load([node("GridSample", list(inputs), "y")], inputs, {}, threads)()
        total += (samples * gain.reshape(-1, 1, queries, points)).sum(3)
        start += height * width
    return numpy.reshape(total, (batch, -1, queries)).transpose(0, 2, 1)


def matmul(a: Array, b: Array, bias: Optional[Array], threads: int) -> Work:
    """With a batch of one, b is a matrix of weights, as in a linear layer."""
    inputs, weights = (present(a=a), present(b=b[0])) if len(b) == 1 else (present(a=a, b=b), {})
    nodes = [node("MatMul", ["a", "b"], "y" if bias is None else "product")]
    if bias is not None:
        nodes.append(node("Add", ["product", "bias"], "y"))
    return load(nodes, inputs, {**weights, **present(bias=bias)}, threads)


def softmax(x: Array, threads: int) -> Work:
    return load([node("Softmax", ["x"], "y")], present(x=x), {}, threads)


def layer_norm(x: Array, w: Array, bias: Optional[Array], eps: float, threads: int) -> Work:
    weights = present(w=w, bias=bias)
    return load([node("LayerNormalization", ["x", *weights], "y", epsilon=eps)], present(x=x),
                weights, threads)


def rms_norm(x: Array, w: Array, eps: float, threads: int) -> Work:
    return load([node("RMSNormalization", ["x", "w"], "y", epsilon=eps)], present(x=x),
                present(w=w), threads, TRANSFORMER_OPSET)


def attention(q: Array, k: Array, v: Array, causal: int, threads: int) -> Work:
    """The node's own causal mask starts at the first key, so it is ours only if m = n."""
    m, n = q.shape[2], k.shape[2]
    mask = numpy.tri(m, n, n - m, dtype=bool) if causal and m != n else None
    inputs = present(q=q, k=k, v=v, mask=mask)
    return load([node("Attention", list(inputs), "y", is_causal=int(causal and m == n))], inputs,
                {}, threads, TRANSFORMER_OPSET)


def implements(op: str, dtype: str) -> bool:
    """Tries a tiny case. On one thread, as a pool would not fork."""
    def ones(*shape: int) -> Array:
        return numpy.ones(shape, {"f32": "float32", "f16": "float16", "i8": "int8"}[dtype])

    axes = 3 if op == "conv3d" else 2
    unit, zero, x = (1,) * axes, (0,) * axes, ones(*[1] * (2 + axes))
    item, row, one = ones(1, 1, 1), ones(1, 1), ones(1)
    tries: dict[str, Work] = {
        "conv2d": lambda: conv2d(x, x, None, None, unit, unit, zero, zero, 1, 1)(),
        "conv3d": lambda: conv3d(x, x, None, None, unit, unit, zero, zero, 1, 1)(),
        "deform_conv2d": lambda: deform_conv2d(x, x, None, ones(1, 2, 1, 1), None, unit, unit, zero,
                                               zero, 1, 1, 1)(),
        "ms_deform_attn": lambda: ms_deform_attn(x, ones(1, 1, 1, 1, 1, 2), ones(1, 1, 1, 1, 1),
                                                 (1,), (1,), 1),
        "matmul": lambda: matmul(item, item, one, 1)(),
        "softmax": lambda: softmax(row, 1)(),
        "layer_norm": lambda: layer_norm(row, one, one, 1e-5, 1)(),
        "rms_norm": lambda: rms_norm(row, one, 1e-5, 1)(),
        "attention": lambda: attention(x, x, x, 0, 1)()}
    try:
        tries[op]()
    except Exception as error:  # any other failure is a fault, which a campaign reports
        refusals = "NOT_IMPLEMENTED", "No Op registered", "is under development"
        return not any(words in str(error) for words in refusals)
    finally:
        session.cache_clear()
    return True


# In f16, the Add of y0 would round a second time.
OFFERS = {(op, dtype): f"op={op} dtype={dtype} accumulate={'0' if dtype == 'f16' else '0,1'}"
          for op in ("conv2d", "conv3d") for dtype in ("f32", "f16", "i8")}
OFFERS.update({(op, "f32"): f"op={op} dtype=f32" for op in ("deform_conv2d", "ms_deform_attn")})
OFFERS.update({(op, dtype): f"op={op} dtype={dtype}" for dtype in ("f32", "f16")
               for op in ("matmul", "softmax", "layer_norm", "rms_norm", "attention")})
# The product before its bias is an f16 tensor, and Attention sums its scores in f16.
OFFERS["matmul", "f16"] += " bias=0\nop=matmul dtype=f16 bias=1 store=all"
OFFERS["attention", "f16"] += " math=storage"
LACKING = [offer for offer in OFFERS if not implements(*offer)]
PROFILE = "\n".join(line for offer, line in OFFERS.items() if offer not in LACKING)
if LACKING:
    VERSION += "; no kernel for " + ", ".join(f"{dtype} {op}" for op, dtype in LACKING)
