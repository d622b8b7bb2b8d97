"""The calls of `torch+fixes`."""

from __future__ import annotations

from collections.abc import Sequence

from torch.nn import functional

from conformance.fixes import torch as fixes
from conformance.worker.api import Tensor, fixed, require

from .._shapes import Windows, as_matrices, resized
from .attention import window_mask
from .images import pooling
from .into import lstsq_outputs, require_lu_outputs


@fixed
def lstsq(a: Tensor, b: Tensor, *, rcond: float | None, broadcast: str, out: Tensor = None) -> Tensor:
    if out is not None:
        return fixes.lstsq(a, b, rcond, out=lstsq_outputs(a, b, out))
    a = a[None] if broadcast == "a" else a
    return fixes.lstsq(a, as_matrices(b, a), rcond).solution


@fixed
def lu(a: Tensor, *, form: str, pivot: bool, out: Tensor = None) -> Tensor:
    if out is not None:
        require_lu_outputs(a, form, pivot)
        return fixes.lu(a, out=out)
    if form == "plu":
        p, lower, upper = fixes.lu(a, pivot=pivot)
        return p.real, lower, upper
    packed, pivots, _ = fixes.lu_factor_ex(a, pivot=pivot)
    return packed, pivots - 1


@fixed
def eigh(a: Tensor, *, triangle: str) -> Tensor:
    return fixes.eigh(a, triangle[0].upper())


@fixed
def eigvalsh(a: Tensor, *, triangle: str) -> Tensor:
    return fixes.eigvalsh(a, triangle[0].upper())


@fixed
def solve_triangular(a: Tensor, b: Tensor, *, triangle: str, trans: str, unit: bool) -> Tensor:
    require(b.ndim > 1, "solve_triangular takes a matrix of right-hand sides")
    view = a if trans == "no" else a.mT if trans == "transpose" else a.mH
    return fixes.solve_triangular(view, b, upper=(triangle == "upper") == (trans == "no"), unitriangular=unit)


@fixed
def expm(a: Tensor) -> Tensor:
    return fixes.matrix_exp(a)


@fixed
def upsample_nearest(x: Tensor, *, scale: float, size: object, sizes: Sequence[int], centres: str) -> Tensor:
    return fixes.interpolate(
        x, resized(x, scale, size, sizes), mode="nearest" if centres == "floor" else "nearest-exact"
    )


@fixed
def avg_pool(x: Tensor, *, windows: Windows, padding: str, ceil_mode: bool) -> Tensor:
    return (fixes.avg_pool1d, fixes.avg_pool2d, functional.avg_pool3d)[x.ndim - 3](
        x, *pooling(windows, padding), ceil_mode=ceil_mode, count_include_pad=padding != "ignored"
    )


@fixed
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor = None,
    *,
    causal: bool,
    scale: float,
    sharing: int,
    window: int,
    softcap: float,
) -> Tensor:
    require(not softcap, "scaled_dot_product_attention has no soft cap")
    if window:
        mask, causal = window_mask(q, k, causal, window), False
    return fixes.scaled_dot_product_attention(
        q, k, v, mask, is_causal=causal, scale=scale or None, enable_gqa=sharing > 1
    )


@fixed
def layer_norm(x: Tensor, w: Tensor = None, b: Tensor = None, *, rank: int, eps: float) -> Tensor:
    return fixes.layer_norm(x, x.shape[-rank:], w, b, eps)


@fixed
def rms_norm(x: Tensor, w: Tensor = None, *, rank: int, eps: float) -> Tensor:
    return fixes.rms_norm(x, x.shape[-rank:], w, eps)
