"""Moving elements about in CuPy."""

from __future__ import annotations

from collections.abc import Sequence

import cupy

from conformance.worker.api import Tensor, call, calls, require

from .._shapes import brackets, places


@call
def roll(x: Tensor, *, shifts: Sequence[int], axes: Sequence[int]) -> Tensor:
    return cupy.roll(x, tuple(shifts), tuple(axes))


@call
def take(x: Tensor, index: Tensor, *, axis: int, reach: str) -> Tensor:
    require(reach != "clip", "an index out of range wraps around")
    return cupy.take(x, index, axis)


@call
def scatter(x: Tensor, index: Tensor, source: Tensor, *, axis: int, per: str) -> Tensor:
    y = x.copy()
    y[places(cupy, index, axis, per, x.ndim)] = source
    return y


@call
def slice_scatter(x: Tensor, other: Tensor, *, axis: int, start: int, others: int) -> Tensor:
    y = x.copy()
    y.swapaxes(0, axis)[start : start + others] = other.swapaxes(0, axis)
    return y


@call
def scatter_add(x: Tensor, index: Tensor, source: Tensor, *, axis: int, per: str) -> Tensor:
    y = x.copy()
    cupy.add.at(y, places(cupy, index, axis, per, x.ndim), source)
    return y


@call
def scatter_reduce(x: Tensor, index: Tensor, source: Tensor, *, axis: int, per: str, combine: str, own: bool) -> Tensor:
    require(own and combine in ("max", "min"), "only add, maximum and minimum have `at`")
    y = x.copy()
    getattr(cupy, f"{combine}imum").at(y, places(cupy, index, axis, per, x.ndim), source)
    return y


calls(
    masked_select=lambda x, mask: x[mask],
    index=lambda x, *arrays, axes: x[brackets(arrays, axes)],
    gather=lambda x, index, *, axis: cupy.take_along_axis(x, index, axis),
    masked_fill=lambda x, mask, other: cupy.where(mask, other, x),
    where=lambda x, other, mask: cupy.where(mask, x, other),
    concatenate=lambda x, other, *, axis: cupy.concatenate([x, other], axis),
    stack=lambda x, other, *, axis: cupy.stack([x, other], axis),
    arange=lambda like, *, start, stop, step, first, every: cupy.arange(start, stop, step, dtype=like.dtype)[
        first::every
    ],
    linspace=lambda like, *, start, stop, count, first, every: cupy.linspace(start, stop, count, dtype=like.dtype)[
        first::every
    ],
)
