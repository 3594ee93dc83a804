"""PyTorch references: their values are PyTorch's in f64, and PyTorch's f32 is within the bound."""
import importlib
import itertools
import math
import sys
import zlib

import numpy as np
import pytest

torch = pytest.importorskip("torch")
F = torch.nn.functional
IS_OLD = torch.__version__ < "2"


@pytest.fixture(scope="module")
def package(build_dir):
    sys.path.insert(0, str(build_dir / "python"))
    torch.set_num_threads(1)
    importlib.import_module("tilediff.traced")
    return sys.modules["tilediff"]


@pytest.fixture
def bound(package):
    """bound(function, *tensors) gives the reals of each result."""
    def evaluate(function, *tensors, dtype="f32"):
        rules, traced = package.rules.Rules.standalone(dtype), package.traced
        arguments = [traced.wrap(rules, rules.input(x.double().numpy(), dtype), dtype)
                     for x in tensors]
        with traced.evaluating(rules):
            results = function(*arguments)
        return [traced.unwrap(rules, y) for y in as_tuple(results)]
    return evaluate


def as_tuple(results):
    return tuple(results) if isinstance(results, (tuple, list)) else (results,)


def normal(name, *shapes):
    generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
    return [torch.randn(shape, generator=generator) for shape in shapes]


def check(bound, function, tensors):
    results = bound(function, *tensors)
    exact = as_tuple(function(*(x.double() for x in tensors)))
    rounded = as_tuple(function(*(x.clone() for x in tensors)))
    assert len(results) == len(exact)
    for reals, want, got in zip(results, exact, rounded):
        want, got = want.detach().double().numpy(), got.detach().double().numpy()
        assert reals.shape == want.shape
        scale = np.abs(want).max(initial=1e-3)
        np.testing.assert_allclose(reals["value"], want, rtol=0, atol=2e-7 * scale)
        assert (np.abs(got - reals["value"]) <= reals["error"] + 2.0**-24 * np.abs(got)).all()
        assert reals["error"].max(initial=0) <= 2e-3 * scale, "the bound says too little"


def stored_by_rows(x):
    y = torch.empty_like(x)
    for i in range(len(x)):
        y[i] = x[i] * i
    y[:, 1:3] += x[:, :2]
    y.t()[0].exp_()
    return y


def stored_in_zeros(x):
    y = torch.zeros(6, 9, dtype=x.dtype)
    window = y[1:5, 2:7]
    window.copy_(x)
    y[0, 0] = 2.5
    y[y > 1] = 1
    return y * 2, window


def counted(x):
    best = torch.zeros(4, dtype=torch.int64)
    for i in range(4):
        best[i] = x[i].argmax()
    return best, x[torch.arange(4), best]


def quantised(x):
    q = (x * 3).round().clamp(-8, 7).to(torch.int8)
    return q, (q[:, 0] & 15) | (q[:, 1] << 4), q.to(x.dtype) / 3


def rotated(x):
    frequencies = 100 ** -(torch.arange(5, dtype=x.dtype) / 5)
    angles = torch.outer(torch.arange(4).to(x.dtype), frequencies)
    return x * angles.cos() + x.roll(1, -1) * angles.sin()


def rotated_as_complex(x, table=torch.polar(torch.ones(9, 2), normal("angles", (9, 2))[0])):
    z = torch.view_as_complex(x[:, :4].clone().reshape(4, -1, 2))
    turns = torch.polar(torch.ones_like(x[0, :2]), torch.arange(2).to(x.dtype) / 3)
    positions = torch.tensor([7, 0, 2, 2])
    picked = table.index_select(0, positions) if IS_OLD else table[positions]
    return tuple(torch.view_as_real(each).flatten(1)
                 for each in (z * turns.view(1, 2).conj(), picked * z, z * table[1:5]))


def from_lists(x):
    c = x.detach()
    return (x[:2, :2] + torch.tensor([[c[0].sum(), 1], [c[1, :1], c[2, 0].exp()]], dtype=x.dtype),
            x[:, [row.argmax() for row in x]], torch.as_tensor([(row > 0).sum() for row in x]))


