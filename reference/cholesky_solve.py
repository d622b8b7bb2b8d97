"""L Lᴴ x = b."""

from conformance import Array, Named

from ._systems import factor_tangent, from_factor, solve_checks

reference = from_factor
checks = solve_checks


def tangent(p: Named, d: Named) -> dict[str, Array]:
    inverse, change = factor_tangent(p, d)
    return {"x": inverse @ (d.b - change @ (inverse @ p.b))}
