"""Ops and their cases."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from conformance.case.grid import Grid, Point
from conformance.case.params import (
    COMMON_PARAMS,
    OperandFacts,
    OperandKey,
    Param,
    Shape,
    Value,
    operand_facts,
    read_shape,
    spell,
    whole_numbers,
)
from conformance.case.wrapping import Earlier, Wrapping
from conformance.dtypes import ALL_DTYPES, DTYPES, INEXACT, LOW_BIT, Array
from conformance.errors import UsageError, unknown
from conformance.worker.framework import Variant
from conformance.worker.messages import FAR_LAYOUTS

if TYPE_CHECKING:
    from numpy.random import Generator

    from conformance.checks.problem import Padding, Reference

#: What every case has, and so no parameter or trait may be called.
RESERVED = ("id", "op", "kind", "shape", "dtype")
#: The kinds that plant NaN or Inf among the values, in any op that has them.
SPECIAL_KINDS = ("special", "nan", "inf")
#: A case is oversized, and run by tiling, if an independent axis is at least this long...
_TILED_FROM = 4096
#: ...or a quarter of it, in an input of so many elements that its reference would take gigabytes.
_TOO_MANY_ELEMENTS = 1 << 25
_WORD = re.compile(r"[a-z0-9][a-z0-9_.+-]*")


@dataclass(frozen=True)
class Trait:
    """A fact derived from a case, for use in conditions: a number, or one of `choices`."""

    compute: Callable[[Case], Value]
    choices: Sequence[str] = ()


@dataclass(frozen=True)
class Axis:
    """An axis along which a periodic input gives a periodic output, so that it can be made very long by tiling.

    `size` is where the case states the axis's length: an index into its shape, or the name of a parameter.
    `operands` gives the axis's position in each operand that has it, and `output` its position in every output.
    `ratio` is (input steps, output steps); `edges` is set where the two ends of the output differ from the middle.
    `looped` is set where libraries make a launch for each step, so that even a short run along it is dear.

    With no `output` the axis is reduced. The reference then gets `times`: how often each of the small problem's steps
    occurs in the long one.

    `places` is for operands whose values are places along the axis, such as a table of pages. It has a function that
    gives the long problem's operand from the small one's, the period and the number of tiles.

    Only a case's longest axis is tiled, unless several are `together`: then all those are, however short. That takes
    real outputs that are judged element by element. `indexed_by` names the operands whose values are places along the
    axis. It then needs `edges`, since they name places near its two ends only.
    """

    name: str
    size: int | str
    operands: Mapping[str, int]
    output: int | None
    ratio: tuple[int, int] = (1, 1)
    edges: bool = False
    looped: bool = False
    places: Mapping[str, Callable[[Array, int, int], Array]] = field(default_factory=dict)
    together: bool = False
    indexed_by: Sequence[str] = ()

    def length(self, case: Case) -> int:
        return case.shape[self.size] if isinstance(self.size, int) else int(case[self.size])

    def resized(self, case: Case, length: int) -> Case:
        shape, params = case.shape, dict(case.params)
        for name, at in self.operands.items():
            if case.operand(name).shape is not None:
                params[str(OperandKey(name, "shape"))] = spell(_with(case.shape_of(name), at, length))
        if isinstance(self.size, str):
            return replace(case, params={**params, self.size: length})
        return replace(case, shape=_with(shape, self.size, length), params=params)


def _with(shape: Shape, at: int, length: int) -> Shape:
    return tuple(length if index == at % len(shape) else size for index, size in enumerate(shape))


@dataclass(frozen=True)
class Inputs:
    """What an op is called with. The engine rounds floating-point operands to the case's dtype, or to their `dtypes`.

    `options` are plain values that calls and references get beside the case's parameters. `constant` names
    floating-point operands that derivatives are not taken with respect to. `storage` is the outputs' dtype, if that is
    not the widest of the operands'. `scratch` is how many elements a call may hold that are neither input nor output.
    """

    operands: dict[str, Array]
    options: dict[str, Any] = field(default_factory=dict)
    constant: Sequence[str] = ()
    dtypes: Mapping[str, str] = field(default_factory=dict)
    storage: str = ""
    scratch: int = 0
    #: The case's `autocast`.
    autocast: str = ""
    #: Slots that no real output may depend on. A call finds the `fill` in them, if there is one.
    padding: Padding | None = None
    fill: float | None = None
    #: The operands that a call may change, and those of them that count as its last outputs.
    written: Sequence[str] = ()
    results: Sequence[str] = ()
    #: Whether a backward pass may change the gradients that it is given.
    writes_seeds: bool = False


@dataclass(frozen=True, eq=False)
class Op:
    """One operation. `matrices` says that its first operand is a stack of matrices, to be judged one by one.

    `requires` yields, for a case, each condition that makes it valid and the words for it. `operands` lists their
    names, so that a misspelt one in an id is caught at once. `group` is set to the folder that the op is found in.
    """

    name: str
    summary: str
    kinds: Sequence[str]
    inputs: Callable[[Case, Generator], Inputs]
    grids: Callable[[], Iterable[Grid]]
    params: Mapping[str, Param] = field(default_factory=dict)
    traits: Mapping[str, Trait] = field(default_factory=dict)
    axes: Callable[[Case], Sequence[Axis]] = lambda case: ()
    matrices: bool = True
    dtypes: Sequence[str] = INEXACT
    requires: Callable[[Case], Iterable[tuple[object, str]]] = lambda case: ()
    operands: Sequence[str] = ()
    group: str = "other"
    #: Of how many elements of the shape the host holds one: for a sparse operand, or an output that is only sampled.
    sampled: Callable[[Case], int] = lambda case: 1
    is_square: bool = False
    #: The options that follow from the parameters and the first operand's shape, for a case and for a user's operands.
    options: Callable[[Settings], Mapping[str, Any]] = lambda settings: {}
    #: The outputs' dtype, if that is not the widest of the operands'.
    storage: Callable[[Settings], str] = lambda settings: ""
    #: The parameters that a user's own operands settle. It gets the parameters so far, and then the operands by name.
    implied: Callable[..., Mapping[str, Any]] = lambda params, /, **operands: {}
    #: The kind and the parameters of the cases that a user's values are like, where only the op can tell. It gets the
    #: reference's options, and then the operands by name.
    resembles: Callable[..., Mapping[str, Any]] = lambda options, /, **operands: {}
    #: The opt-in variants that it is for: `tf32` in every framework, or `torch+fixes` in one.
    variants: Sequence[str] = ()
    has_gradient: bool = True
    #: Several of a framework's functions in a row. A compiler fuses them, and so gets its large cases too.
    composite: bool = False
    #: The operands that a call overwrites. Their new values are the reference's last outputs, in this order.
    writes: Sequence[str] = ()
    #: A framework may let the result take the first operand's place.
    in_place: bool = False
    #: Libraries keep a plan for its backward pass, by shape, which a later gradient in another layout may get too.
    keeps_plans: bool = False
    #: Linear or piecewise linear in all its operands together, so that a second derivative is zero.
    linear: bool = False
    #: Smooth points at which a formula for a second derivative is apt to divide by zero, as changes to a plain case.
    hard_points: Sequence[Point] = ()
    #: Where a compiler that fuses it with a neighbour is apt to go wrong, likewise.
    fused_points: Sequence[Point] = ()
    #: The nearest shape that it takes, where a drawn one would seldom do.
    fitted: Callable[[Shape], Shape] = lambda shape: shape
    #: For an op that has no file in `reference/`.
    reference: Reference | None = None

    def takes(self, variant: Variant) -> bool:
        """Whether a target with this variant runs the op."""
        if not variant.selects_ops or self.name in variant.ops:
            return True
        return variant.name in self.variants or f"{variant.framework}+{variant.name}" in self.variants

    @cached_property
    def all_params(self) -> dict[str, Param]:
        return dict(sorted({**COMMON_PARAMS, **self.params}.items()))

    @cached_property
    def defaults(self) -> dict[str, Value]:
        return {name: param.default for name, param in self.all_params.items()}

    def case(self, kind: str, shape: str, dtype: str, **given: Value) -> Case:
        """The case with these values, which may be given as ids spell them."""
        if kind not in self.kinds or not _WORD.fullmatch(kind):
            raise unknown(f"kind for {self.name}", kind, self.kinds)
        if dtype not in self.dtypes:
            raise unknown("dtype" if dtype not in ALL_DTYPES else f"dtype for {self.name}", dtype, self.dtypes)
        sizes, params = read_shape(shape), dict(self.defaults)
        if self.matrices and len(sizes) < 2:
            raise UsageError(f"{shape!r} is not a shape for {self.name}; write it like 9x40x70")
        for name, value in given.items():
            params[name] = self._read(name, spell(value))
        case = Case(self, sizes, dtype, params, kind)
        for holds, words in itertools.chain(self.requires(case), _common_requirements(case)):
            if not holds:
                raise UsageError(f"{self.name} needs {words}")
        return case

    def _read(self, name: str, text: str) -> Value:
        if name in self.all_params:
            return self.all_params[name].read(name, text)
        if not (key := OperandKey.parse(name)):
            raise unknown(f"parameter of {self.name}", name, self.all_params)
        if key.operand not in self.operands and (self.operands or not key.operand.isidentifier()):
            raise unknown(f"operand of {self.name}", key.operand, self.operands)
        if text in LOW_BIT and set(LOW_BIT).isdisjoint(self.dtypes):
            raise unknown(f"dtype for {self.name}", text, DTYPES)
        return key.read(text)


def _common_requirements(case: Case) -> Iterator[tuple[object, str]]:
    op, wrapping = case.op, case.wrapping
    for name in op.writes:
        facts = case.operand(name)
        yield facts.layout != "expanded" and facts.value is None, f"a place for each element of {name}, which it writes"
    if wrapping.grad_layout:
        yield wrapping.derivative.inner.is_gradient, "`derivative:reverse` for `grad_layout`"
    if wrapping.into:
        yield not op.writes, "no `into`, since it writes its operands anyway"
        yield not (wrapping.derivative or wrapping.has_neighbours), "no derivative or neighbour beside `into`"
        yield op.in_place or not wrapping.into.is_an_operand, "a new array for `into`, since it cannot work in place"
    if case.autocast:
        yield case.dtype == "float32", "the dtype float32 for `autocast`"
    if not case.is_one_call:
        yield not case.long_axis, "no second derivative, earlier call, neighbour, `into` or `grad_layout` if oversized"


def op_in(case_id: str) -> str:
    """The name of the op, for an id whose suite may not be at hand."""
    return case_id.partition("/")[0]


@dataclass(frozen=True, eq=False)
class Settings:
    """An op with a value for every parameter. `case["rhs"]` reads one. `shape` and `dtype` are the first operand's."""

    op: Op
    shape: Shape
    dtype: str
    params: Mapping[str, Value]

    def __getitem__(self, name: str) -> Any:
        return self.params[name]

    def get(self, name: str, default: Any = None) -> Any:
        """A parameter that the op may lack."""
        return self.params.get(name, default)

    def per_axis(self, name: str, count: int) -> Shape:
        """A `per_axis` parameter for this many axes. If the id gives several numbers, they come as they are."""
        numbers = whole_numbers(self[name])
        return numbers * count if len(numbers) == 1 else numbers

    @property
    def is_complex(self) -> bool:
        return self.dtype.startswith("complex")

    @property
    def options(self) -> dict[str, Any]:
        """What calls and references get by name."""
        return {"dtype": self.dtype, **self.params, **self.op.options(self)}


