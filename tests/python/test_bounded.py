"""NumPy references: each agrees with NumPy, admits NumPy's own f32 result, and little else."""
import math
import re

import numpy as np
import pytest
from numpy import zeros
from numpy.lib.stride_tricks import as_strided, sliding_window_view  # noqa: F401

from tilediff import bounded
from tilediff.bounded.ufuncs import RULES
from tilediff.rules import NoRule, Rules

RANDOM = np.random.default_rng(1)
X, Y = RANDOM.standard_normal((2, 5, 7)).astype(np.float32)
N = RANDOM.integers(0, 5, (5, 7)).astype(np.int32)

# Expressions of x, y and the integers n. p is positive, and |t| < 1.
EXPRESSIONS = """
x + y; x - 2; 0.1 * x; x / p; 1 / p; -x; +x; abs(x); x ** 2; p ** y; 2 ** x; x // p; x % p
divmod(x, p); x < y; x >= 0; (x > 0) & (y > 0) | ~(x < y); (x > 0) ^ (n > 1); (x > 0) * y
(x > 0) + (y > 0); (x > 0) == (y > 0); x * n; n * x; n / p; np.float32(2) * x; x * np.ones(7)
x + [1, 2, 3, 4, 5, 6, 7]; np.exp(x); np.exp2(x); np.expm1(x); np.log(p); np.log2(p); np.log10(p)
np.log1p(p); np.sqrt(p); np.cbrt(x); np.tanh(x); np.sin(x); np.cos(x); np.tan(t); np.sinh(x)
np.cosh(x); np.arcsin(t); np.arccos(t); np.arctan(x); np.arctan2(x, p); np.arctan2(p, x)
np.arcsinh(x); np.arccosh(p + 1); np.arctanh(t); np.hypot(x, y); np.logaddexp(x, y)
np.logaddexp(0, 50 * x); np.logaddexp2(x, y); np.square(x); np.reciprocal(p); np.sign(x)
np.floor(x); np.ceil(x); np.trunc(x); np.rint(x); np.round(x, 1); x.round(); np.fmod(x, p)
np.maximum(x, 0); np.minimum(x, y); np.fmax(x, y); np.fmin(x, y); np.copysign(x, y)
np.heaviside(x, 0.5); np.deg2rad(x); np.degrees(x); np.ldexp(x, n); np.isnan(x); np.isfinite(x)
np.isinf(x); np.logical_and(x > 0, n); np.logical_not(x); np.clip(x, -1, 1); x.clip(min=0)
np.clip(x, None, y); np.where(x > 0, x, 0.1 * x); np.where(n > 1, x, -np.inf); np.nan_to_num(x)
np.nan_to_num(np.where(n > 1, x, np.nan)); np.select([x > 1, x < -1], [x, y], 0)
np.add(x, y, out=np.zeros((5, 7), x.dtype), where=n > 1); np.multiply(x, y, dtype=np.float64)
np.divide(x, y, out=np.zeros_like(x), where=y > 0); np.add.reduce(x); np.maximum.reduce(x, 1)
np.logaddexp.reduce(x, 1); np.hypot.reduce(x); np.add.accumulate(x, 1); np.maximum.accumulate(x)
np.logaddexp.accumulate(x, 1); np.subtract.outer(x[0], y); np.add.reduceat(x, [0, 2, 2, 5], 1)
x.sum(); x.sum(-1, keepdims=True); np.sum(x, (0, 1)); x.sum(1, dtype=np.float64); x[:, :0].sum(1)
x.sum(1, where=n > 1); x.max(1, where=y > 0, initial=-9); x.mean(0); x.mean(1, where=n < 4)
x.var(1); x.std(0, ddof=1); x.prod(1); x.min(); np.ptp(x, 1); x.cumsum(); np.cumprod(x, 1)
(x > 1).any(1); np.all(x > -1, 0); (x > 0).sum(1); (x > 0).mean(); np.count_nonzero(x > 0, axis=0)
np.nansum(np.where(n > 1, x, np.nan), 1); np.nanmax(np.where(n < 4, x, np.nan), 1); np.trace(x)
np.nanmean(np.where(n < 4, x, np.nan), 1); np.average(x, 1, p[0]); np.average(x, weights=p)
np.linalg.norm(x); np.linalg.norm(x, axis=1, keepdims=True); np.linalg.norm(x, 1, 0)
np.linalg.norm(x, 3, 1); np.linalg.norm(x, np.inf); np.linalg.norm(x, 1); np.linalg.norm(x[0], 0)
np.diff(x); np.diff(x, 2, 0, prepend=y[:1]); np.median(x, 1); np.median(x[:4], (0, 1))
x.argmax(); x.argmin(1); np.argmax(x, 0, keepdims=True); np.sort(x); np.sort(x, None)
np.argsort(x, 0); np.argsort(-x, kind="stable")[:, :3]; np.partition(x, 3)[:, 3]
np.argsort(np.rint(x), kind="stable"); np.argpartition(x, 3)[:, 3]; np.searchsorted([0, 1], x)
np.take_along_axis(y, np.argsort(x)[:, -2:], 1); y[np.arange(5), x.argmax(1)]; n[x.argmax(0)]
y[..., x.argmax(1)]; y[None, :, x.argmax(1)]; np.take(y, x.argmax(0), 0); np.take(x, n); x[n]
np.take(x, n + 4, 1, mode="wrap"); y[0, int(x[0].argmax())]; np.eye(7)[x.argmax(1)]; x[x > 0]
N[0][x.argmax(1)]; x[n > 1]; x[x[:, 0] > 0, 1:]; np.nonzero(x > 0); np.bincount(n[0], x[0], 6)
np.bincount(x.argmax(1)); (x * 9).astype(np.int8); np.rint(x * 9).astype(np.int16) * 2 + n
np.clip(np.rint(x * 99), -128, 127).astype(np.int8); (x * 4).astype(int) % 3; x.astype(bool)
((p * 3).astype(np.uint8) << 4) | (n & 15).astype(np.uint8); (x * 99).astype(int).astype(np.uint8)
np.bitwise_or.reduce((p * 3).astype(np.int32), 1); (x * 9).astype(np.int8).view(np.uint8)
x @ y.T; x[0] @ y.T; x @ y[0]; x[0] @ y[0]; np.matmul(x[:, None, None], y[..., None]); n @ x.T
(x * 9).astype(np.int32) @ n.T; x.dot(y.T); np.dot(x, 2); np.dot(x, np.stack([y.T, p.T]))
np.vdot(x, y); np.inner(x, y); np.outer(x[0], y); np.tensordot(x, y); np.tensordot(x, y, (0, 0))
np.tensordot(x, y, 0); np.einsum("ij,kj->ik", x, y); np.einsum("ij,kj", x, y); np.kron(x, y[0])
np.einsum("...j,...j->...", x, y[0]); np.einsum("ii->i", x[:, :5]); np.einsum("ii", x[:, :5])
np.einsum("ij,ik,ik->kj", x, y, p, optimize=True); np.einsum("ij,kl->li", x, y); np.polyval(y[0], x)
np.einsum("ij->ji", x); np.linalg.multi_dot([x, y.T, p]); np.convolve(x[0], y[0, :4])
np.convolve(x[0, :4], y[0], "same"); np.convolve(x[0], y[0, :3], "valid")
np.correlate(x[0], y[0, :3])
np.correlate(x[0, :4], y[0], "same"); np.correlate(x[0], y[0, :4], "same"); x.T; x.reshape(7, -1)
x.transpose(1, 0).ravel(); x.flatten(); x[1:, ::-2, None]; x[2, 3]; x.swapaxes(0, 1); x.flat[8]
np.moveaxis(x, 0, 1); np.expand_dims(x, 1).squeeze(); np.flip(x, 1); np.roll(x, 2, 1); np.triu(x, 1)
np.tile(x, 2); x.repeat(n[0], 1); np.broadcast_to(x[0], (2, 7)); np.diag(x[0]); np.split(x, [3], 1)
np.concatenate([x, y], axis=1); np.stack([x, n], -1); np.hstack((x, np.zeros((5, 1), x.dtype)))
np.append(x, y); np.block([[x, y]]); np.meshgrid(x[0], y[1]); np.atleast_3d(x); np.delete(x, 1, 0)
np.pad(x, 2); np.pad(x, ((0, 1), (2, 0)), constant_values=-np.inf); np.pad(x, 3, "reflect")
np.pad(x, 1, "edge"); np.pad(x, 1, constant_values=(1, 2)); sliding_window_view(x, (2, 3))[::2]
as_strided(x, (4, 3), (x.strides[0], 2 * x.itemsize)); np.apply_along_axis(np.cumsum, 0, x)
np.asarray(x); np.array(x, dtype=np.float64); np.ascontiguousarray(x.T)
np.array(x.tolist(), x.dtype)
np.array([[x[0, 0], 1], y[0, :2]], x.dtype); np.mean([x[0, 0], y[0, 0]]); np.full((2, 3), x[0, 0])
np.full_like(x, 0.1); np.ones_like(x) + x.size; sum(x); max(x[0]); min(x[0, 0], y[0, 0])
np.array([math.exp(x[0, 0]), math.erf(x[0, 1].item()), math.log(p[0, 0], 2)])
y[math.floor(p[0, 0])]
np.vectorize(math.erf)(x); np.vectorize(lambda a, b: a * b + 1)(x, y); np.kron(np.eye(2), x)
np.cos(n[..., None] * 100.0 ** -(np.arange(0, 8, 2) / 8)); n.astype(np.float32) * x; n.mean(1)
np.outer(np.arange(5, dtype=np.float32), x[0]); x * np.linalg.inv(2 * np.eye(7))[0]; n.dot(x.T)
"""
SPECIAL = """erf(x); erfc(x); expit(x); log_expit(9 * x); logit(t / 2 + 0.5); ndtr(x); xlogy(n, p)
xlog1py(x, p); softmax(x, 1); softmax(x); log_softmax(x, axis=0); logsumexp(x, 1, keepdims=True)"""

