"""An op on lists of tensors, such as an optimizer's, as one call for each place in the lists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from conformance.audit.judging.aten.calls import LiveCall, tensors_in
from conformance.audit.judging.aten.samples import has_sizes, largest_sizes
from conformance.dtypes import Array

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


def sizes_of(members: Sequence[Sequence[Any]]) -> Array:
    """The largest size among each member's tensors. The host waits once for each device."""
    found = [(at, largest_sizes(x)) for at, own in enumerate(members) for x in tensors_in(list(own)) if has_sizes(x)]
    sizes = np.zeros(len(members))
    for device in {size.device for _, size in found}:
        places, values = zip(*((at, size) for at, size in found if size.device == device), strict=True)
        np.maximum.at(sizes, list(places), torch.stack(values).cpu().numpy())
    return sizes
