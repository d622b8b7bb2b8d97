"""Drafting the narrowest entries that would excuse a run's new failures."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Iterator, Sequence

from conformance.case.conditions import Condition, all_hold
from conformance.gate.causes import Cause, causes, first_line, size
from conformance.gate.judgement import Column, Judgement
from conformance.registry.gap import Entry
from conformance.registry.scope import separating
from conformance.results.schema import FAILURES, RED, Result

#: A scope may take in one case that passes for every this many that fail. A looser one is split, or lists ids.
_FAILURES_PER_PASS = 10
#: A draft whose checks are all within this many times their limits is bounded, so that it never excuses garbage.
_MERELY_INACCURATE = 300
_SPLIT_BY = ("op", "kind", "dtype")


def propose(judgement: Judgement, reason: str = "") -> list[Entry]:
    entries = {}
    for column in judgement.columns:
        passing = [result for result in column.results if result.outcome == "pass"]
        for cause in causes(column, lambda result: result.verdict in RED):
            for results, scope in _scopes(cause.results, passing, _SPLIT_BY):
                entry = _entry(Cause(column, results), scope, judgement.columns, reason)
                entries[entry.id] = entry
    return list(entries.values())


def _scopes(
    failing: list[Result], passing: Sequence[Result], keys: Sequence[str]
) -> Iterator[tuple[list[Result], list[Condition]]]:
    scope = separating(failing, passing, most=8)
    inside = [result for result in passing if all_hold(scope, result.id, result.op, result.params)]
    # With no passing case of the op to bound it, a scope would claim far more than the run showed.
    bounded = len(scope) > 1
    if bounded and len(failing) > 2 and len(inside) * _FAILURES_PER_PASS <= len(failing):
        yield failing, scope
    elif keys and len(failing) > 20:
        parts: dict[object, list[Result]] = {}
        for result in failing:
            parts.setdefault(result.params.get(keys[0], result.op), []).append(result)
        for part in parts.values():
            yield from _scopes(part, passing, keys[1:])
    else:
        yield failing, [scope[0], Condition("id", "=", tuple(sorted(result.id for result in failing)))]


def _entry(cause: Cause, scope: list[Condition], columns: Sequence[Column], reason: str) -> Entry:
    stack, witness = cause.column.environment, min(cause.results, key=size)
    attempts = [a for result in cause.results for a in (result, result.retry) if a and a.outcome in FAILURES]
    loud = [attempt for attempt in attempts if attempt.outcome != "wrong"]
    spared = {
        variant
        for other in columns
        if (other.environment.framework, other.environment.platform) == (stack.framework, stack.platform)
        and any(result.id == witness.id and result.outcome == "pass" for result in other.results)
        for variant in other.environment.variants
    }
    excess = max(attempt.excess for attempt in attempts)
    where = list(map(str, scope))
    mark = hashlib.sha256(repr((cause.column.target, where, cause.symptom)).encode()).hexdigest()[:6]
    return Entry(
        id=f"{stack.framework}-{stack.platform}-{witness.op}-{witness.outcome}-{mark}",
        title=f"{', '.join(map(str, scope[0].values))}: {cause.symptom}"[:160],
        kind="bug",
        framework=stack.framework,
        platform=[stack.platform],
        variant=list(stack.variants),
        not_variant=sorted(spared.difference(stack.variants)),
        where=where,
        outcome=[outcome for outcome in FAILURES if any(attempt.outcome == outcome for attempt in attempts)],
        message=sorted({_steady_part(attempt.message) for attempt in loud}),
        check=sorted({name for attempt in attempts if attempt.outcome == "wrong" for name in attempt.failed_checks}),
        within=10 ** math.ceil(math.log10(3 * excess)) if 1 <= excess <= _MERELY_INACCURATE else None,
        intermittent=any(result.verdict == "flaky" for result in cause.results),
        witness=witness.id,
        reason=reason,
        draft=not reason,
    )


def _steady_part(message: str) -> str:
    """The longest stretch with no number or path in it, which is likely to read the same next time."""
    line = first_line(message)
    return max((part.strip() for part in re.split(r"\S*/\S*|\b\d+\b", line)), key=len) or line
