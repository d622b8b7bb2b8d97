"""`scipy.special.softmax` along axis 1."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from conformance import Answer, Array, Check, Named, Scores

from ._sums import growth

ELEMENTS = Check(
    "elements", "|y − y*| / ((1 + min(√n / 4, 64) + max x − x) y* u), with y* at least the smallest normal", 30
)


def reference(p: Named) -> Answer:
    return Answer({"y": softmax(p.x, 1)})


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    scale = (growth(p) + p.x.max(1, keepdims=True) - p.x) * np.maximum(want.y, np.finfo(p.dtype).tiny)
    yield ELEMENTS(abs(got.y - want.y) / (scale * p.u))


def gradient(p: Named, c: Named) -> dict[str, Array]:
    y = softmax(p.x, 1)
    return {"x": y * (c.y - (c.y * y).sum(1, keepdims=True))}
