"""Minimum-norm least squares."""

from collections.abc import Iterator

from numpy.random import Generator

from conformance import Case, Grid, Inputs, Param, cycle, grid, pairs
from conformance.inputs.build import gaussian

from .._tensors import Requirements
from .._variants import LSTSQ_DRIVERS
from ._coverage import BROADCASTS, FLOATS, awkward, both_ways, crossed, derivatives, every_kind, large_batches, squares
from ._matrices import (
    CUTOFF,
    EQUAL_VALUES,
    GAPPED,
    RIGHT_HAND_SIDE,
    matrix_op,
    option_values,
    relative_cutoff,
    right_hand_side,
    stack,
)


def requires(case: Case) -> Requirements:
    plain = not case["vector"] and case["broadcast"] == "none" and "b" not in case.operand_shapes
    yield plain or not case["consistent"], "the usual right-hand side for `consistent`"


def inputs(case: Case, rng: Generator) -> Inputs:
    a = stack(case, rng)
    if case["consistent"]:
        b = a @ gaussian(rng, (*a.shape[:-2], a.shape[-1], case["rhs"]), case.is_complex)
    else:
        b = right_hand_side(case, rng, a)
    return Inputs({"a": a, "b": b}, option_values(case))


def grids() -> Iterator[Grid]:
    yield from every_kind(
        GAPPED,
        small=["3x8", "8x3", "5x5"],
        # torch batches QR from max(2, m/16) matrices, up to 256 rows.
        switches=[*both_ways("70x40", batch=9), "3x70x40", *both_ways("8x3")[1::2], *squares(32, 33)],
        large=both_ways("256x100", "257x100", batch=16),
    )
    yield from awkward(GAPPED, rectangular=True)
    yield grid("smoke", "rank 3/4 of full", kind="rank-deficient", shape=["9x40x70", "70x40"], dtype=FLOATS[:2])
    yield grid(
        "smoke",
        "a mel filter bank as InverseMelScale solves it: transposed, and broadcast over the spectrograms",
        kind="mel",
        shape="1x64x201",
        dtype="float32",
        layout="transposed",
        broadcast="a",
        rhs=40,
    )
    yield grid("standard", "usual banks", kind="mel", shape=["40x201", "64x201", "80x513", "128x201"], dtype=FLOATS[:2])
    yield pairs(
        "standard",
        "right-hand sides that lie in the range, few and many",
        kind=["even", "geometric", "rank-deficient"],
        shape=["12x5", "3x5x12"],
        rhs=[1, 40],
        consistent=True,
        dtype=FLOATS[::3],
    )
    yield grid("standard", "a vector", kind="even", shape=["8x3", "3x8"], vector=True, dtype=cycle(FLOATS))
    yield grid("standard", "broadcasting", kind="even", shape="3x6x4", broadcast=["a", "b"], dtype=cycle(FLOATS))
    yield grid(
        "standard",
        "the framework's own cutoff, where the gap is wide enough for any",
        kind=["even", "zero", "zero-first-column", "rank-deficient"],
        shape=["70x40", "40x70"],
        cutoff="default",
        dtype=FLOATS[:2],
    )
    yield grid("standard", "a cutoff that bites", kind="one-small", shape="8x5", cutoff="tenth", dtype=FLOATS[::3])
    yield grid("standard", "pivots left over", kind="zero-first-column", shape="5x5", repeat=200, dtype=FLOATS[:2])
    yield grid("standard", "a zero column alone", kind="zero", shape="2x1", dtype=FLOATS[:2], cutoff="default")
    yield from crossed(BROADCASTS)
    yield from derivatives(["6x4", "3x3x5"])
    yield from large_batches("4x3", rhs=True, loops=True)


OP = matrix_op(
    "lstsq",
    "the x of least norm that minimises ‖Ax − b‖",
    [*GAPPED, "mel"],
    inputs,
    grids,
    {**RIGHT_HAND_SIDE, **CUTOFF, "consistent": Param(False, data_only=True)},
    square=False,
    requires=requires,
    options=lambda case: {"rcond": relative_cutoff(case)},
    hard_points=EQUAL_VALUES,
    variants=[*LSTSQ_DRIVERS, "nofast", "torch+fixes"],
)
