"""`.safetensors` files. The package gives each tensor's bytes, and needs no framework for that."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from conformance.checks.formats import BFLOAT16, format_of
from conformance.dtypes import INTEGERS, LOW_BIT, Array
from conformance.errors import UsageError
from conformance.inputs.stored.record import Stored, refuse_if_large

#: By the file's own name for each.
_DTYPES = {
    "BOOL": "bool",
    **{name.replace("uint", "U").replace("int", "I"): name for name in INTEGERS},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "C64": "complex64",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
}


def read_safetensors(path: Path) -> Iterator[Stored]:
    import safetensors

    refuse_if_large(path, path.stat().st_size)
    try:
        tensors = dict(safetensors.deserialize(path.read_bytes()))  # type: ignore[no-untyped-call,unused-ignore]
    except safetensors.SafetensorError as error:
        raise UsageError(f"{path} is not a whole safetensors file: {error}") from None
    for key, tensor in sorted(tensors.items()):
        if not (dtype := _DTYPES.get(tensor["dtype"])):
            raise UsageError(f"{key} in {path} has the dtype {tensor['dtype']}; give one of {', '.join(_DTYPES)}")
        data = f"dict(safetensors.deserialize(open({str(path)!r}, 'rb').read()))[{key!r}]['data']"
        shape = tuple(tensor["shape"])
        if dtype in LOW_BIT:
            values, loading = _values_of_bytes(dtype)[np.frombuffer(tensor["data"], "u1")], ""
        elif dtype == BFLOAT16.name:
            values = (np.frombuffer(tensor["data"], "<u2").astype("u4") << 16).view("f4")
            loading = f"(np.frombuffer({data}, '<u2').astype('u4') << 16).view('f4').reshape({shape})"
        else:
            little = np.dtype(dtype).newbyteorder("<").str
            values = np.frombuffer(tensor["data"], little)
            loading = f"np.frombuffer({data}, {little!r}).reshape({shape})"
        yield Stored(values.reshape(shape), path, loading, "safetensors", key, dtype=dtype)


def _values_of_bytes(dtype: str) -> Array:
    """What each of the 256 bytes stands for in an 8-bit format."""
    known = format_of(dtype)
    exponent, fraction = np.divmod(np.arange(128), 1 << known.bits - 1)
    sizes = known.tiny * np.ldexp((exponent > 0) + fraction * known.eps, np.maximum(exponent - 1, 0))
    sizes = np.where(sizes <= known.largest, sizes, np.where(known.has_inf & (fraction == 0), np.inf, np.nan))
    values = np.concatenate([sizes, -sizes]).astype(known.carrier)
    if not known.has_negative_zero:
        values[128] = np.nan
    return values