def routed(x):
    weights, experts = x.softmax(1).topk(2)
    y = torch.zeros_like(x)
    for expert in range(5):
        tokens, rank = torch.where(experts == expert)
        y.index_add_(0, tokens, x[tokens] * expert * weights[tokens, rank, None])
    return y, experts.flatten().bincount(minlength=5), x[x > 0].sum(), x[:x[0].argmax()].sum()


def with_data(x):
    y = torch.zeros_like(x)
    y.data = x.detach() * 2
    return y + x


def module_made_inside(x):
    return torch.nn.LayerNorm(5).to(x.dtype)(x)


def batch_norm(x, w, b, training):
    return F.batch_norm(x, torch.full_like(w, 0.5).detach(), torch.full_like(w, 2).detach(), w, b,
                        training)


def attention(*tensors, **options):
    return F.scaled_dot_product_attention(*tensors, **options)


M, V, IMAGE, VOLUME, HEADS = (4, 5), (5,), (2, 4, 7, 6), (1, 2, 5, 4, 6), (2, 4, 5, 8)
INDEX, LABELS = torch.tensor([3, 0, 3, 1]), torch.tensor([4, 0, -100, 2])
PICKS = torch.tensor([[0, 4], [1, 2], [3, 0], [2, 1]])

# name: (function, the shape of each input)
CASES = {
    "arithmetic": (lambda a, b: (a + b) * (2 - a) / (b * b + 1) - a.add(b, alpha=0.3), M, V),
    "powers": (lambda x: x ** 3 + 2 ** x + (x.abs() + 1) ** -1.5 + (x * x + 1).rsqrt(), M),
    "selections": (lambda a, b: torch.where(a > b, a, 0.1 * b) + a.maximum(b).clamp(-1, 1), M, V),
    "masks": (lambda x: x.masked_fill(torch.ones(M).triu(1).bool(), -math.inf).softmax(1), M),
    "added_mask": (lambda x: (x + torch.full(M, -math.inf).triu(1)).softmax(1), M),
    "logic": (lambda x: x * ((x > 0) & ~(x > 1) | (x < -1).any(1, True)), M),
    "fused": (lambda a, b: torch.addcmul(a, a, b, value=2) + torch.addcdiv(a, b, b.exp()), M, V),
    "reductions": (lambda x: (x.sum(), x.mean(0), x.amax(1), x.min(), x.prod(1)), M),
    "positions": (lambda x: (*x.max(1), x.argmin(0), x.argmax()), M),
    "scans": (lambda x: (x.cumsum(0), x.cumprod(1)), M),
    "statistics": (lambda x: (x.var(1), x.std(0, False), *torch.var_mean(x), x.logsumexp(1)), M),
    "vector_norms": (lambda x: (x.norm(), x.norm(1, 0), F.normalize(x, 3.0)), M),
    "sorting": (lambda x: (*x.sort(0), *x.topk(2)), M),
    "views": (lambda x: x.permute(0, 2, 3, 1)[1, ::2, 1:].reshape(-1, 2).t().unsqueeze(0), IMAGE),
    "joining": (lambda a, b: torch.cat([*a.chunk(2), b.expand(2, 5), torch.stack([b, b])]), M, V),
    "rearranging": (lambda x: x.flip(0).tril().repeat(2, 1)[:5] + x[0].diag() + x.diagonal()[0], M),
    "indexing": (lambda x: (x[INDEX], x[:, INDEX], x.gather(1, PICKS), x.index_select(0, INDEX)),
                 M),
    "scattering": (lambda x: (x.scatter(1, PICKS, x[:, :2]), x.scatter_add(1, PICKS, x[:, 3:]),
                              x.index_add(0, INDEX, x), x.index_put([INDEX], x, True)), M),
    "embedding": (lambda x: F.embedding(PICKS % 4, x, padding_idx=1), M),
    "unfolding": (lambda x: (x.unfold(2, 3, 2), F.fold(F.unfold(x, 2), (7, 6), 2)), IMAGE),
    "shuffling": (lambda x: F.pixel_shuffle(x, 2), IMAGE),
    "nearest": (lambda x: F.interpolate(x, size=(10, 9)), IMAGE),
    "stored_by_rows": (stored_by_rows, M),
    "stored_in_zeros": (stored_in_zeros, M),
    "routed": (routed, M),
    "with_data": (with_data, M),
    "module_made_inside": (module_made_inside, M),
    "constants": (lambda x: x / torch.tensor(4.0).sqrt().item() + torch.eye(*M) + LABELS[0] / 8, M),
    "empty": (lambda x: (x[:0].softmax(1), x[:0].sum(0), x[:, :0] @ x[:, :0].t()), M),
    "computed_extremes": (lambda x: ((x * 1.1).amax(1), (x * 1.1).min()), M),
    "bags": (lambda x: tuple(F.embedding_bag(INDEX, x, torch.tensor([0, 1, 1]), mode=mode)
                             for mode in ("sum", "mean", "max")), M),
    "bilinear": (F.bilinear, M, M, (3, 5, 5)),
    "weight_norm": (lambda v, g: torch._weight_norm(v, g, 0), M, (4, 1)),
    "gaussian_nll_loss": (lambda x, y, v: F.gaussian_nll_loss(x, y, v.exp()), M, M, M),
    "multi_margin_loss": (lambda x: F.multi_margin_loss(x, INDEX, 2), M),
    "multilabel_margin_loss": (
        lambda x: F.multilabel_margin_loss(x, torch.tensor([[1, 2, -1, 0, 3]] * 4)), M),
    "weighted_nll_loss": (lambda x: F.nll_loss(x, LABELS, torch.arange(1, 6).to(x.dtype)), M),
    "counted": (counted, M),
    "quantised": (quantised, M),
    "rotated": (rotated, M),
    "rotated_as_complex": (rotated_as_complex, M),
    "from_lists": (from_lists, M),
    "top_of_one": (lambda x: x[0, 0].topk(1), M),
    "products": (lambda a, b: (a @ a.t(), a @ b, b @ b, b @ a.t(), a[None] @ a.t()[None]), M, V),
    "linear": (F.linear, (2, 3, 5), M, (4,)),
    "einsum": (lambda a, b: torch.einsum("bhqd,bhkd->bhqk", a, b), HEADS, HEADS),
    "softmax": (lambda x: (x.softmax(0), x.log_softmax(-1), F.softmin(x, 1)), M),
    "gelu_tanh": (lambda x: F.gelu(x, approximate="tanh"), M),
    "glu": (lambda x: F.glu(x, 0), M),
    "prelu": (F.prelu, M, V),
    "in_place": (lambda x: F.silu(F.elu(F.relu(x * 2, True) - 1, 0.1, True) * 2, True), M),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, V, w, b), M, V, V),
    "rms_norm": (lambda x, w: F.rms_norm(x, V, w, 1e-6), M, V),
    "group_norm": (lambda x, w, b: F.group_norm(x, 2, w, b), IMAGE, (4,), (4,)),
    "instance_norm": (F.instance_norm, IMAGE),
    "batch_norm_training": (lambda *x: batch_norm(*x, True), IMAGE, (4,), (4,)),
    "batch_norm": (lambda *x: batch_norm(*x, False), IMAGE, (4,), (4,)),
    "local_response_norm": (lambda x: F.local_response_norm(x, 3), IMAGE),
    "cosine_similarity": (F.cosine_similarity, M, M),
    "cross_entropy": (lambda x: F.cross_entropy(x, LABELS, label_smoothing=0.1), M),
    "soft_cross_entropy": (lambda x, p: F.cross_entropy(x, p.softmax(1)), M, M),
    "pixel_cross_entropy": (lambda x: F.cross_entropy(x, INDEX.view(1, 2, 2)), (1, 4, 2, 2)),
    "kl_div": (lambda x, p: F.kl_div(x, p.softmax(1), reduction="batchmean"), M, M),
    "binary_cross_entropy": (lambda x, p: F.binary_cross_entropy(x.sigmoid(), p.sigmoid()), M, M),
    "with_logits": (lambda x, p: F.binary_cross_entropy_with_logits(x, p.sigmoid()), M, M),
    "triplet_margin_loss": (F.triplet_margin_loss, M, M, M),
    "conv1d": (lambda x, w: F.conv1d(x, w, padding="same"), (2, 3, 9), (4, 3, 3)),
    "conv2d": (lambda *x: F.conv2d(*x, (2, 1), (1, 2), (1, 2), 2), IMAGE, (6, 2, 3, 2), (6,)),
    "conv3d": (lambda x, w: F.conv3d(x, w, None, 2, 1), VOLUME, (3, 2, 2, 3, 2)),
    "conv_transpose1d": (lambda x, w: F.conv_transpose1d(x, w, None, 1, 1, 2, 1, 3),
                         (2, 3, 5), (3, 2, 2)),
    "conv_transpose2d": (lambda *x: F.conv_transpose2d(*x, (2, 3), (1, 0), (1, 2), 2, (2, 1)),
                         IMAGE, (4, 3, 3, 2), (6,)),
    "conv_transpose3d": (lambda x, w: F.conv_transpose3d(x, w, None, 2), VOLUME, (2, 2, 1, 2, 3)),
    "max_pool1d": (lambda x: F.max_pool1d(x, 3, 2, 1), (2, 3, 9)),
    "max_pool2d": (lambda x: F.max_pool2d(x, (3, 2), 2, 1, (1, 2), True, True), IMAGE),
    "max_pool3d": (lambda x: F.max_pool3d(x, 2), VOLUME),
    "avg_pool1d": (lambda x: F.avg_pool1d(x, 3, 2, 1, True, False), (2, 3, 8)),
    "avg_pool2d": (lambda x: F.avg_pool2d(x, 3, 2, 1, True), IMAGE),
    "avg_pool3d": (lambda x: F.avg_pool3d(x, 2, 1, divisor_override=3), VOLUME),
    "adaptive_avg_pool": (lambda x: F.adaptive_avg_pool2d(x, (3, 4)), IMAGE),
    "adaptive_max_pool": (lambda x: F.adaptive_max_pool3d(x, (3, 1, 4), True), VOLUME),
    "attention": (attention, HEADS, HEADS, HEADS),
    "causal_attention": (lambda *x: attention(*x, is_causal=True, scale=0.2), HEADS, HEADS, HEADS),
    "grouped_attention": (lambda *x: attention(*x, attn_mask=PICKS.new_ones(5, 3).tril().bool(),
                                               enable_gqa=True), HEADS, (2, 2, 3, 8), (2, 2, 3, 8)),
    "biased_attention": (attention, (2, 5, 8), (2, 5, 8), (2, 5, 3), (5, 5)),
    **{f"{mode}_pad": (lambda x, mode=mode: F.pad(x, (1, 2, 2, 0), mode), IMAGE)
       for mode in ("constant", "reflect", "replicate", "circular")},
    **{name: (getattr(F, name), M) for name in """relu relu6 leaky_relu elu selu celu gelu silu mish
       softplus softsign logsigmoid hardtanh hardsigmoid hardswish hardshrink softshrink
       tanhshrink""".split()},
    **{name: (lambda x, name=name: getattr(torch, name)(x.sigmoid() * 0.8 + 0.1), M)
       for name in """exp2 expm1 log log2 log10 log1p sqrt reciprocal erf erfc sin cos tan asin acos
       atan sinh cosh tanh asinh atanh logit square frac sign nan_to_num""".split()},
    **{name: (getattr(F, name), M, M)
       for name in "mse_loss l1_loss smooth_l1_loss huber_loss pairwise_distance".split()},
}
NEED_PYTORCH_2 = {"rms_norm", "nan_to_num", "smooth_l1_loss",
                  *(name for name in CASES if "attention" in name)}


