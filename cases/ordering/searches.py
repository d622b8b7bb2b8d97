"""Ops that look values up or count them."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from conformance import Axis, Case, Grid, Inputs, Param, grid
from conformance.dtypes import INEXACT
from conformance.inputs.tensors import KINDS, SPECIAL, tensor

from .._tensors import Requirements, operand, tensor_op
from .._usual import EVERY, FLOATS, NUMBERS, WHOLE, launches, usual, widths

#: Frameworks differ on whether NaNs are equal, and on where one belongs.
_COMPARABLE = ("normal", "ties", "inf", "zeros", "subnormal", "extremes")
_SIZES = ["0", *widths("{n}", [1, 31, 1025, 65537])]


def _is_a_line(case: Case) -> Requirements:
    yield len(case.shape) == 1, "one axis"
    yield min(case.get("count", 0), case.get("bins", 1) - 1) >= 0, "no negative count, and a bin"


def _unique_grids() -> Iterator[Grid]:
    yield from usual("257", NUMBERS, _COMPARABLE, sizes=_SIZES, gradients=(), layouts=["unaligned"])
    yield grid(
        "standard", "as they come", kind=_COMPARABLE[:4], shape="257", dtype=["float32", "float16"], listed="seen"
    )
    yield grid(
        "smoke", "the only order that TensorFlow has", kind="normal", shape="257", dtype="float32", listed="seen"
    )
    yield grid("full", "many", kind=["normal", "ties"], shape="4194305", dtype="float32")


def _search_inputs(case: Case, rng: Generator) -> Inputs:
    """Every third value that is looked for is there."""
    x = np.sort(tensor(rng, case.kind, case.shape, case.dtype))
    wanted = operand(case, rng, "wanted", (case["count"],), case.kind)
    if x.size and case.kind != "normal":
        wanted.flat[::3] = rng.choice(x, wanted.flat[::3].size)
    return Inputs({"x": x, "wanted": wanted})


def _search_grids() -> Iterator[Grid]:
    yield from usual(
        "257", NUMBERS, _COMPARABLE, sizes=_SIZES, options=[{"count": 1025}], gradients=(), layouts=["unaligned"]
    )
    yield grid("standard", "after equal values", kind=["ties", "zeros"], shape="257", dtype=FLOATS[:2], side="right")
    many = {"shape": "1", "count": "{n}"}
    yield from launches([{**many, "shape": "33"}], [many], gradients=False)


def _bincount_inputs(case: Case, rng: Generator) -> Inputs:
    """With a floating-point dtype, each index has a weight of that dtype."""
    if case.dtype not in INEXACT:
        return Inputs({"index": rng.integers(0, min(case["bins"], 100), case.shape).astype(case.dtype)})
    index = rng.integers(0, case["bins"], case.shape)
    return Inputs({"index": index, "weights": tensor(rng, case.kind, case.shape, case.dtype)})


def _bincount_grids() -> Iterator[Grid]:
    # A GPU counts in shared memory while the bins fit there.
    bins = [{"shape": "65537", "bins": count} for count in (1, 1000, 70000)]
    yield from usual("257", (*WHOLE, *FLOATS), KINDS, sizes=_SIZES, options=bins, gradients=(), layouts=["unaligned"])
    yield grid("standard", "counts", kind="normal", at=bins, dtype="int32")
    yield grid("full", "past float32's integers", kind="normal", shape="16777300", bins=1, dtype="int32")


def _nonzero_inputs(case: Case, rng: Generator) -> Inputs:
    x = tensor(rng, case.kind, case.shape, case.dtype)
    return Inputs({"x": np.where(rng.random(case.shape) < 0.5, x, x.dtype.type(0)) if case.kind == "normal" else x})


def _nonzero_grids() -> Iterator[Grid]:
    yield from usual("4x5x33", EVERY, ("normal", "ties", *SPECIAL), sizes=[*_SIZES, "65537x2"], gradients=())
    yield grid("full", "past float32's integers", kind="normal", shape="16777300", dtype="bool")


OPS = [
    tensor_op(
        "unique",
        "the distinct values, `listed` in order or as first seen; each element's place among them; and their counts",
        _unique_grids,
        requires=_is_a_line,
        params={"listed": Param("sorted", ["seen"])},
        inputs=lambda case, rng: Inputs({"x": tensor(rng, case.kind, case.shape, case.dtype)}),
        kinds=_COMPARABLE,
        dtypes=NUMBERS,
        has_gradient=False,
    ),
    tensor_op(
        "searchsorted",
        "where `count` values belong in a sorted line",
        _search_grids,
        axes=lambda case: [] if "wanted" in case.operand_shapes else [Axis("count", "count", {"wanted": 0}, 0)],
        requires=_is_a_line,
        params={"count": Param(33, in_operands=True), "side": Param("left", ["right"])},
        inputs=_search_inputs,
        kinds=_COMPARABLE,
        dtypes=NUMBERS,
        operands=["x", "wanted"],
        has_gradient=False,
    ),
    tensor_op(
        "bincount",
        "how often each index occurs, or the sum of its weights",
        _bincount_grids,
        requires=_is_a_line,
        params={"bins": Param(9)},
        inputs=_bincount_inputs,
        dtypes=NUMBERS,
        operands=["index", "weights"],
        has_gradient=False,
        implied=lambda params, index, weights=None: {"bins": int(index.max()) + 1 if index.size else 0},
    ),
    tensor_op(
        "nonzero",
        "the index of each element that is not zero",
        _nonzero_grids,
        requires=lambda case: iter([(case.shape, "an axis")]),
        inputs=_nonzero_inputs,
        kinds=("normal", "ties", *SPECIAL),
        dtypes=EVERY,
        has_gradient=False,
    ),
]
