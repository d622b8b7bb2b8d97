"""Calls that no axis cuts down, as smaller calls that give the same results."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from conformance.audit.judging.aten.axes import SAMPLE
from conformance.audit.judging.aten.calls import LiveCall
from conformance.audit.judging.aten.samples import Sample, choose, largest_sizes
from conformance.bindings.seen import need
from conformance.replay.torch.steps import plain_name

_GROUPS = 4


def _likelihood(whole: Sample) -> Sample:
    """Only each row's entry at its target is read."""
    a = whole.call.arguments
    if a["self"].ndim != 2 or a["weight"] is not None or a["self"].numel() <= SAMPLE:
        return whole
    is_ignored = a["target"] == a["ignore_index"]
    read = a["self"].gather(1, a["target"].masked_fill(is_ignored, 0).long()[:, None])
    changes = {"self": read, "target": -is_ignored.long(), "ignore_index": -1}
    return replace(whole, call=LiveCall(whole.call.op, {**a, **changes}))


def _groups(whole: Sample) -> Iterator[Sample]:
    """A grouped product is a plain one for each group. What lies past the last group is left unwritten.

    The offsets divide the rows of a matrix before a stack, the columns of one after a stack, or the terms of two.
    """
    a, (y,), (steps,) = whole.call.arguments, whole.outputs, whole.steps
    left, right = a["self"], a["mat2"]
    need(a.get("bias") is None, "a bias")
    if a.get("offs") is None:
        yield replace(whole, call=LiveCall(torch.ops.aten.bmm.default, {"self": left, "mat2": right}))
        return

    def product(group: int, span: slice) -> Sample:
        if right.ndim == 3:
            factors, own, places = (left[span], right[group]), y[span], [steps[0][span], steps[1]]
        elif left.ndim == 3:
            factors, own, places = (left[group], right[:, span]), y[:, span], [steps[0], steps[1][span]]
        else:
            own, places = y[group, None], [steps[0][group, None], *steps[1:]]
            factors = left[None, :, span], right[None, span]
        op = torch.ops.aten.mm.default if own.ndim == 2 else torch.ops.aten.bmm.default
        return Sample(LiveCall(op, {"self": factors[0], "mat2": factors[1]}), [own], [places])

    ends = a["offs"].tolist()
    spans = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    products = [one for one in map(product, range(len(spans)), spans) if one.outputs[0].numel()]
    sizes: Any = [float(largest_sizes(one.outputs[0])) for one in products]
    chosen = choose(len(products), min(len(products), _GROUPS), [], [np.array(sizes)]) if products else []
    yield from (replace(products[at], is_cut=len(chosen) < len(products)) for at in chosen)


def smaller_calls(whole: Sample) -> list[Sample]:
    name = plain_name(whole.call.op)
    if name == "grouped_mm":
        return list(_groups(whole))
    return [_likelihood(whole) if name == "nll_loss_forward" else whole]
