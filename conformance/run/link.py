"""Talking to one worker, and surviving its death."""

from __future__ import annotations

import os
import select
import signal
import time
from collections.abc import Sequence

from conformance.case.model import Array
from conformance.errors import CannotJudge
from conformance.worker.protocol import MARKER, Channel, ChannelError, ChannelTimeout, Header, Message

#: For importing a framework and opening a device, which can be slow on a cold network file system.
START_SECONDS = 300.0
#: A worker stops its own server at a case's timeout. This much later the parent stops the whole worker.
GRACE_SECONDS = 10.0


class TargetUnavailable(CannotJudge):
    def __init__(self, reason: str, installed: bool = True) -> None:
        super().__init__(reason)
        self.installed = installed


class Link:
    """`broken` is set once the process is beyond use and must be replaced."""

    def __init__(self, descriptors: Sequence[int]) -> None:
        self._channel = Channel(descriptors[0], descriptors[1])
        self._log = descriptors[2]
        self.broken = False

    def send_setup(self, setup: bytes) -> None:
        self._channel.deadline = time.monotonic() + START_SECONDS
        try:
            self._channel.write(setup)
        except ChannelError as error:
            raise self._failed_to_start(error) from None

    def await_start(self) -> None:
        self._channel.deadline = time.monotonic() + START_SECONDS
        try:
            seen = b""
            while seen != MARKER:  # A wrapper script may print a banner first.
                seen = (seen + self._channel.read(1))[-len(MARKER) :]
            reply, _ = self._channel.receive()
        except ChannelError as error:
            raise self._failed_to_start(error) from None
        if reply["status"] != "ok":
            self.broken = True
            raise TargetUnavailable(reply["message"], reply.get("installed", True))

    def has_hung_up(self) -> bool:
        """Whether an idle worker has gone, or spoken out of turn."""
        poller = select.poll()
        poller.register(self._channel.reading, select.POLLIN)
        return bool(poller.poll(0))

    def ask(self, request: Header, arrays: Sequence[Array] = ()) -> Message:
        """The reply. If the worker dies or hangs instead, its status is `crash` or `timeout`."""
        request = {"timeout": START_SECONDS, **request}
        self._channel.deadline = time.monotonic() + request["timeout"] + GRACE_SECONDS
        late = {"status": "timeout", "message": f"no result after {request['timeout']:.3g} s"}
        try:
            self._channel.send(request, arrays)
            reply, received = self._channel.receive()
        except ChannelError as error:
            self.broken = True
            lost = {"status": "crash", "message": f"the worker was lost: {error}\n{self._printed()}".strip()}
            return (late if isinstance(error, ChannelTimeout) else lost), []
        if reply["status"] != "ended":
            return reply, received
        code = reply["code"]
        if code == -signal.SIGALRM:
            return late, []
        how = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
        return {"status": "crash", "message": f"the worker {how}\n{reply['printed']}".strip()}, []

    def _failed_to_start(self, error: ChannelError) -> TargetUnavailable:
        self.broken = True
        return TargetUnavailable(f"the worker did not start ({error})\n{self._printed()}".strip())

    def _printed(self) -> str:
        size = os.fstat(self._log).st_size
        return os.pread(self._log, 1500, max(size - 1500, 0)).decode(errors="replace").strip()
