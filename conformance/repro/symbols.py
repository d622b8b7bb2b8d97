"""Stand-ins for arrays that compute as usual, and note each step on a tape.

Running the suite's own code on them leaves only one case's NumPy calls, with no branches, classes or helpers.
"""

from __future__ import annotations

import contextlib
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, Literal

import numpy as np

from conformance.repro.literals import literal

#: What an output's values cannot change.
_FORM = ("shape", "ndim", "size", "dtype", "nbytes", "iscomplexobj", "isrealobj", "result_type")
#: These do nothing if they keep the shape and dtype.
_CONVERSIONS = ("asarray", "astype", "broadcast_to", "real")
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"}
_ARITHMETIC |= {"matmul": "@", "and": "&", "or": "|", "xor": "^"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


class Untraceable(Exception):
    """The code did something that a tape cannot show, such as branching on the outputs."""


@dataclass(eq=False)
class Step:
    """An expression, whose `pieces` are text and earlier steps; or, for a `store`, a statement that changes `value`."""

    value: Any
    pieces: list[str | Step]
    order: int
    kind: Literal["expression", "name", "literal", "draw", "store"] = "expression"
    #: Whether it depends on the framework's outputs, or on the variable of a comprehension.
    varies: bool = False
    local: bool = False
    hint: str = ""
    #: For a name: the module to import, or the file and name of a function that the script must define.
    module: str = ""
    quoted: tuple[Path, str] | None = None
    #: An operand that has this very value.
    same: Step | None = None

    @property
    def operands(self) -> list[Step]:
        return [piece for piece in self.pieces if isinstance(piece, Step)]


@dataclass
class Tape:
    steps: list[Step] = field(default_factory=list)
    paused: bool = False

    def record(self, value: Any, *pieces: str | Step, **fields: Any) -> Symbol:
        step = Step(value, list(pieces), len(self.steps), **fields)
        step.varies |= any(operand.varies for operand in step.operands)
        step.local |= any(operand.local for operand in step.operands)
        if not (step.varies or step.local) and step.kind == "expression":
            step.same = next((operand for operand in step.operands if _identical(operand.value, value)), None)
        self.steps.append(step)
        return Symbol(self, step)

    def step(self, value: Any) -> Step:
        return value._step if isinstance(value, Symbol) else self.record(value, literal(value), kind="literal")._step

    @contextlib.contextmanager
    def pause(self) -> Iterator[None]:
        """Record nothing meanwhile. The hook that names steps is off too, since it slows every call."""
        before, self.paused, hook = self.paused, True, sys.getprofile()
        sys.setprofile(None)
        try:
            yield
        finally:
            self.paused = before
            sys.setprofile(hook)

    def call(self, callee: Sequence[str | Step], function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self.paused:
            return function(*args, **kwargs)
        with self.pause():
            value = function(*concrete(args), **concrete(kwargs))
        name = getattr(function, "__name__", "")
        if name in _FORM:
            return value
        if value is None or "out" in kwargs:
            raise Untraceable(f"{name} works in place")
        pieces = [*callee, "(", *self._listed([*args, *map(_Keyword, kwargs, kwargs.values())]), ")"]
        given = [piece for piece in pieces if isinstance(piece, Step) and piece.kind != "name"]
        if not isinstance(value, np.ndarray) and np.isscalar(value) and not any(_depends(piece) for piece in pieces):
            return value
        if any(isinstance(step.value, np.random.Generator) for step in given):
            return self.record(value, *pieces, kind="draw")
        return self.derive(name, value, *pieces)

    def derive(self, name: str, value: Any, *pieces: str | Step) -> Symbol:
        source = next((piece for piece in pieces if isinstance(piece, Step) and _is_array(piece.value)), None)
        harmless = name in _CONVERSIONS or (name in ("conj", "conjugate") and not np.iscomplexobj(value))
        symbol = self.record(value, *pieces)
        if harmless and source and (source.value.shape, source.value.dtype) == (value.shape, value.dtype):
            symbol._step.same = source
        return symbol

    def spell(self, value: Any) -> list[str | Step]:
        if isinstance(value, Symbol | np.ndarray):
            return [self.step(value)]
        if isinstance(value, _Keyword):
            return [f"{value.name}=", *self.spell(value.value)]
        if isinstance(value, tuple | list):
            return ["(", *self._listed(value), ")"] if isinstance(value, tuple) else ["[", *self._listed(value), "]"]
        if isinstance(value, SimpleNamespace):
            fields = self._listed(list(map(_Keyword, vars(value), vars(value).values())))
            return [self.record(None, "types.SimpleNamespace", kind="name", module="types")._step, "(", *fields, ")"]
        if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
            return ["np.longdouble" if value == np.longdouble else repr(np.dtype(value).name)]
        if value in (bool, int, float, complex):
            return [value.__name__]
        if isinstance(value, int | float | complex | str | range | slice | np.generic) or value in (None, ...):
            return ["..." if value is ... else f"({literal(value)})"]
        raise Untraceable(f"{value!r} has no spelling")

    def _listed(self, values: Sequence[Any]) -> list[str | Step]:
        return [piece for value in values for piece in (*self.spell(value), ",")]

    def subscript(self, key: Any) -> list[str | Step]:
        pieces: list[str | Step] = []
        for part in key if isinstance(key, tuple) and key else [key]:
            if isinstance(part, slice):
                start, stop, stride = ([] if x is None else self.spell(x) for x in (part.start, part.stop, part.step))
                pieces += [*start, ":", *stop, ":", *stride, ","]
            else:
                pieces += [*self.spell(part), ","]
        return ["[", *pieces[:-1], "]"]

    def operate(self, name: str, sign: str, left: Any, right: Any) -> Any:
        value = getattr(operator, f"__{name}__")(concrete(left), concrete(right))
        for mask, other in ((left, right), (right, left)):
            if sign in "&|" and varies(other) and value.dtype == bool and (truth := uniform(mask)) is not None:
                if truth == (sign == "|"):
                    return Symbol(self, self.step(np.asarray(value)))
                if other.shape == value.shape:
                    return other
        return self.record(value, *self.spell(left), sign, *self.spell(right))


@dataclass
class _Keyword:
    name: str
    value: Any


class Symbol:
    """Its own attributes begin with an underscore, since all others are the array's."""

    __array_ufunc__ = None

    def __init__(self, tape: Tape, step: Step) -> None:
        self._tape, self._step = tape, step

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._step.value, name)
        if name in _FORM:
            return value
        if callable(value):
            return partial(self._tape.call, [self._step, f".{name}"], value)
        return self._tape.derive(name, value, self._step, f".{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._tape.call([self._step], self._step.value, *args, **kwargs)

    def __getitem__(self, key: Any) -> Symbol:
        return self._tape.record(self._step.value[concrete(key)], self._step, *self._tape.subscript(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        pieces = [self._step, *self._tape.subscript(key), "=", *self._tape.spell(value)]
        store = self._tape.record(self._step.value, *pieces, kind="store")._step
        if store.local or store.varies != self._step.varies:
            raise Untraceable("an array is filled from the outputs")
        self._step.value[concrete(key)] = concrete(value)

    def __len__(self) -> int:
        return len(self._step.value)

    def __iter__(self) -> Iterator[Symbol]:
        return (self[at] for at in range(len(self)))

    def __abs__(self) -> Any:
        return self._tape.call(["abs"], abs, self)

    def __neg__(self) -> Symbol:
        return self._tape.record(-self._step.value, "-", self._step)

    def __invert__(self) -> Symbol:
        if self._step.pieces[:1] == ["~"]:
            return Symbol(self._tape, self._step.operands[0])
        return self._tape.record(~self._step.value, "~", self._step)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(_settled(self), dtype)


def _settled(symbol: Symbol) -> Any:
    if varies(symbol):
        raise Untraceable("a value is used as a constant, but is not one")
    return symbol._step.value


def _converter(convert: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args: convert(_settled(self), *args)


def _operator(name: str, sign: str, order: int) -> Callable[..., Any]:
    return lambda self, other: self._tape.operate(name, sign, *(self, other)[::order])


for _convert in (bool, int, float, complex, format, operator.index):
    setattr(Symbol, f"__{_convert.__name__}__", _converter(_convert))
for _name, _sign in (_ARITHMETIC | _COMPARISONS).items():
    setattr(Symbol, f"__{_name}__", _operator(_name, _sign, 1))
for _name, _sign in _ARITHMETIC.items():
    setattr(Symbol, f"__r{_name}__", _operator(_name, _sign, -1))


class Library:
    """NumPy, SciPy or a part of them, whose functions are traced."""

    def __init__(self, tape: Tape, module: ModuleType) -> None:
        self._tape, self._module = tape, module

    def __getattr__(self, name: str) -> Any:
        value, module = getattr(self._module, name), self._module.__name__
        if isinstance(value, ModuleType):
            return Library(self._tape, value)
        if not callable(value) or isinstance(value, type) or self._tape.paused:
            return value
        if module.split(".")[0] == "numpy":
            return self._tape.record(value, f"np{module.removeprefix('numpy')}.{name}", kind="name")
        return self._tape.record(value, f"{module}.{name}", kind="name", module=module)


def concrete(value: Any) -> Any:
    if isinstance(value, Symbol):
        return value._step.value
    if isinstance(value, tuple | list):
        return type(value)(map(concrete, value))
    if isinstance(value, Mapping):
        return {name: concrete(item) for name, item in value.items()}
    if isinstance(value, slice):
        return slice(*concrete((value.start, value.stop, value.step)))
    return SimpleNamespace(**concrete(vars(value))) if isinstance(value, SimpleNamespace) else value


def varies(value: Any) -> bool:
    return isinstance(value, Symbol) and (value._step.varies or value._step.local)


def uniform(mask: Any) -> bool | None:
    """The one value of a mask that is the same everywhere, whatever the outputs."""
    values = np.asarray(concrete(mask))
    if varies(mask) or values.dtype != bool or values.any() > values.all():
        return None
    return bool(values.all())


def _depends(piece: str | Step) -> bool:
    return isinstance(piece, Step) and (piece.kind != "name" or piece.varies or piece.local)


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def _identical(a: Any, b: Any) -> bool:
    """In layout too, which a framework may keep."""
    if not (_is_array(a) and _is_array(b)):
        return False
    return (a.shape, a.strides, a.dtype) == (b.shape, b.strides, b.dtype) and a.tobytes() == b.tobytes()
