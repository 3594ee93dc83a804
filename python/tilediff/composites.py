"""Functions that NumPy and PyTorch references share, written with the rules on arrays of REAL."""
from __future__ import annotations

import math
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .rules import ANYTHING, BYTES, REAL, Axes, Reals, Rules, axes_of, dense


class Term:
    """An array of REAL with Python's operators, so that formulas read as such."""

    def __init__(self, rules: Rules, reals: Reals) -> None:
        self.rules, self.reals = rules, reals

    def term(self, x: Term | float) -> Term:
        return x if isinstance(x, Term) else Term(self.rules, self.rules.constant(x))

    def apply(self, function: str, *others: Term | float) -> Term:
        operands = [self.term(x).reals for x in others]
        return Term(self.rules, self.rules.apply(function, self.reals, *operands))

    def __getattr__(self, function: str) -> Callable[..., Term]:
        """x.exp(), x.maximum(0), condition.where(a, b), and the other FUNCTIONS."""
        return lambda *others: self.apply(function, *others)

    def __neg__(self) -> Term:
        return self.apply("neg")

    def __add__(self, other: Term | float) -> Term:
        return self.apply("add", other)

    def __sub__(self, other: Term | float) -> Term:
        return self.apply("sub", other)

    def __mul__(self, other: Term | float) -> Term:
        return self.apply("mul", other)

    def __truediv__(self, other: Term | float) -> Term:
        return self.apply("div", other)

    def __rsub__(self, other: float) -> Term:
        return self.term(other) - self

    def __rtruediv__(self, other: float) -> Term:
        return self.term(other) / self


# ---- Element by element

def softplus(x: Term) -> Term:
    """Kernels use both log(1 + exp x) and a form that cannot overflow. This has the larger error,
    which is the first's. Above 40, softplus has a slope of 1 in double precision."""
    return x.minimum(40).exp().log1p() + (x - 40).maximum(0)


def logaddexp(a: Term, b: Term) -> Term:
    """The shift cancels whatever it is. As a constant, it does not bring the operands' errors in
    twice more, which would triple the bound at each step of a recurrence."""
    top = Term(a.rules, a.rules.lift("constant", a.maximum(b).reals["value"]))
    return top + ((a - top).exp() + (b - top).exp()).log()


def odd(x: Term, of_magnitude: Term) -> Term:
    return x.less(0).where(-of_magnitude, of_magnitude)


def asin(x: Term) -> Term:
    return (x / (((1 - x) * (x + 1)).sqrt() + 1)).atan() * 2


def atan2(y: Term, x: Term) -> Term:
    """It is free on the negative x axis, where the sign of a zero decides it."""
    return (y / ((x * x + y * y).sqrt() + x)).atan() * 2


def hypot(a: Term, b: Term) -> Term:
    """C's hypot(inf, NaN) is infinite, and the formula's is NaN."""
    is_infinite = a.is_infinite().apply("or", b.is_infinite())
    return is_infinite.where(Term(a.rules, ANYTHING), (a * a + b * b).sqrt())


def copysign(a: Term, b: Term) -> Term:
    """Kernels differ on the sign of a zero, so there either sign passes."""
    either = Term(a.rules, ANYTHING).less(0).where(-a, a)
    return b.equal(0).where(either, odd(b, a.abs()))


