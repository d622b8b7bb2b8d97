"""A = P L U. After LAPACK's xGET01. Pivots are not unique, so they are judged by what they achieve."""

from collections.abc import Iterator

import numpy as np

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

RESIDUAL = Check("residual", "‖PLU − A‖ / (√n ‖A‖ u)", 30)
STRUCTURE = Check("structure", "entries that keep P from being a permutation, L unit lower or U upper triangular")
PIVOTING = Check("pivoting", "(max |L| − 1) / u, with √2 for 1 if complex; without pivoting, the rows swapped", 30)


def reference(p: Named) -> Answer:
    packed, pivots = nm.lu_factor(p.a)
    if p.form == "packed":
        return Answer({"lu": packed, "pivots": pivots})
    return Answer(dict(zip("plu", nm.unpacked(packed, pivots), strict=True)))


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    m, k = p.a.shape[-2], min(p.a.shape[-2:])
    if p.form == "packed":
        invalid = (got.pivots < np.arange(k)) | (got.pivots >= m)
        permutation, lower, upper = nm.unpacked(got.lu, np.where(invalid, np.arange(k), got.pivots))
        faults = nm.count(invalid, 1)
    else:
        permutation, lower, upper = got.p, got.l, got.u
        faults = (
            nm.count((permutation != 0) & (permutation != 1))
            + nm.count((permutation.sum(-1) != 1) | (permutation.sum(-2) != 1), 1)
            + nm.count(np.triu(lower) != np.eye(m, k))
            + nm.count(np.tril(upper, -1) != 0)
        )
    error = nm.norm(permutation @ (lower @ upper) - p.a)
    yield RESIDUAL(nm.ratio(error, nm.norm(p.a), nm.root(*p.a.shape[-2:]) * p.u))
    yield STRUCTURE(faults)
    # LAPACK picks a complex pivot by |Re| + |Im|.
    bound = 2**0.5 if np.iscomplexobj(p.a) else 1
    excess = np.maximum(nm.largest(lower) - bound, 0) if p.pivot else nm.count(nm.diagonal(permutation) != 1, 1)
    yield PIVOTING(excess / p.u)


def tangent(p: Named, d: Named) -> dict[str, Array]:
    permutation, lower, upper = nm.unpacked(*nm.lu_factor(p.a))
    inner = nm.inverse(lower) @ nm.adjoint(permutation) @ d.a @ nm.inverse(upper)
    return {"l": lower @ np.tril(inner, -1), "u": np.triu(inner) @ upper}
