"""`scipy.ndimage.zoom` of order 1, with the edge pixels repeated."""

from collections.abc import Iterator

from conformance import Answer, Check, Named, Scores
from conformance.checks import numerics as nm

from ._separable import Linear, zoom_matrix

ELEMENTS = Check("elements", "|y − y*| / (max |x| u), and over the longest side unless coordinates are exact", 30)

_OP = Linear(lambda p, n: zoom_matrix(p, n, order=1))
reference, gradient = _OP.reference, _OP.gradient


def growth(p: Named) -> float:
    """A rounded coordinate is off by up to its own size times u. Doubling about pixel centres gives exact ones."""
    return 1 if (p.scale, p.centres) == (2, "half") else float(max(p.x.shape[2:]))


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    yield ELEMENTS(nm.ratio(abs(got.y - want.y), nm.largest(p.x, p.x.ndim), growth(p) * p.u))
