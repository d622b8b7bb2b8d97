"""Arithmetic that references share. Everything takes stacks of matrices, and works from underflow to overflow."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from conformance.dtypes import Array

#: A fourth power of 2 to this still fits double precision.
_ORDINARY_EXPONENTS = 200


def adjoint(a: Array) -> Array:
    return a.conj().swapaxes(-1, -2)


def hermitian_part(a: Array) -> Array:
    return np.asarray((a + adjoint(a)) / 2)


def diagonal(a: Array) -> Array:
    return np.diagonal(a, axis1=-2, axis2=-1)


def largest(a: Array, axes: int = 2) -> Array:
    """The largest magnitude over the last `axes` axes; 0 if they are empty."""
    return np.asarray(abs(a).max(axis=tuple(range(-axes, 0)), initial=0))


def unit_for_squares(x: Array, axes: int | tuple[int, ...], least: float = 0) -> Array:
    """A power of two for each group along the axes, in which its values can be squared. It is 1 for ordinary ones."""
    top = np.where(np.isfinite(x), abs(x), 0).max(axes, keepdims=True, initial=least)
    exponent = np.frexp(top)[1]
    return np.asarray(np.ldexp(1.0, np.where(abs(exponent) > _ORDINARY_EXPONENTS, exponent - 1, 0)))


def norm(a: Array, axes: int = 2) -> Array:
    """The Frobenius norm of each matrix, or with `axes=1` the 2-norm of each vector."""
    over = tuple(range(-axes, 0))
    squares = a.real**2 + a.imag**2 if a.dtype.kind == "c" else a * a
    direct = np.asarray(np.sqrt(squares.sum(over)))
    if ((direct > 1e-140) & (direct < 1e140)).all():
        return direct
    scale = largest(a, axes)
    scaled = abs(a) / np.expand_dims(np.where(scale > 0, scale, 1), over)
    return np.asarray(scale * np.sqrt((scaled * scaled).sum(over)))


def column_norms(a: Array) -> Array:
    return norm(a.swapaxes(-1, -2), 1)


def ratio(error: ArrayLike, *scales: ArrayLike) -> Array:
    """`error` over the product of the scales, which is never formed. No error is 0 whatever the scale."""
    quotient = first = np.asarray(error)
    for scale in scales:
        quotient = quotient / np.asarray(scale)
    return np.where(first == 0, 0, quotient)


def root(*sizes: int) -> float:
    """√ of the largest size: how rounding errors grow in practice."""
    return math.sqrt(max(*sizes, 1))


def count(violations: Array, axes: int = 2) -> Array:
    return np.asarray(violations.sum(tuple(range(-axes, 0))))


def summed_to(array: Array, shape: tuple[int, ...]) -> Array:
    """Undo broadcasting, as a gradient does."""
    array = array.sum(tuple(range(array.ndim - len(shape))))
    return np.asarray(array.sum(tuple(axis for axis, size in enumerate(shape) if size == 1), keepdims=True))


def each(function: Callable[..., Any], *stacks: Array) -> Any:
    """Apply a SciPy function to every matrix of broadcast stacks, and stack what it returns (an array or a tuple).

    Where there is nothing to apply it to, a stand-in call supplies the shapes: see `_empty`.
    """
    batch = np.broadcast_shapes(*(stack.shape[:-2] for stack in stacks))
    if any(stack.size == 0 for stack in stacks):
        return _empty(function, stacks, batch)
    if not batch:
        return function(*stacks)
    stacks = tuple(np.broadcast_to(stack, batch + stack.shape[-2:]) for stack in stacks)
    results = [function(*(stack[at] for stack in stacks)) for at in np.ndindex(batch)]
    if isinstance(results[0], tuple):
        return tuple(np.array(part).reshape(batch + np.shape(part[0])) for part in zip(*results, strict=True))
    return np.array(results).reshape(batch + np.shape(results[0]))


def _empty(function: Callable[..., Any], stacks: tuple[Array, ...], batch: tuple[int, ...]) -> Any:
    """Older SciPy refuses empty matrices. Call it with the sizes 0, 1, ... as 1, 2, ..., and take 1 off again.

    An output that is square and not empty can only be an orthogonal factor or a permutation, for which I will do.
    """
    sample = function(*(np.eye(stack.shape[-2] + 1, stack.shape[-1] + 1, dtype=stack.dtype) for stack in stacks))

    def shrunk(part: Any) -> Array:
        part = np.asarray(part)
        out = np.zeros(batch + tuple(size - 1 for size in part.shape), part.dtype)
        if part.ndim == 2 and part.shape[0] == part.shape[1] and len(stacks) == 1:
            out[...] = np.eye(out.shape[-1])
        return out

    return tuple(map(shrunk, sample)) if isinstance(sample, tuple) else shrunk(sample)


def singular_values(a: Array) -> Array:
    return np.asarray(each(lambda one: scipy.linalg.svd(one, compute_uv=False, check_finite=False), a))


def two_norm_and_condition(a: Array) -> tuple[Array, Array]:
    """‖A‖₂ and κ₂ of each matrix. κ is infinite for a singular one."""
    s = singular_values(a)
    if not s.shape[-1]:
        return np.zeros(s.shape[:-1]), np.ones(s.shape[:-1])
    return s[..., 0], np.where(s[..., -1] > 0, s[..., 0] / s[..., -1], np.inf)


def replaced(a: Array, members: ArrayLike) -> Array:
    """`a` with the identity in place of some members, so that a reference need not face them."""
    mask = np.asarray(members)
    return np.where(mask[..., None, None], np.eye(*a.shape[-2:], dtype=a.dtype), a) if mask.any() else a


def has_zero_line(a: Array) -> Array:
    """Whether a row or a column is zero: the one kind of singularity that elimination must notice."""
    return np.asarray((a == 0).all(-1).any(-1) | (a == 0).all(-2).any(-1))


def informative(kappa: ArrayLike, n: int, eps: float) -> Array:
    """Whether a bound of 30 √n κ eps on the relative error is below 100%, and so says anything."""
    return np.asarray(30 * root(n) * np.asarray(kappa) * eps < 1)


def forward_error(got: Array, right: Array, kappa: ArrayLike, n: int, unit: float) -> Array:
    """‖got − right‖ / (‖right‖ √n κ unit)."""
    return ratio(norm(got - right), norm(right), kappa, root(n) * unit)


def orthogonality(q: Array, eps: float) -> Array:
    """‖I − QᴴQ‖ / (‖I‖ √m eps), for Q of m rows."""
    m, k = q.shape[-2:]
    return ratio(norm(adjoint(q) @ q - np.eye(k)), root(k) * root(m) * eps)


def inverse(a: Array) -> Array:
    """By LU, since `scipy.linalg.inv` guesses at a matrix's structure."""
    return solved(a, np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape))


