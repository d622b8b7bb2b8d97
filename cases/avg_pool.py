"""Average pooling over windows of 3, with stride 2.

`counted` pads each end with a zero, and `ignored` leaves that out of the average. `same` ignores it too, and pads the
start of an axis only if its length is odd, as TensorFlow and XLA do.
"""

from collections.abc import Iterator

from conformance import Grid, Param

from ._tensors import SMALL, image_axes, ordinary, oversized_images, padded_images, tensor_op

_PADDINGS = ["none", "counted", "ignored", "same"]


def grids() -> Iterator[Grid]:
    yield from ordinary([*SMALL, "2x3x6x8"], padding=_PADDINGS)
    yield from oversized_images("{pooled}")
    yield from padded_images("counted", "same")


OP = tensor_op(
    "avg_pool",
    "average pooling",
    grids,
    lambda case: image_axes(case, (2, 1)),
    {"padding": Param("none", _PADDINGS[1:])},
)
