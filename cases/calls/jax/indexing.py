"""Moving elements about in JAX."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from conformance.worker.api import Tensor, call, calls, require

from .._shapes import brackets, places


@call
def roll(x: Tensor, *, shifts: Sequence[int], axes: Sequence[int]) -> Tensor:
    return jnp.roll(x, tuple(shifts), tuple(axes))


@call
def scatter_reduce(
    x: Tensor, index: Tensor, source: Tensor, *, axis: int, per: str, combine: str, own: bool, derivative: str
) -> Tensor:
    require(own and combine != "mean", "an indexed update takes in the old value, and has no mean")
    require(combine != "prod" or derivative == "none", "a product with colliding indices has no derivative")
    return getattr(x.at[places(jnp, index, axis, per, x.ndim)], "multiply" if combine == "prod" else combine)(source)


@call
def masked_select(x: Tensor, mask: Tensor, *, variants: Sequence[str]) -> Tensor:
    require("jit" not in variants, "under jit, a result's size cannot depend on the data")
    return x[mask]


calls(
    take=lambda x, index, *, axis, reach: jnp.take(x, index, axis, mode=reach if reach in ("wrap", "clip") else None),
    scatter=lambda x, index, source, *, axis, per: x.at[places(jnp, index, axis, per, x.ndim)].set(source),
    scatter_add=lambda x, index, source, *, axis, per: x.at[places(jnp, index, axis, per, x.ndim)].add(source),
    index=lambda x, *arrays, axes: x[brackets(arrays, axes)],
    gather=lambda x, index, *, axis: jnp.take_along_axis(x, index, axis),
    masked_fill=lambda x, mask, other: jnp.where(mask, other, x),
    where=lambda x, other, mask: jnp.where(mask, x, other),
    concatenate=lambda x, other, *, axis: jnp.concatenate([x, other], axis),
    stack=lambda x, other, *, axis: jnp.stack([x, other], axis),
    slice_scatter=lambda x, other, *, axis, start: jax.lax.dynamic_update_slice_in_dim(x, other, start, axis),
    arange=lambda like, *, start, stop, step, first, every: jnp.arange(start, stop, step, dtype=like.dtype)[
        first::every
    ],
    linspace=lambda like, *, start, stop, count, first, every: jnp.linspace(start, stop, count, dtype=like.dtype)[
        first::every
    ],
)
