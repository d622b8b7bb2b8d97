"""Workarounds for PyTorch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

#: The most blocks that a launch grid holds in y and z.
_GRID = 65535
#: The workspace for this many small matrices is 2 GiB.
_EIGH_BATCH = 8192


def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Any:
    """`torch.linalg.lstsq` for a system of any shape and rank.

    The CPU's default driver reads uninitialised pivots, so `gelsd` takes its place. `gels`, the only driver on a GPU,
    needs full rank, crawls over many right-hand sides, and ROCm builds can lack it in part or whole; those systems go
    through the pseudoinverse.
    """
    m, n = A.shape[-2:]
    finite = _finite(A)
    is_vector = B.ndim == 1 or (B.ndim == A.ndim - 1 and B.shape == A.shape[:-1])
    if not A.numel() and torch.version.hip:
        zeros, nothing = (A.mH @ B[..., None])[..., 0] if is_vector else A.mH @ B, A.real.new_empty(0)
        return torch.return_types.linalg_lstsq((zeros, nothing, nothing.long(), nothing))
    if not A.numel() or (A.device.type == "cpu" and driver != "gels" and finite.all()):
        safe = "gelsd" if A.device.type == "cpu" and driver in (None, "gelsy") else driver
        return torch.linalg.lstsq(A, B, rcond, driver=safe)

    # Not every GPU library scales its input, and squares of the entries must stay in range.
    A = A.where(finite, 0)
    size = A.detach().abs().amax((-2, -1), keepdim=True)
    scale = torch.where(size > 0, size.log2().round().exp2(), 1)
    a, b = A / scale, (B[..., None] if is_vector else B) / scale
    cutoff = torch.finfo(A.dtype).eps * max(m, n) if rcond is None else rcond
    values = torch.linalg.svdvals(a.detach())
    rank = (values > cutoff * values[..., :1]).sum(-1)
    if not torch.version.hip and b.shape[-1] <= _GRID and bool((rank == min(m, n)).all()):
        x = torch.linalg.lstsq(a.expand(*b.shape[:-2], m, n) if b.ndim > a.ndim else a, b, driver="gels").solution
    else:
        inverse = torch.linalg.pinv(a, rtol=cutoff)
        x = inverse @ b
        x = x + inverse @ (b - a @ x)  # A product with the pseudoinverse leaves a residual κ times too large.
    x, residuals = x.where(finite, math.nan), values.new_empty(0)
    if m > n and bool((rank == n).all()):
        residuals = ((b - a @ x) * scale).abs().square().sum(-2)
    return torch.return_types.linalg_lstsq((x[..., 0] if is_vector else x, residuals, rank, values * scale[..., 0]))


def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False, out: Any = None) -> Any:
    """`torch.linalg.lu_factor_ex`. GPU kernels go wrong after a zero pivot, and can swallow NaN.

    Matrices with either are factored again on the CPU.
    """
    packed, pivots, info = torch.linalg.lu_factor_ex(A, pivot=pivot, check_errors=check_errors)
    if A.device.type != "cpu" and pivot:
        doubtful = ((info > 0) | ~(_finite(A) & _finite(packed))[..., 0, 0])[None]
        if doubtful.any():
            redone = zip(*(torch.linalg.lu_factor_ex(one) for one in A[None][doubtful].cpu()))
            packed, pivots, info = (
                part[None].index_put((doubtful,), torch.stack(new).to(A.device))[0]
                for part, new in zip((packed, pivots, info), redone)
            )
    return torch.return_types.linalg_lu_factor_ex(_into(out, (packed, pivots, info)))


def lu(A: Tensor, *, pivot: bool = True, out: Any = None) -> Any:
    """`torch.linalg.lu` with the repairs of `lu_factor_ex`."""
    if A.device.type == "cpu" or not pivot or not A.numel():
        return torch.linalg.lu(A, pivot=pivot, out=out)
    return torch.return_types.linalg_lu(_into(out, torch.lu_unpack(*lu_factor_ex(A)[:2])))


def eigh(A: Tensor, UPLO: str = "L", *, out: Any = None) -> Any:
    """`torch.linalg.eigh` for any number of matrices."""
    return torch.return_types.linalg_eigh(_into(out, _in_batches(lambda part: torch.linalg.eigh(part, UPLO), A)))


def eigvalsh(A: Tensor, UPLO: str = "L", *, out: Tensor | None = None) -> Tensor:
    """`torch.linalg.eigvalsh` for any number of matrices."""
    (values,) = _in_batches(lambda part: [torch.linalg.eigvalsh(part, UPLO)], A)
    return values if out is None else _into([out], [values])[0]


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False, out: Tensor | None = None
) -> Tensor:
    """`torch.linalg.solve_triangular` for any number of right-hand sides. Past 8 x 65,535, a batch is wrong."""
    options = {"upper": upper, "left": left, "unitriangular": unitriangular}
    axis = -1 if left else -2
    if B.device.type == "cpu" or B.shape[axis] <= 8 * _GRID:
        return torch.linalg.solve_triangular(A, B, **options, out=out)
    x = torch.cat([torch.linalg.solve_triangular(A, part, **options) for part in B.split(4 * _GRID, axis)], axis)
    return x if out is None else _into([out], [x])[0]


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """`torch.nn.functional.interpolate`. Nearest modes past the launch limits become a selection along each axis."""
    rank = input.ndim - 2
    given = size if scale_factor is None else scale_factor
    given = list(given) if isinstance(given, Sequence) else [given] * rank
    plain = (size is None) != (scale_factor is None) and len(given) == rank and align_corners is None and not antialias
    if plain and mode in ("nearest", "nearest-exact"):
        sizes = given if scale_factor is None else [int(n * factor) for n, factor in zip(input.shape[2:], given)]
        count = math.prod([*input.shape[:2], *sizes])
        if max(*input.shape[:2], *sizes) > _GRID or count >= 2**31:
            by_factor = scale_factor is not None and not recompute_scale_factor
            for axis, (old, new, factor) in enumerate(zip(input.shape[2:], sizes, given), 2):
                twice = 2 * torch.arange(new, device=input.device) + (mode == "nearest-exact")
                source = (twice.double() / (2 * factor)).long() if by_factor else twice * old // (2 * new)
                input = input[(slice(None),) * axis + (source.clamp(max=old - 1),)]
            return input
    return functional.interpolate(input, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)


def avg_pool1d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """`torch.nn.functional.avg_pool1d`, which shares the fault of `avg_pool2d`."""
    input = _planar(input, padding)
    return functional.avg_pool1d(input, kernel_size, stride or kernel_size, padding, ceil_mode, count_include_pad)


def avg_pool2d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """`torch.nn.functional.avg_pool2d`. On a GPU, its gradient is wrong for channels-last input with padding."""
    planar = _planar(input, padding)
    options = (kernel_size, stride or kernel_size, padding, ceil_mode, count_include_pad, divisor_override)
    output = functional.avg_pool2d(planar, *options)
    return output if planar is input or input.ndim != 4 else output.contiguous(memory_format=torch.channels_last)


def _planar(input: Tensor, padding: Any) -> Tensor:
    """The input, copied out of channels-last order where the backward kernel for that order would go wrong."""
    padded = any(padding) if isinstance(padding, Sequence) else padding
    if padded and input.requires_grad and input.device.type != "cpu" and input.ndim > 2 and input.stride(1) == 1:
        return input.clone(memory_format=torch.contiguous_format)
    return input


def matrix_exp(A: Tensor) -> Tensor:
    """`torch.linalg.matrix_exp`. On a GPU it squares for ever if a matrix holds Inf, so that one gives NaN.

    One matrix of small norm gets an inaccurate polynomial, which a batch never does.
    """
    if A.ndim >= 2 and A.device.type != "cpu" and not (bounded := _finite(A.detach().abs().sum(-2, True))).all():
        return matrix_exp(A.where(bounded, 0)).where(bounded, math.nan)
    if A.ndim < 2 or math.prod(A.shape[:-2]) != 1 or A.dtype not in (torch.float64, torch.complex128):
        return torch.linalg.matrix_exp(A)
    return torch.linalg.matrix_exp(torch.stack([A, A]))[0]


def _finite(A: Tensor) -> Tensor:
    """Whether each matrix is, in a shape that broadcasts against it."""
    return A.isfinite().all(-1, True).all(-2, True)


def _in_batches(function: Callable[[Tensor], Sequence[Tensor]], A: Tensor) -> Sequence[Tensor]:
    if A.device.type == "cpu" or math.prod(A.shape[:-2]) <= _EIGH_BATCH:
        return function(A)
    pieces = zip(*map(function, A.flatten(0, -3).split(_EIGH_BATCH)))
    return [torch.cat(piece).unflatten(0, A.shape[:-2]) for piece in pieces]


def _into(out: Sequence[Tensor] | None, results: Sequence[Tensor]) -> tuple[Tensor, ...]:
    if out is None:
        return tuple(results)
    return tuple(target.resize_(result.shape).copy_(result) for target, result in zip(out, results))
