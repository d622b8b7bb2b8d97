"""Saying what came and what is right, where a check failed worst."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from conformance.checks.expectation import SIGNAL, Expectation
from conformance.dtypes import Array, carrier

Index = tuple[int, ...]


def worst_element(
    expectation: Expectation, outputs: Sequence[Array], placed: Callable[[Index, int], Index] = lambda index, _: index
) -> str:
    """Nothing if no element or matrix fails. A check on whole matrices gives the element that is furthest off.

    `placed` turns an index into an output of some rank into the one that is shown.
    """
    failed = [(scores.worst(), scores) for scores in expectation.scores(outputs) if scores.failing.any()]
    if not failed:
        return ""
    check, scores = max(failed, key=lambda pair: pair[0].excess)
    rights, got = expectation.outputs, dict(zip(expectation.outputs, outputs, strict=True))

    def sentence(name: str, index: Index) -> str:
        with np.errstate(all="ignore"):
            near = np.asarray(rights[name][index]).astype(carrier(expectation.dtypes[name]))
        return f"{name}{_spelt(placed(index, got[name].ndim))} is {got[name][index]!s}, and {near!s} is right"

    if scores.check == SIGNAL:
        place = _spelt(placed(check.index, outputs[0].ndim))
        return f"the input{place} has no right answer, so NaN or Inf is right, and finite values came"
    if scores.output and scores.values.shape == rights[scores.output].shape:
        return sentence(scores.output, check.index)
    places = {name: _furthest(check.index, scores.values.shape, y, got[name]) for name, y in rights.items() if y.size}
    name = max(places, key=lambda name: places[name][0])
    return f"{sentence(name, places[name][1])} (of one right answer, if there are several)"


def _furthest(member: Index, batch: Index, right: Array, got: Array) -> tuple[tuple[bool, float], Index]:
    """Magnitudes come first, since the signs of a factorization are free."""
    lead = member if right.shape[: len(batch)] == batch else ()
    right, got = np.asarray(right[lead] * 1.0), np.asarray(got[lead] * 1.0)
    with np.errstate(all="ignore"):
        scale = abs(right).max() or 1
        in_size, plain = (np.nan_to_num(abs(gap) / scale, nan=np.inf) for gap in (abs(got) - abs(right), got - right))
    counts = bool(in_size.max() > 1e-3 * plain.max() or np.isinf(in_size.max()))
    gaps = in_size if counts else plain
    return (counts, float(gaps.max())), (*lead, *map(int, np.unravel_index(gaps.argmax(), gaps.shape)))


def _spelt(index: Index) -> str:
    return str(list(index)) if index else ""
