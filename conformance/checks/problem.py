"""What the oracle is given: a problem, which is a reference with its error model, operands and options.

The three refer to each other. docs/adding-an-op.md describes how a module in `reference/` gives a reference.
"""

from __future__ import annotations

import abc
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from types import ModuleType
from typing import Any

import numpy as np

from conformance import dtypes
from conformance.checks.answers import Answer, Uncertain
from conformance.checks.bounded import Bounded
from conformance.checks.judge import Judge
from conformance.checks.precision import Precision
from conformance.checks.scores import Check
from conformance.dtypes import Array
from conformance.errors import SuiteMistake, UsageError

Function = Callable[..., Any]


class Model(abc.ABC):
    """An error model. `models.py` has the five."""

    name: str
    checks: Sequence[Check]
    multilinear: bool = False

    @abc.abstractmethod
    def judge(self, problem: Problem, want: Answer) -> Judge:
        """What does not depend on the outputs that come is worked out here, once."""


@dataclass(frozen=True)
class Reference:
    """Each function names the operands that it wants, and after a `*` the parameters.

    `tangent` also gets the change of each operand `x` as `dx`, and `gradient` the cotangent of each output `y` as `dy`.
    They return `Bounded` values to give a derivative its own terms. Otherwise those are measured, and an op whose
    terms can cancel entirely gives the `largest_term` for a seed of 1, or a dict of them by operand and output.
    For an `elementwise` op, a result names the argument of its worst error.
    `parts` works out what the other functions share, and they get its result under that name.
    `matrices` says that the first operand is a stack of matrices, which are judged one by one, and `reads` gives the
    mask of the entries that it reads, if that is not all. `products` says that the op multiplies arrays, as a GPU may
    in a coarser format. `splits` gives the `Split`s along which a large problem can be judged in chunks.
    """

    reference: Function
    model: Model
    tangent: Function | None = None
    gradient: Function | None = None
    largest_term: Function | None = None
    matrices: bool = False
    nan_must_show: bool | Function = True
    elementwise: bool = False
    parts: Function | None = None
    reads: Function | None = None
    products: bool = False
    splits: Function | None = None

    @property
    def is_by_matrix(self) -> bool:
        """Whether a whole matrix passes or fails, and not each element."""
        return self.matrices and self.model.name == "residual"

    def _arguments(self, *others: Any) -> list[inspect.Parameter]:
        functions = [self.reference, self.parts, *others]
        return [one for f in functions if inspect.isfunction(f) for one in inspect.signature(f).parameters.values()]

    @property
    def option_names(self) -> set[str]:
        """The options that the reference and its checks take."""
        return {one.name for one in self._arguments(*vars(self.model).values()) if one.kind is one.KEYWORD_ONLY}

    def needed_operands(self, names: Sequence[str]) -> set[str]:
        """Those of the op's operands that cannot be left out."""
        return {one.name for one in self._arguments() if one.name in names and one.default is one.empty}

    @staticmethod
    def of_module(module: ModuleType, matrices: bool) -> Reference:
        """What a module in `reference/` says with its functions, `MODEL`, `NAN_MUST_SHOW` and `PRODUCTS`."""
        if hasattr(module, "gain"):
            raise UsageError(f"{module.__file__}: rename `gain` to `largest_term`")
        names = ("tangent", "gradient", "largest_term", "parts", "reads", "splits")
        optional: dict[str, Any] = {name: getattr(module, name, None) for name in names}
        return Reference(
            module.reference,
            module.MODEL,
            matrices=matrices,
            nan_must_show=getattr(module, "NAN_MUST_SHOW", True),
            products=getattr(module, "PRODUCTS", matrices),
            **optional,
        )

    def settled_for(self, problem: Problem) -> Problem:
        """The problem as it is judged. A reference that must first see the operands makes itself anew here."""
        return problem

    def answer(self, problem: Problem) -> Answer:
        found = self._call(self.reference, problem)
        if isinstance(found, Answer):
            return found
        if not isinstance(found, dict | Bounded | np.ndarray | np.generic):
            remedy = "return an array, a dict of arrays by name, or an Answer"
            raise SuiteMistake(self.reference, f"returns {type(found).__name__}; {remedy}")
        return Answer(
            found if isinstance(found, dict) else {"y": found if isinstance(found, Bounded) else np.asarray(found)}
        )

    def derivative(self, function: Function, problem: Problem, seeds: Mapping[str, Array]) -> Uncertain:
        """Apply `tangent` or `gradient`. An array stands for the output `y`, or for the first operand's gradient."""
        found = self._call(function, problem, seeds)
        if isinstance(found, Uncertain):
            return found
        if not isinstance(found, dict):
            found = {"y" if function is self.tangent else next(iter(problem.operands)): found}
        return Uncertain(found, {})

    def _call(self, function: Function, problem: Problem, seeds: Mapping[str, Array] | None = None) -> Any:
        if seeds is not None and function is self.tangent:
            seeds = {**{name: np.zeros_like(operand) for name, operand in problem.wide.items()}, **seeds}
        return problem.call(function, False, **{f"d{name}": seed for name, seed in (seeds or {}).items()})


@dataclass(frozen=True)
class Padding:
    """By operand, the `slots` that may hold anything. The outputs that they feed are not judged.

    The operands that are `drawn` hold arbitrary numbers, and so have no say in what feeds what, as a mask has.
    """

    slots: Mapping[str, Array]
    drawn: Sequence[str] = ()


@dataclass(frozen=True)
class Problem:
    """`operands` hold exactly the values that the target gets, and `dtypes` says as what. A Python number has none.

    `outputs` has the dtypes that the outputs come in, in order, where those are not the ones that `precision` implies.
    """

    reference: Reference
    operands: Mapping[str, Array]
    dtypes: Mapping[str, str]
    precision: Precision
    params: Mapping[str, Any] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    padding: Padding | None = None

    @cached_property
    def wide(self) -> dict[str, Array]:
        """The operands, with the inexact ones in double precision."""
        return {name: dtypes.widen(operand) for name, operand in self.operands.items()}

    @cached_property
    def parts(self) -> Any:
        return self.call(self.reference.parts) if self.reference.parts else None

    def with_operands(self, operands: Mapping[str, Array]) -> Problem:
        return replace(self, operands={**self.operands, **operands})

    def call(self, function: Callable[..., Any], as_given: bool = False, **more: Any) -> Any:
        """Call one of a reference's functions with what it names.

        Keyword-only arguments are the op's parameters. The others are operands, `precision`, `problem` and `more`.
        Operands come in double precision, unless they are wanted `as_given`, for their shapes.
        """
        values = {"precision": self.precision, "problem": self, **more, **(self.operands if as_given else self.wide)}
        given = {}
        for argument in _arguments(function):
            is_param = argument.kind is argument.KEYWORD_ONLY
            source = self.params if is_param else values
            if argument.name == "parts" and self.reference.parts and not is_param:
                given["parts"] = self.parts
            elif argument.name in source:
                given[argument.name] = source[argument.name]
            elif argument.default is argument.empty:
                place = "after" if argument.name in self.params else "before"
                known = argument.name in {*self.params, *values}
                remedy = f"put it {place} the *" if known else f"it can have {', '.join(sorted(source))}"
                raise SuiteMistake(function, f"asks for {argument.name!r}; {remedy}")
        return function(**given)


@cache
def _arguments(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())
