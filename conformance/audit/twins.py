"""Judging a call on CuPy's, JAX's, TensorFlow's or NumPy's arrays against its plain twin."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.audit.arrays import arrays_in
from conformance.audit.auditor import raise_if_the_programs
from conformance.audit.judging import Judged, judge_problem
from conformance.audit.snapshot import Snapshot, muted
from conformance.errors import CannotJudge, UsageError
from conformance.testing.arrays import as_given, framework_of
from conformance.testing.own import OwnCall, own_subject

_MOST_ELEMENTS = 1 << 25


def twin_for(fast: Callable[..., Any], call: OwnCall, module: Any, is_torch: bool) -> Any:
    """`call` is the twin's. A torch function may have one in NumPy."""
    if not is_torch:
        return ArrayTwin(call)
    from conformance.audit.torch.reference import NoTensor
    from conformance.audit.torch.twins import Twin

    try:
        return Twin(fast, call, module)
    except Exception as error:
        raise_if_the_programs(error)
        if module is not None or (isinstance(error, CannotJudge) and not isinstance(error, NoTensor)):
            raise
        return ArrayTwin(call)


class ArrayTwin:
    """Made before the call, which may write to its operands. `is_pure` says afterwards whether it cannot have."""

    def __init__(self, call: OwnCall) -> None:
        if sum(math.prod(x.shape) for x in call.arrays.values()) > _MOST_ELEMENTS:
            raise CannotJudge("it is too large to run in double precision")
        self._operands, self.is_pure = call.arrays, False
        self.kept = replace(call, arrays={name: _copy_of(x) for name, x in call.arrays.items()})

    def judge(self, result: Any) -> Judged:
        slow, frameworks = self.kept.function, set(map(framework_of, self._operands.values()))
        self.is_pure = all(
            x is self.kept.arrays[name] or _are_equal(x, self.kept.arrays[name]) for name, x in self._operands.items()
        )
        outputs = [as_given(y, "the result") for y in arrays_in(result)]
        if not outputs:
            raise CannotJudge("it returns no array")
        snapshot = Snapshot([slow, self.kept.template])
        try:
            with muted():
                subject = own_subject(
                    slow if "jax" in frameworks else _on_numpy(slow, frameworks), *self.kept.arguments(), outputs
                )
                return judge_problem(subject.problem, subject.outputs)
        except UsageError as error:
            raise CannotJudge(str(error)) from None
        finally:
            snapshot.restore()


def _copy_of(array: Any) -> Any:
    """JAX's too, since a jitted function may use up an operand."""
    if framework_of(array) == "torch":
        return array.detach().clone()
    return array.copy() if hasattr(array, "copy") else array


def _are_equal(x: Any, y: Any) -> bool:
    if framework_of(x) == "jax":
        return not x.is_deleted()
    return bool(((x == y) | (x != x)).all())


def _on_numpy(slow: Callable[..., Any], frameworks: set[str]) -> Callable[..., Any]:
    """It gets NumPy's arrays if it takes them, and else its framework's, with the same values and dtypes."""
    convert = {"cupy": "asarray", "tensorflow": "constant"}
    own = next((getattr(sys.modules[name], convert[name]) for name in convert if name in frameworks), None)

    @functools.wraps(slow)
    def reference(*args: Any, **kwargs: Any) -> list[Any]:
        try:
            result = slow(*args, **kwargs)
        except Exception:
            if own is None:
                raise
            call = OwnCall.of(slow, args, kwargs)
            result = call({name: own(np.asarray(x)) for name, x in call.arrays.items()})
        results = arrays_in(result) or [result]
        return [as_given(y, "the twin's result").array if framework_of(y) else y for y in results]

    return reference
