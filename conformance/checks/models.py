"""The five error models. An op names one, and gives its reference. docs/checks.md says where the limits come from."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from conformance.checks.numerics import ratio
from conformance.checks.problem import Answer, Named, Precision, Problem
from conformance.checks.scores import Check, Scores
from conformance.dtypes import Array, dtype_like, rounded, widen

Scorer = Callable[[Named], Iterable[Scores]]

#: Half precision is worked in float32 and rounded a few times at most, so it needs far less room.
LIMIT, HALF_LIMIT = 30, 4
#: Adding n terms one by one grows the error as √n. Past this factor, a result with 11 bits would pass for float32.
MOST_GROWTH = 64

EXACT = Check("exact", "elements that differ at all")
SELECTION = Check("selection", "indices that are out of range, repeated, or not those of the right values")


class Model(abc.ABC):
    name: str
    checks: Sequence[Check]
    #: Whether `checks` is known to be all of them.
    lists_checks = True

    @abc.abstractmethod
    def scorer(self, problem: Problem, want: Answer) -> Scorer:
        """A function that scores outputs. What does not depend on them is worked out here, once."""

    def growth(self, problem: Problem, want: Answer) -> tuple[float, float | None]:
        """For bounding derivatives: how many terms an output sums, and the op's conditioning if the model knows it."""
        return 1, None


def both_limits(name: str, formula: str, half_name: str | None = None) -> tuple[Check, Check]:
    """A check for single and double precision, and its twin for half, to be indexed by `Precision.is_half`."""
    return Check(name, formula, LIMIT), Check(half_name or name, f"{formula}, in half precision", HALF_LIMIT)


def distance(got: Array, right: Array, precision: Precision) -> Array:
    """|got − right|, which is 0 where both are NaN or the same infinity, and never finite where only one is.

    A value too large to store may be infinite. One below the smallest normal float32 may be 0, as GPUs flush those.
    """
    error = np.asarray(abs(got - right))
    if not np.isfinite(error).all():
        overflows = (abs(right) >= precision.largest * (1 - 4 * precision.eps)) & (got == right * np.inf)
        error = np.where((got == right) | (np.isnan(got) & np.isnan(right)) | overflows, 0, error)
    if precision.storage != "float16" and not got.all():
        error = np.where((got == 0) & (abs(right) < precision.tiny), 0, error)
    return error


def differing(got: Array, right: Array, signed_zeros: bool = True) -> Array:
    """Any NaN stands for any other."""
    if right.dtype.kind == "c":
        return np.asarray(differing(got.real, right.real, signed_zeros) | differing(got.imag, right.imag, signed_zeros))
    if right.dtype.kind != "f":
        return np.asarray(got != right)
    unequal = (got != right) | (signed_zeros & (np.signbit(got) != np.signbit(right)))
    return np.asarray(unequal & ~(np.isnan(got) & np.isnan(right)))


def _in_units(
    checks: Sequence[Check], problem: Problem, want: Answer, unit_of: Callable[[str, Array, Precision], Array]
) -> Scorer:
    """Inexact outputs are measured in `unit_of(name, right, precision)`. Whole numbers must be exact."""
    own = {name: Precision.of([dtype]) for name, dtype in want.output_dtypes.items()}
    precisions = {name: own.get(name, problem.precision) for name, y in want.outputs.items() if y.dtype.kind in "fc"}
    units = {name: unit_of(name, want.outputs[name], precision) for name, precision in precisions.items()}
    # Beside an infinite term, a finite result has no bound to be held to.
    bounded = {name: np.isfinite(unit) | ~np.isfinite(want.outputs[name]) for name, unit in units.items()}

    def score(got: Named) -> Iterator[Scores]:
        for name, right in want.outputs.items():
            output = getattr(got, name)
            if precision := precisions.get(name):
                scores = ratio(distance(output, right, precision), units[name])
                yield checks[precision.is_half](scores, where=bounded[name] | ~np.isfinite(output))
            else:
                yield EXACT(output != right)

    return score


def _for_output(found: Any, name: str) -> Any:
    return found[name] if isinstance(found, dict) else found


@dataclass(frozen=True)
class Exact(Model):
    """For indexing, casts, integers and copies: the same bits. Without `signed_zeros`, −0 stands for 0."""

    signed_zeros: bool = True
    name = "exact"
    checks = (EXACT,)

    def scorer(self, problem: Problem, want: Answer) -> Scorer:
        pairs = list(want.outputs.items())
        if problem.operands.keys() - problem.dtypes.keys():  # A Python number is rounded as it is stored.
            storage = problem.precision.storage
            pairs = [(name, widen(rounded(y, dtype_like(y, storage)))) for name, y in pairs]
        return lambda got: [EXACT(differing(getattr(got, name), right, self.signed_zeros)) for name, right in pairs]

    def growth(self, problem: Problem, want: Answer) -> tuple[float, float | None]:
        return 1, 0


@dataclass(frozen=True)
class Rounded(Model):
    """For elementwise functions: a few roundings. `sensitivity` gives Σ |x ∂f/∂x| over the operands."""

    sensitivity: Callable[..., Any] | None = None
    name = "rounded"
    checks = (*both_limits("elements", "|y − y*| / (u |y*| + u_acc |x f′(x)| + the smallest normal)"), EXACT)

    def scorer(self, problem: Problem, want: Answer) -> Scorer:
        found = problem.call(self.sensitivity, want=want) if self.sensitivity else 0

        def unit(name: str, right: Array, precision: Precision) -> Array:
            moved = np.nan_to_num(abs(_for_output(found, name)), nan=0, posinf=0)
            floor = precision.tiny * (precision.u if precision.storage == "float16" else 1)
            return np.asarray(precision.u * abs(right) + precision.u_accumulate * moved + floor)

        return _in_units(self.checks, problem, want, unit)


