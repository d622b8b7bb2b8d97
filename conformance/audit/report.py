"""An audit's answer: its lines, its JSON and its exit status."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from conformance.audit.findings import Finding
from conformance.audit.journal import Counts
from conformance.audit.judging.judged import JudgedBy, State
from conformance.audit.settings import Settings
from conformance.words import counted

_MOST_LINES, _MOST_NAMES = 8, 4
#: How the journal counts what is no judged call: a pair that is not ready, and the poison that got out.
NOT_FOUND, UNWRITTEN = "not found", "unwritten"
_JUDGED = (State.RIGHT.value, State.IMPRECISE.value, State.WRONG.value)


class Report:
    """`show` gets the first wrong call and the first NaN as soon as they come. `end` must be called before the rest."""

    def __init__(self, settings: Settings, show: Callable[[str], None]) -> None:
        self._settings, self._show = settings, show
        self.findings: list[Finding] = []
        self._counts = Counts(Counter(), [])

    def add(self, finding: Finding) -> None:
        """Several processes may find the same."""
        if any(
            (one.kind, one.call, one.line) == (finding.kind, finding.call, finding.line)
            or one.kind == finding.kind == "non-finite"
            for one in self.findings
        ):
            return
        if finding.kind == "non-finite" or (finding.fails and not self.failures):
            self._show(finding.in_full())
        self.findings.append(finding)

    def end(self, counts: Counts) -> None:
        self._counts = counts

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fails]

    @property
    def problems(self) -> list[str]:
        return [*self._idle_pairs(), *self._counts.problems]

    def _total(self, *states: str, name: str = "", detail: str = "") -> int:
        return sum(
            count
            for entry, count in self._counts.entries.items()
            if entry[1] in states and name in ("", entry[0]) and entry[2].startswith(detail)
        )

    @property
    def judged(self) -> int:
        """The number of distinct calls, as are the two that follow."""
        return self._total(*_JUDGED)

    @property
    def wrong(self) -> int:
        return self._total(State.WRONG.value)

    @property
    def not_judged(self) -> int:
        return self._total(State.NOT_JUDGED.value)

    @property
    def status(self) -> int:
        if self.wrong or self._total(UNWRITTEN) or self.failures:
            return 1
        return 0 if self.judged and not any(self._idle_pairs()) else 3

    def _idle_pairs(self) -> Iterator[str]:
        for pair in self._settings.pairs:
            if self._total(*_JUDGED, name=pair.fast):
                continue
            reasons = [why for name, state, why in self._counts.entries if (name, state) == (pair.fast, NOT_FOUND)]
            if self._total(State.NOT_JUDGED.value, name=pair.fast):
                yield f"no call of {pair.fast} could be judged"
            else:
                yield f"{pair.fast} was never called" + "".join(f": {why}" for why in reasons[:1])

    def reasons(self) -> dict[str, Counter[str]]:
        """The names that were not judged for each reason, with the commonest reason first."""
        reasons: dict[str, Counter[str]] = {}
        for (name, state, why), count in self._counts.entries.items():
            if state == State.NOT_JUDGED.value:
                reasons.setdefault(why, Counter())[name] += count
        return dict(sorted(reasons.items(), key=lambda item: -item[1].total()))

    def summary(self) -> str:
        failures, imprecise = self.failures, [one for one in self.findings if one.kind == "imprecise"]
        lines = [
            ". ".join(filter(None, self.headline())),
            *_at_most([one.in_one_line() for one in failures]),
            *_at_most([f"{one.in_one_line()}: {one.explanation}" for one in imprecise]),
            *_at_most([f"not judged: {_names(names)}: {why}" for why, names in self.reasons().items()]),
            *self._idle_pairs(),
            *_at_most(self._counts.problems),
        ]
        return "\n  ".join(lines)

    def headline(self) -> tuple[str, str]:
        """The verdict, and how much was judged."""
        distinct = self.judged + self.not_judged
        if not distinct:
            return "no call was judged" if self._counts.problems else "no call was seen", ""
        wrong = counted(self.wrong, "wrong call") if self.wrong else "no wrong call"
        verdict = "unwritten memory was used" if self._total(UNWRITTEN) and not self.wrong else wrong
        second = self._total(*_JUDGED, detail=JudgedBy.SECOND_OPINION.value)
        coverage = f"{self.judged:,} of {distinct:,} distinct calls were judged"
        if second:
            coverage += f", {second:,} of them by a second opinion"
        return verdict if self.judged else "no call was judged", coverage

    def in_full(self) -> str:
        """The first wrong call, and then the summary."""
        return "\n".join([*(one.in_full() for one in self.failures[:1]), self.summary()])

    def calls(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "state": state, "reason" if state == State.NOT_JUDGED.value else "by": detail, "distinct": n}
            for (name, state, detail), n in sorted(self._counts.entries.items())
            if state not in (NOT_FOUND, UNWRITTEN)
        ]

    def as_json(self, program_status: int) -> bytes:
        """The worst element is a value of the program's, so it is there only if those may be saved."""
        findings = [one if self._settings.save else msgspec.structs.replace(one, worst="") for one in self.findings]
        answer: dict[str, Any] = {
            "status": self.status,
            "program_status": program_status,
            "judged": self.judged,
            "wrong": self.wrong,
            "not_judged": self.not_judged,
            "findings": msgspec.to_builtins(findings),
            "calls": self.calls(),
            "problems": self.problems,
        }
        return json.dumps(answer, indent=1).encode() + b"\n"


def _names(names: Counter[str]) -> str:
    shown = [name for name, _ in names.most_common(_MOST_NAMES)]
    return ", ".join(shown) + (f" and {len(names) - len(shown)} more" if len(names) > len(shown) else "")


def _at_most(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"and {more} more"] if more > 1 else lines
