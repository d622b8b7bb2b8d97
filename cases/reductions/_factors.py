"""Factors whose product neither overflows nor underflows, however many they are."""

import numpy as np
from numpy.random import Generator

from conformance import Array, Case
from conformance.dtypes import INEXACT
from conformance.inputs.build import gaussian
from conformance.inputs.tensors import PLANTED, planted

from .._tensors import reduced_count

FACTOR_KINDS = ("normal", "positive", "zeros", "nan", "inf")


def factors(case: Case, rng: Generator) -> Array:
    """Near −1, or near 1 if `positive`. Integers are odd, so that their product wraps around but is never 0."""
    if case.dtype not in INEXACT:
        return np.asarray(2 * rng.integers(-2, 2, case.shape) + 1).astype(case.dtype)
    count = reduced_count(case)
    x = gaussian(rng, case.shape, case.is_complex) / max(2 * count**0.5, 8) + (1 if case.kind == "positive" else -1)
    return planted(rng, x, PLANTED[case.kind]) if case.kind in PLANTED else x
