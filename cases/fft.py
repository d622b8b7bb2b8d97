"""The discrete Fourier transform along axis 1."""

from collections.abc import Iterator

from conformance import Grid

from ._tensors import along_an_axis, other_axes, tensor_op


def grids() -> Iterator[Grid]:
    return along_an_axis(["complex64", "complex128"], huge=["complex64"] * 3)


OP = tensor_op("fft", "the Fourier transform along an axis", grids, other_axes)
