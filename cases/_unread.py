"""Slots that an op is documented not to read, filled with NaN and with large numbers in turn."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from conformance import Array, Case, Grid, Param, grid
from conformance.dtypes import INEXACT
from conformance.inputs.build import gaussian

from ._tensors import Requirements
from ._usual import FLOATS, Points

FILLS = ("nan", "large")
UNREAD = {"unread": Param("clean", FILLS, data_only=True)}


def with_unread(case: Case, rng: Generator, x: Array, is_unread: Array, large: float = 1000) -> Array:
    """`x`, with the case's filling in these slots. A clean case draws nothing."""
    if case["unread"] == "clean":
        return x
    return np.where(is_unread, np.nan if case["unread"] == "nan" else large * gaussian(rng, x.shape), x)


def can_fill(case: Case) -> Requirements:
    if case["unread"] != "clean":
        yield case.dtype in INEXACT, "floating-point values for `unread`"
        yield case["layout"] != "expanded", "a layout in which unread slots can differ from the others"


def unread_slots(points: Points, fills: Sequence[str] = FILLS, dtypes: Sequence[str] = FLOATS[:3]) -> Grid:
    at = [{"shape": point} if isinstance(point, str) else point for point in points]
    return grid("standard", "slots that must not be read", kind="normal", at=at, unread=fills, dtype=dtypes)