FORMULAS: dict[str, Callable[..., Any]] = {
    "greater": lambda a, b: b.less(a),
    "greater_equal": lambda a, b: b.less_equal(a),
    "is_finite": lambda x: x.is_nan().apply("or", x.is_infinite()).apply("not"),
    "clamp": lambda x, low, high: x.maximum(low).minimum(high),
    "fmax": lambda a, b: a.is_nan().where(b, b.is_nan().where(a, a.maximum(b))),
    "fmin": lambda a, b: a.is_nan().where(b, b.is_nan().where(a, a.minimum(b))),
    "copysign": copysign,
    "heaviside": lambda x, at_zero: x.equal(0).where(at_zero, x.term(0).less(x)),
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "floor_divide": lambda a, b: (a / b).floor(),
    "remainder": lambda a, b: a - (a / b).floor() * b,
    "fmod": lambda a, b: a - (a / b).trunc() * b,
    "hypot": hypot,
    "cbrt": lambda x: odd(x, x.abs().pow(1 / 3)),
    "exp10": lambda x: (x * math.log(10)).exp(),
    "log10": lambda x: x.log() * math.log10(math.e),
    "tan": lambda x: x.sin() / x.cos(),
    "asin": asin,
    "acos": lambda x: math.pi / 2 - asin(x),
    "atan2": atan2,
    "sinh": lambda x: (x.exp() - (-x).exp()) * 0.5,
    "cosh": lambda x: (x.exp() + (-x).exp()) * 0.5,
    "asinh": lambda x: odd(x, (x.abs() + (x * x + 1).sqrt()).log()),
    "acosh": lambda x: (x + ((x - 1) * (x + 1)).sqrt()).log(),
    "atanh": lambda x: (x.log1p() - (-x).log1p()) * 0.5,
    "deg2rad": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "erfc": lambda x: 1 - x.erf(),
    "ndtr": lambda x: ((x * math.sqrt(0.5)).erf() + 1) * 0.5,
    "softplus": softplus,
    "log_sigmoid": lambda x: -softplus(-x),
    "logit": lambda x: x.log() - (1 - x).log(),
    "logaddexp": logaddexp,
    "logaddexp2": lambda a, b: logaddexp(a * math.log(2), b * math.log(2)) / math.log(2),
    "xlogy": lambda x, y: x.equal(0).where(y.is_nan().where(y, 0), x * y.log()),
    "xlog1py": lambda x, y: x.equal(0).where(y.is_nan().where(y, 0), x * y.log1p()),
}


def apply(rules: Rules, function: str, *operands: Reals) -> Reals:
    """One of FORMULAS or of the rules' FUNCTIONS."""
    if function in FORMULAS:
        y: Term = FORMULAS[function](*(Term(rules, x) for x in operands))
        return y.reals
    return rules.apply(function, *operands)


# ---- Along axes

def shifted(rules: Rules, x: Reals, axis: Axes) -> tuple[Reals, Reals]:
    top = rules.reduce("largest", x, axis, keepdims=True)
    return rules.apply("sub", x, top), top


def softmax(rules: Rules, x: Reals, axis: Axes) -> Reals:
    powers = rules.apply("exp", shifted(rules, x, axis)[0])
    return rules.apply("div", powers, rules.reduce("sum", powers, axis, keepdims=True))


def log_softmax(rules: Rules, x: Reals, axis: Axes) -> Reals:
    z = shifted(rules, x, axis)[0]
    total = rules.reduce("sum", rules.apply("exp", z), axis, keepdims=True)
    return rules.apply("sub", z, rules.apply("log", total))


def logsumexp(rules: Rules, x: Reals, axis: Axes, keepdims: bool = False) -> Reals:
    z, top = shifted(rules, x, axis)
    total = rules.reduce("sum", rules.apply("exp", z), axis, keepdims)
    return rules.apply("add", top.reshape(total.shape), rules.apply("log", total))


def variance(rules: Rules, x: Reals, axis: Axes, correction: float = 0,
             keepdims: bool = False) -> Reals:
    """Over the count less `correction`."""
    y = Term(rules, rules.reduce("variance", x, axis, keepdims))
    count = math.prod(x.shape[each] for each in axes_of(axis, x.ndim))
    return (y * count / max(count - correction, 0) if correction else y).reals


def norm(rules: Rules, x: Reals, order: float, axis: Axes, keepdims: bool = False) -> Reals:
    """The p-norm of vectors."""
    size = Term(rules, x).abs()
    if math.isinf(order):
        return rules.reduce("largest" if order > 0 else "smallest", size.reals, axis, keepdims)
    terms = size.not_equal(0) if order == 0 else size.pow(order)
    total = Term(rules, rules.reduce("sum", terms.reals, axis, keepdims))
    return (total if order == 0 else total.pow(1 / order)).reals


def sort(rules: Rules, x: Reals, axis: int, descending: bool = False) -> Reals:
    """The top k are the first k of a descending sort."""
    if descending:
        return rules.apply("neg", rules.reduce("sort", rules.apply("neg", x), axis))
    return rules.reduce("sort", x, axis)


def argsort(rules: Rules, x: Reals, axis: int, descending: bool = False,
            stable: bool = False) -> Reals:
    return rules.reduce("stable_argsort" if stable else "argsort",
                        rules.apply("neg", x) if descending else x, axis)


