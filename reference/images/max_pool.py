"""The largest value in each window. The gradient goes to where it came from."""

from collections.abc import Sequence

from conformance import Array, Exact, Uncertain

from .._gather import gathered
from .._lines import images
from ._axes import Windows, gradient_of_maxima, places_of_maxima, sliding
from .avg_pool import Window

MODEL = Exact(signed_zeros=False)
splits = images


def _covered(x: Array, windows: Sequence[Window], dilation: int) -> list[Windows]:
    return [sliding(n, *window, dilation) for n, window in zip(x.shape[2:], windows, strict=True)]


def reference(x: Array, *, windows: Sequence[Window], dilation: int) -> Array:
    return gathered(x, places_of_maxima(x, _covered(x, windows, dilation)))


def gradient(
    x: Array, dy: Array, places: Array | None = None, *, windows: Sequence[Window], dilation: int
) -> Uncertain:
    return gradient_of_maxima(x, dy, _covered(x, windows, dilation), places)
