"""Arithmetic that carries an error bound, so that a composite formula inherits its bound from its steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from conformance.checks.precision import Precision
from conformance.checks.terms import Terms, root_of_squares
from conformance.dtypes import Array

Axes = int | Sequence[int] | None


@dataclass(frozen=True)
class Bounded:
    """Right values, each with the unit of the error that a sound kernel makes in working it out.

    Each step adds a rounding of the kernel's arithmetic, and `stored` one to its storage format. Roundings are taken
    as independent, so their squares add. An array beside a `Bounded` is exact.
    """

    value: Array
    error: Any
    precision: Precision
    #: The fewest elements of any stored value behind this one. Each such rounding is shared by all that it feeds.
    groups: float = math.inf

    # An array then leaves `array * bounded` to this class.
    __array_ufunc__ = None

    @staticmethod
    def exact(value: Any, precision: Precision) -> Bounded:
        return Bounded(np.asarray(value), 0.0, precision)

    @staticmethod
    def of_terms(value: Array, terms: Terms, precision: Precision) -> Bounded:
        """A sum of these terms."""
        groups = 1 if terms.shares_a_factor else terms.groups
        return Bounded(np.asarray(value), terms.error(abs(value), precision), precision, groups)

    @cached_property
    def size(self) -> Array:
        return np.asarray(abs(self.value))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def is_exact(self) -> bool:
        return isinstance(self.error, float) and self.error == 0

    def widened(self, error: Any) -> Bounded:
        """With one more independent error."""
        return replace(self, error=error if self.is_exact else self._together(self.error, error))

    def stored(self) -> Bounded:
        """For a value that a kernel may keep in its storage format, such as one that the backward pass reads."""
        rounding = self.precision.u * self.size + np.minimum(self.size, self.precision.underflow)
        return replace(self._rounded_by(rounding), groups=min(self.groups, max(self.value.size, 1)))

    def sharing(self, factors: Array) -> Bounded:
        """For elements that each share the rounding of one of these. Those that are stored alike count once."""
        distinct = np.unique(self.precision.format.nearest(factors)).size
        return replace(self, groups=min(self.groups, max(distinct, 1)))

    def rounded(self) -> Bounded:
        """For an exact value that a kernel may scale or shift before it is used."""
        return self._rounded_by(self.precision.unit_of_steps * self.size)

    def _rounded_by(self, error: Array) -> Bounded:
        """An infinity is kept exactly."""
        return self.widened(error if np.isfinite(error).all() else np.where(np.isfinite(error), error, 0))

    def moved(self, rearrange: Callable[[Array], Array]) -> Bounded:
        """Through a function that only copies elements."""
        error = self.error if self.is_exact else rearrange(np.broadcast_to(self.error, self.shape))
        return replace(self, value=np.asarray(rearrange(self.value)), error=error)

    def reshape(self, shape: Sequence[int]) -> Bounded:
        return self.moved(lambda array: array.reshape(shape))

    def where(self, kept: Array, otherwise: float = 0) -> Bounded:
        """The other elements are replaced by an exact number."""
        return replace(self, value=np.where(kept, self.value, otherwise), error=np.where(kept, self.error, 0))

    def conj(self) -> Bounded:
        return replace(self, value=self.value.conj())

    @property
    def real(self) -> Bounded:
        return replace(self, value=self.value.real)

    def _together(self, *errors: Any) -> Any:
        if self.precision.is_double:  # Its squares may leave the range.
            return np.hypot(errors[0], self._together(*errors[1:])) if errors[1:] else errors[0]
        return np.sqrt(sum((error * error for error in errors[1:]), errors[0] * errors[0]))

    def _step(self, value: Array, errors: Sequence[Any], *others: Bounded) -> Bounded:
        """The result of one step. An infinity that comes of infinite operands is exact."""
        value = np.asarray(value)
        error = self._together(self.precision.unit_of_steps * abs(value), *errors)
        if not np.isfinite(error).all():
            error = np.where(np.isfinite(value), error, 0)
        return Bounded(value, error, self.precision, min(one.groups for one in (self, *others)))

    def _like(self, other: Any) -> Bounded:
        return other if isinstance(other, Bounded) else Bounded.exact(other, self.precision)

    def __neg__(self) -> Bounded:
        return replace(self, value=np.asarray(-self.value))

    def __add__(self, other: Any) -> Bounded:
        other = self._like(other)
        return self._step(self.value + other.value, [one.error for one in (self, other) if not one.is_exact], other)

    def __sub__(self, other: Any) -> Bounded:
        return self + -self._like(other)

    def __rsub__(self, other: Any) -> Bounded:
        return -self + self._like(other)

    def __mul__(self, other: Any) -> Bounded:
        other = self._like(other)
        errors = [one.error * rest.size for one, rest in ((self, other), (other, self)) if not one.is_exact]
        return self._step(self.value * other.value, errors, other)

    def __truediv__(self, other: Any) -> Bounded:
        other = self._like(other)
        value = self.value / other.value
        errors = [] if self.is_exact else [self.error / other.size]
        if not other.is_exact:
            errors.append(abs(value) * (other.error / other.size))
        return self._step(value, errors, other)

    def __rtruediv__(self, other: Any) -> Bounded:
        return self._like(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def exp(self) -> Bounded:
        """A large error of the exponent can raise even a result that underflows, so it is not taken to first order."""
        value, limit = np.exp(self.value), self.precision.limit
        error, is_large = abs(value) * self.error, self.error >= 1 / limit
        if np.any(is_large):
            error = np.where(is_large, abs(np.exp(self.value + limit * self.error) - value) / limit, error)
        return self._step(value, [error])

    def log(self) -> Bounded:
        """A fast logarithm has an absolute error near 1, as if its argument were rounded."""
        return self._step(np.log(self.value), [self.error / self.size, self.precision.unit_of_steps])

    def sqrt(self) -> Bounded:
        value = np.sqrt(self.value)
        return self._step(value, [self.error / (2 * value)])

    def summed(self, add: Callable[[Array], Array], n: Any = 1) -> Bounded:
        """Through a function that adds up elements, each with the weight 1."""
        return product(add, self, n=n)

    def sum(self, axis: Axes = None, keepdims: bool = True) -> Bounded:
        """In double precision the right value is added up in more than that, where the machine has it."""
        axes = tuple(range(self.value.ndim)) if axis is None else tuple(np.atleast_1d(axis))
        count = math.prod(self.shape[at] for at in axes)
        found = self.summed(lambda terms: terms.sum(axes, keepdims=keepdims), count)
        if not self.precision.is_double:
            return found
        precise = self.value.sum(axes, np.result_type(self.value, np.longdouble), keepdims=keepdims)
        return replace(found, value=np.asarray(precise, found.value.dtype))

    def mean(self, axis: Axes = None) -> Bounded:
        total = self.sum(axis)
        return total / (self.value.size / max(total.value.size, 1))

    def summed_to(self, shape: tuple[int, ...]) -> Bounded:
        """Undo broadcasting, as a gradient does. The terms may be stored before they are added."""
        extra = self.value.ndim - len(shape)
        axes = [at for at, length in enumerate((1,) * extra + shape) if length != self.shape[at]]
        return (self.stored().sum(axes) if axes else self).reshape(shape)

    def __matmul__(self, other: Any) -> Bounded:
        return product(np.matmul, self, self._like(other), n=self.shape[-1])

    def __rmatmul__(self, other: Any) -> Bounded:
        return self._like(other) @ self


def product(function: Callable[..., Array], *factors: Bounded, n: Any = 1) -> Bounded:
    """For a function that sums `n` products of one element from each factor.

    The terms' errors partly cancel, as the terms do. What they have in common moves the sum as a whole.
    """
    precision, sizes = factors[0].precision, [factor.size for factor in factors]
    value = np.asarray(function(*(factor.value for factor in factors)))
    size, terms = abs(value), Terms.of(function, *sizes, n=n)
    groups = min(factor.groups for factor in factors)
    found = Bounded(value, terms.adding_error(size, precision), precision, groups)
    if precision.factors and len(factors) > 1:
        found = found.widened(precision.u * np.maximum(size, terms.two_norm))
    for at, factor in enumerate(factors):
        if factor.is_exact:
            continue
        parts = [*sizes[:at], np.broadcast_to(factor.error, factor.shape), *sizes[at + 1 :]]
        apart = root_of_squares(function(*(part * part for part in parts)), lambda parts=parts: function(*parts))  # type: ignore[misc]
        found = found.widened(apart * np.fmax(size / terms.two_norm, 1))
    return found


def value_of(found: Any) -> Array:
    return found.value if isinstance(found, Bounded) else np.asarray(found)
