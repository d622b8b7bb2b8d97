"""The fused steps of optimizers and of moving averages, which have three operands."""

from collections.abc import Iterator
from functools import partial

from conformance import Array, Case, Grid, Inputs, Param, cycle, grid

from .._usual import BOTH_WAYS, FLOATS, WITH_COMPLEX
from ._elements import USUAL, function

_PLAIN = {"kind": "normal", "shape": "3x33"}


def _with_equal_ends(case: Case, operands: dict[str, Array]) -> Inputs:
    """In the middle band some ends are equal, and some weights are 0 and 1."""
    a, b, weight = operands.values()
    if case.kind == "middle" and a.shape == b.shape:
        b.flat[::5] = a.flat[::5]
    if case.kind == "middle" and weight.ndim:
        weight.flat[1::7], weight.flat[2::7] = 0, 1
    return Inputs(operands)


def _lerp_grids() -> Iterator[Grid]:
    """torch has kernels of its own for a number as the weight, and works from the other end from 0.5 on."""
    weights = [{"weight.value": number} for number in ("0", "0.1", "0.5", "0.999", "1", "-0.25", "1.5")]
    yield grid("standard", "a number as the weight", **_PLAIN, weight=weights, mode=BOTH_WAYS, dtype=cycle(FLOATS))
    ends = [{"weight.value": number} for number in ("0", "0.1", "1")]
    yield grid("standard", "and infinite ends", kind="special", shape="1025", weight=ends, dtype="float32")
    points = [{"weight.fill": "0.0"}, {"weight.fill": "1.0"}, {"a.fill": "1.5", "b.fill": "1.5"}]
    yield grid("standard", "gradients at the ends", **_PLAIN, at=points, dtype="float32", derivative="reverse")


def _step_grids() -> Iterator[Grid]:
    """Adam's `value` is 1 − β₂, or minus its step size. Its weights and its state may differ in precision."""
    yield grid("standard", "a factor", **_PLAIN, value=[0.001, -0.3, 3], mode=BOTH_WAYS, dtype=cycle(FLOATS))
    yield grid("standard", "a factor of 0", kind="special", shape="1025", value=0, dtype="float32")
    mixed = [
        {"dtype": "float32", "b.dtype": "bfloat16", "c.dtype": "bfloat16"},
        {"dtype": "bfloat16", "b.dtype": "float32", "c.dtype": "float32"},
        {"dtype": "float32", "b.dtype": "float16"},
    ]
    yield grid("standard", "mixed precision", **_PLAIN, dtypes=mixed, value=-0.01)
    yield grid("standard", "and its gradient", **_PLAIN, dtypes=mixed[0], value=-0.01, derivative="reverse")


_step = partial(function, operands=["a", "b", "c"], params={"value": Param(1.0)}, more=_step_grids)
OPS = [
    function(
        "lerp",
        "a + weight (b − a)",
        WITH_COMPLEX,
        USUAL,
        USUAL,
        (-0.5, 1.5),
        operands=["a", "b", "weight"],
        adjusted=_with_equal_ends,
        more=_lerp_grids,
    ),
    _step("addcmul", "a + `value` b c", WITH_COMPLEX),
    _step("addcdiv", "a + `value` b / c", WITH_COMPLEX, USUAL, USUAL, (0.25, 4)),
]
