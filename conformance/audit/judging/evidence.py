"""Where a judged element lies in the framework's own result, and the part of a reproducer that checks it there."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from conformance.audit.judging.assessed import Assessed, assess, has_non_finite
from conformance.checks.elements import AVERAGE, BIAS
from conformance.checks.expectation import expect_values
from conformance.checks.explanations import Expect
from conformance.checks.problem import Problem
from conformance.checks.worst import Index
from conformance.dtypes import Array

#: The indices that a sample has along one dimension. All of a dimension may be too many to list.
Steps = range | Array

_HEAD = '''\
"""{what}

{found}
This exits with 1 while the fault is there.
"""

import sys
from math import inf, nan  # noqa: F401
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
'''
_GOT = """
expected = np.load(HERE / "expected.npz")
got = on_the_host(outputs[{number}]).ravel()[expected["places"]]
"""
_BY_ELEMENT = """\
right, allowed = expected["right"], expected["allowed"]
with np.errstate(all="ignore"):
    is_right = (got == right) | (abs(got * 1.0 - right) <= allowed) | ((got != got) & (right != right))
print(f"{np.count_nonzero(~is_right)} of {got.size} elements are wrong")
sys.exit(int(not is_right.all()))
"""
_AS_A_WHOLE = """\
right, best, unit = expected["right"], expected["best"], expected["unit"]
average = max(np.mean(((got - right) / unit) ** 2 - ((best - right) / unit) ** 2), 0) ** 0.5
bias = abs(np.mean(np.sign(right) * (got - best) / unit))
print(f"the average error is {average:.3g} units, and the bias {bias:.3g}; allowed are", *expected["allowed"])
sys.exit(int(not (np.array([average, bias]) <= expected["allowed"]).all()))
"""
_AS_BEFORE = """\
is_as_before = np.array_equal(got, expected["wrong"], equal_nan=True)
is_as_before = is_as_before and np.array_equal(np.signbit(got.real), np.signbit(expected["wrong"].real))
print("the same wrong result came" if is_as_before else "another result came, which this script cannot judge")
sys.exit(int(is_as_before))
"""


def among(steps: Steps, places: Array) -> Array:
    return np.asarray(steps.start + places if isinstance(steps, range) else steps[places])


@dataclass(frozen=True)
class Posed:
    """A problem and its `outputs`, which a binding made of the framework's `results`. The rest is for `assess`."""

    problem: Problem
    outputs: Sequence[Array | None]
    results: Sequence[Array | None]
    op: str = ""
    expect: Expect = expect_values
    incidental: Collection[str] = ()
    is_fed: bool = False

    def assessed(self, places: Places) -> Assessed:
        """A binding may put NaN into an output to mark a fault, and that is no NaN of the result's."""
        found = assess(self.problem, self.outputs, self.expect, places.in_the_whole, self.incidental, self.is_fed)
        if found.judged.non_finite and not has_non_finite(self.results):
            return replace(found, judged=replace(found.judged, non_finite=None))
        return found


