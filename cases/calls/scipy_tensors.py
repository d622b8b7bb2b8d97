"""The control for ops on images and other tensors. Where it can, it takes another route than the reference."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np
import scipy.fft
from scipy import ndimage, special

from conformance.worker.api import Tensor, call, require

from ._shapes import pad_widths, require_half_centres, spatial_axes, upsampled


def _filtered(function: Callable[..., Tensor], x: Tensor, padding: str, outside: float) -> Tensor:
    require(x.dtype != "float16", "ndimage has no float16")
    first = [{"none": 1, "same": 1 - size % 2}.get(padding, 0) for size in x.shape[2:]]
    centres = tuple(slice(start, -1 if padding == "none" else None, 2) for start in first)
    return function(x, (1, 1) + (3,) * len(first), mode="constant", cval=outside)[(..., *centres)]


def _adaptive(function: Callable[..., Tensor], x: Tensor, size: int) -> Tensor:
    windows = [[slice(i * n // size, -(-(i + 1) * n // size)) for i in range(size)] for n in x.shape[2:]]
    parts = [function(x[(..., *window)], tuple(range(2, x.ndim))) for window in itertools.product(*windows)]
    return np.stack(parts, -1).reshape(*x.shape[:2], *[size] * len(windows))


@call
def avg_pool(x: Tensor, *, padding: str) -> Tensor:
    means = _filtered(ndimage.uniform_filter, x, padding, 0)
    if padding in ("none", "counted"):
        return means
    return means / _filtered(ndimage.uniform_filter, np.ones_like(x[:1, :1]), padding, 0)


@call
def max_pool(x: Tensor, *, padding: str) -> Tensor:
    return _filtered(ndimage.maximum_filter, x, padding, -np.inf)


@call
def adaptive_avg_pool(x: Tensor, *, size: int) -> Tensor:
    return _adaptive(np.mean, x, size)


@call
def adaptive_max_pool(x: Tensor, *, size: int) -> Tensor:
    return _adaptive(np.max, x, size)


@call
def grid_sample(x: Tensor, grid: Tensor, *, outside: str, centres: str) -> Tensor:
    sizes = np.array(x.shape[:1:-1])
    pixels = (grid * (sizes - (centres == "corners")) + sizes - 1)[:, None] / 2
    image, channel = np.indices((*x.shape[:2], 1, 1), sparse=True)[:2]
    points = np.broadcast_arrays(image, channel, pixels[..., 1], pixels[..., 0])
    return ndimage.map_coordinates(x, points, order=1, mode="grid-constant" if outside == "zeros" else "nearest")


@call
def cdist(x: Tensor, y: Tensor) -> Tensor:
    # scipy.spatial works in double precision.
    return np.linalg.norm(x[:, :, None] - y[:, None], axis=-1)


def _zoomed(x: Tensor, scale: float, order: int, areas: bool) -> Tensor:
    require(x.dtype != "float16", "ndimage has no float16")
    factors = [1, 1, *(new / old for new, old in zip(upsampled(x, scale), x.shape[2:]))]
    return ndimage.zoom(x, factors, order=order, mode="nearest", grid_mode=areas)


@call
def upsample_nearest(x: Tensor, *, scale: float, centres: str) -> Tensor:
    require_half_centres(centres, scale)
    return _zoomed(x, scale, 0, areas=True)


@call
def upsample_linear(x: Tensor, *, scale: float, centres: str) -> Tensor:
    return _zoomed(x, scale, 1, areas=centres == "half")


@call
def pad(x: Tensor, *, border: str, before: int) -> Tensor:
    return np.pad(x, pad_widths(x, before), "reflect" if border == "reflect" else "edge")


@call
def roll(x: Tensor) -> Tensor:
    return np.roll(x, 2, spatial_axes(x))


@call
def softmax(x: Tensor) -> Tensor:
    return special.softmax(x, 1)


@call
def cumsum(x: Tensor) -> Tensor:
    return np.cumsum(x, 1)


@call
def sum(x: Tensor) -> Tensor:
    return np.sum(x, 1, keepdims=True)


@call
def fft(x: Tensor) -> Tensor:
    return scipy.fft.fft(x, axis=1)