PROGRAMS = ["""
r = np.zeros((5, 5), x.dtype)
for i, j, k in np.ndindex(5, 5, 7):
    r[i, j] += x[i, k] * y[j, k]
""", """
r = zeros(5)
for i, row in enumerate(x):
    total = first = row[0]
    total += row[1]
    r[i] = total * first
""", """
r = np.empty_like(x)
pos = x > 0
r[pos] = 1 / (1 + np.exp(-x[pos]))
r[~pos] = np.exp(x[~pos])
r[n > 3] = -np.inf
r[y < -1] *= 2
""", """
r = x.copy()
view = r[1:3]
view *= 2
view -= y[0]
np.exp(r, out=r)
r.sort(0)
np.fill_diagonal(r, 0)
np.einsum('ii->i', r[:, 1:6])[:] = y[:, 0]
np.copyto(r, y, where=x > 1)
""", """
r = np.zeros((5, 7), x.dtype)
np.add.at(r, n[:, 0], x)
np.subtract.at(r, (n, x.argmax(0)), y)
np.maximum.at(r, n[:, 1], y)
np.put_along_axis(r, np.argsort(x)[:, :2], y[:, :2], 1)
r[np.arange(5), y.argmax(1)] = 1
r[x[:, 0].argmax()][2] = 9
""", """
counts, r = np.zeros(7, np.int32), np.full(5, -1, np.int64)
for i in range(5):
    best = x[i].argmax()
    if counts[best] < 1 and n[i, 0] != 2:
        r[i] = best
        counts[best] += 1
"""]


