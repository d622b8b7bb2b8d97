"""Finding what a failure looks like: what came, what was right, and how far off it is."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from conformance.checks.answers import Named
from conformance.checks.elements import sample_of, typical
from conformance.checks.expectation import SIGNAL, Expectation
from conformance.checks.failures import VALUES, Symptom, merged
from conformance.checks.formats import format_of, has_format
from conformance.checks.numerics import root
from conformance.checks.scores import Scores
from conformance.dtypes import Array

_NUMBER, _ZERO, _INF, _NAN = range(4)
#: A 0 that is off by less than this part of the answer is a number that happened to round to it.
_WHOLLY = 0.5
#: No size is stored as more than this.
_MOST = 1e30


@np.errstate(all="ignore")
def symptoms_of(expectation: Expectation, outputs: Sequence[Array], found: Sequence[Scores]) -> tuple[Symptom, ...]:
    got, failed = expectation.comparable(outputs), [scores for scores in found if scores.failing.any()]
    symptoms = [Symptom("number", "nan", int(one.failing.sum())) for one in failed if one.check == SIGNAL]
    failed = [scores for scores in failed if scores.check != SIGNAL]
    for scores in (scores for scores in failed if scores.output):
        symptoms += _of_elements(expectation, scores, getattr(got, scores.output))
    if of_matrices := [scores for scores in failed if not scores.output]:
        symptoms += _of_matrices(expectation, of_matrices, got)
    return merged(symptoms)


def _range_of(dtype: str) -> tuple[float, float]:
    return (format_of(dtype).tiny, format_of(dtype).largest) if has_format(dtype) else (0.5, math.inf)


def _sorts(sizes: Array, least: float = 0, most: float = math.inf) -> Array:
    sorts = [np.isnan(sizes), (sizes > most) | np.isinf(sizes), sizes <= least]
    return np.select(sorts, [_NAN, _INF, _ZERO], _NUMBER)


def _of_elements(expectation: Expectation, scores: Scores, got: Array) -> Iterator[Symptom]:
    """An element that is small by cancellation is measured against its terms, or its row if that is less."""
    right, got = expectation.outputs[scores.output] * 1.0, got * 1.0
    scale, bound = np.asarray(abs(right)), expectation.judge.bounds.get(scores.output)
    tiny, largest = _range_of(expectation.dtypes[scores.output])
    if bound:
        row = typical(scale)
        scale = np.fmax(scale, np.fmin(np.where(row > 0, row, np.inf), (bound.unit - tiny) / (2 * bound.precision.u)))
    if scores.values.shape != right.shape:  # A check of the whole array.
        errors = sample_of(abs(got - right) / scale, right.shape)
        yield Symptom("number", "number", right.size, _shown(math.sqrt(np.mean(errors[np.isfinite(errors)] ** 2))))
        return
    failing = scores.failing
    got, right, scale = got[failing], right[failing], scale[failing]
    is_nothing = (abs(right) < tiny) & (scale < tiny) & ((got != 0) | (right == 0))
    rights = np.where(is_nothing, _ZERO, _sorts(abs(right), -1, largest))
    off = np.where(is_nothing, abs(got), abs(got - right) / scale)
    came = _sorts(abs(got))
    is_near = off < _WHOLLY
    if not has_format(expectation.dtypes[scores.output]) and 2 * failing.sum() < failing.size:
        is_near |= (abs(right) == 1) & (abs(expectation.outputs[scores.output] * 1.0).max() > 1)  # One too low.
    yield from _tallied(np.where((came == _ZERO) & (rights == _NUMBER) & is_near, _NUMBER, came), rights, off)


def _of_matrices(expectation: Expectation, failed: Sequence[Scores], got: Named) -> Iterator[Symptom]:
    """A check's value is in units of √n u, so that much of it is about the relative error."""
    failing, *values = np.broadcast_arrays(sum(one.failing for one in failed) > 0, *(one.values for one in failed))
    names = [name for name, y in expectation.outputs.items() if y.dtype.kind in "fc"] or list(expectation.outputs)

    def largest(arrays: Iterable[Array]) -> Array:
        sizes = [abs(y * 1.0).max(tuple(range(failing.ndim, y.ndim)), initial=0) for y in arrays]
        return np.asarray(np.broadcast_to(np.max(sizes, 0), failing.shape)[failing])

    dtype = expectation.dtypes[names[0]]
    sizes, (tiny, most) = largest(getattr(got, name) for name in names), _range_of(dtype)
    rights = _sorts(largest(expectation.outputs[name] for name in names), tiny, most)
    sides = [side for name in names for side in expectation.outputs[name].shape[failing.ndim :]]
    unit = root(1, *sides) * (format_of(dtype).eps if has_format(dtype) else 1)
    graded = [np.where(one.failing, value, 0) for one, value in zip(failed, values, strict=True) if one.check.limit]
    off = unit * np.max([np.zeros(failing.shape), *graded], 0)[failing]
    yield from _tallied(_sorts(sizes), rights, np.where(rights == _ZERO, sizes, off))


def _tallied(came: Array, rights: Array, off: Array) -> Iterator[Symptom]:
    pairs = came * len(VALUES) + rights
    for pair in np.flatnonzero(np.bincount(pairs)):
        first, second = divmod(int(pair), len(VALUES))
        has_size = first == _NUMBER and second in (_NUMBER, _ZERO)
        size = _shown(float(off[pairs == pair].max())) if has_size else 0
        yield Symptom(VALUES[first], VALUES[second], int(np.count_nonzero(pairs == pair)), size)


def _shown(size: float) -> float:
    return float(f"{size:.2g}") if size < _MOST else _MOST
