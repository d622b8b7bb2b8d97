"""Finding the conditions that set some cases apart from others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from conformance.case.conditions import Condition
from conformance.case.model import spell
from conformance.results.schema import Result

#: These say too little about a cause to be worth naming.
_UNHELPFUL = ("shape", "ndim")
_MOST_VALUES = 12


def separating(failing: Sequence[Result], passing: Sequence[Result], most: int = 4) -> list[Condition]:
    """Conditions that all of `failing` meet, chosen greedily to shut out as many of `passing` as they can."""
    ops = sorted({result.op for result in failing})
    chosen = [Condition("op", "=", tuple(ops))]
    left = [result.params for result in passing if result.op in ops]
    candidates = list(_bounds(failing))
    while left and candidates and len(chosen) <= most:
        kept = [[facts for facts in left if c.accepts(facts.get(c.key))] for c in candidates]
        # Of two that do about as well, the one with fewer values is the likelier cause.
        best = min(range(len(kept)), key=lambda at: (len(kept[at]) + 0.5) * (1 + 0.05 * len(candidates[at].values)))
        if len(kept[best]) == len(left):
            break
        left = kept[best]
        chosen.append(candidates.pop(best))
    return chosen


def _bounds(failing: Sequence[Result]) -> Iterator[Condition]:
    """For each key that all the cases have, the tightest conditions that they all meet."""
    for key in sorted(failing[0].params, key=lambda key: key == "elements"):
        if key in _UNHELPFUL or any(key not in result.params for result in failing):
            continue
        values = {result.params[key] for result in failing}
        numbers = [float(value) for value in values if not isinstance(value, str | bool)]
        if len(numbers) < len(values):
            if len(values) <= _MOST_VALUES:
                yield Condition(key, "=", tuple(sorted(map(spell, values))))
            continue
        yield Condition(key, ">=", (min(numbers),))
        yield Condition(key, "<=", (max(numbers),))
