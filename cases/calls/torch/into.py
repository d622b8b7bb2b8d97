"""The in-place forms and `out=` in PyTorch, where they do not follow from the plain call."""

from __future__ import annotations

import torch
from torch.nn import functional

from conformance.worker.api import Tensor, in_place, require, with_out

from .elementwise import require_cast


def _cast(x: Tensor, dtype: str, to: str, overflow: str, out: Tensor) -> Tensor:
    require_cast(dtype, to, overflow)
    return out.copy_(x)


def require_lu_outputs(a: Tensor, form: str, pivot: bool) -> None:
    require(form == "plu" and pivot and not a.is_complex(), "torch's pivots and complex P are not the op's outputs")


def _lu(a: Tensor, form: str, pivot: bool, out: Tensor) -> Tensor:
    require_lu_outputs(a, form, pivot)
    return torch.linalg.lu(a, out=out)


def _median(x: Tensor, axis: int, method: str, out: Tensor) -> Tensor:
    require(method == "lower" or x.shape[axis] % 2 == 1, "median takes the lower of two")
    return torch.median(x, axis, keepdim=True, out=(out, x.new_empty(0, dtype=torch.int64)))


def lstsq_outputs(a: Tensor, b: Tensor, solution: Tensor) -> tuple[Tensor, ...]:
    require(a.ndim == b.ndim, "lstsq writes a matrix for each of its systems")
    return solution, a.real.new_empty(0), a.new_empty(0, dtype=torch.int64), a.real.new_empty(0)


def _range(function: Tensor, arguments: Tensor, is_whole: bool, out: Tensor) -> Tensor:
    require(is_whole, "the op's output is only a sample of the range")
    return function(*arguments, out=out)


def _reduction(combine: str) -> str:
    return f"a{combine}" if combine in ("max", "min") else combine


with_out(
    cast=lambda x, *, dtype, to, overflow, out: _cast(x, dtype, to, overflow, out),
    lu=lambda a, *, form, pivot, out: _lu(a, form, pivot, out),
    qr=lambda a, *, mode, out: torch.linalg.qr(a, mode, out=(a.new_empty(0), out) if mode == "r" else out),
    lstsq=lambda a, b, *, rcond, out: torch.linalg.lstsq(a, b, rcond, out=lstsq_outputs(a, b, out)),
    cummax=lambda x, *, axis, out: torch.cummax(x, axis, out=(out, x.new_empty(0, dtype=torch.int64))),
    median=lambda x, *, axis, method, out: _median(x, axis, method, out),
    arange=lambda like, *, start, stop, step, first, every, out: _range(
        torch.arange, (start, stop, step), (first, every) == (0, 1), out
    ),
    linspace=lambda like, *, start, stop, count, first, every, out: _range(
        torch.linspace, (start, stop, count), (first, every) == (0, 1), out
    ),
    scatter_reduce=lambda x, index, source, *, axis, per, combine, own, out: (
        torch.scatter_reduce if per == "elements" else torch.index_reduce
    )(x, axis, index, source, _reduction(combine), include_self=own, out=out),
)
in_place(
    silu=lambda x: functional.silu(x, inplace=True),
    hardswish=lambda x: functional.hardswish(x, inplace=True),
    gammaln=lambda x: x.lgamma_(),
    gammainc=lambda a, b: a.igamma_(b),
    scatter=lambda x, index, source, *, axis, per: (x.scatter_ if per == "elements" else x.index_copy_)(
        axis, index, source
    ),
    scatter_add=lambda x, index, source, *, axis, per: (x.scatter_add_ if per == "elements" else x.index_add_)(
        axis, index, source
    ),
    scatter_reduce=lambda x, index, source, *, axis, per, combine, own: (
        x.scatter_reduce_ if per == "elements" else x.index_reduce_
    )(axis, index, source, _reduction(combine), include_self=own),
    slice_scatter=lambda x, other, *, axis, start, others: x.narrow(axis, start, others).copy_(other),
)
