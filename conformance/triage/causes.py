"""Grouping failures by their likely cause."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from conformance.case.conditions import Condition
from conformance.case.model import op_in
from conformance.case.params import OperandKey
from conformance.gate.judgement import Column
from conformance.results.schema import Attempt, Result, Selection
from conformance.triage.repro.reported import Reported
from conformance.triage.scope import Table, separating


@dataclass
class Cause:
    """Failures on one target with one symptom."""

    column: Column
    results: list[Result]

    @cached_property
    def smallest(self) -> Result:
        return min(self.results, key=size)

    @cached_property
    def scope(self) -> list[Condition]:
        """What the failures have in common, and the passes lack."""
        return separating(self.results, passes_of(self.column))

    @property
    def summary(self) -> str:
        """The symptom, and the framework's gap if that may be why a user's function fails."""
        gap = self.smallest.framework_gap
        return f"{self.symptom}, as in the framework's known gap {gap}" if gap else self.symptom

    @property
    def symptom(self) -> str:
        example = self.smallest
        if example.verdict == "xpass":
            return f"passes, though {example.gap} is open: narrow that gap or give its fixed_in"
        if example.outcome == "wrong":
            names = dict.fromkeys(name for result in self.results for name in result.failed_checks)
            return f"silent wrong answer ({', '.join(names)})"
        return f"{example.outcome}: {first_line(example.message)}"


@lru_cache(maxsize=64)
def passes_of(column: Column) -> Table:
    return Table([result for result in column.results if result.outcome == "pass"])


def size(result: Result) -> tuple[float, int, str]:
    """For finding the simplest case of several."""
    elements = result.params.get("elements", 0)
    return (0 if isinstance(elements, str) else elements, result.id.count("/"), result.id)


def first_line(message: str) -> str:
    return message.strip().split("\n")[0][:200]


def gist(message: str) -> str:
    """An error's first line, without the sizes, indices and paths that vary from case to case."""
    return re.sub(r"\(Batch element \d+\): |\[[^\]]*\]|\{\{.*?\}\}|(?<!\S)/\S+|\d+", "", message.split("\n")[0])[:200]


def at_worst_argument(failure: Attempt) -> dict[str, str]:
    """For an elementwise op: what an id says to give every element the argument that failed worst."""
    arguments = next((check.argument for check in failure.checks if check.state == "fail" and check.argument), {})
    return {str(OperandKey(name, "fill")): value.lower() for name, value in arguments.items()}


def causes(column: Column, chosen: Callable[[Result], bool]) -> list[Cause]:
    """Silent wrong answers first, then the largest groups."""
    groups: dict[tuple[object, ...], list[Result]] = {}
    for result in filter(chosen, column.results):
        groups.setdefault(likely_cause(result), []).append(result)
    found = [Cause(column, results) for results in groups.values()]
    return sorted(found, key=lambda cause: (cause.smallest.outcome != "wrong", -len(cause.results), cause.smallest.id))


def likely_cause(result: Result) -> tuple[object, ...]:
    gap = result.gap or result.framework_gap
    if result.outcome == "wrong":
        return (result.verdict, gap, result.op, *map(result.params.get, ("family", "derivative")))
    return (result.verdict, gap, result.call, result.outcome, gist(result.message))


def rerun_command(case_id: str, target: str, selection: Selection) -> str:
    words = ["conformance", "run", "--target", target, "--where", f"id={case_id}"]
    words += _own_code(case_id, selection)
    words += ["--python", selection.python] if selection.python else []
    return shlex.join([*words, "--out", "conformance-results-rerun.jsonl"])


def repro_command(case_id: str, target: str, selection: Selection, symptom: Reported | None) -> str:
    """It carries the symptom, so that its script looks for that on a machine without the target too."""
    words = ["conformance", "repro", case_id, "--target", target, *_own_code(case_id, selection)]
    return shlex.join([*words, *(symptom.options if symptom else ())])


def _own_code(case_id: str, selection: Selection) -> list[str]:
    uses = [("--use", use) for use in selection.uses if use.partition("=")[0] == op_in(case_id)]
    return [word for pair in (*(("--suite", suite) for suite in selection.suites), *uses) for word in pair]


def failure_text(result: Result, selection: Selection, gate_options: Sequence[str] = ()) -> str:
    """All that someone needs to know of one failure. With the gate's options, a rerun comes to the same verdict."""
    lines = [f"{result.subject} {result.id}: {result.verdict} ({result.outcome})", result.message]
    if result.gap:
        state = {
            "regression": "the gap {} was to be fixed in this version",
            "xpass": "the gap {} is open, but its witness passes",
            "fail": "this is past the `off_by` or `within` of the gap {}, or its `share`",
        }
        lines.append(state.get(result.verdict, "the gap {} is known").format(result.gap))
    if result.framework_gap:
        lines.append(f"the framework's own call fails in this way: conformance gaps show {result.framework_gap}")
    if result.retry and result.retry.message != result.message:
        lines.append(f"second attempt: {result.retry.outcome} {result.retry.message}".strip())
    rerun = f"rerun: {rerun_command(result.id, result.target, selection)} {shlex.join(gate_options)}"
    return "\n".join([*filter(None, lines), rerun.rstrip()])
