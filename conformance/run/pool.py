"""Judges: processes that make inputs, borrow a worker's pipes from the main process, and check what comes back.

Arrays pass straight between a judge and a worker. The main process only hands out work and loans.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import socket
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from threadpoolctl import threadpool_limits

from conformance.case.model import Case
from conformance.results.schema import Result, attempt
from conformance.run.execute import Abandoned, Executor, result_of
from conformance.run.fleet import Fleet, Grant
from conformance.worker.supervisor import die_with_parent

#: The cases that each target is to run, of a few that are prepared together.
Chunk = Mapping[str, Sequence[Case]]
_STOPS = {signal.SIGINT, signal.SIGTERM}


def _over_socket(connection: Connection, action: Callable[[socket.socket], Any]) -> Any:
    channel = socket.socket(fileno=connection.fileno())
    try:
        return action(channel)
    finally:
        channel.detach()


class _RemoteFleet:
    """A judge's view of the fleet."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def acquire(self, target: str, memory: int, slot: int | None) -> Grant:
        return self._request("acquire", (target, memory, slot))

    def replace(self, grant: Grant) -> Grant:
        self._close(grant)
        return self._request("replace", None)

    def release(self, grant: Grant) -> None:
        self._close(grant)
        self._connection.send(("release", grant.setup is None))

    def _request(self, verb: str, details: Any) -> Grant:
        self._connection.send((verb, details))
        slot, setup = self._connection.recv()
        return Grant(slot, _over_socket(self._connection, lambda channel: socket.recv_fds(channel, 1, 3)[1]), setup)

    @staticmethod
    def _close(grant: Grant) -> None:
        for descriptor in grant.descriptors:
            os.close(descriptor)


def _judge(connection: Connection, executor: Executor, chunks: Sequence[Chunk]) -> None:
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    while True:
        index, targets = connection.recv()
        for found in executor.run({target: chunks[index][target] for target in targets}, _RemoteFleet(connection)):
            connection.send(("found", found))


@dataclass
class _Judge:
    process: BaseProcess
    connection: Connection
    chunk: Chunk = field(default_factory=dict)
    owed: list[str] = field(default_factory=list)
    grant: Grant | None = None


class Pool:
    def __init__(self, executor: Executor, fleet: Fleet, chunks: Sequence[Chunk], size: int) -> None:
        self._executor, self._fleet, self._chunks, self._size = executor, fleet, chunks, size
        self._queue = deque(range(len(chunks)))
        self._judges: dict[Any, _Judge] = {}
        self._waiting: list[tuple[_Judge, tuple[str, int, int | None]]] = []
        self._abandoned: set[str] = set()

    def run(self) -> Generator[list[Result] | Abandoned, None, None]:
        """Results as they come, and an empty list at least once a second. Closing the iterator stops the judges."""
        try:
            while True:
                while self._queue and len(self._judges) < self._size:
                    self._assign(self._spawn())
                if not self._judges:
                    return
                yield []
                for connection in wait(list(self._judges), timeout=0.5):
                    yield from self._serve(self._judges[connection])
                self._waiting = [(judge, wish) for judge, wish in self._waiting if not self._lend(judge, wish)]
        finally:
            for judge in list(self._judges.values()):
                self._stop(judge)

    def _spawn(self) -> _Judge:
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(
            target=_judge, args=(theirs, self._executor, self._chunks)
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # About BLAS's idle threads, which survive a fork.
            # A stop must wait until the judge has its own handlers, and is on the list of those to end.
            before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
            try:
                process.start()
                judge = self._judges[ours] = _Judge(process, ours)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)
        theirs.close()
        return judge

    def _stop(self, judge: _Judge) -> None:
        judge.process.kill()
        judge.process.join()
        del self._judges[judge.connection]
        judge.connection.close()

    def _assign(self, judge: _Judge) -> None:
        while self._queue:
            index = self._queue.popleft()
            judge.chunk = self._chunks[index]
            judge.owed = [target for target in judge.chunk if target not in self._abandoned]
            if judge.owed:
                judge.connection.send((index, judge.owed))
                return
        self._stop(judge)

    def _serve(self, judge: _Judge) -> Iterator[list[Result] | Abandoned]:
        try:
            verb, details = judge.connection.recv()
        except (EOFError, OSError):
            yield self._bury(judge)
            return
        if verb == "acquire":
            self._waiting.append((judge, details))
        elif verb == "replace":
            assert judge.grant
            self._send(judge, self._fleet.replace(judge.grant))
        elif verb == "release":
            assert judge.grant
            self._fleet.release(judge.grant._replace(setup=None) if details else judge.grant)
            judge.grant = None
        else:
            if isinstance(details, Abandoned):
                self._abandoned.add(details.target)
            judge.owed.pop(0)
            if not judge.owed:
                self._assign(judge)
            yield details

    def _lend(self, judge: _Judge, wish: tuple[str, int, int | None]) -> bool:
        grant = self._fleet.offer(*wish)
        if grant:
            self._send(judge, grant)
        return grant is not None

    def _send(self, judge: _Judge, grant: Grant) -> None:
        judge.grant = grant
        try:
            judge.connection.send((grant.slot, grant.setup))
            _over_socket(judge.connection, lambda channel: socket.send_fds(channel, [b"."], grant.descriptors))
        except OSError:
            pass  # The judge has died, which the next wait shows.

    def _bury(self, judge: _Judge) -> list[Result]:
        """A judge that dies (killed for memory, say) is the suite's fault. Its worker, maybe mid-message, goes too."""
        self._stop(judge)
        self._waiting = [entry for entry in self._waiting if entry[0] is not judge]
        if judge.grant:
            self._fleet.release(self._fleet.replace(judge.grant))
        lost = attempt("internal", f"the process that judged this case ended with status {judge.process.exitcode}")
        return [result_of(case, target, lost) for target in judge.owed for case in judge.chunk[target]]
