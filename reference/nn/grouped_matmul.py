"""y[rows of group g] = x[rows of group g] w[g].

No framework says what the rows past the last group hold, in y or in a derivative. Here they are NaN, and undefined.
"""

import numpy as np

from conformance import Accumulated, Answer, Array, Split, Terms

PRODUCTS = True


def _spans(sizes: Array) -> list[slice]:
    return [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]


def _product(x: Array, w: Array, sizes: Array) -> Array:
    y = np.full((len(x), w.shape[-1]), np.nan)
    for rows, matrix in zip(_spans(sizes), w, strict=True):
        y[rows] = x[rows] @ matrix
    return y


def reference(x: Array, w: Array, sizes: Array) -> Answer:
    is_unused = np.arange(len(x))[:, None] >= sizes.sum()
    return Answer({"y": _product(x, w, sizes)}, undefined={"y": is_unused})


def terms(x: Array, w: Array, sizes: Array) -> Terms:
    return Terms.of(lambda x, w: _product(x, w, sizes), x, w, n=x.shape[-1])


def splits() -> list[Split]:
    return [Split(-1, {"w": -1})]


def tangent(x: Array, w: Array, sizes: Array, dx: Array, dw: Array) -> Array:
    return _product(dx, w, sizes) + _product(x, dw, sizes)


def gradient(x: Array, w: Array, sizes: Array, dy: Array) -> dict[str, Array]:
    return {
        "x": _product(dy, w.swapaxes(1, 2), sizes),
        "w": np.stack([x[rows].T @ dy[rows] for rows in _spans(sizes)]),
    }


MODEL = Accumulated(terms, multilinear=True)
