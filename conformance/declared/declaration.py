"""What an author says of a kernel, checked and read."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from conformance.checks.formats import TF32
from conformance.declared.axes import Allowed, Axes, Form
from conformance.dtypes import INEXACT
from conformance.errors import UsageError, unknown

Function = Callable[..., Any]
#: Gives the positional and the named arguments for a list of operands.
Arranging = Callable[[Sequence[Any]], tuple[tuple[Any, ...], dict[str, Any]]]
USUAL_DTYPES = ("float32", "bfloat16", "float16")
#: In `writes`, the gradients that the backward pass is given.
INCOMING = "grad"


@dataclass(frozen=True)
class Declaration:
    """docs/your-code.md describes the fields."""

    reference: Function
    shapes: Mapping[str, str]
    dtypes: Sequence[Any] = USUAL_DTYPES
    axes: Mapping[str, Allowed] = field(default_factory=dict)
    build: Mapping[str, Function] = field(default_factory=dict)
    padding: Mapping[str, Function] = field(default_factory=dict)
    args: Mapping[str, Any] = field(default_factory=dict)
    writes: Collection[str] = ()
    constant: Collection[str] = ()
    gradients: bool = True
    precision: str = ""

    def __post_init__(self) -> None:
        if not callable(self.reference):
            raise UsageError(f"the reference is a function or a module, not {type(self.reference).__name__}")
        if not isinstance(self.shapes, Mapping) or not self.shapes:
            raise UsageError('give each operand\'s axes, as in shapes={"x": "rows width", "w": "width"}')
        for name in self.shapes:
            if not (isinstance(name, str) and name.isidentifier()):
                raise UsageError(f"`shapes` has {name!r}; name each operand as the kernel does")
        if len(self.operands) < len(self.shapes):
            raise UsageError("two operands' names differ only in case; rename one")
        for name in ("dtypes", "writes", "constant"):
            if not isinstance(value := getattr(self, name), list | tuple | set):
                object.__setattr__(self, name, [value])
        for name in ("axes", "build", "padding", "args"):
            if not isinstance(getattr(self, name), Mapping):
                raise UsageError(f"`{name}` takes a dict by name, not {type(getattr(self, name)).__name__}")
        self._check_names()
        if self.precision not in ("", TF32.name):
            raise unknown("precision", self.precision, [TF32.name])
        if not self.dtype_names:
            raise UsageError("`dtypes` is empty")

    def _check_names(self) -> None:
        outputs = [name for name in self.constant if name[:1] == "y" and name[1:].isdigit()]
        for what, names, others in (
            ("build", self.build, []),
            ("padding", self.padding, []),
            ("writes", self.writes, [INCOMING]),
            ("constant", self.constant, outputs),
        ):
            for name in set(names).difference(self.shapes, others):
                raise unknown(f"operand in `{what}`,", str(name), [*self.shapes, *others])
        for name in self.args.keys() & self.shapes.keys():
            raise UsageError(f"{name} is both in `shapes` and in `args`")
        drawn = [name for name in self.shapes if name not in self.build]
        known = ["rng", "dtype", *self.named_axes.names, *drawn]
        for name, function in self.build.items():
            _check_wishes(f"build[{name!r}]", function, known)
            known.append(name)
        for name, function in self.padding.items():
            _check_wishes(f"padding[{name!r}]", function, known)

    @cached_property
    def forms(self) -> dict[str, Form]:
        return {name: Form.parse(name, text) for name, text in self.shapes.items()}

    @cached_property
    def named_axes(self) -> Axes:
        return Axes(self.forms, self.axes)

    @cached_property
    def operands(self) -> dict[str, str]:
        """The author's name for each operand, by its name in ids, which are in lower case."""
        return {name.lower(): name for name in self.shapes}

    @cached_property
    def dtype_names(self) -> list[str]:
        """A dtype may be given as its framework has it."""
        words = [getattr(one, "name", None) or getattr(one, "__name__", None) or str(one) for one in self.dtypes]
        names = [word.removeprefix("torch.") for word in words]
        for name in set(names).difference(INEXACT):
            raise unknown("dtype", name, INEXACT)
        return list(dict.fromkeys(names))

    def arranged_for(self, function: Function, role: str, may_rename: bool = False) -> Arranging:
        """Operands go to the function by name if it has their names, and else in order.

        Raises `UsageError` if it does not take them, or `args`.
        """

        def in_order(operands: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
            return tuple(operands), dict(self.args)

        def by_name(operands: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
            return (), {**dict(zip(self.shapes, operands, strict=True)), **self.args}

        try:
            signature = inspect.signature(_forward(function))
        except (TypeError, ValueError):
            return in_order
        parameters = signature.parameters.values()
        names = [one.name for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
        missing = [name for name in self.shapes if name not in names]
        has_no_names = any(one.kind in (one.VAR_POSITIONAL, one.POSITIONAL_ONLY) for one in parameters)
        if missing and not (has_no_names or may_rename):
            raise UsageError(f"`shapes` has {missing[0]!r}, which the {role} does not take; it takes {signature}")
        arranging = in_order if missing else by_name
        try:
            ordered, named = arranging(list(self.shapes))
            signature.bind(*ordered, **named)
        except TypeError as error:
            raise UsageError(f"the {role} takes {signature}, which `shapes` and `args` do not fit: {error}") from None
        return arranging

    def called(self, function: Function, role: str, may_rename: bool = False) -> Callable[[Sequence[Any]], Any]:
        """The function, as one of the list of operands."""
        arranging = self.arranged_for(function, role, may_rename)

        def call(operands: Sequence[Any]) -> Any:
            ordered, named = arranging(operands)
            return function(*ordered, **named)

        return call


def _forward(function: Function) -> Function:
    """What has a module's signature, be it compiled or not."""
    module = getattr(function, "_orig_mod", function)
    return module if isinstance(module, type) else getattr(module, "forward", module)


def wishes_of(function: Function) -> list[str]:
    """The names that a function in `build` or `padding` asks for."""
    parameters = inspect.signature(function).parameters.values()
    return [one.name for one in parameters if one.default is one.empty and "VAR" not in one.kind.name]


def _check_wishes(place: str, function: object, known: Iterable[str]) -> None:
    if not callable(function):
        raise UsageError(f"{place} is {type(function).__name__}; give a function, as in `lambda rng, rows: ...`")
    for name in set(wishes_of(function)).difference(known):
        raise UsageError(f"{place} asks for {name!r}; it can have {', '.join(known)}")
