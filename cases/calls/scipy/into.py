"""The in-place forms and `out=` in the control, where they do not follow from the plain call."""

from __future__ import annotations

import numpy as np

from conformance.worker.api import Tensor, in_place, require, with_out

from .._shapes import places
from ._half import working


def _int_matmul(x: Tensor, w: Tensor, scales: Tensor, out: Tensor) -> Tensor:
    require(scales is None, "NumPy has no product with scales")
    return np.matmul(x, w.T, out=out, dtype="int32")


with_out(
    cast=lambda x, *, out: np.copyto(out, x, "unsafe"),
    einsum=lambda x, w, *, subscripts, out: np.einsum(subscripts, working(x), w, out=out, casting="same_kind"),
    int_matmul=lambda x, w, scales=None, offsets=None, *, out: _int_matmul(x, w, scales, out),
    matmul=lambda a, b, *, out: np.matmul(a, b, out=out),
    cumsum=lambda x, *, axis, out: np.cumsum(working(x), axis, out=out),
    sum=lambda x, *, axes, keepdims, out: np.sum(working(x), tuple(axes), out=out, keepdims=keepdims),
)
in_place(
    masked_fill=lambda x, mask, other: np.copyto(x, other, where=mask),
    scatter=lambda x, index, source, *, axis, per: x.__setitem__(places(np, index, axis, per, x.ndim), source),
)
