"""C = A B, entry by entry. A sum of n terms typically has the size t = |c*| + ‖row‖ ‖column‖ / √n.

The worst-case bound n u would pass TF32. Half precision is expected to be summed in float32 and rounded once or a few
times, so its error does not grow with n at all.
"""

from collections.abc import Iterator

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

from ._systems import columns

ENTRIES = Check("entries", "max |c − c*| / (√n t u)", 30)
HALF_ENTRIES = Check("half-entries", "max |c − c*| / (t u), in float16 and bfloat16", 8)


def reference(p: Named) -> Answer:
    b = columns(p, p.b)
    c = p.a @ b
    typical = abs(c) + nm.norm(p.a, 1)[..., None] * nm.column_norms(b)[..., None, :] / nm.root(p.a.shape[-1])
    return Answer({"c": c[..., 0] if p.vector else c}, typical=typical)


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    error = nm.largest(nm.ratio(abs(columns(p, got.c - want.c)), want.typical, p.u))
    yield HALF_ENTRIES(error) if p.dtype.endswith("float16") else ENTRIES(error / nm.root(p.a.shape[-1]))


def tangent(p: Named, d: Named) -> dict[str, Array]:
    return {"c": d.a @ p.b + p.a @ d.b}