def listed(text):
    return [each.strip() for each in re.split("[;\n]", text) if each.strip()]


def run(code, x, y, n, names):
    names.update(x=x, y=y, n=n, p=abs(y) + 0.5, t=np.tanh(x) * 0.9)
    if "\n" in code:
        exec("def reference():" + code.replace("\n", "\n    ") + "return r", names)
    else:
        exec(f"def reference(): return {code}", names)
    result = names["reference"]()
    return list(result) if isinstance(result, (list, tuple)) else [result]


def evaluate(code, x=X, y=Y, dtype="f32", names=()):
    """Each result, and its array of REAL."""
    rules, names = Rules.standalone(dtype), {**globals(), **dict(names)}
    x, y = (bounded.wrap(rules, rules.input(each, dtype), dtype) for each in (x, y))
    with bounded.evaluating(rules, names):
        results = run(code, x, y, bounded.integers(N.copy()), names)
    return [(result, bounded.unwrap(rules, result)) for result in results]


def reals(code, *arguments, **options):
    return evaluate(code, *arguments, **options)[0][1]


def check(code, names=()):
    with np.errstate(all="ignore"):
        doubles, floats = (run(code, X.astype(dtype), Y.astype(dtype), N.copy(),
                               {**globals(), **dict(names)}) for dtype in (float, np.float32))
        results = evaluate(code, names=names)
        assert len(results) == len(floats)
        for (result, got), double, single in zip(results, doubles, floats):
            assert (result.shape, result.dtype) == (np.shape(single), np.asarray(single).dtype)
            value, error = got["value"], got["error"]
            np.testing.assert_allclose(value, double, rtol=1e-7, atol=1e-9)
            low, high = (np.asarray(end, np.float32) for end in (value - error, value + error))
            assert np.all((low <= np.float32(single)) & (np.float32(single) <= high))
            assert np.all(error <= 2e-4 * (1 + abs(value)))


