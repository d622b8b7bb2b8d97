"""Adaptive average pooling, to `size` outputs along every spatial axis."""

from collections.abc import Iterator

from conformance import Grid, Param

from ._launches import FEWER_LIMITS
from ._tensors import image_axes, ordinary, oversized_images, tensor_op


def grids() -> Iterator[Grid]:
    yield from ordinary(size=[1, 2, 3])
    yield from oversized_images(spatial=None, huge={"size": 16}, limits=FEWER_LIMITS)


OP = tensor_op(
    "adaptive_avg_pool", "adaptive average pooling", grids, lambda case: image_axes(case, None), {"size": Param(2)}
)
