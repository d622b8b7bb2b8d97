"""Judging a call of a CuPy, JAX or TensorFlow function that has a binding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from conformance.audit.judging.judged import Judged, not_judged
from conformance.audit.judging.problems import judge_problem
from conformance.audit.judging.quiet import quietly, reason_for
from conformance.testing.arrays import as_given, flattened
from conformance.testing.named import named_subject


def judge_function(name: str, args: Sequence[Any], kwargs: Mapping[str, Any], result: Any) -> Judged:
    """`name` is that of its binding. The arrays must be concrete, and as they were before the call."""
    with quietly():
        try:
            outputs = [None if y is None else as_given(y, "the result") for y in flattened(result)]
            subject = named_subject(name, args, kwargs, outputs, None)
            assert subject
            return judge_problem(subject.problem, subject.outputs, op=subject.op)
        except Exception as error:
            return not_judged(reason_for(error))
