"""Sizes that several frameworks' calls need."""

from __future__ import annotations

from conformance.worker.api import Tensor, require


def spatial_axes(x: Tensor) -> tuple[int, ...]:
    return tuple(range(2, len(x.shape)))


def upsampled(x: Tensor, scale: float) -> list[int]:
    return [int(size * scale) for size in x.shape[2:]]


def pad_widths(x: Tensor, before: int) -> list[tuple[int, int]]:
    return [(0, 0), (0, 0), *[(before, 1)] * (len(x.shape) - 2)]


def require_half_centres(centres: str, scale: float) -> None:
    same = centres == "half" or (centres == "floor" and scale == int(scale))
    require(same, "resizing puts pixel centres at the half")
