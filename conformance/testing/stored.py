"""The formats in which a user's results are judged, and whether they came in the right ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from conformance.checks.elements import sample_of
from conformance.checks.formats import SINGLE, TF32, format_of, has_format
from conformance.checks.precision import Precision
from conformance.checks.problem import Problem
from conformance.checks.recorded import Recorded
from conformance.dtypes import INEXACT, LOW_BIT, dtype_like
from conformance.errors import unknown
from conformance.inputs.given import Given
from conformance.leniency import Leniency

PRECISIONS = (*INEXACT, TF32.name, *LOW_BIT)


def as_stored(problem: Problem, outputs: Sequence[Given | None], meant: str) -> Problem:
    """With the precision that is `meant`, if one is given, and with a format for each output that has its own."""
    if meant and meant not in PRECISIONS:
        raise unknown("precision", meant, PRECISIONS)
    came, dtypes = [y.dtype for y in outputs if y and y.dtype in INEXACT], set(problem.dtypes.values())
    precision = problem.precision
    if meant in INEXACT:
        precision = Precision.of([meant])
    elif meant == TF32.name:
        precision = Precision(SINGLE.name, SINGLE.name, factors=TF32.name)
    elif came and dtypes & set(LOW_BIT):  # Such a kernel's scales are in float32, whatever it stores.
        precision = Precision.of([max(came, key=lambda dtype: format_of(dtype).u)])
    problem = replace(problem, precision=precision)
    dtypes_that_came = [y.dtype if y else "" for y in outputs]
    if isinstance(problem.reference, Recorded) and {meant, *dtypes_that_came}.isdisjoint(LOW_BIT):
        return problem.reference.for_dtypes(problem, dtypes_that_came)
    own = [_own_dtype(problem, y, meant) if y else "" for y in outputs]
    # A kernel that gives only finer results has no reason to store anything in half precision, but a product's factors.
    if all(dtype in INEXACT for dtype in own) and not problem.reference.products:
        problem = replace(problem, precision=Precision.of([max(own, key=lambda dtype: format_of(dtype).u)]))
    return replace(problem, outputs=own)


def _own_dtype(problem: Problem, y: Given, meant: str) -> str:
    """Nothing if the output is judged in the problem's precision.

    A wider one is held to its own format where an operand has that, and to float32 where it is not merely a half-
    precision result that was converted.
    """
    if y.dtype in LOW_BIT:
        return y.dtype
    if meant in LOW_BIT and y.dtype in INEXACT:
        return meant
    storage = format_of(problem.precision.storage)
    if meant or y.dtype not in INEXACT or format_of(y.dtype).u >= storage.u or format_of(y.dtype).is_narrow:
        return ""
    if any(has_format(dtype) and format_of(dtype) == format_of(y.dtype) for dtype in problem.dtypes.values()):
        return y.dtype
    sample = sample_of(y.array.real, y.array.shape).astype(float)
    with np.errstate(all="ignore"):
        is_converted = np.array_equal(storage.nearest(sample), sample, equal_nan=True)
    return dtype_like(y.array, SINGLE.name) if storage.is_narrow and not is_converted else ""


def wrong_dtypes(rights: Mapping[str, str], outputs: Sequence[Given | None]) -> Iterator[str]:
    for (name, right), y in zip(rights.items(), outputs, strict=True):
        if y and y.dtype and not Leniency.ANY_WIDER.accepts(y.dtype, right):
            may_be_meant = has_format(y.dtype) and has_format(right)
            advice = f"; if that is meant, give precision={y.dtype!r}" if may_be_meant else ""
            yield f"{name} is {y.dtype}, not {right}{advice}"
