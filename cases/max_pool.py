"""Max pooling over windows of 3, with stride 2. The paddings are those of `avg_pool`."""

from collections.abc import Iterator

from conformance import Grid, Param

from ._tensors import (
    SMALL,
    distinct_values,
    image_axes,
    near_ties,
    ordinary,
    oversized_images,
    padded_images,
    tensor_op,
)

_PADDINGS = ["none", "ignored", "same"]


def grids() -> Iterator[Grid]:
    yield from ordinary([*SMALL, "2x3x6x8"], padding=_PADDINGS)
    yield near_ties()
    yield from oversized_images("{pooled}", half=False)
    yield from padded_images("ignored", "same")


OP = tensor_op(
    "max_pool",
    "max pooling",
    grids,
    lambda case: image_axes(case, (2, 1)),
    {"padding": Param("none", _PADDINGS[1:])},
    distinct_values,
    ["normal", "clustered"],
)
