"""Sees the calls of CuPy, JAX and TensorFlow that have bindings, by standing in for their public names."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from conformance.audit.arrays import arrays_in, key_of
from conformance.audit.auditor import Auditor, current, thread
from conformance.audit.functions import Watching, Whole
from conformance.audit.judging import judge_function
from conformance.audit.judging.judged import Judged
from conformance.audit.places import owners
from conformance.errors import CannotJudge
from conformance.watch.recorder.arguments import makes_a_view
from conformance.watch.recorder.frames import FRAMEWORK, call_from, hide_frames
from conformance.watch.recorder.replacing import Replacement, replace_functions

_made: dict[Any, Replacement] = {}


class _Audited(Replacement):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        frame, auditor = sys._getframe().f_back or sys._getframe(), current()
        # The framework uses its own operators too. A function it calls only on request, as in jit(solve).
        is_internal = thread.is_in_a_bound_call or (self._is_method and owners[frame.f_code.co_filename] == FRAMEWORK)
        watching = None if is_internal or not auditor else _watching(auditor, self._name, args, kwargs)
        was_in_one, thread.is_in_a_bound_call = thread.is_in_a_bound_call, True
        try:
            result = call_from(frame)(self._function, args, kwargs)
        except BaseException as error:
            hide_frames(error)
            raise
        finally:
            thread.is_in_a_bound_call = was_in_one
        if watching:
            watching.finish(result)
        return result


def _watching(auditor: Auditor, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Watching | None:
    for search in auditor.searches.copy():
        search()
    if makes_a_view(name, args):
        return None

    def judge(result: Any) -> Judged:
        operands = arrays_in([args, {key: one for key, one in kwargs.items() if key != "out"}])
        is_mutable = name.startswith("cupy")
        may_overwrite = any(key.startswith("overwrite") and one for key, one in kwargs.items())
        if is_mutable and (may_overwrite or any(_overlap(x, y) for x in operands for y in arrays_in(result))):
            raise CannotJudge("it may have written to an operand")
        return judge_function(name, args, kwargs, result)

    return Watching(auditor, lambda: Whole(name, key_of([args, kwargs]), args, kwargs, lambda _: judge, is_pure=True))


def _overlap(x: Any, y: Any) -> bool:
    cupy = sys.modules["cupy"]
    return isinstance(x, cupy.ndarray) and isinstance(y, cupy.ndarray) and bool(cupy.may_share_memory(x, y))


@contextlib.contextmanager
def hooked(names: Sequence[str]) -> Iterator[None]:
    """Those of its functions that have been imported since the last time."""
    replaced = replace_functions(names, _Audited, None, _made)
    try:
        yield
    finally:
        for holder, name, function in reversed(replaced):
            setattr(holder, name, function)
