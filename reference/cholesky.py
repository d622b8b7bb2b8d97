"""A = L Lᴴ, or Uᴴ U. After LAPACK's xPOT01. A matrix that is clearly not positive definite must draw a complaint."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

from ._spectra import eigh
from ._systems import hermitian

RESIDUAL = Check("residual", "‖LLᴴ − A‖ / (√n ‖A‖ u)", 30)
STRUCTURE = Check("structure", "entries in the other triangle, and diagonal entries that are not positive to rounding")


def _factor(a: Array) -> Array:
    return np.asarray(nm.each(lambda one: scipy.linalg.cholesky(one, lower=True, check_finite=False), a))


def reference(p: Named) -> Answer:
    a = hermitian(p)
    w, _ = eigh(a)
    lowest = nm.ratio(w, nm.largest(w, 1)[..., None]).min(-1, initial=1) / (nm.root(a.shape[-1]) * p.eps)
    doubtful = lowest < 10
    lower = _factor(nm.replaced(a, doubtful))
    factor = lower if p.triangle == "lower" else nm.adjoint(lower)
    return Answer({"factor": factor}, may_signal=doubtful, must_signal=(lowest < -30) | nm.has_zero_line(a), a=a)


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    lower = got.factor if p.triangle == "lower" else nm.adjoint(got.factor)
    error = nm.norm(lower @ nm.adjoint(lower) - want.a)
    yield RESIDUAL(nm.ratio(error, nm.norm(want.a), nm.root(p.a.shape[-1]) * p.u))
    pivots = nm.diagonal(lower)
    unreal = abs(pivots.imag) * pivots.real > 30 * p.eps * nm.norm(want.a)[..., None]
    yield STRUCTURE(nm.count(np.triu(lower, 1) != 0) + nm.count((pivots.real <= 0) | unreal, 1))


def tangent(p: Named, d: Named) -> dict[str, Array]:
    lower = _factor(nm.hermitian_part(p.a))
    inverse = nm.inverse(lower)
    inner = inverse @ nm.hermitian_part(d.a) @ nm.adjoint(inverse)
    return {"factor": lower @ (np.tril(inner) + np.tril(inner, -1)) / 2}
