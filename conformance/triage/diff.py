"""What changed between two runs."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from packaging.version import Version

from conformance.case.conditions import Condition, all_hold
from conformance.checks.failures import in_words
from conformance.checks.scores import Measurement
from conformance.gate.judgement import Column, Judgement
from conformance.registry.rules import Registry, Rules
from conformance.registry.versions import parse_version
from conformance.results.reader import Run
from conformance.results.schema import FAILURES, JUDGED, Environment, Result
from conformance.triage.causes import first_line, size
from conformance.triage.changes import Kind, check_changes, kind_of_change
from conformance.triage.pairing import Pair, Pairing
from conformance.words import counted

#: A run under another of these is no other release.
_INCIDENTAL = ("python", "numpy")


@dataclass
class Change:
    """One case in both runs. `result` is the newer of those that there are."""

    old: Result | None
    new: Result | None
    result: Result

    @property
    def detail(self) -> str:
        return _detail(self)


@dataclass
class Group:
    """Changes of one kind to one op. `gap` matches their new results, or else their old ones."""

    kind: Kind
    op: str
    gap: str | None
    changes: list[Change]


@dataclass
class Comparison:
    """One target in both runs. The pairs are old, then new; the rules serve only to name gaps.

    `apart` counts the cases that were left out because only one run has them.
    """

    targets: tuple[str, str]
    stacks: tuple[Environment | None, Environment | None]
    rules: tuple[Rules | None, ...]
    common: int = 0
    apart: int = 0
    changes: dict[Kind, list[Change]] = field(default_factory=dict)

    @property
    def is_worse(self) -> bool:
        return any(kind.is_worse for kind in self.changes)

    @property
    def environment(self) -> list[str]:
        return _differences(*self.stacks)

    @property
    def title(self) -> str:
        releases = (f"{e.framework} {e.versions.get(e.framework, '')}".strip() for e in self.stacks if e)
        return f"{' → '.join(dict.fromkeys(self.targets))}: {' → '.join(dict.fromkeys(releases))}"

    def add(self, case_id: str, earlier: Mapping[str, Result], later: Mapping[str, Result]) -> None:
        old, new = earlier.get(case_id), later.get(case_id)
        self.common += bool(old and new and old.outcome in JUDGED and new.outcome in JUDGED)
        if kind := kind_of_change(old, new):
            self.changes.setdefault(kind, []).append(Change(old, new, new or earlier[case_id]))

    def groups(self) -> Iterator[Group]:
        """Kind by kind; in each, those with silent wrong answers first, and then the largest."""
        for kind, found in self._lists():
            grouped: dict[tuple[str, str | None], list[Change]] = {}
            for change in found:
                was, now = map(_gap, (change.old, change.new), self.rules)
                fails = change.new and change.new.outcome in FAILURES
                grouped.setdefault((change.result.op, now if fails else now or was), []).append(change)
            groups = [Group(kind, op, gap, changes) for (op, gap), changes in grouped.items()]
            yield from sorted(groups, key=lambda g: (g.changes[0].result.outcome != "wrong", -len(g.changes)))

    def lines(self, most: int) -> Iterator[str]:
        yield f"{' -> '.join(dict.fromkeys(self.targets))}: {counted(self.common, 'case')} judged in both"
        yield from (f"  {change}" for change in self.environment or ["the environment is the same"])
        for kind, found in self._lists():
            ops = Counter(change.result.op for change in found).most_common()
            yield f"  {kind.value}: {len(found):,} ({', '.join(f'{op} {count:,}' for op, count in ops)})"
            yield from (f"    {change.result.id}: {change.detail}{self._gaps(change)}" for change in found[:most])

    def as_json(self) -> dict[str, Any]:
        changes = [
            {"id": change.result.id, "change": kind.name.lower()}
            | {
                side: result
                and {"outcome": result.outcome, "message": result.message, "checks": result.checks}
                | {"gap": _gap(result, rules)}
                for side, result, rules in zip(("old", "new"), (change.old, change.new), self.rules, strict=True)
            }
            for kind, found in self._lists()
            for change in found
        ]
        targets = {"old": self.targets[0], "new": self.targets[1]}
        return {**targets, "environment": self.environment, "judged_in_both": self.common, "changes": changes}

    def _lists(self) -> Iterator[tuple[Kind, list[Change]]]:
        """In each, silent wrong answers first, then the smallest cases."""
        for kind in Kind:
            if found := self.changes.get(kind):
                yield kind, sorted(found, key=lambda change: (change.result.outcome != "wrong", size(change.result)))

    def _gaps(self, change: Change) -> str:
        was, now = map(_gap, (change.old, change.new), self.rules)
        names = [f"gap {now}"] if now else []
        if was not in (None, now):
            names.append(f"was gap {was}")
        return f" [{'; '.join(names)}]" if names else ""


@dataclass
class Diff:
    """What two runs come to, with the exit status of `conformance diff`. `where` has the conditions as written."""

    comparisons: list[Comparison]
    pairing: Pairing
    where: Sequence[str] = ()

    @property
    def status(self) -> int:
        if any(comparison.is_worse for comparison in self.comparisons):
            return 1
        return 0 if any(comparison.common for comparison in self.comparisons) else 3

    @property
    def headline(self) -> str:
        if not self.comparisons:
            return "No target is in both runs, so nothing was compared"
        if self.status == 3:
            meeting = f" that meets {' and '.join(self.where)}" if self.where else ""
            return f"No case{meeting} was judged in both runs"
        if self.status == 1:
            return "Something broke, got much worse, or is no longer run"
        lost = any(Kind.NO_LONGER_JUDGED in comparison.changes for comparison in self.comparisons)
        return f"Nothing broke, {'but some cases are no longer judged' if lost else 'and no coverage was lost'}"

    def opening_lines(self) -> Iterator[str]:
        """What a reader must know before the comparisons."""
        if not self.comparisons:
            yield f"{self.headline}."
        if self.pairing.left_out_in_words:
            yield f"Left out: {self.pairing.left_out_in_words}."
        if self.pairing.suggestion:
            yield f"To compare targets of other names, add: {self.pairing.suggestion}"

    def as_json(self) -> dict[str, Any]:
        return {
            "worse": self.status == 1,
            "headline": self.headline,
            "left_out": self.pairing.left_out,
            "suggestion": self.pairing.suggestion,
            "targets": [comparison.as_json() for comparison in self.comparisons],
        }


def compare(
    old: Run, new: Run, registry: Registry, where: Sequence[Condition] = (), pairs: Sequence[Pair] = ()
) -> list[Comparison]:
    """Without `pairs`, targets pair up by name, or as they are if each run has one."""
    before, after = old.header.targets, new.header.targets
    comparisons = []
    for was, now in Pairing(before, after, pairs).pairs:
        stacks = before.get(was), after.get(now)
        comparison = Comparison((was, now), stacks, tuple(registry.rules(stack) if stack else None for stack in stacks))
        earlier, later = old.by_target.get(was, {}), new.by_target.get(now, {})
        for case_id, result in {**earlier, **later}.items():
            if not where or all_hold(where, case_id, result.op, result.params):
                comparison.add(case_id, earlier, later)
        comparisons.append(comparison)
    return comparisons


def between_releases(judgement: Judgement) -> list[Comparison]:
    """For each target that was run on several releases, each case against the last release that has it."""
    series: dict[tuple[object, ...], dict[tuple[object, ...], list[Column]]] = {}
    for column in judgement.columns:
        stack = column.environment
        card = "" if stack.platform == "cpu" else stack.architecture
        line = (column.target, stack.platform, card, *stack.calls.items())
        series.setdefault(line, {}).setdefault(_release(stack), []).append(column)
    ordered = ([releases[key] for key in sorted(releases)] for releases in series.values())
    return [comparison for releases in ordered for comparison in _steps(releases, judgement.registry)]


def _steps(releases: Sequence[Sequence[Column]], registry: Registry) -> Iterator[Comparison]:
    """A small run between two large ones must not hide what changed from one of those to the other."""
    results = [{r.id: r for column in reversed(columns) for r in column.results} for columns in releases]
    for new in range(1, len(releases)):
        left = set(results[new])
        for old in reversed(range(new)):
            shared = sorted(left.intersection(results[old]))
            left.difference_update(shared)
            if shared or old == new - 1:
                was, now = releases[old][0], releases[new][0]
                stacks = was.environment, now.environment
                comparison = Comparison((was.target, now.target), stacks, tuple(map(registry.rules, stacks)))
                comparison.apart = len(results[old].keys() ^ results[new].keys())
                for case_id in shared:
                    comparison.add(case_id, results[old], results[new])
                yield comparison


def _release(stack: Environment) -> tuple[object, ...]:
    """Sorts by the framework's version, and then by those of its libraries."""
    names = sorted(stack.versions.keys() - _INCIDENTAL, key=lambda name: (name != stack.framework, name))
    return tuple((name, parse_version(stack.versions[name]) or Version("0"), stack.versions[name]) for name in names)


