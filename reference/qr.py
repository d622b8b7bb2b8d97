"""A = Q R. After LAPACK's xQRT01. The phases of R's diagonal are free, so nothing is compared entry by entry."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

RESIDUAL = Check("residual", "‖QR − A‖ / (√n ‖A‖ u); for R alone, ‖RᴴR − AᴴA‖ / (√n ‖AᴴA‖ eps)", 30)
ORTHOGONALITY = Check("orthogonality", "‖I − QᴴQ‖ / (√m ‖I‖ u)", 30)
STRUCTURE = Check("structure", "entries of R below the diagonal")


def _qr(a: Array, mode: str = "economic") -> tuple[Array, Array]:
    q, r = nm.each(lambda one: scipy.linalg.qr(one, mode=mode, check_finite=False), a)
    return q, r


def reference(p: Named) -> Answer:
    q, r = _qr(p.a, "full" if p.mode == "complete" else "economic")
    return Answer({"r": r} if p.mode == "r" else {"q": q, "r": r})


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    growth = nm.root(*p.a.shape[-2:])
    if p.mode == "r":
        a, r = (nm.ratio(x, nm.largest(p.a)[..., None, None]) for x in (p.a, got.r))
        gram = nm.adjoint(a) @ a
        yield RESIDUAL(nm.ratio(nm.norm(nm.adjoint(r) @ r - gram), nm.norm(gram), growth * p.eps))
    else:
        yield RESIDUAL(nm.ratio(nm.norm(got.q @ got.r - p.a), nm.norm(p.a), growth * p.u))
        yield ORTHOGONALITY(nm.orthogonality(got.q, p.u))
    yield STRUCTURE(nm.count(np.tril(got.r, -1) != 0))


def tangent(p: Named, d: Named) -> dict[str, Array]:
    """Of P = Q₂ Q₂ᴴ, the projector on the first two columns, and of Q₂ R₂ = P A."""
    q, r = _qr(p.a[..., :2])
    projector = q @ nm.adjoint(q)
    change = 2 * nm.hermitian_part((np.eye(q.shape[-2]) - projector) @ d.a[..., :2] @ nm.inverse(r) @ nm.adjoint(q))
    return {"projector": change, "projected": change @ p.a + projector @ d.a}
