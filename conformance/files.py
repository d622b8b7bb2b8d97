"""Writing output files without losing what was there."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from conformance.errors import UsageError


def cannot_write(path: Path, error: OSError) -> UsageError:
    return UsageError(f"cannot write {path}: {error.strerror or error}")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """Fail now, not after the run, if an output cannot be written or would overwrite another file of the command."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if _is_stream(path):
            continue
        if path.resolve() in taken:
            raise UsageError(f"{path} is named twice, and writing it would destroy the other file; choose another name")
        taken.add(path.resolve())
        if path.is_dir():
            raise UsageError(f"cannot write {path}: it is a folder; name a file")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=path.parent, buffering=0) as probe:
                probe.write(bytes(4096))
        except OSError as error:
            raise cannot_write(path, error) from None


def replace_file(path: Path, data: bytes) -> None:
    """Write the whole file, or leave the old one as it was."""
    real = path.resolve()
    partial = real.with_name(f".{real.name}.{os.getpid()}.partial")
    try:
        if _is_stream(path):
            path.write_bytes(data)
            return
        try:
            partial.write_bytes(data)
            partial.replace(real)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None


def _is_stream(path: Path) -> bool:
    """A device or a pipe, which is written to and never replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())
