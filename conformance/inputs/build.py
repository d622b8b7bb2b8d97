"""A case's operands, as the target gets them."""

from __future__ import annotations

import hashlib
from dataclasses import replace

import numpy as np

from conformance.case.model import Array, Case, Inputs
from conformance.inputs.precision import rounded
from conformance.inputs.tiling import Tiling


def seed_of(case: Case, tiling: Tiling | None = None) -> list[int]:
    """From the id alone, and the period where there is one."""
    return [int.from_bytes(hashlib.sha256(case.id.encode()).digest()[:16], "little"), tiling.prime if tiling else 0]


def generator(case: Case, tiling: Tiling | None = None) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(seed_of(case, tiling)))


def gaussian(rng: np.random.Generator, shape: tuple[int, ...], is_complex: bool = False) -> Array:
    """Independent entries of variance 1."""
    if not is_complex:
        return np.asarray(rng.standard_normal(shape))
    return np.asarray(rng.standard_normal((*shape, 2)).view(np.complex128)[..., 0] * 0.5**0.5)


def build(case: Case, rng: np.random.Generator, tiling: Tiling | None = None) -> Inputs:
    """The rounded operands, with the parameters among the options. A tiled case gives its small problem."""
    small = tiling.small(case) if tiling else case
    made = case.op.inputs(small, rng)
    operands = {}
    for name, operand in made.operands.items():
        if case["layout"] == "expanded":
            operand = np.broadcast_to(operand[:1], operand.shape)
        if tiling:
            operand = tiling.periodic(name, operand, of_output=False)
        operands[name] = rounded(operand, case.dtype if operand.dtype.kind in "fc" else str(operand.dtype))
    return replace(made, operands=operands, options={**case.params, **made.options})
