"""`scipy.fft`, which ignores the imaginary parts that a real signal's spectrum cannot have."""

import math

import numpy as np
import scipy.fft

from conformance import Accumulated, Answer, Array, Bounded, Precision, Reference

from .._lines import other_lines
from ._spectra import ADJOINT, irfft_adjoint, resized, rfft_adjoint, spectrum, transformed


def _rfft(x: Array, precision: Precision, n: int, axis: int, scaling: str) -> Bounded:
    return transformed(scipy.fft.rfft(x, n, axis, scaling), (axis,), n, precision)


def _rfft_gradient(x: Array, dy: Array, precision: Precision, *, n: int, axis: int, scaling: str) -> Bounded:
    return rfft_adjoint(dy, n, axis, precision, scaling).moved(lambda part: resized(part, x.shape[axis], axis))


def _irfft(x: Array, precision: Precision, n: int, axis: int, scaling: str) -> Bounded:
    """The ignored parts may be carried along and cancel, which leaves their rounding errors."""
    ends = resized(x, n // 2 + 1, axis).take([0] if n % 2 else [0, -1], axis)
    ignored = abs(scipy.fft.ifft(abs(ends.imag).sum(axis, keepdims=True), n, axis, scaling))
    found = transformed(scipy.fft.irfft(x, n, axis, scaling), (axis,), n, precision)
    return found.widened(precision.unit_of_steps * np.asarray(ignored))


def _irfft_of_any(x: Array, precision: Precision, *, n: int, axis: int, scaling: str) -> Answer:
    """A NaN or Inf has the weight 0 in some outputs. A method may pass it over there, and give what the rest does."""
    found = _irfft(x, precision, n, axis, scaling)
    if np.isfinite(x).all():
        return spectrum(found)
    real, imaginary = ~np.isfinite(x.real), ~np.isfinite(x.imag)
    rest = _irfft(np.where(real, 0, x.real) + 1j * np.where(imaginary, 0, x.imag), precision, n, axis, scaling)
    unlike = np.random.default_rng(0).uniform(1, 2, (2, *x.shape))  # So that no weights cancel.
    weights = scipy.fft.irfft(real * unlike[0] + 1j * imaginary * unlike[1], n, axis, "forward")
    is_fed = ~np.isfinite(found.value) | ~np.isfinite(found.error)
    return Answer({"y": rest.where(abs(weights) < 1e-9, np.nan)}, may_signal=is_fed)


def _irfft_gradient(x: Array, dy: Array, precision: Precision, *, axis: int, scaling: str) -> Bounded:
    return irfft_adjoint(dy, axis, precision, scaling).moved(lambda part: resized(part, x.shape[axis], axis))


def _ifft(x: Array, precision: Precision, n: int, axis: int, scaling: str) -> Bounded:
    return transformed(scipy.fft.ifft(x, n, axis, scaling), (axis,), n, precision)


def _ifft_gradient(x: Array, dy: Array, precision: Precision, *, n: int, axis: int, scaling: str) -> Bounded:
    found = transformed(scipy.fft.fft(dy, n, axis, ADJOINT[scaling]), (axis,), n, precision)
    return found.moved(lambda part: resized(part, x.shape[axis], axis))


def _fftn(x: Array, precision: Precision, rank: int, scaling: str, is_inverse: bool = False) -> Bounded:
    axes, transform = tuple(range(-rank, 0)), scipy.fft.ifftn if is_inverse else scipy.fft.fftn
    return transformed(transform(x, None, axes, scaling), axes, math.prod(x.shape[-rank:]), precision)


REFERENCES = {
    "rfft": Reference(
        lambda x, precision, *, n, axis, scaling: spectrum(_rfft(x, precision, n, axis, scaling)),
        Accumulated(),
        lambda dx, precision, *, n, axis, scaling: _rfft(dx, precision, n, axis, scaling),
        _rfft_gradient,
        splits=other_lines,
    ),
    "irfft": Reference(
        _irfft_of_any,
        Accumulated(),
        lambda dx, precision, *, n, axis, scaling: _irfft(dx, precision, n, axis, scaling),
        _irfft_gradient,
        splits=other_lines,
    ),
    "ifft": Reference(
        lambda x, precision, *, n, axis, scaling: spectrum(_ifft(x, precision, n, axis, scaling)),
        Accumulated(),
        lambda dx, precision, *, n, axis, scaling: _ifft(dx, precision, n, axis, scaling),
        _ifft_gradient,
        splits=other_lines,
    ),
    "fftn": Reference(
        lambda x, precision, *, rank, scaling: spectrum(_fftn(x, precision, rank, scaling)),
        Accumulated(),
        lambda dx, precision, *, rank, scaling: _fftn(dx, precision, rank, scaling),
        lambda dy, precision, *, rank, scaling: _fftn(dy, precision, rank, ADJOINT[scaling], is_inverse=True),
    ),
}
