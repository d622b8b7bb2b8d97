"""The least and greatest value of an array, which is all that is known of a call that is not being judged."""

from __future__ import annotations

import math
from collections.abc import Iterable
from enum import IntEnum


class Level(IntEnum):
    """How far some values are from finite. A call that gives a higher level than it got has made something."""

    FINITE = 0
    MINUS_INF = 1
    INF = 2
    NAN = 3


class Extent:
    """That of a GPU's array is filled in some calls later. `audit` numbers the one in which it was put on a storage."""

    audit: int
    __slots__ = ("audit", "high", "level", "low")

    def __init__(self, low: float = 0.0, high: float = 0.0) -> None:
        self.fill(low, high)

    def fill(self, low: float, high: float) -> None:
        """An end that is not finite shows only in the level, and is kept as 0."""
        self.low, self.high, self.level = low, high, Level.FINITE
        if not -math.inf < low <= high < math.inf:
            has_nan = math.isnan(low) or math.isnan(high)
            self.level = Level.NAN if has_nan else Level.INF if high == math.inf else Level.MINUS_INF
            self.low, self.high = (end if math.isfinite(end) else 0.0 for end in (low, high))


#: For an array that is empty, or of a dtype that has no order.
NOTHING = Extent()


def level_of(extents: Iterable[Extent]) -> Level:
    level = Level.FINITE
    for extent in extents:
        if extent.level > level:
            level = extent.level
    return level


def of_numbers(values: Iterable[object]) -> list[Extent]:
    """For the Python numbers among a call's arguments, such as the −Inf that a mask is filled with."""
    return [Extent(value, value) for value in values if isinstance(value, float)]
