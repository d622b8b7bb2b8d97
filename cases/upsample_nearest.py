"""Nearest-neighbour upsampling in one to three dimensions."""

from collections.abc import Iterator

from conformance import Grid, Param, grid

from ._launches import BOTH_WAYS
from ._tensors import ordinary, oversized_images, tensor_op, upsampling_axes


def grids() -> Iterator[Grid]:
    # The two rules for pixel centres agree at whole scales.
    yield from ordinary(rule=[{}, {"scale": 3}, {"scale": 1.6}, {"scale": 1.6, "centres": "half"}])
    yield grid(
        "standard",
        "shapes that once gave `invalid configuration argument`, and a tall one that still exceeds the kernel's grid",
        kind="normal",
        shape=[f"{2**25}x1x1", f"{2**25}x1x1x1", f"{2**25}x1x1x1x1", f"1x1x{2**15}x{2**8}"],
        mode=BOTH_WAYS,
        dtype="float32",
    )
    yield from oversized_images(growth=4)
    yield grid(
        "full",
        "2^32 inputs to the backward kernel, as reported on ROCm",
        kind="normal",
        shape="1x1x4194304x1024",
        dtype="float16",
        scale=0.5,
        derivative="reverse",
    )


OP = tensor_op(
    "upsample_nearest",
    "nearest-neighbour upsampling",
    grids,
    upsampling_axes,
    {"scale": Param(2.0), "centres": Param("floor", ["half"])},
)