def scan(rules: Rules, function: str, x: Reals, axis: int) -> Reals:
    """The running result of a binary function, such as a cumulative maximum."""
    y = np.moveaxis(x, axis, 0).copy()
    for i in range(1, len(y)):
        y[i, ...] = apply(rules, function, y[i - 1, ...], y[i, ...])
    return np.moveaxis(y, 0, axis)


# ---- Windows and contractions

def pad(x: Reals, widths: Sequence[Sequence[int]], fill: Reals | None = None) -> Reals:
    """`widths` has (before, after) for each of the last axes. Without a fill, it adds zeros."""
    widths = [(0, 0)] * (x.ndim - len(widths)) + list(widths)
    y = np.zeros([before + n + after for (before, after), n in zip(widths, x.shape)], REAL)
    if fill is not None:
        y[...] = fill
    inside = tuple(slice(before, before + n) for (before, _), n in zip(widths, x.shape))
    y.view(BYTES)[inside] = x.view(BYTES)
    return y


def windows(x: Any, kernel: Sequence[int], stride: Sequence[int], dilation: Sequence[int]) -> Any:
    """A view [..., *positions, *kernel] of the windows over the last axes of any array."""
    spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilation)]
    slide: Any = np.lib.stride_tricks.sliding_window_view
    view = slide(x, spans, tuple(range(x.ndim - len(spans), x.ndim)))
    return view[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


def einsum_labels(subscripts: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """A letter for each axis of the operands and of the result."""
    left, arrow, result = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    hidden = [rank - len(term) + 3 if "..." in term else 0 for term, rank in zip(terms, ranks)]
    batch = spare[:max(hidden)]
    if not arrow:
        result = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    labels = [term.replace("...", batch[len(batch) - n:]) for term, n in zip(terms, hidden)]
    result = result.replace("...", batch)
    if (len(terms) != len(ranks) or [len(each) for each in labels] != list(ranks)
            or not set(result) <= set("".join(labels)) or len(set(result)) < len(result)):
        raise ValueError(f"the subscripts {subscripts!r} do not fit operands of ranks {ranks}")
    return labels, result


def arranged(x: Reals, labels: str, *groups: str) -> Reals:
    """x with one axis for each group of labels."""
    shape = [math.prod(x.shape[labels.index(c)] for c in group) for group in groups]
    moved = x.transpose([labels.index(c) for c in "".join(groups)])
    return moved.view(BYTES).reshape(shape).view(REAL)


def einsum(rules: Rules, subscripts: str, *operands: Reals) -> Reals:
    """Contracts the operands from left to right, each pair as a matrix product."""
    all_labels, result = einsum_labels(subscripts, [x.ndim for x in operands])
    extents: dict[str, int] = {}
    for labels, x in zip(all_labels, operands):
        for c, n in zip(labels, x.shape):
            extents[c] = np.broadcast_shapes((extents.get(c, 1),), (n,))[0]

    def prepared(number: int) -> tuple[Reals, str]:
        """An operand's diagonal, summed over the labels that only it has."""
        x, labels = operands[number], all_labels[number]
        x = np.broadcast_to(x, [extents[c] for c in labels])
        once = "".join(dict.fromkeys(labels))
        if once != labels:
            grid = np.indices([extents[c] for c in once], sparse=True)
            x = x[tuple(grid[once.index(c)] for c in labels)]
        others = result + "".join(all_labels[:number] + all_labels[number + 1:])
        lone = [axis for axis, c in enumerate(once) if c not in others]
        return rules.reduce("sum", x, lone) if lone else x, "".join(c for c in once if c in others)

    a, left = prepared(0)
    for number in range(1, len(operands)):
        b, right = prepared(number)
        needed = result + "".join(all_labels[number + 1:])
        batch = "".join(c for c in left if c in right and c in needed)
        inner = "".join(c for c in left if c in right and c not in needed)
        rows = "".join(c for c in left if c not in right)
        columns = "".join(c for c in right if c not in left)
        a, b = arranged(a, left, batch, rows, inner), arranged(b, right, batch, inner, columns)
        left = batch + rows + columns
        product = rules.matmul(a, b) if inner else rules.apply("mul", a, b)
        a = product.reshape([extents[c] for c in left])
    return dense(arranged(a, left, *result), tuple(extents[c] for c in result))
