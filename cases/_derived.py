"""The cases that every op gets from its own: odd shapes and slices, guard zones, second calls, and neighbours."""

import contextlib
import math
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from conformance import Case, Op
from conformance.case.earlier import earlier_cases, other_numbers
from conformance.case.grid import Point
from conformance.case.params import SECOND_ORDER, OperandKey
from conformance.dtypes import INEXACT, REALS
from conformance.errors import UsageError
from conformance.inputs.tensors import SLICES

from ._large import far_views, gradient_past_2_31
from ._written import destinations, incoming_gradients

_BEFORE = ("view", "slice", "cast", "scalar")
#: These families' outputs are unique only up to a sign or an order, or are not checked element by element.
_NO_SUM = ("linalg", "ordering")
_SMALL = 1 << 16
#: The lengths of the axes that are put before an op's last two, of which it takes the first four to six.
_LEADING = (2, 3, 1, 2, 2, 3)
#: Seven axes, and enough elements that a compiler hands a product and its sum to a library.
_FUSED_AXES = (2, 1, 3, 2, 8, 8, 8)


def _changed(case: Case, *changes: Point) -> Iterator[Case]:
    for change in changes:
        with contextlib.suppress(UsageError):
            other = case.but(**change)
            if other.wrapping.earlier:
                earlier_cases(other)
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


def _with_each_length(case: Case, rank: int) -> Case | None:
    """With 3 for each axis and each parameter that is a length, or with 4 if the op does not take that."""
    counts = {name: param for name, param in case.op.params.items() if type(param.default) is int}
    points = []
    for n in (3, 4):
        lengths = [name for name, param in counts.items() if case[name] > (1 if param.in_operands else n)]
        points.append({"shape": (n,) * rank, **dict.fromkeys(lengths, n)})
    return next(_changed(case, *points), None)


def _broadcast_operand(op: Op) -> str | None:
    """The last operand, if it may have fewer axes than the first."""
    broadcasts = op.group == "elementwise" or "broadcast" in op.params
    return op.operands[-1] if broadcasts and len(op.operands) > 1 else None


def _coinciding(cases: Sequence[Case], value: Case) -> Iterator[Case]:
    """Where all lengths are equal, mixed-up axes raise no error, and a matrix looks like a batch of vectors."""
    op, other = value.op, _broadcast_operand(value.op)
    if op.group == "elementwise" and not other:
        return
    rank = max(len(value.shape), min(max(len(case.shape) for case in cases), 3))
    for derivative in ("none", "reverse", "forward") if op.matrices and other else ("none", "reverse"):
        plain = _plainest(cases, derivative)
        if rank < 2 or not plain or not (case := _with_each_length(plain, rank)):
            continue
        if op.group != "elementwise":
            yield case
        if other:
            yield from _changed(case, {str(OperandKey(other, "shape")): case.shape[1:]})


def _special_slices(cases: Sequence[Case]) -> Iterator[Case]:
    """A few special values in a row leave it a finite maximum and a norm. A row of nothing else has neither."""
    plain = [c for c in cases if not c.changed and c.dtype in REALS and len(c.shape) > 1 and c.shape[0] > 1]
    small = [c for c in plain if 0 < math.prod(c.shape) <= _SMALL and not c.long_axis and not c.op.matrices]
    for kind, numbers in SLICES.items():
        case = next((case for case in small if case.kind == kind), None)
        if case and case.op.operands:
            key = str(OperandKey(case.op.operands[0], "slice"))
            yield from _changed(case, *({key: number} for number in numbers))


def _many_axes(cases: Sequence[Case], value: Case) -> Iterator[Case]:
    """Six to eight, for an op that takes both two axes and more. Kernels are often written for five at most."""
    ranks = {len(case.shape) for case in cases}
    if 2 in ranks and max(ranks) > 2:
        count = 4 + zlib.crc32(value.op.name.encode()) % 3
        leading = _LEADING[:count]
        # Among so many Gaussian matrices, one is apt to be too ill-conditioned to judge.
        is_stack = value.op.matrices
        yield from _changed(
            value, {"kind": "even", "shape": (*leading, 4, 4)} if is_stack else {"shape": (*leading, 4, 5)}
        )


