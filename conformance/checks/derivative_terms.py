"""The error of a derivative that comes as plain arrays. It is linear in its seeds, which gives away its terms."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from conformance.checks.answers import Uncertain
from conformance.checks.bounded import Bounded
from conformance.checks.elements import typical
from conformance.checks.problem import Problem
from conformance.checks.terms import Terms, growth, root_of_squares
from conformance.dtypes import Array

Seeds = Mapping[str, Array]
Differentiate = Callable[[Problem, Seeds], Uncertain]
_STEP = 1e-6


def bounded(
    of: Differentiate, problem: Problem, seeds: Seeds, right: Uncertain, wrt: Sequence[str]
) -> Mapping[str, Bounded]:
    own = {name: value for name, value in right.values.items() if isinstance(value, Bounded)}
    if len(own) == len(right.values):
        return own
    reference = problem.reference
    if reference.model.multilinear:
        terms = _of_products(of, problem, seeds)
    elif reference.model.name in ("exact", "selected"):
        terms = _of_copies(of, problem, seeds)
    else:
        terms = measured(of, problem, seeds, right, wrt)
    return {
        name: own.get(name) or Bounded.of_terms(y, terms[name], problem.precision) for name, y in right.arrays.items()
    }


def _sums(evaluate: Callable[[Callable[[Array], Array]], Uncertain]) -> dict[str, tuple[Array, Array, Array]]:
    """By output: the sum of the terms' sizes, that of their squares, and their number."""
    changes: list[Callable[[Array], Array]] = [abs, lambda x: abs(x) ** 2, lambda x: np.ones(x.shape)]
    sizes, squares, counts = (evaluate(change).arrays for change in changes)
    return {name: (abs(sizes[name]), abs(squares[name]), abs(counts[name])) for name in sizes}


def _of_products(of: Differentiate, problem: Problem, seeds: Seeds) -> dict[str, Terms]:
    """Each term is a seed times elements of the other operands."""

    def evaluate(change: Callable[[Array], Array]) -> Uncertain:
        operands = {name: change(x) for name, x in problem.wide.items() if x.dtype.kind in "fc"}
        return of(problem.with_operands(operands), {name: change(seed) for name, seed in seeds.items()})

    return {
        name: Terms(sizes, root_of_squares(squares, sizes.copy), n=count, shares_a_factor=False)
        for name, (sizes, squares, count) in _sums(evaluate).items()
    }


def _of_copies(of: Differentiate, problem: Problem, seeds: Seeds) -> dict[str, Terms]:
    """Each term is a seed, or a share of one among ties."""
    found = _sums(lambda change: of(problem, {name: change(seed) for name, seed in seeds.items()}))
    return {
        name: Terms(sizes, np.minimum(root_of_squares(squares, sizes.copy), sizes), n=count, shares_a_factor=False)
        for name, (sizes, squares, count) in found.items()
    }


def measured(
    of: Differentiate, problem: Problem, seeds: Seeds, right: Uncertain, wrt: Sequence[str]
) -> dict[str, Terms]:
    """With no formula, the terms' size shows when the seeds' signs are shuffled, and the sensitivity when the operands
    are moved. One try can be small by luck, so no element counts as smaller than the typical one of its row.
    """
    reference, rng = problem.reference, np.random.default_rng(0)
    shuffled = of(problem, {name: seed * rng.choice([-1, 1], seed.shape) for name, seed in seeds.items()}).arrays
    shaken = {name: problem.wide[name] * (1 + _STEP * rng.uniform(-1, 1, problem.wide[name].shape)) for name in wrt}
    moved = of(problem.with_operands(shaken), seeds).arrays
    largest = problem.call(reference.largest_term) if reference.largest_term else 0
    seed_size = max(float(abs(seed).mean()) if seed.size else 0 for seed in seeds.values())
    most = max(array.size for array in (*problem.operands.values(), *seeds.values()))
    found = {}
    for name, value in right.arrays.items():
        term = seed_size * (largest.get(name, 0) if isinstance(largest, dict) else largest)
        size = np.maximum(at_least_typical(np.maximum(abs(value), abs(shuffled[name]))), term)
        moves = at_least_typical(abs(moved[name] - value) / _STEP)
        found[name] = Terms(0, size, moves + size * growth(most / max(value.size, 1)))
    return found


def at_least_typical(sizes: Array) -> Array:
    return np.asarray(np.fmax(sizes, typical(np.asarray(sizes))))
