"""Borrowing a worker that is always there: one that breaks is replaced before the next request."""

from __future__ import annotations

from collections.abc import Sequence

from conformance.case.model import Array
from conformance.run.fleet import Lender
from conformance.run.link import Link, TargetUnavailable
from conformance.worker.protocol import Header, Message


class Lease:
    def __init__(self, lender: Lender, target: str, memory: int, slot: int | None = None) -> None:
        self._lender = lender
        self._grant = lender.acquire(target, memory, slot)
        self._link: Link | None = None
        self.slot = self._grant.slot

    def __enter__(self) -> Lease:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._link and self._link.broken:
            self._grant = self._lender.replace(self._grant)
        self._lender.release(self._grant)

    def ask(self, request: Header, arrays: Sequence[Array] = ()) -> Message:
        link = self._connected()
        reply, received = link.ask(request, arrays)
        if reply["status"] == "unavailable":
            raise TargetUnavailable(reply["message"])
        if reply.get("retire"):
            link.ask({"do": "retire"})
        return reply, received

    def _connected(self) -> Link:
        link = self._link or Link(self._grant.descriptors)
        if link.broken or (self._grant.setup is None and link.has_hung_up()):
            self._grant = self._lender.replace(self._grant)
            link = Link(self._grant.descriptors)
        self._link = link
        if (setup := self._grant.setup) is not None:
            self._grant = self._grant._replace(setup=None)
            link.send_setup(setup)
            link.await_start()
        return link
