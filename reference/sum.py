"""`numpy.sum` along axis 1."""

import numpy as np

from conformance import Answer, Array, Named

from ._sums import sum_checks

checks = sum_checks


def reference(p: Named) -> Answer:
    return Answer({"y": np.ascontiguousarray(p.x.swapaxes(1, -1)).sum(-1, keepdims=True).swapaxes(1, -1)})


def gradient(p: Named, c: Named) -> dict[str, Array]:
    return {"x": np.broadcast_to(c.y, p.x.shape)}
