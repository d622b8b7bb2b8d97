"""Where a script's arrays go: into its text if they are small, and otherwise into an .npz file that it loads."""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from conformance.dtypes import Array
from conformance.files import writing
from conformance.triage.repro.text import nested

#: What a script calls the loaded file.
SAVED = "saved"
#: Stands for the file's path until that is chosen.
FILE = "__arrays_file__"
_LONGEST_STEM = 80


@dataclass
class Numbers:
    """An array of more than `most` numbers is `stored`. Without `may_draw`, no input is drawn from its seed.

    Allowed errors are rounded up to three digits, unless they are to be `exact`.
    """

    most: int
    may_draw: bool = True
    exact: bool = False
    stored: dict[str, Array] = field(default_factory=dict)

    def fits(self, array: Array) -> bool:
        return array.size * (2 if np.iscomplexobj(array) else 1) <= self.most

    def store(self, name: str, array: Array) -> str:
        """The expression that loads it."""
        while name in self.stored:
            name += "_"
        self.stored[name] = np.array(array, order="C")
        return f"{SAVED}[{name!r}]"

    def array(self, name: str, array: Array, digits: int = 17) -> str:
        """An expression for an array of booleans, integers or doubles."""
        return f"np.array({nested(array, digits)})" if self.fits(array) else self.store(name, array)


def save(arrays: Mapping[str, Any], subject: str, folder: Path) -> Path:
    """Write a file named after the `subject`. One that is there is never replaced, and serves if it is the same."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    data, stem = buffer.getvalue(), re.sub(r"[^\w.]+", "-", subject)[:_LONGEST_STEM]
    path = folder / f"{stem}.npz"
    for number in itertools.count(2):
        with writing(path):
            if _is_created(path, data) or _holds(path, data):
                break
        path = folder / f"{stem}-{number}.npz"
    return path


def _is_created(path: Path, data: bytes) -> bool:
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(data)
    except OSError:
        path.unlink()
        raise
    return True


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
