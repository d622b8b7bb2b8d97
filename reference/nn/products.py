"""`numpy.matmul` and `numpy.einsum`."""

import math

import numpy as np

from conformance import Accumulated, Array, Reference, Terms

from ._bilinear import plus, with_bias


def _linear_gradient(x: Array, w: Array, dy: Array) -> dict[str, Array]:
    count = math.prod(x.shape[:-1])
    rows, seeds = x.reshape(count, w.shape[1]), dy.reshape(count, len(w))
    return {"x": dy @ w.conj(), "w": seeds.T @ rows.conj(), "b": seeds.sum(0)}


def _einsum(x: Array, w: Array, *, subscripts: str) -> Array:
    return np.asarray(np.einsum(subscripts, x, w, optimize=True))


def _einsum_gradient(x: Array, w: Array, dy: Array, *, subscripts: str) -> dict[str, Array]:
    of_x, of_w, of_y = subscripts.replace("->", ",").split(",")
    return {
        "x": _einsum(dy, w.conj(), subscripts=f"{of_y},{of_w}->{of_x}"),
        "w": _einsum(dy, x.conj(), subscripts=f"{of_y},{of_x}->{of_w}"),
    }


REFERENCES = {
    "linear": Reference(
        lambda x, w, b=None: plus(x @ w.T, b),
        Accumulated(lambda x, w, b=None: with_bias(Terms.of(np.matmul, x, w.T), b)),
        lambda x, w, dx, dw, db=None: plus(dx @ w.T + x @ dw.T, db),
        _linear_gradient,
    ),
    "einsum": Reference(
        _einsum,
        Accumulated(lambda x, w, *, subscripts: Terms.of(lambda x, w: _einsum(x, w, subscripts=subscripts), x, w)),
        lambda x, w, dx, dw, *, subscripts: (
            _einsum(dx, w, subscripts=subscripts) + _einsum(x, dw, subscripts=subscripts)
        ),
        _einsum_gradient,
    ),
}
