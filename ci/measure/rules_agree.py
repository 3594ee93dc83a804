"""Compares the C rules for error bounds with a NumPy model of them, on seeded random expressions.

Both evaluate each operation of an expression from the model's operands, and must give the same
value, bound and size. The exit status is 1 if they differ for a reason that docs/bounds.md lacks.
"""
import argparse
import importlib.util
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from common import flag_parser, table_head, table_row

Array = NDArray[Any]
Rules = Any  # tilediff.rules.Rules, which is imported from the build
TYPES, STORES = ["f32", "f16", "bf16"], ["operands", "statistics", "all"]
# From oracle/rules/rules.h.
FLOAT, DATA, SUMMED, COMPUTED, DECAYS, EXP, ONE_PLUS_EXP = (1 << n for n in (0, 2, 3, 6, 7, 8, 9))
NO_GRID, COARSEST_GRID = -1000, 127

FUNCTIONS = ["exp", "log", "sqrt", "rsqrt", "tanh", "erf", "sigmoid", "sin", "cos"]
STEPS = ["rint", "floor", "ceil", "trunc"]
COMPARISONS = ["less", "less_equal", "equal", "not_equal"]
EXTREMES = ["maximum", "minimum", "largest", "smallest"]
BINARY: dict[str, Any] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide,
    "maximum": np.maximum, "minimum": np.minimum,
    **{name: getattr(np, name) for name in COMPARISONS}}
REDUCTIONS: dict[str, Any] = {
    "sum": np.sum, "mean": np.mean, "variance": np.var, "largest": np.max, "smallest": np.min}
OPERATIONS = [*FUNCTIONS, *STEPS, *BINARY, *REDUCTIONS, "neg", "abs", "cumsum", "where", "cast",
              "pow", "matmul", "logistic", *3 * ["add", "sub", "mul", "div", "exp", "matmul"]]
CONSTANTS = [1.0, 2.0, -3.0, 0.5, 0.1, 1e-5, 2 ** -0.5]


@dataclass
class Node:
    text: str
    c: Array
    model: Any


def draw_values(random: np.random.Generator, n: int) -> Array:
    z = random.standard_normal((n, n))
    odd = random.choice([0, np.nan, np.inf, -np.inf], z.shape)
    fills = [z, z, np.abs(z), np.rint(3 * z), z + 16, 32 * z, z * 2.0 ** random.integers(-70, 30),
             np.where(random.random(z.shape) < 0.1, odd, z)]
    return np.asarray(fills[random.integers(len(fills))])


def operate(model: Any, rules: Rules, random: np.random.Generator, name: str,
            a: Node, b: Node, c: Node) -> Node:
    """One operation, on both sides. Only `b` can be a constant."""
    if name in FUNCTIONS:
        return Node(f"{name}({a.text})", rules.apply(name, a.c), getattr(model, name)(a.model))
    if name in (*STEPS, "neg", "abs"):
        function = getattr(np, "negative" if name == "neg" else name)
        return Node(f"{name}({a.text})", rules.apply(name, a.c), function(a.model))
    if name in BINARY:
        # The model's maximum would cast both operands or neither, and forget a statistic.
        left, right = (model.use(x.model) if name in EXTREMES else x.model for x in (a, b))
        return Node(f"{name}({a.text}, {b.text})", rules.apply(name, a.c, b.c),
                    BINARY[name](left, right))
    if name in REDUCTIONS:
        return Node(f"{name}({a.text})", rules.reduce(name, a.c, 1, keepdims=True),
                    REDUCTIONS[name](a.model, 1, keepdims=True))
    if name == "cumsum":
        return Node(f"cumsum({a.text})", rules.reduce(name, a.c, 1), np.cumsum(a.model, 1))
    if name == "where":
        return Node(f"where({a.text} < {c.text}, {c.text}, {b.text})",
                    rules.apply(name, rules.apply("less", a.c, c.c), c.c, b.c),
                    np.where(a.model < c.model, c.model, b.model))
    if name == "cast":
        dtype = model.rules.dtype
        return Node(f"cast({a.text})", rules.cast(a.c, dtype), model.cast(a.model, dtype))
    if name == "pow":
        k = float(random.choice([2, 3, 0.5, -0.5]))
        return Node(f"pow({a.text}, {k})", rules.apply(name, a.c, rules.constant(k)),
                    a.model ** 2 * a.model if k == 3 else a.model ** k)
    if name == "logistic":
        below = rules.apply("add", rules.constant(1.0), rules.apply("exp", c.c))
        return Node(f"{a.text} / (1 + exp({c.text}))", rules.apply("div", a.c, below),
                    a.model / (1 + np.exp(c.model)))
    return Node(f"matmul({a.text}, {c.text})", rules.matmul(a.c, c.c), a.model @ c.model)


