"""Adaptive max pooling, to `size` outputs along every spatial axis."""

from collections.abc import Iterator

from conformance import Grid, Param

from ._launches import FEWER_LIMITS
from ._tensors import distinct_values, image_axes, near_ties, ordinary, oversized_images, tensor_op


def grids() -> Iterator[Grid]:
    yield from ordinary(size=[1, 2, 3])
    yield near_ties()
    yield from oversized_images(spatial=None, half=False, huge={"size": 16}, limits=FEWER_LIMITS)


OP = tensor_op(
    "adaptive_max_pool",
    "adaptive max pooling",
    grids,
    lambda case: image_axes(case, None),
    {"size": Param(2)},
    distinct_values,
    ["normal", "clustered"],
)
