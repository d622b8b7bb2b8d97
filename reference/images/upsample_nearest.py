"""Output i copies input ⌊i n / out⌋ (`floor`), or ⌊(i + ½) n / out⌋ (`half`).

A kernel that has to round n / out gets the place to within two roundings of float32. Where those span a whole number,
the input on either side is as right, as long as they are small beside the step from one output to the next.
"""

import math
from collections.abc import Sequence

import numpy as np

from conformance import Answer, Array, Exact, Uncertain
from conformance.checks.formats import SINGLE
from conformance.checks.judge import EXACT, Judge
from conformance.checks.models import differing
from conformance.checks.problem import Problem

from .._gather import gathered, numbered, scattered


def _choices(x: Array, sizes: Sequence[int], centres: str) -> list[Array]:
    """The places of the outputs in x, and then the other ways to break ties."""
    found = [numbered(x)]
    for axis, (n, out) in enumerate(zip(x.shape[2:], sizes, strict=True), 2):
        at, rest = np.divmod((2 * np.arange(out) + (centres == "half")) * n, 2 * out)
        is_rounded = out % n != 0 and (out // math.gcd(n, out)).bit_count() > 1
        error = 2 * SINGLE.u * (at + 1) * 2 * out  # In the unit of `rest`, in which a step is 2n.
        error = np.where(error < n / 2, error, 0)
        other = at - (is_rounded & (rest <= error) & (at > 0)) + (is_rounded & (2 * out - rest <= error) & (at < n - 1))
        ways = [at] if np.array_equal(at, other) else [at, other]
        found = [places.take(steps, axis) for places in found for steps in ways]
    return found


def reference(x: Array, *, sizes: Sequence[int], centres: str) -> Answer:
    choices = [gathered(x, places) for places in _choices(x, sizes, centres)]
    return Answer({"y": choices[0]}, choices=choices)


def tangent(dx: Array, *, sizes: Sequence[int], centres: str) -> Uncertain:
    choices = reference(dx, sizes=sizes, centres=centres).choices
    return Uncertain({"y": choices[0]}, {"y": np.ptp(choices, 0)})


def gradient(x: Array, dy: Array, *, sizes: Sequence[int], centres: str) -> Uncertain:
    choices = np.array(_choices(x, sizes, centres))
    doubt = np.broadcast_to(abs(dy) * (np.ptp(choices, 0) > 0), choices.shape)
    return Uncertain({"x": scattered(dy, choices[0], x)}, {"x": scattered(doubt, choices, x)})


class _AnyChoice(Exact):
    def judge(self, problem: Problem, want: Answer) -> Judge:
        return Judge(lambda got: [EXACT(np.all([differing(got.y, choice) for choice in want.choices], 0)).of("y")])


MODEL = _AnyChoice()
