"""X = B^k, where B is A, or A⁻¹ for a negative power."""

from collections.abc import Iterator

import numpy as np

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

FORWARD = Check("forward", "‖X − X*‖ / (√n ‖B‖₂^(k−1) ‖B‖ u), and over k κ too for a negative power", 30)


def reference(p: Named) -> Answer:
    k, base = abs(p.power), p.a if p.power >= 0 else nm.inverse(p.a)
    size, kappa = nm.two_norm_and_condition(base)
    scale = size ** max(k - 1, 0) * nm.norm(base) * (k * kappa if p.power < 0 else k > 0)
    return Answer({"x": np.linalg.matrix_power(base, k)}, scale=scale)


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    yield FORWARD(nm.ratio(nm.norm(got.x - want.x), want.scale, nm.root(p.a.shape[-1]) * p.u))


def tangent(p: Named, d: Named) -> dict[str, Array]:
    k, base = abs(p.power), p.a if p.power >= 0 else nm.inverse(p.a)
    change = d.a if p.power >= 0 else -base @ d.a @ base
    powers = [np.linalg.matrix_power(base, j) for j in range(k)]
    return {"x": sum((powers[j] @ change @ powers[k - 1 - j] for j in range(k)), 0 * change)}
