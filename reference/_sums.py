"""The error of a sum of n terms. The factor 1 + √n / 4 leaves room for adding them one by one."""

from collections.abc import Iterator

import numpy as np

from conformance import Answer, Check, Named, Scores
from conformance.checks import numerics as nm

ELEMENTS = Check("elements", "|y − y*| / ((1 + √n / 4) ‖x‖ u), where x is the whole axis", 30)


def growth(p: Named) -> float:
    return 1 + nm.root(p.x.shape[1]) / 4


def sum_checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    yield ELEMENTS(nm.ratio(abs(got.y - want.y), np.linalg.norm(p.x, axis=1, keepdims=True), growth(p) * p.u))