def case(name):
    if IS_OLD and name in NEED_PYTORCH_2:
        pytest.skip("it needs PyTorch 2")
    function, *shapes = CASES[name]
    return function, normal(name, *shapes)


@pytest.mark.parametrize("name", CASES)
def test_values(bound, name):
    check(bound, *case(name))


@pytest.mark.parametrize("name", CASES)
def test_gradients(package, bound, name):
    function, tensors = case(name)
    names = [f"x{i}" for i in range(len(tensors))]

    def forward(**arguments):
        return [y for y in as_tuple(function(*arguments.values())) if y.dtype.is_floating_point]

    def backward(*given):
        return package.traced.gradients(forward, dict(zip(names, given)), names, given[len(names):])

    shapes = [y.shape for y in forward(**dict(zip(names, tensors)))]
    check(bound, backward, tensors + normal("d" + name, *shapes))


@pytest.mark.parametrize("shape, options", [
    ((1, 2, 9), dict(scale_factor=1.7, mode="linear")),
    ((1, 2, 7, 6), dict(size=(11, 3), mode="bilinear", align_corners=True)),
    ((2, 4, 1, 1), dict(size=(5, 7), mode="bilinear")),
    ((1, 1, 4, 7, 6), dict(size=(3, 9, 4), mode="trilinear"))])
