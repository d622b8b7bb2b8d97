"""op(T) x = b, where T is one triangle of the operand, with ones on the diagonal if `unit`."""

import numpy as np

from conformance import Answer, Array, Named
from conformance.checks import numerics as nm

from ._systems import solution, solve_checks, transposed

checks = solve_checks


def _read(p: Named, a: Array) -> Array:
    return transposed(p, np.tril(a, -int(p.unit)) if p.triangle == "lower" else np.triu(a, int(p.unit)))


def _matrix(p: Named) -> Array:
    return np.asarray(_read(p, p.a) + p.unit * np.eye(p.a.shape[-1]))


def reference(p: Named) -> Answer:
    return solution(p, _matrix(p))


def tangent(p: Named, d: Named) -> dict[str, Array]:
    inverse = nm.inverse(_matrix(p))
    return {"x": inverse @ (d.b - _read(p, d.a) @ (inverse @ p.b))}
