"""Eigenvalues and eigenvectors of a Hermitian matrix."""

from collections.abc import Iterator

from conformance import Grid, grid

from ._coverage import (
    awkward,
    crossed,
    derivatives,
    every_kind,
    large_batches,
    nan_in_the_other_triangle,
    squares,
    triangles,
)
from ._matrices import HERMITIAN, ONE_TRIANGLE, hermitian_matrix, matrix_op


def grids() -> Iterator[Grid]:
    # Jacobi serves up to order 32 in JAX, and from there to 512 in torch.
    yield from every_kind(
        HERMITIAN, small=["3x3", "9x16x16", "2x2"], switches=squares(31, 32, 33, 129), large=squares(512, 513, batch=2)
    )
    yield from awkward(HERMITIAN)
    yield triangles()
    yield nan_in_the_other_triangle()
    yield from crossed([{"triangle": "upper"}])
    yield from derivatives()
    yield from large_batches(gradients=False, huge=False)
    yield grid("standard", "as reported on ROCm", kind="sqrt-tiny", shape="300x300", dtype="float32")
    yield grid("standard", "as reported on ROCm", kind="identity", shape="65x65", dtype="complex64")
    yield grid("standard", "as reported on ROCm", kind="ill-conditioned", shape="64x40x40", dtype="float64")
    yield grid("standard", "as reported on CUDA", kind="normal", shape="512x17x17", dtype="complex64")


OP = matrix_op("eigh", "A = V Λ Vᴴ", HERMITIAN, hermitian_matrix, grids, ONE_TRIANGLE, variants=["torch+fixes"])
