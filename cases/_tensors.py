"""What the ops that are not on matrices share: traits and inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from numpy.random import Generator

from conformance import Array, Axis, Case, Grid, Inputs, Op, Param, Trait
from conformance.dtypes import LOW_BIT, REALS
from conformance.inputs.tensors import KINDS, tensor

from ._alignment import ALIGNED

#: The names of axes in conditions, as they are in an image.
_NAMES = ("batch", "channels", "depth", "height", "width")
_OF_ANY_DTYPE = (*KINDS, "ties", "extremes", "ignored-parts", "huge", "tiny")
AXIS = {"axis": Param(1)}
Requirements = Iterator[tuple[object, str]]


def axis_name(case: Case, at: int) -> str:
    return _NAMES[at if at < 2 else max(at + 5 - len(case.shape), 2)]


_TRAITS = {
    **ALIGNED,
    "batch": Trait(lambda case: (*case.shape, 1)[0]),
    "length": Trait(lambda case: max(case.shape, default=1)),
    "longest": Trait(lambda case: axis_name(case, case.shape.index(max(case.shape)) if case.shape else 0), _NAMES),
}


def reduced_count(case: Case) -> int:
    """The elements along `axis`, which may be several."""
    return math.prod(case.shape[axis] for axis in case.per_axis("axis", 1))


def one_tensor(case: Case, rng: Generator) -> Inputs:
    along = case.per_axis("axis", 1)[-1:] if "axis" in case.params else ()
    return Inputs({"x": tensor(rng, case.kind, case.shape, case.dtype, *along)})


def operand(case: Case, rng: Generator, name: str, shape: Sequence[int], kind: str = "normal") -> Array:
    """A further operand, in the shape and dtype that the id gives it, if it does."""
    return tensor(rng, kind, case.shape_of(name, shape), case.dtype_of(name))


def tensor_op(
    name: str,
    summary: str,
    grids: Callable[[], Iterable[Grid]],
    *,
    axes: Callable[[Case], Sequence[Axis]] = lambda case: (),
    requires: Callable[[Case], Requirements] = lambda case: iter(()),
    params: Mapping[str, Param] | None = None,
    inputs: Callable[[Case, Generator], Inputs] = one_tensor,
    kinds: Sequence[str] = KINDS,
    dtypes: Sequence[str] = REALS,
    operands: Sequence[str] = ("x",),
    traits: Mapping[str, Trait] | None = None,
    **fields: Any,
) -> Op:
    """An op with the usual traits. `fields` are any others of `Op`."""

    def all_requirements(case: Case) -> Requirements:
        yield case.dtype in (*REALS, *LOW_BIT) or case.kind in _OF_ANY_DTYPE, f"real numbers for the kind {case.kind}"
        yield from requires(case)

    along = {"along": Trait(reduced_count)} if params and "axis" in params else {}
    return Op(
        name,
        summary,
        kinds,
        inputs,
        grids,
        params=params or {},
        traits={**_TRAITS, **along, **(traits or {})},
        axes=axes,
        matrices=False,
        dtypes=dtypes,
        requires=all_requirements,
        operands=operands,
        **fields,
    )


def has_groups(case: Case) -> Requirements:
    """For a group norm."""
    yield case["groups"] > 0 and case.shape[1] % case["groups"] == 0, "channels that the groups divide"
    yield math.prod(case.shape[1:]) > case["groups"], "two values in a group"


def has_axis(case: Case) -> Requirements:
    rank, axes = len(case.shape), case.per_axis("axis", 1)
    yield all(-rank <= axis < rank for axis in axes), f"an axis that the shape has, and {case['axis']} is not one"
    yield len({axis % rank for axis in axes}) == len(axes), "each axis once"


def other_axes(case: Case) -> list[Axis]:
    """For an op along `axis`, which stays in the output unless `keepdims` is false."""
    along = [axis % len(case.shape) for axis in case.per_axis("axis", 1)]
    dropped = [] if case.get("keepdims", True) else along
    free = (at for at in range(len(case.shape)) if at not in along)
    return [Axis(axis_name(case, at), at, {"x": at}, at - sum(axis < at for axis in dropped)) for at in free]
