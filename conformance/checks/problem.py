"""What the oracle is given: an op's reference, operands, parameters and a precision."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from conformance import dtypes
from conformance.dtypes import Array
from conformance.errors import SuiteMistake

if TYPE_CHECKING:
    from conformance.checks.reference import Reference


class Named(SimpleNamespace):
    """Values by name: `got.x`."""


class Answer(Named):
    """The right outputs, in the order that calls return them, and any working values that the checks need.

    Two masks mark what has no right answer: matrices of the batch, or for other ops entries along the outputs' leading
    axes. Where `may_signal` is set, an exception or a non-finite output is accepted as well as a result that passes
    the checks. Where `must_signal` is set, only they are. `output_dtypes` names outputs of another precision.
    """

    def __init__(
        self,
        outputs: dict[str, Array],
        may_signal: ArrayLike = False,
        must_signal: ArrayLike = False,
        output_dtypes: Mapping[str, str] | None = None,
        **working: Any,
    ) -> None:
        super().__init__(**outputs, **working)
        self.outputs = {name: np.asarray(value) for name, value in outputs.items()}
        self.must_signal = np.asarray(must_signal)
        self.may_signal = np.asarray(may_signal) | self.must_signal
        self.output_dtypes = dict(output_dtypes or {})


@dataclass(frozen=True)
class Precision:
    """The dtypes in which a kernel stores its results and adds them up. Half precision is added in float32."""

    storage: str
    accumulation: str

    @classmethod
    def of(cls, operand_dtypes: Iterable[str]) -> Precision:
        """For operands of these dtypes. Whole numbers alone give results in float32."""
        storage = dtypes.promoted([dtype for dtype in operand_dtypes if dtype in dtypes.INEXACT] or ["float32"])
        return cls(storage, "float32" if storage in dtypes.HALVES else storage)

    @property
    def is_half(self) -> bool:
        return self.storage in dtypes.HALVES

    @cached_property
    def eps(self) -> float:
        """The spacing of stored numbers at 1."""
        return dtypes.epsilon(self.storage)

    @property
    def u(self) -> float:
        """The most that storing a number changes it, relative to its size."""
        return self.eps / 2

    @property
    def u_accumulate(self) -> float:
        return dtypes.epsilon(self.accumulation) / 2

    @property
    def tiny(self) -> float:
        """The smallest normal number."""
        return dtypes.smallest_normal(self.storage)

    @property
    def least(self) -> float:
        """Half the gap between subnormal numbers, or all of it for float64, whose half is too small to store."""
        return max(self.u * self.tiny, math.ulp(0))

    @property
    def largest(self) -> float:
        return dtypes.largest_finite(self.storage)


@dataclass(frozen=True)
class TensorFloat32(Precision):
    """Float32 whose factors keep 11 bits. They may be cut and not rounded, so `u` is their whole spacing."""

    @property
    def is_half(self) -> bool:
        return True

    @cached_property
    def eps(self) -> float:
        return 2.0**-9


@dataclass(frozen=True)
class Problem:
    """`operands` hold exactly the values that the target gets, and `dtypes` says as what."""

    reference: Reference
    operands: Mapping[str, Array]
    dtypes: Mapping[str, str]
    precision: Precision
    params: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def wide(self) -> dict[str, Array]:
        """The operands, with the inexact ones in double precision."""
        return {name: dtypes.widen(operand) for name, operand in self.operands.items()}

    @cached_property
    def parts(self) -> Any:
        return self.call(self.reference.parts) if self.reference.parts else None

    def with_operands(self, operands: Mapping[str, Array]) -> Problem:
        return replace(self, operands={**self.operands, **operands})

    def call(self, function: Callable[..., Any], **more: Any) -> Any:
        """Call one of a reference's functions with what it names.

        Keyword-only arguments are the op's parameters. The others are operands, `precision`, and `more`.
        """
        values = {"precision": self.precision, **more, **self.wide}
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
