"""A torch or JAX function as the reference. It is run once as it is written, and its steps are then replayed."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from conformance.checks.answers import Answer
from conformance.checks.expectation import Expectation, expect_values
from conformance.checks.formats import format_of, has_format
from conformance.checks.functions import OwnFunction
from conformance.checks.measured import Measured
from conformance.checks.precision import Precision
from conformance.checks.problem import Problem
from conformance.checks.tracing import Arithmetic
from conformance.dtypes import Array


@dataclass(frozen=True)
class Gradient:
    """In the operands `wrt`. There is a seed for each floating-point output, or None if it takes no part."""

    wrt: Sequence[str]
    seeds: Sequence[Array | None]
    #: What follows an operand's name in that of its gradient.
    suffix: str = ".grad"

    @property
    def names(self) -> list[str]:
        return [name + self.suffix for name in self.wrt]


class Recording(abc.ABC):
    """The steps of one call, each with the format that it rounds to. Outputs go by name."""

    #: What the call gave. None if that is the very result to be judged, and so excuses nothing.
    as_written: dict[str, Array] | None
    dtypes: dict[str, str]
    #: The most elements that any step gave.
    largest: int
    has_products: bool
    #: The formats below float32 that steps before the last ones round to.
    narrow_steps: Sequence[str] = ()
    #: Found by replaying: the first step whose result its format cannot hold, and whether a replay took another path.
    overflow = ""
    has_close_calls = False
    #: Whether a replay gave NaN where the call gave numbers, since something that is no recorded step wrote them.
    has_hidden_steps = False

    @abc.abstractmethod
    def exactly(self, operands: Mapping[str, Array]) -> dict[str, Array]:
        """The outputs in double precision. Raises `CannotJudge` if a step cannot be replayed."""

    @abc.abstractmethod
    def moved(self, operands: Mapping[str, Array], arithmetic: Arithmetic) -> dict[str, Array] | None:
        """The same with a rounding error in each step. None if a step refuses what it then gets."""


#: Records a function for a problem's operands: its outputs, or a gradient.
Record = Callable[[Problem, "Gradient | None"], Recording]


@dataclass(frozen=True)
class Recorded(OwnFunction):
    """`reference` is the `Record` that gave the `recording`."""

    recording: Recording = field(kw_only=True)

    def settled_for(self, problem: Problem) -> Problem:
        return recorded(self.reference, problem)

    def answer(self, problem: Problem) -> Answer:
        return Answer(self.recording.exactly(problem.operands))

    def as_a_kernel(self, problem: Problem, want: Answer, arithmetic: Arithmetic) -> dict[str, Array] | None:
        return self.recording.moved(problem.operands, arithmetic)

    def as_written(self, problem: Problem, want: Answer, precision: Precision) -> dict[str, Array] | None:
        return self.recording.as_written

    @property
    def is_unsure(self) -> bool:
        return self.recording.has_close_calls

    @property
    def overflows(self) -> bool:
        return bool(self.recording.overflow)

    @property
    def remark(self) -> str:
        recording = self.recording
        if recording.overflow:
            return f"the reference as written overflows on this input, in {recording.overflow}"
        if recording.has_hidden_steps:
            return "the reference's outputs do not all come of its framework's ops; it may launch a kernel of its own"
        if recording.has_close_calls:
            return "a rounding makes the reference take another path on this input"
        if recording.narrow_steps:
            formats = " and ".join(dict.fromkeys(recording.narrow_steps))
            return (
                f"the reference rounds to {formats} on the way, and so a kernel may; "
                "one that works in float32 and rounds once leaves more to judge"
            )
        return ""

    def for_dtypes(self, problem: Problem, came: Sequence[str]) -> Problem:
        """An output is held to the coarser of its own dtype and the reference's, down to that of the operands."""
        outputs = list(problem.outputs)
        for at, (right, own) in enumerate(zip(outputs, came, strict=False)):
            if has_format(right) and has_format(own) and format_of(own).u > format_of(right).u:
                outputs[at] = own if format_of(own).u <= format_of(problem.precision.storage).u else right
        return problem if outputs == list(problem.outputs) else replace(problem, outputs=outputs)

    def expecting(self, problem: Problem, gradient: Gradient) -> Callable[[Problem], Expectation]:
        """What gives the expectation of a gradient, for this problem and for those like it."""
        own = recorded(self.reference, problem, gradient)

        def expect(like: Problem) -> Expectation:
            reference = replace(own.reference, model=like.reference.model)
            return expect_values(replace(like, reference=reference, outputs=own.outputs))

        return expect


def recorded(record: Record, problem: Problem, gradient: Gradient | None = None) -> Problem:
    """The problem with the recorded function as its reference, and with that function's dtypes for its outputs."""
    recording = record(problem, gradient)
    reference = Recorded(record, Measured(), products=recording.has_products, recording=recording)
    return replace(problem, reference=reference, outputs=list(recording.dtypes.values()))
