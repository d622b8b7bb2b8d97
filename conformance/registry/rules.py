"""From an outcome and the registry to a verdict."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from msgspec.structs import replace

from conformance.case.catalog import Catalog
from conformance.case.model import op_in
from conformance.case.params import Value
from conformance.case.target import FRAMEWORKS
from conformance.errors import UsageError
from conformance.registry.gap import Gap
from conformance.results.schema import FAILURES, RED, Attempt, Environment, Result, Verdict


@dataclass(frozen=True)
class Registry:
    """Gaps, and the ops that they speak of."""

    gaps: Sequence[Gap]
    catalog: Catalog
    #: The options that make a command load these gaps.
    options: Sequence[str] = ()

    def rules(self, environment: Environment) -> Rules:
        return Rules([gap for gap in self.gaps if gap.concerns(environment)], environment, self.catalog)


class Rules:
    """The registry as it bears on one target."""

    def __init__(self, gaps: Sequence[Gap], environment: Environment, catalog: Catalog) -> None:
        self.fixed = [gap for gap in gaps if gap.is_fixed(environment)]
        self.open = [gap for gap in gaps if not gap.is_fixed(environment)]
        self.environment, self._catalog = environment, catalog
        modes = _modes_of(environment)
        steady = (gap for gap in self.open if _must_fail(gap, modes))
        self._witnesses = {g.witness: g for g in steady if g.is_of_call(op_in(g.witness), environment)}
        self.open_for = cache(lambda op: self._of_op(self.open, op))

    def _of_op(self, gaps: Sequence[Gap], op: str) -> list[Gap]:
        return [gap for gap in gaps if gap.may_cover(op) and gap.is_of_call(op, self.environment)]

    def forbidding(self, case_id: str, op: str, facts: Mapping[str, Value]) -> Gap | None:
        """The gap, if any, that says not to run this case."""
        return next((g for g in self.open_for(op) if g.action == "skip" and g.covers(case_id, op, facts)), None)

    def apply(self, result: Result) -> None:
        """Set the result's verdict, and the gap behind it."""
        self._add_new_traits(result)
        result.verdict, gap = self._verdict(result)
        result.gap = gap.id if gap else None
        result.framework_gap = self._framework_gap(result)

    def _framework_gap(self, result: Result) -> str | None:
        """For a failure of a user's function: the gap that would excuse it, had the framework's own call failed so."""
        if result.verdict not in RED or not self.environment.own_function(result.op):
            return None
        gap = _match([gap for gap in self.open if not gap.function], result, result)
        return gap.id if gap else None

    def _add_new_traits(self, result: Result) -> None:
        """A trait follows from the id, so a result that was stored before its op had one can be given it."""
        op = self._catalog.ops.get(result.op)
        if op and not op.traits.keys() <= result.params.keys():
            with contextlib.suppress(UsageError):
                result.params = {**self._catalog.case(result.id).facts, **result.params}

    def _verdict(self, result: Result) -> tuple[Verdict, Gap | None]:
        if result.outcome == "pass":
            gap = self._witnesses.get(result.id)
            return ("xpass" if gap else "pass"), gap
        if result.outcome == "unjudged":
            return "unjudged", None
        if result.outcome not in FAILURES:
            return "skip", self.forbidding(result.id, result.op, result.params)
        candidates = self.open_for(result.op)
        if result.retry and result.retry.outcome in ("pass", "unjudged"):
            gap = _match([gap for gap in candidates if gap.intermittent], result, result)
            return ("xfail" if gap else "flaky"), gap
        # A second attempt that fails in another way needs its own excuse.
        for failure in (result, result.retry):
            if failure and failure.outcome in FAILURES and not _match(candidates, result, failure):
                if gap := _match(self._of_op(self.fixed, result.op), result, failure):
                    return "regression", gap
                # Name a gap that would excuse this but for the size of the error.
                unbounded = [replace(gap, within=None, off_by=None) for gap in candidates if gap.within or gap.off_by]
                return "fail", _match(unbounded, result, failure)
        return "xfail", _match(candidates, result, result)


def _modes_of(environment: Environment) -> set[str]:
    known = FRAMEWORKS.get(environment.framework)
    return {one.name for one in (known.variants if known else ()) if one.is_mode}.intersection(environment.variants)


def _must_fail(gap: Gap, modes: set[str]) -> bool:
    """Of its witness. A slow one passes if given the time, and a mode may take another route than a plain call."""
    is_only_slow = gap.action == "skip" and not gap.outcome
    return not (gap.intermittent or is_only_slow or (modes and modes.isdisjoint(gap.variant)))


def _match(gaps: Sequence[Gap], result: Result, failure: Attempt) -> Gap | None:
    """The first gap that describes the failure, but a case's own gap where it is a witness."""
    covering = (gap for gap in gaps if gap.covers(result.id, result.op, result.params))
    found = [gap for gap in covering if gap.describes(failure, result.dtype)]
    return min(found, key=lambda gap: gap.witness != result.id, default=None)
