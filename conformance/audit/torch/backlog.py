"""The calls whose extents have not yet come from the GPU.

Each keeps its operands until they have, so that it can still be judged if they show something. What a later call
overwrites is copied first. The program waits only when the calls hold more than a share of the GPU's memory.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from conformance.audit.torch.checking import Undo, Watched, check
from conformance.audit.torch.measuring import Meter, copies_of
from conformance.audit.torch.ops import nbytes_of
from conformance.audit.torch.routes import is_capturing

#: Larger batches would hold so many objects that Python's garbage collector took a quarter of the time.
_CALLS_IN_A_BATCH, _MOST_BATCHES = 32, 64
_SHARE_OF_MEMORY, _BYTES_ON_A_CPU = 1 / 16, 1 << 30


@cache
def most_bytes(is_on_a_gpu: bool) -> float:
    if not is_on_a_gpu:
        return _BYTES_ON_A_CPU
    return float(torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory * _SHARE_OF_MEMORY)


class _Batch:
    def __init__(self) -> None:
        self.meter, self.nbytes = Meter(), 0
        #: Each call, with what it overwrote. One that is not watched is None.
        self.calls: list[tuple[Watched | None, Undo]] = []


class Backlog:
    """Hold the `lock` from the use of `meter` until `add`."""

    def __init__(self) -> None:
        self._parents: list[Any] = []
        self._begin()
        os.register_at_fork(after_in_child=self._after_fork)

    def _begin(self) -> None:
        self.lock = threading.RLock()
        self._open, self._sent = _Batch(), deque[_Batch]()

    def _after_fork(self) -> None:
        """A forked process must not touch its parent's GPU, not even to free something."""
        self._parents += (self._open, self._sent)
        self._begin()

    @property
    def meter(self) -> Meter:
        return self._open.meter

    @property
    def is_empty(self) -> bool:
        return not (self._open.calls or self._sent)

    def before_writing(self, tensors: Sequence[Any], is_on_a_gpu: bool) -> Undo:
        """Nothing, if they are too large to copy."""
        if nbytes_of(tensors) > most_bytes(is_on_a_gpu) / 2:
            return []
        return [(tensors, copies_of(tensors))]

    def add(self, call: Watched | None, undo: Undo, nbytes: int, is_on_a_gpu: bool) -> None:
        batch, most = self._open, most_bytes(is_on_a_gpu)
        batch.calls.append((call, undo))
        batch.nbytes += nbytes + (nbytes_of(undo[0][1]) if undo else 0)
        if len(batch.calls) < _CALLS_IN_A_BATCH and batch.nbytes < most / 4:
            return
        self._send()
        while self._sent and (
            self._sent[0].meter.has_arrived()
            or len(self._sent) > _MOST_BATCHES
            or sum(one.nbytes for one in self._sent) > most
        ):
            self._check_the_oldest()

    def drain(self) -> None:
        """Waits for the GPU, which is not allowed while a graph is captured."""
        if is_capturing():
            return
        with self.lock:
            self._send()
            while self._sent:
                self._check_the_oldest()

    def _send(self) -> None:
        batch, self._open = self._open, _Batch()
        batch.meter.send()
        self._sent.append(batch)

    def _check_the_oldest(self) -> None:
        batch = self._sent.popleft()
        batch.meter.fill()

        def written_since(at: int) -> Undo:
            calls = [*batch.calls[at:], *(one for later in (*self._sent, self._open) for one in later.calls)]
            return [one for _, undo in calls for one in undo]

        for at, (call, _) in enumerate(batch.calls):
            if call:
                check(call, lambda at=at: written_since(at))  # type: ignore[misc]


backlog = Backlog()
