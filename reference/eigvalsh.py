"""The eigenvalues of a Hermitian matrix, lowest first."""

from collections.abc import Iterator

from conformance import Answer, Array, Named, Scores
from conformance.checks import numerics as nm

from ._spectra import eigen_tangent, eigh, value_checks
from ._systems import hermitian

#: LAPACK itself can return finite values for a matrix with a NaN.
NAN_MUST_SHOW = False


def reference(p: Named) -> Answer:
    return Answer({"w": eigh(hermitian(p))[0]})


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    return value_checks(p, got.w, want.w, singular=False)


def tangent(p: Named, d: Named) -> dict[str, Array]:
    return {"w": eigen_tangent(nm.hermitian_part(p.a), nm.hermitian_part(d.a))[0]}
