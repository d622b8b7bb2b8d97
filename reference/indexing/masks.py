"""NumPy's boolean indexing, `where`, `concatenate`, `stack` and assignment to a slice."""

import numpy as np

from conformance import Array, Exact, Reference
from conformance.checks import numerics as nm

from .._gather import numbered, scattered


def _where_gradient(x: Array, other: Array, mask: Array, dy: Array) -> dict[str, Array]:
    return {
        "x": nm.summed_to(np.asarray(dy * mask), x.shape),
        "other": nm.summed_to(np.asarray(dy * ~mask), other.shape),
    }


def _split(x: Array, dy: Array, *, axis: int) -> dict[str, Array]:
    return dict(zip(("x", "other"), np.split(dy, [x.shape[axis]], axis), strict=True))


def _overwritten(x: Array, other: Array, *, axis: int, start: int) -> Array:
    before, _, after = np.split(x, [start, start + other.shape[axis]], axis)
    return np.concatenate([before, other, after], axis)


def _overwritten_gradient(other: Array, dy: Array, *, axis: int, start: int) -> dict[str, Array]:
    taken = dy.take(np.arange(start, start + other.shape[axis]), axis)
    return {"x": _overwritten(dy, np.zeros_like(taken), axis=axis, start=start), "other": taken}


REFERENCES = {
    "masked_select": Reference(
        lambda x, mask: x[mask],
        Exact(),
        lambda dx, mask: dx[mask],
        lambda x, mask, dy: scattered(dy, numbered(x)[mask], x),
    ),
    "where": Reference(
        lambda x, other, mask: np.where(mask, x, other),
        Exact(),
        lambda dx, dother, mask: np.where(mask, dx, dother),
        _where_gradient,
    ),
    "masked_fill": Reference(
        lambda x, mask, other: np.where(mask, other.astype(x.dtype), x),
        Exact(),
        lambda dx, dother, mask: np.where(mask, dother, dx),
        lambda x, mask, other, dy: _where_gradient(x, other, ~mask, dy),
    ),
    "concatenate": Reference(
        lambda x, other, *, axis: np.concatenate([x, other], axis),
        Exact(),
        lambda dx, dother, *, axis: np.concatenate([dx, dother], axis),
        _split,
    ),
    "stack": Reference(
        lambda x, other, *, axis: np.stack([x, other], axis),
        Exact(),
        lambda dx, dother, *, axis: np.stack([dx, dother], axis),
        lambda dy, *, axis: {"x": np.asarray(dy.take(0, axis)), "other": np.asarray(dy.take(1, axis))},
    ),
    "slice_scatter": Reference(
        _overwritten,
        Exact(),
        lambda dx, dother, *, axis, start: _overwritten(dx, dother, axis=axis, start=start),
        _overwritten_gradient,
    ),
}
