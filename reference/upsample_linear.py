"""`scipy.ndimage.zoom` of order 1, with the edge pixels repeated."""

from conformance import Array, Named

from ._separable import Linear, close, zoom_matrix


def _matrix(p: Named, n: int) -> Array:
    return zoom_matrix(p, n, order=1)


_OP = Linear(_matrix)
reference, gradient, checks = _OP.reference, _OP.gradient, close