@dataclass(frozen=True)
class Places:
    """For each of a sample's results: the `shapes` of the whole call's, and its `steps` along each dimension there."""

    posed: Posed
    steps: Sequence[Sequence[Steps]]
    shapes: Sequence[tuple[int, ...]]

    @staticmethod
    def of_whole(posed: Posed) -> Places:
        shapes = [() if y is None else y.shape for y in posed.results]
        return Places(posed, [list(map(range, shape)) for shape in shapes], shapes)

    def within(self, steps: Sequence[Sequence[Steps]]) -> Places:
        """Counted in a larger sample, and not in the whole."""
        pairs = (zip(outer, own, strict=True) for outer, own in zip(steps, self.steps, strict=True))
        inner = [[np.searchsorted(outer, own) for outer, own in pair] for pair in pairs]
        return replace(self, steps=inner, shapes=[tuple(map(len, one)) for one in steps])

    def _in_a_result(self, position: int) -> tuple[int, Array] | None:
        """The number of the result that an output was made of, and each element's flat index in it.

        A binding mostly rearranges a result, so the output's strides tell.
        """
        y = self.posed.outputs[position]
        results = [(number, one) for number, one in enumerate(self.posed.results) if one is not None]
        if y is None:
            return None
        for number, result in results:
            if np.may_share_memory(y, result):
                grids: Sequence[Array] = np.indices(y.shape, sparse=True)
                distance = (
                    y.ctypes.data
                    - result.ctypes.data
                    + sum(at * step for at, step in zip(grids, y.strides, strict=True))
                )
                return number, np.broadcast_to(np.asarray(distance) // y.itemsize, y.shape)
        alike = sorted((number for number, result in results if result.size == y.size), key=lambda at: at != position)
        return next(((number, np.arange(y.size).reshape(y.shape)) for number in alike), None)

    def _indices(self, number: int, flat: Array) -> tuple[Array, ...]:
        steps = self.steps[number]
        own = np.unravel_index(flat, tuple(map(len, steps))) if steps else ()
        return tuple(among(along, at) for along, at in zip(steps, own, strict=True))

    def in_the_whole(self, position: int, index: Index) -> Index:
        """An index into an output, or along its leading axes, as one into the whole call's result."""
        found = self._in_a_result(position)
        if not found or len(index) != found[1].ndim:
            return index
        return tuple(map(int, self._indices(found[0], found[1][index])))

    def flat(self, number: int, own: Array) -> Array:
        """Flat indices into a sample's result, as such into the whole call's."""
        shape = self.shapes[number]
        return np.asarray(np.ravel_multi_index(self._indices(number, own), shape)) if shape else own

    def of_failure(self, assessed: Assessed) -> tuple[int, Array, str, dict[str, Array]]:
        """The result that failed, flat indices into the sample's, the code that checks those, and what that reads."""
        names, scores = list(assessed.expectation.outputs), assessed.scores
        position = names.index(scores.output) if scores and scores.output else 0
        first = next(number for number, y in enumerate(self.posed.results) if y is not None)
        number, own = self._in_a_result(position) or (first, np.zeros(0, int))
        result, own = np.asarray(self.posed.results[number]).ravel(), own.ravel()
        if scores and scores.output and own.size:
            right = assessed.expectation.outputs[scores.output].ravel()
            bound = assessed.expectation.judge.bounds.get(scores.output)
            if (
                bound
                and scores.check in (AVERAGE, BIAS)
                and right.dtype.kind == "f"
                and (whole := bound.sample(assessed.got[position]))
            ):
                allowed = np.array([whole.allowed.average, whole.allowed.bias if bound.is_unbiased else np.inf])
                arrays = {"right": whole.right, "best": whole.best, "unit": whole.unit, "allowed": allowed}
                return number, own[whole.places], _AS_A_WHOLE, arrays
            if scores.values.size == right.size and scores.check.name != "selection":
                allowed, got = bound.allowed.ravel() if bound else np.zeros(right.shape), result[own]
                is_right = (got == right) | (abs(got * 1.0 - right) <= allowed) | ((got != got) & (right != right))
                counts = is_right | scores.failing.ravel()
                if not is_right[counts].all():
                    return number, own[counts], _BY_ELEMENT, {"right": right[counts], "allowed": allowed[counts]}
        return number, np.arange(result.size), _AS_BEFORE, {"wrong": result}


@np.errstate(all="ignore")
def write_script(folder: Path, function: str, code: Sequence[str], assessed: Assessed, places: Places) -> Path:
    """The `code` makes the call. It sets the list `outputs`, and defines `on_the_host`."""
    number, own, check, arrays = places.of_failure(assessed)
    np.savez(folder / "expected.npz", places=places.flat(number, own), **arrays)  # type: ignore[arg-type]
    judged = assessed.judged
    found = "\n".join(filter(None, [*map(str, judged.failed), judged.worst, judged.looks]))
    head = _HEAD.format(what=f"{function} is {judged.state.value} on these operands.", found=found)
    script = folder / "reproduce.py"
    script.write_text("\n".join([head, *code, _GOT.format(number=number) + check]), encoding="utf-8")
    return script
