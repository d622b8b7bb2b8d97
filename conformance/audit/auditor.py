"""One audit within one process: what it has seen, and what it makes of each verdict."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.audit.extents import Level
from conformance.audit.findings import Finding, Kind
from conformance.audit.journal import Journal
from conformance.audit.judging.judged import Judged, Origin, State
from conformance.audit.judging.quiet import quietly, reason_for
from conformance.audit.places import Place, line_in_words, module_in_words
from conformance.audit.schedule import Schedule, Signature
from conformance.audit.settings import Settings
from conformance.errors import DEBUG

#: A process sends no more findings of one kind than this. The rest are only counted.
_MOST_FINDINGS = 20
_MOST_OPERANDS = 6
#: A signature is counted under the last of these that any of its calls came to.
_RANKS = [state.value for state in (State.NOT_JUDGED, State.RIGHT, State.IMPRECISE, State.WRONG)]


class _Thread(threading.local):
    #: Set while the audit's own code runs, whose calls are not the program's.
    is_busy = False
    #: Set within a function that has a twin, and within one that is compiled.
    is_covered = is_compiled = False
    #: Set within a framework's function that has a binding, whose own calls are the framework's business.
    is_in_a_bound_call = False
    #: Set while a twin runs. Nothing that it calls is compiled then.
    is_in_a_twin = False


thread = _Thread()
#: The last is the one that is on. A `with audit()` takes over from the command's.
auditors: list[Auditor] = []


def current() -> Auditor | None:
    return auditors[-1] if auditors and not thread.is_busy else None


@contextlib.contextmanager
def flagged(name: str) -> Iterator[None]:
    """Sets one of the thread's flags."""
    was_set = getattr(thread, name)
    setattr(thread, name, True)
    try:
        yield
    finally:
        setattr(thread, name, was_set)


@dataclass(slots=True)
class Call:
    """`number` counts the calls that came before it. `arguments` serve only to describe it."""

    signature: Signature
    arguments: Sequence[Any]
    place: Place
    number: int


