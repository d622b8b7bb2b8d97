"""What is expected of a problem's outputs, worked out once and used for every target."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from conformance.checks.answers import Named
from conformance.checks.coverage import BROKE_DOWN, ILL_CONDITIONED, TOO_WIDE, Coverage, shortfalls
from conformance.checks.formats import format_of, has_format
from conformance.checks.judge import Judge
from conformance.checks.models import dtypes_of
from conformance.checks.problem import Problem
from conformance.checks.scores import Check, Measurement, Scores
from conformance.checks.signals import Signals, without_non_finite
from conformance.dtypes import Array, widen

SHAPE = Check("shape", "outputs that are missing or have the wrong shape")
DTYPE = Check("dtype", "outputs that do not have the input's precision")
DEVICE = Check("device", "outputs that are not on the target's device")
UNCHANGED = Check("input-unchanged", "inputs that the call overwrote")
IN_BOUNDS = Check("in-bounds", "guarded inputs before or after which the call wrote")
SIGNAL = Check("signal", "matrices with no right answer that got a finite result and no error")
FINITE = Check("finite", "NaN or Inf where the right value is finite, and no other check looked")
COMMON_CHECKS = (SHAPE, DTYPE, DEVICE, UNCHANGED, IN_BOUNDS, SIGNAL, FINITE)


@dataclass(frozen=True)
class Expectation:
    """`outputs` is one right answer, in double precision, and `dtypes` what each is to come as."""

    outputs: dict[str, Array]
    dtypes: dict[str, str]
    judge: Judge
    signals: Signals = field(default_factory=Signals)
    #: Whether the checks give a value for each matrix of the batch.
    by_matrix: bool = False
    #: The operands, if each output element comes from one element of each.
    arguments: Mapping[str, Array] | None = None

    @property
    def may_refuse(self) -> bool:
        """Whether an exception about the input is no failure."""
        return bool(self.signals.accepted.any())

    @property
    def allowed(self) -> dict[str, Array]:
        """Each element's allowed error, for the outputs that have a bound."""
        return {name: bound.allowed for name, bound in self.judge.bounds.items()}

    def comparable(self, outputs: Sequence[Array]) -> Named:
        """The outputs by name. They must have the right shapes."""
        pairs = zip(self.outputs.items(), outputs, strict=True)
        return Named(**{name: _comparable(np.asarray(output), right) for (name, right), output in pairs})

    @np.errstate(all="ignore")
    def scores(self, outputs: Sequence[Array]) -> list[Scores]:
        """Those of each element or matrix."""
        return self._scores(self.comparable(outputs))

    @np.errstate(all="ignore")
    def examine(self, outputs: Sequence[Array]) -> tuple[list[Scores], list[Coverage]]:
        """All scores, and how much they cover. An array is looked at as a whole only if no single element fails."""
        got = self.comparable(outputs)
        found = self._scores(got)
        if not any(scores.failing.any() for scores in found):
            found += [scores for name, one in self.judge.bounds.items() for scores in one.as_a_whole(vars(got)[name])]
        return found, list(self._coverage(got, found))

    def measure(self, outputs: Sequence[Array]) -> list[Measurement]:
        """Each check's worst, and what was not judged. Outputs with no elements are right if their shapes are."""
        found, coverage = self.examine(outputs)
        return concluded([self.worst(scores) for scores in found], coverage, any(y.size for y in outputs))

    def worst(self, scores: Scores) -> Measurement:
        is_by_element = scores.values.shape == next(iter(self.outputs.values())).shape
        return scores.worst(self.arguments if is_by_element else None)

    def _rank(self, found: Sequence[Scores]) -> int:
        """How many leading axes the masks of the signals have."""
        return max(scores.values.ndim for scores in found) if self.by_matrix else self.signals.accepted.ndim

    def _scores(self, got: Named) -> list[Scores]:
        found = list(self.judge.scorer(got))
        rank, signals = self._rank(found), self.signals
        if not (self.may_refuse or self.by_matrix):
            return found
        signalled = _any_of({name: ~np.isfinite(y) for name, y in vars(got).items()}, rank)
        if self.may_refuse:
            checked = ~(signals.must | signals.anything | (signals.accepted & signalled))
            found = [replace(one, where=one.where & _over_leading_axes(checked, one.values.ndim)) for one in found]
            found.append(
                SIGNAL(~signalled, where=signals.must | (signals.may & signalled & ~signals.anything), line="")
            )
        if self.by_matrix and signalled.any():
            unseen = signalled & ~signals.accepted & self._fits(rank) & ~_failed(found)
            found += [FINITE(unseen, line="")] if unseen.any() else []
        return found

    def _stored_as(self, name: str) -> tuple[float, float]:
        """The range of an output's normal numbers."""
        stored_as = format_of(self.dtypes[name]) if has_format(self.dtypes[name]) else None
        return (stored_as.tiny, stored_as.largest) if stored_as else (0.5, np.inf)

    def _fits(self, rank: int) -> Array:
        return ~_any_of({name: ~(abs(y) < self._stored_as(name)[1]) for name, y in self.outputs.items()}, rank)

    @cached_property
    def _passes_zeros(self) -> Array:
        """The matrices whose checks accept zeros, although those are not the right answer."""
        found = list(self.judge.scorer(Named(**{name: np.zeros_like(y) for name, y in self.outputs.items()})))
        is_something = {name: ~(abs(y) < self._stored_as(name)[0]) for name, y in self.outputs.items()}
        return np.asarray(_any_of(is_something, self._rank(found)) & ~_failed(found))

    def _coverage(self, got: Named, found: Sequence[Scores]) -> Iterator[Coverage]:
        """What has no right answer and may be anything is not counted."""
        signals, rank = self.signals, self._rank(found)
        if not (self.by_matrix or self.may_refuse):
            yield from (
                Coverage.of(name, one.unjudged(vars(got)[name]), TOO_WIDE) for name, one in self.judge.bounds.items()
            )
            return
        signalled = _any_of({name: ~np.isfinite(y) for name, y in vars(got).items()}, rank)
        settled = signals.must | (signals.may & signalled)
        if self.by_matrix:
            unjudged = signals.unjudged | (signals.may_break_down & signalled) | (self._passes_zeros & ~settled)
            unjudged, anything = np.broadcast_arrays(unjudged & ~signals.anything, signals.anything, signalled)[:2]
            yield Coverage.of("", unjudged, ILL_CONDITIONED, int(np.count_nonzero(~anything)))
        for name, bound in self.judge.bounds.items():
            too_wide = bound.unjudged(vars(got)[name])
            broke_down = _over_leading_axes(signals.may_break_down & signalled, too_wide.ndim)
            unjudged = (too_wide | broke_down) & ~_over_leading_axes(settled, too_wide.ndim)
            yield Coverage.of(name, unjudged, TOO_WIDE if (unjudged & ~broke_down).any() else BROKE_DOWN)


