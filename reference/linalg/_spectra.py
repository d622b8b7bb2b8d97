"""What the ops built on singular values and eigenvalues share."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

from conformance import Array, Check, Named, Precision, Scores
from conformance.checks import numerics as nm

VALUES = Check("values", "max |s − s*| / (√(n + 32) ‖A‖₂ eps)", 30)
ORDER = Check("order", "values out of order, or singular values below zero")
#: An iterative SVD stops at a tolerance that does not shrink with the matrix: LAPACK's takes entries below 100 u for
#: zero, and Jacobi's sweeps each add their rounding. So errors grow as if every matrix had this many more rows.
PADDING = 32


def padded_order(a: Array) -> int:
    return int(max(a.shape[-2:])) + PADDING


def svd(a: Array, full: bool = False) -> tuple[Array, Array, Array]:
    u, s, vh = nm.each(lambda one: scipy.linalg.svd(one, full_matrices=full, check_finite=False), a)
    return u, s, vh


def eigh(a: Array) -> tuple[Array, Array]:
    w, v = nm.each(lambda one: scipy.linalg.eigh(one, driver="evd" if len(one) > 1 else "ev", check_finite=False), a)
    return w, v


def value_checks(a: Array, got: Array, right: Array, precision: Precision, singular: bool) -> Iterator[Scores]:
    """Singular values descend and eigenvalues ascend."""
    yield VALUES(nm.ratio(nm.largest(got - right, 1), nm.largest(right, 1), nm.root(padded_order(a)) * precision.eps))
    steps = np.diff(got, append=0) if singular else -np.diff(got)
    yield ORDER(
        nm.count(steps > 0, 1), line="(np.diff(s, append=0) > 0).sum(-1)" if singular else "(np.diff(w) < 0).sum(-1)"
    )


def is_near(s: Array, cutoff: Array | float, a: Array, precision: Precision) -> Array:
    """The singular values that a sound method may put on either side of a cutoff.

    Their check allows each an error that is far above the usual cutoffs, so a factor of 4 will do there.
    """
    noise = nm.largest(s, 1)[..., None] * precision.eps
    is_within_error = abs(s - cutoff) < VALUES.limit * nm.root(padded_order(a)) * noise
    lost = np.where(cutoff < noise, noise, 0)
    return np.asarray(is_within_error & (s + lost > cutoff / 4) & (s < 4 * (cutoff + lost)))


def truncated(a: Array, rcond: float | None, precision: Precision) -> Named:
    """The pseudoinverse under this cutoff. It is `decided` unless a singular value lies near the cutoff."""
    u, s, vh = svd(a)
    size = nm.largest(s, 1)
    relative = nm.ratio(s, size[..., None])
    cutoff = precision.eps * max(a.shape[-2:]) if rcond is None else rcond
    kept = relative > cutoff
    dropped = relative.max(-1, initial=0, where=~kept)
    scaled_v = nm.adjoint(vh) * np.where(kept, 1 / s, 0)[..., None, :]
    return Named(
        pinv=scaled_v @ nm.adjoint(u),
        # Multiplying by the pseudoinverse itself would leave a residual κ times as large.
        solve=lambda b: scaled_v @ (nm.adjoint(u) @ b),
        rows=vh * kept[..., None],
        turned=lambda da: _turned(u, s, vh, kept, da),
        size=size,
        kappa=1 / (relative.min(-1, initial=1, where=kept) - dropped * kept.any(-1)),
        dropped=dropped,
        decided=~is_near(s, cutoff * size[..., None], a, precision).any(-1),
    )


def _turned(u: Array, s: Array, vh: Array, kept: Array, da: Array) -> Array:
    """What the change of A⁺ has beyond `pinv_tangent`, since the singular values that are dropped are not 0."""
    large, small = s[..., :, None], s[..., None, :]
    is_pair = kept[..., :, None] & ~kept[..., None, :]
    p = nm.adjoint(u) @ da @ nm.adjoint(vh)
    apart, together = (np.where(is_pair, small / large / large / (large + side), 0) for side in (-small, small))
    even, odd = apart * (p + nm.adjoint(p)) / 2, together * (p - nm.adjoint(p)) / 2
    return np.asarray(nm.adjoint(u @ (even + nm.adjoint(even) - odd + nm.adjoint(odd)) @ vh))


def pinv_tangent(a: Array, x: Array, da: Array) -> Array:
    """The change of X = A⁺ at constant rank (Golub and Pereyra)."""
    m, n = a.shape[-2:]
    xh, dah = nm.adjoint(x), nm.adjoint(da)
    return np.asarray(-x @ da @ x + x @ xh @ dah @ (np.eye(m) - a @ x) + (np.eye(n) - x @ a) @ dah @ xh @ x)


def eigen_tangent(a: Array, da: Array) -> tuple[Array, Array]:
    """For Hermitian A and dA: the change of the eigenvalues, and of the projector v vᴴ of the lowest."""
    w, v = eigh(a)
    rotated = nm.adjoint(v) @ da @ v
    dv = v[..., 1:] @ (rotated[..., 1:, :1] / (w[..., :1] - w[..., 1:])[..., None])
    return nm.diagonal(rotated).real, 2 * nm.hermitian_part(dv @ nm.adjoint(v[..., :1]))


def singular_tangent(a: Array, da: Array) -> Array:
    u, _, vh = svd(a)
    return nm.diagonal(nm.adjoint(u) @ da @ nm.adjoint(vh)).real
