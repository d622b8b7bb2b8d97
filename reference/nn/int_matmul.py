"""y = x (w scales + offsets)ᵀ, where each scale and offset serves a run of weights in a row of w.

With no scales, x is whole too, and y is exact in int32.
"""

import numpy as np

from conformance import Accumulated, Array, Bounded, Precision, Split

PRODUCTS = True


def reference(
    x: Array, w: Array, precision: Precision, scales: Array | None = None, offsets: Array | None = None
) -> Array | Bounded:
    """A kernel may store each weight once it is scaled, and again once it is shifted."""
    if scales is None:  # Double precision holds these sums exactly.
        return np.asarray(x.astype(float) @ w.T.astype(float)).astype("int64").astype("int32")
    groups = w.astype(float).reshape(*scales.shape, -1)
    weights = (Bounded.exact(groups, precision) * scales[..., None]).stored()
    if offsets is not None:
        weights = (weights + offsets[..., None]).stored()
    return Bounded.exact(x, precision) @ weights.reshape(w.shape).moved(np.transpose)


def splits() -> list[Split]:
    return [Split(0, {"x": 0}), Split(1, {"w": 0, "scales": 0, "offsets": 0})]


MODEL = Accumulated()
