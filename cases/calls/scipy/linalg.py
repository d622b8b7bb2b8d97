"""The control: LAPACK through SciPy, in the case's own precision.

LAPACK takes one matrix at a time, so unlike every other call these loop over a batch.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg as sl

from conformance.worker.api import Tensor, call, require

from ._half import working

_TRANS = {"no": 0, "transpose": 1, "adjoint": 2}


def _each(function: Callable[..., Any], *stacks: Tensor) -> Tensor:
    require(all(stack.size for stack in stacks), "LAPACK's wrappers take no empty arrays")
    batch = np.broadcast_shapes(*(stack.shape[:-2] for stack in stacks))
    require(math.prod(batch) < 2**17, "LAPACK has no batches, and this one is too long to loop over")
    stacks = tuple(np.broadcast_to(stack, batch + stack.shape[-2:]) for stack in stacks)
    # A long batch repeats a few matrices, and LAPACK need see each only once.
    rows = zip(*(map(np.ndarray.tobytes, stack.reshape(-1, *stack.shape[-2:])) for stack in stacks))
    first_like: dict[tuple[bytes, ...], int] = {}
    firsts, places = np.unique([first_like.setdefault(row, at) for at, row in enumerate(rows)], return_inverse=True)
    results = [function(*(stack[np.unravel_index(at, batch)] for stack in stacks)) for at in firsts]
    several = isinstance(results[0], tuple)
    parts = zip(*results) if several else [results]
    outputs = [np.array(part)[places].reshape(batch + np.shape(part[0])) for part in parts]
    return outputs if several else outputs[0]


def _lapack(name: str, a: Tensor) -> Any:
    return sl.get_lapack_funcs(name, (np.asarray_chkfinite(a),))


def _regular(result: Tensor, info: int) -> Tensor:
    if info:
        raise sl.LinAlgError("singular matrix")
    return result


@call
def lstsq(a: Tensor, b: Tensor, *, rcond: float | None) -> Tensor:
    cutoff = rcond or np.finfo(a.dtype).eps * max(a.shape[-2:])
    return _each(lambda a, b: sl.lstsq(a, b, cutoff)[0], a, b)


@call
def pinv(a: Tensor, *, rcond: float | None) -> Tensor:
    return _each(lambda a: sl.pinv(a, rtol=rcond), a)


@call
def matrix_rank(a: Tensor, *, tol: float | None, relative: bool) -> Tensor:
    s = _each(sl.svdvals, a)
    cutoff = tol if tol and not relative else s[..., :1] * (tol or np.finfo(a.dtype).eps * max(a.shape[-2:]))
    return (s > cutoff).sum(-1)


@call
def lu(a: Tensor, *, form: str, pivot: bool) -> Tensor:
    require(pivot, "LU always pivots")
    if form == "packed":
        return _each(lambda a: _lapack("getrf", a)(a)[:2], a)
    p, lower, upper = _each(sl.lu, a)
    return p.real, lower, upper


@call
def lu_solve(a: Tensor, pivots: Tensor, permutation: Tensor, b: Tensor, *, trans: str) -> Tensor:
    return _each(lambda a, pivots, b: sl.lu_solve((a, pivots[0].copy()), b, _TRANS[trans]), a, pivots[..., None, :], b)


@call
def solve(a: Tensor, b: Tensor) -> Tensor:
    # scipy.linalg.solve and inv guess at a matrix's structure, and choose other routines by it.
    return _each(lambda a, b: _regular(*_lapack("gesv", a)(a, b)[2:]), a, b)


@call
def solve_triangular(a: Tensor, b: Tensor, *, triangle: str, trans: str, unit: bool, unread: str) -> Tensor:
    lower, checks = triangle == "lower", unread != "nan"
    return _each(lambda a, b: sl.solve_triangular(a, b, _TRANS[trans], lower, unit, check_finite=checks), a, b)


@call
def inv(a: Tensor) -> Tensor:
    return _each(lambda a: _regular(*_lapack("getri", a)(*_lapack("getrf", a)(a)[:2])), a)


@call
def slogdet(a: Tensor) -> Tensor:
    packed, pivots = _each(lambda a: _lapack("getrf", a)(a)[:2], a)
    diagonal = np.diagonal(packed, 0, -2, -1)
    signs = np.where(diagonal == 0, 0, diagonal / abs(diagonal))
    return np.where(pivots == np.arange(a.shape[-1]), signs, -signs).prod(-1), np.log(abs(diagonal)).sum(-1)


@call
def det(a: Tensor) -> Tensor:
    # LAPACK has no determinant, and SciPy's is float64 whatever the input.
    sign, log = slogdet(a)
    return sign * np.exp(log)


@call
def cholesky(a: Tensor, *, triangle: str, unread: str) -> Tensor:
    return _each(lambda a: sl.cholesky(a, lower=triangle == "lower", check_finite=unread != "nan"), a)


@call
def cholesky_solve(a: Tensor, b: Tensor, *, triangle: str) -> Tensor:
    return _each(lambda a, b: sl.cho_solve((a, triangle == "lower"), b), a, b)


@call
def cholesky_inverse(a: Tensor, *, triangle: str) -> Tensor:
    def one(factor: Tensor) -> Tensor:
        half = _regular(*_lapack("potri", factor)(factor, lower=triangle == "lower"))
        half = half if triangle == "lower" else half.conj().T
        return np.tril(half) + np.tril(half, -1).conj().T

    return _each(one, a)


@call
def qr(a: Tensor, *, mode: str) -> Tensor:
    q, r = _each(lambda a: sl.qr(a, mode="full" if mode == "complete" else "economic"), a)
    return r if mode == "r" else (q, r)


@call
def svd(a: Tensor, *, mode: str) -> Tensor:
    return _each(lambda a: sl.svd(a, full_matrices=mode == "full", compute_uv=mode != "values"), a)


@call
def svdvals(a: Tensor) -> Tensor:
    return _each(sl.svdvals, a)


@call
def eigh(a: Tensor, *, triangle: str, unread: str) -> Tensor:
    lower, checks = triangle == "lower", unread != "nan"
    return _each(lambda a: sl.eigh(a, lower=lower, driver="evd" if len(a) > 1 else "ev", check_finite=checks), a)


@call
def eigvalsh(a: Tensor, *, triangle: str, unread: str) -> Tensor:
    lower, checks = triangle == "lower", unread != "nan"
    return _each(lambda a: sl.eigvalsh(a, lower=lower, driver="evd" if len(a) > 1 else "ev", check_finite=checks), a)


@call
def eig(a: Tensor) -> Tensor:
    # The vectors come back real when every eigenvalue is.
    return [part.astype(np.promote_types(part.dtype, "F")) for part in _each(sl.eig, a)]


@call
def expm(a: Tensor) -> Tensor:
    return _each(lambda a: sl.expm(np.asarray_chkfinite(a).copy()), a)  # SciPy 1.9 refuses read-only arrays.


@call
def matrix_power(a: Tensor, *, power: int) -> Tensor:
    return np.linalg.matrix_power(a if power >= 0 else inv(a), abs(power))


@call
def norm(a: Tensor, *, ord: float | str) -> Tensor:
    if ord == "fro":  # SciPy's own squares the entries unscaled.
        return _each(lambda a: a.real.dtype.type(_lapack("lange", a)("F", a)), a)
    if ord in ("nuc", 2, -2):
        s = _each(sl.svdvals, a)
        return s.sum(-1) if ord == "nuc" else s[..., 0 if ord == 2 else -1]
    return sl.norm(a, ord, axis=(-2, -1))


@call
def matmul(a: Tensor, b: Tensor) -> Tensor:
    """NumPy's own loop for float16 adds in float32 too, but takes minutes for a real layer."""
    return np.matmul(working(a), working(b)).astype(np.result_type(a, b), copy=False)
