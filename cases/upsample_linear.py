"""Linear, bilinear and trilinear upsampling, by the number of spatial axes."""

from collections.abc import Iterator

from conformance import Grid, Param

from ._tensors import ordinary, oversized_images, tensor_op, upsampling_axes


def grids() -> Iterator[Grid]:
    yield from ordinary(rule=[{}, {"scale": 1.6}, {"centres": "corners"}])
    yield from oversized_images(slim={}, scale_up=2)


OP = tensor_op(
    "upsample_linear",
    "linear, bilinear and trilinear upsampling",
    grids,
    upsampling_axes,
    {"scale": Param(2.0), "centres": Param("half", ["corners"])},
)
