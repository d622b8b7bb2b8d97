"""Messages between parent and worker: a marker, the message as JSON, then the raw bytes of each array."""

from __future__ import annotations

import json
import os
import select
import struct
import time
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from conformance.worker.messages import Output, Parameter, Placement, Reply, Request
from conformance.worker.neighbours import Neighbour, Neighbours

MARKER = b"\x00gpuconf"
_PREFIX = struct.Struct("<8sI")
_MAX_HEADER = 1 << 24
#: A message and its parts travel as their fields, with the name of their class under this key.
_CLASS = "__class__"
_MESSAGES = [*Request.__subclasses__(), Reply, *Reply.__subclasses__()]
_PARTS = [Placement, Output, Parameter, Neighbours, Neighbour, *Neighbour.__subclasses__()]
_CLASSES: dict[str, type] = {one.__name__: one for one in (*_MESSAGES, *_PARTS)}

Message = TypeVar("Message", Request, Reply)


class ChannelError(Exception):
    """The other end has gone, or sent something that is not a message."""


class ChannelTimeout(ChannelError):
    """The other end was silent past the deadline."""


class Channel:
    """One end of a pair of pipes. Set `deadline` (a `time.monotonic` value) to bound every wait."""

    def __init__(self, reading: int, writing: int) -> None:
        self.reading, self.writing = reading, writing
        self.deadline: float | None = None

    def send(self, message: Request | Reply, arrays: Sequence[Any] = ()) -> None:
        """A lone surrogate in the message, which no results file could hold, arrives as a question mark."""
        layouts = [(array.dtype.str, array.shape) for array in arrays]
        text = encode([message, layouts])
        self.write(_PREFIX.pack(MARKER, len(text)) + text)
        for array in arrays:
            self.write(_bytes_of(np.ascontiguousarray(array)))

    def receive(self, kind: type[Message]) -> tuple[Message, list[Any]]:
        marker, size = _PREFIX.unpack(self.read(_PREFIX.size))
        if marker != MARKER or size > _MAX_HEADER:
            raise ChannelError("received bytes that are not a message")
        try:
            message, layouts = decode(self.read(size))
            if not isinstance(message, kind):
                raise ValueError(f"it is no {kind.__name__}")
            if any(np.dtype(dtype).kind not in "biufc" for dtype, _ in layouts):
                raise ValueError("only numeric arrays can be sent")
            arrays = [np.empty(shape, dtype) for dtype, shape in layouts]
        except (ValueError, TypeError, KeyError, MemoryError) as error:
            raise ChannelError(f"received a damaged message: {error}") from None
        for array in arrays:
            self._fill(_bytes_of(array))
        return message, arrays

    def read(self, size: int) -> bytes:
        buffer = bytearray(size)
        self._fill(memoryview(buffer))
        return bytes(buffer)

    def write(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        while view:
            try:
                view = view[os.write(self.writing, view) :]
            except BlockingIOError:
                self._wait(self.writing, select.POLLOUT)
            except OSError as error:
                raise ChannelError(f"the channel closed: {error.strerror}") from None

    def _fill(self, view: memoryview) -> None:
        while view:
            try:
                count = os.readv(self.reading, [view])
            except BlockingIOError:
                self._wait(self.reading, select.POLLIN)
                continue
            if not count:
                raise ChannelError("the channel closed")
            view = view[count:]

    def _wait(self, descriptor: int, event: int) -> None:
        poller = select.poll()
        poller.register(descriptor, event)
        left = None if self.deadline is None else min(max(self.deadline - time.monotonic(), 0), 2e6) * 1000
        if not poller.poll(left):
            raise ChannelTimeout("no reply in time")


def encode(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, default=_to_json).encode(errors="replace")


def decode(text: bytes) -> Any:
    return json.loads(text, object_hook=_from_json)


def _to_json(value: Any) -> Any:
    if isinstance(value, (np.generic, np.ndarray)):
        return value.tolist()
    name = type(value).__name__
    return {_CLASS: name, **vars(value)} if _CLASSES.get(name) is type(value) else vars(value)


def _from_json(fields: dict[str, Any]) -> Any:
    if _CLASS not in fields:
        return fields
    name = fields.pop(_CLASS)
    return _CLASSES[name](**fields)


def _bytes_of(array: Any) -> memoryview:
    return memoryview(array.reshape(-1).view(np.uint8))
