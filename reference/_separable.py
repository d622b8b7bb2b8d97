"""Ops that act on each spatial axis in turn. A linear one is a matrix for each axis; its gradient, the transposes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

EXACT = Check("exact", "elements that differ at all")
ELEMENTS = Check("elements", "|y − y*| / (max |x| u)", 30)


def exact(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    yield EXACT(got.y != want.y)


def close(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    yield ELEMENTS(nm.ratio(abs(got.y - want.y), nm.largest(p.x, p.x.ndim) * p.u))


@dataclass(frozen=True)
class Linear:
    """`matrix(p, n)` maps an axis of length n to the output's."""

    matrix: Callable[[Named, int], Array]

    def reference(self, p: Named) -> Answer:
        return Answer({"y": _applied(p.x, [self.matrix(p, n).T for n in p.x.shape[2:]])})

    def gradient(self, p: Named, c: Named) -> dict[str, Array]:
        return {"x": _applied(c.y, [self.matrix(p, n) for n in p.x.shape[2:]])}


def _applied(x: Array, matrices: list[Array]) -> Array:
    for matrix in matrices:  # Each product moves its axis to the end, so that all come round in order.
        x = np.tensordot(x, matrix, (2, 0))
    return x


@dataclass(frozen=True)
class Maximum:
    """`windows(p, n)` has a row for each output, true at the inputs that it covers."""

    windows: Callable[[Named, int], Array]

    def _places(self, p: Named) -> Array:
        """The flat index in x of each output's maximum."""
        places = np.arange(p.x.size).reshape(p.x.shape)
        for n in p.x.shape[2:]:
            covered = self.windows(p, n)
            steps = np.minimum(np.arange(covered.sum(1).max()), covered.sum(1)[:, None] - 1)
            candidates = np.moveaxis(places, 2, -1)[..., covered.argmax(1)[:, None] + steps]
            places = np.take_along_axis(candidates, p.x.ravel()[candidates].argmax(-1)[..., None], -1)[..., 0]
        return places

    def reference(self, p: Named) -> Answer:
        return Answer({"y": p.x.ravel()[self._places(p)]})

    def gradient(self, p: Named, c: Named) -> dict[str, Array]:
        return {"x": np.bincount(self._places(p).ravel(), c.y.ravel(), p.x.size).reshape(p.x.shape)}


def strided_windows(p: Named, n: int) -> Array:
    """Windows of 3 with stride 2."""
    before, after = {"none": (0, 0), "same": (n % 2, 1)}.get(p.padding, (1, 1))
    starts = np.arange(-before, n + after - 2, 2)[:, None]
    return np.asarray((starts <= np.arange(n)) & (np.arange(n) < starts + 3))


def adaptive_windows(p: Named, n: int) -> Array:
    """Output i covers ⌊i n / size⌋ up to ⌈(i + 1) n / size⌉."""
    i, j = np.arange(p.size)[:, None], np.arange(n)
    return np.asarray((i * n // p.size <= j) & (j * p.size < (i + 1) * n))


def zoom_matrix(p: Named, n: int, order: int) -> Array:
    """SciPy's resampling of one axis, with pixels as areas (`half`) or as points (`corners`)."""
    factors, areas = (int(n * p.scale) / n, 1), p.centres != "corners"
    return np.asarray(scipy.ndimage.zoom(np.eye(n), factors, order=order, mode="nearest", grid_mode=areas))
