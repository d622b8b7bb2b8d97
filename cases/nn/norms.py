"""Normalization layers. Their second axis is the channels, but for the layer norms, which take the last `rank` axes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from numpy.random import Generator

from conformance import Array, Axis, Case, Grid, Inputs, Op, Param, Trait, grid
from conformance.inputs.tensors import AWKWARD, tensor

from .._tensors import Requirements, has_axis, has_groups, operand, tensor_op
from .._usual import BOTH_WAYS, FLOATS, Template, launches, long_sums, short_beside_huge, usual, widths

_KINDS = ("normal", "positive", *AWKWARD, "nan", "inf", "zeros")
_BATCH = Axis("batch", 0, {"x": 0}, 0)
_CHANNELS = Axis("channels", 1, {"x": 1, **dict.fromkeys(("w", "b", "mean", "variance"), 0)}, 1)


def _rows(case: Case) -> int:
    """How many terms a weight's gradient adds up."""
    weights = case.shape[-case["rank"] :] if "rank" in case.params else case.shape[1:2]
    return math.prod(case.shape) // max(math.prod(weights), 1)


def inputs(case: Case, rng: Generator) -> Inputs:
    """The output has the dtype of x, whatever the weights'. A batch norm is given moments unless it is `training`."""
    name, operands = case.op.name, {"x": tensor(rng, case.kind, case.shape, case.dtype)}
    shape = case.shape[-case["rank"] :] if "rank" in case.params else case.shape[1:2]
    if name == "batch_norm" and not case["training"]:
        operands |= {
            "mean": operand(case, rng, "mean", shape),
            "variance": operand(case, rng, "variance", shape, "positive"),
        }
    if case["affine"]:
        operands["w"] = operand(case, rng, "w", shape, "positive")
        operands |= {"b": operand(case, rng, "b", shape)} if name != "rms_norm" else {}
    order = [one for one in case.op.operands if one in operands]
    return Inputs({one: operands[one] for one in order}, constant=["mean", "variance"])


def requires(case: Case) -> Requirements:
    yield (
        len(case.shape) >= case.get("rank", 2) > 0 and all(case.shape[1:]),
        "enough axes, and none empty but the first",
    )
    yield case["eps"] > 0, "a positive eps"
    if "groups" in case.params:
        yield from has_groups(case)
    if "training" in case.params:
        yield math.prod(case.shape) > case.shape[1], "two values in a channel"
        yield case["affine"] or case["training"], "weights, or training"
    yield len(case.shape) > case.get("rank", 0) or case.shape[0] > 0, "something to normalize"


def _averaged(case: Case) -> int:
    """How many values each mean and variance is taken over."""
    if "rank" in case.params:
        return math.prod(case.shape[-case["rank"] :])
    if "groups" in case.params:
        return math.prod(case.shape[1:]) // int(case["groups"])
    return math.prod(case.shape) // case.shape[1]


def _implied(params: Mapping[str, Any], **operands: Array) -> dict[str, Any]:
    found: dict[str, Any] = {"affine": "w" in operands}
    if "rank" in params and (weights := operands.get("w", operands.get("b"))) is not None:
        found["rank"] = weights.ndim
    if "training" in params:
        found["training"] = "mean" not in operands
    return found


def _norm(
    name: str,
    summary: str,
    params: Mapping[str, Param],
    axes: Callable[[Case], Sequence[Axis]],
    sizes: Sequence[Template],
    options: Sequence[Mapping[str, object]],
    long: Sequence[Template],
    huge: Sequence[Template],
    more: Sequence[Grid] = (),
    **fields: Any,
) -> Op:
    weights = ["w"] if name == "rms_norm" else ["w", "b"]

    def grids() -> Iterator[Grid]:
        ways = [{"affine": False}, {"eps": 0.1}, *options]
        yield from usual("4x6x5x32", FLOATS, _KINDS, sizes=sizes, options=ways, gradients=["normal", "offset", "large"])
        yield from more
        yield grid("standard", "no weights", kind=_KINDS, shape="4x6x5x32", affine=False, dtype=FLOATS[:3])
        yield long_sums(["2x2x4097"], ["normal", "offset", "large"])
        mixed = {f"{one}.dtype": "float32" for one in weights}
        yield grid(
            "standard",
            "float32 weights",
            kind="normal",
            shape="4x6x5x32",
            dtype=FLOATS[1:3],
            weights=mixed,
            mode=BOTH_WAYS,
        )
        yield grid("standard", "a long sum", kind=["normal", "offset"], shape="1x2x1048577", dtype="float32")
        yield from launches(long, huge)

    all_params = {"eps": Param(1e-5), "affine": Param(True, in_operands=True), **params}
    moments = ["mean", "variance"] if "training" in params else []
    return tensor_op(
        name,
        summary,
        grids,
        axes=axes,
        requires=requires,
        params=all_params,
        inputs=inputs,
        storage=lambda case: case.dtype,
        kinds=_KINDS,
        operands=["x", *weights, *moments],
        traits={"along": Trait(_averaged), "rows": Trait(_rows), "width": Trait(lambda case: case.shape[-1])},
        implied=_implied,
        **fields,
    )


