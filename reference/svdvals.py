"""The singular values, largest first."""

from collections.abc import Iterator

from conformance import Answer, Array, Named, Scores
from conformance.checks import numerics as nm

from ._spectra import singular_tangent, value_checks


def reference(p: Named) -> Answer:
    return Answer({"s": nm.singular_values(p.a)})


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    return value_checks(p, got.s, want.s, singular=True)


def tangent(p: Named, d: Named) -> dict[str, Array]:
    return {"s": singular_tangent(p.a, d.a)}
