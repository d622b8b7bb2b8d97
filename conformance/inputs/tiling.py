"""Standing a small periodic problem in for one with a very long axis."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from conformance.case.model import Axis, Case
from conformance.dtypes import Array

#: A case runs once with each prime of a pair, so that an index off by whole periods of one shows with the other, and
#: a buffer left over from the first run cannot hold the second's answer. None divides 2^k or 2^k ± 1 at a limit.
_PRIMES, _PRIMES_FOR_THICK_SLICES = (61, 59), (11, 7)
#: One period longer than 61 x 59 hides no more than the pair does. It spares the second run where launches are dear
#: (on a looped axis, or from this length) and the small problem stays small (no edges, and this many elements a step).
_LONG_PRIME, _DEAR_FROM, _THIN = 3607, 8 * 65535, 64


@dataclass(frozen=True)
class Tiling:
    """Along the axis, every array is a head, a run of identical tiles, and a tail. The small problem has one tile.

    If `cancelling`, cotangents change sign from one period to the next. The gradient of an operand that all periods
    share is then the small problem's too, and every term of that long sum still counts.
    """

    axis: Axis
    length: int
    prime: int
    cancelling: bool = False

    def period(self, of_output: bool) -> int:
        return (1 + self.cancelling) * self.prime * self.axis.ratio[of_output]

    def head(self, of_output: bool) -> int:
        return self.period(of_output) if self.axis.edges else 0

    @property
    def small_length(self) -> int:
        period = self.period(False)
        return (4 if self.axis.edges else 1) * period + self.length % period

    @property
    def tiles(self) -> int:
        return 1 + (self.length - self.small_length) // self.period(False)

    @property
    def times(self) -> list[int]:
        return [self.tiles] * self.prime + [1] * (self.small_length - self.prime)

    def small(self, case: Case) -> Case:
        return self.axis.resized(case, self.small_length)

    def position(self, name: str, array: Array, of_output: bool) -> int | None:
        """Which of the array's axes is tiled, if any."""
        axis = self.axis.output if of_output else self.axis.operands.get(name)
        return None if axis is None else axis % array.ndim

    def periodic(self, name: str, array: Array, of_output: bool) -> Array:
        axis = self.position(name, array, of_output)
        if axis is None:
            return array
        turns, places = np.divmod(np.arange(array.shape[axis]), self.prime * self.axis.ratio[of_output])
        signs = np.expand_dims(1 - 2 * (turns % 2), tuple(range(1, array.ndim - axis)))
        return array.take(places, axis) * signs if self.cancelling and of_output else array.take(places, axis)

    def full_shape(self, name: str, array: Array, of_output: bool) -> tuple[int, ...]:
        axis, more = self.position(name, array, of_output), (self.tiles - 1) * self.period(of_output)
        return tuple(size + more if at == axis else size for at, size in enumerate(array.shape))


def tilings(case: Case) -> list[Tiling]:
    """One for each run of the case."""
    axis = case.long_axis
    if axis is None:
        return []
    length, step = axis.length(case), math.prod(axis.resized(case, 1).shape)
    if (length >= _DEAR_FROM or axis.looped) and step <= _THIN and not axis.edges:
        return [Tiling(axis, length, _LONG_PRIME)]
    return [Tiling(axis, length, prime) for prime in (_PRIMES_FOR_THICK_SLICES if step > 4096 else _PRIMES)]
