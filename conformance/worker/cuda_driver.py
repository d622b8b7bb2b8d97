"""What NVIDIA's driver says of a card, for frameworks that do not pass it on."""

from __future__ import annotations

import ctypes
import functools
from typing import Any


@functools.cache
def _library() -> Any:
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    return library if library.cuInit(0) == 0 else None


@functools.cache
def _context(index: int) -> ctypes.c_void_p | None:
    """The card's primary context, which the framework shares."""
    library, card, context = _library(), ctypes.c_int(), ctypes.c_void_p()
    if not library or library.cuDeviceGet(ctypes.byref(card), index):
        return None
    return None if library.cuDevicePrimaryCtxRetain(ctypes.byref(context), card) else context


def is_present() -> bool:
    return _library() is not None


def free_bytes(index: int) -> int | None:
    """None if the driver does not answer."""
    library, context = _library(), _context(index)
    if context is None or library.cuCtxPushCurrent_v2(context):
        return None
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    failed = library.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    library.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))
    return None if failed else free.value
