"""Moving between a case's dtype and double precision. bfloat16 values travel in float32 arrays."""

from __future__ import annotations

import numpy as np

from conformance.case.model import Array

_REAL = {"complex64": "float32", "complex128": "float64"}
_COMPLEX = {real: complex_ for complex_, real in _REAL.items()}


def epsilon(dtype: str) -> float:
    return 2.0**-7 if dtype == "bfloat16" else float(np.finfo(dtype).eps)


def widen(array: Array) -> Array:
    wide = {"f": np.float64, "c": np.complex128}.get(array.dtype.kind)
    return array.astype(wide, copy=False) if wide else array


def dtype_like(array: Array, dtype: str) -> str:
    """The dtype that is real, complex or integer as `array` is, in the precision of `dtype`."""
    if array.dtype.kind not in "fc":
        return str(array.dtype)
    return (_COMPLEX if array.dtype.kind == "c" else _REAL).get(dtype, dtype)


def rounded(array: Array, dtype: str) -> Array:
    if dtype == "bfloat16":
        return with_bits(array, 8).astype(np.float32)
    return np.array(array, dtype, order="C")


def with_bits(array: Array, bits: int) -> Array:
    """Rounded to this many significant bits, to nearest."""
    if array.dtype.kind == "c":
        return with_bits(array.real, bits) + 1j * with_bits(array.imag, bits)
    fraction, exponent = np.frexp(array)
    return np.asarray(np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits))
