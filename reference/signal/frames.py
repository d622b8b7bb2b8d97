"""Spectra of windowed frames, and their least-squares inverse: Σ w f / Σ w², over the frames f that cover a sample."""

import numpy as np
import scipy.fft

from conformance import Accumulated, Array, Bounded, Precision, Reference, Split

from ._spectra import irfft_adjoint, resized, rfft_adjoint, spectrum, transformed


def _frames(x: Array, n: int, hop: int) -> Array:
    """batch x samples of a frame x frames."""
    return np.lib.stride_tricks.sliding_window_view(x, n, 1)[:, ::hop].swapaxes(1, 2)


def _overlaid(frames: Array, hop: int) -> Array:
    batch, n, count = frames.shape
    x = np.zeros((batch, n + hop * (count - 1)))
    for at in range(n):
        x[:, at : at + hop * count : hop] += frames[:, at]
    return x


def _windowed(frames: Bounded, window: Array, hop: int) -> Bounded:
    return (frames * window[:, None]).summed(lambda part: _overlaid(part, hop), window.size / hop)


def _stft(x: Array, window: Array, precision: Precision, hop: int) -> Bounded:
    y = scipy.fft.rfft(_frames(x, window.size, hop) * window[:, None], axis=1)
    return transformed(y, (1,), window.size, precision)


def _stft_gradient(x: Array, window: Array, dy: Array, precision: Precision, *, hop: int) -> Bounded:
    dx = _windowed(rfft_adjoint(dy, window.size, 1, precision), window, hop)
    return dx.moved(lambda part: resized(part, x.shape[1], 1))


def _cover(x: Array, window: Array, hop: int) -> Array:
    return _overlaid(np.broadcast_to(window[:, None] ** 2, (1, window.size, x.shape[2])), hop)


def _istft(x: Array, window: Array, precision: Precision, hop: int) -> Bounded:
    frames = transformed(scipy.fft.irfft(x, window.size, axis=1), (1,), window.size, precision)
    return _windowed(frames, window, hop) / _cover(x, window, hop)


def _istft_gradient(x: Array, window: Array, dy: Array, precision: Precision, *, hop: int) -> Bounded:
    return irfft_adjoint(_frames(dy / _cover(x, window, hop), window.size, hop) * window[:, None], 1, precision)


REFERENCES = {
    "stft": Reference(
        lambda x, window, precision, *, hop: spectrum(_stft(x, window, precision, hop)),
        Accumulated(),
        lambda dx, window, precision, *, hop: _stft(dx, window, precision, hop),
        _stft_gradient,
        splits=lambda: [Split(0, {"x": 0})],
    ),
    "istft": Reference(
        lambda x, window, precision, *, hop: spectrum(_istft(x, window, precision, hop), reaches_all=False),
        Accumulated(),
        lambda dx, window, precision, *, hop: _istft(dx, window, precision, hop),
        _istft_gradient,
        splits=lambda: [Split(0, {"x": 0})],
    ),
}