def _views_with_no_axes(cases: Sequence[Case]) -> Iterator[Case]:
    """One element from within a buffer, as `source[i]` gives."""
    case = next((case for case in cases if not case.shape and not case.changed), None)
    if case and case.op.operands:
        yield from _changed(case, {str(OperandKey(case.op.operands[0], "offset")): 3})


def _with_results_placed(cases: Sequence[Case], is_full: bool) -> Iterator[Case]:
    """With enough axes, if the op has such a case, that even a reduced result has a layout."""
    plain = [case for case in cases if case["layout"] == "contiguous" and not case.operand_facts]
    ranks = (2, 0) if cases[0].op.group == "elementwise" else (3, 2, 0)
    for derivative, changes in (("none", destinations), ("reverse", incoming_gradients)):
        found = (_plainest([case for case in plain if len(case.shape) >= rank], derivative) for rank in ranks)
        if case := next(filter(None, found), None):
            yield from _changed(case, *changes(case, is_full))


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
    yield from _changed(value, {**_before(value, turn), "followed": after})
    if op.group != "elementwise" or turn.changes_size:
        yield from _changed(value, {"earlier": "size"})
    if gradient and op.group == "elementwise" and len(op.operands) > 1:
        yield from _changed(value, {"shape": _FUSED_AXES, "followed": "sum"})


def _with_other_numbers(cases: Sequence[Case], models: Sequence[Case]) -> Iterator[Case]:
    """A compiler may keep a Python number of an earlier call. Each model gets the numbers of the op's plainest case."""
    with_numbers = (case for case in cases if case.dtype == models[0].dtype and other_numbers(case))
    if source := min(with_numbers, key=lambda case: (case.kind == "special", len(case.changed)), default=None):
        for model in models:
            yield from _changed(model, {**{key: source[key] for key in other_numbers(source)}, "earlier": "numbers"})


def _for_compilers(cases: Sequence[Case], value: Case, gradient: Case | None, tier: str) -> Iterator[Case]:
    """A composite's steps are each other's neighbours. Its gradient comes first, as it needs most of them."""
    both = [case for case in ((gradient, value) if value.op.composite else (value, gradient)) if case]
    models = both if tier == "full" else both[:1]
    yield from _with_other_numbers(cases, models)
    yield from _changed(value, *value.op.fused_points)
    if value.op.composite:
        yield from (case for model in models for case in _changed(model, {"earlier": "size"}))
    else:
        yield from _with_neighbours(value, gradient)


def _only_in_full(cases: Sequence[Case], value: Case, gradient: Case | None) -> Iterator[Case]:
    yield from far_views(cases, value, gradient)
    yield from gradient_past_2_31(cases)
    if gradient:
        yield from _changed(gradient, {"earlier": "values"}, {"earlier": "strides"})
        if not gradient.op.linear:
            yield from _second_derivatives(gradient)


def DERIVED(cases: Sequence[Case], tier: str, for_compilers: bool) -> Iterator[Case]:
    value, gradient = _plainest(cases, "none"), _plainest(cases, "reverse")
    if tier == "smoke" or not value:
        return
    yield from _changed(value, *({"earlier": what} for what in ("values", "strides", "options")))
    yield from _guarded(cases, value)
    if for_compilers:
        yield from _for_compilers(cases, value, gradient, tier)
    yield from _with_results_placed(cases, tier == "full")
    if value.op.composite:  # Its steps get the rest as ops of their own.
        return
    yield from _coinciding(cases, value)
    yield from _special_slices(cases)
    yield from _many_axes(cases, value)
    yield from _views_with_no_axes(cases)
    if tier == "full":
        yield from _only_in_full(cases, value, gradient)
