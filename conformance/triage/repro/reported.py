"""What a run saw of a failure, as much as a script needs and a command can carry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from conformance.errors import UsageError, unknown
from conformance.results.schema import FAILURES, Attempt

#: Of an error's first line. templates/js/controls.js keeps as many.
_MOST_CHARACTERS = 200


@dataclass(frozen=True)
class Reported:
    outcome: str
    checks: Sequence[str] = ()
    message: str = ""

    @staticmethod
    def of(attempt: Attempt) -> Reported | None:
        """None, if the attempt did not fail."""
        if attempt.outcome not in FAILURES:
            return None
        return Reported(attempt.outcome, attempt.failed_checks, attempt.message if attempt.outcome == "error" else "")

    @staticmethod
    def parse(outcome: str | None, checks: Sequence[str], message: str, known_checks: Sequence[str]) -> Reported | None:
        """From a command's options, of which there may be none."""
        if outcome is not None and outcome not in FAILURES:
            raise unknown("outcome", outcome, FAILURES)
        if checks and outcome not in ("wrong", "fallback"):
            raise UsageError("--check says which answer was wrong, so it needs --outcome wrong")
        if message and outcome != "error":
            raise UsageError("--message is the text of an error, so it needs --outcome error")
        for check in checks:
            if check not in known_checks:
                raise unknown("check", check, known_checks)
        return Reported(outcome, checks, message) if outcome else None

    @property
    def options(self) -> list[str]:
        """The words that give it to `conformance repro`."""
        words = ["--outcome", self.outcome]
        for check in self.checks:
            words += ["--check", check]
        if self.message:
            words += ["--message", self.message.strip().split("\n")[0][:_MOST_CHARACTERS]]
        return words
