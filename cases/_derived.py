"""The cases that every op gets from its own: guard zones, second calls and derivatives, and a compiler's neighbours."""

import contextlib
import math
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from conformance import Case, Op
from conformance.case.earlier import earlier_case
from conformance.case.grid import Point
from conformance.case.params import SECOND_ORDER
from conformance.dtypes import INEXACT
from conformance.errors import UsageError

_BEFORE = ("view", "slice", "cast", "scalar")
#: These families' outputs are unique only up to a sign or an order, or are not checked element by element.
_NO_SUM = ("linalg", "ordering")
_SMALL = 1 << 16


def _changed(case: Case, *changes: Point) -> Iterator[Case]:
    for change in changes:
        with contextlib.suppress(UsageError):
            other = case.but(**change)
            if other.wrapping.earlier:
                earlier_case(other)
            yield other


def _plainest(cases: Sequence[Case], derivative: str) -> Case | None:
    """The first small case of an ordinary kind, with as few parameters as any."""
    usual = [c for c in cases if c["derivative"] == derivative and c.kind in ("normal", "even", "dominant")]
    small = [c for c in usual if 1 < math.prod(c.shape) <= _SMALL and not c.long_axis and c.is_one_call]
    return min(small, key=lambda case: (len(case.changed), min(case.shape) < 2), default=None)


def _guarded(cases: Sequence[Case], value: Case) -> Iterator[Case]:
    """With an odd last axis if the op has such a case, since kernels overrun in a tail."""
    alike = [case for case in cases if len(case.shape) == len(value.shape) and not case.operand_facts]
    odd = [case for case in alike if case.shape and case.shape[-1] % 2]
    for derivative in ("none", "reverse"):
        if case := _plainest(odd, derivative) or _plainest(cases, derivative):
            yield from _changed(case, {"layout": "guarded"})


def _second_derivatives(gradient: Case) -> Iterator[Case]:
    op = gradient.op
    double, single = ("complex128", "complex64") if gradient.is_complex else ("float64", "float32")
    points = [{"dtype": double, **change} for change in ({}, *op.hard_points)] + [{"dtype": single}]
    if op.matrices and not gradient.is_complex:
        points.append({"dtype": "complex128"})
    yield from _changed(gradient, *({**point, "derivative": order} for point in points for order in SECOND_ORDER))


class _Turn(NamedTuple):
    """The ops take turns at the kinds of neighbour, since each is a compilation."""

    before: str
    slices_after: bool
    changes_size: bool

    @staticmethod
    def of(op: Op) -> "_Turn":
        number, before = divmod(zlib.crc32(op.name.encode()), len(_BEFORE))
        number, after = divmod(number, 2)
        return _Turn(_BEFORE[before], slices_after=after == 0, changes_size=number % 4 == 0)


def _before(value: Case, turn: _Turn) -> Point:
    """An operand called `like` only gives the dtype and the device. A cast needs a wider dtype."""
    if value.dtype not in INEXACT or not value.op.operands or "like" in value.op.operands:
        return {}
    is_widest = value.dtype in ("float64", "complex128")
    return {"preceded": "view" if turn.before == "cast" and is_widest else turn.before}


def _with_neighbours(value: Case, gradient: Case | None) -> Iterator[Case]:
    op, turn = value.op, _Turn.of(value.op)
    after = "slice"
    if gradient and not turn.slices_after:
        after = "scalar" if op.group in _NO_SUM else "sum"
    if gradient and op.group not in _NO_SUM:
        yield from _changed(gradient, {"followed": "sum"})
    yield from _changed(value, {**_before(value, turn), "followed": after}, *op.fused_points)
    if op.group != "elementwise" or turn.changes_size:
        yield from _changed(value, {"earlier": "size"})


def DERIVED(cases: Sequence[Case], tier: str, for_compilers: bool) -> Iterator[Case]:
    value, gradient = _plainest(cases, "none"), _plainest(cases, "reverse")
    if tier == "smoke" or not value:
        return
    yield from _changed(value, *({"earlier": what} for what in ("values", "strides", "options")))
    yield from _guarded(cases, value)
    if for_compilers:
        yield from _with_neighbours(value, gradient)
    if tier == "full" and gradient:
        yield from _changed(gradient, {"earlier": "values"}, {"earlier": "strides"})
        if not gradient.op.linear:
            yield from _second_derivatives(gradient)
