"""`numpy.pad` by `before` at the start and 1 at the end."""

import numpy as np

from conformance import Array, Named

from ._separable import Linear, exact


def _matrix(p: Named, n: int) -> Array:
    return np.pad(np.eye(n), ((p.before, 1), (0, 0)), "reflect" if p.border == "reflect" else "edge")


_OP = Linear(_matrix)
reference, gradient, checks = _OP.reference, _OP.gradient, exact
