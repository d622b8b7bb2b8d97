"""The matrix norms of `scipy.linalg.norm`, computed so that they neither overflow nor underflow."""

from collections.abc import Iterator

import numpy as np

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

from ._spectra import padded_order, singular_tangent

VALUE = Check("value", "|v − v*| / (√(n + 32) v* u), with ‖A‖₂ for v* if v is the smallest singular value", 30)


def reference(p: Named) -> Answer:
    if p.ord == "fro":
        return Answer({"value": nm.norm(p.a)}, scale=nm.norm(p.a))
    spectral = p.ord in ("nuc", 2, -2)
    terms = nm.singular_values(p.a) if spectral else abs(p.a).sum(-2 if abs(p.ord) == 1 else -1)
    value = terms.sum(-1) if p.ord == "nuc" else terms.max(-1) if p.ord > 0 else terms.min(-1)
    return Answer({"value": value}, scale=terms.max(-1) if p.ord == -2 else value)


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    yield VALUE(nm.ratio(abs(got.value - want.value), want.scale, nm.root(padded_order(p)) * p.u))


def tangent(p: Named, d: Named) -> dict[str, Array]:
    if p.ord == "fro":
        return {"value": (p.a.conj() * d.a).real.sum((-2, -1)) / nm.norm(p.a)}
    changes = singular_tangent(p.a, d.a)
    return {"value": np.asarray({"nuc": changes.sum(-1), 2: changes[..., 0], -2: changes[..., -1]}[p.ord])}
