"""Which known gaps a list of calls would meet. A watched call has shapes and options, and says nothing of its data."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from conformance.case.conditions import Condition, all_hold
from conformance.case.listed import Listed
from conformance.case.model import Case
from conformance.case.params import OperandKey, Value
from conformance.errors import UsageError
from conformance.registry.gap import Gap

_MOST_SHOWN = 5


@dataclass(frozen=True)
class Met:
    """A gap, the section of `gaps for` that it stands in, and the calls that meet it."""

    gap: Gap
    section: str
    calls: list[Listed]
    depends_on_data: bool


def sections_met(sections: Mapping[str, Sequence[Gap]], calls: Sequence[Listed]) -> dict[str, list[Met]]:
    """Each section's gaps that cover a call whatever its data, and then those that do so only for some."""
    possible = cache(lambda case: list(_with_any_data(case)))
    met: dict[str, list[Met]] = {key: [] for key in (*sections, "depends_on_data")}
    for key, gaps in sections.items():
        for gap in gaps:
            always, sometimes = [], []
            for call in (call for call in calls if gap.may_cover(call.case.op.name)):
                if all(_covers(gap, call.case, facts, surely=True) for facts in possible(call.case)):
                    always.append(call)
                elif any(_covers(gap, call.case, facts, surely=False) for facts in possible(call.case)):
                    sometimes.append(call)
            if always:
                met[key].append(Met(gap, key, always, False))
            if sometimes:
                met["depends_on_data"].append(Met(gap, key, sometimes, True))
    return met


def _with_any_data(case: Case) -> Iterator[Mapping[str, Value]]:
    alike: list[dict[str, Value]] = []
    for name, param in case.op.params.items():
        if case[name] in param.look_alike:
            alike += [{name: value} for value in param.look_alike]
    for kind in case.op.kinds:
        for change in alike or [{}]:
            with contextlib.suppress(UsageError):  # Not every kind goes with every dtype.
                yield case.but(kind=kind, **change).facts


def _covers(gap: Gap, case: Case, facts: Mapping[str, Value], surely: bool) -> bool:
    """Whether the gap covers the case for all values of the parameters that only set data, or else for some."""

    def hold(conditions: Sequence[Condition], on_data: bool) -> bool:
        known = [condition for condition in conditions if not _is_on_data(condition.key, case)]
        return (on_data or len(known) == len(conditions)) and all_hold(known, case.id, case.op.name, facts)

    return hold(gap.conditions, not surely) and not any(hold(unless, surely) for unless in gap.exceptions)


def _is_on_data(key: str, case: Case) -> bool:
    params = case.op.params
    if key in params:
        return params[key].data_only
    of_operand = OperandKey.parse(key)
    return of_operand is not None and of_operand.fact in ("fill", "slice") and of_operand.operand in case.op.operands


def call_fields(met: Met) -> list[dict[str, object]]:
    return [{"id": call.case.id, "line": call.line, "comment": call.comment} for call in met.calls]


def call_lines(met: Met) -> list[str]:
    """What to print under a gap."""
    gap, calls, lines = met.gap, met.calls, []
    if met.depends_on_data:
        unless = "".join(f"; unless {' '.join(conditions)}" for conditions in gap.unless)
        lines.append(f"    where {' '.join(gap.where)}{unless}")
    for call in calls[:_MOST_SHOWN]:
        lines.append(f"      {call.case.id}  # {call.comment or f'line {call.line} of the list'}")
    if rest := calls[_MOST_SHOWN:]:
        seen = {place for call in calls[:_MOST_SHOWN] for place in _places(call)}
        places = dict.fromkeys(place for call in rest for place in _places(call) if place not in seen)
        also = f", also from {', '.join(places)}" if places else ""
        lines.append(f"      and {len(rest)} more, which --json lists{also}")
    return lines


def _places(call: Listed) -> list[str]:
    return [place for place in call.comment.partition(" from ")[2].split(", ") if place]
