"""The mean of each adaptive window."""

import numpy as np

from conformance import Array, Named

from ._separable import Linear, adaptive_windows, close


def _matrix(p: Named, n: int) -> Array:
    windows = adaptive_windows(p, n)
    return np.asarray(windows / windows.sum(1, keepdims=True))


_OP = Linear(_matrix)
reference, gradient, checks = _OP.reference, _OP.gradient, close