def test_linear_interpolation(package, bound, shape, options):
    """A weight near 0 is a range that starts at 0, so the values are not quite those of f64."""
    def forward(x):
        return [F.interpolate(x, **options)]

    def both(x, dy):
        return *forward(x), *package.traced.gradients(forward, {"x": x}, ["x"], [dy])

    tensors = normal("resize", shape, forward(torch.zeros(shape))[0].shape)
    for reals, got in zip(bound(both, *tensors), both(*tensors)):
        assert (abs(got.numpy() - reals["value"]) <= reals["error"]).all()
        assert reals["error"].max() < 1e-3


def test_a_backward_pass_may_read_the_stored_output(package, bound):
    def backward(x, dy):
        return package.traced.gradients(lambda x: [x.softmax(1)], {"x": x}, ["x"], [dy])

    x, dy = (each.half() for each in normal("stored", (8, 3), (8, 3)))
    [reals] = bound(backward, x, dy, dtype="f16")
    y = x.double().softmax(1).half().double()
    dx = y * (dy - (y * dy).sum(1, keepdim=True))
    assert (abs(dx.numpy() - reals["value"]) <= reals["error"]).all()
    assert reals["error"].max() < 2e-3


def test_inference_mode(bound):
    @torch.inference_mode()
    def reference(x):
        return F.linear(x.t().reshape(2, 10)[:1, 5:], x).squeeze_(0).relu_()
    check(bound, reference, normal("inference", M))


