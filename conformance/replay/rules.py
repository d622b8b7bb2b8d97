"""Where a kernel may round, given where its reference does. The rules are the same for each framework."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from conformance.checks.formats import SINGLE, Format, format_of
from conformance.checks.tracing import Arithmetic
from conformance.dtypes import Array
from conformance.errors import UsageError


class NeedsNumPy(Exception):
    """The function took an operand out of its framework, so its steps cannot be recorded."""


def failure_of(name: str, error: Exception) -> UsageError:
    """For a reference that raised this, and that does not run on NumPy's arrays either."""
    if isinstance(error, UsageError):
        return error
    if isinstance(error, NeedsNumPy):
        return UsageError(f"the reference {name} mixes NumPy with its framework's functions; write it in one of them")
    return UsageError(f"the reference {name} fails on these arguments: {type(error).__name__}: {error}")


def coarsest(*formats: Format) -> Format:
    return max(formats, key=lambda one: one.u)


@dataclass(frozen=True)
class Moves:
    """The relative size of each kind of random move. `operands` is the coarsest format that an operand is stored in."""

    arithmetic: Arithmetic
    operands: Format

    def of(self, kept_in: Format) -> float:
        return self.arithmetic.precision.unit_of(kept_in) * self.arithmetic.boost

    def registers(self, result: Format) -> Format:
        """The format in which a step with such a result reads its arguments and does its arithmetic."""
        precision = self.arithmetic.precision
        own = SINGLE if result.is_narrow else result
        return coarsest(own, precision.step_format)

    def kept_in(self, result: Format) -> Format:
        return coarsest(result, self.registers(result))

    def factor_format(self, own: Format | None, is_computed: bool, allowed: Format | None) -> Format | None:
        """The format that a product's factor may be rounded to, if that is coarser than its `own`.

        Matrix units take their factors in the operands' format, so one that was computed may be rounded to that.
        `allowed` is a format that the framework's settings let the step cut its factors to.
        """
        formats = [self.operands] if is_computed else []
        formats += [allowed] if allowed else []
        formats += [format_of(weaker)] if (weaker := self.arithmetic.precision.factors) else []
        return coarsest(*formats) if own and formats and coarsest(*formats).u > own.u else None

    def moved(self, values: Array, unit: float, kept_in: Format) -> Array:
        """A subnormal number that may be lost moves by about its own size."""
        moved = self.arithmetic.moved(values, unit / self.arithmetic.boost, kept_in)
        if kept_in.may_flush and (is_subnormal := (abs(values) < kept_in.tiny) & (values != 0)).any():
            return np.where(is_subnormal, self.arithmetic.moved(values, 1 / self.arithmetic.boost), moved)
        return moved

    def of_adding(self, count: float, running_sum: Format | None) -> float:
        """For a sum of so many terms. The reference may keep its `running_sum` in a coarser format than kernels do."""
        own = self.of(running_sum) * math.sqrt(count) / 2 if running_sum and running_sum.is_narrow else 0
        return max(self.arithmetic.of_adding(count) * self.arithmetic.boost, own)
