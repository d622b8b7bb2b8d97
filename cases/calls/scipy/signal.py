"""Fourier transforms in the control, by another route than the reference where there is one."""

from __future__ import annotations

import scipy.fft
from scipy import ndimage, signal

from conformance.worker.api import Tensor, call, calls


@call
def fft(x: Tensor, *, axis: int) -> Tensor:
    return scipy.fft.fft(x, axis=axis)


calls(
    rfft=lambda x, *, n, axis, scaling: scipy.fft.rfft(x, n, axis, scaling),
    irfft=lambda x, *, n, axis, scaling: scipy.fft.irfft(x, n, axis, scaling),
    ifft=lambda x, *, n, axis, scaling: scipy.fft.ifft(x, n, axis, scaling),
    fftn=lambda x, *, rank, scaling: scipy.fft.fftn(x, None, tuple(range(-rank, 0)), scaling),
    # SciPy's convention divides the spectra by the window's sum.
    stft=lambda x, window, *, n, hop: (
        signal.stft(x, 1, window, n, n - hop, boundary=None, padded=False)[2] * window.sum()
    ),
    istft=lambda x, window, *, n, hop: signal.istft(x / window.sum(), 1, window, n, n - hop, boundary=False)[1],
    convolve=lambda x, w, *, part, by: signal.convolve(x, w, part, by),
    uniform_filter=lambda x, *, axis, taps, ends: ndimage.uniform_filter1d(x, taps, axis, mode=ends),
)
