"""x = A⁺ b, from SciPy's SVD. After LAPACK's xQRT16, xQRT17 and xQRT14, with r = b − Ax."""

from collections.abc import Iterator

import numpy as np

from conformance import Answer, Array, Check, Named, Precision, Residual, Scores
from conformance.checks import numerics as nm

from ._spectra import padded_order, pinv_tangent, truncated
from ._systems import columns

RESIDUAL = Check("residual", "‖r‖ / (√(n + 32) (‖b‖ + ‖A‖₂ ‖x‖) u), if the system is consistent", 30)
NORMAL = Check("normal-equations", "‖Aᴴr‖ / (√(n + 32) ‖A‖₂ (‖b‖ + ‖A‖₂ ‖x‖) u)", 30)
MINIMUM_NORM = Check("minimum-norm", "‖x outside the row space‖ / (√(n + 32) κ ‖x‖ u)", 30)
FORWARD = Check("forward", "‖x − x*‖ / (√(n + 32) (κ ‖x*‖ + κ² ‖r*‖ / ‖A‖₂) u)", 30)


def reference(a: Array, b: Array, precision: Precision, *, rcond: float | None) -> Answer:
    cut, vector = truncated(a, rcond, precision), b.ndim == 1
    b = columns(b, vector)
    x = cut.solve(b)
    # A solver may scale all of b by its largest entry, so NaN or Inf in one column can reach the others.
    must_signal = ~np.isfinite(x).all((-2, -1)) & (cut.size > 0)
    may_signal = ~(nm.largest(x) < precision.largest)
    return Answer({"x": x[..., 0] if vector else x}, may_signal, must_signal, cut=cut, misfit=nm.norm(b - a @ x))


def ratios(a: Array, b: Array, got: Named, want: Answer, precision: Precision) -> Iterator[Scores]:
    cut, n, vector = want.cut, padded_order(a), b.ndim == 1
    x, right, b = (columns(y, vector) for y in (got.x, want.x, b))
    unit, size = nm.root(n) * precision.u, np.where(cut.size > 0, cut.size, 1)
    r = b - a @ x
    scale = nm.norm(b) + cut.size * nm.norm(x)
    # A cutoff that drops more than noise solves another problem, for which A's residuals mean nothing.
    whole = cut.decided & (cut.dropped <= 4 * unit)

    consistent = want.misfit <= 4 * unit * (nm.norm(b) + cut.size * nm.norm(right))
    yield RESIDUAL(
        nm.ratio(nm.norm(r), scale, unit), where=whole & consistent, line="" if vector else "norm(a @ x - b)"
    )
    yield NORMAL(
        nm.ratio(nm.norm(nm.adjoint(a / size[..., None, None]) @ r), scale, unit),
        where=whole,
        line="" if vector else "norm(H(a) / abs(a).max().clip(1e-300) @ (a @ x - b))",
    )

    outside = nm.norm(x - nm.adjoint(cut.rows) @ (cut.rows @ x))
    # Methods differ in how they drop a part, and so their solutions by up to √n times that part.
    u = precision.u + np.where(cut.dropped > 4 * unit, cut.dropped / FORWARD.limit, 0)
    cut_unit, usable = nm.root(n) * u, cut.decided & nm.informative(cut.kappa * u, n, 1)
    yield MINIMUM_NORM(nm.ratio(outside, nm.norm(x), cut.kappa, cut_unit), where=usable, line="")
    sensitivity = cut.kappa * nm.norm(right) + cut.kappa**2 * want.misfit / size
    usable = usable & nm.informative(nm.ratio(sensitivity, nm.norm(right)) * u, n, 1)
    yield FORWARD(nm.ratio(nm.norm(x - right), sensitivity, cut_unit), where=usable)


MODEL = Residual(ratios, [RESIDUAL, NORMAL, MINIMUM_NORM, FORWARD])


def tangent(a: Array, b: Array, da: Array, db: Array, precision: Precision, *, rcond: float | None) -> dict[str, Array]:
    cut = truncated(a, rcond, precision)
    return {"x": (pinv_tangent(a, cut.pinv, da) + cut.turned(da)) @ b + cut.pinv @ db}
