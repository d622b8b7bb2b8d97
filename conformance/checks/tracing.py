"""Running a NumPy function as a kernel might: with a rounding error in each operand, and after each step."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from conformance.checks.formats import SINGLE, Format, format_of, has_format
from conformance.checks.precision import Precision
from conformance.checks.terms import growth
from conformance.dtypes import Array, with_bits

#: The steps whose result is one of their arguments, a whole number, or exact for another reason.
_EXACT = frozenset(
    {np.negative, np.positive, np.absolute, np.fabs, np.conjugate, np.sign, np.copysign, np.ldexp, np.heaviside}
    | {np.maximum, np.minimum, np.fmax, np.fmin, np.floor, np.ceil, np.rint, np.trunc, np.floor_divide}
)
#: The functions that add up many products without a ufunc.
_SUMS = frozenset({np.dot, np.vdot, np.inner, np.tensordot, np.einsum, np.convolve, np.correlate})
#: Random numbers are reused with this period. It is prime, so that no two rows get the same ones.
PERIOD = 65537


@cache
def noise() -> Array:
    """Uniform, with a root mean square of 1."""
    return np.random.default_rng(0).uniform(-(3**0.5), 3**0.5, 2 * PERIOD).astype(np.float32)


@dataclass(frozen=True)
class Arithmetic:
    """One way in which a kernel of this precision may round.

    With `rng`, each rounding is a random move of about `boost` units of error. Without it, a value is really rounded.
    """

    precision: Precision
    rng: np.random.Generator | None = None
    boost: float = 1

    @property
    def finest(self) -> Format:
        """That of the kernel's registers."""
        if self.precision.steps or self.precision.factors:
            return self.precision.format
        return SINGLE if self.precision.is_half else self.precision.format

    def kept_in(self, formats: Iterable[Format]) -> Format:
        """A step's result may be stored like the coarsest of its arguments, unless the output is finer than that."""
        coarsest = max([self.finest, *formats], key=lambda one: one.u)
        return min(coarsest, self.precision.format, key=lambda one: one.u)

    def of_adding(self, count: float) -> float:
        return float(self.precision.unit_of_sums * growth(count))

    def rounded(self, values: Array, kept_in: Format, more: float = 0) -> Array:
        """`more` is a further relative error. No range ends here: a kernel must not overflow on the way."""
        if self.rng is None:
            return with_bits(values, kept_in.bits)
        return self.moved(values, math.hypot(self.precision.unit_of(kept_in), more), kept_in)

    def moved(self, values: Array, unit: float, kept_in: Format = SINGLE) -> Array:
        """Each by a random part of this much of itself. A subnormal number moves as the least normal one does."""
        if self.rng is None or not values.size:
            return values
        start = int(self.rng.integers(PERIOD))
        shares = noise()[start : start + min(PERIOD, values.size)].astype(values.real.dtype) * (unit * self.boost)
        flat = values.reshape(-1)
        found = np.empty_like(flat)
        for at in range(0, flat.size, PERIOD):
            part = flat[at : at + PERIOD]
            size = abs(part)
            if not kept_in.may_flush:
                size = np.maximum(size, np.minimum(size / unit, kept_in.tiny))
            np.add(part, np.minimum(size, np.finfo(size.dtype).max) * shares[: part.size], out=found[at : at + PERIOD])
        return found.reshape(values.shape)


