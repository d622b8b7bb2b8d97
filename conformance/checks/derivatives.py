"""What is expected of a derivative, in reverse mode for given cotangents or in forward mode for given changes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from conformance.checks import derivative_terms, differences
from conformance.checks.answers import Named, Uncertain
from conformance.checks.bounded import Bounded, value_of
from conformance.checks.elements import Bound
from conformance.checks.expectation import Expectation
from conformance.checks.formats import format_of
from conformance.checks.judge import Judge
from conformance.checks.models import both_limits, with_converted_operands
from conformance.checks.numerics import largest, ratio, root
from conformance.checks.precision import Precision
from conformance.checks.problem import Problem
from conformance.checks.scores import Check, Scores
from conformance.checks.signals import Signals
from conformance.checks.terms import growth
from conformance.dtypes import Array, dtype_like, widen
from conformance.errors import SuiteMistake

OF_MATRICES = Check("derivative", "max |D − D*| / (√n max(|D*|, sensitivity) eps)", 30)
OF_ELEMENTS = both_limits("derivative", "|D − D*| / (u |D*| + the error of its own terms)")
_PROBES = 3
#: A probe that moves a matrix by more than its least singular value finds too little. So in double precision it takes
#: the finer step, unless the right values come of differences, whose own error would swamp it.
_STEP, _FINER_STEP = 1e-6, 1e-12


def differentiated(problem: Problem, wrt: Sequence[str]) -> dict[str, Array]:
    """Arrays with the shape and kind of each quantity that is differentiated."""
    reference = problem.reference
    if reference.tangent and reference.is_by_matrix:
        return reference.derivative(reference.tangent, problem, {name: problem.wide[name] for name in wrt}).arrays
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
            if name not in found.values or value_of(found.values[name]).shape != shape:
                remedy = "return one for each operand, or list the operand in the `constant` of Inputs"
                raise SuiteMistake(
                    reference.gradient or _tangent, f"gives {name} no gradient of shape {shape}; {remedy}"
                )
        return replace(found, values={name: _like(found.values[name], problem.wide[name]) for name in self.wrt})

    def bounded(self, problem: Problem, seeds: Mapping[str, Array], right: Uncertain) -> Mapping[str, Bounded]:
        """The right values with their errors."""
        return derivative_terms.bounded(self.of, problem, seeds, right, self.wrt)

    def least_scale(self, problem: Problem, seeds: Mapping[str, Array]) -> float:
        """For matrices, a size below which the error need not fall."""
        return 0

    def expect(self, problem: Problem) -> Expectation:
        seeds = {name: widen(seed) for name, seed in self.seeds.items()}
        right = self.of(problem, seeds)
        dtypes = {name: dtype_like(value, problem.precision.storage) for name, value in right.arrays.items()}
        dtypes.update({name: problem.dtypes[name] for name in self.wrt if self.mode == "reverse"})
        if problem.reference.is_by_matrix:
            # A matrix that has no right answer has no derivative, and nor has an eigenvector of a repeated value.
            sizes = _per_matrix(list(right.arrays.values()), len(_shared_batch(problem, self.wrt) or ()))
            signals = Signals(anything=problem.reference.answer(problem).may_signal | ~np.isfinite(sizes))
            judge = self._by_matrix(problem, seeds, right, dtypes)
            return Expectation(right.arrays, dtypes, judge, signals if signals.has_no_answer else Signals(), True)
        signals = Signals(may_break_down=np.asarray(right.may_break_down))
        return Expectation(right.arrays, dtypes, self._by_element(problem, seeds, right, dtypes), signals)

    def _by_matrix(self, problem: Problem, seeds: dict[str, Array], right: Uncertain, dtypes: dict[str, str]) -> Judge:
        """The scale is the derivative's size, or how far it moves per relative change of the inputs if that is more.

        Each output has its own, since they differ in their units: a solve's gradient in A is 1/‖A‖ times that in b.
        """
        batch, rng, values = _shared_batch(problem, self.wrt), np.random.default_rng(0), right.arrays
        is_in_doubt = any(map(np.any, right.slack.values()))
        rank, step = len(batch or ()), _FINER_STEP if problem.precision.is_double and not is_in_doubt else _STEP

        def size_of(array: Array) -> Array:
            return _per_matrix([array], max(array.ndim - 2, 0) if batch is None else rank)

        def nudged(array: Array) -> Array:
            size = size_of(array)
            size = np.expand_dims(size, tuple(range(size.ndim, array.ndim)))
            return np.asarray(array + step * size * rng.uniform(-1, 1, array.shape))

        least = self.least_scale(problem, seeds)
        if problem.reference.largest_term:
            least = np.maximum(least, problem.call(problem.reference.largest_term))
        scales = {name: np.maximum(size_of(y), least) for name, y in values.items()}
        for _ in range(_PROBES):
            near = problem.with_operands({name: nudged(x) for name, x in problem.wide.items() if x.dtype.kind in "fc"})
            moved = self.of(near, {name: nudged(seed) for name, seed in seeds.items()}).arrays
            scales = {name: np.maximum(scales[name], size_of(moved[name] - y) / step) for name, y in values.items()}
        sides = (side for operand in problem.operands.values() for side in operand.shape[-2:])
        eps = max(_precision_for(problem, dtype).eps for dtype in dtypes.values())
        unit = eps * (root(*sides) * math.sqrt(self.repeats) + (self.repeats - 1) / OF_MATRICES.limit)
        doubt = _per_matrix([np.zeros(batch or ()), *right.slack.values()], rank)

        def score(got: Named) -> Iterator[Scores]:
            errors = {name: np.maximum(size_of(getattr(got, name) - y) - doubt, 0) for name, y in values.items()}
            yield OF_MATRICES(_per_matrix([ratio(errors[name], scales[name], unit) for name in values], rank))

        return Judge(score)

    def _by_element(self, problem: Problem, seeds: dict[str, Array], right: Uncertain, dtypes: dict[str, str]) -> Judge:
        """A gradient for an operand of a coarser dtype may be worked out in that dtype's precision."""
        precisions, bounds = {name: _precision_for(problem, dtype) for name, dtype in dtypes.items()}, {}
        for precision in dict.fromkeys(precisions.values()):
            own = problem if precision == problem.precision else replace(problem, precision=precision)
            found = self.bounded(own, seeds, right if own is problem else self.of(own, seeds))
            for name in (name for name in dtypes if precisions[name] == precision):
                value = with_converted_operands(self._repeated(found[name], seeds), own)
                bound = partial(Bound.of, name, value, OF_ELEMENTS[precision.is_half])
                bounds[name] = bound(format_of(dtypes[name]), right.slack.get(name, 0))
        for masks in (self._of_lost_results(problem, seeds, right), self._indeterminate(problem, seeds, right)):
            for name, mask in masks.items():
                bounds[name] = replace(bounds[name], undefined=bounds[name].undefined | mask)
        return Judge.by_element(right.arrays, bounds)

    def _indeterminate(self, problem: Problem, seeds: Mapping[str, Array], right: Uncertain) -> dict[str, Array]:
        """Where the formula gives NaN though no NaN feeds it, as for the std of equal terms. Any slope will do.

        A sum of products has no such point. Its 0 × Inf and Inf − Inf are NaN by any method.
        """
        if problem.reference.model.multilinear or not any(np.isnan(d).any() for d in right.arrays.values()):
            return {}
        operands, other_seeds = _with_ones_for_nan(problem.wide), _with_ones_for_nan(seeds)
        clean = self.of(problem.with_operands(operands), {**seeds, **other_seeds}) if operands or other_seeds else right
        return {name: np.isnan(d) & np.isnan(clean.arrays[name]) for name, d in right.arrays.items()}

    def _of_lost_results(self, problem: Problem, seeds: Mapping[str, Array], right: Uncertain) -> dict[str, Array]:
        """A result that is NaN has no derivative, and nor has one that overflows.

        Unless the op is elementwise, an overflow is looked for only where the derivative leaves the range too.
        """
        most, outputs = problem.precision.largest, {}
        is_finite = all(np.isfinite(x).all() for x in problem.wide.values())
        leaves_the_range = is_finite and not all((abs(d) <= most).all() for d in right.arrays.values())
        may_overflow = problem.reference.elementwise or leaves_the_range
        if may_overflow or not is_finite:
            outputs = {name: y for name, y in problem.reference.answer(problem).outputs.items() if y.dtype.kind in "fc"}
        lost = {name: ~(abs(y) <= most) if may_overflow else np.isnan(y) for name, y in outputs.items()}
        if not any(mask.any() for mask in lost.values()):
            return {}
        if self.mode == "forward":
            return lost
        marked = {name: np.where(lost[name], np.nan, 0 * seed) for name, seed in seeds.items()}
        fed = self.of(problem, marked).arrays
        return {name: np.isnan(fed[name]) | np.isnan(problem.wide[name]) for name in self.wrt}

    def _repeated(self, found: Bounded, seeds: Mapping[str, Array]) -> Bounded:
        """The error grows with the whole sum's length. A period's roundings are the same each time, so they add up."""
        if self.repeats == 1:
            return found
        precision = found.precision
        count = max(operand.size for operand in seeds.values())
        terms = np.max(found.error / precision.u + found.size, initial=0, where=np.isfinite(found.value))
        in_step = (self.repeats - 1) * math.sqrt(max(count / max(found.value.size, 1), 16)) / 2
        more = precision.u_accumulate * (
            growth(count * self.repeats) + in_step / format_of(precision.accumulation).roundings
        )
        return replace(found, error=found.error + more * terms, groups=1)


