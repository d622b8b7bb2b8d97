"""How much of a result was judged. It passes only if nearly all of each output was."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from conformance.checks.scores import Measurement
from conformance.dtypes import Array

LEAST_JUDGED = 0.99
TOO_WIDE = "rounding could change each by more than its own size, and than the typical one of its row"
BROKE_DOWN = "each is NaN or Inf, as a sound method may give for this input"
ILL_CONDITIONED = "they are so ill-conditioned, or so near the end of the range, that wrong answers would pass too"


@dataclass(frozen=True)
class Coverage:
    """Of the `total` elements of an output, or of the matrices if it names none, those that are not judged."""

    output: str
    total: int
    unjudged: int = 0
    first: tuple[int, ...] = ()
    why: str = ""

    @staticmethod
    def of(output: str, unjudged: Array, why: str, total: int | None = None) -> Coverage:
        count, total = int(np.count_nonzero(unjudged)), unjudged.size if total is None else total
        if not count:
            return Coverage(output, total)
        first = tuple(map(int, np.unravel_index(int(unjudged.argmax()), unjudged.shape)))
        return Coverage(output, total, count, first, why)

    def __add__(self, other: Coverage) -> Coverage:
        named = self if self.unjudged else other
        return Coverage(self.output, self.total + other.total, self.unjudged + other.unjudged, named.first, named.why)

    @property
    def is_enough(self) -> bool:
        return self.total - self.unjudged >= LEAST_JUDGED * self.total

    def __str__(self) -> str:
        what = f"elements of {self.output}" if self.output else "matrices"
        start = f", from {list(self.first)}" if self.first else ""
        return f"{self.unjudged:,} of {self.total:,} {what} are not judged{start}: {self.why}"


def shortfalls(parts: Iterable[Coverage]) -> list[Measurement]:
    """A measurement for each part of which too little was judged."""
    return [
        Measurement(
            "judged", "unjudged", float(f"{1 - part.unjudged / part.total:.3g}"), LEAST_JUDGED, reason=str(part)
        )
        for part in parts
        if not part.is_enough
    ]
