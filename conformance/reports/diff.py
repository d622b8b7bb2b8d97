"""What changed between two runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from conformance.gate.causes import first_line, gist, size
from conformance.results.reader import Run
from conformance.results.schema import FAILURES, Environment, Result

BROKE, LOST, VAGUER, FIXED, CHANGED, ADDED = (
    "Broke",
    "No longer run",
    "Lost accuracy, and still passes",
    "Fixed",
    "Fails in another way",
    "Newly run",
)
#: A passing check has lost accuracy if it grew this many times, to this part of its limit. Less is rounding luck.
_GROWTH, _NOTABLE = 10, 0.1
_JUDGED = {"pass", *FAILURES}


@dataclass
class Comparison:
    title: str
    environment: list[str]
    common: int = 0
    changes: dict[str, list[tuple[Result, str]]] = field(default_factory=dict)

    @property
    def is_worse(self) -> bool:
        return BROKE in self.changes or LOST in self.changes

    def lines(self, most: int) -> Iterator[str]:
        yield f"{self.title}: {self.common:,} cases judged in both"
        yield from (f"  {change}" for change in self.environment or ["the environment is the same"])
        for heading in (BROKE, LOST, VAGUER, FIXED, CHANGED, ADDED):
            if found := self.changes.get(heading):
                ops = Counter(result.op for result, _ in found).most_common()
                yield f"  {heading}: {len(found):,} ({', '.join(f'{op} {count:,}' for op, count in ops)})"
                found.sort(key=lambda change: (change[0].outcome != "wrong", size(change[0])))
                yield from (f"    {result.id}: {detail}" for result, detail in found[:most])


def compare(old: Run, new: Run) -> list[Comparison]:
    """Targets pair up by name; two runs of one target each are compared whatever those are called."""
    before, after = old.header.targets, new.header.targets
    pairs = [(*before, *after)] if len(before) == len(after) == 1 else [(name, name) for name in {**before, **after}]
    comparisons, olds, news = [], old.by_target, new.by_target
    for was, now in pairs:
        comparison = Comparison(was if was == now else f"{was} -> {now}", _differences(before.get(was), after.get(now)))
        earlier, later = olds.get(was, {}), news.get(now, {})
        for case_id, result in {**earlier, **later}.items():
            a, b = earlier.get(case_id), later.get(case_id)
            if a and b and a.outcome in _JUDGED and b.outcome in _JUDGED:
                comparison.common += 1
                change = _change(a, b)
            else:
                change = _change_in_coverage(a, b)
            if change:
                comparison.changes.setdefault(change[0], []).append((result, change[1]))
        comparisons.append(comparison)
    return comparisons


def _told(result: Result) -> str:
    flaky = " (the second attempt passed)" * bool(result.retry and result.retry.outcome == "pass")
    return f"{result.outcome}{flaky} {first_line(result.message)}".strip()


def _change_in_coverage(old: Result | None, new: Result | None) -> tuple[str, str] | None:
    """For a case that one run at most has judged."""
    if old and old.outcome in _JUDGED:
        return LOST, _told(new) if new else "not in the new run"
    return (ADDED, _told(new)) if new and new.outcome in _JUDGED else None


def _change(old: Result, new: Result) -> tuple[str, str] | None:
    if new.outcome == "pass":
        return (FIXED, f"was {_told(old)}") if old.outcome != "pass" else _vaguer(old, new)
    if old.outcome == "pass":
        return BROKE, _told(new)
    if new.outcome != old.outcome:  # A loud failure that turns silent is a break.
        return (BROKE if new.outcome == "wrong" else CHANGED), f"{_told(new)}; was {old.outcome}"
    if new.outcome == "wrong" and set(new.failed_checks) != set(old.failed_checks):
        return CHANGED, f"wrong in {', '.join(new.failed_checks)}; was wrong in {', '.join(old.failed_checks)}"
    if new.outcome == "error" and gist(new.message) != gist(old.message):
        return CHANGED, f"{_told(new)}; was {_told(old)}"
    return None


def _vaguer(old: Result, new: Result) -> tuple[str, str] | None:
    for was, now in zip(old.checks, new.checks, strict=False):
        if not now.value or now.value < _NOTABLE * now.limit:
            continue
        if was.name == now.name and was.state == "pass" and now.value >= _GROWTH * (was.value or 0):
            return VAGUER, f"{now.name} went from {was.value:g} to {now.value:g} (limit {now.limit:g})"
    return None


def _differences(old: Environment | None, new: Environment | None) -> list[str]:
    if not (old and new):
        return [f"only the {'old' if old else 'new'} run has this target"]
    a, b = (
        {"platform": e.platform, "device": e.device, "architecture": e.architecture}
        | {f"has {name}": has for name, has in e.capabilities.items()}
        | e.versions
        | e.settings
        for e in (old, new)
    )
    return [f"{key}: {a.get(key, 'none')} -> {b.get(key, 'none')}" for key in a | b if a.get(key) != b.get(key)]
