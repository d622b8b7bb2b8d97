"""Sorting the gaps for one stack, or for an upgrade, by what the registry claims and what runs have shown."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from conformance.registry.cards import names_card
from conformance.registry.gap import Gap
from conformance.registry.releases import Presence, presence
from conformance.results.schema import Environment

#: The sections that only a run can put a gap in.
BY_RUNS = ("may_end", "may_bring", "not_there")


def sections_for(gaps: Sequence[Gap], stack: Environment) -> dict[str, list[Gap]]:
    sections: dict[str, list[Gap]] = {"fixed_later": [], "no_fix": [], "not_there": []}
    for gap in _silent_first(gaps):
        if (now := _standing(gap, stack)) != "ruled out":
            sections["not_there" if now == "not there" else "fixed_later" if gap.fixed_in else "no_fix"].append(gap)
    return sections


def sections_between(gaps: Sequence[Gap], stack: Environment, upgraded: Environment) -> dict[str, list[Gap]]:
    sections: dict[str, list[Gap]] = {key: [] for key in ("ends", "brings", "stays", *BY_RUNS)}
    for gap in _silent_first(gaps):
        match _standing(gap, stack), _standing(gap, upgraded):
            case "ruled out", "ruled out":
                continue
            case "ruled out" | "not there", "ruled out" | "not there":
                key = "not_there"
            case (_, "ruled out") | ("seen", "not there"):
                key = "ends"
            case ("ruled out", _) | ("not there", "seen"):
                key = "brings"
            case _, "not there":
                key = "may_end"
            case "not there", _:
                key = "may_bring"
            case _:
                key = "stays"
        sections[key].append(gap)
    return sections


def unsettled(gap: Gap, stack: Environment) -> list[str]:
    """What must also hold for the gap to be open, of which the stack says nothing."""
    if _standing(gap, stack) == "ruled out":
        return []
    found = [f"{name}={str(has).lower()}" for name, has in gap.capabilities.items() if name not in stack.capabilities]
    for name, span in gap.versions.items():
        if name not in stack.versions:
            found.append(f"{name}={span.strip()}" if span.strip()[:1].isdigit() else f"{name}{span.strip()}")
    if gap.gpu and not any(names_card(name, stack.device, stack.architecture, surely=True) for name in gap.gpu):
        found.append(" or ".join(f"gpu={name}" for name in gap.gpu))
    lacking = gap.fixes_not_reached(stack)
    if lacking and stack.versions.keys().isdisjoint(lacking):
        found.append(" or ".join(f"{name}<{gap.fixed_in[name]}" for name in lacking))
    return found


def _standing(gap: Gap, stack: Environment) -> Presence | Literal["ruled out"]:
    return presence(gap, stack) if gap.concerns(stack) and not gap.is_fixed(stack) else "ruled out"


def _silent_first(gaps: Sequence[Gap]) -> list[Gap]:
    return sorted(gaps, key=lambda gap: "wrong" not in gap.outcome)
