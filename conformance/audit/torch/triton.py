"""Lists the Triton kernels that a program launches, and watches them for NaN and Inf."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from conformance.audit.auditor import Auditor, current, thread
from conformance.audit.judging.judged import not_judged
from conformance.audit.startup import TRITON
from conformance.audit.torch import origins, routes
from conformance.audit.torch.backlog import backlog
from conformance.audit.torch.checking import Watched, check
from conformance.audit.torch.measuring import UNWRITTEN, is_deferred, mark, marked
from conformance.audit.torch.ops import is_dense, tensors_among
from conformance.errors import CannotJudge

_NO_TWIN = not_judged("it is a Triton kernel with no twin, and is watched only for NaN and Inf")


class _Launch:
    """Any tensor may be read or written, but one that comes straight from `empty` is taken to be only written."""

    def __init__(self, auditor: Auditor, name: str, tensors: Sequence[Any]) -> None:
        signature = auditor.schedule.count((name, *((one.shape, one.dtype) for one in tensors)), name)
        with backlog.lock:
            got = [backlog.meter.of_operand(one) for one in tensors if marked(one) is not UNWRITTEN]
        arguments = [one.detach() for one in tensors]
        self._call = Watched(
            signature, arguments, origins.place_of_call(), auditor.calls, auditor, got, judged=_NO_TWIN
        )
        auditor.calls += 1

    def finish(self) -> None:
        call, tensors = self._call, self._call.arguments
        if not (call.signature.outcome or call.place.is_covered):
            call.auditor.conclude(call, _NO_TWIN, 0)
        is_on_a_gpu = any(one.is_cuda for one in tensors)
        with backlog.lock:
            call.gave = [backlog.meter.of_result(one) for one in tensors]
            if is_deferred(is_on_a_gpu):
                return backlog.add(call, [], sum(one.nbytes for one in tensors), is_on_a_gpu)
        return check(call, list)


@contextlib.contextmanager
def hooked() -> Iterator[None]:
    kernel = sys.modules[TRITON].JITFunction
    launch = kernel.run

    @functools.wraps(launch)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        if thread.is_in_a_twin:
            raise CannotJudge("it launches a Triton kernel, which has no double precision")
        auditor = current()
        # Within a custom op or a compiled function the mode is off, and that is watched as a whole.
        if not auditor or kwargs.get("warmup") or not routes.is_on() or routes.is_traced():
            return launch(self, *args, **kwargs)
        name, seen = f"Triton kernel {self.fn.__name__}", None
        tensors = list(filter(is_dense, tensors_among([*args, *kwargs.values()])))
        with auditor.working(), routes.unseen():
            if routes.is_capturing():
                auditor.pass_over(name, routes.CAPTURED)
            elif not thread.is_covered:
                seen = _Launch(auditor, name, tensors)
            for tensor in tensors:
                mark(tensor, None)
        result = launch(self, *args, **kwargs)
        with auditor.working(), routes.unseen():
            if seen:
                seen.finish()
            if auditor.poison and not routes.is_capturing():
                auditor.poison.after_a_launch(tensors)
        return result

    kernel.run = run
    try:
        yield
    finally:
        kernel.run = launch
