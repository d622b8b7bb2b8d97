"""Showing a run's progress: a bar for each target on a terminal, and a line now and then in a log."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from conformance.reports.summary import say
from conformance.results.schema import RED, Header, Result
from conformance.run.targets import Found
from conformance.words import counted


class ProgressDisplay:
    def __init__(self) -> None:
        self._console = Console(stderr=True)
        # No refresh thread: the run forks.
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[red]} failing"),
            TimeElapsedColumn(),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._tasks: dict[str, TaskID] = {}
        self._red: Counter[str] = Counter()
        self._shown = time.monotonic()

    def __enter__(self) -> ProgressDisplay:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    def begin(self, header: Header, notes: Sequence[str]) -> None:
        for note in notes:
            self.note(note)
        for target, total in header.planned.items():
            say(self._console, f"{target}: {counted(total, 'case')}; {header.targets[target]}")
            self._tasks[target] = self._bars.add_task(target, total=total, red=0)
        if self._console.is_terminal:
            self._bars.start()

    def note(self, text: str) -> None:
        if text:
            say(self._console, text, "yellow")

    def advance(self, results: Sequence[Result]) -> None:
        self._red.update(result.target for result in results if result.verdict in RED)
        for target, count in Counter(result.target for result in results).items():
            self._bars.update(self._tasks[target], advance=count, red=self._red[target])
        if time.monotonic() - self._shown < (0.1 if self._console.is_terminal else 20):
            return
        self._shown = time.monotonic()
        if self._console.is_terminal:
            self._bars.refresh()
        else:
            parts = [f"{task.description} {task.completed:,.0f}/{task.total:,.0f}" for task in self._bars.tasks]
            say(self._console, f"{', '.join(parts)}; {self._red.total():,} failing")


class HuntDisplay:
    """A line now and then, since a hunt has no total."""

    def __init__(self, found: Found, notes: Sequence[str]) -> None:
        self._console, self._shown, self._counts = Console(stderr=True), time.monotonic(), Counter[bool]()
        for line in (*notes, *(f"{target.name}: {stack}" for target, stack in found.items())):
            say(self._console, line)

    def advance(self, results: Sequence[Result]) -> None:
        self._counts.update(result.verdict in RED for result in results)
        if time.monotonic() - self._shown > 20:
            self._shown = time.monotonic()
            say(self._console, f"{self._counts.total():,} cases; {self._counts[True]:,} failing")
