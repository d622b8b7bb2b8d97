"""Poison for the host's memory."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator


@contextlib.contextmanager
def poisoned_heap() -> Iterator[None]:
    """glibc's malloc fills what it hands out with 0xFF, in every thread. Any other malloc is left as it is.

    It misses a block of up to 1 KiB that comes from the thread's own cache.
    """
    mallopt, m_perturb = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0), -6
    mallopt(m_perturb, 0x100)  # It fills with the complement of the low byte, and takes 0 for off.
    try:
        yield
    finally:
        mallopt(m_perturb, int(os.environ.get("MALLOC_PERTURB_") or 0))
