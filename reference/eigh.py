"""A = V Λ Vᴴ, lowest eigenvalue first. After LAPACK's xSYT21."""

from collections.abc import Iterator

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

from ._spectra import eigen_tangent, eigh, value_checks
from ._systems import hermitian

RESIDUAL = Check("residual", "‖VΛVᴴ − A‖ / (√n ‖A‖ eps)", 60)
ORTHOGONALITY = Check("orthogonality", "‖I − VᴴV‖ / (√n ‖I‖ eps)", 60)
#: LAPACK itself can return finite values for a matrix with a NaN.
NAN_MUST_SHOW = False


def reference(p: Named) -> Answer:
    a = hermitian(p)
    w, v = eigh(a)
    return Answer({"w": w, "v": v}, a=a)


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    yield from value_checks(p, got.w, want.w, singular=False)
    error = nm.norm(got.v * got.w[..., None, :] @ nm.adjoint(got.v) - want.a)
    yield RESIDUAL(nm.ratio(error, nm.norm(want.a), nm.root(p.a.shape[-1]) * p.eps))
    yield ORTHOGONALITY(nm.orthogonality(got.v, p.eps))


def tangent(p: Named, d: Named) -> dict[str, Array]:
    w, projector = eigen_tangent(nm.hermitian_part(p.a), nm.hermitian_part(d.a))
    return {"w": w, "projector": projector}
