"""X = A⁻¹. After LAPACK's xGET03, but an inverse may be good from the left or from the right."""

from conformance import Answer, Array, Named
from conformance.checks import numerics as nm

from ._systems import inverse_checks, solution

checks = inverse_checks


def reference(p: Named) -> Answer:
    return solution(p, p.a)


def tangent(p: Named, d: Named) -> dict[str, Array]:
    inverse = nm.inverse(p.a)
    return {"x": -inverse @ d.a @ inverse}
