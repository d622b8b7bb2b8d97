"""The layers of neural networks in TensorFlow."""

from __future__ import annotations

import tensorflow as tf

from conformance.worker.api import Tensor, call, calls, require

from .._shapes import Steps
from .images import channels_first, channels_last


@call
def softmax(x: Tensor, *, axis: int) -> Tensor:
    return tf.nn.softmax(x, axis)


def _kernel(w: Tensor) -> Tensor:
    return tf.transpose(w, [*range(2, len(w.shape)), 1, 0])


def _finished(y: Tensor, b: Tensor, rank: int) -> Tensor:
    return channels_first(y if b is None else tf.nn.bias_add(y, b), rank)


@call
def conv(x: Tensor, w: Tensor, b: Tensor = None, *, steps: Steps) -> Tensor:
    require(max(steps[0]) == 1 or max(steps[2]) == 1, "convolution takes a stride or a dilation, not both")
    padded = tf.pad(channels_last(x), [(0, 0), *[(pad, pad) for pad in steps[1]], (0, 0)])
    return _finished(tf.nn.convolution(padded, _kernel(w), list(steps[0]), dilations=list(steps[2])), b, len(x.shape))


@call
def conv_transpose(x: Tensor, w: Tensor, b: Tensor = None, *, steps: Steps, groups: int, extra: int) -> Tensor:
    require(groups == 1 and not any(steps[1]), "conv_transpose has no groups, and the paddings VALID and SAME")
    sizes = [
        (n - 1) * stride + (k - 1) * dilation + 1 + extra
        for n, k, stride, dilation in zip(x.shape[2:], w.shape[2:], steps[0], steps[2])
    ]
    y = tf.nn.conv_transpose(
        channels_last(x),
        _kernel(w),
        [x.shape[0], *sizes, w.shape[1]],
        list(steps[0]),
        "VALID",
        dilations=list(steps[2]),
    )
    return _finished(y, b, len(x.shape))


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
    require(w is None or w.dtype == x.dtype, "batch_normalization takes one dtype")
    last = channels_last(x)
    moments = tf.nn.moments(last, list(range(len(x.shape) - 1))) if training else (mean, variance)
    return channels_first(tf.nn.batch_normalization(last, moments[0], moments[1], b, w, eps), len(x.shape))


@call
def cross_entropy(
    x: Tensor,
    target: Tensor,
    weights: Tensor = None,
    *,
    reduction: str,
    weighted: bool,
    ignoring: bool,
    smoothing: float,
) -> Tensor:
    require(reduction == "none" and not (weighted or ignoring or smoothing), "the loss has no options")
    return tf.nn.sparse_softmax_cross_entropy_with_logits(target, channels_last(x))


@call
def ctc_loss(
    x: Tensor,
    target: Tensor,
    steps: Tensor,
    lengths: Tensor,
    *,
    reduction: str,
    dtype: str,
    derivative: str,
    unread: str,
) -> Tensor:
    require(
        reduction == "none" and dtype == "float32" and "forward" not in derivative,
        "ctc_loss has no reduction, float64 or forward derivative",
    )
    require(unread != "nan", "ctc_loss does not promise to leave the logits past a sequence's end unread")
    return tf.nn.ctc_loss(target, x, lengths, steps)


calls(
    einsum=lambda x, w, *, subscripts: tf.einsum(subscripts, x, w),
    log_softmax=lambda x, *, axis: tf.nn.log_softmax(x, axis),
)


@call
def int_matmul(x: Tensor, w: Tensor, scales: Tensor = None, offsets: Tensor = None) -> Tensor:
    require(scales is None, "no product takes integer weights with scales")
    return tf.matmul(x, w, transpose_b=True, output_type=tf.int32)
