"""Ops on images and other tensors in JAX."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from conformance.worker.api import Tensor, call, require

from ._shapes import pad_widths, require_half_centres, spatial_axes, upsampled


def _pooled(x: Tensor, start: float, combine: Tensor, padding: str) -> Tensor:
    rank = x.ndim - 2
    pads = {"none": "VALID", "same": "SAME"}.get(padding, [(0, 0)] * 2 + [(1, 1)] * rank)
    return jax.lax.reduce_window(x, start, combine, (1, 1) + (3,) * rank, (1, 1) + (2,) * rank, pads)


@call
def upsample_nearest(x: Tensor, *, scale: float, centres: str) -> Tensor:
    require_half_centres(centres, scale)
    return jax.image.resize(x, (*x.shape[:2], *upsampled(x, scale)), "nearest")


@call
def upsample_linear(x: Tensor, *, scale: float, centres: str) -> Tensor:
    require_half_centres(centres, scale)
    return jax.image.resize(x, (*x.shape[:2], *upsampled(x, scale)), "linear")


@call
def avg_pool(x: Tensor, *, padding: str) -> Tensor:
    require(padding in ("none", "counted"), "a sum over windows counts the padding")
    return _pooled(x, 0.0, jax.lax.add, padding) / 3 ** (x.ndim - 2)


@call
def max_pool(x: Tensor, *, padding: str) -> Tensor:
    return _pooled(x, -jnp.inf, jax.lax.max, padding)


@call
def pad(x: Tensor, *, border: str, before: int) -> Tensor:
    return jnp.pad(x, pad_widths(x, before), "reflect" if border == "reflect" else "edge")


@call
def roll(x: Tensor) -> Tensor:
    return jnp.roll(x, 2, spatial_axes(x))


@call
def softmax(x: Tensor) -> Tensor:
    return jax.nn.softmax(x, 1)


@call
def cumsum(x: Tensor) -> Tensor:
    return jnp.cumsum(x, 1)


@call
def sum(x: Tensor) -> Tensor:
    return jnp.sum(x, 1, keepdims=True)


@call
def fft(x: Tensor) -> Tensor:
    return jnp.fft.fft(x, axis=1)
