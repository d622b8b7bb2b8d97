"""Linear algebra in PyTorch."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from conformance.worker.api import Tensor, call, require

from .._shapes import as_matrices


def _driver(variants: Sequence[str], prefix: str) -> str | None:
    return next((name for name in variants if name.startswith(prefix)), None)


@call
def lstsq(a: Tensor, b: Tensor, *, rcond: float | None, broadcast: str, variants: Sequence[str]) -> Tensor:
    # torch broadcasts batch axes of length 1, but does not add them.
    a = a[None] if broadcast == "a" else a
    return torch.linalg.lstsq(a, as_matrices(b, a), rcond, driver=_driver(variants, "gels")).solution


@call
def pinv(a: Tensor, *, rcond: float | None) -> Tensor:
    return torch.linalg.pinv(a, rtol=rcond)


@call
def matrix_rank(a: Tensor, *, tol: float | None, relative: bool) -> Tensor:
    return torch.linalg.matrix_rank(a, rtol=tol) if relative else torch.linalg.matrix_rank(a, atol=tol)


@call
def lu(a: Tensor, *, form: str, pivot: bool) -> Tensor:
    if form == "plu":
        require(pivot, "without pivoting, lu gives no P")
        p, lower, upper = torch.linalg.lu(a, pivot=pivot)
        return p.real, lower, upper
    packed, pivots, _ = torch.linalg.lu_factor_ex(a, pivot=pivot)
    return packed, pivots - 1


@call
def lu_solve(a: Tensor, pivots: Tensor, permutation: Tensor, b: Tensor, *, trans: str) -> Tensor:
    require(b.ndim > 1, "lu_solve takes a matrix of right-hand sides")
    require(trans != "transpose" or not a.is_complex(), "lu_solve offers the adjoint, but not the plain transpose")
    return torch.linalg.lu_solve(a, pivots + 1, b, adjoint=trans != "no")


@call
def solve(a: Tensor, b: Tensor) -> Tensor:
    return torch.linalg.solve(a, as_matrices(b, a))


@call
def solve_triangular(a: Tensor, b: Tensor, *, triangle: str, trans: str, unit: bool) -> Tensor:
    require(b.ndim > 1, "solve_triangular takes a matrix of right-hand sides")
    view = a if trans == "no" else a.mT if trans == "transpose" else a.mH
    return torch.linalg.solve_triangular(view, b, upper=(triangle == "upper") == (trans == "no"), unitriangular=unit)


@call
def inv(a: Tensor) -> Tensor:
    return torch.linalg.inv(a)


@call
def det(a: Tensor) -> Tensor:
    return torch.linalg.det(a)


@call
def slogdet(a: Tensor) -> Tensor:
    return torch.linalg.slogdet(a)


@call
def cholesky(a: Tensor, *, triangle: str, unread: str) -> Tensor:
    require(unread != "nan", "cholesky does not promise to leave the other triangle unread")
    return torch.linalg.cholesky(a, upper=triangle == "upper")


@call
def cholesky_solve(a: Tensor, b: Tensor, *, triangle: str) -> Tensor:
    require(b.ndim > 1, "cholesky_solve takes a matrix of right-hand sides")
    return torch.cholesky_solve(b, a, upper=triangle == "upper")


@call
def cholesky_inverse(a: Tensor, *, triangle: str) -> Tensor:
    return torch.cholesky_inverse(a, upper=triangle == "upper")


@call
def qr(a: Tensor, *, mode: str) -> Tensor:
    q, r = torch.linalg.qr(a, mode)
    return r if mode == "r" else (q, r)


@call
def svd(a: Tensor, *, mode: str, variants: Sequence[str]) -> Tensor:
    if mode == "values":
        return torch.linalg.svdvals(a, driver=_driver(variants, "gesvd"))
    return torch.linalg.svd(a, full_matrices=mode == "full", driver=_driver(variants, "gesvd"))


@call
def svdvals(a: Tensor, *, variants: Sequence[str]) -> Tensor:
    return torch.linalg.svdvals(a, driver=_driver(variants, "gesvd"))


@call
def eigh(a: Tensor, *, triangle: str) -> Tensor:
    return torch.linalg.eigh(a, UPLO=triangle[0].upper())


@call
def eigvalsh(a: Tensor, *, triangle: str) -> Tensor:
    return torch.linalg.eigvalsh(a, UPLO=triangle[0].upper())


@call
def eig(a: Tensor) -> Tensor:
    return torch.linalg.eig(a)


@call
def expm(a: Tensor) -> Tensor:
    return torch.linalg.matrix_exp(a)


@call
def matrix_power(a: Tensor, *, power: int) -> Tensor:
    return torch.linalg.matrix_power(a, power)


@call
def norm(a: Tensor, *, ord: float | str) -> Tensor:
    return torch.linalg.matrix_norm(a, ord)


@call
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return torch.matmul(a, b)
