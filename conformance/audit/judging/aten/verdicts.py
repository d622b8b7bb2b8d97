"""Judging a call by its samples: with its op's reference if a binding takes it, and else by a second opinion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from conformance.audit.judging.aten.axes import parts_of
from conformance.audit.judging.aten.bound import as_bound, binding_of, gap_of
from conformance.audit.judging.aten.calls import LiveCall
from conformance.audit.judging.aten.reproducer import save_call
from conformance.audit.judging.aten.samples import MOST_ELEMENTS, TOO_LARGE, Sample, has_non_finite, samples_of
from conformance.audit.judging.aten.second import by_its_formula, require_single_writes, second_opinion
from conformance.audit.judging.aten.smaller import smaller_calls
from conformance.audit.judging.evidence import Places, Posed
from conformance.audit.judging.judged import Judged, JudgedBy, State, not_judged, worst_of
from conformance.audit.judging.quiet import reason_for
from conformance.bindings.seen import NotCovered
from conformance.errors import CannotJudge
from conformance.replay.torch.recorder import allows_tf32
from conformance.replay.torch.recording import tensors_in
from conformance.replay.torch.steps import plain_name


def judge_call(call: LiveCall, outputs: Sequence[Any], kept: Sample, member: int | None = None) -> Judged:
    """`kept` has the values that the call had before it ran. `member` is its place, if it is of an op on lists."""
    parts = [
        sample
        for one in smaller_calls(_with_known_conventions(kept))
        for sample in samples_of(one, parts_of(one.call, one.outputs))
    ]
    if not any(y.numel() for sample in parts for y in tensors_in(list(sample.outputs))):
        raise CannotJudge("its result has no elements")
    judged = worst_of([_judge_part(call, outputs, kept, sample) for sample in parts])
    return (
        replace(judged, worst=f"in tensor {member}, {judged.worst}") if judged.worst and member is not None else judged
    )


def _with_known_conventions(sample: Sample) -> Sample:
    """The totals that attention keeps on ROCm are logarithms to the base 2 in some releases, so they are left out."""
    call = sample.call
    if not (torch.version.hip and plain_name(call.op).startswith("scaled_dot_product_") and call.is_on_a_gpu):
        return sample
    if "logsumexp" in call.arguments:
        return replace(sample, call=LiveCall(call.op, {**call.arguments, "logsumexp": None}))
    return replace(sample, outputs=[y if at == 0 else None for at, y in enumerate(sample.outputs)])


def _cuts_to_tf32(call: LiveCall) -> bool:
    """Whether torch's settings let it, if it is a product. They have no say in fused attention."""
    name = plain_name(call.op)
    is_single = any(x.dtype in (torch.float32, torch.complex64) for x in tensors_in(call.operands))
    return call.is_on_a_gpu and is_single and "attention" not in name and allows_tf32(name.startswith("conv"))


def _posed(call: LiveCall, sample: Sample) -> Posed:
    declined = ""
    if binding_of(sample.call):
        try:
            return as_bound(sample, _cuts_to_tf32(call))
        except NotCovered as reason:
            declined = f"no op judges it, because of {reason}, and "
    try:
        return second_opinion(sample, call.is_on_the_cpu, _cuts_to_tf32(call))
    except CannotJudge as reason:
        raise CannotJudge(f"{declined}{reason}") from None


def _judge_part(call: LiveCall, outputs: Sequence[Any], kept: Sample, sample: Sample) -> Judged:
    """One that cannot be judged leaves the other parts' failures standing."""
    try:
        if sample.cost > MOST_ELEMENTS:
            raise CannotJudge(TOO_LARGE)
        return _judge_sample(call, outputs, kept, sample.on_the_host())
    except Exception as error:
        return not_judged(reason_for(error), has_non_finite(sample.outputs))


def _judge_sample(call: LiveCall, outputs: Sequence[Any], kept: Sample, sample: Sample) -> Judged:
    def judged_as(posed: Posed) -> Judged:
        places = Places(posed, sample.steps, [() if y is None else tuple(y.shape) for y in outputs])
        found = posed.assessed(places)
        by = JudgedBy.OP if posed.op else JudgedBy.SECOND_OPINION
        save = partial(save_call, call, kept, found, places) if found.judged.failed else None
        return replace(found.judged, by=by, op=posed.op, is_sampled=sample.is_cut, save=save)

    posed = _posed(call, sample)
    judged = judged_as(posed)
    if not judged.failed:
        return judged
    if posed.op:
        return judged.with_gap(gap_of(call, posed, judged))
    require_single_writes(sample.call)
    if in_steps := by_its_formula(sample):
        again = judged_as(in_steps)
        if again.state is State.RIGHT or (again.state is State.IMPRECISE and judged.state is State.WRONG):
            return again
    return judged
