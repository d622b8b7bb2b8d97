"""Sums and scans in CuPy."""

from __future__ import annotations

from collections.abc import Sequence

import cupy
from cupyx.scipy import special

from conformance.worker.api import Tensor, call, calls, require


@call
def cumsum(x: Tensor, *, axis: int) -> Tensor:
    return cupy.cumsum(x, axis)


@call
def sum(x: Tensor, *, axes: Sequence[int], keepdims: bool) -> Tensor:
    return cupy.sum(x, tuple(axes), keepdims=keepdims)


@call
def vector_norm(x: Tensor, *, axes: Sequence[int], keepdims: bool, setting: float) -> Tensor:
    require(len(axes) == 1, "over two axes, norm is a matrix's")
    return cupy.linalg.norm(x, setting, axes[0], keepdims)


calls(
    mean=lambda x, *, axes, keepdims: cupy.mean(x, tuple(axes), keepdims=keepdims),
    var=lambda x, *, axes, keepdims, setting: cupy.var(x, tuple(axes), ddof=setting, keepdims=keepdims),
    std=lambda x, *, axes, keepdims, setting: cupy.std(x, tuple(axes), ddof=setting, keepdims=keepdims),
    prod=lambda x, *, axes, keepdims: cupy.prod(x, tuple(axes), keepdims=keepdims),
    max=lambda x, *, axes, keepdims: cupy.max(x, tuple(axes), keepdims=keepdims),
    min=lambda x, *, axes, keepdims: cupy.min(x, tuple(axes), keepdims=keepdims),
    any=lambda x, *, axes, keepdims: cupy.any(x, tuple(axes), keepdims=keepdims),
    logsumexp=lambda x, *, axes, keepdims: special.logsumexp(x, tuple(axes), keepdims=keepdims),
    cumprod=lambda x, *, axis: cupy.cumprod(x, axis),
)
