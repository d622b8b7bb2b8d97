"""The parts of a large call that are judged against its twin."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Shape = tuple[int, ...]
#: Above these, only a part is judged: for the elements of an operand or an output, and for those of all steps.
MOST_IN_AN_ARRAY, _MOST_IN_STEPS = 1 << 20, 1 << 26
#: Above these, a call is not judged: for the elements of its operands, and for those of its steps on a CPU and a GPU.
_NEVER_IN_OPERANDS, _NEVER_ON_A_CPU, _NEVER_ON_A_GPU = 1 << 26, 1 << 30, 1 << 33


@dataclass(frozen=True)
class Corners:
    """Their shapes: for each operand, and for the outputs that are judged, by position.

    With `has_fewer_rows` the twin gets only its operands' first rows, which will do if no row depends on another.
    Where rows are left out, the `first_row` is the first that is not.
    """

    operands: Mapping[str, Shape]
    outputs: Mapping[int, Shape]
    has_fewer_rows: bool = False
    first_row: int = 0

    def of_one_row(self, row: int, whole: Mapping[str, Shape]) -> Corners:
        """`whole` has the operands' own shapes."""
        operands = {name: shape if shape == whole[name] else (1, *shape[1:]) for name, shape in self.operands.items()}
        return Corners(operands, {at: (1, *shape[1:]) for at, shape in self.outputs.items()}, True, row)


def corner(array: Any, shape: Shape, first_row: int = 0) -> Any:
    return array if shape == tuple(array.shape) else array[first_row:][tuple(map(slice, shape))]


def _shortened(whole: Shape) -> Shape:
    """Leading axes first, so that rows stay whole."""
    shape = list(whole)
    for axis, length in enumerate(whole):
        if (size := math.prod(shape)) > MOST_IN_AN_ARRAY:
            shape[axis] = max(1, length * MOST_IN_AN_ARRAY // size)
    return tuple(shape)


def choices(operands: Mapping[str, Shape], outputs: Sequence[Shape], elements: int, is_on_a_gpu: bool) -> list[Corners]:
    """Those that can be afforded, in the order in which to try them. The whole call's steps have so many `elements`."""
    never, found = _NEVER_ON_A_GPU if is_on_a_gpu else _NEVER_ON_A_CPU, []
    first = next(filter(None, operands.values()), (1,))
    share = min(MOST_IN_AN_ARRAY / max(math.prod(first), 1), _MOST_IN_STEPS / max(elements, 1))
    length, rows = first[0], max(1, int(first[0] * share))
    by_row = {at: _shortened((rows, *shape[1:])) for at, shape in enumerate(outputs) if shape[:1] == (length,)}
    if rows < length / 2 and by_row and elements * rows / length <= never:
        # A weight may be as long as the batch by chance.
        along = tuple(name for name, shape in operands.items() if shape[:1] == (length,))
        for names in dict.fromkeys([along, tuple(name for name in along if operands[name] == first), along[:1]]):
            found.append(Corners({**operands, **{name: (rows, *operands[name][1:]) for name in names}}, by_row, True))
    if elements <= never:
        found.append(Corners(operands, dict(enumerate(map(_shortened, outputs)))))
    return [one for one in found if sum(map(math.prod, one.operands.values())) <= _NEVER_IN_OPERANDS]