def _gap(result: Result | None, rules: Rules | None) -> str | None:
    """The gap that matches a failure, or that kept the case from running."""
    if not (result and rules) or result.outcome == "pass":
        return None
    result = copy.copy(result)  # The gate's verdict stays as it is.
    rules.apply(result)
    return None if result.verdict == "fail" else result.gap


def _detail(change: Change) -> str:
    old, new = change.old, change.new
    if not (old and new):
        return _told(new) if new else "not in the new run"
    moved = [_moved(*pair) for pair in check_changes(old, new)]
    if not moved:
        return f"{_told(new)}; was {_told(old)}"
    now, was = _outcome(new), _outcome(old)
    if new.outcome == old.outcome == "wrong" and new.failed_checks != old.failed_checks:
        now, was = (f"wrong in {', '.join(result.failed_checks)}" for result in (new, old))
    outcomes = f"{now}{_looks(new)}; was {was}{_looks(old)}"
    return "; ".join([*moved, outcomes] if new.outcome in FAILURES or old.outcome in FAILURES else moved)


def _moved(was: Measurement | None, now: Measurement) -> str:
    def value(check: Measurement) -> str:
        return "not finite" if check.value is None else f"{check.value:g}"

    went = "is" if not was else "is still" if was.value == now.value else f"went from {value(was)} to"
    return f"{now.name} {went} {value(now)} (limit {now.limit:g})"


def _outcome(result: Result) -> str:
    is_flaky = result.retry and result.retry.outcome == "pass"
    return f"{result.outcome} (the second attempt passed)" if is_flaky else result.outcome


def _looks(result: Result) -> str:
    words = in_words(result.symptoms, result.explanations, result.dtype)
    return f" ({words})" if words else ""


def _told(result: Result) -> str:
    failed = "; ".join(str(check) for check in result.checks if check.state == "fail")
    return f"{_outcome(result)} {first_line(result.message or failed)}".strip()


def _differences(old: Environment | None, new: Environment | None) -> list[str]:
    if not (old and new):
        return [f"only the {'old' if old else 'new'} run has this target"]
    a, b = (
        {"platform": e.platform, "device": e.device, "architecture": e.architecture}
        | {f"has {name}": has for name, has in e.capabilities.items()}
        | e.versions
        | e.settings
        | {f"call of {op}": call for op, call in e.calls.items()}
        for e in (old, new)
    )
    return [f"{key}: {a.get(key, 'none')} -> {b.get(key, 'none')}" for key in a | b if a.get(key) != b.get(key)]
