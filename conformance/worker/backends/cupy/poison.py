"""Poison for CuPy's allocator."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import cupy


@contextlib.contextmanager
def poisoned_pool() -> Iterator[None]:
    """Each block that this thread gets from CuPy's allocator is filled with 0xFF, on the current stream."""
    allocate = cupy.cuda.get_allocator()

    def filling(size: int) -> Any:
        block = allocate(size)
        block.memset_async(0xFF, size, cupy.cuda.get_current_stream())
        return block

    with cupy.cuda.using_allocator(filling):
        yield
