"""Keeps a function from `torch.compile` compiled, and judges it against its own Python function.

The compiler's wrapper calls the function through a cell of its closure, and ours goes into that cell. So the wrapper
stays the object that the program has, also if it was made before the audit began.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any

import torch

from conformance.audit.arrays import arrays_in, key_of
from conformance.audit.auditor import Auditor, Call, current, flagged, thread
from conformance.audit.extents import level_of
from conformance.audit.functions import Judge, Watching, Whole
from conformance.audit.judging import Judged
from conformance.audit.judging.judged import not_judged
from conformance.audit.reproducers import COMPILED, Arguments, saving
from conformance.audit.torch import origins, routes
from conformance.audit.torch.measuring import extents_now
from conformance.audit.torch.mode import Mode
from conformance.audit.torch.ops import tensors_among
from conformance.audit.torch.twins import Twin, key_of_call
from conformance.testing.own import OwnCall
from conformance.watch.recorder import COMPILER

#: A compiler may treat each value of a number differently, so up to so many calls that differ in one are all judged.
_MOST_NUMBERS = 8
_MODULE_CALLS = ("__call__", "_call_impl", "_wrapped_call_impl")
_GRAPHED = "a second run would disturb its CUDA graphs"
_ONLY_WATCHED = not_judged("the backward pass of a compiled function is judged only with gradients of the audit's own")


class _Compiled:
    """One compiled function. `function` is what the wrapper would call."""

    def __init__(self, function: Any, context: Any) -> None:
        self.function, self._context = function, context
        inner = _cells(function)["fn"].cell_contents if _is_only_a_frame(function) else function
        module = getattr(inner, "__self__", inner)
        self._module = module if isinstance(module, torch.nn.Module) else None
        is_the_module = self._module is not None and (inner is module or inner.__name__ in _MODULE_CALLS)
        self._plain = module if is_the_module else inner
        self._name = f"compiled {getattr(self._plain, '__name__', type(self._plain).__name__)}"
        #: The arguments of earlier calls, with None for each array, by their numbers.
        self._earlier: dict[Any, Arguments] = {}

    def call(self, run: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """`run` calls the function under the compiler."""
        auditor = current()
        with routes.mode_off(), flagged("is_compiled"):
            if auditor is None or self._context.export or routes.is_traced():
                return run(*args, **kwargs)
            watching, start = Watching(auditor, lambda: self._whole(run, args, kwargs)), origins.next_number()
            result = run(*args, **kwargs)
            watching.finish(result)
            with auditor.working():
                origins.note_new_nodes()
                for node in _compiled_nodes(tensors_among(arrays_in(result)), start):
                    routes.run_without_the_mode(node)
                    if watching.call:
                        node.register_hook(functools.partial(_after_backward, auditor, _kept_small(watching.call)))
            return result

    def _whole(self, run: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Whole:
        numbers = _numbers(args, kwargs)
        if len(self._earlier) < _MOST_NUMBERS:
            self._earlier.setdefault(key_of(numbers, with_numbers=True), numbers)
        key = id(self), key_of_call(self._module, args, kwargs, key_of(numbers, with_numbers=True) in self._earlier)

        def prepare(whole: Whole) -> Judge:
            config = self._context.compiler_config or {}
            is_graphed = config.get("triton.cudagraphs") and torch.cuda.is_initialized()
            call = OwnCall.of(self._plain, args, kwargs)
            twin = Twin(run, call, self._module, _GRAPHED if is_graphed else "")

            def judge(result: Any) -> Judged:
                judged = twin.judge(result)
                whole.is_pure = twin.is_pure
                return saving(judged, COMPILED, self._plain, self._history(twin.kept), twin.is_pure)

            return judge

        return Whole(self._name, key, args, kwargs, prepare, growth=1.5, module=self._module)

    def _history(self, kept: OwnCall) -> list[Arguments]:
        """This call, after those with other numbers, which get its arrays."""
        args, kwargs = kept.arguments()
        alike = [one for one in self._earlier.values() if (len(one[0]), one[1].keys()) == (len(args), kwargs.keys())]
        earlier = [
            (
                [new if old is None else old for old, new in zip(ordered, args, strict=True)],
                {name: new if named[name] is None else named[name] for name, new in kwargs.items()},
            )
            for ordered, named in alike
            if (ordered, named) != _numbers(args, kwargs)
        ]
        return [*earlier, (args, kwargs)]


def _numbers(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
    def number(value: Any) -> Any:
        return value if type(value) in (int, float) else None

    return [*map(number, args)], {name: number(value) for name, value in kwargs.items()}


def _kept_small(call: Call) -> Call:
    """For a hook, which lives as long as the graph."""
    arrays = [torch.empty_like(one, device="meta") for one in tensors_among(call.arguments)]
    return Call(call.signature, arrays, call.place._replace(is_backward=True), call.number)


def _compiled_nodes(outputs: Sequence[Any], start: int) -> Iterator[Any]:
    seen, waiting = set(), [y.grad_fn for y in outputs if y.grad_fn]
    while waiting:
        node = waiting.pop()
        if node not in seen and not hasattr(node, "variable") and node._sequence_nr() >= start:
            seen.add(node)
            waiting += (one for one, _ in node.next_functions if one)
            if node.name() == "CompiledFunctionBackward":
                yield node


def _after_backward(auditor: Auditor, call: Call, gave: Sequence[Any], got: Sequence[Any]) -> None:
    if current() is auditor and not routes.is_capturing():
        with auditor.working():
            got, gave = tensors_among(got), tensors_among(gave)
            extents = extents_now([*got, *gave])
            before, after = level_of(extents[: len(got)]), level_of(extents[len(got) :])
            if after > before:
                call.signature.forced = int(call.signature.is_worth_judging(after))
                auditor.made_non_finite(call, before, after, _ONLY_WATCHED)


def _cells(function: Any) -> dict[str, Any]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _is_only_a_frame(function: Any) -> bool:
    """The compiler puts one round what it could not enter otherwise."""
    is_the_compilers = isinstance(function, FunctionType) and function.__code__.co_filename.endswith(
        "external_utils.py"
    )
    return is_the_compilers and "fn" in _cells(function)


def _audited(compiled: _Compiled) -> Callable[..., Any]:
    set_eval_frame, function = torch._C._dynamo.eval_frame.set_eval_frame, compiled.function

    def audited(*args: Any, **kwargs: Any) -> Any:
        if thread.is_compiled and not thread.is_in_a_twin:
            return function(*args, **kwargs)
        compiler = set_eval_frame(None)

        def run(*args: Any, **kwargs: Any) -> Any:
            set_eval_frame(compiler)
            try:
                return function(*args, **kwargs)
            finally:
                set_eval_frame(None)

        try:
            return function(*args, **kwargs) if thread.is_in_a_twin else compiled.call(run, args, kwargs)
        finally:
            set_eval_frame(compiler)

    audited._audit_original = function  # type: ignore[attr-defined]
    sys.modules[COMPILER].skip_code(audited.__code__)
    return audited


def _enter(wrapper: Any, entered: Any) -> None:
    cells = _cells(wrapper) if isinstance(wrapper, FunctionType) else {}
    context = cells["self"].cell_contents if {"fn", "self"} <= cells.keys() else None
    if isinstance(context, sys.modules[COMPILER].OptimizeContext) and "_torchdynamo_inline" in vars(wrapper):
        cells["fn"].cell_contents = _audited(_Compiled(cells["fn"].cell_contents, context))
        entered.add(wrapper)


def _hide_from_the_compiler(function: Any) -> None:
    """With all that it calls, for where it runs while the compiler is on."""
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "set_code_exec_strategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


@contextlib.contextmanager
def hooked() -> Iterator[None]:
    context, entered = sys.modules[COMPILER].OptimizeContext, weakref.WeakSet[Any]()
    own, make = vars(context).get("__call__"), context.__call__

    @functools.wraps(make)
    def making(self: Any, function: Any) -> Any:
        wrapper = make(self, function)
        _enter(wrapper, entered)
        return wrapper

    for function in (Mode.__torch_dispatch__, *routes.KERNELS):
        _hide_from_the_compiler(function)
    for function in gc.get_objects():
        if type(function) is FunctionType and function.__code__.co_filename == sys.modules[COMPILER].__file__:
            _enter(function, entered)
    context.__call__ = making
    try:
        yield
    finally:
        setattr(context, "__call__", own) if own else delattr(context, "__call__")
        for wrapper in entered:
            cell = _cells(wrapper)["fn"]
            cell.cell_contents = cell.cell_contents._audit_original
