"""Linear algebra in JAX."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl

from conformance.worker.api import Tensor, call, require

from .._shapes import as_matrices

_TRANS = {"no": 0, "transpose": 1, "adjoint": 2}


@call
def lstsq(a: Tensor, b: Tensor, *, rcond: float | None) -> Tensor:
    require(a.ndim == 2, "lstsq takes one matrix")
    return jnp.linalg.lstsq(a, b, rcond)[0]


@call
def pinv(a: Tensor, *, rcond: float | None) -> Tensor:
    return jnp.linalg.pinv(a, rcond)


@call
def matrix_rank(a: Tensor, *, tol: float | None, relative: bool) -> Tensor:
    if relative or tol is None:
        return jnp.linalg.matrix_rank(a, tol)
    # JAX documents no absolute tolerance.
    return (jnp.linalg.svd(a, compute_uv=False) > tol).sum(-1)


@call
def lu(a: Tensor, *, form: str, pivot: bool) -> Tensor:
    require(pivot, "LU always pivots")
    # jax.scipy.linalg.lu takes one matrix, whatever its documentation says.
    return lu_outputs(jax.lax.linalg.lu(a), form)


def lu_outputs(factors: Tensor, form: str) -> Tensor:
    packed, pivots, permutation = factors
    if form == "packed":
        return packed, pivots
    m, k = packed.shape[-2], min(packed.shape[-2:])
    p = permutation[..., None, :] == jnp.arange(m)[:, None]
    lower = jnp.tril(packed[..., :k], -1) + jnp.eye(m, k, dtype=packed.dtype)
    return p.astype(packed.real.dtype), lower, jnp.triu(packed[..., :k, :])


@call
def lu_solve(a: Tensor, pivots: Tensor, permutation: Tensor, b: Tensor, *, trans: str) -> Tensor:
    return jsl.lu_solve((a, pivots), as_matrices(b, a), _TRANS[trans])


@call
def solve(a: Tensor, b: Tensor) -> Tensor:
    return jnp.linalg.solve(a, b)


@call
def solve_triangular(a: Tensor, b: Tensor, *, triangle: str, trans: str, unit: bool) -> Tensor:
    return jsl.solve_triangular(a, as_matrices(b, a), _TRANS[trans], lower=triangle == "lower", unit_diagonal=unit)


@call
def inv(a: Tensor) -> Tensor:
    return jnp.linalg.inv(a)


@call
def det(a: Tensor) -> Tensor:
    return jnp.linalg.det(a)


@call
def slogdet(a: Tensor) -> Tensor:
    return jnp.linalg.slogdet(a)


@call
def cholesky(a: Tensor, *, triangle: str) -> Tensor:
    return jsl.cholesky(a, lower=triangle == "lower")


@call
def cholesky_solve(a: Tensor, b: Tensor, *, triangle: str) -> Tensor:
    return jsl.cho_solve((a, triangle == "lower"), as_matrices(b, a))


@call
def qr(a: Tensor, *, mode: str) -> Tensor:
    return jnp.linalg.qr(a, mode)


@call
def svd(a: Tensor, *, mode: str) -> Tensor:
    return jnp.linalg.svd(a, full_matrices=mode == "full", compute_uv=mode != "values")


@call
def svdvals(a: Tensor) -> Tensor:
    return jnp.linalg.svd(a, compute_uv=False)


@call
def eigh(a: Tensor, *, triangle: str) -> Tensor:
    return jnp.linalg.eigh(a, triangle[0].upper(), symmetrize_input=False)


@call
def eigvalsh(a: Tensor, *, triangle: str, unread: str) -> Tensor:
    # Older releases lack the keyword, and it makes no difference to a matrix that is Hermitian already.
    as_given = {"symmetrize_input": False} if unread != "clean" else {}
    return jnp.linalg.eigvalsh(a, triangle[0].upper(), **as_given)


@call
def eig(a: Tensor, *, derivative: str) -> Tensor:
    # Only the eigenvalues have derivatives, and only when they are asked for alone.
    return jnp.linalg.eig(a) if derivative == "none" else (jnp.linalg.eigvals(a),)


@call
def expm(a: Tensor) -> Tensor:
    return jsl.expm(a)


@call
def matrix_power(a: Tensor, *, power: int) -> Tensor:
    return jnp.linalg.matrix_power(a, power)


@call
def norm(a: Tensor, *, ord: float | str) -> Tensor:
    return jnp.linalg.norm(a, ord, axis=(-2, -1))


@call
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return jnp.matmul(a, b)
