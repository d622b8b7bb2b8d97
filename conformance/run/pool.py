"""The workers of every target. The main process owns them, and hands each to one user at a time."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from conformance.case.calls import calls_of, check_calls, replaced_calls
from conformance.case.catalog import Catalog
from conformance.case.target import Target
from conformance.errors import UsageError
from conformance.results.schema import Environment
from conformance.run.cache import KernelCache
from conformance.run.process import WorkerProcess, setup_line
from conformance.run.worker import Pipes, TargetUnavailable, Worker, send_setup
from conformance.worker.messages import LARGE_BYTES, Describe, Description

#: Each extra worker on a GPU needs about this much of it for its context and caches.
_BYTES_PER_WORKER = 4 << 30
#: A GPU's workers too spend most of their time on the CPU, to load and compile. The other cores are left to the checks.
_PART_OF_THE_CORES, _MOST_WORKERS = 0.75, 12
#: Cases run side by side while their needs fit in this part of the device's memory. Running out costs a GPU one more
#: try, but a host may kill any process for it.
_SHARED_PART_OF_A_GPU, _SHARED_PART_OF_THE_HOST = 0.85, 0.6
#: The memory to ask for if nothing else is to run meanwhile. Even a small case can take a huge workspace.
WHOLE_DEVICE = 1 << 60


@dataclass
class _OfTarget:
    target: Target
    setup: bytes
    cache: KernelCache | None = None
    #: How many workers may be in use, the device's free bytes, and how many such devices there are. A probe sets them.
    most: int = 1
    free: int = 0
    devices: int = 1
    slots: list[int] = field(default_factory=list)
    idle: dict[int, Pipes] = field(default_factory=dict)

    @property
    def device(self) -> tuple[str, int]:
        return self.target.device, self.target.index or 0


class WorkerPool:
    """`store` is the folder in which compiled kernels may be kept."""

    def __init__(self, catalog: Catalog, python: str | None, cores: int = 1, store: Path | None = None) -> None:
        self.catalog, self._python, self.cores, self._store = catalog, python, cores, store
        self.targets: dict[str, _OfTarget] = {}
        self._processes: dict[int, tuple[WorkerProcess, _OfTarget]] = {}
        self._reserved: dict[int, int] = {}
        self._numbers = itertools.count()

    def __enter__(self) -> WorkerPool:
        return self

    def __exit__(self, *exception: object) -> None:
        for name in list(self.targets):
            self.dismiss(name)

    def start(self, target: Target) -> None:
        """Begin a target's first worker, without waiting for its framework to import."""
        cache = KernelCache(target.framework, self._store) if self.catalog.frameworks[target.framework].caches else None
        own = self.targets[target.name] = _OfTarget(target, setup_line(target, self.catalog, cache), cache)
        pipes = send_setup(self._spawn(own))
        own.idle[pipes.slot] = pipes

    def start_spares(self, target: Target, wanted: int) -> None:
        """Have more workers import the framework beside the first. They leave the device alone until they are used."""
        own = self.targets[target.name]
        for _ in range(min(wanted, _workers_for(self.cores) - 1)):
            pipes = send_setup(self._spawn(own)._replace(setup=setup_line(target, self.catalog, own.cache, spare=True)))
            own.idle[pipes.slot] = pipes

    def probe(self, target: Target) -> Environment:
        """What a started target turns out to be. One that is not there is dismissed, and raises."""
        own, uses = self.targets[target.name], self.catalog.uses
        asking = Describe(
            calls=list(calls_of(target, self.catalog)),
            uses=[use.function for use in uses.values()],
            wants_fingerprint=bool(own.cache and self._store),
        )
        try:
            # Not in a `with`, which would replace a worker that fails to start.
            worker = Worker(self, target.name)
            reply, _ = worker.ask(asking)
            if reply.status == "internal":
                raise UsageError(reply.message)
            if not isinstance(reply, Description):
                raise TargetUnavailable(reply.message)
            described = {**reply.environment, "framework": target.framework, "variants": target.variant_names}
            try:
                environment = msgspec.convert({**described, "lacks": target.lacks}, Environment)
            except msgspec.ValidationError as error:
                raise TargetUnavailable(f"its backend's `describe` gives no valid stack: {error}") from None
            if target.platform not in (None, environment.platform):
                raise TargetUnavailable(f"{target.platform} was asked for, but this is {environment.platform}")
        except TargetUnavailable:
            self.dismiss(target.name)
            raise
        worker.__exit__()
        check_calls(reply.calls, self.catalog)
        environment.calls, environment.own = replaced_calls(reply.calls, self.catalog), tuple(uses)
        for op, use in uses.items():
            environment.calls[op], use.parameters = use.function, reply.parameters[use.function]
        if own.cache:
            own.cache.fingerprint = reply.fingerprint
        own.free, own.devices = reply.free or 0, reply.devices
        own.most = worker_limit(own.free, self.cores)
        return environment

    def dismiss(self, target: str) -> None:
        own = self.targets.pop(target)
        for slot in own.slots:
            self._reserved.pop(slot, None)
            self._processes.pop(slot)[0].kill()
        if own.cache:
            own.cache.close()

    def offer(self, target: str, memory: int, slot: int | None) -> Pipes | None:
        """A worker (the one in `slot`, if given) with `memory` set aside on its device; None if either is taken."""
        own = self.targets[target]
        memory = memory if memory >= LARGE_BYTES else 0
        beside = [size for other, size in self._reserved.items() if self._processes[other][1].device == own.device]
        if beside and WHOLE_DEVICE in (memory, *beside):
            return None
        part = _SHARED_PART_OF_THE_HOST if own.target.device == "cpu" else _SHARED_PART_OF_A_GPU
        if memory and sum(beside) and sum(beside) + memory > part * own.free:
            return None
        allowed = own.slots[: own.most] if slot is None else [slot]
        if (chosen := next((idle for idle in own.idle if idle in allowed), None)) is not None:
            pipes = own.idle.pop(chosen)
        elif slot is None and len(own.slots) < own.most:
            pipes = self._spawn(own)
        else:
            return None
        self._reserved[pipes.slot] = memory
        return pipes

    def acquire(self, target: str, memory: int, slot: int | None) -> Pipes:
        pipes = self.offer(target, memory, slot)
        assert pipes, "a lone user never has to wait"
        return pipes

    def replace(self, pipes: Pipes) -> Pipes:
        process, own = self._processes[pipes.slot]
        process.kill()
        return self._spawn(own, pipes.slot)

    def release(self, pipes: Pipes) -> None:
        del self._reserved[pipes.slot]
        self._processes[pipes.slot][1].idle[pipes.slot] = pipes

    def _spawn(self, own: _OfTarget, slot: int | None = None) -> Pipes:
        process = WorkerProcess(self._python, own.target.name)
        if slot is None:
            own.slots.append(slot := next(self._numbers))
        self._processes[slot] = process, own
        return Pipes(slot, process.descriptors, own.setup)


def _workers_for(cores: int) -> int:
    return min(round(cores * _PART_OF_THE_CORES), _MOST_WORKERS)


def worker_limit(free: int, cores: int) -> int:
    return max(min(_workers_for(cores), free // _BYTES_PER_WORKER), 1)
