"""Ops that act on each spatial axis in turn, as a matrix or as the maximum of each window."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix

from conformance import Array, Bounded, Precision, Terms, Uncertain
from conformance.checks.terms import root_of_squares

from .._gather import numbered, scattered

#: For one axis, a row for each output with the inputs that it covers. −1 fills a row up, and stands for padding.
Windows = Array


def sliding(n: int, kernel: int, stride: int, pads: Sequence[int], count: int, dilation: int = 1) -> Windows:
    places = stride * np.arange(count)[:, None] - pads[0] + dilation * np.arange(kernel)
    return np.where((places >= 0) & (places < n), places, -1)


def adaptive(n: int, size: int) -> Windows:
    """Output i covers ⌊i n / size⌋ up to ⌈(i + 1) n / size⌉."""
    starts, stops = np.arange(size) * n // size, -(-np.arange(1, size + 1) * n // size)
    places = starts[:, None] + np.arange((stops - starts).max())
    return np.where(places < stops[:, None], places, -1)


def matrix(n: int, windows: Windows, weights: Array) -> csr_matrix:
    rows, columns = np.nonzero(windows >= 0)
    entries = np.broadcast_to(weights, windows.shape)[rows, columns]
    return csr_matrix((entries, (rows, windows[rows, columns])), (len(windows), n))


def applied(matrices: Sequence[csr_matrix], x: Array) -> Array:
    for axis, one in enumerate(matrices, 2):
        front = np.moveaxis(x, axis, 0)
        x = np.moveaxis(
            (one @ front.reshape(len(front), math.prod(front.shape[1:]))).reshape(one.shape[0], *front.shape[1:]),
            0,
            axis,
        )
    return x


def terms_of(matrices: Sequence[csr_matrix], x: Array) -> Terms:
    """For weights that are not negative."""
    one_norm = applied(matrices, abs(x))
    two_norm = root_of_squares(applied([one.power(2) for one in matrices], x * x), lambda: one_norm)
    return Terms(one_norm, two_norm, n=math.prod(int(one.getnnz(1).max(initial=1)) for one in matrices))


def weighted(matrices: Sequence[csr_matrix], x: Array, precision: Precision) -> Bounded:
    return Bounded.of_terms(applied(matrices, x), terms_of(matrices, x), precision)


def coordinate_error(precision: Precision) -> float:
    """Relative to a coordinate's size. Its ratio, the inverse of that, a product and a sum may each be rounded."""
    return 4 * precision.step_format.u


def transposes(matrices: Sequence[csr_matrix]) -> list[csr_matrix]:
    return [one.T for one in matrices]


def places_of_maxima(x: Array, windows: Sequence[Windows]) -> Array:
    """The flat index in x of each output's first maximum. NaN is the largest value."""
    places = numbered(x)
    for axis, covered in reversed(list(enumerate(windows, 2))):
        filled = np.where(covered >= 0, covered, covered.max(1, keepdims=True))
        candidates = np.moveaxis(places.take(filled, axis), axis + 1, -1)
        places = np.take_along_axis(candidates, x.ravel()[candidates].argmax(-1)[..., None], -1)[..., 0]
    return places


def gradient_of_maxima(x: Array, dy: Array, windows: Sequence[Windows], kept: Array | None = None) -> Uncertain:
    """Each cotangent goes to its window's maximum. Where several inputs tie for that, any of them may get it.

    If a forward pass has `kept` each maximum's place in its channel, those count.
    """
    if kept is not None:
        starts = math.prod(x.shape[2:]) * np.arange(len(x) * x.shape[1]).reshape(x.shape[:2] + (1,) * (x.ndim - 2))
        return Uncertain({"x": scattered(dy, starts + kept, x)}, {})
    places = places_of_maxima(x, windows)
    rivals = [numbered(x)]
    for axis, covered in enumerate(windows, 2):
        present = [np.expand_dims(step >= 0, tuple(range(1, x.ndim - axis))) for step in covered.T]
        rivals = [
            np.where(has, at.take(step, axis), -1)
            for at in rivals
            for step, has in zip(covered.T, present, strict=True)
        ]
    stacked = np.stack(rivals)
    tied = (stacked >= 0) & (x.ravel()[stacked] == x.ravel()[places])
    doubt = np.where(tied & (tied.sum(0) > 1), abs(dy), 0)
    return Uncertain({"x": scattered(dy, places, x)}, {"x": scattered(doubt, stacked, x)})
