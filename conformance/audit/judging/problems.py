"""Judging a problem whose operands and outputs are on the host."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from conformance.audit.judging.assessed import assess
from conformance.audit.judging.judged import Judged, not_judged
from conformance.audit.judging.quiet import quietly, reason_for
from conformance.checks.expectation import expect_values
from conformance.checks.explanations import Expect
from conformance.checks.problem import Problem
from conformance.inputs.given import Given
from conformance.testing.stored import as_stored


def judge_problem(
    problem: Problem, outputs: Sequence[Given | None], precision: str = "", op: str = "", expect: Expect = expect_values
) -> Judged:
    """`precision` is "tf32" where the settings allow that. None stands for an output that did not come."""
    arrays = [y and y.array for y in outputs]
    with quietly():
        try:
            return replace(assess(as_stored(problem, outputs, precision), arrays, expect).judged, op=op)
        except Exception as error:
            return not_judged(reason_for(error), not all(np.isfinite(y).all() for y in arrays if y is not None))
