"""Sums and scans in TensorFlow."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from conformance.worker.api import Tensor, call, calls, require


def _wide(x: Tensor) -> None:
    require(x.dtype.is_floating or x.dtype.is_complex or x.dtype.size == 8, "sums of integers keep their width")


@call
def cumsum(x: Tensor, *, axis: int) -> Tensor:
    _wide(x)
    return tf.cumsum(x, axis)


@call
def sum(x: Tensor, *, axes: Sequence[int], keepdims: bool) -> Tensor:
    _wide(x)
    return tf.reduce_sum(x, axes, keepdims=keepdims)


@call
def prod(x: Tensor, *, axes: Sequence[int], keepdims: bool) -> Tensor:
    _wide(x)
    return tf.reduce_prod(x, axes, keepdims)


@call
def var(x: Tensor, *, axes: Sequence[int], keepdims: bool, correction: int) -> Tensor:
    require(correction == 0, "a variance is over n")
    return tf.math.reduce_variance(x, axes, keepdims)


@call
def std(x: Tensor, *, axes: Sequence[int], keepdims: bool, correction: int) -> Tensor:
    require(correction == 0, "a variance is over n")
    return tf.math.reduce_std(x, axes, keepdims)


@call
def any(x: Tensor, *, axes: Sequence[int], keepdims: bool, dtype: str) -> Tensor:
    require(dtype == "bool", "reduce_any takes bool")
    return tf.reduce_any(x, axes, keepdims)


@call
def vector_norm(x: Tensor, *, axes: Sequence[int], keepdims: bool, setting: float) -> Tensor:
    require(len(axes) == 1, "over two axes, norm is a matrix's")
    return tf.norm(x, setting, axes[0], keepdims)


calls(
    mean=lambda x, *, axes, keepdims: tf.reduce_mean(x, axes, keepdims),
    max=lambda x, *, axes, keepdims: tf.reduce_max(x, axes, keepdims),
    min=lambda x, *, axes, keepdims: tf.reduce_min(x, axes, keepdims),
    logsumexp=lambda x, *, axes, keepdims: tf.reduce_logsumexp(x, axes, keepdims),
    cumprod=lambda x, *, axis: tf.math.cumprod(x, axis),
    logcumsumexp=lambda x, *, axis: tf.math.cumulative_logsumexp(x, axis),
)
