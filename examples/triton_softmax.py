"""A Triton softmax with its gradient, as a kernel's author would write it. From the top of a checkout:

conformance run --use softmax=examples.triton_softmax:softmax

`careless_softmax` leaves out the row's maximum, and shows what a failure looks like.
"""

from __future__ import annotations

from typing import Any

import torch
import triton
import triton.language as tl

_LONGEST_ROW = 1 << 14


@triton.jit
def _forward(x_at: tl.tensor, y_at: tl.tensor, width: tl.tensor, block: tl.constexpr, shifted: tl.constexpr) -> None:
    columns = tl.arange(0, block)
    places, inside = tl.program_id(0).to(tl.int64) * width + columns, columns < width
    x = tl.load(x_at + places, mask=inside, other=-float("inf")).to(tl.float32)
    if shifted:
        x -= tl.max(x, 0)
    powers = tl.exp(x)
    tl.store(y_at + places, powers / tl.sum(powers, 0), mask=inside)


@triton.jit
def _backward(y_at: tl.tensor, dy_at: tl.tensor, dx_at: tl.tensor, width: tl.tensor, block: tl.constexpr) -> None:
    columns = tl.arange(0, block)
    places, inside = tl.program_id(0).to(tl.int64) * width + columns, columns < width
    y = tl.load(y_at + places, mask=inside, other=0).to(tl.float32)
    dy = tl.load(dy_at + places, mask=inside, other=0).to(tl.float32)
    tl.store(dx_at + places, y * (dy - tl.sum(y * dy, 0)), mask=inside)


def _by_rows(kernel: Any, *tensors: torch.Tensor, **constants: bool) -> torch.Tensor:
    tensors = tuple(tensor.contiguous() for tensor in tensors)
    result, width = torch.empty_like(tensors[0]), tensors[0].shape[-1]
    if result.numel():
        kernel[(result.numel() // width,)](*tensors, result, width, triton.next_power_of_2(width), **constants)
    return result


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, shifted: bool) -> torch.Tensor:
        context.save_for_backward(y := _by_rows(_forward, x, shifted=shifted))
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, dy: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _by_rows(_backward, *context.saved_tensors, dy), None


def softmax(x: torch.Tensor, axis: int = -1, shifted: bool = True) -> torch.Tensor:
    if x.dtype == torch.float64:
        raise NotImplementedError("the kernel computes in float32")
    if x.ndim == 0 or x.shape[axis] > _LONGEST_ROW:
        raise NotImplementedError(f"it takes rows of up to {_LONGEST_ROW} elements")
    return _Softmax.apply(x.movedim(axis, -1), shifted).movedim(-1, axis)


def careless_softmax(x: torch.Tensor, axis: int = -1) -> torch.Tensor:
    return softmax(x, axis, shifted=False)
