"""Finding the smallest case that fails in the same way, and which of its features the failure needs."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from conformance.case.conditions import Condition, all_hold, parse_condition
from conformance.case.model import Case
from conformance.case.params import OperandKey, Shape, Value, spell
from conformance.checks.elements import AVERAGE, BIAS
from conformance.errors import UsageError
from conformance.gate.judgement import Column
from conformance.registry.gap import Entry
from conformance.registry.rules import Registry, Rules
from conformance.results.schema import FAILURES, RED, Attempt
from conformance.run.job import Job
from conformance.run.session import open_targets, result_of
from conformance.triage.causes import at_worst_argument, gist

#: Each is tried in place of any that comes after it, or that is not listed.
_SIMPLE_KINDS, _SIMPLE_DTYPES = ("identity", "normal"), ("float32", "float64", "complex64")
#: Where a failure depends on the data, each smaller case gets this many inputs.
_SEEDS = 8
#: Below this length every size is tried, time allowing, since a fault need not hit all that are larger.
_SCANNED = 1024
#: A failure by this many times the limit is likely to show on other hardware too.
_CLEARLY = 4

Changes = Mapping[str, Value | Shape | None]


class Slot(NamedTuple):
    """Where an id states one length: the key of a shape and an index into it, or the name of a parameter."""

    key: str
    at: int | None = None


@dataclass(frozen=True)
class Observation:
    """What was learnt of the smallest case. `needs` is the value without which it passes, if it is about one."""

    words: str
    needs: Condition | None = None


@dataclass
class Shrunk:
    """`bounds` are the least sizes at which the failure was seen. `finished` is false if the time ran out."""

    case: Case
    attempt: Attempt
    observations: list[Observation] = field(default_factory=list)
    bounds: list[Condition] = field(default_factory=list)
    finished: bool = True

    @property
    def notes(self) -> list[str]:
        return [observation.words for observation in self.observations]

    @property
    def needs(self) -> list[Condition]:
        return [observation.needs for observation in self.observations if observation.needs]


class Attempting(Protocol):
    """What tries cases: a run's `Session`, or one in a user's own process."""

    def prepare(self, case: Case) -> list[Job] | Attempt: ...
    def attempt(self, jobs: Sequence[Job] | Attempt, target: str) -> Attempt: ...


class _OutOfTime(Exception):
    pass


class Shrinker:
    """`rules` keep it from running a known hang, and from straying from one known gap into another.

    With `within_gap`, a case of a known gap must stay one, and stay well past its limit, as a witness must.
    """

    def __init__(
        self, session: Attempting, target: str, rules: Rules | None, seconds: float, within_gap: bool = False
    ) -> None:
        self._session, self._target, self._rules, self._within_gap = session, target, rules, within_gap
        self._deadline = time.monotonic() + seconds
        self._tried: dict[str, Attempt | None] = {}
        self._seeds = 1
        self._is_same: Callable[[Case, Attempt], bool] = lambda case, attempt: attempt.outcome in FAILURES

    def attempt(self, case: Case) -> Attempt | None:
        """None for a case that is not to be run."""
        if case.id not in self._tried:
            if time.monotonic() > self._deadline and self._tried:
                raise _OutOfTime
            held = self._rules and self._rules.forbidding(case.id, case.op.name, case.facts) and self._tried
            self._tried[case.id] = None if held else self._session.attempt(self._session.prepare(case), self._target)
        return self._tried[case.id]

    def shrink(self, case: Case) -> Shrunk | None:
        """None if the case does not fail."""
        first = self.attempt(case)
        if first is None or first.outcome not in FAILURES:
            return None
        self._is_same = self._likeness(case, first)
        self._best = Shrunk(case, first)
        try:
            self._seeds = 1 if all(self._fails(case, {"seed": case["seed"] + step}) for step in (1, 2, 3)) else _SEEDS
            for scan in (False, True):
                before = None
                while before is not self._best.case:
                    before = self._best.case
                    self._simplify()
                    for slots in self._lengths():
                        self._shorten(slots, scan)
            self._best.observations = list(self._observations())
        except _OutOfTime:
            self._best.finished = False
        return self._best

    def _likeness(self, case: Case, first: Attempt) -> Callable[[Case, Attempt], bool]:
        def gap_of(case: Case, attempt: Attempt) -> str | None:
            if self._rules is None:
                return None
            self._rules.apply(result := result_of(case, self._target, attempt))
            return result.gap if result.verdict == "xfail" else None

        gap = gap_of(case, first)
        allowed_gaps = {gap} if self._within_gap else {gap, None}

        def is_same(other: Case, attempt: Attempt) -> bool:
            if attempt.outcome != first.outcome or gap_of(other, attempt) not in allowed_gaps:
                return False
            if self._within_gap and attempt.excess < min(first.excess, _CLEARLY):
                return False
            if first.outcome == "wrong" and {AVERAGE.name, BIAS.name}.issuperset(first.failed_checks):
                return bool(attempt.symptoms)  # Errors that showed only together may show one by one.
            if first.outcome == "wrong":
                return not set(attempt.failed_checks).isdisjoint(first.failed_checks)
            return first.outcome != "error" or gist(attempt.message) == gist(first.message)

        return is_same

    def _changed(self, case: Case, changes: Changes) -> Case | None:
        with contextlib.suppress(UsageError):
            return case.but(**changes)
        return None

    def _fails(self, case: Case, changes: Changes) -> Shrunk | None:
        for seed in range(self._seeds) if self._seeds > 1 else [None]:
            other = self._changed(case, {"seed": seed, **changes})
            if other and (attempt := self.attempt(other)) and self._is_same(other, attempt):
                return Shrunk(other, attempt)
        return None

    def _adopt(self, changes: Changes) -> bool:
        found = self._fails(self._best.case, changes)
        self._best = found or self._best
        return found is not None

    def _simplify(self) -> None:
        if (fills := at_worst_argument(self._best.attempt)) and not fills.keys() & self._best.case.changed.keys():
            self._seeds = 1 if self._adopt(fills) else self._seeds
        kept = {str(OperandKey(operand, "fill")) for operand in self._best.case.operand_facts}
        if self._seeds > 1:
            kept.add("seed")
        for name in self._best.case.changed:
            if name not in kept:
                self._adopt({name: None})
        for key, order in (("dtype", _SIMPLE_DTYPES), ("kind", _SIMPLE_KINDS)):
            now = getattr(self._best.case, key)
            simpler = order[: order.index(now)] if now in order else (*order, self._best.case.op.kinds[0])
            for value in simpler:
                if value != now and self._adopt({key: value}):
                    break
        for axis in reversed(range(len(self._best.case.shape))):
            shape = self._best.case.shape
            if len(shape) > 1:
                self._adopt({"shape": shape[:axis] + shape[axis + 1 :]})

    def _shapes(self) -> dict[str, Shape]:
        """Those that the id states, by their keys in it."""
        case = self._best.case
        return {"shape": case.shape, **{str(OperandKey(name, "shape")): s for name, s in case.operand_shapes.items()}}

    def _slots(self) -> dict[Slot, int]:
        slots = {Slot(key, at): n for key, shape in self._shapes().items() for at, n in enumerate(shape)}
        for name, value in self._best.case.changed.items():
            if type(value) is int and name != "seed":
                slots[Slot(name)] = value
        return slots

    def _lengths(self) -> list[list[Slot]]:
        """Lengths that are equal together, since the op may need that, and then each alone. The longest go first."""
        slots, shape = self._slots(), self._best.case.shape
        groups = [tuple(slot for slot in slots if slots[slot] == n) for n in set(slots.values())]
        if len(shape) > 1 and shape[-2] == shape[-1]:
            groups.append((Slot("shape", len(shape) - 2), Slot("shape", len(shape) - 1)))
        groups += [(slot,) for slot in slots]
        return sorted(map(list, dict.fromkeys(groups)), key=lambda group: (-slots[group[0]], -len(group)))

    def _with_length(self, slots: Sequence[Slot], length: int) -> Changes:
        shapes, changes = self._shapes(), dict[str, Value | Shape]()
        for key, at in slots:
            if at is None:
                changes[key] = length
            else:
                changes[key] = shapes[key] = (*shapes[key][:at], length, *shapes[key][at + 1 :])
        return changes

    def _shorten(self, slots: list[Slot], scan: bool) -> None:
        """Adopt the shortest length that still fails. Not 0, since empty input takes other code."""
        lengths = {self._slots().get(slot, 0) for slot in slots}
        low, high = 0, min(lengths)
        if len(lengths) > 1 or high < 2:
            return
        if not any(self._changed(self._best.case, self._with_length(slots, n)) for n in (high - 1, high // 2, 1)):
            return
        stop = time.monotonic() + (self._deadline - time.monotonic()) / 3
        for low in range(1, min(high, _SCANNED if scan else 4)):
            if self._adopt(self._with_length(slots, low)) or (scan and time.monotonic() > stop):
                return
        while not scan and high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self._adopt(self._with_length(slots, middle)) else (middle, high)

    def _passes(self, changes: Changes) -> Case | None:
        """The changed case, if it was run and is right."""
        other = self._changed(self._best.case, {"seed": None, **changes})
        attempt = other and not self._fails(self._best.case, changes) and self.attempt(other)
        return other if attempt and attempt.outcome == "pass" else None

    def _observations(self) -> Iterator[Observation]:
        case, told = self._best.case, set[Slot]()
        for slots in self._lengths():
            length = self._slots()[slots[0]]
            if length > 1 and told.isdisjoint(slots) and (below := self._passes(self._with_length(slots, length - 1))):
                told.update(slots)
                yield Observation(self._boundary(slots, length, below))
        if len(case.shape) > 1 and case.shape[0] == 1 and self._passes({"shape": case.shape[1:]}):
            yield Observation(f"needs {len(case.shape)} axes")
        for name, value in case.changed.items():
            if name != "seed" and Slot(name) not in told and self._passes({name: None}):
                yield Observation(f"needs {name}:{spell(value)}", Condition(name, "=", (spell(value),)))
        for key, plain in (("dtype", _SIMPLE_DTYPES[0]), ("kind", _SIMPLE_KINDS[-1])):
            own = getattr(case, key)
            if own != plain and self._passes({key: plain}):
                yield Observation(f"needs the {key} {own}; passes with {plain}", Condition(key, "=", (own,)))
        if self._seeds > 1:
            yield Observation("depends on the data: some seeds pass")

    def _boundary(self, slots: list[Slot], length: int, below: Case) -> str:
        case = self._best.case
        moved = [key for key in (*case.op.traits, *case.op.params) if length == case.facts[key] != below.facts[key]]
        if not moved and length == case.facts["elements"]:
            moved = ["elements"]
        goes_on = self._fails(case, self._with_length(slots, length + 1)) is not None
        self._best.bounds += [Condition(key, ">=", (float(length),)) for key in moved if goes_on]
        if "batch" in moved and goes_on:
            return f"needs a batch of {length:,} or more"
        if "m" in moved and "n" in moved:
            what = "order"
        elif moved:
            what = f"{moved[0]} ="
        else:
            what = f"{slots[0].key}[{slots[0].at}] ="
        again = "" if goes_on else f", and not at {length + 1:,}"
        return f"passes at {what} {length - 1:,}, fails at {length:,}{again}"


def at_boundaries(entry: Entry, column: Column, registry: Registry) -> Entry:
    """The draft with its lower bounds where shrinking finds that the failure begins, and the smallest witness."""
    catalog, witness = registry.catalog, registry.catalog.case(entry.witness)
    with open_targets(catalog, [column.target], column.selection.python) as session:
        shrinker = Shrinker(
            session, column.target, registry.rules(column.environment), 300 if witness.long_axis else 25
        )
        shrunk = shrinker.shrink(witness)
    if not (shrunk and shrunk.bounds):
        return entry
    case, conditions = shrunk.case, [parse_condition(text, catalog.vocabulary) for text in entry.where]
    # What the smallest case does not meet was no part of the cause.
    kept = [c for c in conditions if c.key != "id" and all_hold([c], case.id, case.op.name, case.facts)]
    # The draft's own dtypes and kinds stay, since they may be more than the smallest case's.
    settled = {"dtype", "kind"}.intersection(c.key for c in kept)
    needed = [c for c in shrunk.needs if c.key not in settled]
    # The draft must still cover every failure that it was made from.
    failures = [r for r in column.results if r.verdict in RED and all_hold(conditions, r.id, r.op, r.params)]
    found = [c for c in (*needed, *shrunk.bounds) if all(all_hold([c], r.id, r.op, r.params) for r in failures)]
    kept = [c for c in kept if not any((c.key, c.relation) == (bound.key, ">=") for bound in found)]
    where = list(dict.fromkeys(map(str, (*kept, *found))))
    return replace(entry, where=where, witness=case.id, check=sorted({*entry.check, *shrunk.attempt.failed_checks}))