@pytest.mark.parametrize("code", listed(EXPRESSIONS) + PROGRAMS)
def test_agrees_with_numpy(code):
    check(code)


@pytest.mark.parametrize("code", listed(SPECIAL))
def test_agrees_with_scipy(code):
    special = pytest.importorskip("scipy.special")
    name = code.partition("(")[0]
    check(code, {name: getattr(special, name)})
    check(f"special.{code}", {"special": special})


HARD = np.float32([0, 1e-42, 1e-30, 1e-8, 1e-3, 0.3, 0.5, 0.9999999, 1, 1.0000001, 1.5707964, 2, 3,
                   7.7, 20, 41, 88, 89, 104, 1e4, 1e9, np.inf, np.nan])
HARD = np.concatenate([HARD, -HARD])


@pytest.mark.parametrize("name", sorted(set(RULES) - {"clip", "ldexp"}))
def test_a_ufunc_admits_its_own_result_on_hard_values(name):
    ufunc = getattr(np, name, None) or getattr(pytest.importorskip("scipy.special"), name)
    x, y = np.meshgrid(HARD, HARD)
    want = reals("ufunc(*(x, y)[:ufunc.nin])", x, y, names={"ufunc": ufunc})
    value, error = want["value"], want["error"]
    with np.errstate(all="ignore"):
        got = ufunc(*(x, y)[:ufunc.nin]).astype(np.float32)
        passes = (np.float32(value - error) <= got) & (got <= np.float32(value + error))
    # A computed infinity may also be NaN.
    passes |= np.isinf(error) | ~np.isfinite(value) & np.isnan(got)
    assert passes.all(), list(zip(x[~passes], y[~passes], got[~passes], value[~passes]))[:4]
    assert np.isfinite(error).mean() > 0.15


def test_the_bound_of_a_long_recurrence_stays_small():
    x = np.resize(X, 200)
    assert reals("np.logaddexp.accumulate(x)", x)["error"].max() < 0.01


def test_what_a_reference_leaves_empty_is_free():
    for code in "np.empty(2)", "np.empty_like(x)", "np.empty(2, np.int8)", "np.exp(x, where=False)":
        assert np.isinf(reals(code)["error"]).all()


