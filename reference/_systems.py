"""What the solvers of square systems and the inverses share, once each has said what its matrix is."""

from collections.abc import Iterator

import numpy as np

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

RESIDUAL = Check("residual", "‖b − Ax‖ / (√n ‖A‖₂ ‖x‖ u), for the worst column", 30)
INVERSE_RESIDUAL = Check("residual", "min(‖I − XA‖, ‖I − AX‖) / (√n ‖A‖₂ ‖X‖ u)", 30)
FORWARD = Check("forward", "‖x − x*‖ / (√n κ ‖x*‖ u)", 30)


def columns(p: Named, b: Array) -> Array:
    return b[..., None] if p.vector else b


def solution(p: Named, a: Array, zero_pivot: Array | None = None) -> Answer:
    """A⁻¹ b, or A⁻¹ if `p` has no b. A singular matrix may draw any complaint; a zero row or column must draw one."""
    size, kappa = nm.two_norm_and_condition(a)
    singular = kappa * p.eps > 0.25
    usable = nm.replaced(a, singular)
    x = nm.solved(usable, columns(p, p.b)) if hasattr(p, "b") else nm.inverse(usable)
    must = (nm.has_zero_line(a) if zero_pivot is None else zero_pivot) & (x.size > 0)
    x = x[..., 0] if getattr(p, "vector", False) else x
    return Answer({"x": x}, may_signal=singular, must_signal=must, a=a, size=size, kappa=kappa)


def solve_checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    x, n = columns(p, got.x), want.a.shape[-1]
    errors = nm.column_norms(columns(p, p.b) - want.a @ x)
    yield RESIDUAL(nm.ratio(errors, want.size[..., None], nm.column_norms(x), nm.root(n) * p.u).max(-1, initial=0))
    yield _forward(p, x, columns(p, want.x), want)


def inverse_checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    n = want.a.shape[-1]
    error = np.minimum(nm.norm(got.x @ want.a - np.eye(n)), nm.norm(want.a @ got.x - np.eye(n)))
    yield INVERSE_RESIDUAL(nm.ratio(error, want.size * nm.norm(got.x), nm.root(n) * p.u))
    yield _forward(p, got.x, want.x, want)


def _forward(p: Named, x: Array, right: Array, want: Answer) -> Scores:
    n = want.a.shape[-1]
    return FORWARD(nm.forward_error(x, right, want.kappa, n, p.u), where=nm.informative(want.kappa, n, p.u))


def transposed(p: Named, a: Array) -> Array:
    return {"no": a, "transpose": a.swapaxes(-1, -2), "adjoint": nm.adjoint(a)}[p.trans]


def lower_triangle(p: Named, a: Array) -> Array:
    """The triangle that the op reads, conjugate-transposed if that is the upper one."""
    return np.tril(a if p.triangle == "lower" else nm.adjoint(a))


def hermitian(p: Named) -> Array:
    """The Hermitian matrix that the triangle stands for."""
    lower = lower_triangle(p, p.a)
    return lower + nm.adjoint(np.tril(lower, -1))


def from_factor(p: Named) -> Answer:
    """`solution` for A = L Lᴴ."""
    lower = lower_triangle(p, p.a)
    return solution(p, lower @ nm.adjoint(lower), zero_pivot=np.asarray((nm.diagonal(lower) == 0).any(-1)))


def factor_tangent(p: Named, d: Named) -> tuple[Array, Array]:
    """A⁻¹ and dA for A = L Lᴴ."""
    lower = lower_triangle(p, p.a)
    return nm.inverse(lower @ nm.adjoint(lower)), 2 * nm.hermitian_part(lower_triangle(p, d.a) @ nm.adjoint(lower))
