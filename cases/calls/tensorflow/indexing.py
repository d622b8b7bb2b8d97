"""Moving elements about in TensorFlow."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from conformance.worker.api import Tensor, call, calls, require


@call
def roll(x: Tensor, *, shifts: Sequence[int], axes: Sequence[int]) -> Tensor:
    return tf.roll(x, shifts, axes)


def _scattered(function: Tensor, x: Tensor, index: Tensor, source: Tensor, axis: int, per: str) -> Tensor:
    if per == "slices":
        require(axis % len(x.shape) == 0, "slices are indexed along the first axis")
        return function(x, index[:, None], source)
    grid = tf.meshgrid(*[tf.range(size, dtype=index.dtype) for size in index.shape], indexing="ij")
    return function(x, tf.stack([*grid[: axis % len(x.shape)], index, *grid[axis % len(x.shape) + 1 :]], -1), source)


@call
def take(x: Tensor, index: Tensor, *, axis: int, reach: str) -> Tensor:
    require(reach == "inside", "an index out of range is an error on the CPU")
    return tf.gather(x, index, axis=axis)


@call
def index(x: Tensor, *arrays: Tensor, axes: Sequence[int], reach: str) -> Tensor:
    require(axes[-1] == len(axes) - 1 and reach == "inside", "gather_nd indexes the leading axes, from 0 on")
    require(len({(tuple(one.shape), one.dtype) for one in arrays}) == 1, "gather_nd has all its indices in one array")
    return tf.gather_nd(x, tf.stack(arrays, -1))


@call
def embedding(x: Tensor, index: Tensor, *, padded: bool) -> Tensor:
    require(not padded, "embedding_lookup has no padding row")
    return tf.nn.embedding_lookup(x, index)


@call
def scatter_reduce(x: Tensor, index: Tensor, source: Tensor, *, axis: int, per: str, combine: str, own: bool) -> Tensor:
    require(own and combine in ("max", "min"), "a scatter takes in the old value, and has neither mean nor product")
    return _scattered(getattr(tf, f"tensor_scatter_nd_{combine}"), x, index, source, axis, per)


@call
def arange(like: Tensor, *, start: float, stop: float, step: float, first: int, every: int, dtype: str) -> Tensor:
    require("float16" not in dtype, "range rounds its ends to the dtype, which changes the count")
    return tf.range(start, stop, step, like.dtype)[first::every]


@call
def linspace(like: Tensor, *, start: float, stop: float, count: int, first: int, every: int, dtype: str) -> Tensor:
    require("float" in dtype and count > 0, "linspace gives floating point, and at least one number")
    return tf.linspace(like[0] + start, like[0] + stop, count)[first::every]


calls(
    gather=lambda x, index, *, axis: tf.experimental.numpy.take_along_axis(x, index, axis),
    scatter=lambda x, index, source, *, axis, per: _scattered(tf.tensor_scatter_nd_update, x, index, source, axis, per),
    scatter_add=lambda x, index, source, *, axis, per: _scattered(
        tf.tensor_scatter_nd_add, x, index, source, axis, per
    ),
    masked_select=lambda x, mask: tf.boolean_mask(x, mask),
    masked_fill=lambda x, mask, other: tf.where(mask, other, x),
    where=lambda x, other, mask: tf.where(mask, x, other),
    concatenate=lambda x, other, *, axis: tf.concat([x, other], axis),
    stack=lambda x, other, *, axis: tf.stack([x, other], axis),
)