def test_a_module_is_a_constant_that_no_case_changes(bound):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Conv2d(4, 3, 2), torch.nn.BatchNorm2d(3))
    x, = normal("module", IMAGE)
    reals, = bound(model, x)
    assert not model[1].running_mean.any()
    assert (np.abs(model(x).detach().numpy() - reals["value"]) <= reals["error"]).all()
    assert 0 < reals["error"].min() and reals["error"].max() < 0.01


def test_arithmetic_on_constants_has_a_bound(bound):
    weights, = normal("weights", M)
    for reference in (lambda: weights.sum(0), lambda: weights.exp(), lambda: (INDEX + 2).sqrt(),
                      lambda: (INDEX + 1) / 7, lambda: torch.linspace(0.1, 0.7, 3)[:1]):
        assert (bound(reference)[0]["error"] > 0).all()


@pytest.mark.parametrize("dtype, roundoff", [("f16", 2.0**-11), ("bf16", 2.0**-8)])
def test_only_the_references_own_casts_round(package, bound, dtype, roundoff):
    narrow = package.traced.DTYPES[dtype]

    def reference(x):
        h = x.float().exp()
        assert (x.dtype, h.dtype, (x * 2).dtype, (x * h).dtype) == (narrow, torch.float32) * 2
        stored = torch.empty_like(x)
        stored[...] = h
        return h, F.silu(x), h.to(x.dtype), stored

    x = (normal("casts", M)[0].abs() + 1).to(narrow)
    shares = [y["error"] / y["value"] / roundoff for y in bound(reference, x, dtype=dtype)]
    assert all((share < 0.01).all() for share in shares[:2])
    assert all((abs(share - 1) < 0.01).all() for share in shares[2:])


def test_an_open_index_frees_only_what_it_can_reach(package, bound):
    def reference(x):
        best = (x * 0.1).argmax(1, True)
        pooled, = package.traced.gradients(
            lambda x: [F.max_pool2d(x[None] * 0.1, (1, 2))], {"x": x}, ["x"], [x[None, :, :1]])
        return (x.gather(1, best), x[torch.arange(2), best[:, 0]],
                torch.zeros_like(x).scatter(1, best, 1), pooled)

    for reals in bound(reference, torch.tensor([[3.0, 3.0], [1.0, 2.0]])):
        assert (reals["error"][0] > 0.1).all() and (reals["error"][1] < 1e-6).all()


