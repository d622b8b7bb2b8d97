"""Ops on images and other tensors in CuPy."""

from __future__ import annotations

import cupy
from cupyx.scipy import ndimage, special

from conformance.worker.api import Tensor, call, require

from ._shapes import pad_widths, require_half_centres, spatial_axes, upsampled


def zoomed(x: Tensor, scale: float, order: int, areas: bool, zoom: Tensor = ndimage.zoom) -> Tensor:
    require(x.dtype != "float16", "ndimage has no float16")
    factors = [1, 1, *(new / old for new, old in zip(upsampled(x, scale), x.shape[2:]))]
    return zoom(x, factors, order=order, mode="nearest", grid_mode=areas)


@call
def upsample_nearest(x: Tensor, *, scale: float, centres: str) -> Tensor:
    require_half_centres(centres, scale)
    return zoomed(x, scale, 0, areas=True)


@call
def upsample_linear(x: Tensor, *, scale: float, centres: str) -> Tensor:
    return zoomed(x, scale, 1, areas=centres == "half")


@call
def pad(x: Tensor, *, border: str, before: int) -> Tensor:
    return cupy.pad(x, pad_widths(x, before), "reflect" if border == "reflect" else "edge")


@call
def roll(x: Tensor) -> Tensor:
    return cupy.roll(x, 2, spatial_axes(x))


@call
def softmax(x: Tensor) -> Tensor:
    return special.softmax(x, 1)


@call
def cumsum(x: Tensor) -> Tensor:
    return cupy.cumsum(x, 1)


@call
def sum(x: Tensor) -> Tensor:
    return cupy.sum(x, 1, keepdims=True)


@call
def fft(x: Tensor) -> Tensor:
    return cupy.fft.fft(x, axis=1)
