"""The error model of a function that comes with no formula: the function itself shows how exact a result can be.

An element's unit is one rounding of it, or the root mean square of its moves when the operands and every step are off
by a rounding, if that is more.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from conformance.checks.answers import Answer, Named
from conformance.checks.bounded import Bounded
from conformance.checks.elements import WIDE, Allowance, Bound, sample_of
from conformance.checks.formats import Format, format_of, has_format
from conformance.checks.functions import OwnFunction
from conformance.checks.judge import EXACT, Judge
from conformance.checks.models import both_limits, dtypes_of
from conformance.checks.numerics import ratio
from conformance.checks.precision import Precision
from conformance.checks.problem import Model, Padding, Problem
from conformance.checks.scores import Scores
from conformance.checks.tracing import Arithmetic
from conformance.dtypes import Array

ELEMENTS = both_limits("elements", "|y − y*| / max(u |y*|, the root mean square of its moves)")
#: A few tries may move an element too little by luck, and so a result that fails is judged again with more.
TRIES = (2, 8, 32)
#: A move stands for the largest rounding error. A real one is 0.43 of that on average, and 0.58 at the most.
_NARROW = Allowance(0.6, 0.1)
#: Three times the spread of real errors, in that of the moves.
_SHARED = 3 * 0.43
#: Far outside the usual values, so that it shows in whatever it feeds, even through a maximum.
_PADDING = 100.0


@dataclass(frozen=True)
class _MeasuredBound(Bound):
    """`lost` are the elements that the function as it is written gives as NaN or Inf. A kernel may do the same."""

    lost: Any = False

    def scores(self, got: Array) -> Scores:
        found = super().scores(got)
        return replace(found, where=found.where & ~(self.lost & found.failing)) if np.any(self.lost) else found

    def unjudged(self, got: Array) -> Array:
        if np.any(self.lost):
            return np.asarray(self._without_a_bound(got) | (self.lost & super().scores(got).failing))
        return self._without_a_bound(got)

    def _without_a_bound(self, got: Array) -> Array:
        """A few elements move far because they are near a tie. Those count as judged where they need no such room."""
        if not np.isfinite(self.right).any():
            return np.ones(self.right.shape, bool)
        found = super().unjudged(got)
        if not found.any() or found.mean() > 0.5:
            return found
        return np.asarray(found & ~(self.errors(got) <= self.stored_as.roundings * self.stored_as.u * abs(self.right)))


@dataclass
class _Moves:
    """What the tries did to one output. The squares are of moves over `scale`, which keeps them in range."""

    right: Array
    scale: Array
    squares: Array
    samples: list[Array] = field(default_factory=list)

    @staticmethod
    def of(right: Array, scale: Array) -> _Moves:
        return _Moves(right, scale, np.zeros(right.shape))

    def add(self, found: Array) -> None:
        move = _move(found, self.right)
        self.samples.append(sample_of(move, move.shape))
        size = np.asarray(abs(move)) if move.dtype.kind == "c" else move
        size /= self.scale
        self.squares += np.square(size, out=size)

    @property
    def typical(self) -> Array:
        return np.asarray(np.sqrt(self.squares) * (self.scale / math.sqrt(max(len(self.samples), 1))))


def _move(found: Array, right: Array) -> Array:
    """A try that is not finite shows nothing."""
    move = np.asarray(found - right)
    return move if np.isfinite(move).all() else np.where(np.isfinite(move), move, 0)


@dataclass(frozen=True)
class Measured(Model):
    tries: int = TRIES[0]
    name = "measured"
    checks = (*ELEMENTS, EXACT)

    def judge(self, problem: Problem, want: Answer) -> Judge:
        formats = {
            name: format_of(dtype if has_format(dtype) else problem.precision.storage)
            for name, dtype in dtypes_of(problem, want).items()
            if want.outputs[name].dtype.kind in "fc"
        }
        precisions = {name: _precision_for(stored_as, problem.precision) for name, stored_as in formats.items()}
        bounds: dict[str, Bound] = {}
        for precision in dict.fromkeys(precisions.values()):
            alike = {name: formats[name] for name in formats if precisions[name] == precision}
            bounds.update(self._bounds(problem, want, precision, alike))
        choices = self._choices(problem, want, [name for name in want.outputs if name not in formats])

        undefined = _fed_by_padding(problem, problem.padding) if problem.padding else {}
        bounds = {name: replace(bound, undefined=undefined.get(name, False)) for name, bound in bounds.items()}

        def score(got: Named) -> Iterator[Scores]:
            for name, output in vars(got).items():
                if name in bounds:
                    yield bounds[name].scores(output)
                else:
                    output = np.where(undefined.get(name, False), want.outputs[name], output)
                    yield _among(output, want.outputs[name], choices[name]).of(name)

        return Judge(score, bounds)

    def _tries(self, problem: Problem, want: Answer, precision: Precision, boost: float) -> Iterator[dict[str, Array]]:
        arithmetic = Arithmetic(precision, np.random.default_rng(0), boost)
        return filter(None, (_function(problem).as_a_kernel(problem, want, arithmetic) for _ in range(self.tries)))

    def _bounds(
        self, problem: Problem, want: Answer, precision: Precision, formats: Mapping[str, Format]
    ) -> dict[str, Bound]:
        """One run with real rounding shows what random moves cannot: errors of one sign, as of a rounded constant."""
        check, bounds = ELEMENTS[precision.is_half], {}
        for name, stored_as in formats.items():
            exact = Bounded(want.outputs[name], precision.underflow - precision.least, precision)
            bounds[name] = Bound.of(name, exact, check, stored_as)
        moves = {
            name: _Moves.of(bound.right, np.maximum(bound.unit, 1e-100) if precision.is_double else np.ones(()))
            for name, bound in bounds.items()
        }
        for found in self._tries(problem, want, precision, 1):
            for name in formats:
                moves[name].add(found[name])
        is_second_look, function = self.tries > TRIES[0], _function(problem)
        rounded = function.as_written(problem, want, precision) if is_second_look else None
        for name, bound in bounds.items():
            bounds[name] = _widened(bound, moves[name], rounded[name] if rounded else None)
            if is_second_look and function.is_unsure:
                bounds[name] = replace(bounds[name], unit=np.asarray(np.inf))
        return bounds

    def _choices(self, problem: Problem, want: Answer, names: Sequence[str]) -> dict[str, list[tuple[Array, Array]]]:
        """For outputs of whole numbers: the places where each try differs, and its values there."""
        choices: dict[str, list[tuple[Array, Array]]] = {name: [] for name in names}
        tries = list(self._tries(problem, want, problem.precision, problem.precision.limit)) if names else []
        if names and self.tries > TRIES[0]:
            tries += filter(None, [_function(problem).as_written(problem, want, problem.precision)])
        for found in tries:
            for name in names:
                places = np.flatnonzero(found[name] != want.outputs[name])
                choices[name].append((places, found[name].flat[places]))
        return choices


def with_tries(problem: Problem, tries: int) -> Problem:
    return replace(problem, reference=replace(problem.reference, model=Measured(tries)))


def _function(problem: Problem) -> OwnFunction:
    assert isinstance(problem.reference, OwnFunction)
    return problem.reference


def _fed_by_padding(problem: Problem, padding: Padding) -> dict[str, Array]:
    """For each output, the elements that change with what padding holds. No zero among the usual values hides one."""
    rng = np.random.default_rng(0)
    usual = problem.with_operands({name: rng.standard_normal(problem.wide[name].shape) for name in padding.drawn})
    first = usual.reference.answer(usual).outputs
    fed = {name: np.zeros(y.shape, bool) for name, y in first.items()}
    for fill in (-_PADDING, _PADDING):
        operands = {name: np.where(mask, fill, usual.wide[name]) for name, mask in padding.slots.items()}
        for name, y in usual.reference.answer(usual.with_operands(operands)).outputs.items():
            fed[name] |= (y != first[name]) & ~(np.isnan(y) & np.isnan(first[name]))
    return fed


def _precision_for(stored_as: Format, precision: Precision) -> Precision:
    """Nothing is stored more coarsely on the way to a finer output. A weaker model of arithmetic holds for all."""
    is_weaker = precision.steps or precision.factors or format_of(precision.accumulation).is_narrow
    if is_weaker or stored_as.u >= precision.u:
        return precision
    return replace(Precision.of([stored_as.name]), flushes=precision.flushes)


def _widened(bound: Bound, moves: _Moves, rounded: Array | None) -> Bound:
    """The bound of one rounding, with what was measured. Rounding to a low-bit format comes on top of all else."""
    unit = bound.unit + moves.typical if bound.stored_as.is_low_bit else np.fmax(bound.unit, moves.typical)
    shape = bound.right.shape
    signs = np.sign(sample_of(bound.right.real, shape))

    def bias(sample: Array) -> float:
        units = ratio(signs * sample.real, sample_of(unit, shape))[abs(signs) == 1]
        return float(np.mean(units)) if units.size else 0

    shared = _SHARED * math.sqrt(sum(bias(sample) ** 2 for sample in moves.samples) / max(len(moves.samples), 1))
    lost: Any = False
    if rounded is not None:
        lost = ~np.isfinite(bound.errors(rounded))
        error = _move(rounded, bound.right)
        unit = np.fmax(unit, abs(error) / 2)
        best = sample_of(bound.right.real, shape)
        shared += abs(
            bias(sample_of(error, shape) - np.nan_to_num(bound.stored_as.nearest(best) - best, posinf=0, neginf=0))
        )
    precision = bound.precision
    allowance = WIDE if not precision.is_half else bound.allowance if precision.format.truncates else _NARROW
    if rounded is not None:
        own = ratio(abs(sample_of(error, shape)), sample_of(unit, shape))
        allowance = allowance._replace(average=max(allowance.average, math.sqrt(np.mean(own**2)) if own.size else 0))
    return _MeasuredBound(
        bound.name, bound.right, np.asarray(unit), bound.check, precision, bound.stored_as, allowance, shared, lost=lost
    )


def _among(got: Array, right: Array, choices: Sequence[tuple[Array, Array]]) -> Scores:
    """Near a tie, what any try gave is right too. Nothing is judged if most elements are such."""
    differs, unsure = np.asarray(got != right), np.zeros(right.shape, bool)
    for places, values in choices:
        differs.flat[places[got.flat[places] == values]] = False
        unsure.flat[places[abs(values * 1.0 - right.flat[places]) > np.maximum(abs(right.flat[places] * 0.5), 0)]] = (
            True
        )
    return EXACT(differs, where=differs | (2 * unsure.sum() <= unsure.size))
