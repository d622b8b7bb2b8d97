"""`scipy.fft.fft` along axis 1."""

from collections.abc import Iterator

import numpy as np
import scipy.fft

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

ELEMENTS = Check("elements", "|y − y*| / (log₂(2n) ‖x‖ u), where x is the whole axis", 30)


def growth(p: Named) -> float:
    return float(np.log2(2 * p.x.shape[1]))


def reference(p: Named) -> Answer:
    return Answer({"y": scipy.fft.fft(p.x, axis=1)})


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    size = np.linalg.norm(p.x, axis=1, keepdims=True)
    yield ELEMENTS(nm.ratio(abs(got.y - want.y), size, growth(p) * p.u))


def gradient(p: Named, c: Named) -> dict[str, Array]:
    return {"x": scipy.fft.ifft(c.y, axis=1, norm="forward")}
