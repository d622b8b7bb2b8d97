"""Enough of CuPy for a worker and a reproducer: NumPy arrays, in blocks of zeros from an allocator that can be set."""

import contextlib
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np

__version__ = "14.0.0"
lib = np.lib


class ndarray(np.ndarray):
    device = SimpleNamespace(id=0)

    def get(self):
        return np.array(self)


class Block:
    def __init__(self, size):
        self.bytes = np.zeros(size, np.uint8)

    def memset_async(self, value, size, stream):
        self.bytes[:size] = value


class Device(contextlib.nullcontext):
    mem_info = (2**33, 2**33)
    use = synchronize = lambda self: None


_allocators = [Block]


@contextlib.contextmanager
def _using(allocator):
    _allocators.append(allocator)
    try:
        yield
    finally:
        _allocators.pop()


def empty(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return _allocators[-1](size).bytes.view(dtype).reshape(shape).view(ndarray)


def array(host):
    return np.array(host).view(ndarray)


asnumpy = np.array
_card = {"name": b"A card", "major": 9, "minor": 0, "totalGlobalMem": 2**33}
cuda = SimpleNamespace(
    runtime=SimpleNamespace(
        is_hip=False, getDeviceCount=lambda: 1, getDeviceProperties=lambda index: _card, runtimeGetVersion=lambda: 13000
    ),
    Device=Device,
    get_allocator=lambda: _allocators[-1],
    set_allocator=_allocators.append,
    using_allocator=_using,
    get_current_stream=lambda: None,
)


def get_default_memory_pool():
    return SimpleNamespace(total_bytes=lambda: 0)


# The built-in calls import these, and none of them is run.
for _name in ("cupyx", "cupyx.linalg", "cupyx.scipy", "cupyx.scipy.linalg", "cupyx.scipy.sparse"):
    sys.modules[_name] = mock.MagicMock()


def __getattr__(name):
    if name.startswith("_"):
        raise AttributeError(name)
    return mock.MagicMock()
