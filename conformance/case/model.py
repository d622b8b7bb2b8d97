"""Ops and their cases."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import NDArray

from conformance.errors import UsageError, unknown

if TYPE_CHECKING:
    from numpy.random import Generator

    from conformance.case.grid import Grid

Array: TypeAlias = NDArray[Any]
Value: TypeAlias = bool | int | float | str

TIERS = ("smoke", "standard", "full")
ITEM_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8, "complex64": 8, "complex128": 16}
LAYOUTS = ("contiguous", "transposed", "strided", "offset", "expanded", "conjugated", "channels-last")
#: A case is oversized, and run by tiling, if an independent axis is at least this long...
_TILED_FROM = 4096
#: ...or a quarter of it, in an input of so many elements that its reference would take gigabytes.
_TOO_MANY_ELEMENTS = 1 << 25

_SHAPE = re.compile(r"[0-9]{1,15}(x[0-9]{1,15}){0,7}")
_WORD = re.compile(r"[a-z0-9][a-z0-9_.+-]*")


def spell(value: Value) -> str:
    """A value as ids and conditions write it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Param:
    """A parameter of an op. Its type is that of its default; a text parameter lists its other values.

    `data_only` says that it changes the operands' values and nothing else, so that no framework recompiles for it.
    """

    default: Value
    others: Sequence[str] = ()
    data_only: bool = False

    @property
    def choices(self) -> tuple[str, ...]:
        """Every spelling that is allowed, or nothing for a number."""
        if isinstance(self.default, bool):
            return ("false", "true")
        return (self.default, *self.others) if isinstance(self.default, str) else ()

    def read(self, name: str, text: str) -> Value:
        if self.choices:
            if text not in self.choices:
                raise unknown(name, text, self.choices)
            return text == "true" if isinstance(self.default, bool) else text
        try:
            number = int(text) if isinstance(self.default, int) else float(text)
        except ValueError:
            number = math.nan
        if not abs(number) < 1e15:
            raise UsageError(f"{name} takes a number such as {spell(self.default)}, not {text!r}")
        return number


#: Parameters that every op has. The engine, not the op, acts on them.
COMMON_PARAMS = {
    "layout": Param(LAYOUTS[0], LAYOUTS[1:]),
    "derivative": Param("none", ("reverse", "forward")),
    "repeat": Param(1, data_only=True),
    "threads": Param(0),
}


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
    """

    name: str
    size: int | str
    operands: Mapping[str, int]
    output: int
    ratio: tuple[int, int] = (1, 1)
    edges: bool = False
    looped: bool = False

    def length(self, case: Case) -> int:
        return case.shape[self.size] if isinstance(self.size, int) else int(case[self.size])

    def resized(self, case: Case, length: int) -> Case:
        if isinstance(self.size, str):
            return replace(case, params={**case.params, self.size: length})
        shape = list(case.shape)
        shape[self.size] = length
        return replace(case, shape=tuple(shape))


@dataclass(frozen=True)
class Inputs:
    """What an op is called with. The engine rounds floating-point operands to the case's dtype.

    `options` are plain values that calls and references get beside the case's parameters. `constant` names
    floating-point operands that derivatives are not taken with respect to.
    """

    operands: dict[str, Array]
    options: dict[str, Any] = field(default_factory=dict)
    constant: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Op:
    """One operation. `matrices` says that its first operand is a stack of matrices, to be judged one by one."""

    name: str
    summary: str
    kinds: Sequence[str]
    inputs: Callable[[Case, Generator], Inputs]
    grids: Callable[[], Iterable[Grid]]
    params: Mapping[str, Param] = field(default_factory=dict)
    traits: Mapping[str, Trait] = field(default_factory=dict)
    axes: Callable[[Case], Sequence[Axis]] = lambda case: ()
    matrices: bool = True

    @cached_property
    def all_params(self) -> dict[str, Param]:
        return dict(sorted({**COMMON_PARAMS, **self.params}.items()))

    @cached_property
    def _defaults(self) -> dict[str, Value]:
        return {name: param.default for name, param in self.all_params.items()}

    def case(self, kind: str, shape: str, dtype: str, **given: Value) -> Case:
        """The case with these values, which may be given as ids spell them."""
        if kind not in self.kinds or not _WORD.fullmatch(kind):
            raise unknown(f"kind for {self.name}", kind, self.kinds)
        if dtype not in ITEM_BYTES:
            raise unknown("dtype", dtype, ITEM_BYTES)
        if not _SHAPE.fullmatch(shape) or (self.matrices and "x" not in shape):
            raise UsageError(f"{shape!r} is not a shape for {self.name}; write it like 9x40x70")
        params = dict(self._defaults)
        for name, value in given.items():
            if name not in params:
                raise unknown(f"parameter of {self.name}", name, params)
            params[name] = self.all_params[name].read(name, spell(value))
        return Case(self, kind, tuple(map(int, shape.split("x"))), dtype, params)


@dataclass(frozen=True, eq=False)
class Case:
    """An op with a value for every parameter. `case["rhs"]` reads one."""

    op: Op
    kind: str
    shape: tuple[int, ...]
    dtype: str
    params: Mapping[str, Value]

    def __getitem__(self, name: str) -> Any:
        return self.params[name]

    @property
    def is_complex(self) -> bool:
        return self.dtype.startswith("complex")

    @property
    def long_axis(self) -> Axis | None:
        """The independent axis that is tiled, if there is one."""
        longest = max(self.op.axes(self), key=lambda axis: axis.length(self), default=None)
        least = _TILED_FROM if math.prod(self.shape) < _TOO_MANY_ELEMENTS else _TILED_FROM // 4
        return longest if longest and longest.length(self) >= least else None

    @cached_property
    def changed(self) -> dict[str, Value]:
        """The parameters that are not at their default."""
        defaults = self.op._defaults
        return {name: value for name, value in self.params.items() if value != defaults[name]}

    @cached_property
    def id(self) -> str:
        named = (f"{name}:{spell(value)}" for name, value in self.changed.items())
        return "/".join((self.op.name, self.kind, "x".join(map(str, self.shape)), self.dtype, *named))

    @cached_property
    def facts(self) -> dict[str, Value]:
        """Everything but `id` and `op` that a condition can ask about. Results store it."""
        return {
            "kind": self.kind,
            "shape": "x".join(map(str, self.shape)),
            "dtype": self.dtype,
            "ndim": len(self.shape),
            "elements": math.prod(self.shape),
            "oversized": self.long_axis is not None,
            **self.params,
            **{name: trait.compute(self) for name, trait in self.op.traits.items()},
        }