class Terms(NamedTuple):
    """For each output element, the 1-norm and the 2-norm of the terms that add up to it.

    `sensitivity` is how far the element moves, beyond that, per relative change in what the terms are made of.
    """

    one_norm: ArrayLike
    two_norm: ArrayLike
    sensitivity: ArrayLike = 0

    @classmethod
    def of(cls, function: Callable[..., Array], *factors: Array) -> Terms:
        """For a function that sums products of one element from each factor: f(|a|, |b|) and √f(|a|², |b|²)."""
        sizes = [abs(factor.astype(np.result_type(factor, float), copy=False)) for factor in factors]
        scales = [np.ldexp(1.0, np.frexp(size.max(initial=0, where=np.isfinite(size)))[1] - 1) for size in sizes]
        squares = function(*((size / scale) ** 2 for size, scale in zip(sizes, scales, strict=True)))
        return cls(function(*sizes), np.sqrt(squares) * np.prod(scales))

    @property
    def root_count(self) -> Array:
        """√n for n terms of one size."""
        return np.asarray(np.nan_to_num(ratio(self.one_norm, self.two_norm), nan=1, posinf=1))


@dataclass(frozen=True)
class Accumulated(Model):
    """For products, convolution, attention, reductions and norms: the bound of a sum of the `terms`.

    `terms` gives a `Terms`, or a dict of them by output. `names` are those of the check and of its twin for half.
    `bends` says that a derivative can be far more sensitive than the value, as that of a norm is near 0.
    """

    terms: Callable[..., Any]
    names: tuple[str, str] = ("elements", "elements")
    bends: bool = False
    name = "accumulated"

    @property
    def checks(self) -> Sequence[Check]:  # type: ignore[override]
        formula = "|y − y*| / (u (|y*| + S₂) + u_acc (min(S₁ / 2S₂, 64) max(|y*|, S₂) + sensitivity))"
        return (*both_limits(self.names[0], formula, self.names[1]), EXACT)

    def scorer(self, problem: Problem, want: Answer) -> Scorer:
        inexact = any(output.dtype.kind in "fc" for output in want.outputs.values())
        found = problem.call(self.terms, want=want) if inexact else None

        def unit(name: str, right: Array, precision: Precision) -> Array:
            terms, size = _for_output(found, name), abs(right)
            adding = np.minimum(terms.root_count / 2, MOST_GROWTH) * np.maximum(size, terms.two_norm)
            storing = precision.u * size + precision.u * terms.two_norm + precision.least
            return np.asarray(storing + precision.u_accumulate * (adding + terms.sensitivity))

        return _in_units(self.checks, problem, want, unit)

    def growth(self, problem: Problem, want: Answer) -> tuple[float, float | None]:
        name, right = next(iter(want.outputs.items()))
        terms = _for_output(problem.call(self.terms, want=want), name)
        size = np.nanmax(abs(right) + terms.two_norm, initial=0)
        conditioning = float(ratio(np.nanmax(terms.sensitivity, initial=0), size))
        # Beside an output of zeros, any sensitivity is infinite, and would let any derivative pass.
        is_known = conditioning != math.inf and not self.bends
        return float(np.max(terms.root_count, initial=1)) ** 2, conditioning if is_known else None


@dataclass(frozen=True)
class Selected(Model):
    """For sorting, top-k and arg-max: any valid choice among ties.

    `chosen` gives the array that the output `indices` points into, and the axis. If the parameter named `promised` is
    true, the API says which of equal values comes first, and the indices must be the reference's.
    """

    chosen: Callable[..., tuple[Array, int]]
    promised: str = ""
    name = "selected"
    checks = (EXACT, SELECTION)

    def scorer(self, problem: Problem, want: Answer) -> Scorer:
        source, axis = problem.call(self.chosen)

        def along(indices: Array) -> Array:
            return indices if indices.ndim == source.ndim else np.expand_dims(indices, axis)

        def score(got: Named) -> Iterator[Scores]:
            for name, right in want.outputs.items():
                if name != "indices" or problem.params.get(self.promised):
                    yield EXACT(differing(getattr(got, name), right, signed_zeros=False))
                    continue
                indices = along(got.indices)
                valid = (indices >= 0) & (indices < source.shape[axis])
                values = np.take_along_axis(source, np.where(valid, indices, 0), axis)
                faults = ~valid | differing(values, np.take_along_axis(source, along(right), axis), signed_zeros=False)
                repeats = np.diff(np.sort(indices, axis), axis=axis, prepend=-2) == 0
                yield SELECTION((faults | repeats).reshape(right.shape))

        return score

    def growth(self, problem: Problem, want: Answer) -> tuple[float, float | None]:
        return 1, 0


@dataclass(frozen=True)
class Residual(Model):
    """For factorizations and solvers: `ratios` yields the op's own `checks`, given `got` and `want`."""

    ratios: Callable[..., Iterable[Scores]]
    checks: Sequence[Check] = ()
    name = "residual"

    def scorer(self, problem: Problem, want: Answer) -> Scorer:
        return lambda got: problem.call(self.ratios, got=got, want=want)