@pytest.mark.parametrize("code, message", [
    ("x if x.max() > 0 else y", "numpy.where"),
    ("x if (x > 0).any() else y", "numpy.where"),
    ("x if x[0, 0] else y", "numpy.where"),
    ("int(x[0, 0] > 0)", "numpy.where"),
    ("sorted(x[0])", "numpy.where"),
    ("max((x[0, i], i) for i in range(3))", "numpy.where"),
    ("float(x[0, 0])", r"float\(\)"),
    ("math.lgamma(x[0, 0])", "takes a Python float"),
    ("np.float32(x)", "astype"),
    ("np.float64(x[0, 0])", "astype"),
    ("np.fromiter(x[0], float)", "astype"),
    ("X.copy().__setitem__(0, x[0])", "numpy.zeros"),
    ("X.copy().__setitem__((0, 0), x[0, 0])", "numpy.zeros"),
    ("X.copy().__iadd__(x)", "numpy.zeros"),
    ("np.add.at(X.copy(), 0, x[0])", "numpy.zeros"),
    ("X.dot(x.T)", "plain array"),
    ("np.linalg.inv(x[:, :5])", "numpy.linalg.inv has no rule"),
    ("np.fft.fft(x)", "numpy.fft.fft has no rule"),
    ("np.nextafter(x, y)", "numpy.nextafter has no rule"),
    ("np.frexp(x)", "numpy.frexp has no rule"),
    ("np.linalg.norm(x, 2)", "numpy.linalg.norm"),
    ("np.pad(x, 1, 'mean')", "numpy.pad"),
    ("np.put(np.zeros(3), 0, 1)", "numpy.put"),
    ("x.view(np.int32)", "view of float32 as int32"),
    ("x.tobytes()", "ndarray.tobytes"),
    ("x * 1j", "multiply"),
    ("x.astype(complex)", "complex")])
def test_refuses_by_name(code, message):
    with pytest.raises(NoRule, match=message):
        evaluate(code)


def test_names_the_library_function_that_wants_plain_values():
    stats = pytest.importorskip("scipy.ndimage")
    with pytest.raises(NoRule, match="scipy.ndimage.uniform_filter"):
        evaluate("ndimage.uniform_filter(x)", names={"ndimage": stats})


def test_puts_the_originals_back_after_an_error():
    names = {"zeros": zeros, "min": 3}
    with pytest.raises(KeyError), bounded.evaluating(Rules.standalone(), names):
        kept = names["zeros"](3)
        raise KeyError
    assert names == {"zeros": zeros, "min": 3} and np.zeros is zeros
    assert type(math.exp) is type(len)
    with pytest.raises(NoRule, match="outside"):
        kept + 1


@pytest.mark.parametrize("dtype, name, unit", [("f16", "float16", 2 ** -11),
                                               ("bf16", "bfloat16", 2 ** -8),
                                               ("f8e4m3", "float8_e4m3fn", 2 ** -4)])
def test_a_cast_is_a_rounding_that_may_be_made_or_skipped(dtype, name, unit):
    narrow = getattr(np if dtype == "f16" else pytest.importorskip("ml_dtypes"), name)
    for code in "p.astype(T)", "\nr = np.zeros((5, 7), T)\nr[:] = p\n":
        (result, got), = evaluate(code, names={"T": narrow})
        p = abs(Y) + np.float32(0.5)
        assert result.dtype == narrow
        for kernel in p, p.astype(narrow).astype(float):
            assert np.all(abs(kernel - got["value"]) <= got["error"])
        assert np.all(got["error"] < 1.01 * unit * p)


@pytest.mark.parametrize("dtype, name", [("f16", "float16"), ("bf16", "bfloat16")])
def test_promotes_as_numpy_does(dtype, name):
    narrow = getattr(np if dtype == "f16" else pytest.importorskip("ml_dtypes"), name)
    x, y = X.astype(narrow), Y.astype(narrow)
    for code in listed("""
            x * 2; x * 0.1; x * n; x * np.float32(2); x * X; x.sum(1); x.mean(); x @ y.T
            x.astype(np.float32) * y; np.where(x > 0, x, 0); x / x.max(); np.zeros_like(x)
            np.concatenate([x, X]); np.maximum(x, 0); np.pad(x, 1); np.clip(x, -1, 1)"""):
        want, = run(code, x, y, N, dict(globals()))
        assert evaluate(code, x, y, dtype)[0][0].dtype == want.dtype, code