def _layer_norm(name: str, summary: str, *more: Grid, **fields: Any) -> Op:
    return _norm(
        name,
        summary,
        {"rank": Param(1)},
        lambda case: [_BATCH] if len(case.shape) > case["rank"] else [],
        ["0x8", *widths("3x{n}", [1, 7, 33, 128, 1025]), "130x768"],
        [{"rank": 3}],
        ["{n}x4", "{n}x5"],
        ["{n}x1024", "{n}x1023"],
        [*more, *short_beside_huge(None, "{n}x4", outputs=4)],
        variants=["torch+fixes"],
        **fields,
    )


def _weight_inputs(case: Case, rng: Generator) -> Inputs:
    shape = [size if at == case["axis"] % len(case.shape) else 1 for at, size in enumerate(case.shape)]
    return Inputs(
        {"x": tensor(rng, case.kind, case.shape, case.dtype), "w": operand(case, rng, "w", shape, "positive")}
    )


def _weight_requires(case: Case) -> Requirements:
    yield from has_axis(case)
    yield all(case.shape) and math.prod(case.shape) >= 8 * case.shape[case["axis"]], "eight values in each slice"


def _weight_grids() -> Iterator[Grid]:
    sizes = widths("3x{n}", [8, 33, 129, 1025])
    yield from usual("4x6x5x32", FLOATS, _KINDS, sizes=sizes, options=[{"axis": 1}, {"axis": 3}])
    yield long_sums(["2x4097"], ["normal", "large"])
    yield from launches(["{n}x8", {"shape": "8x{n}", "axis": "1"}], ["{n}x1024"])


_IMAGES = ["3x4", "2x2x33", "3x8x7x9", "2x64x8x16", "1x4x3x5x7"]
OPS = [
    _layer_norm(
        "layer_norm",
        "(x − mean) / √(variance + eps) w + b, over the last axes",
        grid("smoke", "the only form that JAX has", kind="normal", shape="4x6x5x32", affine=False, dtype="float32"),
        hard_points=[{"kind": "ties"}, {"x.fill": "0.0"}],
    ),
    _layer_norm("rms_norm", "x / √(mean x² + eps) w, over the last axes", hard_points=[{"x.fill": "0.0"}]),
    _norm(
        "group_norm",
        "a layer norm over each of the `groups` of channels",
        {"groups": Param(2)},
        lambda case: [_BATCH],
        ["0x4x3", *_IMAGES],
        [{"groups": 1}, {"groups": 6}],
        ["{n}x4x2"],
        ["{n}x16x64x64", {"shape": "{n}x16x64x64", "layout": "channels-last"}],
        hard_points=[{"kind": "ties"}],
    ),
    _norm(
        "batch_norm",
        "each channel normalized by its own moments, or by given ones",
        {"training": Param(True, in_operands=True)},
        lambda case: [_CHANNELS] if case["training"] else [_CHANNELS, _BATCH],
        [*_IMAGES, "65537x2x2"],
        [{"training": False}, {"training": False, "shape": "33x7"}],
        ["4x{n}x2", {"shape": "{n}x2x2", "training": "false"}],
        [
            "16x{n}x64x64",
            {"shape": "16x{n}x64x64", "layout": "channels-last"},
            {"shape": "{n}x16x64x64", "training": "false"},
        ],
        list(short_beside_huge("4x{n}", None, outputs=4)),
        hard_points=[{"kind": "ties"}],
    ),
    tensor_op(
        "weight_norm",
        "each slice along `axis`, scaled to the norm w",
        _weight_grids,
        axes=lambda case: [Axis("channels", case["axis"], {"x": case["axis"], "w": case["axis"]}, case["axis"])],
        requires=_weight_requires,
        params={"axis": Param(0)},
        inputs=_weight_inputs,
        kinds=_KINDS,
        operands=["x", "w"],
    ),
]
