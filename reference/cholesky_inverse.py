"""X = (L Lᴴ)⁻¹, both triangles of it."""

from conformance import Array, Named

from ._systems import factor_tangent, from_factor, inverse_checks

reference = from_factor
checks = inverse_checks


def tangent(p: Named, d: Named) -> dict[str, Array]:
    inverse, change = factor_tangent(p, d)
    return {"x": -inverse @ change @ inverse}
