"""p = eˣ / Σ eˣ along an axis, or several."""

import numpy as np

from conformance import Accumulated, Array, Bounded, Precision, Split

Axes = int | tuple[int, ...]


def largest(x: Array, axis: Axes) -> Array:
    return np.asarray(x.max(axis, keepdims=True, initial=-np.inf))


def reference(x: Array, precision: Precision, *, axis: Axes) -> Bounded:
    """One value on the way may be stored: each exponential, or the sum that a row shares."""
    powers = (Bounded.exact(x, precision) - largest(x, axis)).exp()
    total = powers.sum(axis if x.ndim else ())
    return (powers / total).stored().sharing(total.value)


def tangent(x: Array, dx: Array, precision: Precision, *, axis: Axes) -> Bounded:
    """p dx − p Σ p dx. The sum, and each of its terms, may be stored."""
    return _change(reference(x, precision, axis=axis), dx, axis)


def _change(p: Bounded, dx: Array, axis: Axes) -> Bounded:
    terms = (p * dx).stored()
    return terms - p * terms.sum(axis if dx.ndim else ()).stored()


def gradient(x: Array, dy: Array, precision: Precision, y: Array | None = None, *, axis: Axes) -> Bounded:
    """If the stored output `y` is given, that counts, and not x."""
    return _change(reference(x, precision, axis=axis) if y is None else Bounded.exact(y, precision), dy, axis)


def splits(x: Array, *, axis: Axes) -> list[Split]:
    return [Split(at, {"x": at}) for at in range(x.ndim) if at not in np.mod(np.atleast_1d(axis), x.ndim)]


MODEL = Accumulated()
