"""A function's call that is judged as a whole: one that has a binding or a twin, or that is compiled.

Unlike an op's, its extents are taken at once, since it cannot be run again later.
"""

from __future__ import annotations

import contextlib
import sys
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

from conformance.audit.arrays import TRACED, arrays_in, extents_of, is_concrete
from conformance.audit.auditor import Auditor, Call, raise_if_the_programs
from conformance.audit.extents import Extent, Level, level_of, of_numbers
from conformance.audit.judging.judged import Judged, State, not_judged
from conformance.audit.judging.quiet import reason_for
from conformance.audit.places import Place, here
from conformance.testing.arrays import flattened, framework_of

#: Gives the verdict on a result.
Judge = Callable[[Any], Judged]
_TOO_LATE = "it changes what it works on, and had done so before there was cause to judge it"


@dataclass
class Whole:
    """`prepare` gets this record before the function runs, if the call is due.

    Its `Judge` says here whether the call `is_pure`. Only then is a later call prepared after it has run, if its result
    gives cause. The signature is judged at intervals that grow by the factor `growth`.
    """

    name: str
    key: Hashable
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    prepare: Callable[[Whole], Judge]
    growth: float = 4
    module: Any = None
    is_pure: bool = False


class Watching:
    """Made just before the function is called. Give its result to `finish`."""

    def __init__(self, auditor: Auditor, describe: Callable[[], Whole]) -> None:
        self._auditor = auditor
        self.call: Call | None = None
        self._judge: Judge | None = None
        self._seconds = 0.0
        with auditor.working(), _unseen():
            self._whole = describe()
            self._begin(self._whole)

    def _begin(self, whole: Whole) -> None:
        auditor, arrays = self._auditor, arrays_in([whole.args, whole.kwargs])
        if reason := _why_not_watched(arrays):
            return auditor.pass_over(whole.name, reason)
        signature = auditor.schedule.count((whole.name, whole.key), whole.name, whole.growth)
        if backlog := sys.modules.get("conformance.audit.torch.backlog"):
            backlog.backlog.drain()
        self._got = extents_of(arrays)
        self._level = level_of(self._got + of_numbers(flattened([whole.args, whole.kwargs])))
        if auditor.schedule.is_due(signature) or self._is_due_for(signature, self._got):
            self._prepare()
        self.call = Call(signature, [*whole.args, *whole.kwargs.values()], _place(whole.module), auditor.calls)
        auditor.calls += 1
        return None

    def _is_due_for(self, signature: Any, extents: Sequence[Extent]) -> bool:
        return self._level is not Level.NAN and self._auditor.schedule.is_due_for(signature, extents)

    def _prepare(self) -> None:
        started = monotonic()
        try:
            self._judge = self._whole.prepare(self._whole)
        except Exception as error:
            raise_if_the_programs(error)
            judged = not_judged(reason_for(error))
            self._judge = lambda _: judged
        self._seconds = monotonic() - started

    def finish(self, result: Any) -> None:
        if self.call:
            with self._auditor.working(), _unseen():
                self._finish(self.call, result)

    def _finish(self, call: Call, result: Any) -> None:
        auditor, signature, arrays = self._auditor, call.signature, arrays_in(result)
        if not all(map(is_concrete, arrays)):
            return auditor.pass_over(signature.name, TRACED)
        gave = extents_of(arrays)
        level, extents = level_of(gave), self._got + gave
        is_news = level > self._level
        if not self._judge and (signature.is_worth_judging(level) if is_news else self._is_due_for(signature, extents)):
            if signature.is_pure:
                self._prepare()
            else:
                signature.forced = 1  # The next call is judged in its place.
                if is_news:
                    auditor.made_non_finite(call, self._level, level, not_judged(_TOO_LATE, True))
        if not self._judge:
            return None
        started = monotonic()
        try:
            judged = self._judge(result)
        except Exception as error:
            raise_if_the_programs(error)
            judged = not_judged(reason_for(error))
        auditor.conclude(call, judged, self._seconds + monotonic() - started)
        signature.take_in(extents)
        signature.is_pure = self._whole.is_pure
        if judged.state is State.RIGHT and judged.reason:
            auditor.pass_over(f"the gradient of {signature.name}", judged.reason)
        if is_news and not (level is Level.MINUS_INF and signature.name.endswith(".log")):
            auditor.made_non_finite(call, self._level, level, judged)
        return None


def _why_not_watched(arrays: Sequence[Any]) -> str:
    if not all(map(is_concrete, arrays)):
        return TRACED
    frameworks = set(map(framework_of, arrays))
    if "cupy" in frameworks and sys.modules["cupy"].cuda.get_current_stream().is_capturing():
        return "it was captured in a CUDA graph"
    if "torch" in frameworks:
        from conformance.audit.torch.routes import why_not_watched

        return why_not_watched(arrays)
    return ""


@contextlib.contextmanager
def _unseen() -> Iterator[None]:
    """By the dispatch modes, the audit's own and the program's."""
    modes = sys.modules.get("torch.utils._python_dispatch")
    with modes._disable_current_modes() if modes and not _is_traced() else contextlib.nullcontext():
        yield


def _is_traced() -> bool:
    routes = sys.modules.get("conformance.audit.torch.routes")
    return bool(routes and routes.is_traced())


def _place(module: Any) -> Place:
    origins = sys.modules.get("conformance.audit.torch.origins")
    place: Place = origins.place_of_call() if origins else here()
    return place._replace(module=weakref.ref(module)) if module is not None else place
