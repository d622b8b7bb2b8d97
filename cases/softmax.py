"""Softmax along axis 1."""

from collections.abc import Iterator

from conformance import Grid

from ._tensors import along_an_axis, other_axes, tensor_op


def grids() -> Iterator[Grid]:
    return along_an_axis(["float32", "float64"], huge=["float32", "float16", "float16"])


OP = tensor_op("softmax", "softmax along an axis", grids, other_axes)
