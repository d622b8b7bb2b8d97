"""An aten call from just before it runs until it is judged."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

from conformance.audit.judging.aten import lists
from conformance.audit.judging.aten.axes import Axis, parts_of
from conformance.audit.judging.aten.calls import LiveCall
from conformance.audit.judging.aten.samples import MOST_ELEMENTS, Sample, choose, has_non_finite, sizes_of, steps_of
from conformance.audit.judging.aten.verdicts import judge_call
from conformance.audit.judging.judged import Judged, State, not_judged, worst_of
from conformance.audit.judging.quiet import quietly, reason_for
from conformance.errors import CannotJudge
from conformance.replay.torch.recording import tensors_in
from conformance.replay.torch.steps import draws_random_numbers

#: The most elements that are copied before they are overwritten. Of more, a sample is taken beforehand.
_MOST_KEPT = 1 << 24
#: How many places of an op on lists are judged.
_MEMBERS = 4


@contextlib.contextmanager
def _unseen() -> Iterator[None]:
    """Out of sight of the program's modes, of autograd and of autocast."""
    with (
        quietly(),
        _disable_current_modes(),
        torch._C.DisableTorchFunction(),
        torch._C._DisableAutocast(),
        torch.no_grad(),
    ):
        yield


@dataclass(frozen=True)
class _Kept:
    """A call with the values that it had before it ran: all of them, or else those at some steps of one axis."""

    before: LiveCall
    cut: tuple[Axis, Sequence[int]] | None = None

    @staticmethod
    def of(call: LiveCall) -> _Kept:
        size = _overwritten_size(call)
        if size <= _MOST_KEPT:
            return _Kept(_with_copies(call, call))
        parts = parts_of(call, call.overwritten)
        axis = max(parts[0].axes, key=lambda axis: axis.steps, default=None)
        if axis is None or size > axis.steps * _MOST_KEPT:
            raise CannotJudge("it overwrites too much to keep, and no sample can stand for it")
        whole = Sample.whole(call, [])
        chosen = steps_of(whole, axis, max(axis.steps * (_MOST_KEPT // 16) // size, 1))
        return _Kept(_with_copies(whole.cut(axis, chosen).call, call), (axis, chosen))

    def sample(self, outputs: Sequence[Any]) -> Sample:
        if not self.cut:
            return Sample.whole(self.before, outputs)
        return replace(Sample.whole(LiveCall(self.before.op, {}), outputs).cut(*self.cut), call=self.before)


def _overwritten_size(call: LiveCall) -> int:
    return sum(x.numel() for x in call.overwritten)


def _with_copies(call: LiveCall, running: LiveCall) -> LiveCall:
    """Of each tensor that the running call may change, as it does one that shares memory with what it writes."""
    written = {x.untyped_storage().data_ptr() for x in (*running.overwritten, *running.outs)}

    def kept(x: Any) -> Any:
        return x.clone() if x.untyped_storage().data_ptr() in written else x

    return LiveCall(call.op, tree_map_only(torch.Tensor, kept, call.operands))


def _require_plain(tensors: Sequence[Any]) -> None:
    for x in tensors:
        if type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise CannotJudge(f"it has a {type(x).__name__}")
        if x.layout != torch.strided or x.is_nested or x.is_meta or x.is_quantized or x._is_zerotensor():
            raise CannotJudge("it has a tensor that is not a dense array")
    if any(x.is_cuda for x in tensors) and torch.cuda.is_current_stream_capturing():
        raise CannotJudge("it is captured in a graph")


class Pending:
    def __init__(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._reason, self._kept = "", dict[int, _Kept]()
        with _unseen():
            try:
                self._call = LiveCall.of(op, args, kwargs)
                _require_plain(tensors_in(dict(self._call.arguments)))
                self._keep()
            except Exception as error:
                self._reason = reason_for(error)

    def _keep(self) -> None:
        """Of an op on lists: every member if that is little, so that one can be chosen by its result."""
        call = self._call
        if draws_random_numbers(call.op, dict(call.arguments)):
            raise CannotJudge("it draws random numbers")
        if not (count := lists.member_count(call)):
            self._kept = {0: _Kept.of(call)}
            return
        members = [lists.member(call, at) for at in range(count)]
        places = [at for at, one in enumerate(members) if _can_be_judged(one)]
        places = places or [min(range(count), key=lambda at: tensors_in(members[at].operands)[0].numel())]
        if _overwritten_size(call) > _MOST_KEPT:
            sizes = sizes_of([tensors_in(members[at].operands) for at in places])
            places = [places[at] for at in choose(len(places), min(len(places), _MEMBERS), [sizes], [])]
        self._kept = {at: _Kept.of(members[at]) for at in places}

    def judge(self, result: Any) -> Judged:
        """To be called right after the op has run."""
        with _unseen():
            try:
                if self._reason:
                    raise CannotJudge(self._reason)
                _require_plain(tensors_in(result))
                for device in {x.device for x in tensors_in(dict(self._call.arguments)) if x.is_cuda}:
                    torch.cuda.current_stream(device).synchronize()  # A copy to the host may not have arrived.
                return self._judge(result)
            except Exception as error:
                return not_judged(reason_for(error), self._has_non_finite(result))

    def _judge(self, result: Any) -> Judged:
        call, count = self._call, lists.member_count(self._call)
        if not count:
            outputs = call.outputs(result)
            judged = judge_call(call, outputs, self._kept[0].sample(outputs))
            return self._with_the_rest(judged, outputs) if self._kept[0].cut else judged
        places = list(self._kept)
        outputs_at = {at: lists.outputs_of_member(call, result, at) for at in range(count)}
        if len(places) > _MEMBERS:
            before = sizes_of([tensors_in(self._kept[at].before.operands) for at in places])
            after = sizes_of([outputs_at[at] for at in places])
            places = [places[at] for at in choose(len(places), _MEMBERS, [before], [after])]
        verdicts = [
            judge_call(lists.member(call, at), outputs_at[at], self._kept[at].sample(outputs_at[at]), at)
            for at in places
        ]
        judged = worst_of(verdicts)
        judged = replace(judged, is_sampled=judged.is_sampled or len(places) < count)
        left_out = [y for at, ys in outputs_at.items() if at not in self._kept or self._kept[at].cut for y in ys]
        return self._with_the_rest(judged, left_out)

    @staticmethod
    def _with_the_rest(judged: Judged, outputs: Sequence[Any]) -> Judged:
        """For outputs whose old values were not all kept. NaN or Inf there cannot be traced, and is no pass."""
        if judged.non_finite or judged.state is State.WRONG or not has_non_finite(outputs):
            return judged
        return not_judged("it gave NaN or Inf outside the sample that was kept of its operands", True)

    def _has_non_finite(self, result: Any) -> bool:
        try:
            outputs = tensors_in(self._call.outputs(result))
            _require_plain(outputs)
            return has_non_finite(outputs)
        except Exception:
            return False


def _can_be_judged(member: LiveCall) -> bool:
    """A norm cannot be sampled, so a large tensor's is left out."""
    sizes = [x.numel() for x in tensors_in(member.operands)]
    return all(sizes) and (sum(sizes) <= MOST_ELEMENTS // 8 or bool(parts_of(member, [])[0].axes))
