"""Sums along axis 1, which is kept with length 1."""

from collections.abc import Iterator

from conformance import Grid

from ._tensors import along_an_axis, other_axes, tensor_op


def grids() -> Iterator[Grid]:
    return along_an_axis(["float32", "float64"], huge=["float32"] * 3)


OP = tensor_op("sum", "sums along an axis", grids, other_axes)
