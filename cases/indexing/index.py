"""x[first, second], with two or three arrays of indices that broadcast together.

The first indexes `axis`, and each other one the axis that lies `step` further on.
"""

import itertools
from collections.abc import Iterator

from numpy.random import Generator

from conformance import Axis, Case, Grid, Inputs, Param, Settings, cycle, grid
from conformance.case.params import broadcast_together
from conformance.inputs.tensors import tensor

from .._tensors import Requirements, has_axis, tensor_op
from .._usual import BOTH_WAYS, EVERY, FLOATS, brief, launches
from ._indices import COPIED, INDEXED

_ARRAYS = ("first", "second", "third")


def _names(case: Settings) -> tuple[str, ...]:
    return _ARRAYS[: case["arrays"]]


def _indexed_axes(case: Settings) -> tuple[int, ...]:
    steps = case.per_axis("step", case["arrays"] - 1)
    return tuple(itertools.accumulate(steps, initial=case["axis"] % len(case.shape)))


def inputs(case: Case, rng: Generator) -> Inputs:
    """With `collide`, all the indices name one place, which negative ones count from either end."""
    operands = {"x": tensor(rng, case.kind, case.shape, case.dtype)}
    for name, axis in zip(_names(case), _indexed_axes(case), strict=True):
        length, shape = case.shape[axis], case.shape_of(name, [case["count"]])
        index = rng.integers(length - 1 if case["collide"] else 0, length, shape)
        operands[name] = index - length * rng.integers(0, 2, shape) if case["reach"] == "negative" else index
    return Inputs(operands)


def requires(case: Case) -> Requirements:
    yield from has_axis(case)
    yield case["arrays"] in (2, 3) and case["count"] >= 0, "two or three arrays, and no negative count"
    steps, indexed = case.per_axis("step", case["arrays"] - 1), _indexed_axes(case)
    yield len(indexed) == case["arrays"] and min(steps) > 0, "a positive step to each further array"
    yield indexed[-1] < len(case.shape), "an axis for each array"
    yield all(case.shape[axis] for axis in indexed), "something to index"
    shapes = [case.shape_of(name, [case["count"]]) for name in _names(case)]
    yield all(shapes), "indices with an axis, since torch and NumPy differ on where the result of others goes"
    yield all(broadcast_together(a, b) for a in shapes for b in shapes), "indices that broadcast"


def axes(case: Case) -> list[Axis]:
    """The indices' axis takes the place of those that they index, or comes first if those lie apart."""
    if case.operand_shapes:
        return []
    indexed, last = _indexed_axes(case), len(case.shape) - 1
    are_apart = indexed[-1] - indexed[0] >= len(indexed)
    count = Axis("count", "count", dict.fromkeys(_names(case), 0), 0 if are_apart else indexed[0])
    return [count] if last in indexed else [count, Axis("channels", last, {"x": last}, -1)]


def grids() -> Iterator[Grid]:
    outer = {"first.shape": "4x1", "second.shape": "6"}
    ways = [
        {"axis": 1},
        {"step": 2},
        {"reach": "negative"},
        outer,
        {"first.dtype": "int32", "second.dtype": "int32"},
        {"arrays": 3, "reach": "negative"},
        {"shape": "3x4x5x6", "axis": 1, "step": 2, "reach": "negative", **outer},
        {"shape": "3x4x5x6", "arrays": 3, "step": "1x2", "third.shape": "2x1"},
        {"shape": "7x5", "count": 1025},
    ]
    yield from brief("7x5x33", EVERY, COPIED, ways)
    yield grid("standard", "no indices", kind="normal", shape="7x5x33", count=0, dtype="float32")
    yield grid("standard", "rows", kind="normal", shape=["3x2x1", "3x2x1025"], mode=BOTH_WAYS, dtype=cycle(FLOATS))
    many = {"kind": "normal", "shape": "3x2x8", "count": 1025, "collide": True, "derivative": "reverse"}
    yield grid("standard", "a long sum into one slot", dtype=FLOATS[:3], **many)
    yield grid("standard", "which has two names", dtype="float32", reach="negative", **many)
    long = [{"shape": "3x2x2", "count": "{n}"}, "3x2x{n}"]
    yield from launches(long, [{"shape": "2x4x{n}", "count": "8"}], blocks=[1])


OP = tensor_op(
    "index",
    "x[first, second], with several arrays of indices",
    grids,
    axes=axes,
    requires=requires,
    params={
        **INDEXED,
        "step": Param(1, per_axis=True),
        "arrays": Param(2, in_operands=True),
        "reach": Param("inside", ["negative"], data_only=True, look_alike=["inside", "negative"]),
    },
    inputs=inputs,
    options=lambda case: {"axes": _indexed_axes(case)},
    implied=lambda params, third=None, **others: {"arrays": 2 if third is None else 3},
    kinds=COPIED,
    dtypes=EVERY,
    operands=["x", *_ARRAYS],
    linear=True,
)
