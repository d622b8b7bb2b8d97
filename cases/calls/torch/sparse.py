"""Sparse matrices in PyTorch."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from conformance.worker.api import Tensor, call, require


def _csr(values: Tensor, places: Tensor, pointers: Tensor, size: Sequence[int]) -> Tensor:
    require(pointers.is_contiguous() and places[-1].is_contiguous(), "a CSR tensor's indices must be contiguous")
    return torch.sparse_csr_tensor(pointers, places[-1], values, size)


@call
def sparse_matmul(
    values: Tensor, places: Tensor, pointers: Tensor, b: Tensor, *, size: Sequence[int], stored: str
) -> Tensor:
    if stored == "csr":
        return _csr(values, places, pointers, size) @ b
    a = torch.sparse_coo_tensor(places.flatten(1), values.flatten(), size)
    return torch.sparse.mm(a, b) if len(size) == 2 else torch.bmm(a, b)


@call
def sparse_solve_triangular(
    values: Tensor, places: Tensor, pointers: Tensor, b: Tensor, *, size: Sequence[int], triangle: str
) -> Tensor:
    return torch.triangular_solve(b, _csr(values, places, pointers, size), triangle == "upper")[0]
