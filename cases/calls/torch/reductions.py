"""Sums and scans in PyTorch."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from conformance.worker.api import Tensor, call, calls, require


def _signed(x: Tensor) -> None:
    require(x.dtype.is_signed or x.dtype == torch.bool, "unsigned numbers are added as signed ones")


@call
def cumsum(x: Tensor, *, axis: int) -> Tensor:
    _signed(x)
    return torch.cumsum(x, axis)


@call
def sum(x: Tensor, *, axes: Sequence[int], keepdims: bool) -> Tensor:
    _signed(x)
    return torch.sum(x, axes, keepdim=keepdims)


@call
def cdist(x: Tensor, y: Tensor, *, derivative: str, direct: bool) -> Tensor:
    require("forward" not in derivative, "cdist has no forward derivative")
    return torch.cdist(x, y, compute_mode="donot_use_mm_for_euclid_dist") if direct else torch.cdist(x, y)


@call
def prod(x: Tensor, *, axes: Sequence[int], keepdims: bool) -> Tensor:
    require(len(axes) == 1, "prod takes one axis")
    return torch.prod(x, axes[0], keepdim=keepdims)


@call
def any(x: Tensor, *, axes: Sequence[int], keepdims: bool, dtype: str) -> Tensor:
    require(dtype != "uint8", "any gives uint8 for uint8")
    return torch.any(x, axes, keepdim=keepdims)


calls(
    mean=lambda x, *, axes, keepdims: torch.mean(x, dim=axes, keepdim=keepdims),
    var=lambda x, *, axes, keepdims, setting: torch.var(x, dim=axes, correction=setting, keepdim=keepdims),
    std=lambda x, *, axes, keepdims, setting: torch.std(x, dim=axes, correction=setting, keepdim=keepdims),
    max=lambda x, *, axes, keepdims: torch.amax(x, dim=axes, keepdim=keepdims),
    min=lambda x, *, axes, keepdims: torch.amin(x, dim=axes, keepdim=keepdims),
    logsumexp=lambda x, *, axes, keepdims: torch.logsumexp(x, dim=axes, keepdim=keepdims),
    vector_norm=lambda x, *, axes, keepdims, setting: torch.linalg.vector_norm(
        x, dim=axes, ord=setting, keepdim=keepdims
    ),
    cumprod=lambda x, *, axis: torch.cumprod(x, axis),
    cummax=lambda x, *, axis: torch.cummax(x, axis).values,
    logcumsumexp=lambda x, *, axis: torch.logcumsumexp(x, axis),
)