class Traced(np.ndarray[Any, Any]):
    """An array whose arithmetic rounds, and that knows the format in which a kernel may keep it."""

    arithmetic: Arithmetic
    kept_in: Format

    @staticmethod
    def of(values: Any, arithmetic: Arithmetic, kept_in: Format) -> Traced:
        traced = np.asarray(values).view(Traced)
        traced.arithmetic, traced.kept_in = arithmetic, kept_in
        return traced

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Traced):
            self.arithmetic, self.kept_in = source.arithmetic, source.kept_in

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        places, given = options.get("out"), [_plain(one) for one in inputs]
        options = {name: _plain(value) for name, value in options.items()}
        call = getattr(ufunc, method)
        if method == "at":
            return call(*given, **options)
        kept_in = self.arithmetic.kept_in(_formats(inputs))
        if ufunc in _EXACT:
            found = self._wrapped(call(*given, **options), kept_in)
        elif ufunc is np.matmul or (ufunc is np.add and method in ("reduce", "accumulate")):
            count = np.shape(given[0])[-1] if ufunc is np.matmul else _reduced(given[0], options.get("axis", 0))
            found = self._summed(call, given, options, count, kept_in)
        else:
            if self.arithmetic.rng is None and ufunc is not np.power:
                given = [self._as_stored(one, kept_in) for one in given]
            values = call(*given, **options)
            if ufunc.__name__ == "ndtr":  # Kernels work it out as (1 + erf) / 2, which cancels in the lower tail.
                half = np.full(np.shape(values), 0.5)
                values = values + (self.arithmetic.moved(half, self.arithmetic.precision.unit_of_steps) - half)
            found = self._wrapped(values, kept_in, rounds=True)
        return found if places is None else _written(places, found)

    def __array_function__(
        self, func: Callable[..., Any], types: Iterable[type], args: Iterable[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        args = tuple(args)
        kept_in = self.arithmetic.kept_in(_formats([*args, *kwargs.values()]))
        if func not in _SUMS:
            return self._wrapped(super().__array_function__(func, types, args, kwargs), kept_in)
        count = max(side for one in args if isinstance(one, np.ndarray) for side in (1, *one.shape))
        options = {name: _plain(value) for name, value in kwargs.items()}
        return self._summed(func, [_plain(one) for one in args], options, count, kept_in)

    def _summed(
        self, call: Callable[..., Any], given: Sequence[Any], options: Mapping[str, Any], count: int, kept_in: Format
    ) -> Any:
        """Adding errs by a part of the sum, or of its terms where they cancel."""
        arithmetic = self.arithmetic
        adding, given = arithmetic.of_adding(count), list(given)
        first = next((at for at, one in enumerate(given) if _is_inexact(one)), None)
        if first is not None and adding > arithmetic.precision.unit_of(kept_in) / 2:
            given[first] = arithmetic.moved(given[first], adding)
        return self._wrapped(call(*given, **options), kept_in, rounds=True, more=adding)

    def _as_stored(self, value: Any, kept_in: Format) -> Any:
        """Some frameworks round a number to the array's dtype before they use it."""
        return float(with_bits(np.asarray(value), kept_in.bits)) if isinstance(value, float) else value

    def _wrapped(self, found: Any, kept_in: Format, rounds: bool = False, more: float = 0) -> Any:
        if isinstance(found, tuple | list):
            parts = [self._wrapped(one, kept_in, rounds, more) for one in found]
            return type(found)(*parts) if hasattr(found, "_fields") else type(found)(parts)
        if isinstance(found, Traced) or not isinstance(found, np.ndarray | np.inexact):
            return found
        values = np.asarray(found)
        if not _is_inexact(values):
            return Traced.of(values, self.arithmetic, self.arithmetic.finest)
        return Traced.of(self.arithmetic.rounded(values, kept_in, more) if rounds else values, self.arithmetic, kept_in)


def coarsest_operand(dtypes: Iterable[str]) -> Format:
    """The coarsest of their formats, but for low-bit ones, which kernels widen at once."""
    formats = [format_of(dtype) for dtype in dtypes if has_format(dtype)]
    return max((one for one in formats if not one.is_low_bit), key=lambda one: one.u, default=SINGLE)


def operand_format(dtype: str, coarsest: Format, precision: Precision) -> Format:
    """Its own. The `coarsest` of the operands may be converted to the storage format, if that is coarser still."""
    own = format_of(dtype)
    if own.is_low_bit:  # Kernels widen these at once, and exactly.
        return precision.format
    return max(own, precision.format, key=lambda one: one.u) if own.u >= coarsest.u else own


def holds_counts(values: Array, kept_in: Format) -> bool:
    """Whether all are small whole numbers, as in a mask or a list of positions. Those are never rounded."""
    if values.dtype.kind == "c":
        return False
    parts = (values.reshape(-1)[:64], values)
    return all(
        ((part == np.rint(part)) & ((abs(part) < 2 ** (kept_in.bits - 1)) | np.isinf(part))).all() for part in parts
    )


def _is_inexact(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fc"


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.view(np.ndarray) if isinstance(value, Traced) else value


def _formats(values: Iterable[Any]) -> Iterable[Format]:
    for value in values:
        if isinstance(value, tuple | list):
            yield from _formats(value)
        elif isinstance(value, Traced):
            yield value.kept_in


def _reduced(values: Any, axis: Any) -> int:
    shape = np.shape(values)
    return math.prod(shape if axis is None else (shape[at] for at in np.atleast_1d(axis))) if shape else 1


def _written(places: Sequence[Any], found: Any) -> Any:
    """Put the rounded results where the caller asked for them."""
    for place, result in zip(places, found if isinstance(found, tuple) else [found], strict=True):
        if place is not None:
            _plain(place)[...] = _plain(result)
        if isinstance(place, Traced) and isinstance(result, Traced):
            place.kept_in = result.kept_in
    return places[0] if len(places) == 1 else found