def concluded(checks: Sequence[Measurement], coverage: Sequence[Coverage], has_elements: bool) -> list[Measurement]:
    """A failure stands however little was judged."""
    if not has_elements:
        return [SHAPE(0).worst(), *checks]
    return list(checks) if any(check.state == "fail" for check in checks) else [*checks, *shortfalls(coverage)]


def _failed(found: Sequence[Scores]) -> Array:
    failed = np.zeros((), bool)
    for scores in found:
        failed = failed | scores.failing
    return failed


def _any_of(masks: Mapping[str, Array], rank: int) -> Array:
    """For each entry along the leading axes, whether any output has a marked element there."""
    found = np.zeros((), bool)
    for mask in masks.values():
        found = found | mask.any(tuple(range(rank, mask.ndim)))
    return found


def _over_leading_axes(mask: Array, rank: int) -> Array:
    """The mask for values of this rank. A value that stands for several entries counts only if all of them do."""
    mask = np.asarray(mask)
    if mask.ndim > rank:
        return np.asarray(mask.all(tuple(range(rank, mask.ndim))))
    return mask[(..., *[None] * (rank - mask.ndim))]


def _comparable(output: Array, right: Array) -> Array:
    """The output in a type that the checks can work with, even if its own is wrong. No wrong value becomes right."""
    if right.dtype.kind in "fc":
        wide = widen(output.astype(np.result_type(output, right), copy=False))
        return np.where(wide.imag == 0, wide.real, np.nan) if wide.dtype.kind != right.dtype.kind else wide
    if output.dtype == right.dtype:
        return output
    whole = output.real.astype(np.int64)
    return np.where(whole == output, whole, np.iinfo(np.int32).min)


def expect_values(problem: Problem) -> Expectation:
    reference, of_operands = problem.reference, Signals()
    if reference.is_by_matrix:
        problem, of_operands = without_non_finite(problem)
    want = reference.answer(problem)
    return Expectation(
        want.outputs,
        dtypes_of(problem, want),
        reference.model.judge(problem, want),
        of_operands.beside(want),
        reference.is_by_matrix,
        problem.operands if reference.elementwise else None,
    )