class Auditor:
    def __init__(self, settings: Settings, journal: Journal) -> None:
        self.settings, self.journal, self.schedule = settings, journal, Schedule()
        self.calls = 0
        #: Pairs that may be defined in the script itself, which no import announces. Each looks for itself when called.
        self.searches: list[Any] = []
        self.poison: Any = None
        self._sent: dict[Kind, set[tuple[str, Any]]] = {}
        self._listed: set[tuple[str, str]] = set()

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """For the audit's own code. What it raises is noted, and does not reach the program."""
        try:
            with flagged("is_busy"), quietly():
                yield
        except Exception as error:
            self.failed(error)

    def failed(self, error: Exception) -> None:
        raise_if_the_programs(error)
        detail = "".join(traceback.format_exception(error)) if os.environ.get(DEBUG) else reason_for(error)
        self.journal.problem(f"a call was passed over: {detail}")

    def pass_over(self, name: str, reason: str) -> None:
        """For calls that get no signature. They count as one."""
        if (name, reason) not in self._listed:
            self._listed.add((name, reason))
            self.journal.count((name, State.NOT_JUDGED.value, reason))

    def conclude(self, call: Call, judged: Judged, seconds: float) -> None:
        signature = call.signature
        self.schedule.charge(signature, seconds, call.place.is_backward)
        self._count(signature, judged)
        if judged.state is State.WRONG:
            signature.is_settled, signature.forced = True, 0
        if judged.state in (State.WRONG, State.IMPRECISE):
            kind: Kind = "wrong" if judged.state is State.WRONG else "imprecise"
            if self.is_news(kind, signature.name, call.place):
                self.journal.send(self._failure(kind, call, judged))
        if not self.journal.folder.exists() and self in auditors:  # This process has outlived the audit.
            auditors.remove(self)

    def _count(self, signature: Signature, judged: Judged) -> None:
        detail = judged.reason if judged.state is State.NOT_JUDGED else judged.by.value if judged.by else ""
        old, new = signature.outcome, (judged.state.value, detail)
        if old is None or _RANKS.index(new[0]) > _RANKS.index(old[0]):
            signature.outcome = new
            self.journal.count((signature.name, *new))
            if old:
                self.journal.count((signature.name, *old), -1)

    def is_news(self, kind: Kind, name: str, place: Place) -> bool:
        sent = self._sent.setdefault(kind, set())
        if (name, place.line) in sent or len(sent) >= (1 if kind == "non-finite" else _MOST_FINDINGS):
            return False
        sent.add((name, place.line))
        return True

    def made_non_finite(self, call: Call, got: Level, gave: Level, judged: Judged) -> None:
        """Says whose the first one is. One that the stack made has been reported as a wrong call."""
        is_new = got is Level.FINITE or gave is Level.NAN
        is_seen = judged.non_finite or judged.state is State.NOT_JUDGED
        if not (is_new and is_seen and self.is_news("non-finite", call.signature.name, call.place)):
            return
        if judged.state is State.WRONG:
            return
        what = "NaN" if gave is Level.NAN else "Inf"
        made = f"it made {what} from {'finite operands' if got is Level.FINITE else 'operands that have Inf'}"
        if judged.non_finite is Origin.PROGRAM:
            whose = "The right answer has it too, so it is the program's and not the stack's"
        else:
            whose = f"Whose it is cannot be told: {judged.reason}"
        self.journal.send(self.finding("non-finite", call, explanation=f"{made}. {whose}"))

    def _failure(self, kind: Kind, call: Call, judged: Judged) -> Finding:
        origin = "the stack made the NaN or Inf: the right answer has none" if judged.non_finite is Origin.STACK else ""
        finding = self.finding(
            kind,
            call,
            worst=judged.worst,
            explanation="; ".join(filter(None, [judged.looks, judged.reason, origin])),
            judged_by=(judged.by.value if judged.by else "") + ", on a sample" * judged.is_sampled,
        )
        if gap := judged.gap:
            finding.gap, finding.gap_title = gap.id, gap.title
            finding.workaround = f"call {gap.workaround}" if gap.workaround else gap.way_out
        if kind == "wrong" and self.settings.save and judged.save and self.journal.is_first_to_save():
            try:
                os.makedirs(self.settings.save, exist_ok=True)
                finding.reproducer = str(judged.save(Path(self.settings.save)))
            except Exception as error:
                self.journal.problem(f"cannot save in {self.settings.save}: {type(error).__name__}: {error}")
        return finding

    def finding(self, kind: Kind, call: Call, **more: Any) -> Finding:
        text = f"{call.signature.name}({_in_words(call.arguments)})"
        line, module = line_in_words(call.place), module_in_words(call.place)
        return Finding(kind, text, line, module, call.place.is_backward, call.number, _process(), **more)


def raise_if_the_programs(error: Exception) -> None:
    """A signal handler of the program's may run, and raise, in the midst of the audit's code."""
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(getattr(one, "func", one), "__code__", None) for one in handlers}
    if any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__)):
        raise error


def _process() -> str:
    """Nothing for a program's only or first process."""
    if "RANK" in os.environ:
        return f"on rank {os.environ['RANK']}"
    multiprocessing = sys.modules.get("multiprocessing")
    return (
        f"in {multiprocessing.current_process().name}" if multiprocessing and multiprocessing.parent_process() else ""
    )


def _in_words(arguments: Sequence[Any]) -> str:
    """Only the arrays, since a Python number may have come out of one."""
    shown = list(filter(None, map(_array_in_words, arguments)))
    return ", ".join(shown if len(shown) <= _MOST_OPERANDS else [*shown[:_MOST_OPERANDS], "..."])


def _array_in_words(value: Any) -> str:
    if isinstance(value, list | tuple):
        arrays = list(filter(None, map(_array_in_words, value)))
        more = f" and {len(arrays) - 2} more" if len(arrays) > 2 else ""
        return f"[{', '.join(arrays[:2])}{more}]" if arrays else ""
    if isinstance(value, type) or not (hasattr(value, "shape") and hasattr(value, "dtype")):
        return ""
    dtype = str(getattr(value.dtype, "name", value.dtype)).removeprefix("torch.")
    return f"{'x'.join(map(str, value.shape)) or 'scalar'} {dtype}"
