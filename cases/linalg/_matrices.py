"""What the ops on matrices share: kinds, parameters, traits and operands."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from conformance import Array, Axis, Case, Grid, Inputs, Op, Param, Settings, Trait
from conformance.case.params import broadcast_together
from conformance.dtypes import INEXACT, epsilon
from conformance.inputs.build import gaussian
from conformance.inputs.matrices import FAMILIES, FAMILY_OF, matrices

from .._alignment import ALIGNED
from .._tensors import Requirements


def without(kinds: Sequence[str], *dropped: str) -> list[str]:
    return [kind for kind in kinds if kind not in dropped]


GENERAL = without(list(FAMILY_OF), "indefinite", "exchange", "mel")
HERMITIAN = without(GENERAL, "triangular", "jordan", "dominant", "hermitian", "symmetric", "skew-hermitian")
DEFINITE = [*HERMITIAN, "indefinite"]
#: Triangular factors, which are made from matrices that have them.
FACTORS = without(HERMITIAN, "rank-deficient", "rank-one", "integer-rank-one", "constant")
#: For ops that cut singular values off, which need a gap to put the cutoff in.
GAPPED = without(GENERAL, "ill-conditioned")

#: The right-hand side: its columns, whether it is a vector, and which operand is broadcast over the other's batch.
RIGHT_HAND_SIDE = {
    "rhs": Param(2, in_operands=True),
    "vector": Param(False, in_operands=True),
    "broadcast": Param("none", ["a", "b"], in_operands=True),
}
#: Which triangle holds the matrix, and what the other one holds.
TRIANGLE = {"triangle": Param("lower", ["upper"]), "unread": Param("clean", ["garbage"], data_only=True)}
#: For an op that is documented not to read the other triangle.
ONE_TRIANGLE = {**TRIANGLE, "unread": Param("clean", ["garbage", "nan"], data_only=True)}
TRANSPOSE = {"trans": Param("no", ["transpose", "adjoint"])}
#: `gap` is far from every singular value and from the noise; `default` is the framework's own.
CUTOFF = {"cutoff": Param("gap", ["default", "tenth"])}

#: For `hard_points`: singular values that are equal, by whose differences a formula may divide.
EQUAL_VALUES = [{"kind": "identity"}, {"kind": "repeated"}]

_SYSTEMS = ("square", "overdetermined", "underdetermined")


def _is_deficient(case: Case) -> bool:
    """Whether the rank is below the shorter side, whatever the kind is called."""
    *_, m, n = case.shape
    if case.params.get("layout") == "expanded" and len(case.shape) == 2 and min(m, n) > 1:
        return True  # Every row is the first.
    if case.kind == "skew-hermitian":
        return not case.is_complex and m == n and n % 2 == 1
    if case.kind in ("zero-first-column", "zero-middle-column", "zero-last-column"):
        return n <= m
    if case.kind in ("rank-one", "integer-rank-one", "constant"):
        return min(m, n) > 1
    return FAMILY_OF.get(case.kind) == "singular"


_TRAITS = {
    **ALIGNED,
    "deficient": Trait(_is_deficient, ("false", "true")),
    "batch": Trait(lambda case: math.prod(case.shape[:-2])),
    "m": Trait(lambda case: case.shape[-2]),
    "n": Trait(lambda case: case.shape[-1]),
    "system": Trait(lambda case: _SYSTEMS[np.sign(case.shape[-2] - case.shape[-1])], _SYSTEMS),
    "family": Trait(lambda case: FAMILY_OF.get(case.kind, "regular"), list(FAMILIES)),
}


def matrix_op(
    name: str,
    summary: str,
    kinds: Sequence[str],
    inputs: Callable[[Case, Generator], Inputs],
    grids: Callable[[], Iterable[Grid]],
    params: Mapping[str, Param] | None = None,
    more_axes: Callable[[Case], Sequence[Axis]] = lambda case: (),
    looped: bool = False,
    square: bool = True,
    requires: Callable[[Case], Requirements] = lambda case: iter(()),
    operands: Sequence[str] = (),
    dtypes: Sequence[str] = INEXACT,
    **fields: Any,
) -> Op:
    """`member` says which matrix of a batch has the case's kind. The others are well-conditioned.

    `looped` says that libraries take the batch a matrix at a time. `fields` are any others of `Op`.
    """
    params = {"member": Param("all", ["first", "middle", "last"], data_only=True), **(params or {})}

    def axes(case: Case) -> list[Axis]:
        other = other_shape(case) if "rhs" in params else case.shape
        batched = len(case.shape) == len(other) > 2 and case.shape[0] == other[0] and case.get("broadcast") != "b"
        batch = Axis("batch", 0, dict.fromkeys(("a", "b", "pivots", "permutation"), 0), 0, looped=looped)
        found = [batch] if batched else []
        if "rhs" in params and len(other) > 1 and "b" not in case.operand_shapes:
            found.append(Axis("rhs", "rhs", {"b": -1}, -1))
        return [*found, *more_axes(case)]

    def all_requirements(case: Case) -> Requirements:
        m, n = case.shape[-2:]
        yield m == n or not square, "square matrices"
        if "rhs" in params:
            other, rows = other_shape(case), n if name == "matmul" else m
            yield case["rhs"] >= 0 and other[-2:][:1] == (rows,), f"a right-hand side of {rows} rows"
            yield broadcast_together(case.shape[:-2], other[:-2]), "batches that broadcast"
            yield len(case.shape) == 2 or not case["vector"], "one matrix for `vector`; for a batch, write b.shape"
            yield (
                case["broadcast"] == "none" or (len(case.shape) > 2 and "b" not in case.operand_shapes),
                "a batch for `broadcast`",
            )
        yield from requires(case)

    return Op(
        name,
        summary,
        kinds,
        inputs,
        grids,
        params=params,
        traits=_TRAITS,
        axes=axes,
        dtypes=dtypes,
        requires=all_requirements,
        operands=operands or (["a", "b"] if "rhs" in params else ["a"]),
        is_square=square,
        implied=_implied,
        **fields,
    )


def _implied(params: Mapping[str, Any], a: Array, b: Array | None = None, **others: Array) -> dict[str, Any]:
    found: dict[str, Any] = {"cutoff": "default"} if "cutoff" in params else {}
    if b is not None:
        found["vector"] = b.ndim == 1
        found["broadcast"] = "none" if b.shape[:-2] == a.shape[:-2] else "a" if b.ndim > a.ndim else "b"
    return found


def other_shape(case: Case) -> tuple[int, ...]:
    """The shape of b. It has a row for each of A's, but in a product one for each of its columns."""
    batch, rows = case.shape[:-2], case.shape[-1 if case.op.name == "matmul" else -2]
    batch = {"none": batch, "a": (2, *batch), "b": (1,) * len(batch)}[case["broadcast"]]
    return case.shape_of("b", (rows,) if case["vector"] else (*batch, rows, case["rhs"]))


