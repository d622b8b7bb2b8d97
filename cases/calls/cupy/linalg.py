"""Linear algebra in CuPy."""

from __future__ import annotations

import cupy
import cupyx.linalg
import cupyx.scipy.linalg as csl

from conformance.worker.api import Tensor, call, require

_TRANS = {"no": 0, "transpose": 1, "adjoint": 2}


def _single(a: Tensor, name: str) -> Tensor:
    require(a.ndim == 2, f"{name} takes one matrix")
    return a


@call
def lstsq(a: Tensor, b: Tensor, *, rcond: float | None) -> Tensor:
    return cupy.linalg.lstsq(_single(a, "lstsq"), b, rcond)[0]


@call
def pinv(a: Tensor, *, rcond: float | None) -> Tensor:
    return cupy.linalg.pinv(a) if rcond is None else cupy.linalg.pinv(a, rcond)


@call
def matrix_rank(a: Tensor, *, tol: float | None, relative: bool) -> Tensor:
    require(not relative, "matrix_rank takes an absolute tolerance")
    return cupy.linalg.matrix_rank(a, tol)


@call
def lu(a: Tensor, *, form: str, pivot: bool) -> Tensor:
    require(pivot, "LU always pivots")
    return (csl.lu_factor if form == "packed" else csl.lu)(_single(a, "lu"))


@call
def lu_solve(a: Tensor, pivots: Tensor, permutation: Tensor, b: Tensor, *, trans: str) -> Tensor:
    return csl.lu_solve((_single(a, "lu_solve"), pivots), b, _TRANS[trans])


@call
def solve(a: Tensor, b: Tensor, *, broadcast: str) -> Tensor:
    require(broadcast == "none", "solve does not broadcast")
    return cupy.linalg.solve(a, b)


@call
def solve_triangular(a: Tensor, b: Tensor, *, triangle: str, trans: str, unit: bool, broadcast: str) -> Tensor:
    require(broadcast == "none", "solve_triangular does not broadcast")
    return csl.solve_triangular(a, b, _TRANS[trans], lower=triangle == "lower", unit_diagonal=unit)


@call
def inv(a: Tensor) -> Tensor:
    return cupy.linalg.inv(a)


@call
def det(a: Tensor) -> Tensor:
    return cupy.linalg.det(a)


@call
def slogdet(a: Tensor) -> Tensor:
    return cupy.linalg.slogdet(a)


@call
def cholesky(a: Tensor, *, triangle: str, unread: str) -> Tensor:
    require(unread != "nan", "cholesky does not promise to leave the other triangle unread")
    require(triangle == "lower", "cholesky gives the lower factor only")
    return cupy.linalg.cholesky(a)


@call
def cholesky_solve(a: Tensor, b: Tensor, *, triangle: str, broadcast: str) -> Tensor:
    require(hasattr(cupyx.linalg, "cho_solve"), "this release has no cho_solve")
    require(broadcast == "none", "cho_solve does not broadcast")
    return cupyx.linalg.cho_solve((a, triangle == "lower"), b)


@call
def qr(a: Tensor, *, mode: str) -> Tensor:
    return cupy.linalg.qr(a, mode)


@call
def svd(a: Tensor, *, mode: str) -> Tensor:
    return cupy.linalg.svd(a, full_matrices=mode == "full", compute_uv=mode != "values")


@call
def svdvals(a: Tensor) -> Tensor:
    return cupy.linalg.svd(a, compute_uv=False)


@call
def eigh(a: Tensor, *, triangle: str) -> Tensor:
    return cupy.linalg.eigh(a, triangle[0].upper())


@call
def eigvalsh(a: Tensor, *, triangle: str) -> Tensor:
    return cupy.linalg.eigvalsh(a, triangle[0].upper())


@call
def eig(a: Tensor) -> Tensor:
    require(hasattr(cupy.linalg, "eig"), "this release has no eig")
    # Like NumPy, CuPy returns real arrays when every eigenvalue is real.
    return [part.astype(cupy.promote_types(part.dtype, "F"), copy=False) for part in cupy.linalg.eig(a)]


@call
def expm(a: Tensor) -> Tensor:
    return csl.expm(_single(a, "expm"))


@call
def matrix_power(a: Tensor, *, power: int) -> Tensor:
    return cupy.linalg.matrix_power(a, power)


@call
def norm(a: Tensor, *, ord: float | str) -> Tensor:
    return cupy.linalg.norm(a, ord, axis=(-2, -1))


@call
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return cupy.matmul(a, b)
