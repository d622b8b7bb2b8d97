"""How each of the program's processes tells the audit what it has found, so that no way of dying loses it.

Counts go to `watch`'s log, in the audit's folder. A finding has values, so it goes through a pipe, and to no disk.
"""

from __future__ import annotations

import contextlib
import os
import select
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from conformance.audit.findings import Finding
from conformance.watch.recorder.log import Log
from conformance.watch.records import read_logs

_PIPE = "findings"
#: A name, what became of its calls, and why or by what.
Entry = tuple[str, str, str]


class Journal:
    """The end in the program. `deliver` takes this process's findings in place of the pipe."""

    def __init__(self, folder: Path, deliver: Callable[[Finding], None] | None = None) -> None:
        self.folder, self._log = folder, Log(str(folder))
        self._deliver, self._process = deliver, os.getpid()

    def count(self, entry: Entry, change: int = 1) -> None:
        with contextlib.suppress(OSError):  # A process may outlive the audit, and so its folder.
            self._log.count((*entry, change))

    def problem(self, text: str) -> None:
        self._log.problem(text)

    def is_first_to_save(self) -> bool:
        try:
            (self.folder / "saved").mkdir()
        except OSError:
            return False
        return True

    def send(self, finding: Finding) -> None:
        if self._deliver and self._process == os.getpid():
            return self._deliver(finding)
        # A write of up to this size is never mixed with another process's.
        most = 1000
        while len(line := msgspec.json.encode(_shortened(finding, most)) + b"\n") > select.PIPE_BUF:
            most //= 2
        with contextlib.suppress(OSError):
            # Opened for reading too, so that the write cannot raise SIGPIPE.
            pipe = os.open(self.folder / _PIPE, os.O_RDWR | os.O_NONBLOCK)
            try:
                os.write(pipe, line)
            finally:
                os.close(pipe)
        return None


def _shortened(finding: Finding, most: int) -> Finding:
    texts = {name: text for name, text in msgspec.structs.asdict(finding).items() if isinstance(text, str)}
    storable = {name: text[:most].encode(errors="backslashreplace").decode() for name, text in texts.items()}
    return msgspec.structs.replace(finding, **storable)


@dataclass(frozen=True)
class Counts:
    """`entries` has the number of distinct calls for each. `problems` are the audit's own."""

    entries: Counter[Entry]
    problems: list[str]


class Reader:
    """The end in the command, or in the `with` block."""

    def __init__(self, folder: Path) -> None:
        os.mkfifo(folder / _PIPE, 0o600)
        self._folder, self._pipe = folder, os.open(folder / _PIPE, os.O_RDWR | os.O_NONBLOCK)

    def close(self) -> None:
        os.close(self._pipe)

    def new_findings(self) -> list[Finding]:
        data = b""
        with contextlib.suppress(BlockingIOError):
            while True:
                data += os.read(self._pipe, 1 << 16)
        return [msgspec.json.decode(line, type=Finding) for line in data.splitlines()]

    def counts(self) -> Counts:
        logs, entries = read_logs(self._folder), Counter[Entry]()
        for line, count in logs.calls:
            name, state, detail, change = line["call"]
            entries[name, state, detail] += change * count
        return Counts(+entries, list(logs.problems))
