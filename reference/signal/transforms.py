"""`scipy.fft`, which ignores the imaginary parts that a real signal's spectrum cannot have."""

import math

import scipy.fft

from conformance import Accumulated, Answer, Array, Reference, Terms

from ._spectra import ADJOINT, irfft_adjoint, resized, rfft_adjoint, spread


def _last(rank: int) -> tuple[int, ...]:
    return tuple(range(-rank, 0))


def _rfft_gradient(x: Array, dy: Array, *, n: int, axis: int, scaling: str) -> Array:
    return resized(rfft_adjoint(dy, n, axis, scaling), x.shape[axis], axis)


def _irfft_terms(x: Array, want: Answer, *, n: int, axis: int, scaling: str) -> Terms:
    """The ignored parts may be carried along and cancel, which leaves their rounding errors."""
    ends = resized(x, n // 2 + 1, axis).take([0] if n % 2 else [0, -1], axis)
    ignored = abs(scipy.fft.ifft(abs(ends.imag).sum(axis, keepdims=True), n, axis, scaling))
    terms = spread(want.y, (axis,), n)
    return terms._replace(sensitivity=ignored + terms.sensitivity)


REFERENCES = {
    "rfft": Reference(
        lambda x, *, n, axis, scaling: scipy.fft.rfft(x, n, axis, scaling),
        Accumulated(lambda want, *, n, axis: spread(want.y, (axis,), n)),
        lambda dx, *, n, axis, scaling: scipy.fft.rfft(dx, n, axis, scaling),
        _rfft_gradient,
    ),
    "irfft": Reference(
        lambda x, *, n, axis, scaling: scipy.fft.irfft(x, n, axis, scaling),
        Accumulated(_irfft_terms),
        lambda dx, *, n, axis, scaling: scipy.fft.irfft(dx, n, axis, scaling),
        lambda x, dy, *, axis, scaling: resized(irfft_adjoint(dy, axis, scaling), x.shape[axis], axis),
    ),
    "fftn": Reference(
        lambda x, *, rank, scaling: scipy.fft.fftn(x, None, _last(rank), scaling),
        Accumulated(lambda x, want, *, rank: spread(want.y, _last(rank), math.prod(x.shape[-rank:]))),
        lambda dx, *, rank, scaling: scipy.fft.fftn(dx, None, _last(rank), scaling),
        lambda dy, *, rank, scaling: scipy.fft.ifftn(dy, None, _last(rank), ADJOINT[scaling]),
    ),
}
