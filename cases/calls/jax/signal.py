"""Fourier transforms in JAX."""

from __future__ import annotations

import jax.numpy as jnp
from jax.scipy import signal

from conformance.worker.api import Tensor, call, calls, require


@call
def fft(x: Tensor, *, axis: int) -> Tensor:
    return jnp.fft.fft(x, axis=axis)


@call
def fftn(x: Tensor, *, rank: int, scaling: str) -> Tensor:
    require(rank <= 3, "XLA transforms up to three axes")
    return jnp.fft.fftn(x, None, tuple(range(-rank, 0)), scaling)


calls(
    rfft=lambda x, *, n, axis, scaling: jnp.fft.rfft(x, n, axis, scaling),
    irfft=lambda x, *, n, axis, scaling: jnp.fft.irfft(x, n, axis, scaling),
    ifft=lambda x, *, n, axis, scaling: jnp.fft.ifft(x, n, axis, scaling),
    # SciPy's convention divides the spectra by the window's sum.
    stft=lambda x, window, *, n, hop: (
        signal.stft(x, 1, window, n, n - hop, boundary=None, padded=False)[2] * window.sum()
    ),
    istft=lambda x, window, *, n, hop: signal.istft(x / window.sum(), 1, window, n, n - hop, boundary=False)[1],
    convolve=lambda x, w, *, part, by: signal.convolve(x, w, part, by),
)
