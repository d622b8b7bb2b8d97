"""What an audit has to say of one call, and its words."""

from __future__ import annotations

import shlex
from typing import Literal

from msgspec import Struct

from conformance.words import counted

Kind = Literal["wrong", "unwritten", "non-finite", "imprecise"]
_LONGEST_CALL = 70
_HEADINGS: dict[Kind, str] = {
    "wrong": "wrong",
    "unwritten": "memory that nothing wrote",
    "non-finite": "the first NaN or Inf",
    "imprecise": "imprecise",
}


class Finding(Struct, omit_defaults=True):
    """`call` has shapes and dtypes. Only `worst` has any of the program's values."""

    kind: Kind
    call: str
    line: str = ""
    module: str = ""
    is_backward: bool = False
    calls_before: int = 0
    process: str = ""
    worst: str = ""
    explanation: str = ""
    judged_by: str = ""
    gap: str = ""
    gap_title: str = ""
    workaround: str = ""
    reproducer: str = ""

    @property
    def fails(self) -> bool:
        return self.kind in ("wrong", "unwritten")

    @property
    def place(self) -> str:
        line = f"in the backward pass of {self.line or 'an unknown line'}" if self.is_backward else ""
        parts = (line or (self.line and f"at {self.line}"), self.module and f"in {self.module}", self.process)
        return ", ".join(filter(None, parts))

    @property
    def heading(self) -> str:
        return _HEADINGS[self.kind]

    @property
    def place_and_time(self) -> str:
        before = f"after {counted(self.calls_before, 'call')}"
        return ", ".join(filter(None, [self.place, before]))

    @property
    def command(self) -> str:
        return self.reproducer and shlex.join(["python", self.reproducer])

    def in_one_line(self) -> str:
        call = self.call if len(self.call) <= _LONGEST_CALL else self.call.partition("(")[0]
        return f"{self.heading}: {call} {self.place}".strip() + (self.gap and f"; known gap {self.gap}")

    def in_full(self) -> str:
        lines = [
            f"{self.heading}: {self.call}",
            self.place_and_time,
            self.worst,
            self.explanation,
            self.judged_by and f"judged by {self.judged_by}",
            self.gap and f"known gap {self.gap}: {self.gap_title}",
            self.workaround and f"workaround: {self.workaround}",
            self.command and f"to reproduce: {self.command}",
        ]
        return "\n  ".join(filter(None, lines))
