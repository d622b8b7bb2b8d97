"""Talking to one worker of the pool, and surviving its death: one that breaks is replaced before the next request."""

from __future__ import annotations

import os
import select
import signal
import time
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from conformance.dtypes import Array
from conformance.errors import CannotJudge
from conformance.worker.host import available_memory
from conformance.worker.messages import LARGE_BYTES, START_SECONDS, Ended, NotInstalled, Reply, Request, Retire
from conformance.worker.protocol import MARKER, Channel, ChannelError, ChannelTimeout

#: A worker stops its own server at a case's timeout. This much later the parent stops the whole worker.
GRACE_SECONDS = 10.0
_LOG_TAIL = 1500
_KILLED = "the worker was killed by signal 9, as Linux does when the host has no memory left"


class TargetUnavailable(CannotJudge):
    def __init__(self, reason: str, installed: bool = True) -> None:
        super().__init__(reason)
        self.installed = installed


class Pipes(NamedTuple):
    """A worker's replies, requests and log. A new process must still be sent `setup` before it reports its start."""

    slot: int
    descriptors: list[int]
    setup: bytes | None


class Source(Protocol):
    """The `WorkerPool`, or the line to it from another process."""

    def acquire(self, target: str, memory: int, slot: int | None) -> Pipes: ...
    def replace(self, pipes: Pipes) -> Pipes: ...
    def release(self, pipes: Pipes) -> None: ...


def send_setup(pipes: Pipes) -> Pipes:
    """Let the worker begin to import its framework. A failure shows when it is asked for something."""
    channel = Channel(*pipes.descriptors[:2])
    channel.deadline = time.monotonic() + START_SECONDS
    try:
        channel.write(pipes.setup or b"")
    except ChannelError:
        return pipes
    return pipes._replace(setup=b"")


class Worker:
    """One of a target's workers, with `memory` set aside on its device, for the length of a `with` block."""

    def __init__(self, source: Source, target: str, memory: int = 0, slot: int | None = None) -> None:
        self._source, self.target = source, target
        self._pipes = source.acquire(target, memory, slot)
        self._broken = False
        self.slot = self._pipes.slot

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *exception: object) -> None:
        self._source.release(self._source.replace(self._pipes) if self._broken else self._pipes)

    def ask(self, request: Request, arrays: Sequence[Array] = ()) -> tuple[Reply, list[Array]]:
        """If the worker dies or hangs, the reply's status is `crash` or `timeout`."""
        self._start()
        reply, received = self._exchange(request, arrays)
        if reply.status == "unavailable":
            raise TargetUnavailable(reply.message)
        if reply.retire:
            self._exchange(Retire(), ())
        return reply, received

    def _channel(self, seconds: float) -> Channel:
        channel = Channel(*self._pipes.descriptors[:2])
        channel.deadline = time.monotonic() + seconds
        return channel

    def _start(self) -> None:
        if self._broken or (self._pipes.setup is None and self._has_hung_up()):
            self._pipes = self._source.replace(self._pipes)
            self._broken = False
        if (setup := self._pipes.setup) is None:
            return
        channel, self._pipes, self._broken = self._channel(START_SECONDS), self._pipes._replace(setup=None), True
        try:
            channel.write(setup)
            seen = b""
            while seen != MARKER:  # A wrapper script may print a banner first.
                seen = (seen + channel.read(1))[-len(MARKER) :]
            reply, _ = channel.receive(Reply)
        except ChannelError as error:
            raise TargetUnavailable(f"the worker did not start ({error})\n{self._printed()}".strip()) from None
        if reply.status != "ok":
            raise TargetUnavailable(reply.message, installed=not isinstance(reply, NotInstalled))
        self._broken = False

    def _has_hung_up(self) -> bool:
        """Whether an idle worker has gone, or spoken out of turn."""
        poller = select.poll()
        poller.register(self._pipes.descriptors[0], select.POLLIN)
        return bool(poller.poll(0))

    def _exchange(self, request: Request, arrays: Sequence[Array]) -> tuple[Reply, list[Array]]:
        channel = self._channel(request.timeout + GRACE_SECONDS)
        late = Reply("timeout", f"no result after {request.timeout:.3g} s")
        self._broken = True  # Until the whole reply is in, the channel is out of step.
        try:
            channel.send(request, arrays)
            reply, received = channel.receive(Reply)
        except ChannelTimeout:
            return late, []
        except ChannelError as error:
            return Reply("crash", f"the worker was lost: {error}\n{self._printed()}".strip()), []
        self._broken = False
        if not isinstance(reply, Ended):
            return reply, received
        code = reply.exit_code
        if code == -signal.SIGALRM:
            return late, []
        if code == -signal.SIGKILL and request.memory >= LARGE_BYTES:
            return Reply("out-of-memory", _KILLED, free=available_memory()), []
        how = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
        return Reply("crash", f"the worker {how}\n{reply.message}".strip()), []

    def _printed(self) -> str:
        log = self._pipes.descriptors[2]
        return os.pread(log, _LOG_TAIL, max(os.fstat(log).st_size - _LOG_TAIL, 0)).decode(errors="replace").strip()
