"""The file that `watch` writes: a case on each line, and then, as comments, the calls that have none."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from conformance.watch.recorder.log import SLOTS
from conformance.watch.records import Records
from conformance.watch.translate import Tables
from conformance.words import counted

_MOST_PLACES = 20


@dataclass
class _Line:
    places: Counter[tuple[Any, ...]] = field(default_factory=Counter)
    distinct: int = 0

    def comment(self, differs: tuple[str, ...] = ()) -> str:
        count = self.places.total()
        places = [_place(*place) for place, _ in self.places.most_common() if place]
        if len(places) > _MOST_PLACES:
            places[_MOST_PLACES:] = [f"{len(places) - _MOST_PLACES} other lines"]
        words = ["1 call" if count == 1 else f"{count} calls"]
        if differs:
            words.append(f"(but for {' and '.join(differs)})")
        if places:
            words.append(f"from {', '.join(places)}")
        return " ".join(words)


def _place(file: str, line: int, *library: Any) -> str:
    shown = file.rpartition("-packages/")[2] if "-packages/" in file else file.removeprefix(os.getcwd() + os.sep)
    return f"{shown}:{line}" + (f" via {_place(*library)}" if library else "")


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


class Listing:
    """`exact`, `near` and `uncovered` count distinct calls: those that differ in function, arguments or gradients."""

    def __init__(self, records: Records, tables: Tables) -> None:
        self.cases: dict[str, _Line] = {}
        self.differs: dict[str, dict[str, None]] = {}
        self.left: dict[tuple[str, str], _Line] = {}
        self.exact = self.near = self.uncovered = 0
        self.problems = list(records.problems)
        if records.dropped:
            self.problems.append(f"{records.dropped} calls were left out: a process keeps {SLOTS - 1:,} distinct ones")
        for call, places in records.calls.values():
            if (found := tables.translate(call)) is None:
                continue
            lines = [self.cases.setdefault(case.id, _Line()) for case in found.cases]
            for line in lines or [self.left.setdefault((call.function, found.why_not), _Line())]:
                line.places.update(places)
                line.distinct += 1
            for case in found.cases:
                self.differs.setdefault(case.id, {}).update(dict.fromkeys(found.differs))
            self.exact += bool(lines and not found.differs)
            self.near += bool(lines and found.differs)
            self.uncovered += not lines

    @property
    def distinct(self) -> int:
        return self.exact + self.near + self.uncovered

    def summary(self) -> str:
        near = f", {self.near} of them but for an option" if self.near else ""
        cases = counted(len(self.cases), "case covers", "cases cover")
        return f"{cases} {self.exact + self.near:,} of {counted(self.distinct, 'distinct call')}{near}"

    def functions_left(self) -> list[str]:
        return sorted({function for function, _ in self.left})

    def text(self) -> str:
        lines = [f"# {text}" for text in (self.summary(), *self.problems)]
        lines += [f"{case}  # {line.comment(tuple(self.differs[case]))}" for case, line in sorted(self.cases.items())]
        if self.left:
            lines += ["", "# Not covered:"]
        for (function, why), line in sorted(self.left.items()):
            lines.append(f"#   {function} ({why}): {line.distinct} distinct, {line.comment()}")
        return "".join(f"{_one_line(line)}\n" for line in lines)
