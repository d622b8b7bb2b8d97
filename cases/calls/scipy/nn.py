"""The layers of neural networks in the control, by another route than the reference where there is one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import special

from conformance.worker.api import Tensor, call, require, widening_calls

from .._shapes import Steps
from ._half import stored_like, working


@call
def softmax(x: Tensor, *, axis: int) -> Tensor:
    require(x.size > 0, "softmax takes no empty arrays")
    return stored_like(x, special.softmax(working(x), axis))


def _correlated(
    x: Tensor, w: Tensor, b: Tensor, strides: Sequence[int], dilations: Sequence[int], groups: int
) -> Tensor:
    """Every window at once, for a padded x."""
    spans, rank = [(k - 1) * d + 1 for k, d in zip(w.shape[2:], dilations)], x.ndim - 2
    windows: Tensor = np.lib.stride_tricks.sliding_window_view(x, spans, tuple(range(2, x.ndim)))
    windows = windows[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]
    axes = [1, *range(-rank, 0)]
    parts = [
        np.tensordot(part, own, (axes, axes)) for part, own in zip(np.split(windows, groups, 1), np.split(w, groups))
    ]
    return np.moveaxis(np.concatenate(parts, -1) + (0 if b is None else b), -1, 1)


@call
def conv(x: Tensor, w: Tensor, b: Tensor = None, *, steps: Steps, groups: int) -> Tensor:
    padded = np.pad(working(x), [(0, 0), (0, 0), *((pad, pad) for pad in steps[1])])
    return stored_like(x, _correlated(padded, w, b, steps[0], steps[2], groups))


@call
def conv_transpose(
    x: Tensor, w: Tensor, b: Tensor = None, *, steps: Steps, groups: int, extra: int, kind: str
) -> Tensor:
    require(kind != "inf-kernel", "the zeros between the inputs would meet the kernel")
    ends = [(k - 1) * dilation for k, dilation in zip(w.shape[2:], steps[2])]
    sizes = [(n - 1) * stride + 1 + 2 * end + extra for n, stride, end in zip(x.shape[2:], steps[0], ends)]
    spread: Tensor = np.zeros((*x.shape[:2], *sizes), working(x).dtype)
    spread[(..., *(slice(end, end + n * stride, stride) for n, stride, end in zip(x.shape[2:], steps[0], ends)))] = x
    cropped = spread[(..., *(slice(pad, size - pad) for pad, size in zip(steps[1], sizes)))]
    turned = np.flip(np.concatenate([own.swapaxes(0, 1) for own in np.split(w, groups)]), tuple(range(2, w.ndim)))
    return stored_like(x, _correlated(cropped, turned, b, [1] * len(ends), steps[2], groups))


def _standard(x: Tensor, axes: Sequence[int], eps: float) -> Tensor:
    return (x - x.mean(tuple(axes), keepdims=True)) / np.sqrt(x.var(tuple(axes), keepdims=True) + eps)


def _affine(x: Tensor, z: Tensor, w: Tensor, b: Tensor, spread: int = 0) -> Tensor:
    at = (..., *[None] * spread)
    return stored_like(x, z.reshape(x.shape) * (1 if w is None else w[at]) + (0 if b is None else b[at]))


@call
def batch_norm(
    x: Tensor,
    w: Tensor = None,
    b: Tensor = None,
    mean: Tensor = None,
    variance: Tensor = None,
    *,
    training: bool,
    eps: float,
) -> Tensor:
    last = np.moveaxis(working(x), 1, 0).copy().T
    z = _standard(last, range(x.ndim - 1), eps) if training else (last - mean) / np.sqrt(working(variance) + eps)
    return _affine(x, np.moveaxis(z.T, 0, 1), w, b, x.ndim - 2)


@call
def cross_entropy(x: Tensor, target: Tensor, weights: Tensor = None, *, reduction: str, smoothing: float) -> Tensor:
    require(x.size > 0, "log_softmax takes no empty arrays")
    logs, kept = np.moveaxis(special.log_softmax(working(x), 1), 1, -1), target >= 0
    w = np.ones(x.shape[1], logs.dtype) if weights is None else working(weights)
    losses = -(1 - smoothing) * np.take_along_axis(logs * w, (target * kept)[..., None], -1)[..., 0]
    losses = np.where(kept, losses - smoothing * (logs * w).mean(-1) if smoothing else losses, 0)
    if reduction == "mean":
        return stored_like(x, losses.sum() / w[target[kept]].sum())
    return stored_like(x, losses.sum() if reduction == "sum" else losses)


@call
def log_softmax(x: Tensor, *, axis: int) -> Tensor:
    require(x.size > 0, "log_softmax takes no empty arrays")
    return stored_like(x, special.log_softmax(working(x), axis))


@call
def ctc_loss(x: Tensor, target: Tensor, steps: Tensor, lengths: Tensor, *, reduction: str) -> Tensor:
    """All sequences at once, each keeping its values after its last step."""
    logs, states = special.log_softmax(x, 2), np.insert(target, range(target.shape[1] + 1), 0, 1)
    alpha = np.full((len(states), states.shape[1] + 2), -np.inf, x.dtype)
    alpha[:, 2], skips = 0, states != np.roll(states, 2, 1)
    for step, row in enumerate(logs):
        paths = np.logaddexp.reduce([alpha[:, 2:], alpha[:, 1:-1], np.where(skips, alpha[:, :-2], -np.inf)])
        alpha[:, 2:] = np.where(step < steps[:, None], paths + np.take_along_axis(row, states, 1), alpha[:, 2:])
    losses = -np.logaddexp.reduce(np.take_along_axis(alpha, 2 * lengths[:, None] + [1, 2], 1), 1)
    return {"none": losses, "sum": losses.sum(), "mean": (losses / lengths.clip(1).astype(x.dtype)).mean()}[reduction]


widening_calls(
    linear=lambda x, w, b=None: np.inner(working(x), w) + (0 if b is None else b),
    einsum=lambda x, w, *, subscripts: np.einsum(subscripts, working(x), w),
    layer_norm=lambda x, w=None, b=None, *, rank, eps: _affine(x, _standard(working(x), range(-rank, 0), eps), w, b),
    rms_norm=lambda x, w=None, *, rank, eps: _affine(
        x, x / np.sqrt((working(x) ** 2).mean(tuple(range(-rank, 0)), keepdims=True) + eps), w, None
    ),
    group_norm=lambda x, w=None, b=None, *, groups, eps: _affine(
        x, _standard(working(x).reshape(len(x), groups, np.prod(x.shape[1:]) // groups), [2], eps), w, b, x.ndim - 2
    ),
    weight_norm=lambda x, w, *, axis: (
        w * (x / np.sqrt((working(x) ** 2).sum(tuple(np.delete(range(x.ndim), axis)), keepdims=True)))
    ),
)


@call
def grouped_matmul(x: Tensor, w: Tensor, sizes: Tensor) -> Tensor:
    """Unused rows come as zeros."""
    *groups, unused = np.split(working(x), np.cumsum(sizes))
    products = [rows @ matrix for rows, matrix in zip(groups, working(w))]
    return stored_like(x, np.concatenate([*products, np.zeros((len(unused), w.shape[-1]), unused.dtype)]))


@call
def int_matmul(x: Tensor, w: Tensor, scales: Tensor = None, offsets: Tensor = None) -> Tensor:
    """Each group is summed first, and then scaled."""
    if scales is None:
        # Double precision holds these sums exactly, and NumPy's loop for integers takes minutes for a real layer.
        return np.matmul(x, w.T, dtype="float64").astype("int64").astype("int32")
    groups = working(x).reshape(len(x), scales.shape[1], x.shape[1] // scales.shape[1])
    sums = groups.swapaxes(0, 1) @ w.reshape(*scales.shape, -1).transpose(1, 2, 0)
    y = (sums * scales.T[:, None]).sum(0)
    return stored_like(x, y if offsets is None else y + groups.sum(-1) @ offsets.T)