def _with_ones_for_nan(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Only those that have a NaN."""
    return {name: np.where(np.isnan(x), 1, x) for name, x in arrays.items() if np.isnan(x).any()}


def _precision_for(problem: Problem, dtype: str) -> Precision:
    is_coarser = format_of(dtype).u > format_of(problem.precision.storage).u
    if not is_coarser:
        return problem.precision
    return replace(Precision.of([dtype]), flushes=problem.precision.flushes)


def _tangent(problem: Problem, changes: Mapping[str, Array]) -> Uncertain:
    reference = problem.reference
    if reference.tangent:
        return reference.derivative(reference.tangent, problem, changes)
    return differences.differenced(problem, changes)


def _shared_batch(problem: Problem, wrt: Sequence[str]) -> tuple[int, ...] | None:
    """The batch of operands that are all matrices with the same one, unless they are broadcast to a larger one."""
    shapes = [problem.operands[name].shape for name in (next(iter(problem.operands)), *wrt)]
    count = max(math.prod(shapes[0][:-2]), 1)
    if any(x.ndim > max(len(shapes[0]), 2) or math.prod(x.shape[:-2]) > count for x in problem.operands.values()):
        return None
    return shapes[0][:-2] if all(len(shape) > 1 and shape[:-2] == shapes[0][:-2] for shape in shapes) else None


def _like(gradient: Array | Bounded, operand: Array) -> Array | Bounded:
    value = value_of(gradient)
    value = np.asarray(value if operand.dtype.kind == "c" else value.real, operand.dtype)
    return replace(gradient, value=value) if isinstance(gradient, Bounded) else value


def _per_matrix(arrays: Sequence[Array], rank: int) -> Array:
    return np.asarray(np.max([largest(array, array.ndim - rank) for array in arrays], axis=0))
