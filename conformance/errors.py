"""The errors that users see, each with its exit status."""

from __future__ import annotations

import difflib
import inspect
import os
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from conformance.checks.failures import Symptom

#: Set in the environment by `--debug`, so that every process of a run sees it.
DEBUG = "CONFORMANCE_DEBUG"


class ConformanceError(Exception):
    """Shown as a message, never as a traceback."""

    status = 2


class UsageError(ConformanceError):
    """Bad arguments or a bad input file."""


class SuiteMistake(UsageError):
    """One of a suite's functions is written wrongly. `problem` ends with the remedy."""

    def __init__(self, function: Callable[..., object], problem: str) -> None:
        code = getattr(inspect.unwrap(function), "__code__", None)
        super().__init__(
            f"{code.co_filename}, line {code.co_firstlineno}: {code.co_name} {problem}" if code else problem
        )


class CannotJudge(ConformanceError):
    """The input is fine, but there is no basis for a verdict."""

    status = 3


class WrongAnswer(AssertionError):
    """From `assert_correct`, with the checks that failed. `op` is empty if the reference was a function."""

    def __init__(
        self,
        message: str,
        op: str = "",
        checks: Iterable[str] = (),
        symptoms: Iterable[Symptom] = (),
        explanations: Iterable[str] = (),
    ) -> None:
        super().__init__(message)
        self.op, self.checks = op, frozenset(checks)
        self.symptoms, self.explanations = tuple(symptoms), tuple(explanations)


def explain(error: Exception, file: Path) -> str:
    """What went wrong in a suite's code, and where: at its last line that ran, or else in `file`."""
    suite = next((folder.parent for folder in file.parents if folder.name in ("cases", "reference")), None)
    places = [suite / "cases", suite / "reference"] if suite else [file]
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if any(Path(frame.filename).is_relative_to(place) for place in places)]
    place = f"{own[-1].filename}, line {own[-1].lineno}" if own else file
    if os.environ.get(DEBUG):
        return f"{place}:\n{''.join(traceback.format_exception(error))}".strip()
    if isinstance(error, ConformanceError):
        return str(error) if isinstance(error, SuiteMistake) else f"{place}: {error}"
    return f"{place}: {type(error).__name__}: {error} (--debug shows the traceback)"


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
