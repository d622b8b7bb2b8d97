"""Where an operand's elements lie in memory. Strides and offsets count elements."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from conformance.case.model import Case
from conformance.case.params import Shape
from conformance.dtypes import Array
from conformance.errors import UsageError
from conformance.worker.messages import FAR_LAYOUTS

#: Kernels choose their loads by an address's remainder by this many bytes.
ALIGNMENT = 16
#: For batch x heads x tokens x size: the order of the first three in memory, as projections leave them.
BY_SEQUENCE = {"sequence-major": (0, 2, 1), "sequence-first": (2, 0, 1)}
#: The fewest axes that each layout needs. An operand with fewer stays contiguous.
_LEAST_AXES = {
    "unaligned": 1,
    "conjugated": 1,
    "guarded": 0,
    "summed": 1,
    **dict.fromkeys(BY_SEQUENCE, 4),
    **dict.fromkeys(FAR_LAYOUTS, 1),
}
#: A far view spans more than the first. Its step is a multiple of the second, so that kernels take it as aligned.
_FAR, _FAR_UNIT = 2**31, 256


def contiguous(shape: Sequence[int], order: Sequence[int] | None = None) -> list[int]:
    """The strides of a dense array whose axes lie in this `order`, outermost first."""
    order = range(len(shape)) if order is None else order
    steps = {axis: math.prod(max(shape[inner], 1) for inner in order[at + 1 :]) for at, axis in enumerate(order)}
    return [steps[axis] for axis in range(len(shape))]


def applies(layout: str, shape: Shape) -> bool:
    return len(shape) >= _LEAST_AXES.get(layout, 2)


def named(layout: str, shape: Shape, item_bytes: int = 1) -> tuple[list[int] | None, int]:
    """The strides and the offset of a layout. No strides stand for a contiguous array."""
    rank = len(shape)
    if layout == "transposed":
        return contiguous(shape, [*range(rank - 2), rank - 1, rank - 2]), 0
    if layout == "channels-last":
        return contiguous(shape, [0, *range(2, rank), 1]), 0
    if layout in BY_SEQUENCE:
        return contiguous(shape, [*BY_SEQUENCE[layout], *range(3, rank)]), 0
    if layout == "expanded":
        return [0, *contiguous(shape[1:])], 0
    if layout == "summed":
        return [0] * rank, 0
    if layout == "strided" and rank < 2:
        return [2] * rank, 1
    if layout == "unaligned":
        return contiguous(shape), 1
    if layout in ("strided", "offset"):
        # Part of a larger array, from its second row and column.
        step = 2 if layout == "strided" else 1
        *outer, row, _ = contiguous([*shape[:-2], step * shape[-2] + 1, step * shape[-1] + 2])
        return [*outer, step * row, step], row + 1
    if layout in FAR_LAYOUTS:
        return _spread(shape, far_distance(layout, item_bytes)), 0
    return None, 0


def far_distance(layout: str, item_bytes: int) -> int:
    """How many elements a far view reaches past: `far` counts 2^31 in bytes, and `farther` in elements."""
    return _FAR if layout == "farther" else _FAR // item_bytes


def _spread(shape: Shape, distance: int) -> list[int] | None:
    """Strides that put the last slice along one axis past this many elements, and keep each slice dense.

    That is the first axis with three steps if there is one, so that its stride is no larger than 32 bits can hold.
    """
    axis = next((at for least in (3, 2) for at, length in enumerate(shape) if length >= least), None)
    if axis is None:
        return None
    strides = contiguous(shape, [axis, *(at for at in range(len(shape)) if at != axis)])
    step = (distance // (shape[axis] - 1) // _FAR_UNIT + 1) * _FAR_UNIT
    strides[axis] = max(strides[axis], step)
    return strides


def of_a_result(layout: str, shape: Shape) -> tuple[str, list[int] | None, int]:
    """The layout, strides and offset of an `out` array or an incoming gradient. With too few axes it is strided."""
    layout = layout if applies(layout, shape) else "strided"
    return layout, *named(layout, shape)


def strides_of(case: Case, operand: str, shape: Shape) -> list[int]:
    strides = list(case.operand(operand).strides or ())
    if len(strides) != len(shape):
        raise UsageError(f"{operand}.strides has {len(strides)} numbers, and {operand} has {len(shape)} axes")
    return strides


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements lie from the first to the last."""
    return 1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True)) if all(shape) else 0


def with_overlaps(array: Array, strides: Sequence[int]) -> Array:
    """The array with one value wherever the strides put several of its elements in one place."""
    places = sum(
        (index * step for index, step in zip(np.indices(array.shape), strides, strict=True)), np.zeros((), int)
    )
    _, first, inverse = np.unique(places, return_index=True, return_inverse=True)
    return array.ravel()[first][inverse].reshape(array.shape)
