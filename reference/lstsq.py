"""x = A⁺ b, from SciPy's SVD. After LAPACK's xQRT16, xQRT17 and xQRT14, with r = b − Ax."""

from collections.abc import Iterator

import numpy as np

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

from ._spectra import padded_order, pinv_tangent, truncated
from ._systems import columns

RESIDUAL = Check("residual", "‖r‖ / (√(n + 32) (‖b‖ + ‖A‖₂ ‖x‖) u), if the system is consistent", 30)
NORMAL = Check("normal-equations", "‖Aᴴr‖ / (√(n + 32) ‖A‖₂ (‖b‖ + ‖A‖₂ ‖x‖) u)", 30)
MINIMUM_NORM = Check("minimum-norm", "‖x outside the row space‖ / (√(n + 32) κ ‖x‖ u)", 30)
FORWARD = Check("forward", "‖x − x*‖ / (√(n + 32) (κ ‖x*‖ + κ² ‖r*‖ / ‖A‖₂) u)", 30)


def reference(p: Named) -> Answer:
    cut, b = truncated(p), columns(p, p.b)
    x = cut.solve(b)
    return Answer({"x": x[..., 0] if p.vector else x}, cut=cut, misfit=nm.norm(b - p.a @ x))


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    cut, n = want.cut, padded_order(p)
    x, right, b = columns(p, got.x), columns(p, want.x), columns(p, p.b)
    unit, size = nm.root(n) * p.u, np.where(cut.size > 0, cut.size, 1)
    r = b - p.a @ x
    scale = nm.norm(b) + cut.size * nm.norm(x)
    # A cutoff that drops more than noise solves another problem, for which A's residuals mean nothing.
    whole = cut.decided & (cut.dropped <= 4 * unit)

    consistent = want.misfit <= 4 * unit * (nm.norm(b) + cut.size * nm.norm(right))
    yield RESIDUAL(nm.ratio(nm.norm(r), scale, unit), where=whole & consistent)
    yield NORMAL(nm.ratio(nm.norm(nm.adjoint(p.a / size[..., None, None]) @ r), scale, unit), where=whole)

    outside = nm.norm(x - nm.adjoint(cut.rows) @ (cut.rows @ x))
    usable = cut.decided & nm.informative(cut.kappa, n, p.u)
    yield MINIMUM_NORM(nm.ratio(outside, nm.norm(x), cut.kappa, unit), where=usable)
    sensitivity = cut.kappa * nm.norm(right) + cut.kappa**2 * want.misfit / size
    usable = usable & nm.informative(nm.ratio(sensitivity, nm.norm(right)), n, p.u)
    yield FORWARD(nm.ratio(nm.norm(x - right), sensitivity, unit), where=usable)


def tangent(p: Named, d: Named) -> dict[str, Array]:
    pinv = truncated(p).pinv
    return {"x": pinv_tangent(p.a, pinv, d.a) @ p.b + pinv @ d.b}
