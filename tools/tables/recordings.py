"""What follows from the recorded runs, judged with the present registry."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from conformance.errors import CannotJudge
from conformance.gate.judgement import judge_runs
from conformance.registry.rules import Registry
from conformance.results.reader import Run
from conformance.results.schema import VERDICTS, Result, Selection
from conformance.sizes import show_size
from tools.tables.markdown import names, plain, table

#: These have a column even if no run has one. Any other verdict gets a column when it occurs.
_USUAL = ("pass", "xfail", "unjudged", "skip")


@dataclass
class _Row:
    """One target of a file, or of a stack's folder."""

    families: list[str] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)

    def files(self, stem: str) -> str:
        return f"`{stem}/`: {', '.join(sorted(self.families))}" if self.families else f"`{stem}`"


def _stem_and_family(run: Run) -> tuple[str, str]:
    """A file `STACK/FAMILY` that holds that family is one part of its stack's run."""
    name = run.path.name.removesuffix(".gz").removesuffix(".jsonl")
    return (run.path.parent.name, name) if f"group={name}" in run.header.selection.where else (name, "")


def _cases(selection: Selection, family: str) -> str:
    if selection.cases:
        return "a list of ids"
    words = names([selection.tier, *(text for text in selection.where if text != f"group={family}")])
    return f"{words}, up to {show_size(selection.max_memory)}" if selection.max_memory else words


def _lacked_memory(result: Result) -> bool:
    """The only other reason for this outcome is a `skip` gap."""
    return result.outcome == "skipped" and not result.message.startswith("not run")


def table_of_runs(runs: Sequence[Run], registry: Registry) -> str:
    judgement = judge_runs(runs, registry)
    if judgement.problems:
        raise CannotJudge("; ".join(judgement.problems))
    order = list(dict.fromkeys(column.target for column in judgement.columns))
    found: dict[tuple[str, str, str, str, str], _Row] = {}
    for run in runs:
        header, (stem, family) = run.header, _stem_and_family(run)
        for target, results in run.by_target.items():
            key = (target, stem, header.version, str(header.targets[target]), _cases(header.selection, family))
            row = found.setdefault(key, _Row())
            row.families += [family] if family else []
            row.results += results.values()

    seen = {result.verdict for run in runs for result in run.results}
    verdicts = [verdict for verdict in VERDICTS if verdict in _USUAL or verdict in seen]
    rows: list[list[str | float]] = []
    for key, row in sorted(found.items(), key=lambda item: (order.index(item[0][0]), item[0])):
        (target, stem, release, stack, cases), counts = key, Counter(result.verdict for result in row.results)
        numbers = [*(counts[verdict] for verdict in verdicts), sum(map(_lacked_memory, row.results))]
        rows.append([f"`{target}`", plain(stack), row.files(stem), plain(release), cases, *numbers])
    return table(["Target", "Stack", "Files", "Release", "Cases", *verdicts, "Left out for memory"], rows)
