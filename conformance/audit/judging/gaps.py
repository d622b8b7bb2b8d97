"""The known gap that describes a live call's failure, on the running stack. No worker is started."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import msgspec
import numpy as np

from conformance.audit.judging.evidence import Posed
from conformance.audit.judging.judged import Judged
from conformance.audit.judging.suite import bindings
from conformance.bindings.seen import Call
from conformance.case.model import Case
from conformance.case.params import Value
from conformance.checks.formats import format_of, has_format
from conformance.checks.problem import Problem
from conformance.inputs.sweeps import TAILS
from conformance.registry.gap import Gap
from conformance.registry.load import load_registry
from conformance.registry.rules import Registry
from conformance.results.schema import Attempt, Environment
from conformance.testing.arrays import backend_holding
from conformance.watch.translate import Tables

#: Values are `offset` if their mean is this many times their spread.
_OFFSET = 8


@cache
def _registry() -> Registry:
    return load_registry(bindings().catalog)


@cache
def _tables() -> Tables:
    return Tables(bindings().catalog)


def _stack(array: Any, variants: Sequence[str]) -> Environment:
    backend = backend_holding(array)
    described = backend.describe()
    versions = {name: str(version) for name, version in described["versions"].items() if version}
    return msgspec.convert(
        {**described, "framework": backend.name, "versions": versions, "variants": variants}, Environment
    )


def _kinds_like(problem: Problem, operands: Sequence[str]) -> Iterator[str]:
    """The kinds of values that the operands show. A gap that needs any other is not named."""
    for name, x in problem.wide.items():
        if (operands and name not in operands) or not has_format(problem.dtypes.get(name, "")) or not x.size:
            continue
        own, finite = format_of(problem.dtypes[name]), x[np.isfinite(x)]
        largest, least = abs(finite).max(initial=0), abs(finite[finite != 0]).min(initial=1)
        shown = {
            "nan special": np.isnan(x).any(),
            "inf inf-kernel special": np.isinf(x).any(),
            "huge sqrt-huge special": largest > own.largest**0.45,
            "large one-large": largest > min(own.largest**0.45, 1e3),
            "tiny sqrt-tiny small": largest < own.tiny**0.45,
            "subnormal special": least < own.tiny,
            "zeros special": not x.all(),
            "tails": largest > TAILS[0],
            "zero": not x.any(),
            "constant": (x == x.flat[0]).all(),
            "positive": (x.real > 0).all(),
            "offset": finite.size > 1 and abs(finite.mean()) > _OFFSET * finite.std(),
        }
        yield from (kind for kinds, holds in shown.items() if holds for kind in kinds.split())


def _facts(case: Case, problem: Problem, is_of_the_problem: bool) -> Iterator[Mapping[str, Value]]:
    """Those of ordinary values come first."""
    facts = {**case.facts, **(case.op.resembles(problem.params, **problem.wide) if is_of_the_problem else {})}
    yield facts
    for kind in dict.fromkeys([case.kind, *_kinds_like(problem, case.op.operands)]):
        if kind in case.op.kinds:
            yield {**facts, "kind": kind}


def known_gap(
    whole: Callable[[], Call | None], posed: Posed, judged: Judged, array: Any, variants: Sequence[str] = ()
) -> Gap | None:
    """`whole` binds the call with the shapes and layouts that it really has. `array` lies on the device that ran it."""
    with contextlib.suppress(Exception):  # The failure stands, whether or not a case can be written for the call.
        if not (call := whole()):
            return None
        cases = _tables().cases_of(call)
        case = cases[-1] if call.seed else cases[0]
        failure = Attempt(
            outcome="wrong",
            checks=judged.failed,
            message="; ".join(map(str, judged.failed)),
            time=0,
            symptoms=judged.symptoms,
            explanations=judged.explanations,
        )
        gaps = _registry().rules(_stack(array, variants)).open_for(case.op.name)
        alike = [gap for gap in gaps if gap.describes(failure, case.dtype)]
        for facts in _facts(case, posed.problem, case.op.name == posed.op):
            if covering := [gap for gap in alike if gap.covers(case.id, case.op.name, facts)]:
                return covering[0]
    return None
