"""Each function with its slopes in a and in b. Arithmetic is one rounding, whatever its conditioning."""

import numpy as np
from scipy import special as sp

from conformance import Array, Exact, Precision, Reference, Rounded, Uncertain
from conformance.checks import numerics as nm

from ._rows import binary, extended

_SAME_VALUE = Exact(signed_zeros=False)


def _power_slopes(a: Array, b: Array) -> tuple[Array, Array]:
    a = a * 1.0
    return b * a ** (b - 1.0), np.where(a**b == 0, 0, a**b * np.log(a if a.dtype.kind == "c" else abs(a)))


def _gammainc(a: Array, b: Array) -> Array:
    """SciPy's is off by |ln a| roundings for a small a. There it is bᵃ e⁻ᵇ / Γ(a + 1) Σ bᵏ / ((a + 1) ⋯ (a + k))."""
    a, b = np.broadcast_arrays(a, b)
    y, small = np.array(sp.gammainc(a, b), float), (a > 0) & (a < 0.1) & (b > 0) & (b < 50)
    order, x = a[small].astype(np.longdouble), b[small].astype(np.longdouble)
    series = np.ones_like(x)
    for k in range(140, 0, -1):
        series = 1 + series * x / (order + k)
    y[small] = x**order * np.exp(-x) * series / sp.gamma(1 + a[small])
    return y


def _gammainc_slopes(a: Array, b: Array) -> tuple[Array, Array]:
    """That in a serves only the bound."""
    in_a = (sp.gammainc(a * (1 + 1e-7), b) - sp.gammainc(a, b)) / (1e-7 * a)
    return in_a, np.exp(sp.xlogy(a - 1, b) - b - sp.gammaln(a))


def _followed(x: Array, low: Array, high: Array) -> dict[str, Array]:
    return {"x": (low <= x) & (x <= high), "low": x < low, "high": x > high}


def _clip_tangent(x: Array, low: Array, high: Array, dx: Array, dlow: Array, dhigh: Array) -> Uncertain:
    value = np.where(x < low, dlow, np.where(x > high, dhigh, dx))
    return Uncertain({"y": value}, {"y": ((x == low) | (x == high)) * (abs(dx) + abs(dlow) + abs(dhigh))})


def _clip_gradient(x: Array, low: Array, high: Array, dy: Array) -> Uncertain:
    shapes, doubt = {"x": x.shape, "low": low.shape, "high": high.shape}, abs(dy) * ((x == low) | (x == high))
    values = {name: nm.summed_to(np.asarray(dy * mask), shapes[name]) for name, mask in _followed(x, low, high).items()}
    return Uncertain(values, {name: nm.summed_to(np.asarray(doubt), shape) for name, shape in shapes.items()})


def _rounding_of_a_number(a: Array, b: Array, precision: Precision) -> Array:
    """A framework may first round a Python number to the array's dtype, which shows where the two cancel."""
    numbers = [part for x in (a, b) if not x.ndim and x.dtype.kind in "fc" for part in (x.real, x.imag)]
    return np.asarray(sum(abs(precision.format.nearest(x) - x) for x in numbers) / precision.unit_of_steps)


REFERENCES = {
    "add": binary(extended(np.add), lambda a, b: (1, 1), Rounded(_rounding_of_a_number)),
    "subtract": binary(extended(np.subtract), lambda a, b: (1, -1), Rounded(_rounding_of_a_number)),
    "multiply": binary(extended(np.multiply), lambda a, b: (b, a), Rounded()),
    "divide": binary(extended(np.divide), lambda a, b: (1 / b, -a / b / b), Rounded()),
    "power": binary(extended(np.power), _power_slopes),
    "remainder": binary(extended(np.remainder), lambda a, b: (1, -(a // b)), Rounded()),
    "floor_divide": binary(extended(np.floor_divide), lambda a, b: (0, 0), Rounded()),
    "maximum": binary(np.maximum, lambda a, b: (1.0 * (a > b), 1.0 * (a <= b)), _SAME_VALUE, np.equal),
    "minimum": binary(np.minimum, lambda a, b: (1.0 * (a < b), 1.0 * (a >= b)), _SAME_VALUE, np.equal),
    "clip": Reference(
        lambda x, low, high: np.clip(x, low, high), _SAME_VALUE, _clip_tangent, _clip_gradient, elementwise=True
    ),
    "compare": Reference(lambda a, b, *, relation: getattr(np, relation)(a, b), Exact(), elementwise=True),
    "copysign": binary(np.copysign, lambda a, b: (np.sign(a) * np.copysign(1, b), 0), Exact()),
    "atan2": binary(extended(np.arctan2), lambda a, b: (b / (a * a + b * b), -a / (a * a + b * b))),
    "hypot": binary(extended(np.hypot), lambda a, b: (a / np.hypot(a, b), b / np.hypot(a, b))),
    "logaddexp": binary(extended(np.logaddexp), lambda a, b: (sp.expit(a - b), sp.expit(b - a)), stores=np.logaddexp),
    "xlogy": binary(sp.xlogy, lambda a, b: (np.log(b), a / b)),
    "gammainc": binary(_gammainc, _gammainc_slopes),
}
