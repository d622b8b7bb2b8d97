"""Reflect and replicate padding, by `before` at the start of every spatial axis and 1 at its end."""

from collections.abc import Iterator

from conformance import Grid, Param, grid

from ._tensors import image_axes, ordinary, oversized_images, tensor_op

_BORDERS = ["reflect", "replicate"]


def grids() -> Iterator[Grid]:
    yield from ordinary(border=_BORDERS)
    for border in _BORDERS:
        yield from oversized_images(slim={"before": 1}, border=border)
    yield grid("standard", "as reported", kind="normal", shape="65541x2x4", derivative="reverse", dtype="float32")


OP = tensor_op(
    "pad",
    "reflect and replicate padding",
    grids,
    lambda case: image_axes(case, (1, 1)),
    {"border": Param("reflect", ["replicate"]), "before": Param(2)},
)
