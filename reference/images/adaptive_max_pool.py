"""The largest value in each adaptive window. The gradient goes to where it came from."""

from collections.abc import Sequence

from conformance import Array, Exact, Uncertain

from .._gather import gathered
from .._lines import images
from ._axes import adaptive, gradient_of_maxima, places_of_maxima

MODEL = Exact(signed_zeros=False)
splits = images


def reference(x: Array, *, sizes: Sequence[int]) -> Array:
    return gathered(x, places_of_maxima(x, list(map(adaptive, x.shape[2:], sizes))))


def gradient(x: Array, dy: Array, places: Array | None = None, *, sizes: Sequence[int]) -> Uncertain:
    return gradient_of_maxima(x, dy, list(map(adaptive, x.shape[2:], sizes)), places)
