"""The arrays among a function's arguments and results, in any framework."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from conformance.audit.extents import NOTHING, Extent
from conformance.testing.arrays import flattened, framework_of

#: An array of up to this many elements is measured on the host, which spares JAX a compilation.
_SMALL = 1 << 18
TRACED = "it was traced, as under jit or grad, and had no values"


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, type | np.generic)


def arrays_in(value: Any) -> list[Any]:
    return [one for one in flattened(value) if is_array(one)]


def is_concrete(array: Any) -> bool:
    """Whether it has values, as one that `jit`, `grad` or `tf.function` traces does not."""
    jax = sys.modules.get("jax")
    if jax and isinstance(array, jax.core.Tracer):
        return False
    return framework_of(array) != "tensorflow" or sys.modules["tensorflow"].executing_eagerly()


def key_of(value: Any, with_numbers: bool = False) -> Hashable:
    """What a call's signature has of an argument. A number is data, unless it is a small whole one."""
    if is_array(value):
        layout = getattr(value, "strides", None) or (value.stride() if hasattr(value, "is_cuda") else None)
        where = value.is_cuda if hasattr(value, "is_cuda") else None
        return tuple(value.shape), str(value.dtype), layout, where, getattr(value, "requires_grad", None)
    if isinstance(value, tuple | list):
        return tuple(key_of(one, with_numbers) for one in value)
    if isinstance(value, Mapping):
        return tuple((str(name), key_of(one, with_numbers)) for name, one in value.items())
    is_an_option = isinstance(value, bool | str) or (isinstance(value, int) and abs(value) <= 8)
    return repr(value) if is_an_option or (with_numbers and isinstance(value, int | float)) else type(value).__name__


def extents_of(arrays: Sequence[Any]) -> list[Extent]:
    """It waits for the device."""
    is_torch = [framework_of(one) == "torch" for one in arrays]
    of_torch: list[Extent] = []
    if any(is_torch):
        from conformance.audit.torch.measuring import extents_now

        of_torch = extents_now([one for one, is_it in zip(arrays, is_torch, strict=True) if is_it])
    return [of_torch.pop(0) if is_it else _extent(one) for one, is_it in zip(arrays, is_torch, strict=True)]


def _extent(array: Any) -> Extent:
    name, owner = str(getattr(array.dtype, "name", "")), framework_of(array)
    is_dense = hasattr(array, "__array__") or hasattr(array, "__cuda_array_interface__")
    if not (is_dense and name.startswith(("float", "bfloat", "complex", "int", "uint"))) or 0 in tuple(array.shape):
        return NOTHING
    if owner == "tensorflow" or (owner == "jax" and array.size <= _SMALL):
        array = np.asarray(array)
    array = abs(array) if name.startswith("complex") else array
    return Extent(float(array.min()), float(array.max()))
