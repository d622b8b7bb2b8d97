"""Keeping the judge's warnings and exceptions from the program."""

from __future__ import annotations

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from conformance.bindings.seen import NotCovered
from conformance.errors import CannotJudge


class _InThisThread:
    """Stands for a filter's pattern, and matches whatever the thread that made it warns of."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def match(self, text: str) -> bool:
        return threading.get_ident() == self._thread


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Not `catch_warnings`, after which the program would repeat each warning that it gives only once."""
    filters: Any = warnings.filters
    entry = ("ignore", _InThisThread(), Warning, None, 0)
    filters.insert(0, entry)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with contextlib.suppress(ValueError):  # Another thread has reset the filters.
            filters.remove(entry)


def reason_for(error: Exception) -> str:
    """Why a call is not judged, if judging it raised this."""
    text = str(error).strip().partition("\n")[0][:200]
    return text if isinstance(error, CannotJudge | NotCovered) else f"judging it raised {type(error).__name__}: {text}"
