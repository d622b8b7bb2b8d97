"""`numpy.matmul` and `numpy.einsum`."""

import math

import numpy as np

from conformance import Accumulated, Answer, Array, Precision, Reference, Split, Terms

from ..linalg.matmul import product_terms
from ._bilinear import plus, with_bias


def _linear_terms(x: Array, w: Array, want: Answer, precision: Precision, b: Array | None = None) -> Terms:
    return with_bias(product_terms(x, w.T, precision), b, want.y, precision)


def _linear_splits(x: Array, w: Array) -> list[Split]:
    columns = [Split(-1, {"w": 0, "b": -1})] if w.ndim == 2 else []
    return [*(Split(axis, {"x": axis}) for axis in range(x.ndim - 1)), *columns]


def _linear_gradient(x: Array, w: Array, dy: Array) -> dict[str, Array]:
    count = math.prod(x.shape[:-1])
    rows, seeds = x.reshape(count, w.shape[1]), dy.reshape(count, len(w))
    return {"x": dy @ w.conj(), "w": seeds.T @ rows.conj(), "b": seeds.sum(0)}


def _einsum(
    x: Array, w: Array | None = None, v: Array | None = None, t: Array | None = None, *, subscripts: str
) -> Array:
    return np.asarray(np.einsum(subscripts, *(one for one in (x, w, v, t) if one is not None), optimize=True))


def _summed_length(operands: list[Array], subscripts: str) -> int:
    """How many terms each result has, but for those of axes that "..." stands for."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    lengths: dict[str, int] = {}
    for letters, operand in zip(inputs.split(","), operands, strict=True):
        first, _, last = letters.partition("...")
        lengths.update(zip(first, operand.shape, strict=False))
        lengths.update(zip(last[::-1], operand.shape[::-1], strict=False))
    return math.prod(
        n for letter, n in lengths.items() if (letter not in output if arrow else inputs.count(letter) > 1)
    )


def _einsum_terms(
    x: Array, w: Array | None = None, v: Array | None = None, t: Array | None = None, *, subscripts: str
) -> Terms:
    operands = [one for one in (x, w, v, t) if one is not None]
    return Terms.of(
        lambda *sizes: _einsum(*sizes, subscripts=subscripts), *operands, n=_summed_length(operands, subscripts)
    )


def _einsum_gradient(x: Array, w: Array, dy: Array, *, subscripts: str) -> dict[str, Array]:
    of_x, of_w, of_y = subscripts.replace("->", ",").split(",")
    return {
        "x": _einsum(dy, w.conj(), subscripts=f"{of_y},{of_w}->{of_x}"),
        "w": _einsum(dy, x.conj(), subscripts=f"{of_y},{of_x}->{of_w}"),
    }


REFERENCES = {
    "linear": Reference(
        lambda x, w, b=None: plus(x @ w.T, b),
        Accumulated(_linear_terms, multilinear=True),
        lambda x, w, dx, dw, db=None: plus(dx @ w.T + x @ dw.T, db),
        _linear_gradient,
        products=True,
        splits=_linear_splits,
    ),
    "einsum": Reference(
        _einsum,
        Accumulated(_einsum_terms, multilinear=True),
        lambda x, w, dx, dw, *, subscripts: (
            _einsum(dx, w, subscripts=subscripts) + _einsum(x, dw, subscripts=subscripts)
        ),
        _einsum_gradient,
        products=True,
    ),
}