def values_match(c: Array, x: Any) -> Array:
    return np.asarray((np.abs(c["value"] - x.v) <= 1e-6 * x.e + 1e-12 * x.m) | (c["value"] == x.v)
                      | (np.isnan(c["value"]) & np.isnan(x.v)))


def matches(c: Array, x: Any) -> Array:
    """Where the two are the same, but for the rounding of doubles."""
    same = (values_match(c, x) & (np.abs(c["error"] - x.e) <= 1e-5 * x.e + 1e-15 * x.m)
            & np.isclose(c["size"], x.m, 1e-5, 0))
    return np.asarray(np.where(x.free, np.isinf(c["error"]), same))


def as_reals(x: Any, like: Array) -> Array:
    """The model's result, with its facts about the whole tensor given to each element."""
    y = like.copy()
    y["value"], y["error"], y["size"], y["terms"] = x.v, x.e, np.where(x.free, 0, x.m), x.terms
    y["grid"] = np.clip(np.log2(x.q), NO_GRID, COARSEST_GRID)
    y["flags"] &= 0xffff ^ (DATA | SUMMED | COMPUTED | DECAYS | ONE_PLUS_EXP)
    y["flags"] |= (FLOAT | (SUMMED if x.statistic else DATA) | COMPUTED * bool(x.computed)
                   | DECAYS * bool(x.decays))
    return y


def allowed_differences(model: Any, name: str, y: Node, a: Node, b: Node,
                        c: Node) -> dict[str, Array]:
    """For each reason that applies to this operation, the elements that it can explain."""
    got, want = y.c, y.model
    excess, scale = got["error"] - want.e, np.abs(want.v) + want.e
    same_value = values_match(got, want)
    if name in ("mean", "variance"):
        most = 2 * a.c.shape[1] * model.ETA + 1e-5 * want.e
        is_exact = (a.c["error"] == 0).all(axis=1, keepdims=True)
        rounding = is_exact * 3 * a.c.shape[1] * model.U * want.m
        fits = same_value & (excess >= 0)
        return {"A running mean can underflow": fits & (excess <= most),
                "A running mean rounds at every term": fits & (excess <= most + rounding)}
    if name in STEPS:
        return {"NaN stays NaN when it is rounded": np.isnan(a.c["value"]) & np.isnan(got["value"])}
    if name in ("mul", "pow", "matmul"):
        is_zero = (got["size"] == 0) & (got["error"] == 0) & (want.e <= 100 * model.ETA)
        is_inexact = name == "mul" and not b.model.computed and b.model.e > 0
        return {"A product with an exact zero is exact": is_zero & same_value,
                "An inexact constant has no grid": is_inexact & (want.e == 0) & same_value}
    if name in EXTREMES:
        has_free = a.model.free | b.model.free if name in BINARY else a.model.free.any(1)[:, None]
        return {"A free element may be NaN, which frees a maximum":
                has_free & np.isinf(want.v) & np.isinf(got["error"])}
    if name == "div":
        divisor = model.use(b.model)
        is_extreme = ((np.abs(divisor.v) - divisor.e < 1 / model.MAX)
                      | (np.abs(divisor.v) + divisor.e > 1 / model.TINY))
        return {"A reciprocal can overflow or underflow": is_extreme & (excess > 0),
                "Exponentials stay positive":
                (b.c["flags"] & EXP > 0) & (divisor.e > divisor.v / 2) & (excess < 0)}
    if name in (*COMPARISONS, "where"):
        has_nan = np.isnan(a.c["value"]) | np.isnan((c if name == "where" else b).c["value"])
        return {"A comparison with NaN is free": has_nan & np.isinf(got["error"])}
    if name == "logistic":
        # The error of 1 + exp z, with its casts, stands in for that of z alone.
        z = model.use(c.model)
        u = 2.0 ** -model.TYPES[model.rules.dtype if model.rules.store == "all" else "f32"][0]
        is_near = same_value & (np.abs(excess) <= want.e + 4 * u * scale)
        is_same = a.c["value"] + 1 == np.exp(z.v) + 1
        is_near |= (a.model.form[0] == "exp") & is_same & same_value
        is_wide = (z.e + 4 * model.U * z.m > 0.25) | (z.v > 11)
        return {"The sigmoid pattern starts from the divisor":
                is_near | (is_wide & (excess > 0)) | ~np.isfinite(z.v) | ~np.isfinite(a.c["value"])}
    return {}


