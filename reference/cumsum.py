"""`numpy.cumsum` along axis 1."""

import numpy as np

from conformance import Answer, Array, Named

from . import _sums

checks, growth = _sums.sum_checks, _sums.growth


def reference(p: Named) -> Answer:
    return Answer({"y": p.x.cumsum(1, np.longdouble).astype(float)})


def gradient(p: Named, c: Named) -> dict[str, Array]:
    return {"x": c.y[:, ::-1].cumsum(1, np.longdouble)[:, ::-1]}
