"""The matrix exponential, whose algorithm is chosen by the 1-norm."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from conformance import Array, Case, Grid, Inputs, Param, cycle, grid
from conformance.inputs.matrices import FAMILIES

from ._coverage import FLOATS, awkward, derivatives, every_kind, large_batches, squares
from ._matrices import GENERAL, matrix_op, stack, without

KINDS = [*without(GENERAL, "huge", "sqrt-huge"), "exchange"]
#: Where Padé and Taylor methods change degree or take another squaring.
_THRESHOLDS = (0.015, 0.25, 0.43, 0.95, 1.9, 2.1, 3.9, 5.4, 7.8, 10.8, 15.7, 21.5, 31.4)
NORMS = sorted(
    {float(f"{threshold * side:.3g}") for threshold in _THRESHOLDS for side in (0.96, 1.04)}
    | {float(f"{0.001 * 1.3**step:.2g}") for step in range(41)}
    | {8.5}
)


def _norms(a: Array) -> Array:
    return np.asarray(np.nan_to_num(abs(a), posinf=0).sum(-2).max(-1, initial=0))


def inputs(case: Case, rng: Generator) -> Inputs:
    """Scaled to the 1-norm `norm`. With `spread`, each matrix of a batch is 4 times smaller than the one before."""
    a = stack(case, rng)
    if case.kind in FAMILIES["scaled"] or not a.size:
        return Inputs({"a": a})
    norms = _norms(a)
    wanted = case["norm"] / 4.0 ** (np.arange(norms.size).reshape(norms.shape) % 8 * case["spread"])
    return Inputs({"a": a * (wanted / np.where(norms > 0, norms, 1))[..., None, None]})


def grids() -> Iterator[Grid]:
    yield from every_kind(KINDS, small=["3x3", "9x16x16"], switches=["2x2", "3x1x1", *squares(33), "129x129"])
    yield from awkward(KINDS)
    yield grid(
        "standard",
        "a fine sweep of the norm, on matrices whose 1-norm is near their spectral radius and on some where it is not",
        norm=NORMS,
        matrix=[
            {"kind": "exchange", "shape": "2x2"},
            {"kind": "skew-hermitian", "shape": "3x3"},
            {"kind": "normal", "shape": "3x3x3"},
            {"kind": "diagonal", "shape": "3x3x3", "spread": True},
        ],
        dtype=FLOATS[:2],
    )
    yield grid("standard", "and in complex", norm=NORMS, kind="skew-hermitian", shape="3x3", dtype=cycle(FLOATS[2:]))
    yield grid("smoke", "a gradient", kind="normal", shape="5x5", dtype="float64", derivative="reverse")
    yield from derivatives(kind=["normal", "skew-hermitian"], norm=[0.2, 1, 6])
    yield from large_batches(gradients=False, huge=False)


OP = matrix_op(
    "expm",
    "the exponential",
    KINDS,
    inputs,
    grids,
    {"norm": Param(1.0, data_only=True), "spread": Param(False, data_only=True)},
    resembles=lambda options, a: {"norm": float(_norms(a).max(initial=0))},
    hard_points=[{"kind": "identity"}, {"kind": "zero"}],
    variants=["torch+fixes", "jax+fixes", "tensorflow+fixes"],
)
