"""An op on lists of tensors, such as an optimizer's, as one call for each place in the lists."""

from __future__ import annotations

from typing import Any

import torch

from conformance.audit.judging.aten.calls import LiveCall

_ON_LISTS = ("aten::_foreach_", "aten::_fused_ada", "aten::_fused_sgd", "aten::_amp_foreach_")


def member_count(call: LiveCall) -> int:
    """0 for any other op."""
    if not call.op.name().startswith(_ON_LISTS):
        return 0
    return next((len(value) for value in call.arguments.values() if isinstance(value, list | tuple)), 0)


def member(call: LiveCall, at: int) -> LiveCall:
    """`scalars` may be a tensor with a number for each member."""
    arguments = {
        name: value[at : at + 1] if isinstance(value, list | tuple) or name == "scalars" else value
        for name, value in call.arguments.items()
    }
    return LiveCall(call.op, arguments)


def outputs_of_member(call: LiveCall, result: Any, at: int) -> list[Any]:
    """As `LiveCall.outputs` gives them. A flag that all members write, such as `found_inf`, is not judged."""
    if result is not None:
        is_one_list = all(isinstance(y, torch.Tensor) for y in result)
        result = (
            result[at : at + 1] if is_one_list else [ys[at : at + 1] if isinstance(ys, list) else ys for ys in result]
        )
    shared = [x for x in call.arguments.values() if isinstance(x, torch.Tensor)]
    return [None if any(y is x for x in shared) else y for y in member(call, at).outputs(result)]
