"""NumPy's `accumulate`, in extended precision. Derivatives follow y[k] = f(y[k − 1], x[k]) step by step."""

from collections.abc import Callable

import numpy as np

from conformance import Accumulated, Answer, Array, Exact, Precision, Reference, Terms, Uncertain
from conformance.checks.models import Model

from ._products import drift

#: From y[k − 1], x[k] and y[k], the slopes of the last in the first two.
Slopes = Callable[[Array, Array, Array], tuple[Array, Array]]


def _scan(step: np.ufunc, start: float, slopes: Slopes, model: Model) -> Reference:
    def reference(x: Array, *, axis: int) -> Array:
        return step.accumulate(x, axis, np.result_type(x, np.longdouble) if x.dtype.kind in "fc" else x.dtype).astype(
            x.dtype
        )

    def steps(x: Array, axis: int) -> tuple[Array, Array]:
        y = reference(x := np.moveaxis(x, axis, 0), axis=0)
        return slopes(np.concatenate([np.full_like(y[:1], start), y[:-1]]), x, y)

    def doubt(x: Array, seed: Array, axis: int) -> Array:
        """A line in which a value ties with the maximum so far may send its derivative to either."""
        y = np.moveaxis(reference(x, axis=axis), axis, 0)
        tied = (np.moveaxis(x, axis, 0)[1:] == y[:-1]).any(0) & (step is np.maximum)
        return np.broadcast_to(np.expand_dims(tied, axis) * 2 * abs(seed).sum(axis, keepdims=True), x.shape)

    def tangent(x: Array, dx: Array, *, axis: int) -> Uncertain:
        carried, own = steps(x, axis)
        dy = own * np.moveaxis(dx, axis, 0)
        for k in range(1, len(dy)):
            dy[k] += carried[k] * dy[k - 1]
        return Uncertain({"y": np.moveaxis(dy, 0, axis)}, {"y": doubt(x, dx, axis)})

    def gradient(x: Array, dy: Array, *, axis: int) -> Uncertain:
        (carried, own), later = steps(x, axis), np.moveaxis(dy, axis, 0).copy()
        for k in range(len(later) - 1, 0, -1):
            later[k - 1] += carried[k].conj() * later[k]
        return Uncertain({"x": np.moveaxis(own.conj() * later, 0, axis)}, {"x": doubt(x, dy, axis)})

    return Reference(reference, model, tangent, gradient)


def _roots(x: Array, axis: int) -> Array:
    return np.asarray(np.sqrt(np.ones(x.shape).cumsum(axis)))


def _product_terms(x: Array, want: Answer, precision: Precision, *, axis: int) -> Terms:
    """Each factor's rounding moves the whole product."""
    return Terms(0, abs(want.y) / 2, abs(want.y) * (_roots(x, axis) + drift(x, precision.u_accumulate).cumsum(axis)))


def _log_terms(x: Array, want: Answer, *, axis: int) -> Terms:
    """Each step rounds a logarithm of about the result's size."""
    return Terms(0, abs(want.y) / 2 + 1, (abs(want.y) + 1) * _roots(x, axis) / 2)


REFERENCES = {
    "cumprod": _scan(np.multiply, 1, lambda before, x, y: (x, before), Accumulated(_product_terms)),
    "cummax": _scan(
        np.maximum, -np.inf, lambda before, x, y: (1.0 * (before > x), 1.0 * (before <= x)), Exact(signed_zeros=False)
    ),
    "logcumsumexp": _scan(
        np.logaddexp, -np.inf, lambda before, x, y: (np.exp(before - y), np.exp(x - y)), Accumulated(_log_terms)
    ),
}
