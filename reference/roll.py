"""`numpy.roll` by 2."""

import numpy as np

from conformance import Array, Named

from ._separable import Linear, exact


def _matrix(p: Named, n: int) -> Array:
    return np.roll(np.eye(n), 2, axis=0)


_OP = Linear(_matrix)
reference, gradient, checks = _OP.reference, _OP.gradient, exact
