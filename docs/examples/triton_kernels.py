"""Two Triton kernels, a softmax and a tiled matmul, against their PyTorch references.

    tilediff fuzz --target triton_kernels.py

Without a GPU they run in Triton's interpreter. docs/triton.md explains the settings.
"""
import os

import torch
from torch import Tensor

import tilediff

if torch.cuda.is_available():
    DEVICE = "cuda"
else:
    os.environ["TRITON_INTERPRET"] = "1"  # before Triton is imported
    FORK = True

import triton  # noqa: E402
import triton.language as tl  # noqa: E402

TENSORS = "torch"


@tilediff.operator("x[rows, n] -> y[rows, n]")
def row_softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, dim=-1)


@triton.jit  # type: ignore[misc]
def softmax_kernel(x: tl.tensor, y: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    start = tl.program_id(0) * n
    columns = tl.arange(0, BLOCK)
    row = tl.load(x + start + columns, mask=columns < n, other=-float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(y + start + columns, weights / tl.sum(weights, axis=0), mask=columns < n)


@row_softmax.kernel(profile="dtype=f32,f16 rows=1..4 n=1..2048")
def triton_softmax(x: Tensor) -> Tensor:
    rows, n = x.shape
    y = torch.empty_like(x)
    softmax_kernel[(rows,)](x, y, n, BLOCK=triton.next_power_of_2(n))
    return y


@tilediff.operator("a[m, k], b[k, n] -> c[m, n]")
def product(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@triton.jit  # type: ignore[misc]
def matmul_kernel(a: tl.tensor, b: tl.tensor, c: tl.tensor, m: int, n: int, k: int,
                  TILE: tl.constexpr) -> None:
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        p = start + tl.arange(0, TILE)
        left = tl.load(a + i * k + p[None, :], mask=(i < m) & (p[None, :] < k), other=0.0)
        right = tl.load(b + p[:, None] * n + j, mask=(p[:, None] < k) & (j < n), other=0.0)
        total += tl.dot(left, right, input_precision="ieee")
    tl.store(c + i * n + j, total, mask=(i < m) & (j < n))


@product.kernel(profile="dtype=f32,f16 m=1..70 n=1..70 k=1..100")
def triton_matmul(a: Tensor, b: Tensor) -> Tensor:
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    matmul_kernel[triton.cdiv(m, 32), triton.cdiv(n, 32)](a, b, c, m, n, k, TILE=32)
    return c


def test_softmax() -> None:
    tilediff.fuzz(triton_softmax, cases=300)


def test_matmul() -> None:
    tilediff.fuzz(triton_matmul, cases=300)
