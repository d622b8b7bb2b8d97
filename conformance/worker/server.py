"""Answers the parent's requests: run one case, and read or compare the outputs of a tiled one."""

from __future__ import annotations

import os
import platform
import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from conformance.worker import api, failures, into, own, toolchain, writing
from conformance.worker.backends.base import Backend, Function
from conformance.worker.carriers import is_low_bit
from conformance.worker.framework import FIXES, POISON, VMAP
from conformance.worker.guards import Guarded, is_guarded
from conformance.worker.messages import (
    LARGE_BYTES,
    Compare,
    Describe,
    Description,
    Kernels,
    ListKernels,
    Placement,
    Ran,
    Read,
    Refresh,
    Release,
    Reply,
    Request,
    RunOp,
)
from conformance.worker.modes import Arguments
from conformance.worker.neighbours import Neighbours
from conformance.worker.tiles import Held, HostArrays, TileFault

Answered = tuple[Reply, list[Any]]

#: What the suite, a call or a user's function did wrong, and not the framework.
_MISTAKES = (TileFault, api.CallMistake, own.NotLoaded)


class Server:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.used = False
        self._held: list[Held] = []
        self._guarded: list[Guarded] = []

    def handle(self, request: Request, arrays: list[Any]) -> Answered:
        try:
            return self._answer_or_decline(request, arrays)
        except _MISTAKES as error:
            return Reply("internal", str(error)), []
        except Exception as error:
            traceback.clear_frames(error.__traceback__)
            reply = failures.classify(error, request.memory)
        finally:
            self._guarded = []
        self._held = []
        reply.retire = not self._healthy()
        if reply.status == "out-of-memory" and not reply.retire:
            reply.free = self._free_after_release()
        return reply, []

    def _answer_or_decline(self, request: Request, arrays: list[Any]) -> Answered:
        try:
            return self._answer(request, arrays)
        except api.Unsupported as error:
            declined = Reply("unsupported", str(error))
        except _MISTAKES:
            raise
        except Exception as error:
            if not (reason := self._why_unsupported(request, error)):
                raise
            traceback.clear_frames(error.__traceback__)
            declined = Reply("unsupported", reason, retire=self.backend.worn_out)
        if self.used and not declined.retire:
            self.backend.synchronize()  # A kernel that was launched before may still fault, and not in the next case.
        return declined, []

    def _answer(self, request: Request, arrays: list[Any]) -> Answered:
        if isinstance(request, RunOp):
            return self._run(request, arrays)
        if isinstance(request, Read):
            return Reply(), [self._held[request.output].read(request.axis, request.start, request.width)]
        if isinstance(request, Compare):
            return Reply(), [self._held[request.output].compare(request.span, arrays[0], request.tolerance)]
        if isinstance(request, Release):
            return self._release(request), []
        if isinstance(request, Describe):
            return self._describe(request), []
        if isinstance(request, ListKernels):
            return self._list_kernels(), []
        assert isinstance(request, Refresh)  # The supervisor passes one on only to a server that has run nothing.
        return Reply(), []

    def _why_unsupported(self, request: Request, error: Exception) -> str:
        """The words of the error that say that the framework offers this on no platform, if it has any."""
        patterns = [self.backend.lacks]
        if self.backend.execution.wraps or (isinstance(request, RunOp) and request.derivative.is_second):
            patterns.append(self.backend.cannot_wrap)
        if isinstance(request, RunOp) and request.into:
            patterns.append(into.NO_SUCH_FORM)
        for pattern in patterns:
            if pattern and (found := re.search(pattern, str(error))):
                return found[0]
        return ""

    def _free_after_release(self) -> int | None:
        self.backend.release()
        return self.backend.free_memory()

    def _healthy(self) -> bool:
        """Whether the device still computes. Some errors poison a context for good."""
        try:
            probe = self.backend.upload(np.arange(4, dtype=np.float32), "float32")
            self.backend.synchronize()
            return bool(self.backend.download(probe + probe).tolist() == [0, 2, 4, 6])
        except Exception:
            return False

    def _describe(self, request: Describe) -> Reply:
        backend, found = self.backend, self.backend.describe()
        if not self._healthy():
            return Reply("unavailable", "the device is listed, but cannot add two small arrays")
        found["versions"][found["platform"]] = found["versions"].get(found["platform"]) or backend.module_version
        found["versions"].update(python=platform.python_version(), numpy=np.__version__)
        found["versions"] = {name: str(version) for name, version in found["versions"].items() if version}
        found["settings"] = {**found.get("settings", {}), "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "")}
        found["settings"][POISON] = backend.can_poison
        calls = {module: api.functions_of(module) for module in request.calls}
        reply = Description(environment=found, devices=backend.count, calls=calls)
        reply.fingerprint = toolchain.fingerprint([found, backend.variants]) if request.wants_fingerprint else ""
        reply.parameters = {name: own.parameters(name) for name in request.uses}
        reply.free = backend.free_memory()
        return reply

    def _list_kernels(self) -> Reply:
        listed = {op: {name: self.backend.gpu_dtypes(name) for name in names} for op, names in api.KERNELS.items()}
        return Kernels(dtypes=listed)

    def _run(self, request: RunOp, arrays: list[Any]) -> Answered:
        backend = self.backend
        backend.dynamic, backend.compiled_within = request.dynamic, request.neighbours is not None
        function = self._function(request)
        self._held = []
        if request.memory >= LARGE_BYTES:
            free = backend.free_memory()
            if free is not None and free < request.memory:
                free = self._free_after_release()
            if free is not None and free < request.memory:
                return Reply("no-room", free=free), []
        self.used = True
        if request.threads:
            backend.set_threads(request.threads)
        placements = [*request.operands, *request.seeds]
        arrays = [*map(_filled_across, placements, arrays), *arrays[len(placements) :]]

        def placed(one: Placement, array: Any) -> Any:
            return self._place(one, array, is_written=one.name in request.written)

        others = list(map(placed, placements, arrays[len(placements) :]))
        tensors = list(map(placed, placements, arrays))
        arguments = Arguments(tensors, others, [placement.scalar for placement in request.operands])

        def restore() -> None:
            for at, one in enumerate(placements):
                if one.name in request.written:
                    tensors[at] = placed(one, arrays[at])

        distinct: list[list[Any]] = []
        for outputs in self._results(function, request, arguments, restore):
            outputs = [backend.as_real(y) if at in request.real else y for at, y in enumerate(outputs)]
            described = [backend.inspect(output) for output in outputs]
            if request.hold:
                self._held = [Held(backend, output) for output in outputs]
                continue
            copies = [backend.download(output) for output in outputs]
            if not any(all(map(_same_bits, copies, earlier)) for earlier in distinct):
                distinct.append(copies)
        kept = [each for each in zip(placements, tensors, arrays) if each[0].name not in request.written]
        overwritten = [one.name for one, *both in kept if self._overwritten(one, *both)]
        worn = backend.worn_out or bool(request.threads)
        reply = Ran(outputs=described, overwritten=overwritten, retire=worn and not request.hold)
        reply.out_of_bounds = list(dict.fromkeys(filter(None, map(Guarded.written, self._guarded))))
        reply.widens = bool(request.autocast) or (not request.use and api.CALLS[request.op] in api.WIDENING)
        return reply, [copy for copies in distinct for copy in copies]

    def _results(
        self, function: Function, request: RunOp, arguments: Arguments, restore: Callable[[], None]
    ) -> Iterator[Sequence[Any]]:
        """Each set of outputs that is to be judged. `restore` puts back the arguments that a call has written to."""
        backend, count, wrt = self.backend, len(request.operands), [*request.wrt, *request.beside]

        def evaluate(arrays: Sequence[Any]) -> Sequence[Any]:
            with backend.poisoned(request.output_bytes):
                outputs = backend.evaluate(function, arrays[:count], request.derivative, wrt, arrays[count:])
            return outputs[: len(request.wrt)] if request.beside else outputs

        for done in range(request.repeat):
            if done:
                restore()
            yield from backend.execution.results(backend, evaluate, arguments)

    def _function(self, request: RunOp) -> Function:
        backend, op, options = self.backend, request.op, request.options
        if request.into:
            api.require(backend.has_strides, f"{backend.name} cannot write to an array")
            api.require(not request.use, "a function of your own is not told where to write")
        call, keywords = self._call(request)
        for placement in [*request.operands, *request.seeds]:
            api.require(backend.has_layout(placement.layout), f"{backend.name} has no {placement.layout} arrays")
        # An option may name the result's dtype.
        for dtype in [*(placement.dtype for placement in request.operands), *map(str, options.values())]:
            api.require(backend.has_low_bit or not is_low_bit(dtype), f"{backend.name} has no {dtype}")
        api.require(not request.derivative or backend.differentiates, f"{backend.name} has no derivatives")
        invariant = _unless_from(api.INVARIANTS.get(op), request.not_from) if request.derivative else None
        extra = api.keywords_for(invariant, options) if invariant else {}

        if request.into:
            call = into.destined(call, request)
        elif request.written and backend.has_strides:
            call = writing.with_results(call, request)
        if request.autocast:
            call = backend.under_autocast(call, request.autocast)

        def plain(*operands: Any) -> Any:
            return call(*operands, **keywords)

        def function(*operands: Any) -> Sequence[Any]:
            result = invariant(plain, backend, *operands, **extra) if invariant else plain(*operands)
            if result is None:
                raise api.CallMistake(call, "returns nothing; return the op's outputs")
            return tuple(result) if isinstance(result, (tuple, list)) else (result,)

        # Backends that compile key their caches on this.
        form = (request.autocast, request.into, request.results)
        function.__qualname__ = repr((op, request.use, keywords, request.derivative, extra, *form))
        return _between_neighbours(function, backend, request.neighbours) if request.neighbours else function

    def _call(self, request: RunOp) -> tuple[Callable[..., Any], dict[str, Any]]:
        backend, op = self.backend, request.op
        if request.use:
            keywords = {name: request.options[name] for name in request.keywords}
            return own.declining(own.load(request.use), request, backend), keywords
        api.require(_unless_from(api.CALLS.get(op), request.not_from) is not None, f"{backend.name} has no {op}")
        fixed = _unless_from(api.FIXED.get(op), request.not_from) if FIXES in backend.variants else None
        call = fixed or api.CALLS[op]
        out = {"out": None} if request.into else {}  # Until `into.destined` gives the arrays.
        call = into.form_of(call, request) if request.into else call
        keywords = api.keywords_for(call, {**request.options, "variants": backend.variants, **out})
        api.check_operands(call, tuple(placement.name for placement in request.op_operands))
        return call, keywords

    def _place(self, placement: Placement, array: Any, is_written: bool = False) -> Any:
        if placement.scalar:
            return array.item()
        tensor = self._uploaded(placement, array)
        if not is_guarded(placement, is_written):
            return self.backend.arrange(tensor, placement)
        self._guarded.append(self.backend.guard(tensor, placement))
        return self._guarded[-1].tensor

    def _uploaded(self, placement: Placement, array: Any) -> Any:
        backend, dtype = self.backend, placement.dtype
        if placement.tile is None:
            return backend.upload(array, dtype)
        axis, length = placement.tile
        if array.nbytes // array.shape[axis] * length <= backend.host_bytes:
            return backend.upload(HostArrays().tile(array, dtype, axis, length), dtype)
        return backend.tile(array, dtype, axis, length)

    def _overwritten(self, placement: Placement, tensor: Any, array: Any) -> bool:
        """A tiled input that is not as it should be is the op's doing only if a fresh one comes out right."""
        if placement.scalar or self._intact(placement, tensor, array):
            return False
        if placement.tile and not self._intact(placement, self._place(placement, array), array):
            raise TileFault(f"the tiled input {placement.name} is wrong on the device before the op runs")
        return True

    def _intact(self, placement: Placement, tensor: Any, array: Any) -> bool:
        if placement.tile is None:
            copy = self.backend.download(tensor)
            return _same_bits(copy, array) or bool(np.array_equal(copy, array, equal_nan=True))
        try:
            return Held(self.backend, tensor).repeats(array, *placement.tile)
        except Exception as error:
            reply = failures.classify(error, array.nbytes // array.shape[placement.tile[0]] * placement.tile[1])
            if reply.from_device or reply.status == "out-of-memory":
                raise
            raise TileFault(f"could not compare the tiled input {placement.name}: {reply.message}") from None

    def _release(self, request: Release) -> Reply:
        self._held = []
        # A library's workspace can be far larger than the case.
        if max(request.memory, self.backend.cached_bytes() // 2) < LARGE_BYTES:
            return Reply()
        return Reply(retire=not self.backend.release())


def _between_neighbours(function: Function, backend: Backend, neighbours: Neighbours) -> Function:
    """The function, compiled together with the inner halves of its neighbours."""
    api.require(backend.execution.takes_neighbours, f"+{VMAP} takes no neighbours")
    before, after = neighbours.before, neighbours.after

    def inner(*operands: Any) -> Sequence[Any]:
        first = [before.inside(backend, x) for x in operands[:1]]
        y, *others = function(*first, *operands[1:])
        return (after.inside(backend, y), *others)

    inner.__qualname__ = f"{function.__qualname__}{neighbours}"
    compiled = backend.compiled(inner)

    def outer(*operands: Any) -> Sequence[Any]:
        first = [before.outside(backend, x) for x in operands[:1]]
        y, *others = compiled(*first, *operands[1:])
        return (after.outside(backend, y), *others)

    outer.__qualname__ = inner.__qualname__
    return outer


def _filled_across(placement: Placement, array: Any) -> Any:
    """At full length along all its axes but the one that is tiled on the device."""
    for axis, length in placement.across:
        array = HostArrays().tile(array, placement.dtype, axis, length)
    return array


def _unless_from(function: Callable[..., Any] | None, suite: str) -> Callable[..., Any] | None:
    return None if suite and function and function.__module__.startswith(suite) else function


def _same_bits(a: Any, b: Any) -> bool:
    return bool(a.shape == b.shape and a.tobytes() == b.tobytes())
