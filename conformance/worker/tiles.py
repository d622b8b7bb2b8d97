"""Tiling an array along one axis, and comparing every tile with an exemplar."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

#: Arrays up to this size are tiled and compared by NumPy on the host; larger ones stay on the device.
HOST_BYTES = 1 << 25
#: No helper kernel sees more elements than this, which is far below the limits that the cases probe.
CHUNK_ELEMENTS = 1 << 25


class TileFault(Exception):
    """The tiling or comparing itself went wrong, so nothing can be said about the op."""


class Span(NamedTuple):
    """`count` tiles of `period` steps each, from `start` along `axis`."""

    axis: int
    start: int
    period: int
    count: int  # type: ignore[assignment]


def along(axis: int, start: int, stop: int) -> tuple[slice, ...]:
    return (slice(None),) * axis + (slice(start, stop),)


class HostArrays:
    """The primitives, for NumPy. Backends inherit them, and replace those that their arrays spell differently."""

    def upload(self, array: Any, dtype: str) -> Any:
        return array.copy()

    def download(self, tensor: Any) -> Any:
        return np.array(tensor)

    def dtype_of(self, tensor: Any) -> str:
        return str(tensor.dtype)

    def empty(self, shape: tuple[int, ...], like: Any) -> Any:
        return np.empty(shape, like.dtype)

    def window(self, tensor: Any, axis: int, start: int, width: int) -> Any:
        return tensor[along(axis, start, start + width)]

    def tile(self, block: Any, dtype: str, axis: int, length: int) -> Any:
        """`block`, a host array, repeated along `axis` up to `length`."""
        period, source = block.shape[axis], self.upload(block, dtype)
        out = self.empty((*block.shape[:axis], length, *block.shape[axis + 1 :]), source)
        done = min(period, length)
        out[along(axis, 0, done)] = source[along(axis, 0, done)]
        most = max(CHUNK_ELEMENTS // block.size, 1) * period
        while done < length:
            step = min(done, most, length - done)
            out[along(axis, done, done + step)] = out[along(axis, 0, step)]
            done += step
        return out

    def mismatches(self, got: Any, want: Any, axis: int, tolerance: float) -> Any:
        """For each step along `axis`, how many elements differ by more than `tolerance`; None if none does."""
        close = abs(got - want) <= tolerance if tolerance else got == want
        if close.all():
            return None
        others = tuple(other for other in range(got.ndim) if other != axis)
        return self.download((~close).sum(others) if others else ~close).astype(np.int64)


def compare_tiles(
    arrays: HostArrays, window: Callable[[int, int], Any], dtype: str, span: Span, exemplar: Any, tolerance: float
) -> Any:
    """How many elements of each tile differ from `exemplar`. `window(start, width)` gives a part of the array."""
    per_chunk = min(max(CHUNK_ELEMENTS // exemplar.size, 1), span.count)
    width = per_chunk * span.period
    want = arrays.tile(exemplar, dtype, span.axis, width)

    # A comparison that cannot see a difference would pass anything, so it is shown one in every tile first.
    altered = exemplar.copy()
    altered[(-1,) * altered.ndim] = np.nan if altered.dtype.kind in "fc" else altered[(-1,) * altered.ndim] + 1
    seen = arrays.mismatches(arrays.tile(altered, dtype, span.axis, width), want, span.axis, tolerance)
    if seen is None or not np.array_equal(seen.reshape(per_chunk, -1).sum(1), np.ones(per_chunk)):
        raise TileFault("the comparison of tiles on the device missed a planted difference")

    counts = np.zeros(span.count, np.int64)
    for first in range(0, span.count, per_chunk):
        first = min(first, span.count - per_chunk)  # The last chunk overlaps, so that all have one shape.
        found = arrays.mismatches(window(span.start + first * span.period, width), want, span.axis, tolerance)
        if found is not None:
            counts[first : first + per_chunk] = found.reshape(per_chunk, -1).sum(1)
    return counts


class Held:
    """An array that stays in the worker while the parent asks about it."""

    def __init__(self, backend: HostArrays, tensor: Any) -> None:
        self.dtype = backend.dtype_of(tensor)
        width = 2 if self.dtype == "bfloat16" else np.dtype(self.dtype).itemsize
        small = math.prod(tensor.shape) * width <= HOST_BYTES
        self.arrays, self.tensor = (HostArrays(), backend.download(tensor)) if small else (backend, tensor)

    def read(self, axis: int, start: int, width: int) -> Any:
        return self.arrays.download(self.arrays.window(self.tensor, axis, start, width))

    def compare(self, span: Span, exemplar: Any, tolerance: float) -> Any:
        def window(start: int, width: int) -> Any:
            return self.arrays.window(self.tensor, span.axis, start, width)

        return compare_tiles(self.arrays, window, self.dtype, span, exemplar, tolerance)

    def repeats(self, block: Any, axis: int, length: int) -> bool:
        """Whether the array is `block` over and over. Its far end is checked on the host as well."""
        period = block.shape[axis]
        last = np.roll(block, -(length % period), axis)
        return (
            self.tensor.shape[axis] == length
            and np.array_equal(self.read(axis, length - period, period), last)
            and not self.compare(Span(axis, 0, period, length // period), block, 0).any()
        )