def test_an_open_integer_that_steers_the_reference_frees_the_case(bound):
    def reference(x):
        return x + x[int((x * 0.1).argmax())]

    assert np.isinf(bound(reference, torch.tensor([3.0, 3.0, 1.0]))[0]["error"]).all()
    assert np.isfinite(bound(reference, torch.tensor([3.0, 2.0, 1.0]))[0]["error"]).all()


@pytest.mark.parametrize("product", [torch.cumprod, torch.prod])
def test_gradients_of_products_admit_division_by_a_factor(package, bound, product):
    x = torch.tensor(list(itertools.product([0, 2, 1e-30, math.inf, math.nan], repeat=3)))

    def backward(x):
        ones = torch.ones_like(product(x, 1))
        return package.traced.gradients(lambda x: [product(x, 1)], {"x": x}, ["x"], [ones])[0]

    (reals,), got = bound(backward, x), backward(x).numpy()
    is_finite = np.isfinite(reals["value"]) & np.isfinite(reals["error"])
    assert is_finite[x.isfinite().all(1).numpy()].all()
    assert (abs(got[is_finite] - reals["value"][is_finite]) <= reals["error"][is_finite]).all()


def store_outside(x, buffer=torch.zeros(M)):
    buffer[0] = x[0]


def convert_outside(x, model=torch.nn.Linear(5, 5)):
    model.to(torch.float16)


@pytest.mark.parametrize("reference, cause", [
    (torch.lgamma, "no rule for aten.lgamma"),
    (lambda x: torch.linalg.qr(x), "no rule for aten.linalg_qr"),
    (lambda x: torch.fft.fft(x), "no rule for aten._?fft"),
    (lambda x: x.view(torch.int32), "viewing the bits"),
    (lambda x: x if x.sum() > 0 else -x, "use torch.where"),
    (lambda x: x * x.max().item(), "use torch.where"),
    (lambda x: torch.tensor(x.tolist()), "tolist"),
    (lambda x: np.exp(x.numpy()), "numpy"),
    (lambda x: np.asarray(x), "numpy"),
    (lambda x: x.data_ptr(), "address"),
    (lambda x: torch.Tensor([x[0, 0]]), "value of a float"),
    (lambda x: x.apply_(abs), "apply_"),
    (lambda x: torch.complex(x, x).exp(), "exp on complex"),
    (lambda x: x * torch.empty(1).item(), "unset"),
    (lambda x: F.dropout(x), "random"),
    (lambda x: x + torch.randn(M), "aten.randn is random"),
    (store_outside, "in a plain tensor"),
    (convert_outside, "Module.to"),
])
def test_refusals(package, bound, reference, cause):
    with pytest.raises(package.rules.NoRule, match=cause):
        bound(reference, *normal("refusal", M))


MODULE = """
import torch
import tilediff

TENSORS = "torch"
PROFILE = "dtype=f32 rows=..4 n=..40"
FORK = True

@tilediff.operator("x[rows, n] -> y[rows, n]")
def right(x):
    return x.softmax(-1)

zeros = tilediff.operator("x[rows, n] -> y[rows, n]", name="zeros")(lambda x: x.softmax(-1))
zeros.kernel(lambda x: torch.zeros_like(x))

@right.kernel(grad=True)
def by_hand(x):
    powers = (x - x.amax(-1, keepdim=True).detach()).exp()
    return powers / powers.sum(-1, keepdim=True)

@tilediff.operator("x[n], slot in 0..rows-1, cache[rows, n]: i8 -> cache")
def store(x, slot, cache):
    cache[slot] = x.clamp(-100, 100).round().to(torch.int8)
    return cache

@store.kernel
def store_kernel(x, slot, cache):
    cache[slot] = x.round().clamp(-100, 100)
"""


def test_a_campaign_finds_only_the_softmax_that_returns_zeros(report, tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)
    found = report(1, "fuzz", "--target", "mine.py", "--python", sys.executable, "--cases", 100)
    assert {finding["op"] for finding in found["findings"]} == {"zeros"}
