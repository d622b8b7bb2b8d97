"""Each function with its slopes. Its terms may cancel, so it is off by the roundings of each: Σ |x ∂f/∂x|."""

from collections.abc import Callable

import numpy as np

from conformance import Answer, Array, Bounded, Precision, Reference, Rounded
from conformance.checks.formats import format_of

from ._rows import extended

Slopes = dict[str, Bounded]


def _tangent(slopes: Slopes, *changes: Array) -> Bounded:
    first, second, third = ((slope.stored() * dx).stored() for slope, dx in zip(slopes.values(), changes, strict=True))
    return (first + second).stored() + third


def _gradient(slopes: Slopes, dy: Array, *operands: Array) -> dict[str, Bounded]:
    pairs = zip(slopes.items(), operands, strict=True)
    return {name: (slope.stored().conj() * dy).summed_to(x.shape) for (name, slope), x in pairs}


def _share(weight: Array, end: Array) -> Array:
    return np.where(weight == 0, 0, weight * end)


def _lerp(a: Array, b: Array, weight: Array) -> Answer:
    """With an infinite operand the answer is the limit. The formula may be ∞ − ∞ or 0 × ∞ there, so NaN will do too."""
    y = extended(lambda a, b, weight: a + weight * (b - a))(a, b, weight)
    is_infinite = np.isinf(a) | np.isinf(b) | np.isinf(weight)
    return Answer({"y": np.where(is_infinite, _share(1 - weight, a) + _share(weight, b), y)}, may_signal=is_infinite)


def _lerp_sensitivity(a: Array, b: Array, weight: Array) -> Array:
    return np.asarray(abs((1 - weight) * a) + abs(weight * b) + abs(weight * (b - a)))


def _lerp_slopes(a: Array, b: Array, weight: Array, precision: Precision) -> Slopes:
    start, end, share = (Bounded.exact(x, precision).rounded() for x in (a, b, weight))
    return {"a": 1 - share, "b": share, "weight": end - start}


def _added(
    term: Callable[[Array, Array], Array],
    slopes_of_term: Callable[[Bounded, Bounded], Slopes],
    term_comes_first: bool = False,
) -> Reference:
    """a + value × term(b, c), where the term is a product or a quotient, and so moves as much as b or c does.

    Where the documented formula has the term come first, it may overflow though `value` would bring it back.
    """

    def reference(a: Array, b: Array, c: Array, precision: Precision, *, value: float) -> Answer:
        y = extended(lambda a, b, c: a + value * term(b, c))(a, b, c)
        overflows = term_comes_first & (abs(term(b, c)) > format_of(precision.accumulation).largest)
        return Answer({"y": np.asarray(y)}, may_break_down=overflows & (abs(value) < 1) & (abs(y) <= precision.largest))

    def sensitivity(a: Array, b: Array, c: Array, *, value: float) -> Array:
        return np.asarray(abs(a) + 2 * abs(value * term(b, c)))

    def slopes(b: Array, c: Array, value: float, precision: Precision) -> Slopes:
        """A backward pass may round `value` to the storage format, and all elements share that rounding."""
        factor = Bounded.exact(value, precision).sharing(np.asarray(value))
        found = slopes_of_term(Bounded.exact(b, precision), Bounded.exact(c, precision))
        return {"a": Bounded.exact(1.0, precision), **{name: slope * factor for name, slope in found.items()}}

    def tangent(b: Array, c: Array, da: Array, db: Array, dc: Array, precision: Precision, *, value: float) -> Bounded:
        return _tangent(slopes(b, c, value, precision), da, db, dc)

    def gradient(a: Array, b: Array, c: Array, dy: Array, precision: Precision, *, value: float) -> dict[str, Bounded]:
        return _gradient(slopes(b, c, value, precision), dy, a, b, c)

    return Reference(reference, Rounded(sensitivity), tangent, gradient, elementwise=True)


REFERENCES = {
    "lerp": Reference(
        _lerp,
        Rounded(_lerp_sensitivity),
        lambda a, b, weight, da, db, dweight, precision: _tangent(
            _lerp_slopes(a, b, weight, precision), da, db, dweight
        ),
        lambda a, b, weight, dy, precision: _gradient(_lerp_slopes(a, b, weight, precision), dy, a, b, weight),
        elementwise=True,
    ),
    "addcmul": _added(np.multiply, lambda b, c: {"b": c, "c": b}),
    "addcdiv": _added(np.divide, lambda b, c: {"b": 1 / c, "c": -(b / c).stored() / c}, term_comes_first=True),
}
