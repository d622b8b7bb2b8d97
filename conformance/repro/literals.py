"""Numbers and arrays as source."""

from __future__ import annotations

import re
from typing import Any

import numpy as np


def literal(value: Any) -> str:
    """Each number is the shortest that reads back to the same bits."""
    if not isinstance(value, np.ndarray):
        return _number(value) if isinstance(value, float | complex | np.generic) else repr(value)
    if value.dtype.char in "gG":
        value = value.astype(complex if value.dtype.kind == "c" else float)
    dtype = repr(str(value.dtype))
    if not value.size or (value.size > 4 and value.tobytes() == value.flat[0].tobytes() * value.size):
        return f"np.full({value.shape}, {_number(value.flat[0]) if value.size else 0}, {dtype})"
    return f"np.array({_nested(value)}, {dtype})"


def _nested(part: Any) -> str:
    if np.ndim(part):
        return f"[{', '.join(_nested(item) for item in part)}]"
    return _number(part[()])


def _number(number: Any) -> str:
    # In `a+bj`, Python would lose the sign of a zero, and turn an infinite b into NaN.
    if np.iscomplexobj(number) and not (np.isfinite(number) and _keeps_signs(number)):
        return f"complex({_number(number.real)}, {_number(number.imag)})"
    return re.sub("(inf|nan)", r"np.\1", str(number)).strip("()")


def _keeps_signs(number: Any) -> bool:
    return bool(number.real != 0 and (number.imag != 0 or not np.signbit(number.imag)))
