"""Answers the parent's requests: run one case, and read or compare the outputs of a tiled one."""

from __future__ import annotations

import os
import platform
import re
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from conformance.worker import api, failures, modes, own, toolchain
from conformance.worker.backends.base import Backend
from conformance.worker.messages import LARGE_BYTES, Placement, Reply, Request
from conformance.worker.tiles import Held, HostArrays, TileFault

Answered = tuple[Reply, list[Any]]


class Server:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.used = False
        self._held: list[Held] = []

    def handle(self, request: Request, arrays: list[Any]) -> Answered:
        try:
            handler: Callable[[Request, list[Any]], Answered] = getattr(self, f"_do_{request.do}")
            return handler(request, arrays)
        except api.Unsupported as error:
            return Reply("unsupported", str(error)), []
        except (TileFault, api.CallMistake, own.NotLoaded) as error:
            return Reply("internal", str(error)), []
        except Exception as error:
            traceback.clear_frames(error.__traceback__)
            is_wrapped = "-" in request.derivative or not {"vmap", "cudagraph"}.isdisjoint(self.backend.variants)
            for pattern in filter(None, (self.backend.lacks, self.backend.cannot_wrap * is_wrapped)):
                if lack := re.search(pattern, str(error)):
                    return Reply("unsupported", lack[0], retire=self.backend.worn_out), []
            reply = failures.classify(error, request.memory)
        self._held = []
        reply.retire = not self._healthy()
        if reply.status == "out-of-memory" and not reply.retire:
            reply.free = self._free_after_release()
        return reply, []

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

    def _do_describe(self, request: Request, arrays: list[Any]) -> Answered:
        backend, found = self.backend, self.backend.describe()
        if not self._healthy():
            return Reply("unavailable", "the device is listed, but cannot add two small arrays"), []
        found["versions"][found["platform"]] = found["versions"].get(found["platform"]) or backend.module_version
        found["versions"].update(python=platform.python_version(), numpy=np.__version__)
        found["versions"] = {name: str(version) for name, version in found["versions"].items() if version}
        found["settings"] = {**found.get("settings", {}), "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "")}
        calls = {module: api.functions_of(module) for module in request.calls}
        reply = Reply(environment=found, devices=backend.count, calls=calls)
        reply.fingerprint = toolchain.fingerprint([found, backend.variants]) if request.wants_fingerprint else ""
        reply.parameters = {name: own.parameters(name) for name in request.uses}
        reply.free = backend.free_memory()
        return reply, []

    def _do_kernels(self, request: Request, arrays: list[Any]) -> Answered:
        listed = {op: {name: self.backend.gpu_dtypes(name) for name in names} for op, names in api.KERNELS.items()}
        return Reply(kernels=listed), []

    def _do_refresh(self, request: Request, arrays: list[Any]) -> Answered:
        return Reply(), []

    def _do_run(self, request: Request, arrays: list[Any]) -> Answered:
        backend = self.backend
        backend.dynamic, backend.compiled_within = request.dynamic, bool(request.neighbours)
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
        others = [self._place(placement, array) for placement, array in zip(placements, arrays[len(placements) :])]
        tensors = [self._place(placement, array) for placement, array in zip(placements, arrays)]

        distinct: list[list[Any]] = []
        for outputs in modes.results(backend, function, request, tensors, others):
            outputs = [backend.as_real(y) if at in request.real else y for at, y in enumerate(outputs)]
            described = [backend.inspect(output) for output in outputs]
            if request.hold:
                self._held = [Held(backend, output) for output in outputs]
                continue
            copies = [backend.download(output) for output in outputs]
            if not any(all(map(_same_bits, copies, earlier)) for earlier in distinct):
                distinct.append(copies)
        overwritten = [one.name for one, *both in zip(placements, tensors, arrays) if self._overwritten(one, *both)]
        worn = backend.worn_out or bool(request.threads)
        reply = Reply(outputs=described, overwritten=overwritten, retire=worn and not request.hold)
        reply.widens = not request.use and api.CALLS[request.op] in api.WIDENING
        return reply, [copy for copies in distinct for copy in copies]

    def _function(self, request: Request) -> Callable[..., Sequence[Any]]:
        backend, op, options = self.backend, request.op, request.options
        spelling, keywords = self._call(request)
        for placement in request.operands:
            api.require(backend.has_layout(placement.layout), f"{backend.name} has no {placement.layout} arrays")
        api.require(request.derivative == "none" or backend.differentiates, f"{backend.name} has no derivatives")
        invariant = _unless_from(api.INVARIANTS.get(op), request.not_from) if request.derivative != "none" else None
        extra = api.keywords_for(invariant, options) if invariant else {}

        def plain(*operands: Any) -> Any:
            return spelling(*operands, **keywords)

        def function(*operands: Any) -> Sequence[Any]:
            result = invariant(plain, backend, *operands, **extra) if invariant else plain(*operands)
            if result is None:
                raise api.CallMistake(spelling, "returns nothing; return the op's outputs")
            return tuple(result) if isinstance(result, (tuple, list)) else (result,)

        # Backends that compile key their caches on this.
        function.__qualname__ = repr((op, request.use, keywords, request.derivative, extra))
        return modes.between_neighbours(function, backend, request.neighbours) if request.neighbours else function

    def _call(self, request: Request) -> tuple[Callable[..., Any], dict[str, Any]]:
        backend, op = self.backend, request.op
        if request.use:
            keywords = {name: request.options[name] for name in request.keywords}
            return own.declining(request.use, backend, request.derivative), keywords
        api.require(_unless_from(api.CALLS.get(op), request.not_from) is not None, f"{backend.name} has no {op}")
        spelling = ("fixes" in backend.variants and _unless_from(api.FIXED.get(op), request.not_from)) or api.CALLS[op]
        keywords = api.keywords_for(spelling, {**request.options, "variants": backend.variants})
        api.check_operands(spelling, tuple(placement.name for placement in request.operands))
        return spelling, keywords

    def _place(self, placement: Placement, array: Any) -> Any:
        backend, dtype = self.backend, placement.dtype
        if placement.scalar:
            return array.item()
        if placement.tile is None:
            return backend.arrange(backend.upload(array, dtype), placement)
        axis, length = placement.tile
        if array.nbytes // array.shape[axis] * length <= backend.host_bytes:
            return backend.arrange(backend.upload(HostArrays().tile(array, dtype, axis, length), dtype), placement)
        return backend.arrange(backend.tile(array, dtype, axis, length), placement)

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

    def _do_read(self, request: Request, arrays: list[Any]) -> Answered:
        axis, start, width, _ = request.span
        return Reply(), [self._held[request.output].read(axis, start, width)]

    def _do_compare(self, request: Request, arrays: list[Any]) -> Answered:
        return Reply(), [self._held[request.output].compare(request.span, arrays[0], request.tolerance)]

    def _do_release(self, request: Request, arrays: list[Any]) -> Answered:
        self._held = []
        # A library's workspace can be far larger than the case.
        if max(request.memory, self.backend.cached_bytes() // 2) < LARGE_BYTES:
            return Reply(), []
        return Reply(retire=not self.backend.release()), []


def _unless_from(function: Callable[..., Any] | None, suite: str) -> Callable[..., Any] | None:
    return None if suite and function and function.__module__.startswith(suite) else function


def _same_bits(a: Any, b: Any) -> bool:
    return bool(a.shape == b.shape and a.tobytes() == b.tobytes())
