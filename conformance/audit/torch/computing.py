"""What the audit does round one op that computes. It runs for every such op, so it is kept lean."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Any

import torch

from conformance.audit.auditor import Auditor, thread
from conformance.audit.judging import prepare
from conformance.audit.judging.judged import not_judged
from conformance.audit.torch import origins, routes
from conformance.audit.torch.backlog import backlog
from conformance.audit.torch.checking import Undo, Watched, check, without_operands
from conformance.audit.torch.measuring import is_deferred, mark
from conformance.audit.torch.ops import Facts, NotDense, Operands, Role, Tensor, tensors_among

_NO_TWIN = not_judged("it is a custom op with no twin, and is watched only for NaN and Inf")
_OTHER_GRADIENTS = set(map(id, routes.OTHER_GRADIENTS))


def computed(auditor: Auditor, op: Any, facts: Facts, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Whatever goes wrong in the audit, the op runs, and its result or its exception is the program's."""
    seen = None
    try:
        if operands := _operands_to_watch(auditor, op, facts, args, kwargs):
            seen = _Seen(auditor, op, facts, operands, args, kwargs)
    except Exception as error:
        auditor.failed(error)
    may_be_complex = seen is None or seen.operands.is_complex
    try:
        result = _run(op, facts, args, kwargs, may_be_complex)
    except torch.cuda.OutOfMemoryError:
        if backlog.is_empty or seen is None or seen.operands.writes or facts.role is Role.CUSTOM:
            raise
        with auditor.working():
            backlog.drain()  # It may hold what the program has let go of.
        result = _run(op, facts, args, kwargs, may_be_complex)
    try:
        if seen:
            seen.finish(args, kwargs, result)
        if id(op) in _OTHER_GRADIENTS and torch.is_grad_enabled() and args[0].requires_grad:
            routes.awaiting_a_node.append((facts.name, result))
    except Exception as error:
        auditor.failed(error)
    return result


def _run(op: Any, facts: Facts, args: Sequence[Any], kwargs: Mapping[str, Any], may_be_complex: bool) -> Any:
    if facts.role is Role.CUSTOM:
        return routes.custom(op, args, kwargs)
    if may_be_complex:
        with routes.with_conjugation():
            return op(*args, **kwargs)
    return op(*args, **kwargs)


def _operands_to_watch(
    auditor: Auditor, op: Any, facts: Facts, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Operands | None:
    try:
        operands = Operands(op, facts, args, kwargs)
    except NotDense as reason:
        if str(reason):
            auditor.pass_over(facts.name, str(reason))
    else:
        if operands.is_on_a_gpu and routes.is_capturing():
            auditor.pass_over(facts.name, routes.CAPTURED)
        elif _is_a_transfer(facts, operands, args, kwargs) or (facts.role is Role.CUSTOM and thread.is_covered):
            before_filling(operands)
        else:
            return operands
    origins.note_new_nodes()
    return None


def before_filling(operands: Operands) -> None:
    """For a call that is not watched, but may write where one that is has read."""
    for tensor in operands.writes:
        mark(tensor, None)
    if operands.writes and is_deferred(operands.is_on_a_gpu) and not backlog.is_empty and not routes.is_capturing():
        with backlog.lock:
            backlog.add(None, backlog.before_writing(operands.writes, operands.is_on_a_gpu), 0, operands.is_on_a_gpu)


class _Seen:
    """A call, from just before it runs until just after."""

    __slots__ = ("_call", "_facts", "_pending", "_seconds", "_undo", "operands")

    def __init__(
        self,
        auditor: Auditor,
        op: Any,
        facts: Facts,
        operands: Operands,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> None:
        self._facts, self.operands = facts, operands
        self._pending: Any = None
        self._undo: Undo = []
        signature = auditor.schedule.count(tuple(operands.key), facts.name)
        del operands.key
        with backlog.lock:
            got = [backlog.meter.of_operand(one) for one in operands.reads]
        arguments = [*operands.args, *operands.kwargs.values()]
        self._call = Watched(signature, arguments, origins.place_of_call(), auditor.calls, auditor, got, op, operands)
        auditor.calls += 1
        if facts.role is Role.COMPUTES and auditor.schedule.is_due(signature):
            self._prepare(args, kwargs)
        if operands.writes:
            is_overwritten = self._pending is None and _overwrites_an_operand(operands)
            if is_overwritten or (is_deferred(operands.is_on_a_gpu) and not backlog.is_empty):
                self._undo = backlog.before_writing(operands.writes, operands.is_on_a_gpu)
                self._call.has_lost_operands = is_overwritten and not self._undo

    def _prepare(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        auditor = self._call.auditor
        with auditor.working(), routes.with_conjugation():
            if self.operands.is_on_a_gpu:
                auditor.schedule.note_a_gpu()
            if is_deferred(self.operands.is_on_a_gpu):
                backlog.drain()  # So that the first wrong call is the first to be found.
            started = monotonic()
            self._pending = prepare(self._call.op, args, kwargs)
            self._seconds = monotonic() - started

    def _judge(self, result: Any) -> None:
        call = self._call
        with call.auditor.working(), routes.with_conjugation():
            started = monotonic()
            judged = self._pending.judge(result)
            call.auditor.conclude(call, judged, self._seconds + monotonic() - started)
            call.judged = without_operands(judged)

    def finish(self, args: Sequence[Any], kwargs: Mapping[str, Any], result: Any) -> None:
        call, operands = self._call, self.operands
        if self._pending is not None and not getattr(result, "is_meta", False):
            self._judge(result)
        elif self._facts.role is Role.CUSTOM:
            call.judged = _NO_TWIN
            if not (call.signature.outcome or call.place.is_covered):
                call.auditor.conclude(call, _NO_TWIN, 0)
        call.dtype = getattr(result, "dtype", None)
        with backlog.lock:
            call.gave = [backlog.meter.of_result(one) for one in _outputs(self._facts, operands, result)]
            if is_deferred(operands.is_on_a_gpu):
                return backlog.add(call, self._undo, operands.nbytes, operands.is_on_a_gpu)
        return check(call, lambda: self._undo, (args, kwargs, result))


def _overwrites_an_operand(operands: Operands) -> bool:
    if operands.is_in_place:
        return True
    written = {one.untyped_storage()._cdata for one in operands.writes}
    return any(one.untyped_storage()._cdata in written for one in tensors_among(operands.reads))


def _is_a_transfer(facts: Facts, operands: Operands, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """A copy from a GPU that need not have arrived when the op returns."""
    if not operands.is_on_a_gpu:
        return False
    if facts.name == "aten._to_copy":
        return bool(kwargs.get("non_blocking")) and kwargs.get("device", args[0].device).type == "cpu"
    is_a_copy = facts.name in ("aten.copy_", "aten._foreach_copy_") and len(args) > 2 and args[2]
    return bool(is_a_copy) and not all(one.is_cuda for one in operands.writes)


def _outputs(facts: Facts, operands: Operands, result: Any) -> list[Any]:
    """A tensor or a list of them for each output, and one list for what else the call wrote."""
    if isinstance(result, Tensor):
        if len(operands.writes) < 2:
            return [result]
        returned = [result]
    else:
        parts = result if type(result) is tuple else [result]
        returned = [
            one
            for one in parts
            if isinstance(one, Tensor) or (type(one) is list and one and isinstance(one[0], Tensor))
        ]
    returned = returned[:1] if facts.has_one_output else returned
    return [*returned, operands.writes] if operands.writes else returned
