"""The calls of `cupy+fixes`."""

from __future__ import annotations

from conformance.fixes import cupy as fixes
from conformance.worker.api import Tensor, fixed, require

from ._shapes import require_half_centres
from .cupy_tensors import zoomed


@fixed
def cholesky_solve(a: Tensor, b: Tensor, *, triangle: str, broadcast: str) -> Tensor:
    require(broadcast == "none", "cho_solve does not broadcast")
    return fixes.cho_solve((a, triangle == "lower"), b)


@fixed
def upsample_nearest(x: Tensor, *, scale: float, centres: str) -> Tensor:
    require_half_centres(centres, scale)
    return zoomed(x, scale, 0, areas=True, zoom=fixes.zoom)


@fixed
def upsample_linear(x: Tensor, *, scale: float, centres: str) -> Tensor:
    return zoomed(x, scale, 1, areas=centres == "half", zoom=fixes.zoom)