def stack(case: Case, rng: Generator, structure: str = "general") -> Array:
    if case["member"] == "all" or 0 in case.shape:
        return matrices(rng, case.kind, case.shape, case.dtype, structure)
    a = matrices(rng, "even", case.shape, case.dtype, structure)
    at = tuple({"first": 0, "middle": size // 2, "last": -1}[case["member"]] for size in case.shape[:-2])
    a[at] = matrices(rng, case.kind, case.shape[-2:], case.dtype, structure)
    return a


def one_matrix(case: Case, rng: Generator) -> Inputs:
    return Inputs({"a": stack(case, rng)})


def magnitude(a: Array) -> Array:
    """Each matrix's largest entry, or 1 where that is zero or not finite."""
    size = abs(a).max((-2, -1), keepdims=True, initial=0)
    return np.where(np.isfinite(size) & (size > 0), size, 1)


def right_hand_side(case: Case, rng: Generator, a: Array) -> Array:
    """Random columns of the size of `a`'s entries, so that a solution neither overflows nor underflows."""
    shape, size = other_shape(case), magnitude(a)
    if case["vector"] and "b" not in case.operand_shapes:
        return (gaussian(rng, (*shape, max(case["rhs"], 1)), case.is_complex) * size)[..., 0]
    b = gaussian(rng, shape, case.is_complex)
    has_own = case["broadcast"] != "b" and shape[-a.ndim : -2] == a.shape[:-2] and len(shape) > 1
    return b * size if has_own else b


def stored(case: Case, rng: Generator, lower: Array) -> Array:
    """A Hermitian or lower triangular matrix, in the triangle that the case asks for."""
    a = lower
    if case["unread"] == "garbage":
        a = np.tril(a) + np.triu(100 * gaussian(rng, a.shape, case.is_complex), 1)
    elif case["unread"] == "nan":
        a = np.where(np.tri(a.shape[-1], dtype=bool), a, np.nan)
    return a if case["triangle"] == "lower" else a.conj().swapaxes(-1, -2)


def lower_factor(case: Case, rng: Generator) -> Array:
    return stack(case, rng, "triangular").conj().swapaxes(-1, -2)


def relative_cutoff(case: Settings) -> float | None:
    return {"gap": epsilon(case.dtype) ** (2 / 3), "default": None, "tenth": 0.1}[case["cutoff"]]


#: A Cholesky factor's square must be in range.
CHOLESKY_FACTORS = without(FACTORS, "tiny", "huge", "ill-conditioned")


def option_values(case: Case) -> dict[str, object]:
    """What calls need to know of b, however the id gives its shape."""
    shape, batch = other_shape(case), case.shape[:-2]
    broadcast = "none" if shape[:-2] == batch else "a" if len(shape) > len(case.shape) else "b"
    return {"vector": len(shape) == 1, "broadcast": broadcast if "b" in case.operand_shapes else case["broadcast"]}


def system(case: Case, rng: Generator, a: Array, scale_from: Array | None = None) -> Inputs:
    return Inputs(
        {"a": a, "b": right_hand_side(case, rng, a if scale_from is None else scale_from)}, option_values(case)
    )


def hermitian_matrix(case: Case, rng: Generator) -> Inputs:
    return Inputs({"a": stored(case, rng, stack(case, rng, "hermitian"))})
