"""X = A⁺, from SciPy's SVD. κ is that of the singular values above the cutoff."""

from collections.abc import Iterator

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

from ._spectra import padded_order, pinv_tangent, truncated

FORWARD = Check("forward", "‖X − X*‖ / (√(n + 32) κ ‖X*‖ u)", 30)


def reference(p: Named) -> Answer:
    cut = truncated(p)
    return Answer({"x": cut.pinv}, cut=cut)


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    n, kappa = padded_order(p), want.cut.kappa
    usable = want.cut.decided & nm.informative(kappa, n, p.u)
    yield FORWARD(nm.forward_error(got.x, want.x, kappa, n, p.u), where=usable)


def tangent(p: Named, d: Named) -> dict[str, Array]:
    return {"x": pinv_tangent(p.a, truncated(p).pinv, d.a)}
