"""When a call is judged.

Calls with one signature (op, shapes, dtypes, layouts and options) are taken to run the same code. The first is always
judged, and so is one whose values are far larger than any that were judged. Other repeats wait for time to spare.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Sequence
from time import monotonic

from conformance.audit.extents import Extent, Level

#: Values have left the judged range if they pass an end by this share of its size, or are this many times smaller.
_MARGIN, _SMALLER = 0.25, 16
#: Values that are this many times larger do not wait for spare time.
_FAR = 8
#: Repeats may take this share of the time. So many seconds of it can be saved up, on a CPU and on a GPU.
_SHARE, _SAVED_ON_A_CPU, _SAVED_ON_A_GPU = 0.1, 10.0, 1.0
#: So many calls that make NaN or Inf are judged for each signature, and after that ever fewer.
_ALWAYS_JUDGED = 8
MOST_SIGNATURES = 20_000


class Signature:
    """`name` is the op's or the function's. `outcome` is how the journal counts it so far."""

    __slots__ = ("calls", "forced", "growth", "is_pure", "is_settled", "made", "name", "outcome", "ranges", "turn")

    def __init__(self, name: str, growth: float) -> None:
        self.name, self.growth = name, growth
        self.calls, self.turn = 0, 0.0
        #: So many of the next calls are judged in any case.
        self.forced = 1
        #: A signature that was found wrong is not judged again.
        self.is_settled = False
        #: For a function: whether it changed nothing when it was last judged.
        self.is_pure = False
        self.outcome: tuple[str, str] | None = None
        #: For each operand and result: the least and the greatest value that were judged, and the least size.
        self.ranges: list[tuple[float, float, float]] = []
        self.made = [0] * len(Level)

    def take_in(self, extents: Sequence[Extent]) -> None:
        """Widens the range by the values of a call that was judged."""
        known = self.ranges if len(self.ranges) == len(extents) else [(0.0, 0.0, math.inf)] * len(extents)
        self.ranges = [
            (min(low, new.low), max(high, new.high), min(least, max(-new.low, new.high) or math.inf))
            for (low, high, least), new in zip(known, extents, strict=True)
        ]

    def is_worth_judging(self, level: Level) -> bool:
        """For a call that has made values of this level."""
        count = self.made[level] = self.made[level] + 1
        return not self.is_settled and (count <= _ALWAYS_JUDGED or count.bit_count() == 1)


class Schedule:
    def __init__(self) -> None:
        self._signatures: dict[Hashable, Signature] = {}
        self._most = self._spare = _SAVED_ON_A_CPU
        self._counted_at = monotonic()
        self._is_training = self._is_on_a_gpu = False

    def count(self, key: Hashable, name: str, growth: float = 4) -> Signature:
        """Counts a call. Its signature is judged at intervals that grow by this factor."""
        signature = self._signatures.get(key)
        if signature is None:
            if len(self._signatures) >= MOST_SIGNATURES:
                self._forget_the_rarest()
            signature = self._signatures[key] = Signature(name, growth)
        signature.calls += 1
        return signature

    def _forget_the_rarest(self) -> None:
        by_use = sorted(self._signatures.copy().items(), key=lambda item: -item[1].calls)
        self._signatures = dict(itertools.islice(by_use, MOST_SIGNATURES // 2))

    def is_due(self, signature: Signature) -> bool:
        """Whatever its values are. A turn leaves half of the spare time to calls whose values have changed."""
        if signature.forced:
            return True
        return signature.calls >= signature.turn and not signature.is_settled and self._spare_time() > self._most / 2

    def is_due_for(self, signature: Signature, extents: Sequence[Extent]) -> bool:
        """`extents` are those of the operands, and then perhaps those of the results."""
        has_left = False
        for (low, high, least), new in zip(signature.ranges, extents, strict=False):
            size, new_size = max(-low, high), max(-new.low, new.high)
            if new.low < low - _MARGIN * size or new.high > high + _MARGIN * size:
                if new_size > _FAR * size > 0:
                    return not signature.is_settled
                has_left = True
            elif 0 < new_size * _SMALLER < least:
                has_left = True
        return has_left and not signature.is_settled and self._spare_time() > 0

    def charge(self, signature: Signature, seconds: float, is_backward: bool) -> None:
        """For a call that was judged. The first of a signature is free.

        Training on a GPU saves up nothing in its first step, or its second would take several times as long.
        """
        self._is_training |= is_backward
        if signature.turn:
            self._spare = self._spare_time() - seconds
        elif self._is_training and self._is_on_a_gpu:
            self._spare = min(self._spare_time(), 0.0)
        signature.forced = max(signature.forced - 1, 0)
        signature.turn = signature.calls * signature.growth

    def note_a_gpu(self) -> None:
        self._most, self._is_on_a_gpu = _SAVED_ON_A_GPU, True

    def _spare_time(self) -> float:
        before, self._counted_at = self._counted_at, monotonic()
        self._spare = min(self._most, self._spare + _SHARE * (self._counted_at - before))
        return self._spare
