"""Poison for torch's allocators.

torch has no hook on an allocation. So whatever its allocator holds free is filled beforehand, and since a call can
free a block and get it again, each `empty` is filled as well.
"""

from __future__ import annotations

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch


def poison_free_blocks(device: str, spare: int) -> None:
    """Have the GPU's caching allocator hold `spare` bytes free or more, and fill all that it holds free with 0xFF."""
    small = 1 << 20  # Blocks up to this size come from a pool of their own.
    index, stream = torch.device(device).index, torch.cuda.current_stream(device).cuda_stream

    def take(sizes: list[int]) -> list[Any]:
        taken = []
        with contextlib.suppress(torch.cuda.OutOfMemoryError):  # The call may need less.
            for size in sizes:
                taken.append(torch.empty(size, dtype=torch.uint8, device=device))
        return taken

    take([small] * 8 + [spare])
    sizes = []
    for segment in torch.cuda.memory_snapshot():
        if (segment["device"], segment["stream"], any(segment.get("segment_pool_id", ()))) == (index, stream, False):
            for size in (block["size"] for block in segment["blocks"] if block["state"] == "inactive"):
                is_whole = segment["segment_type"] == "large" or size <= small
                sizes += [size] if is_whole else [small] * (size // small) + [size % small]
    # The allocator picks the block that fits best, so these sizes take exactly the free ones.
    for block in take(sorted(sizes, reverse=True)):
        block.fill_(0xFF)


@contextlib.contextmanager
def poisoned_empty(key: str) -> Iterator[None]:
    """`empty` and all that is built on it, in Python and C++, fill with 0xFF on the devices of this dispatch key.

    Unlike a dispatch mode, this reaches every thread, and changes neither an op's route nor what is compiled.
    """

    def filling(original: Any) -> Callable[..., Any]:
        def fill(*arguments: Any, **options: Any) -> Any:
            tensor = original.call_boxed(*arguments, **options)
            if tensor.numel():
                tensor.untyped_storage().fill_(0xFF)
            return tensor

        def kernel(*arguments: Any, **options: Any) -> Any:
            # The compiler passes over a frame that names nothing of torch, but would trace the one that it calls.
            dynamo: Any = sys.modules.get("torch._dynamo")
            return (dynamo.disable(fill) if hasattr(dynamo, "disable") else fill)(*arguments, **options)

        return kernel

    library = torch.library.Library("aten", "IMPL")
    try:
        if hasattr(torch.library, "get_kernel"):  # From torch 2.9.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # That a kernel is replaced.
                for name in ("empty.memory_format", "empty_strided"):
                    library.impl(name, filling(torch.library.get_kernel(f"aten::{name}", key)), key, with_keyset=True)
        yield
    finally:
        getattr(library, "_destroy", lambda: None)()
