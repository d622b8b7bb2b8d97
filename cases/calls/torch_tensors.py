"""Ops on images and other tensors in PyTorch."""

from __future__ import annotations

import torch
from torch.nn import functional

from conformance.worker.api import Tensor, call, require

from ._shapes import spatial_axes, upsampled


def _for_rank(name: str, x: Tensor) -> Tensor:
    return getattr(functional, f"{name}{x.ndim - 2}d")


@call
def upsample_nearest(x: Tensor, *, scale: float, centres: str) -> Tensor:
    return functional.interpolate(x, upsampled(x, scale), mode="nearest" if centres == "floor" else "nearest-exact")


@call
def upsample_linear(x: Tensor, *, scale: float, centres: str) -> Tensor:
    mode = ("linear", "bilinear", "trilinear")[x.ndim - 3]
    return functional.interpolate(x, upsampled(x, scale), mode=mode, align_corners=centres == "corners")


@call
def grid_sample(x: Tensor, grid: Tensor, *, outside: str, centres: str) -> Tensor:
    return functional.grid_sample(x, grid, padding_mode=outside, align_corners=centres == "corners")


@call
def avg_pool(x: Tensor, *, padding: str) -> Tensor:
    require(padding != "same", "pooling pads both ends alike")
    return _for_rank("avg_pool", x)(x, 3, 2, int(padding != "none"), count_include_pad=padding != "ignored")


@call
def max_pool(x: Tensor, *, padding: str) -> Tensor:
    require(padding != "same", "pooling pads both ends alike")
    return _for_rank("max_pool", x)(x, 3, 2, int(padding != "none"))


@call
def adaptive_avg_pool(x: Tensor, *, size: int) -> Tensor:
    return _for_rank("adaptive_avg_pool", x)(x, size)


@call
def adaptive_max_pool(x: Tensor, *, size: int) -> Tensor:
    return _for_rank("adaptive_max_pool", x)(x, size)


@call
def pad(x: Tensor, *, border: str, before: int) -> Tensor:
    return functional.pad(x, (before, 1) * (x.ndim - 2), border)


@call
def roll(x: Tensor) -> Tensor:
    return torch.roll(x, (2,) * (x.ndim - 2), spatial_axes(x))


@call
def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, 1)


@call
def cumsum(x: Tensor) -> Tensor:
    return torch.cumsum(x, 1)


@call
def sum(x: Tensor) -> Tensor:
    return torch.sum(x, 1, keepdim=True)


@call
def fft(x: Tensor) -> Tensor:
    return torch.fft.fft(x, dim=1)


@call
def cdist(x: Tensor, y: Tensor) -> Tensor:
    return torch.cdist(x, y)
