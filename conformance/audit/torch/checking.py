"""Judging a call after the fact, because its extents show NaN, Inf or values outside the range that was judged."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from conformance.audit.auditor import Auditor, Call
from conformance.audit.extents import Extent, Level, level_of, of_numbers
from conformance.audit.judging import Judged, State, prepare
from conformance.audit.judging.judged import not_judged
from conformance.audit.torch.measuring import extents_now, joined
from conformance.audit.torch.ops import Operands, tensors_among
from conformance.audit.torch.routes import unseen
from conformance.replay.torch.steps import by_name, draws_random_numbers

#: For some calls in their order: the tensors that each wrote to, and their old values.
Undo = list[tuple[Sequence[Any], Sequence[Any]]]
#: After a NaN that did not come again, so many calls of its signature are judged as they are made.
_FORCED_AFTER_A_FLUKE = 16
_FLUKE, _LOST = "it gave numbers when it was run again", "its operands were gone before there was cause to judge it"
_LOGARITHMS = ("aten.log", "aten.log1p", "aten.log2", "aten.log10")
_MASK_MOVERS = ("aten.add", "aten._to_copy", "aten.copy", "aten.mul")


@dataclass(slots=True)
class Watched(Call):
    """`got` and `gave` are the extents of its operands and results. A Triton launch has no `op`.

    `judged` is its verdict, if it was judged as it was made. `dtype` is that of its result, if it has just one.
    """

    auditor: Auditor
    got: Sequence[Any]
    op: Any = None
    operands: Operands | None = None
    gave: Sequence[Any] = ()
    judged: Judged | None = None
    dtype: Any = None
    has_lost_operands: bool = False


def check(call: Watched, written_since: Callable[[], Undo], made: Any = None) -> None:
    """`made` is given if nothing has run since the call: its own arguments and its result."""
    signature, auditor = call.signature, call.auditor
    got, gave = [*map(joined, call.got)], [*map(joined, call.gave)]
    numbers = of_numbers(call.operands.numbers) if call.operands else []
    before, after, judged = level_of(got + numbers), level_of(gave), call.judged
    if judged is None:
        if after > before:
            is_due = signature.is_worth_judging(after)
        else:
            is_due = before is not Level.NAN and auditor.schedule.is_due_for(signature, got + gave)
        if not is_due:
            return
        with auditor.working():
            started = monotonic()
            judged, level = _judged_late(call, written_since(), made, after if after > before else Level.FINITE)
            before = max(before, level)
            auditor.conclude(call, judged, monotonic() - started)
            if judged.state is State.NOT_JUDGED and judged.reason in (_FLUKE, _LOST):
                signature.forced = _FORCED_AFTER_A_FLUKE if judged.reason == _FLUKE else 1
    signature.take_in(got + gave)
    if judged and after > before and not (after is Level.MINUS_INF and _makes_a_mask(call, got + numbers)):
        with auditor.working():
            auditor.made_non_finite(call, before, after, judged)


def _makes_a_mask(call: Watched, got: Sequence[Extent]) -> bool:
    """As a logarithm of 0 does, or a sum or a cast of the least number, which also stands for a mask."""
    name = call.signature.name.removesuffix("_")
    if name not in _MASK_MOVERS or call.dtype is None:
        return name in _LOGARITHMS
    return any(one.low <= 0.99 * torch.finfo(call.dtype).min for one in got)


def _judged_late(call: Watched, undo: Undo, made: Any, new_level: Level) -> tuple[Judged, Level]:
    """With the level of the operands as they really were. A mark on a storage can be out of date.

    A call that is no longer the latest is run again, so that a write which no op shows cannot make it look wrong.
    """
    op, operands = call.op, call.operands
    assert operands
    if call.has_lost_operands or not all(map(_is_in_its_storage, tensors_among(call.arguments))):
        return not_judged(_LOST, bool(new_level)), Level.FINITE
    with unseen():
        if operands.is_on_a_gpu:
            torch.cuda.synchronize()
        past = _Past(undo, [] if made else operands.writes)
        args, kwargs, reads = tree_map_only(torch.Tensor, past.of, (operands.args, operands.kwargs, operands.reads))
        extents = [joined(extents_now(tensors_among([one]))) for one in reads]
        level = level_of(extents)
        if not made and any(map(_has_other_indices, reads, extents, map(joined, call.got))):
            return not_judged(_LOST, bool(new_level)), level
        if made and not undo:
            return prepare(op, *made[:2]).judge(made[2]), level
        if draws_random_numbers(op, by_name(op, args, kwargs)):
            return not_judged("it draws random numbers", bool(new_level)), level
        pending = prepare(op, args, kwargs)
        if made:
            return pending.judge(past.brought_up_to_date(operands.writes, made[2])), level
        result = op(*args, **kwargs)
        written = [past.of(one) for one in operands.writes]
        is_a_fluke = level_of(extents_now(tensors_among([result, written]))) < new_level
        judged = pending.judge(result)
        return (not_judged(_FLUKE, True) if is_a_fluke and judged.state is State.RIGHT else judged), level


def _is_in_its_storage(tensor: Any) -> bool:
    """A sharded model frees a parameter's storage under its views."""
    last = tensor.storage_offset() + sum(
        (length - 1) * step for length, step in zip(tensor.shape, tensor.stride(), strict=True)
    )
    return bool(not tensor.numel() or last * tensor.itemsize < tensor.untyped_storage().nbytes())


def _has_other_indices(operand: Any, now: Extent, then: Extent) -> bool:
    """They may be out of bounds, which on a GPU would end the program."""
    is_whole = not any(one.is_floating_point() or one.is_complex() for one in tensors_among([operand]))
    return is_whole and (now.low < then.low or now.high > then.high)


class _Past:
    """Tensors as they were before some writes. A storage is copied whole, which keeps its views' alignment."""

    def __init__(self, undo: Undo, to_be_written: Sequence[Any]) -> None:
        self._writes: dict[int, list[Any]] = {one.untyped_storage()._cdata: [] for one in to_be_written}
        for tensor, old in (pair for lists in undo for pair in zip(*lists, strict=True)):
            self._writes.setdefault(tensor.untyped_storage()._cdata, []).append((tensor, old))
        self._copies: dict[int, Any] = {}
        self._views: dict[int, Any] = {}

    def of(self, tensor: Any) -> Any:
        key = tensor.untyped_storage()._cdata
        if key not in self._writes:
            return tensor
        if key not in self._copies:
            self._copies[key] = tensor.untyped_storage().clone()
            for written, old in reversed(self._writes[key]):
                view_like(written, self._copies[key]).copy_(old)
        if id(tensor) not in self._views:
            self._views[id(tensor)] = view_like(tensor, self._copies[key])
        return self._views[id(tensor)]

    def brought_up_to_date(self, written: Sequence[Any], result: Any) -> Any:
        """Gives the copies what the call wrote, and gives its result in terms of them."""
        copies = {(one.data_ptr(), one.shape): self.of(one).copy_(one) for one in written}
        return tree_map_only(torch.Tensor, lambda y: copies.get((y.data_ptr(), y.shape), y), result)


def view_like(tensor: Any, storage: Any) -> Any:
    view = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    view.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    view = view.conj() if tensor.is_conj() else view
    return view._neg_view() if tensor.is_neg() else view


def without_operands(judged: Judged) -> Judged:
    return replace(judged, save=None) if judged.save else judged
