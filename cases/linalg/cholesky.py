"""The Cholesky factor."""

from collections.abc import Iterator

from numpy.random import Generator

from conformance import Case, Grid, Inputs, grid

from ._coverage import (
    awkward,
    crossed,
    derivatives,
    every_kind,
    large_batches,
    nan_in_the_other_triangle,
    squares,
    triangles,
)
from ._matrices import DEFINITE, EQUAL_VALUES, ONE_TRIANGLE, matrix_op, stack, stored


def inputs(case: Case, rng: Generator) -> Inputs:
    return Inputs({"a": stored(case, rng, stack(case, rng, "definite"))})


def grids() -> Iterator[Grid]:
    yield from every_kind(
        DEFINITE,
        small=["3x3", "9x16x16", "3x2x2"],
        # Every framework treats one matrix apart from a batch; TensorFlow loops past order 128 times the batch.
        switches=["1x16x16", *squares(32, 33, 128, 129, batch=2)],
        large=squares(256, 257, batch=2),
    )
    yield from awkward(DEFINITE)
    yield triangles()
    yield nan_in_the_other_triangle()
    yield from crossed([{"triangle": "upper"}])
    yield from derivatives()
    yield from large_batches()
    yield grid("standard", "as reported on MAGMA", kind="constant", shape="1x2x2", dtype="float32")
    yield grid("full", "as reported on MAGMA", kind="even", shape=["262144x10x10", "524281x2x2"], dtype="float32")

    yield grid("full", "as reported on ROCm", kind="even", shape="512x120x120", dtype="float64")


OP = matrix_op("cholesky", "A = L Lᴴ", DEFINITE, inputs, grids, ONE_TRIANGLE, hard_points=EQUAL_VALUES)
