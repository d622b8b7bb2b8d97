"""A user's function as the reference. It is run in double precision, and again as a kernel might round it."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance.checks.answers import Answer
from conformance.checks.formats import SINGLE, format_of, has_format
from conformance.checks.precision import Precision
from conformance.checks.problem import Problem, Reference
from conformance.checks.tracing import Arithmetic, Traced, coarsest_operand, holds_counts, operand_format
from conformance.dtypes import Array, widen
from conformance.errors import UsageError

#: Takes the operands by name.
ByName = Callable[[Mapping[str, Any]], Any]
_SINGLE, _DOUBLE = {"f": np.float32, "c": np.complex64}, {"f": np.float64, "c": np.complex128}


@dataclass(frozen=True)
class OwnFunction(Reference):
    """`reference` is a `ByName`. It gets copies, and a Python number for an operand that has no dtype."""

    def answer(self, problem: Problem) -> Answer:
        given = {
            name: x.astype(_DOUBLE.get(x.dtype.kind, x.dtype)) if name in problem.dtypes else x.item()
            for name, x in problem.operands.items()
        }
        outputs = _outputs(self.reference, given)
        narrow = [y.dtype.name for y in outputs if has_format(y.dtype.name) and not format_of(y.dtype.name).is_double]
        if narrow and problem.precision.is_double:
            raise UsageError(f"the reference returns {narrow[0]}, which cannot judge {problem.precision.storage}")
        return Answer({name: widen(y) for name, y in zip(output_names(len(outputs)), outputs, strict=True)})

    def as_a_kernel(self, problem: Problem, want: Answer, arithmetic: Arithmetic) -> dict[str, Array] | None:
        """The outputs in this arithmetic. None if the function refuses the moved operands, or gives other shapes.

        It is run in float32 where that will do, so that steps which cannot be traced show their own errors too.
        """
        found = None
        for carriers in [_DOUBLE] if arithmetic.precision.is_double else [_SINGLE, _DOUBLE]:
            found = _tried(problem, want, arithmetic, carriers) or found
            if found and all(_is_as_finite(found[name], right) for name, right in want.outputs.items()):
                break
        return found

    def as_written(self, problem: Problem, want: Answer, precision: Precision) -> dict[str, Array] | None:
        """The outputs with real roundings, where those are known."""
        return self.as_a_kernel(problem, want, Arithmetic(precision)) if precision.is_half else None

    def for_dtypes(self, problem: Problem, came: Sequence[str]) -> Problem:
        """The problem for a kernel whose outputs came in these dtypes."""
        return problem

    @property
    def is_unsure(self) -> bool:
        """Whether the tries have shown that there are other right answers, which they cannot give."""
        return False

    @property
    def overflows(self) -> bool:
        """Whether it does so as it is written, on the operands that it has been given."""
        return False

    @property
    def remark(self) -> str:
        """What it is about the function that may leave little to judge."""
        return ""


def output_names(count: int) -> list[str]:
    return ["y"] if count == 1 else [f"y{at}" for at in range(count)]


def _outputs(function: ByName, given: Mapping[str, Any]) -> list[Array]:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        found = function(given)
    outputs = [np.asarray(y) for y in (found if isinstance(found, tuple | list) else [found])]
    if not outputs or any(y.dtype.kind not in "biufc" for y in outputs):
        raise UsageError(f"the reference returns {type(found).__name__}; return an array, or a tuple of arrays")
    return outputs


def _is_as_finite(found: Array, right: Array) -> bool:
    finite = np.isfinite(found)
    return bool(finite.all() or (finite | ~np.isfinite(right)).all())


def _tried(
    problem: Problem, want: Answer, arithmetic: Arithmetic, carriers: Mapping[str, type]
) -> dict[str, Array] | None:
    """A function that cannot take a subclass of ndarray gets plain arrays, and only its operands are then moved."""
    for is_traced in (True, False):
        given = {name: _operand(problem, name, arithmetic, carriers, is_traced) for name in problem.operands}
        with contextlib.suppress(ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError):
            outputs = _outputs(problem.reference.reference, given)
            if [y.shape for y in outputs] == [y.shape for y in want.outputs.values()]:
                return dict(zip(want.outputs, outputs, strict=True))
    return None


def _operand(problem: Problem, name: str, arithmetic: Arithmetic, carriers: Mapping[str, type], is_traced: bool) -> Any:
    x, kept_in = problem.operands[name], arithmetic.finest
    if name not in problem.dtypes:
        is_exact = x.dtype.kind != "f" or problem.precision.is_double or SINGLE.nearest(x) == x
        return (x if is_exact else arithmetic.rounded(x, SINGLE)).item()
    values = x.astype(carriers.get(x.dtype.kind, x.dtype), copy=False)
    if has_format(problem.dtypes[name]):
        own = operand_format(problem.dtypes[name], coarsest_operand(problem.dtypes.values()), arithmetic.precision)
        kept_in = max(own, kept_in, key=lambda one: one.u)
        if not holds_counts(values, kept_in):
            values = arithmetic.rounded(values, kept_in)
    values = values.copy() if values is x else values
    return Traced.of(values, arithmetic, kept_in) if is_traced else values
