"""Writing a results file so that it can be read whenever the run stops."""

from __future__ import annotations

import gzip
import os
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from conformance.files import cannot_write, replace_file
from conformance.results.schema import End, Header, Line, Result

_FLUSH_SECONDS = 1.0


class ResultsWriter:
    """Appends whole lines in single writes; in a `.gz` file each write is a gzip member of its own."""

    def __init__(self, path: Path, header: Header, kept: Sequence[Result] = ()) -> None:
        self.path = path
        self._pending: list[Line] = []
        self._count = len(kept)
        self._started = self._flushed = time.monotonic()
        replace_file(path, self._encode([header, *kept]))
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)

    def add(self, results: Sequence[Result]) -> None:
        """Take more results, and write out what has waited long enough. Call it with none to do only that."""
        self._pending += results
        self._count += len(results)
        if time.monotonic() - self._flushed >= _FLUSH_SECONDS:
            self._flush()

    def close(self, complete: bool) -> None:
        if complete:
            self._pending.append(End(self._count, round(time.monotonic() - self._started, 1)))
        try:
            self._flush()
        finally:
            os.close(self._descriptor)

    def _flush(self) -> None:
        lines, self._pending, self._flushed = self._pending, [], time.monotonic()
        data = self._encode(lines) if lines else b""
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
        except OSError as error:
            raise cannot_write(self.path, error) from None

    def _encode(self, lines: Sequence[Line]) -> bytes:
        data = msgspec.json.Encoder().encode_lines(lines)
        return gzip.compress(data, mtime=0) if self.path.suffix.lower() == ".gz" else data
