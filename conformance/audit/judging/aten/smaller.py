"""Calls that no axis cuts down, as smaller calls that give the same results."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from conformance.audit.judging.aten.axes import SAMPLE
from conformance.audit.judging.aten.calls import LiveCall
from conformance.audit.judging.aten.lists import member_count
from conformance.audit.judging.aten.samples import MOST_ELEMENTS, Sample, choose, largest_sizes
from conformance.bindings.seen import need
from conformance.replay.torch.steps import plain_name

#: How many of each are judged.
_GROUPS, _BANDS = 4, 3
#: A very long sum is folded to this length.
_PIECE = 1 << 19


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
            own, places = y[group, None], [steps[0][group : group + 1], *steps[1:]]
            factors = left[None, :, span], right[None, span]
        op = torch.ops.aten.mm.default if own.ndim == 2 else torch.ops.aten.bmm.default
        return Sample(LiveCall(op, {"self": factors[0], "mat2": factors[1]}), [own], [places])

    ends = a["offs"].tolist()
    spans = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    products = [one for one in map(product, range(len(spans)), spans) if one.outputs[0].numel()]
    sizes: Any = [float(largest_sizes(one.outputs[0])) for one in products]
    chosen = choose(len(products), min(len(products), _GROUPS), [], [np.array(sizes)]) if products else []
    yield from (replace(products[at], is_cut=len(chosen) < len(products)) for at in chosen)


def _bands(whole: Sample) -> Iterator[Sample]:
    """Of a convolution of large images, a few bands of rows: each with the input that it meets, padding included."""
    a, (y,), (steps,) = whole.call.arguments, whole.outputs, whole.steps
    x, w = a["input"], a["weight"]
    if a["transposed"] or not y.numel() or x[0].numel() <= MOST_ELEMENTS // 8:
        yield whole
        return
    stride, pad, dilation = a["stride"][0], a["padding"][0], a["dilation"][0]
    paddings = [0, *(list(a["padding"]) * (x.ndim - 2))[1 : x.ndim - 2]]
    height = max(SAMPLE * y.shape[2] // x[0].numel(), 1)
    sizes = largest_sizes(y, 2).cpu().numpy()
    for row in choose(len(sizes), min(len(sizes), _BANDS), [], [sizes]):
        rows = slice(first := max(min(row, len(sizes) - height), 0), min(first + height, len(sizes)))
        start, stop = rows.start * stride - pad, (rows.stop - 1) * stride - pad + (w.shape[2] - 1) * dilation + 1
        met = x[:, :, max(start, 0) : max(stop, 0)]
        before = min(max(-start, 0), stop - start)
        met = torch.constant_pad_nd(met, [0, 0] * (x.ndim - 3) + [before, stop - start - before - met.shape[2]])
        call = LiveCall(whole.call.op, {**a, "input": met, "padding": paddings})
        yield Sample(call, [y[:, :, rows]], [[*steps[:2], steps[2][rows], *steps[3:]]], is_cut=True)


def _folded(whole: Sample) -> Sample:
    """A reduction of a whole tensor is that of its pieces, put together in double precision."""
    call, name = whole.call, plain_name(whole.call.op)
    x, y = call.arguments["self"], whole.outputs[0]
    is_large = x.is_floating_point() and x.is_contiguous() and x.numel() > MOST_ELEMENTS // 2
    if not (is_large and len(whole.outputs) == y.numel() == 1 and call.argument("dtype") is None):
        return whole
    pieces = x.view(-1).split(_PIECE)
    if name in ("sum", "mean"):
        # The two signs are kept apart, so that the bound still shows how much cancels.
        totals = x.new_zeros(2, _PIECE, dtype=torch.float64)
        for piece in pieces:
            totals[:, : len(piece)] += torch.stack([piece.clamp(min=0), piece.clamp(max=0)])
        terms = totals * (totals.numel() / x.numel()) if name == "mean" else totals
    else:
        terms = torch.stack([end for piece in pieces for end in piece.aminmax()])
    terms = terms.to(torch.promote_types(x.dtype, torch.float32)).view(*[1] * (x.ndim - 1), -1)
    every_dim = {"dim": list(range(x.ndim))} if call.argument("dim") else {}
    return replace(whole, call=LiveCall(call.op, {**call.arguments, "self": terms, **every_dim}))


def smaller_calls(whole: Sample) -> list[Sample]:
    name = plain_name(whole.call.op)
    if name == "grouped_mm":
        return list(_groups(whole))
    if name == "convolution":
        return list(_bands(whole))
    if name in ("sum", "mean", "max", "min", "amax", "amin") and not member_count(whole.call):
        return [_folded(whole)]
    return [_likelihood(whole) if name == "nll_loss_forward" else whole]
