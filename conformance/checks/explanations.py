"""Weaker models of arithmetic. A failure that passes under one is explained by it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conformance.checks.coverage import LEAST_JUDGED
from conformance.checks.expectation import Expectation
from conformance.checks.failures import EXPLANATIONS
from conformance.checks.formats import BFLOAT16, SINGLE, TF32, Format, format_of, has_format
from conformance.checks.precision import Precision
from conformance.checks.problem import Problem
from conformance.checks.scores import Scores
from conformance.dtypes import Array

Expect = Callable[[Problem], Expectation]


@dataclass(frozen=True)
class Failure:
    """Outputs that failed, with their scores, and what gives the expectation for a problem like theirs."""

    problem: Problem
    expect: Expect
    expectation: Expectation
    outputs: Sequence[Array]
    scores: Sequence[Scores]

    def passes_under(self, precision: Precision, operands: Mapping[str, Array] | None = None) -> bool:
        """Whether all that failed passes in this precision, and nearly all of it is still judged there."""
        weaker = self.expect(replace(self.problem.with_operands(operands or {}), precision=precision))
        if [y.shape for y in weaker.outputs.values()] != [y.shape for y in self.outputs]:
            return False
        scores, coverage = weaker.examine(self.outputs)
        if any(one.failing.any() for one in scores):
            return False
        if weaker.by_matrix:
            return all(part.is_enough for part in coverage)
        got = weaker.comparable(self.outputs)
        for one in self.scores:
            if one.failing.any() and (bound := weaker.judge.bounds.get(one.output)):
                unjudged = bound.unjudged(getattr(got, one.output))
                if unjudged[np.broadcast_to(one.failing, unjudged.shape)].mean() > 1 - LEAST_JUDGED:
                    return False
        return True


def _flushed(failure: Failure) -> bool:
    """An element may come of the operands as they are, or of those with 0 for each subnormal number."""
    problem = failure.problem
    precision = replace(problem.precision, flushes=True)
    subnormal = {name: (x != 0) & (abs(x) < own.tiny) for name, x, own in _inexact_operands(problem)}
    flushed = {
        name: np.where(mask, problem.wide[name] * 0, problem.wide[name])
        for name, mask in subnormal.items()
        if mask.any()
    }
    if not flushed:
        return failure.passes_under(precision)
    try:
        both = [failure.expect(replace(one, precision=precision)) for one in (problem, problem.with_operands(flushed))]
    except ValueError:  # The op has no answer for 0, as a cast to a format of exponents alone.
        return False
    if [y.shape for y in both[1].outputs.values()] != [y.shape for y in failure.outputs]:
        return False
    if both[0].by_matrix or both[0].may_refuse or both[1].may_refuse:
        return failure.passes_under(precision) or failure.passes_under(precision, flushed)
    kept, lost = (expectation.scores(failure.outputs) for expectation in both)
    is_local = any(
        one.failing.any() and one.values.shape == failure.expectation.outputs[one.output].shape
        for one in failure.scores
        if one.output
    )
    return is_local and not any((a.failing & b.failing).any() for a, b in zip(kept, lost, strict=True))


def _inexact_operands(problem: Problem) -> Iterator[tuple[str, Array, Format]]:
    for name, dtype in problem.dtypes.items():
        if has_format(dtype):
            yield name, problem.wide[name], format_of(dtype)


def _narrow_sums(failure: Failure) -> bool:
    precision = failure.problem.precision
    has_sums = (
        not failure.problem.reference.elementwise or len({x.shape for x in failure.problem.operands.values()}) > 1
    )
    narrow = replace(precision, accumulation=precision.storage)
    return format_of(precision.storage).is_narrow and has_sums and failure.passes_under(narrow)


def _rounded_steps(failure: Failure) -> bool:
    """An addition is a step too, but a long sum that is kept in float32 should not widen the bound."""
    precision = failure.problem.precision
    if not format_of(precision.storage).is_narrow:
        return False
    steps = replace(precision, steps=precision.storage)
    return failure.passes_under(steps) or failure.passes_under(replace(steps, accumulation=precision.storage))


def _factors_in(coarser: Format) -> Callable[[Failure], bool]:
    def holds(failure: Failure) -> bool:
        problem = failure.problem
        applies = problem.reference.products and problem.precision.format == SINGLE
        return applies and failure.passes_under(replace(problem.precision, factors=coarser.name))

    return holds


def _overflow(failure: Failure) -> bool:
    """NaN or Inf is accepted where the answer, or an operand that feeds it, has a square that cannot be stored."""
    problem, expectation = failure.problem, failure.expectation
    threshold, failed = problem.precision.largest**0.5, [one for one in failure.scores if one.failing.any()]
    got = vars(expectation.comparable(failure.outputs))
    if expectation.by_matrix:
        failing = sum(one.failing for one in failed) > 0
        rank = np.ndim(failing)
        signalled = sum((~np.isfinite(y)).any(tuple(range(rank, y.ndim))) for y in got.values()) > 0
        first = next(iter(problem.wide.values()))
        return bool((~failing | (signalled & (abs(first).max((-2, -1), initial=0) >= threshold))).all())
    if not all(one.output and one.values.shape == got[one.output].shape for one in failed):
        return False
    if any(np.isfinite(got[one.output][one.failing]).any() for one in failed):
        return False
    large = {
        name: np.where(np.isfinite(x) & (abs(x) >= threshold), np.nan, x) for name, x, _ in _inexact_operands(problem)
    }
    fed = failure.expect(problem.with_operands(large)).outputs
    for one in failed:
        right = expectation.outputs[one.output]
        is_fed = np.isnan(fed[one.output]) & ~np.isnan(right)
        is_large = is_fed | (np.isfinite(right) & (abs(right) >= threshold))
        if not is_large[one.failing].all():
            return False
    return True


_HOLDS = {
    "flushed-subnormals": _flushed,
    "narrow-sums": _narrow_sums,
    "rounded-steps": _rounded_steps,
    "tf32-factors": _factors_in(TF32),
    "bfloat16-factors": _factors_in(BFLOAT16),
    "overflow": _overflow,
}


@np.errstate(all="ignore")
def explanations_of(failure: Failure, among: Sequence[str] = tuple(EXPLANATIONS)) -> tuple[str, ...]:
    """The names of all that hold. No coarser rounding explains a NaN."""
    pairs = zip(failure.outputs, failure.expectation.outputs.values(), strict=True)
    if not failure.expectation.may_refuse and any((np.isnan(got) & np.isfinite(right)).any() for got, right in pairs):
        among = [name for name in among if name in ("flushed-subnormals", "overflow")]
    return tuple(name for name in among if _HOLDS[name](failure))
