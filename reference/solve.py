"""A x = b. After LAPACK's xGET02 and xGET04."""

from conformance import Answer, Array, Named
from conformance.checks import numerics as nm

from ._systems import solution, solve_checks

checks = solve_checks


def reference(p: Named) -> Answer:
    return solution(p, p.a)


def tangent(p: Named, d: Named) -> dict[str, Array]:
    inverse = nm.inverse(p.a)
    return {"x": inverse @ (d.b - d.a @ (inverse @ p.b))}
