"""The errors that users see, each with its exit status."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class ConformanceError(Exception):
    """Shown as a message, never as a traceback."""

    status = 2


class UsageError(ConformanceError):
    """Bad arguments or a bad input file."""


class CannotJudge(ConformanceError):
    """The input is fine, but there is no basis for a verdict."""

    status = 3


def unknown(what: str, word: str, choices: Iterable[str]) -> UsageError:
    """An error that names the misspelt word and the nearest right spelling."""
    known = sorted(set(choices))
    nearest = difflib.get_close_matches(word.lower()[:200], known, n=1, cutoff=0.5)
    message = f"unknown {what} {word!r}."
    if nearest:
        message += f" Did you mean {nearest[0]!r}?"
    if known and (not nearest or len(known) <= 8):
        message += f" Known: {', '.join(known)}."
    return UsageError(message)
