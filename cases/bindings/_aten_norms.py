"""torch's kernels for the norms, and their backward ops.

The mean and the scale that a kernel keeps are judged with its output, and given to its backward op.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.bindings.seen import Call, Outputs, Seen
from conformance.dtypes import HALVES, epsilon

from . import _layers as nn
from ._ops import Table


def _backward(call: Call, dy: Seen, weights: Sequence[int], mean: Seen | None, scale: Seen | None, *wrt: str) -> Call:
    """No gradient depends on the bias. A weight that is left out is 1."""
    w = call.operands["w"]

    def parameters() -> dict[str, Seen]:
        ones = Seen.of(np.ones(weights, "float32"))
        return {"w": w or ones, **({"b": w or ones} if "b" in wrt else {})}

    return call.with_data(parameters).with_more(lambda: {"kept_mean": mean, "kept_scale": scale}).backward(dy, *wrt)


def _layer_norm(x: Seen, normalized_shape: Sequence[int], weight: Any, bias: Any, eps: float) -> Call:
    return nn.normalization("layer_norm", x, weight, bias, eps, rank=len(normalized_shape)).with_options(keeps=True)


def _layer_norm_backward(
    dy: Seen, x: Seen, normalized_shape: Sequence[int], mean: Seen, rstd: Seen, weight: Any, bias: Any, output_mask: Any
) -> Call:
    call = nn.normalization("layer_norm", x, weight, bias, 1e-5, rank=len(normalized_shape))
    return nn.only_those_asked_for(_backward(call, dy, normalized_shape, mean, rstd, "x", "w", "b"), output_mask)


def _rms_norm(x: Seen, normalized_shape: Sequence[int], weight: Any, eps: float | None) -> Call:
    eps = epsilon("float32" if x.dtype in HALVES else x.dtype) if eps is None else eps
    return nn.normalization("rms_norm", x, weight, None, eps, rank=len(normalized_shape)).with_options(keeps=True)


def _rms_norm_backward(
    dy: Seen, x: Seen, normalized_shape: Sequence[int], rstd: Seen, weight: Any, output_mask: Any
) -> Call:
    call = nn.normalization("rms_norm", x, weight, None, 1e-5, rank=len(normalized_shape))
    return nn.only_those_asked_for(_backward(call, dy, normalized_shape, None, rstd, "x", "w"), output_mask)


def _group_norm(x: Seen, weight: Any, bias: Any, N: int, C: int, HxW: int, group: int, eps: float) -> Call:
    call = nn.normalization("group_norm", x, weight, bias, eps, groups=group).with_options(keeps=True)
    by_group = (N, group, *[1] * (x.ndim - 1))
    return call.giving(lambda y, mean, rstd: [y, mean.reshaped(by_group), rstd.reshaped(by_group)])


def _group_norm_backward(
    dy: Seen, x: Seen, mean: Seen, rstd: Seen, weight: Any, N: int, C: int, HxW: int, group: int, output_mask: Any
) -> Call:
    call = nn.normalization("group_norm", x, weight, None, 1e-5, groups=group)
    return nn.only_those_asked_for(_backward(call, dy, [C], mean, rstd, "x", "w", "b"), output_mask)


def _outside_training(x: Seen, weight: Any, bias: Any, mean: Seen, variance: Seen, eps: float) -> Call:
    call = nn.normalization("batch_norm", x, weight, bias, eps, training=False)
    return replace(call, operands={**call.operands, "mean": mean, "variance": variance})


def _batch_norm(
    x: Seen, weight: Any, bias: Any, running_mean: Any, running_var: Any, training: bool, momentum: float, eps: float
) -> Call:
    """The running moments are judged if they are given as the last two results. cuDNN's fourth is a workspace."""
    if not training:
        return _outside_training(x, weight, bias, running_mean, running_var, eps).giving(lambda y, *others: [y])

    def outputs(y: Seen, mean: Seen, scale: Seen, *others: Seen | None) -> Outputs:
        running = [] if running_mean is None else others[-2:] if len(others) > 1 else [None, None]
        return [y, *(one and one.reshaped([1, x.shape[1], *[1] * (x.ndim - 2)]) for one in (mean, scale, *running))]

    call = nn.normalization("batch_norm", x, weight, bias, eps, training=True).with_options(
        keeps=True, momentum=momentum
    )
    return call.with_more(lambda: {"running_mean": running_mean, "running_variance": running_var}).giving(outputs)


def _batch_norm_backward(
    dy: Seen,
    x: Seen,
    weight: Any,
    running_mean: Any,
    running_var: Any,
    save_mean: Any,
    save_invstd: Any,
    train: bool,
    eps: float,
    output_mask: Sequence[bool],
) -> Call:
    if train:
        call = nn.normalization("batch_norm", x, weight, None, eps, training=True)
    else:
        call, save_mean, save_invstd = _outside_training(x, weight, None, running_mean, running_var, eps), None, None
    return nn.only_those_asked_for(
        _backward(call, dy, x.shape[1:2], save_mean, save_invstd, "x", "w", "b"), output_mask
    )


def _library_backward(
    x: Seen,
    dy: Seen,
    weight: Seen,
    running_mean: Any,
    running_var: Any,
    save_mean: Seen,
    save_var: Seen,
    eps: float,
    reserve: Any = None,
) -> Call:
    """cuDNN's and MIOpen's, for training only. What they call a variance is the scale."""
    return _batch_norm_backward(dy, x, weight, running_mean, running_var, save_mean, save_var, True, eps, [True] * 3)


OPS: Table = {
    "native_layer_norm": _layer_norm,
    "native_layer_norm_backward": _layer_norm_backward,
    "_fused_rms_norm": _rms_norm,
    "_fused_rms_norm_backward": _rms_norm_backward,
    "native_group_norm": _group_norm,
    "native_group_norm_backward": _group_norm_backward,
    "native_batch_norm _native_batch_norm_legit cudnn_batch_norm miopen_batch_norm": _batch_norm,
    "_native_batch_norm_legit_no_training": lambda x, w, b, mean, variance, momentum, eps: _batch_norm(
        x, w, b, mean, variance, False, momentum, eps
    ),
    "native_batch_norm_backward": _batch_norm_backward,
    "cudnn_batch_norm_backward miopen_batch_norm_backward": _library_backward,
}
