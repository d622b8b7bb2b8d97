"""op(P L U) x = b, judged against the matrix that the rounded factors multiply out to."""

import numpy as np

from conformance import Answer, Array, Named
from conformance.checks import numerics as nm

from ._systems import solution, solve_checks, transposed

checks = solve_checks


def _matrix(p: Named) -> Array:
    permutation, lower, upper = nm.unpacked(p.a, p.pivots)
    return transposed(p, permutation @ (lower @ upper))


def reference(p: Named) -> Answer:
    return solution(p, _matrix(p), zero_pivot=np.asarray((nm.diagonal(p.a) == 0).any(-1)))


def tangent(p: Named, d: Named) -> dict[str, Array]:
    return {"x": nm.inverse(_matrix(p)) @ d.b}
