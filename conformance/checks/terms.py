"""The error of a sum, from the terms that it adds up."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from conformance.checks.precision import Precision
from conformance.dtypes import Array

#: Adding n terms one by one grows the error as √n. Past this factor, a result with 11 bits would pass for float32.
MOST_GROWTH = 64
#: Between these, a sum of squares in double precision has neither overflowed nor lost a term that matters.
_SAFE_SQUARES = 1e-280, 1e300


def growth(count: Any) -> Any:
    """How many roundings a sum of so many terms may be off by, relative to its size."""
    return np.minimum(np.sqrt(count) / 2, MOST_GROWTH)


def root_of_squares(squares: Array, one_norm: Callable[[], Array]) -> Array:
    """The 2-norm. Where the squares left the range of double precision, the 1-norm stands in for it."""
    least, most = _SAFE_SQUARES
    roots = np.asarray(np.sqrt(squares))
    if not roots.size or (roots.min() > least**0.5 and roots.max() < most**0.5):
        return roots
    return np.where((squares > least) & (squares < most), roots, one_norm())


class Terms(NamedTuple):
    """For each output element, the 1-norm and the 2-norm of the terms that add up to it.

    `sensitivity` is how far the element moves, beyond that, per relative change in what the terms are made of. `n`
    is the number of terms, where it is known. `shares_a_factor` says that all elements may have one rounded factor in
    common, as the 1 / n of a mean. `groups` is the number of values of a term that many elements have, as a bias.
    """

    one_norm: Any
    two_norm: Any
    sensitivity: Any = 0
    n: Any = 1
    shares_a_factor: bool = True
    groups: float = math.inf

    @classmethod
    def of(cls, function: Callable[..., Array], *factors: Array, n: Any = 1) -> Terms:
        """For a function that sums products of one element from each factor: f(|a|, |b|) and √f(|a|², |b|²)."""
        sizes = [abs(factor.astype(np.result_type(factor, float), copy=False)) for factor in factors]
        one_norm = np.asarray(function(*sizes))
        two_norm = root_of_squares(function(*(size * size for size in sizes)), lambda: one_norm)
        return cls(one_norm, two_norm, n=n, shares_a_factor=False)

    @property
    def effective_count(self) -> Array:
        """n for n terms of one size. Where a few make up the sum, each small one still rounds it, by u / 2 or so."""
        alike = np.fmax(np.asarray(self.one_norm) / self.two_norm, 1)
        return np.asarray(np.maximum(np.where(alike < np.inf, alike * alike, 1), self.n / 4))

    def adding_error(self, size: Array, precision: Precision) -> Array:
        """The unit of error of the additions alone, for sums of this size."""
        return np.asarray(precision.unit_of_sums * growth(self.effective_count) * np.maximum(size, self.two_norm))

    def error(self, size: Array, precision: Precision) -> Array:
        """The unit of error before the sum is stored. Each term may be stored once."""
        rounding = precision.u * self.two_norm + precision.unit_of_steps * self.sensitivity
        return np.asarray(rounding + self.adding_error(size, precision))
