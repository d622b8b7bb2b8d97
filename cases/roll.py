"""A cyclic shift by 2 along every spatial axis."""

from collections.abc import Iterator

from conformance import Grid, grid

from ._tensors import image_axes, ordinary, oversized_images, tensor_op


def grids() -> Iterator[Grid]:
    yield from ordinary()
    yield from oversized_images()
    yield grid("full", "as reported on ROCm", kind="normal", shape="1x2x21913096x98", dtype="float32")


OP = tensor_op("roll", "a cyclic shift", grids, lambda case: image_axes(case, (1, 1)))
