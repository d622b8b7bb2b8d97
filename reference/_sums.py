"""The error of a sum of n terms. The growth leaves room for adding them one by one, and stops before 11 bits pass."""

from collections.abc import Iterator

import numpy as np

from conformance import Answer, Check, Named, Scores
from conformance.checks import numerics as nm

ELEMENTS = Check("elements", "|y − y*| / ((1 + min(√n / 4, 64)) ‖x‖ u), where x is the whole axis", 30)


def growth(p: Named) -> float:
    return 1 + min(nm.root(p.x.shape[1]) / 4, 64)


def sum_checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    yield ELEMENTS(nm.ratio(abs(got.y - want.y), np.linalg.norm(p.x, axis=1, keepdims=True), growth(p) * p.u))
