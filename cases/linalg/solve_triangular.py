"""Triangular systems."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from conformance import Case, Grid, Inputs, Param, cycle, grid, pairs

from ._coverage import (
    BROADCASTS,
    FLOATS,
    awkward,
    crossed,
    derivatives,
    every_kind,
    large_batches,
    nan_in_the_other_triangle,
    squares,
)
from ._matrices import (
    EQUAL_VALUES,
    FACTORS,
    ONE_TRIANGLE,
    RIGHT_HAND_SIDE,
    TRANSPOSE,
    lower_factor,
    matrix_op,
    stored,
    system,
)

KINDS = [*FACTORS, "jordan", "constant"]


def inputs(case: Case, rng: Generator) -> Inputs:
    """With `unit`, the diagonal keeps values other than 1, which the op must not read."""
    lower = lower_factor(case, rng)
    # A generated diagonal is real, and a solver that assumed so would pass.
    lower = lower * np.exp(1j * rng.uniform(-1, 1, lower.shape[-1])) if case.is_complex else lower
    a = stored(case, rng, lower)
    if case["unit"] and case["unread"] == "nan":
        a = np.where(np.eye(a.shape[-1], dtype=bool), np.nan, a)
    return system(case, rng, a, lower)


def grids() -> Iterator[Grid]:
    yield from every_kind(
        KINDS,
        small=["3x3", "9x16x16", "2x2x2"],
        # torch loops over a batch of up to 8 from order 64; TensorFlow loops past order 128 times the batch.
        switches=["63x63", "64x64", "8x63x63", "8x64x64", "9x64x64", *squares(128, 129, batch=2)],
        large=squares(256, 257, 512, 513, batch=2),
    )
    yield from awkward(KINDS)
    yield pairs(
        "standard",
        "options",
        kind="even",
        shape=["5x5", "3x5x5", "9x64x64"],
        triangle=["lower", "upper"],
        trans=["no", "transpose", "adjoint"],
        unit=[False, True],
        unread=["garbage", "clean"],
        dtype=["complex64", "float64", "complex128"],
    )
    yield nan_in_the_other_triangle(unit=[False, True])
    yield grid("standard", "broadcasting", kind="even", shape="3x4x4", broadcast=["a", "b"], dtype=cycle(FLOATS))
    yield from crossed(
        [*BROADCASTS, {"triangle": "upper"}, {"trans": "adjoint"}, {"trans": "transpose"}, {"unit": True}]
    )
    yield from derivatives(triangle=["lower", "upper"])
    yield from large_batches(rhs=True)
    yield grid("standard", "8 x 65,535 columns", kind="even", shape="2x2x2", rhs=[524280, 524281], dtype="float32")


OP = matrix_op(
    "solve_triangular",
    "x from T x = b",
    KINDS,
    inputs,
    grids,
    {**RIGHT_HAND_SIDE, **ONE_TRIANGLE, **TRANSPOSE, "unit": Param(False)},
    hard_points=EQUAL_VALUES,
    variants=["torch+fixes"],
)
