"""An array from a file, and the limit on a file's size."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from conformance.dtypes import Array
from conformance.errors import UsageError

MOST_BYTES = 1 << 30


@dataclass(frozen=True)
class Stored:
    """`key` is the array's name or place in a file of several. `dtype` is the file's, which NumPy may lack."""

    array: Array
    path: Path
    #: The expression with which a script reads it, if there is one, and the module that this needs beside NumPy.
    loading: str
    module: str = ""
    key: str = ""
    #: Whether it goes by its place, and not by a name.
    is_ordered: bool = False
    dtype: str = ""

    def __str__(self) -> str:
        return f"{self.key} in {self.path}" if self.key else str(self.path)


def refuse_if_large(path: Path, size: int, advice: str = "") -> None:
    if size > MOST_BYTES:
        raise UsageError(f"{path} holds more than {MOST_BYTES >> 30} GiB, the most that an operand's file may{advice}")
