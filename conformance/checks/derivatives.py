"""Right derivatives, from a reference module's closed forms.

`tangent(p, d)` gives the change of each differentiated quantity for the changes `d` of the operands, and must let `d`
have extra leading axes: applying it to a basis gives the gradient. A module may instead give `gradient(p, c)` for the
cotangents `c`, as ops that are not on matrices must. Those have no sensitivity term, and `growth(p)`, if they define
it, stands for √n.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType

import numpy as np

from conformance.case.model import Array, Case
from conformance.checks.expectation import Expectation
from conformance.checks.model import Check, Named, Scores
from conformance.checks.numerics import largest, ratio, root

DERIVATIVE = Check("derivative", "max |D − D*| / (√n max(|D*|, sensitivity) eps)", 30)
_PROBES = 3
_STEP = 1e-6


def differentiated(module: ModuleType, p: Named, wrt: Sequence[str]) -> dict[str, Array]:
    """Arrays with the shape and kind of each differentiated quantity."""
    if hasattr(module, "tangent"):
        return dict(module.tangent(p, Named(**{name: getattr(p, name) for name in wrt})))
    return dict(module.reference(p).outputs)


def expect_derivative(
    module: ModuleType, case: Case, p: Named, wrt: Sequence[str], seeds: Mapping[str, Array]
) -> Expectation:
    rank = len(case.shape) - 2

    def derivative(at: Named, seed: Named) -> dict[str, Array]:
        if case["derivative"] == "forward":
            return {name: np.asarray(value) for name, value in module.tangent(at, seed).items()}
        found = module.gradient(at, seed) if hasattr(module, "gradient") else _by_basis(module, at, seed, wrt, rank)
        return {name: np.asarray(found[name], getattr(at, name).dtype) for name in wrt}

    right = derivative(p, Named(**seeds))
    if case.op.matrices:
        scale = _scale(derivative, p, wrt, seeds, right, rank) * root(*case.shape[-2:])
    else:
        scale = np.max([largest(value, value.ndim) for value in right.values()])
        scale = scale * (module.growth(p) if hasattr(module, "growth") else 1)

    def score(got: Named) -> Iterator[Scores]:
        errors = [abs(getattr(got, name) - value) for name, value in right.items()]
        for error in [_per_matrix(errors, rank)] if case.op.matrices else errors:
            yield DERIVATIVE(ratio(error, scale, p.eps))

    return Expectation(right, score, unit=scale * p.eps)


def _by_basis(module: ModuleType, p: Named, cotangents: Named, wrt: Sequence[str], rank: int) -> dict[str, Array]:
    gradients = {}
    for name in wrt:
        operand = getattr(p, name)
        size = operand.shape[-2] * operand.shape[-1]
        basis = np.eye(size, dtype=operand.dtype).reshape(size, *[1] * rank, *operand.shape[-2:])
        gradient = np.zeros((size, *operand.shape[:-2]), operand.dtype)
        for direction in (1, 1j) if operand.dtype.kind == "c" else (1,):
            still = {other: np.zeros_like(getattr(p, other))[None] for other in wrt}
            for quantity, change in module.tangent(p, Named(**{**still, name: direction * basis})).items():
                product = (getattr(cotangents, quantity).conj() * change).real
                gradient += direction * product.sum(tuple(range(1 + rank, product.ndim)))
        gradients[name] = np.moveaxis(gradient, 0, -1).reshape(operand.shape)
    return gradients


def _scale(
    derivative: Callable[[Named, Named], dict[str, Array]],
    p: Named,
    wrt: Sequence[str],
    seeds: Mapping[str, Array],
    right: dict[str, Array],
    rank: int,
) -> Array:
    """The derivative's size, or how far it moves per relative change of the inputs if that is more."""
    rng = np.random.default_rng(0)

    def nudged(array: Array) -> Array:
        size = np.expand_dims(_per_matrix([array], rank), tuple(range(rank, array.ndim)))
        return np.asarray(array + _STEP * size * rng.uniform(-1, 1, array.shape))

    scale = _per_matrix(list(right.values()), rank)
    for _ in range(_PROBES):
        near = Named(**{**vars(p), **{name: nudged(getattr(p, name)) for name in wrt}})
        moved = derivative(near, Named(**{name: nudged(seed) for name, seed in seeds.items()}))
        scale = np.maximum(scale, _per_matrix([moved[name] - right[name] for name in right], rank) / _STEP)
    return scale


def _per_matrix(arrays: Sequence[Array], rank: int) -> Array:
    return np.asarray(np.max([largest(array, array.ndim - rank) for array in arrays], axis=0))
