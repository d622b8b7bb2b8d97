"""`scipy.spatial.distance.cdist`, for each member of the batch."""

from collections.abc import Iterator

from scipy.spatial.distance import cdist

from conformance import Answer, Array, Check, Named, Scores
from conformance.checks import numerics as nm

ELEMENTS = Check("elements", "|d − d*| / (d* u)", 30)


def reference(p: Named) -> Answer:
    return Answer({"distances": nm.each(cdist, p.x, p.y)})


def checks(p: Named, got: Named, want: Answer) -> Iterator[Scores]:
    yield ELEMENTS(nm.ratio(abs(got.distances - want.distances), want.distances, p.u))


def gradient(p: Named, c: Named) -> dict[str, Array]:
    pulls = (c.distances / reference(p).distances)[..., None] * (p.x[:, :, None] - p.y[:, None])
    return {"x": pulls.sum(2), "y": -pulls.sum(1)}
