"""Sees the calls of CuPy, JAX and TensorFlow, which have no hook for it, by standing in for their public names."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

from .arguments import OF_DEFAULT_DTYPE, Arguments, makes_a_view
from .frames import FRAMEWORK, Owners, call_from, hide_frames
from .log import Log
from .replacing import Replacement, replace_functions

#: `busy` is set within a watched call, whose own calls are the framework's business.
_thread = threading.local()
_JAX_GRADIENTS = ("vjp", "_vjp", "value_and_grad_f")


class _Framework:
    """How to read one framework's arrays."""

    def __init__(self, log: Log, name: str) -> None:
        self.log, self.module = log, sys.modules[name]
        folder = os.path.dirname(str(self.module.__file__))
        self.owners = Owners(folder, folder + "x") if name == "cupy" else Owners(folder)
        self.wrapped: dict[Any, Replacement] = {}
        self.sizes: Mapping[str, Any] = {}
        self.array = getattr(self, f"_{name}")

    def describe(self, x: Any) -> Any:
        kind = type(x).__name__
        if isinstance(x, type) or kind.endswith("DType"):
            return ("dtype", x.__name__ if isinstance(x, type) else x.name)
        if kind == "TensorShape":
            return list(x)
        if kind == "function":
            return ("other", x.__name__)
        if kind == "_IndexUpdateRef":
            return [x.array, x.index]
        return self.array(x) if hasattr(x, "shape") and hasattr(x, "dtype") else None

    def _cupy(self, x: Any) -> Any:
        if hasattr(x, "nnz"):
            return ("sparse", x.shape, x.dtype.name, x.format, x.data.size)
        offset = x.data.ptr % 16 // x.itemsize if hasattr(x.data, "ptr") else 0
        return ("array", x.shape, x.dtype.name, False, tuple([step // x.itemsize for step in x.strides]), offset)

    def _jax(self, x: Any) -> Any:
        dtype = self.module.dtypes.canonicalize_dtype(x.dtype).name
        if hasattr(x, "nse"):
            return ("sparse", x.shape, dtype, type(x).__name__, x.nse)
        tag = "weak" if not x.shape and getattr(x, "weak_type", False) else "array"
        return (tag, x.shape, dtype, isinstance(x, self.module.core.Tracer) and self._is_within_grad())

    def _is_within_grad(self) -> bool:
        """By the stack, since the tracers of a jitted function do not show what encloses it."""
        frame: Any = sys._getframe()
        while frame:
            if frame.f_code.co_name in _JAX_GRADIENTS and self.owners[frame.f_code.co_filename] == FRAMEWORK:
                return True
            frame = frame.f_back
        return False

    def _tensorflow(self, x: Any) -> Any:
        if not self.module.is_tensor(x):
            return ("array", x.shape, x.dtype.name, False)
        if not x.shape.is_fully_defined():
            return ("other", "a shape that is not known while tracing")
        shape = tuple(x.shape)
        if isinstance(x, self.module.SparseTensor):
            return ("sparse", shape, x.dtype.name, "coo", x.values.shape[0])
        tapes = sys.modules.get("tensorflow.python.eager.record") or sys.modules["tensorflow.python.eager.tape"]
        if isinstance(x, self.module.Variable):
            return ("array", shape, x.dtype.name, x.trainable and tapes.could_possibly_record())
        is_taped = isinstance(x, self.module.Tensor) and tapes.should_record_backprop([x])
        return ("array", shape, x.dtype.name, is_taped)

    def count(self, name: str, frame: Any, args: Any, kwargs: Any) -> int:
        """Returns the call's slot if its result is to be recorded, and else 0."""
        slot = 0
        try:
            if makes_a_view(name, args):
                return 0
            if texts := [x for x in (*args, *kwargs.values()) if _is_text(x)]:
                args, kwargs = texts, {}  # A string beside them may be one of their values.
            kept = Arguments(name, args, kwargs, self.sizes[name], frame, self.describe)
            place = self.owners.place(frame)
            slot = self.log.count((name, kept.ordered, kept.named, kept.is_blurred, place, True, None))
        except OSError:
            pass
        except Exception as error:
            self.log.problem(f"cannot record {name}: {type(error).__name__}")
        return slot if name.endswith(OF_DEFAULT_DTYPE) else 0


def _is_text(x: Any) -> bool:
    """Whether it is an array that may hold strings. No op takes one."""
    dtype = getattr(x, "dtype", None)
    return str(getattr(dtype, "name", "")).startswith(("str", "object"))


class _Watched(Replacement):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        frame, was_busy = sys._getframe().f_back or sys._getframe(), getattr(_thread, "busy", False)
        # The framework uses its own operators too. A function it calls only on request, as in jit(solve).
        is_internal = self._is_method and self._owner.owners[frame.f_code.co_filename] == FRAMEWORK
        try:
            _thread.busy = True
            slot = 0 if was_busy or is_internal else self._owner.count(self._name, frame, args, kwargs)
            result = call_from(frame)(self._function, args, kwargs)
            if slot and hasattr(result, "dtype"):
                self._owner.log.write({"slot": slot, "result": result.dtype.name})
            return result
        except BaseException as error:
            hide_frames(error)
            raise
        finally:
            _thread.busy = was_busy


_framework = cache(_Framework)


def wrap_functions(log: Log, name: str, functions: Mapping[str, Any]) -> None:
    framework = _framework(log, name)
    framework.sizes = functions
    replace_functions(functions, _Watched, framework, framework.wrapped)
