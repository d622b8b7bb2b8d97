"""NumPy's indexing, applied to the elements' own places. The outputs are copies of what is there."""

from collections.abc import Sequence

import numpy as np

from conformance import Array, Exact

from .._gather import gathered, numbered, scattered


def parts(x: Array, first: Array, second: Array, third: Array | None = None, *, axes: Sequence[int]) -> Array:
    """The place in x of each output."""
    arrays = dict(zip(axes, (first, second, third), strict=False))
    return np.asarray(numbered(x)[tuple(arrays.get(axis, slice(None)) for axis in range(x.ndim))])


def reference(x: Array, parts: Array) -> Array:
    return gathered(x, parts)


def tangent(dx: Array, parts: Array) -> Array:
    return gathered(dx, parts)


def gradient(x: Array, dy: Array, parts: Array) -> Array:
    return scattered(dy, parts, x)


MODEL = Exact()
