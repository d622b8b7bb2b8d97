"""Workarounds for JAX. They work under `jit`, `grad` and `vmap`."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg

#: Up to this 1-norm, JAX's Padé approximants are accurate in either precision.
_SAFE_NORM = 3.9


@partial(jax.jit, static_argnames=("upper_triangular", "max_squarings"))
def expm(A: Any, *, upper_triangular: bool = False, max_squarings: int = 16) -> Any:
    """`jax.scipy.linalg.expm`, which rounds its number of squarings down and so can be off by 1% in float32."""
    norms = abs(jax.lax.stop_gradient(A)).sum(-2).max(-1, initial=0)[..., None, None]
    squarings = jnp.maximum(jnp.ceil(jnp.log2(norms / _SAFE_NORM)), 0)
    x = jax.scipy.linalg.expm(
        jnp.ldexp(jnp.ones_like(squarings), -squarings.astype(int)) * A, upper_triangular=upper_triangular
    )

    def square(x: Any, step: Any) -> tuple[Any, None]:
        due = step < squarings
        # A matrix that is done is squared as zeros, so that an overflow cannot reach its gradient.
        live = jnp.where(due, x, 0)
        return jax.lax.cond(
            due.any(), lambda: jnp.where(due, jnp.matmul(live, live, precision="highest"), x), lambda: x
        ), None

    x, _ = jax.lax.scan(square, x, jnp.arange(max_squarings + 1))
    return jnp.where(squarings > max_squarings + 1, jnp.nan, x)


def det(a: Any) -> Any:
    """`jax.numpy.linalg.det`, whose closed form for 3 x 3 matrices cancels catastrophically near rank one."""
    a = jnp.asarray(a)
    return _det_by_lu(a) if a.shape[-2:] == (3, 3) and jnp.issubdtype(a.dtype, jnp.inexact) else jnp.linalg.det(a)


@partial(jax.jit)
def _by_lu(a: Any) -> Any:
    # Scaled by a power of two, since a GPU's batched kernel squares complex entries.
    _, exponent = jnp.frexp(abs(a).max((-2, -1), keepdims=True))
    scale = jnp.ldexp(jnp.ones_like(exponent, a.real.dtype), exponent - 1)
    packed, pivots, _ = lu(a * (1 / scale))
    diagonal = jnp.diagonal(packed, axis1=-2, axis2=-1) * scale[..., 0]
    return jnp.where(
        jnp.isnan(a).any((-2, -1)), jnp.nan, jnp.where(pivots == jnp.arange(3), diagonal, -diagonal).prod(-1)
    )


_det_by_lu = jax.custom_jvp(_by_lu)
# The closed form's derivative holds at singular matrices too, where LU's does not.
_det_by_lu.defjvp(lambda a, da: (_det_by_lu(*a), jax.jvp(jnp.linalg.det, a, da)[1]))


def lu(x: Any) -> tuple[Any, Any, Any]:
    """`jax.lax.linalg.lu`. A GPU's batched kernel goes wrong after a zero pivot, so those matrices are redone singly.

    Its kernel for one matrix swallows NaN, which is put back. Pass a batch whole: `vmap` makes it one kernel again.
    """
    native = jax.default_backend() == "cpu" or not x.size
    packed, pivots, permutation = jax.lax.linalg.lu(x) if native else _repaired_lu(x)
    return packed, pivots, permutation


@partial(jax.jit)
def _repaired_lu(x: Any) -> tuple[Any, Any, Any]:
    factors = tuple(jax.lax.linalg.lu(x))
    if math.prod(x.shape[:-2]) > 1:
        packed = factors[0]
        doubtful = ~(jnp.isfinite(packed).all((-2, -1)) & (jnp.diagonal(packed, axis1=-2, axis2=-1) != 0).all(-1))
        redone = _redone_singly(jax.lax.stop_gradient(x), jax.lax.stop_gradient(factors), doubtful)
        factors = (jnp.where(doubtful[..., None, None], redone[0], packed), *redone[1:])
    return jnp.where(jnp.isnan(x), jnp.nan, factors[0]), factors[1], factors[2]


def _redone_singly(x: Any, factors: tuple[Any, ...], doubtful: Any) -> Any:
    """The loop's length is a value and not a constant: for a GPU, XLA's compile time grows with a known length."""
    places = jnp.flatnonzero(doubtful, size=doubtful.size)

    def redo(step: Any, parts: tuple[Any, ...]) -> tuple[Any, ...]:
        at = jnp.unravel_index(places[step], doubtful.shape)
        return tuple(part.at[at].set(new) for part, new in zip(parts, jax.lax.linalg.lu(x[at])))

    return jax.lax.fori_loop(0, doubtful.sum(), redo, factors)
