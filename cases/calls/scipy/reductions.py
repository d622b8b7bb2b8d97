"""Sums and scans in the control, by another route than the reference where there is one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from conformance.worker.api import Tensor, call, widening_calls

from ._half import stored_like, working


@call
def cumsum(x: Tensor, *, axis: int) -> Tensor:
    return stored_like(x, np.cumsum(working(x), axis))


@call
def sum(x: Tensor, *, axes: Sequence[int], keepdims: bool) -> Tensor:
    return stored_like(x, np.sum(working(x), tuple(axes), keepdims=keepdims))


@call
def cdist(x: Tensor, y: Tensor) -> Tensor:
    # scipy.spatial works in double precision.
    return stored_like(x, np.linalg.norm(working(x)[..., None, :] - y[..., None, :, :], axis=-1))


@call
def logsumexp(x: Tensor, *, axes: Sequence[int], keepdims: bool) -> Tensor:
    if not x.size:  # Older releases of SciPy refuse an empty sum.
        return np.logaddexp.reduce(x, tuple(axes), keepdims=keepdims)  # type: ignore[call-overload]
    return stored_like(x, special.logsumexp(working(x), tuple(axes), keepdims=keepdims))


@call
def vector_norm(x: Tensor, *, axes: Sequence[int], keepdims: bool, setting: float) -> Tensor:
    # NumPy 1 has no vector_norm, and its norm takes one axis.
    moved = np.moveaxis(working(x), axes, range(-len(axes), 0))
    kept, summed = moved.shape[: -len(axes)], moved.shape[-len(axes) :]
    norms = np.linalg.norm(moved.reshape(*kept, math.prod(summed)), setting, axis=-1)
    return stored_like(x, np.expand_dims(norms, tuple(axes)) if keepdims else norms)


widening_calls(
    mean=lambda x, *, axes, keepdims: np.mean(working(x), tuple(axes), keepdims=keepdims),
    var=lambda x, *, axes, keepdims, setting: np.var(working(x), tuple(axes), ddof=setting, keepdims=keepdims),
    std=lambda x, *, axes, keepdims, setting: np.std(working(x), tuple(axes), ddof=setting, keepdims=keepdims),
    prod=lambda x, *, axes, keepdims: np.prod(working(x), tuple(axes), keepdims=keepdims),
    max=lambda x, *, axes, keepdims: np.max(working(x), tuple(axes), keepdims=keepdims),
    min=lambda x, *, axes, keepdims: np.min(working(x), tuple(axes), keepdims=keepdims),
    any=lambda x, *, axes, keepdims: np.any(working(x), tuple(axes), keepdims=keepdims),
    cumprod=lambda x, *, axis: np.cumprod(working(x), axis),
    cummax=lambda x, *, axis: np.maximum.accumulate(x, axis),
    logcumsumexp=lambda x, *, axis: np.logaddexp.accumulate(working(x), axis),
)