def is_regrouped(model: Any, y: Node) -> Array:
    """Where a tiny product's bound is larger than the model's by what underflows can add."""
    got, want = y.c, y.model
    excess, most = got["error"] - want.e, np.minimum(3 * (want.m + want.e), model.ETA * 2.0 ** 57)
    return np.asarray(values_match(got, want) & (excess > 0) & (excess <= 1.001 * most))


def facts_match(name: str, y: Node, a: Node, b: Node) -> bool:
    """Whether t, k and q agree. An element of a selection or a cumsum may have tighter ones."""
    got, want = y.c, as_reals(y.model, y.c)
    if name in ("mul", "div", "pow", "logistic"):
        # The model keeps t only through scalar factors.
        is_kept = (got["terms"] == a.c["terms"]) | (name == "mul" and got["terms"] == b.c["terms"])
        want["terms"] = np.maximum(want["terms"], got["terms"] * is_kept)
    exact = (got["error"] == 0) & (got["size"] > 0)
    pairs = [(got["terms"], want["terms"]), (got["flags"] & DECAYS, want["flags"] & DECAYS),
             (-got["grid"][exact], -want["grid"][exact])]
    may_be_tighter = name in (*EXTREMES, "where", "cumsum", "logistic")
    compare: Any = np.less_equal if may_be_tighter else np.equal
    return all(compare(ours, theirs).all() for ours, theirs in pairs)


def run_expression(model: Any, seed: int, length: int, counts: Counter[str]) -> None:
    random = np.random.default_rng(seed)
    dtype, store = TYPES[seed % 3], STORES[seed // 3 % 3]
    rules = importlib.import_module("tilediff.rules").Rules.standalone(dtype, f"store={store}")
    n = int(random.choice([2, 3, 5, 9, 17]))
    values = [model.rounded(draw_values(random, n), dtype) for _ in range(3)]
    inputs = model.evaluate(lambda *x: x, values, model.Rules(dtype, store))
    nodes = [Node(text, rules.input(x, dtype), y) for text, x, y in zip("xyz", values, inputs)]
    for _ in range(length):
        name = str(random.choice(OPERATIONS))
        a, b = (nodes[max(random.integers(len(nodes), size=2))] for _ in range(2))
        square = [node for node in nodes if node.c.shape == (n, n)]
        c = square[random.integers(len(square))]
        if random.random() < 0.2:
            k = random.random((n, n)) if random.random() < 0.2 else random.choice(CONSTANTS)
            b = Node("table" if np.ndim(k) else str(k), rules.constant(k), model.lift(k))
        name = "mul" if name == "matmul" and a.c.shape[1] == 1 else name
        y = operate(model, rules, random, name, a, b, c)
        left = ~matches(y.c, y.model)
        counts["None: bounded"] += int((~left & ~y.model.free).sum())
        counts["None: free"] += int((~left & y.model.free).sum())
        reasons = allowed_differences(model, name, y, a, b, c)
        if name in ("mul", "div", "pow", "logistic"):
            reasons["Regrouped factors can underflow"] = is_regrouped(model, y)
        for reason, where in reasons.items():
            counts[reason] += int((left & where).sum())
            left &= ~where
        if left.any() or not facts_match(name, y, a, b):
            counts["Unexplained"] += max(int(left.sum()), 1)
            at = np.unravel_index(left.argmax(), left.shape)
            print(f"seed {seed}, {dtype}, store={store}: {y.text[:200]}\n  C {y.c[at]}\n"
                  f"  model {as_reals(y.model, y.c)[at]}", file=sys.stderr)
            return
        nodes.append(Node(y.text, as_reals(y.model, y.c), y.model))


def parse_flags() -> argparse.Namespace:
    parser = flag_parser(__doc__)
    add = parser.add_argument
    add("--model", type=Path, required=True, help="the model, bounds.py")
    add("--expressions", type=int, default=2000)
    add("--length", type=int, default=12, help="operations in each")
    add("--seed", type=int, default=0, help="of the first expression; the others count on")
    return parser.parse_args()


def main() -> int:
    flags = parse_flags()
    spec = importlib.util.spec_from_file_location("bounds", flags.model)
    if not spec or not spec.loader:
        raise RuntimeError(f"{flags.model} is not a Python file")
    model = sys.modules["bounds"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(model)
    sys.path.insert(0, str(flags.build / "python"))
    counts = Counter({"None: bounded": 0, "None: free": 0, "Unexplained": 0})
    with np.errstate(all="ignore"):
        for seed in range(flags.seed, flags.seed + flags.expressions):
            run_expression(model, seed, flags.length, counts)
    print(table_head("Difference", "Elements"))
    for reason, count in counts.most_common():
        print(table_row(reason, f"{count:,}"))
    return int(counts["Unexplained"] > 0)