TIED = np.array([[1, 3, 3, 0], [4, 1, 2, 3]], np.float32)


def test_an_index_in_doubt_frees_only_what_it_may_reach():
    def free(code):
        return np.isinf(reals(code, TIED, TIED)["error"]).astype(int).tolist()
    assert free("np.take_along_axis(y, np.exp(x).argmax(1)[:, None], 1)") == [[1], [0]]
    assert free("y[[0, 1], x.argmax(1)]") == [0, 0]  # exact ties go to the first
    assert free("np.argsort(x)") == [[0, 0, 1, 1], [0] * 4]
    assert free("np.exp(x).argmax(1) << 1") == [1, 0]
    for write in "r[[0, 1], i] = 1", "np.add.at(r, ([0, 1], i), 1)":
        assert free(f"\nr, i = y.copy(), np.exp(x).argmax(1)\n{write}\n") == [[1] * 4, [0] * 4]


@pytest.mark.parametrize("code", ["y[1, :int(np.exp(x[0]).argmax())].sum()",
                                  "y[1, 0] if (np.exp(x).argmax(1) == 1).any() else y[1, 1]",
                                  "y[1, 0] * len(x[np.exp(x) > np.exp(3)])",
                                  "y[1, 0] * N[0][np.exp(x).argmax(1)].sum()"])
def test_a_doubtful_integer_that_becomes_plain_frees_the_case(code):
    assert np.isinf(reals(code, TIED, TIED)["error"])
    assert np.isfinite(reals(code, TIED * [1, 2, 3, 4], TIED)["error"])


def test_a_rounded_integer_keeps_both_answers():
    got = reals("np.rint(x / 3).astype(np.int8)", np.float32([4.5, 5]), np.float32([0]))
    assert (got["value"].tolist(), got["error"].tolist()) == ([1.5, 2], [0.5, 0])


def test_angles_from_integer_positions_are_bounded():
    code = "np.cos((n * 1000).astype(np.float32) * 0.37 ** np.arange(7, dtype=np.float32))"
    got = reals(code)
    frequencies = np.exp(np.arange(7, dtype=np.float32) * np.log(np.float32(0.37)))
    other = np.cos((N * 1000).astype(np.float32) * frequencies)
    assert np.all(abs(other - got["value"]) <= got["error"])
    assert abs(other - got["value"]).max() > 1e-5  # so a table's bound would be a false alarm


def test_a_large_negative_integer_is_not_a_mask():
    got = reals("np.where(x > -9, (n - 70000).astype(np.float32), 0) * 0.5", dtype="f16")
    assert np.array_equal(got["value"], (N - 70000) / 2)


MODULE = """
import math
import numpy as np
from numpy import zeros
import tilediff

PROFILE = "dtype=f32 rows=1..3 n=1..12"

@tilediff.operator("x[rows, n], position[rows]: i32 in 0..4000 -> y[rows, n], best[rows]: i64")
def turned(x, position):
    angles = position[:, None] / 10000 ** (np.arange(x.shape[1]) / x.shape[1])
    y = zeros(x.shape, x.dtype)
    for i, j in np.ndindex(x.shape):
        y[i, j] = max(0, x[i, j]) * math.cos(angles[i, j])
    return y, np.tanh(x).argmax(1)

@turned.kernel
def mine(x, position):
    steps = np.arange(x.shape[1], dtype=np.float32) * np.float32(-math.log(BASE) / x.shape[1])
    angles = position[:, None].astype(np.float32) * np.exp(steps)
    return np.maximum(x, 0) * np.cos(angles), x.argmax(1)
"""


@pytest.mark.parametrize("base, status", [(10000, 0), (10010, 1)])
def test_a_campaign_judges_a_kernel_by_a_naive_reference(tilediff, tmp_path, base, status):
    (tmp_path / "mine.py").write_text(MODULE.replace("BASE", str(base)))
    result = tilediff("fuzz", "--target", "mine.py", "--cases", 100, "--jobs", 1, "--fail-fast")
    assert result.returncode == status, result.stdout + result.stderr