@dataclass(frozen=True, eq=False)
class Case(Settings):
    """Settings, and the `kind` of values that the generator draws for them."""

    kind: str

    @cached_property
    def wrapping(self) -> Wrapping:
        return Wrapping.of(self.params)

    @property
    def autocast(self) -> str:
        """The half precision in which the framework may take the steps that it sees fit to, if there is one."""
        return "" if self["autocast"] == "none" else str(self["autocast"])

    @property
    def is_for_compilers(self) -> bool:
        return self.wrapping.is_for_compilers

    @property
    def is_one_call(self) -> bool:
        return self.wrapping.is_one_call

    @property
    def needs_own_process(self) -> bool:
        """Whether the plans that other cases have left could change its result, and its own theirs."""
        wrapping = self.wrapping
        return wrapping.earlier is Earlier.GRAD_LAYOUT or (self.op.keeps_plans and bool(wrapping.grad_layout))

    @cached_property
    def operand_facts(self) -> dict[str, OperandFacts]:
        """For each operand that the id says anything of, as in `b.dtype:int8`."""
        return operand_facts(self.params)

    def operand(self, name: str) -> OperandFacts:
        return self.operand_facts.get(name) or OperandFacts()

    def shape_of(self, operand: str, default: Sequence[int] = ()) -> Shape:
        """The shape that the id gives this operand, if it gives one."""
        facts = self.operand(operand)
        if facts.value is not None:
            return ()
        return tuple(default) if facts.shape is None else facts.shape

    @property
    def operand_shapes(self) -> dict[str, Shape]:
        """Those that the id gives, by operand."""
        return {name: self.shape_of(name) for name, facts in self.operand_facts.items() if facts.shape is not None}

    def dtype_of(self, operand: str, default: str = "") -> str:
        return self.operand(operand).dtype or default or self.dtype

    def but(self, **changes: Value | Shape | None) -> Case:
        """The same case with another `kind`, `shape`, `dtype` or parameter. None restores a default."""
        values = {"kind": self.kind, "shape": self.shape, "dtype": self.dtype, **self.changed, **changes}
        return self.op.case(**{name: spell(value) for name, value in values.items() if value is not None})

    @cached_property
    def long_axis(self) -> Axis | None:
        """The independent axis that is tiled, if there is one. Strides that the id spells out hold at one size only."""
        longest = max(self.op.axes(self), key=lambda axis: axis.length(self), default=None)
        least = _TILED_FROM if math.prod(self.shape) < _TOO_MANY_ELEMENTS else _TILED_FROM // 4
        is_long = longest and (longest.together or longest.length(self) >= least) and all(self.shape)
        if not is_long or any(facts.strides is not None for facts in self.operand_facts.values()):
            return None
        return longest

    @property
    def has_far_view(self) -> bool:
        """Whether a layout spreads an operand over gigabytes."""
        layouts = {self["layout"], *(facts.layout for facts in self.operand_facts.values())}
        return not layouts.isdisjoint(FAR_LAYOUTS)

    @property
    def is_oversized(self) -> bool:
        return self.long_axis is not None or math.prod(self.shape) >= 2**31 or self.has_far_view

    @cached_property
    def changed(self) -> dict[str, Value]:
        """The parameters that are not at their default, by name."""
        defaults = self.op.defaults
        return dict(sorted(pair for pair in self.params.items() if pair[1] != defaults.get(pair[0])))

    @cached_property
    def id(self) -> str:
        named = (f"{name}:{spell(value)}" for name, value in self.changed.items())
        return "/".join((self.op.name, self.kind, spell(self.shape), self.dtype, *named))

    @cached_property
    def facts(self) -> dict[str, Value]:
        """Everything but `id` and `op` that a condition can ask about. Results store it."""
        return {
            "kind": self.kind,
            "shape": spell(self.shape),
            "dtype": self.dtype,
            "group": self.op.group,
            "ndim": len(self.shape),
            "elements": math.prod(self.shape),
            "oversized": self.is_oversized,
            **self.params,
            **{name: trait.compute(self) for name, trait in self.op.traits.items()},
        }
