"""The mean of each window, over all 3 places if padding is `counted`."""

import numpy as np

from conformance import Array, Named

from ._separable import Linear, close, strided_windows


def _matrix(p: Named, n: int) -> Array:
    windows = strided_windows(p, n)
    return np.asarray(windows / (3 if p.padding == "counted" else windows.sum(1, keepdims=True)))


_OP = Linear(_matrix)
reference, gradient, checks = _OP.reference, _OP.gradient, close
