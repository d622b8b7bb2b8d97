"""The gate's summary on a terminal."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace
from rich.console import Console
from rich.table import Table
from rich.text import Text

from conformance.checks.scores import Measurement
from conformance.gate.judgement import Column, Judgement, known_counts
from conformance.inputs.sampling import SAMPLED
from conformance.results.schema import EXHAUSTIVE, JUDGED, LACKED, Result
from conformance.triage.causes import Cause, causes, failure_text, first_line, repro_command, size
from conformance.triage.repro.reported import Reported

UNCONFIRMED = "To confirm: excused by a gap that was never observed on this platform"
#: The verdicts, with `xfail` in two parts.
HEADINGS = ("pass", "xpass", "known wrong", "known error", "unjudged", "skip", "flaky", "regression", "fail")
_MOST_CAUSES, _MOST_REASONS = 15, 6
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(console: Console, text: str, style: str = "") -> None:
    """Print text as it is: no markup, no escape sequences, and no line breaks that would spoil a copied command."""
    console.print(Text(_CONTROL.sub("\ufffd", text), style), soft_wrap=True)


def table_counts(column: Column) -> list[int]:
    """A count for each of `HEADINGS`."""
    wrong, errors = known_counts(column.results)
    counts = {**column.counts, "known wrong": wrong, "known error": errors}
    return [counts.get(heading, 0) for heading in HEADINGS]


def drawn_values(judgement: Judgement) -> list[str]:
    """For each list of cases, that its values are not the user's."""
    sources = dict.fromkeys(column.selection.cases for column in judgement.columns)
    return [
        f"The suite drew its own values for the cases of {source}. A fault that needs your program's values would "
        "not show; `conformance check` judges those."
        for source in sources
        if source and not source.startswith(EXHAUSTIVE)
    ]


def coverage_lost(judgement: Judgement) -> list[str]:
    """For each target, how many cases that it supports were not run or not judged whole, and why."""
    lines = []
    for column in judgement.columns:
        skipped = [result for result in column.results if result.outcome == "skipped"]
        supported = sum(result.outcome != "unsupported" for result in column.results)
        reasons = Counter("for a known gap" if "not run" in r.message else "for lack of memory" for r in skipped)
        for reason, count in reasons.items():
            lines.append(f"{column.label}: {count:,} of {supported:,} cases ({count / supported:.1%}) skipped {reason}")
        if lacking := sum(r.outcome == "unsupported" and LACKED in r.message for r in column.results):
            lines.append(f"{column.label}: {lacking:,} unsupported for lack of {', '.join(column.environment.lacks)}")
        if sampled := sum(SAMPLED in result.message for result in column.results):
            lines.append(f"{column.label}: {sampled:,} too large for a whole reference, and {SAMPLED}")
    return lines


def replaced(judgement: Judgement) -> list[str]:
    """For each call that is not the built-in one, how many cases it was judged on, and why not on the others."""
    lines = []
    for column in judgement.columns:
        for op, call in column.environment.calls.items():
            if results := [result for result in column.results if result.op == op]:
                judged = sum(result.outcome in JUDGED for result in results)
                lines.append(f"{column.label}: {op} is {call}, judged on {judged:,} of {len(results):,} cases")
                reasons = Counter(first_line(r.message) for r in results if r.outcome == "unsupported")
                lines += [f"  {count:,} declined: {reason}" for reason, count in reasons.most_common(_MOST_REASONS)]
    return lines


def worst_errors(judgement: Judgement) -> list[str]:
    """Of an exhaustive run: for each function and band, the largest error and its argument."""
    lines = []
    for column in judgement.columns:
        found: dict[str, list[Measurement]] = {}
        for result in column.results if column.selection.cases.startswith(EXHAUSTIVE) else ():
            checks = (check for check in result.checks if check.state != "n/a")
            found.setdefault(f"{result.op}, {result.params['kind']}", []).extend(checks)
        for name, measured in sorted(found.items()):
            if worst := max(measured, key=lambda check: check.excess, default=None):
                failing = sum(check.failing for check in measured)
                text = replace(worst, index=())
                count = f"; {failing:,} failing" if failing else ""
                lines.append(f"{column.label}: {name}: at worst, {text}{count}")
    return lines


def unconfirmed(judgement: Judgement) -> list[str]:
    """A line for each gap that excused failures on a platform where no run had shown it."""
    gaps, lines = {gap.id: gap for gap in judgement.registry.gaps}, []
    for column in judgement.columns:
        excused: dict[str, list[Result]] = {}
        for result in column.results:
            if result.verdict == "xfail" and result.gap:
                excused.setdefault(result.gap, []).append(result)
        for name, results in sorted(excused.items()):
            if (evidence := gaps[name].evidence_on(column.environment.platform)) != "observed":
                example = min(results, key=size).id
                lines.append(f"{column.label}: {name} ({evidence}) excuses {len(results):,}, such as {example}")
    return lines


def print_summary(console: Console, judgement: Judgement) -> None:
    for column in judgement.columns:
        found = causes(column, judgement.is_red)
        for cause in found[:_MOST_CAUSES]:
            _print_cause(console, cause, judgement.options)
        if rest := found[_MOST_CAUSES:]:
            count = sum(len(cause.results) for cause in rest)
            say(console, f"\n{column.label}: {count:,} more in {len(rest)} groups, which --html shows", "red")
        for result in column.results:
            if result.verdict == "xpass" and not judgement.strict:
                say(console, f"{column.label}: the witness of {result.gap} passes; it may be fixed here", "yellow")
    if lines := unconfirmed(judgement):
        say(console, f"\n{UNCONFIRMED}:\n" + "\n".join(f"  {line}" for line in lines), "yellow")

    console.print()
    _print_counts(console, judgement.columns)
    for line in (*worst_errors(judgement), *replaced(judgement)):
        say(console, line)
    for line in coverage_lost(judgement):
        say(console, f"Coverage lost. {line}", "yellow")
    for line in drawn_values(judgement):
        say(console, line, "yellow")
    why = "; ".join(judgement.problems or judgement.reasons)
    sentences = [f"{judgement.headline}: {why}" if why else judgement.headline, judgement.known]
    say(console, f"\n{'. '.join(filter(None, sentences))}.", "bold red" if judgement.status else "bold green")


def _print_counts(console: Console, columns: Sequence[Column]) -> None:
    """As wide as it needs, since a log counts as 80 columns, and a target's name must stay whole there."""
    table = Table("target", box=None, pad_edge=False)
    for heading in HEADINGS:
        table.add_column(heading.replace(" ", "\n"), justify="right")
    for column in columns:
        table.add_row(Text(_CONTROL.sub("", column.label)), *(f"{count:,}" for count in table_counts(column)))
    table.width = console.measure(table, options=console.options.update_width(sys.maxsize)).maximum
    console.print(table, crop=False)


def _print_cause(console: Console, cause: Cause, gate_options: list[str]) -> None:
    example = cause.smallest
    label = f"{example.call} on {cause.column.label}" if example.call else cause.column.label
    say(console, f"\n{label}: {len(cause.results):,} {example.verdict}, {cause.summary}", "bold red")
    say(console, f"  all have: {' '.join(map(str, cause.scope))}")
    lines = failure_text(example, cause.column.selection, gate_options).split("\n")
    for line in lines if len(lines) <= 6 else [*lines[:4], "...", lines[-1]]:
        say(console, f"  {line}")
    command = repro_command(example.id, example.target, cause.column.selection, Reported.of(example))
    say(console, f"  script: {command}")
