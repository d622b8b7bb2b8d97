"""Euclidean distances from each of a batch of points (batch x points x coordinates) to `others` more.

With `direct`, torch may not take them from a matrix product.
"""

from collections.abc import Iterator

from numpy.random import Generator

from conformance import Axis, Case, Grid, Inputs, Param, grid
from conformance.case.params import broadcast_together

from .._tensors import Requirements, tensor_op
from .._usual import BOTH_WAYS, BYTES_TOO, MORE_BLOCKS, VIEWS, launches, usual

_AXES = [Axis("batch", 0, {"x": 0, "y": 0}, 0), Axis("points", 1, {"x": 1}, 1), Axis("others", "others", {"y": 1}, 2)]


def _others(case: Case) -> tuple[int, ...]:
    return case.shape_of("y", (*case.shape[:-2], case["others"], *case.shape[-1:]))


def requires(case: Case) -> Requirements:
    x, y = case.shape, _others(case)
    yield min(len(x), len(y)) >= 2 and x[-1] == y[-1] > 0, "two sets of points with the same coordinates"
    yield broadcast_together(x[:-2], y[:-2]), "batches that broadcast"


def axes(case: Case) -> list[Axis]:
    return _AXES if len(case.shape) == 3 and "y" not in case.operand_shapes else []


def inputs(case: Case, rng: Generator) -> Inputs:
    """Two clouds apart from each other: nearby points lose digits, by design, where distances come from a product."""
    return Inputs({"x": rng.uniform(0, 1, case.shape), "y": rng.uniform(-2, -1, _others(case))})


def grids() -> Iterator[Grid]:
    # Past 25 points, torch turns to a matrix product.
    shapes = ("1x1x1", "2x5x3", "2x25x8", "2x26x8")
    yield from usual("2x5x3", sizes=[{"shape": shape, "others": n} for shape in shapes for n in (3, 26)], layouts=VIEWS)
    yield grid(
        "standard", "broadcasting", kind="normal", shape="2x5x3", y={"y.shape": "4x3"}, mode=BOTH_WAYS, dtype="float32"
    )
    yield from launches(["{n}x2x2", "1x{n}x2", {"shape": "1x2x2", "others": "{n}"}], blocks=MORE_BLOCKS)
    sizes = [
        {"shape": "{n}x64x2", "others": "64"},
        {"shape": "4x{n}x2", "others": "64"},
        {"shape": "4x32x1", "others": "{n}"},
    ]
    yield from launches([], sizes[:2], growth=32, huge_dtype="float32", elements=BYTES_TOO)
    yield from launches([], sizes[2:], huge_dtype="float32", elements=BYTES_TOO)
    direct = {"kind": "normal", "dtype": "float32", "direct": True}
    yield grid("standard", "without the matrix product", shape="2x26x8", others=26, mode=BOTH_WAYS, **direct)
    yield grid("full", "2^31 outputs, each with a block of its own", shape="32x8192x3", others=8192, **direct)
    yield grid("standard", "as reported on ROCm", kind="normal", shape="65537x16x2", dtype="float32", others=16)


OP = tensor_op(
    "cdist",
    "pairwise distances",
    grids,
    axes=axes,
    requires=requires,
    params={"others": Param(3, in_operands=True), "direct": Param(False)},
    inputs=inputs,
    kinds=["normal"],
    operands=["x", "y"],
)
