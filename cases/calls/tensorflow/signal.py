"""Fourier transforms in TensorFlow."""

from __future__ import annotations

import tensorflow as tf

from conformance.worker.api import Tensor, call, require


@call
def fft(x: Tensor, *, axis: int) -> Tensor:
    require(x.dtype.is_complex, "fft takes complex numbers")
    swap = tf.experimental.numpy.swapaxes
    return swap(tf.signal.fft(swap(x, axis, -1)), axis, -1)


@call
def ifft(x: Tensor, *, n: int, axis: int, scaling: str) -> Tensor:
    require(x.dtype.is_complex, "ifft takes complex numbers")
    require(n == x.shape[axis] and scaling == "backward", "ifft has one length and one scaling")
    swap = tf.experimental.numpy.swapaxes
    return swap(tf.signal.ifft(swap(x, axis, -1)), axis, -1)


def _along(function: Tensor, x: Tensor, n: int, axis: int, scaling: str) -> Tensor:
    require(scaling == "backward", "the transforms have one scaling")
    swap = tf.experimental.numpy.swapaxes
    return swap(function(swap(x, axis, -1), [n]), axis, -1)


@call
def rfft(x: Tensor, *, n: int, axis: int, scaling: str) -> Tensor:
    return _along(tf.signal.rfft, x, n, axis, scaling)


@call
def irfft(x: Tensor, *, n: int, axis: int, scaling: str) -> Tensor:
    return _along(tf.signal.irfft, x, n, axis, scaling)


@call
def fftn(x: Tensor, *, rank: int, scaling: str, dtype: str) -> Tensor:
    require(
        "complex" in dtype and rank <= 3 and scaling == "backward",
        "the transforms take complex numbers, up to three axes and one scaling",
    )
    return getattr(tf.signal, f"fft{rank}d" if rank > 1 else "fft")(x)


@call
def stft(x: Tensor, window: Tensor, *, n: int, hop: int) -> Tensor:
    return tf.transpose(tf.signal.stft(x, n, hop, n, lambda length, dtype: window), [0, 2, 1])
