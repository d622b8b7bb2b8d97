"""ln p = x − ln Σ eˣ along an axis, or several."""

from conformance import Accumulated, Array, Bounded, Precision, Reference

from .softmax import Axes, largest, splits


def log_softmax(x: Array, precision: Precision, *, axis: Axes) -> Bounded:
    """As it is stored for a loss or for the backward pass.

    That rounding also stands for one of ln Σ, which is no larger, and which a row shares. A kernel may add the largest
    logit to ln Σ before it takes both off, and so round a number of that size.
    """
    top = largest(x, axis)
    shifted = Bounded.exact(x, precision) - top
    log_sum = shifted.exp().sum(axis if x.ndim else ()).log()
    return (shifted - log_sum.widened(precision.unit_of_steps * abs(top))).stored().sharing(log_sum.value)


def change_of(logs: Bounded, dx: Array, axis: Axes) -> Bounded:
    """dx − Σ p dx."""
    return Bounded.exact(dx, logs.precision) - (logs.exp().stored() * dx).sum(axis if dx.ndim else ()).stored()


def pulled_back(logs: Bounded, dlogs: Bounded, axis: Axes) -> Bounded:
    """dlogs − p Σ dlogs. Since p comes of a stored logarithm, its relative error is u |ln p|."""
    return dlogs - (logs.exp() * dlogs.sum(axis if dlogs.shape else ())).stored()


def _tangent(x: Array, dx: Array, precision: Precision, *, axis: Axes) -> Bounded:
    return change_of(log_softmax(x, precision, axis=axis), dx, axis)


def _gradient(x: Array, dy: Array, precision: Precision, y: Array | None = None, *, axis: Axes) -> Bounded:
    """If the stored output `y` is given, that counts, and not x."""
    logs = log_softmax(x, precision, axis=axis) if y is None else Bounded.exact(y, precision).rounded()
    return pulled_back(logs, Bounded.exact(dy, precision), axis)


REFERENCE = Reference(log_softmax, Accumulated(), _tangent, _gradient, splits=splits)
