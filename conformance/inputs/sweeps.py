"""Arguments for elementwise functions, by size. Between them, the bands hold every value of a 16-bit format."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.random import Generator

from conformance.dtypes import HALVES, Array, epsilon, largest_finite, rounded, smallest_normal

#: Apart, so that a known failure in one band excuses nothing in another.
BANDS = ("middle", "tiny", "huge", "subnormal", "special")
#: No band of a 16-bit format has more values.
WHOLE_BAND = 32768
#: The sizes at which derivatives are taken in a function's tails. At the last, e⁻ˣ is far below a double's eps.
TAILS = (4, 48)
_LEAST_MIDDLE, _LEAST_HUGE = 2.0**-10, 32.0
_NEAR = 24
_SPECIAL = np.array([sign * size for size in (0.0, np.inf, 1, 0.5, 2, 2.5, 3) for sign in (1, -1)] + [np.nan, -np.nan])


def sweep(rng: Generator, band: str, count: int, dtype: str) -> Array:
    """The whole band, over and over, or as many of its values as are asked for. Both signs."""
    values = _SPECIAL if band == "special" else _all(band, dtype) if dtype in HALVES else _dense(rng, band, dtype)
    return np.resize(values, count) if count >= values.size else rng.choice(values, count, replace=False)


def band_limits(band: str, dtype: str) -> tuple[float, float]:
    """`subnormal` also has the numbers whose last bits are subnormal, since a difference of two of them is."""
    tiny, eps = smallest_normal(dtype), epsilon(dtype)
    edges = [tiny * eps, tiny / (1 if dtype == "float16" else eps), _LEAST_MIDDLE, _LEAST_HUGE, np.inf]
    at = ("subnormal", "tiny", "middle", "huge").index(band)
    return edges[at], edges[at + 1]


def _within(values: Array, band: str, dtype: str) -> Array:
    low, high = band_limits(band, dtype)
    return np.asarray(values[(abs(values) >= low) & (abs(values) < high)], float)


@cache
def _all(band: str, dtype: str) -> Array:
    bits = np.arange(1 << 16, dtype=np.uint32)
    return _within(bits.astype(np.uint16).view(dtype) if dtype == "float16" else (bits << 16).view("f4"), band, dtype)


def _dense(rng: Generator, band: str, dtype: str) -> Array:
    """Spread over all exponents; evenly over the sizes up to where exp overflows; and the floats around each edge."""
    low, high = band_limits(band, dtype)
    high, reach = min(high, largest_finite(dtype)), -np.log(smallest_normal(dtype) * epsilon(dtype)) + 2
    steps = 1 + epsilon(dtype) * np.arange(-_NEAR, _NEAR)
    edges = np.outer(_edges(dtype), steps).ravel()
    even = rng.uniform(low, min(high, reach), WHOLE_BAND // 3)
    spread = np.exp2(rng.uniform(np.log2(low), np.log2(high), WHOLE_BAND))
    sizes = np.concatenate([_within(rounded(part, dtype), band, dtype) for part in (edges, even, spread)])
    return np.asarray(sizes[:WHOLE_BAND] * rng.choice([-1, 1], min(sizes.size, WHOLE_BAND)))


def _edges(dtype: str) -> list[float]:
    """Poles and zeros, and where x², eˣ, 2ˣ, cosh x and exp(x²) overflow or underflow."""
    ends = np.array([largest_finite(dtype), smallest_normal(dtype)])
    logs = abs(np.log(ends))
    return [
        0.5,
        1,
        2,
        3,
        np.pi / 2,
        np.pi,
        *ends,
        *np.sqrt(ends),
        *logs,
        *logs / np.log(2),
        *logs + np.log(2),
        *logs**0.5,
    ]
