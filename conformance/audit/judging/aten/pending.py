"""An aten call from just before it runs until it is judged."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

from conformance.audit.judging.assessed import assess
from conformance.audit.judging.aten.calls import LiveCall
from conformance.audit.judging.aten.second import second_opinion
from conformance.audit.judging.judged import Judged, JudgedBy, not_judged
from conformance.audit.judging.quiet import quietly, reason_for
from conformance.replay.torch.recording import as_array


@contextlib.contextmanager
def unseen() -> Iterator[None]:
    """Out of sight of the program's modes, of autograd and of autocast."""
    with (
        quietly(),
        _disable_current_modes(),
        torch._C.DisableTorchFunction(),
        torch._C._DisableAutocast(),
        torch.no_grad(),
    ):
        yield


class Pending:
    def __init__(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._call = self._before = LiveCall.of(op, args, kwargs)
        with unseen():
            old = {name: self._call.arguments[name] for name in self._call.overwritten_names}
            self._before = LiveCall(op, {**self._call.arguments, **tree_map_only(torch.Tensor, torch.clone, old)})

    def judge(self, result: Any) -> Judged:
        """To be called right after the op has run."""
        with unseen():
            try:
                parts = dict(self._before.arguments), self._call.outputs(result)
                arguments, outputs = tree_map_only(torch.Tensor, lambda x: x.cpu(), parts)
                problem = second_opinion(LiveCall(self._call.op, arguments), outputs, False)
                judged = assess(problem, [as_array(y) for y in outputs if y is not None]).judged
                return replace(judged, by=JudgedBy.SECOND_OPINION)
            except Exception as error:
                return not_judged(reason_for(error))
