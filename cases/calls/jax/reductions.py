"""Sums and scans in JAX."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from conformance.worker.api import Tensor, call, calls, require


@call
def cumsum(x: Tensor, *, axis: int) -> Tensor:
    require(x.dtype.kind not in "iu" or x.dtype.itemsize == 8, "running sums of integers keep their width")
    return jnp.cumsum(x, axis)


@call
def sum(x: Tensor, *, axes: Sequence[int], keepdims: bool) -> Tensor:
    return jnp.sum(x, tuple(axes), keepdims=keepdims)


calls(
    mean=lambda x, *, axes, keepdims: jnp.mean(x, tuple(axes), keepdims=keepdims),
    var=lambda x, *, axes, keepdims, setting: jnp.var(x, tuple(axes), ddof=setting, keepdims=keepdims),
    std=lambda x, *, axes, keepdims, setting: jnp.std(x, tuple(axes), ddof=setting, keepdims=keepdims),
    prod=lambda x, *, axes, keepdims: jnp.prod(x, tuple(axes), keepdims=keepdims),
    max=lambda x, *, axes, keepdims: jnp.max(x, tuple(axes), keepdims=keepdims),
    min=lambda x, *, axes, keepdims: jnp.min(x, tuple(axes), keepdims=keepdims),
    any=lambda x, *, axes, keepdims: jnp.any(x, tuple(axes), keepdims=keepdims),
    logsumexp=lambda x, *, axes, keepdims: jax.nn.logsumexp(x, tuple(axes), keepdims=keepdims),
    cumprod=lambda x, *, axis: jnp.cumprod(x, axis),
    vector_norm=lambda x, *, axes, keepdims, setting: jnp.linalg.vector_norm(
        x, axis=tuple(axes), ord=setting, keepdims=keepdims
    ),
    cummax=lambda x, *, axis: jax.lax.cummax(x, axis % x.ndim),
    logcumsumexp=lambda x, *, axis: jax.lax.cumlogsumexp(x, axis % x.ndim),
)
