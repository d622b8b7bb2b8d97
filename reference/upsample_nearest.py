"""Output i copies input ⌊i n / out⌋ (`floor`), or ⌊(i + ½) n / out⌋ as in `scipy.ndimage.zoom` (`half`)."""

import numpy as np

from conformance import Array, Named

from ._separable import Linear, exact, zoom_matrix


def _matrix(p: Named, n: int) -> Array:
    out = int(n * p.scale)
    return zoom_matrix(p, n, order=0) if p.centres == "half" else np.eye(n)[np.arange(out) * n // out]


_OP = Linear(_matrix)
reference, gradient, checks = _OP.reference, _OP.gradient, exact
