"""Eigenvalues of a Hermitian matrix."""

from collections.abc import Iterator

from conformance import Grid

from ._coverage import awkward, derivatives, every_kind, large_batches, nan_in_the_other_triangle, squares, triangles
from ._matrices import HERMITIAN, ONE_TRIANGLE, hermitian_matrix, matrix_op


def grids() -> Iterator[Grid]:
    # Jacobi serves up to order 32 in JAX, and from there to 512 in torch.
    yield from every_kind(
        HERMITIAN, small=["3x3", "9x16x16", "2x2"], switches=squares(31, 32, 33, 129), large=squares(512, 513, batch=2)
    )
    yield from awkward(HERMITIAN)
    yield triangles()
    yield nan_in_the_other_triangle()
    yield from derivatives()
    yield from large_batches(gradients=False, huge=False)


OP = matrix_op(
    "eigvalsh",
    "the eigenvalues of a Hermitian matrix",
    HERMITIAN,
    hermitian_matrix,
    grids,
    ONE_TRIANGLE,
    variants=["torch+fixes"],
)
