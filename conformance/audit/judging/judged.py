"""What is said of one live call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING

from conformance.checks.failures import Symptom
from conformance.checks.scores import Measurement

if TYPE_CHECKING:
    from conformance.registry.gap import Gap


class State(Enum):
    """The worst comes first."""

    WRONG = "wrong"
    #: Finite, not far off, and right under a weaker arithmetic other than overflow, or a known loss of precision.
    IMPRECISE = "imprecise"
    NOT_JUDGED = "not judged"
    RIGHT = "right"


class JudgedBy(Enum):
    OP = "the op's reference"
    FUNCTION = "its own function in double precision"
    TWIN = "its twin in double precision"
    SECOND_OPINION = "a second opinion from the CPU in double precision"


class Origin(Enum):
    """Whose a NaN or Inf in a result is. The worst comes first."""

    STACK = "the stack made it"
    #: The call could not be judged.
    UNKNOWN = "unknown"
    #: So it is if the right value is beyond the dtype's range, or if the input has no right answer.
    PROGRAM = "the right answer has it too"


@dataclass(frozen=True)
class Judged:
    """`reason` says why a call is not judged, or why its explanation does not excuse it. `op` is that of the suite.

    `looks` has the symptoms and the first explanation in words. `non_finite` is None if the result is finite.
    A call that failed has `save`, which writes its operands and `reproduce.py` into a folder, and returns the path
    to show. It holds on to the program's arrays, so call it or drop it before the program goes on.
    """

    state: State
    reason: str = ""
    by: JudgedBy | None = None
    op: str = ""
    failed: tuple[Measurement, ...] = ()
    worst: str = ""
    symptoms: tuple[Symptom, ...] = ()
    explanations: tuple[str, ...] = ()
    looks: str = ""
    non_finite: Origin | None = None
    is_sampled: bool = False
    #: Of a failure: that it is finite, and not far off as a whole.
    is_slight: bool = False
    gap: Gap | None = None
    save: Callable[[Path], Path] | None = field(default=None, repr=False, compare=False)

    def with_gap(self, gap: Gap | None) -> Judged:
        """A gap that is about lost digits explains a slight failure, as a weaker arithmetic would."""
        is_explained = gap is not None and gap.rank in ("precision", "rounding") and self.is_slight
        return replace(self, gap=gap, state=State.IMPRECISE if is_explained else self.state)


def not_judged(reason: str, has_non_finite: bool = False) -> Judged:
    return Judged(State.NOT_JUDGED, reason, non_finite=Origin.UNKNOWN if has_non_finite else None)


def worst_of(parts: Sequence[Judged]) -> Judged:
    """For the parts of one call."""
    worst = min(parts, key=lambda part: list(State).index(part.state))
    origins = {part.non_finite for part in parts}
    origin = next((one for one in Origin if one in origins), None)
    return replace(worst, non_finite=origin, is_sampled=any(part.is_sampled for part in parts))
