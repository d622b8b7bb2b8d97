"""What is expected of a derivative, in reverse mode for given cotangents or in forward mode for given changes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from conformance.checks import differences
from conformance.checks.expectation import Expectation
from conformance.checks.models import MOST_GROWTH, both_limits, distance
from conformance.checks.numerics import largest, ratio, root
from conformance.checks.problem import Named, Precision, Problem
from conformance.checks.reference import Uncertain
from conformance.checks.scores import Check, Scores
from conformance.dtypes import INEXACT, Array, dtype_like, epsilon, widen
from conformance.errors import SuiteMistake

OF_MATRICES = Check("derivative", "max |D − D*| / (√n max(|D*|, sensitivity) eps)", 30)
OF_ELEMENTS = both_limits("derivative", "|D − D*| / (u (|D*| + M) + u_acc (min(√n / 2, 64) + κ) M)")
_PROBES, _STEP = 3, 1e-6
#: An element says nothing once its right value is in doubt by this part of the largest.
_MOST_DOUBT = 0.01


def differentiated(problem: Problem, wrt: Sequence[str]) -> dict[str, Array]:
    """Arrays with the shape and kind of each quantity that is differentiated."""
    reference = problem.reference
    if reference.tangent:
        return reference.derivative(reference.tangent, problem, {name: problem.wide[name] for name in wrt}).values
    return {name: output for name, output in reference.answer(problem).outputs.items() if output.dtype.kind in "fc"}


@dataclass(frozen=True)
class Derivative:
    """`seeds` are the cotangents by output in `reverse` mode, and the changes by operand in `forward` mode.

    `repeats` is how many times the problem stands for its terms, which cancel from one time to the next.
    """

    mode: str
    wrt: Sequence[str]
    seeds: Mapping[str, Array]
    repeats: float = 1

    def of(self, problem: Problem, seeds: Mapping[str, Array]) -> Uncertain:
        reference = problem.reference
        if self.mode == "forward":
            return _tangent(problem, seeds)
        if reference.gradient:
            found = reference.derivative(reference.gradient, problem, seeds)
        elif reference.matrices and reference.tangent and _shared_batch(problem, self.wrt) is not None:
            found = differences.gradient_by_matrices(_tangent, problem, seeds, self.wrt)
        else:
            found = differences.gradient_by_elements(_tangent, problem, seeds, self.wrt)
        for name in self.wrt:
            shape = problem.wide[name].shape
            if name not in found.values or found.values[name].shape != shape:
                remedy = "return one for each operand, or list the operand in the `constant` of Inputs"
                raise SuiteMistake(
                    reference.gradient or _tangent, f"gives {name} no gradient of shape {shape}; {remedy}"
                )
        return Uncertain({name: _like(found.values[name], problem.wide[name]) for name in self.wrt}, found.slack)

    def least_sizes(self, problem: Problem, seeds: Mapping[str, Array]) -> Mapping[str, float]:
        """By output, a size below which its error need not fall."""
        return {}

    def expect(self, problem: Problem) -> Expectation:
        seeds = {name: widen(seed) for name, seed in self.seeds.items()}
        right = self.of(problem, seeds)
        storage = problem.precision.storage
        dtypes = {name: dtype_like(value, storage) for name, value in right.values.items()}
        dtypes.update({name: problem.dtypes[name] for name in self.wrt if self.mode == "reverse"})
        precision = Precision.of([max((storage, *(d for d in dtypes.values() if d in INEXACT)), key=epsilon)])
        precision = problem.precision if precision.storage == storage else precision
        by_matrix = problem.reference.matrices and problem.reference.model.name == "residual"
        return (self._by_matrix if by_matrix else self._by_element)(problem, seeds, right, dtypes, precision)

    def _by_matrix(
        self, problem: Problem, seeds: dict[str, Array], right: Uncertain, dtypes: dict[str, str], precision: Precision
    ) -> Expectation:
        """The scale is the derivative's size, or how far it moves per relative change of the inputs if that is more."""
        rank, rng = len(_shared_batch(problem, self.wrt) or ()), np.random.default_rng(0)

        def nudged(array: Array) -> Array:
            size = np.expand_dims(_per_matrix([array], rank), tuple(range(rank, array.ndim)))
            return np.asarray(array + _STEP * size * rng.uniform(-1, 1, array.shape))

        scale = _per_matrix(list(right.values.values()), rank)
        for _ in range(_PROBES):
            near = problem.with_operands({name: nudged(problem.wide[name]) for name in self.wrt})
            moved = self.of(near, {name: nudged(seed) for name, seed in seeds.items()}).values
            scale = np.maximum(scale, _per_matrix([moved[name] - y for name, y in right.values.items()], rank) / _STEP)
        if problem.reference.gain:
            scale = np.maximum(scale, problem.call(problem.reference.gain))
        scale = np.maximum(scale, max(self.least_sizes(problem, seeds).values(), default=0))
        sides = (side for operand in problem.operands.values() for side in operand.shape[-2:])
        growth = root(*sides) * math.sqrt(self.repeats) + (self.repeats - 1) / 30
        doubt = _per_matrix([np.zeros(scale.shape), *right.slack.values()], rank)

        def score(got: Named) -> Iterator[Scores]:
            error = _per_matrix([abs(getattr(got, name) - value) for name, value in right.values.items()], rank)
            yield OF_MATRICES(
                ratio(np.maximum(error - doubt, 0), scale, growth * precision.eps), doubt <= _MOST_DOUBT * scale
            )

        return Expectation(right.values, dtypes, score)

    def _by_element(
        self, problem: Problem, seeds: dict[str, Array], right: Uncertain, dtypes: dict[str, str], precision: Precision
    ) -> Expectation:
        """M is the derivative's largest element, for these seeds or with their signs shuffled, so that none cancel."""
        reference, rng = problem.reference, np.random.default_rng(0)
        shuffled = self.of(problem, {name: seed * rng.choice([-1, 1], seed.shape) for name, seed in seeds.items()})
        want = reference.answer(problem)
        terms, conditioning = reference.model.growth(problem, want)
        gains, seed_size = problem.call(reference.gain) if reference.gain else 0, max(map(_typical, seeds.values()))
        if conditioning is None:
            shaken = {
                name: x * (1 + _STEP * rng.uniform(-1, 1, x.shape))
                for name, x in problem.wide.items()
                if name in self.wrt
            }
            moved = self.of(problem.with_operands(shaken), seeds).values
        floors, sizes, least = {}, {}, self.least_sizes(problem, seeds)
        for name, value in right.values.items():
            gain = seed_size * (gains.get(name, 0) if isinstance(gains, dict) else gains)
            size = sizes[name] = max(_largest(value), _largest(shuffled.values[name]), gain, least.get(name, 0))
            # Every pair of an input and an output that meet is one term, forward and backward.
            count = terms * max(output.size for output in want.outputs.values()) / max(value.size, 1)
            growth = min(math.sqrt(max(count, 4) * self.repeats) / 2, MOST_GROWTH)
            # A period's roundings are the same each time, so they add up in step.
            growth += (self.repeats - 1) * math.sqrt(max(count, 16)) / 60
            moves = _largest(moved[name] - value) / _STEP if conditioning is None else conditioning * size
            floors[name] = precision.u * size + precision.least + precision.u_accumulate * (growth * size + moves)

        def score(got: Named) -> Iterator[Scores]:
            for name, value in right.values.items():
                output, doubt = getattr(got, name), right.slack.get(name, 0)
                error = np.maximum(distance(output, value, precision) - doubt, 0)
                scores = ratio(error, precision.u * abs(value) + floors[name])
                # Doubt never excuses an element that is outside it.
                check = OF_ELEMENTS[precision.is_half]
                yield check(scores, where=(doubt <= _MOST_DOUBT * sizes[name]) | ~(scores <= check.limit))

        return Expectation(right.values, dtypes, score, unit=min(floors.values()))


def _tangent(problem: Problem, changes: Mapping[str, Array]) -> Uncertain:
    reference = problem.reference
    if reference.tangent:
        return reference.derivative(reference.tangent, problem, changes)
    return differences.differenced(problem, changes)


def _shared_batch(problem: Problem, wrt: Sequence[str]) -> tuple[int, ...] | None:
    """The batch of operands that are all matrices with the same one."""
    shapes = [problem.operands[name].shape for name in (next(iter(problem.operands)), *wrt)]
    return shapes[0][:-2] if all(len(shape) > 1 and shape[:-2] == shapes[0][:-2] for shape in shapes) else None


def _like(gradient: Array, operand: Array) -> Array:
    return np.asarray(gradient if operand.dtype.kind == "c" else gradient.real, operand.dtype)


def _largest(array: Array) -> float:
    return float(abs(array).max(initial=0, where=np.isfinite(array)))


def _typical(array: Array) -> float:
    return float(abs(array).mean()) if array.size else 0


def _per_matrix(arrays: Sequence[Array], rank: int) -> Array:
    return np.asarray(np.max([largest(array, array.ndim - rank) for array in arrays], axis=0))