def solved(a: Array, b: Array) -> Array:
    """By LAPACK itself, since SciPy's checks take far longer than a small matrix does."""
    (getrf,) = scipy.linalg.get_lapack_funcs(("getrf",), (a,))
    (getrs,) = scipy.linalg.get_lapack_funcs(("getrs",), (a, b))
    return np.asarray(each(lambda a, b: getrs(*getrf(a)[:2], b)[0], a, b))


def substituted(triangle: Array, b: Array, lower: bool) -> Array:
    """T⁻¹ b by substitution, which no scaling disturbs."""
    return np.asarray(
        each(lambda t, b: scipy.linalg.solve_triangular(t, b, lower=lower, check_finite=False), triangle, b)
    )


def lu_factor(a: Array) -> tuple[Array, Array]:
    """LAPACK's packed factors and its row swaps, counted from 0. A singular matrix draws no warning."""
    (getrf,) = scipy.linalg.get_lapack_funcs(("getrf",), (a,))
    packed, pivots = each(lambda one: getrf(one)[:2], a)
    return packed, pivots.astype(np.int32)


def permutation_of(pivots: Array, m: int) -> Array:
    """The order in which the swaps leave m rows: `a[permutation] == L @ U`."""
    swaps = pivots.reshape(math.prod(pivots.shape[:-1]), pivots.shape[-1])
    order, member = np.tile(np.arange(m, dtype=np.int32), (len(swaps), 1)), np.arange(len(swaps))
    for row, other in enumerate(swaps.T):
        order[member, other], order[:, row] = order[:, row].copy(), order[member, other]
    return order.reshape(*pivots.shape[:-1], m)


def unpacked(packed: Array, pivots: Array) -> tuple[Array, Array, Array]:
    """P, L and U."""
    m, k = packed.shape[-2], min(packed.shape[-2:])
    p = np.eye(m)[permutation_of(pivots, m)].swapaxes(-1, -2)
    return p, np.tril(packed[..., :k], -1) + np.eye(m, k), np.triu(packed[..., :k, :])
