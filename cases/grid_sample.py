"""Bilinear sampling of images at `rows` x `columns` points each."""

from collections.abc import Iterator

from numpy.random import Generator

from conformance import Axis, Case, Grid, Inputs, Param
from conformance.inputs.build import gaussian

from ._launches import BOTH_LAYOUTS, long_axes, many_elements
from ._tensors import ordinary, tensor_op

_AXES = [
    Axis("batch", 0, {"x": 0, "grid": 0}, 0),
    Axis("channels", 1, {"x": 1}, 1),
    Axis("rows", "rows", {"grid": 1}, 2),
    Axis("columns", "columns", {"grid": 2}, 3),
]


def inputs(case: Case, rng: Generator) -> Inputs:
    """Points lie at odd multiples of 1/128, some outside the image. None is on a pixel's centre, where slopes jump."""
    points = (2 * rng.integers(-80, 80, (case.shape[0], case["rows"], case["columns"], 2)) + 1) / 128
    return Inputs({"x": gaussian(rng, case.shape), "grid": points})


def grids() -> Iterator[Grid]:
    yield from ordinary(["1x1x2x2", "2x3x5x7", "3x17x8x4"], outside=["zeros", "border"], centres=["half", "corners"])
    points = [{"shape": "1x2x4x4", name: "{n}"} for name in ("rows", "columns")]
    yield from long_axes(["{n}x1x2x2", "1x{n}x2x2", *points], BOTH_LAYOUTS)
    yield from many_elements(["{n}x64x8x8", "1024x{n}x8x8"], BOTH_LAYOUTS, dtypes=["float32"] * 3, rows=4, columns=4)
    points = [{"shape": "2x64x4x4", "rows": "16", "columns": "16", name: "{n}"} for name in ("rows", "columns")]
    yield from many_elements(points, BOTH_LAYOUTS, dtypes=["float32"] * 3)


OP = tensor_op(
    "grid_sample",
    "bilinear sampling at given points",
    grids,
    lambda case: _AXES,
    {
        "rows": Param(3),
        "columns": Param(2),
        "outside": Param("zeros", ["border"]),
        "centres": Param("half", ["corners"]),
    },
    inputs,
)
