"""The real transforms' adjoints, and the bound that all transforms share."""

import numpy as np
import scipy.fft

from conformance import Answer, Array, Bounded, Precision, Terms
from conformance.checks import numerics as nm

#: The scaling of a transform's adjoint, as its inverse names it.
ADJOINT = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def resized(x: Array, length: int, axis: int) -> Array:
    """Cut off, or filled up with zeros."""
    widths = [(0, max(length - x.shape[axis], 0) * (at == axis % x.ndim)) for at in range(x.ndim)]
    return np.asarray(np.pad(x, widths).take(np.arange(length), axis))


def rfft_adjoint(dy: Array, n: int, axis: int, precision: Precision, scaling: str = "backward") -> Bounded:
    return transformed(scipy.fft.ifft(dy, n, axis, ADJOINT[scaling]), (axis,), n, precision).real


def irfft_adjoint(dy: Array, axis: int, precision: Precision, scaling: str = "backward") -> Bounded:
    """Each frequency but 0 and the highest stands for its mirror image too."""
    dx = np.asarray(scipy.fft.rfft(dy, axis=axis, norm=ADJOINT[scaling]))
    np.moveaxis(dx, axis, 0)[1 : (dy.shape[axis] + 1) // 2] *= 2
    return transformed(dx, (axis,), dy.shape[axis], precision)


def spread(y: Array, axes: tuple[int, ...], n: int) -> Terms:
    """Each output sums all n inputs, but in log₂ n stages. Their 2-norm is the outputs' root mean square."""
    top = abs(y).max(axes, keepdims=True, initial=0)
    size = top * np.sqrt((nm.ratio(abs(y), top) ** 2).mean(axes, keepdims=True))
    return Terms(0, size, size * np.log2(n))


def transformed(y: Array, axes: tuple[int, ...], n: int, precision: Precision) -> Bounded:
    """The result of a transform of n points."""
    return Bounded.of_terms(y, spread(y, axes, n), precision)


def spectrum(y: Bounded, reaches_all: bool = True) -> Answer:
    """Where NaN or Inf feeds a transform, which of them comes depends on the method.

    Unless it `reaches_all` outputs by any method, a number may come too, and is not judged.
    """
    is_fed = ~np.isfinite(y.value) | ~np.isfinite(y.error)
    if not is_fed.any():
        return Answer({"y": y})
    if not reaches_all:
        y = y.where(~is_fed).widened(np.where(is_fed, np.inf, 0))
    return Answer({"y": y}, may_signal=is_fed)
