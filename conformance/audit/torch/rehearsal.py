"""Running a torch function once more, where the program does not notice it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from conformance.audit.auditor import flagged
from conformance.audit.snapshot import Snapshot, muted
from conformance.audit.torch.ops import COLLECTIVES, FACTS, Facts, Role, is_dense, tensors_among
from conformance.audit.torch.routes import is_a_wrapper
from conformance.errors import CannotJudge
from conformance.replay.torch.steps import by_name, draws_random_numbers


class Rehearsal:
    """`has_side_effects` says afterwards whether anything had to be put back."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self._roots, self.has_side_effects = list(roots), False
        #: The tensors that the function was last seen to write, and did not make.
        self._written: list[Any] = []

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """For a run that writes what the last `guarded` one did, whether or not a mode can see it."""
        with self._apart(), _undone([_Kept(one) for one in self._written]):
            yield

    @contextlib.contextmanager
    def guarded(self, operands: Iterable[Any]) -> Iterator[Guard]:
        """For a run that may do anything. It may write to its `operands`."""
        guard = Guard(operands)
        with self._apart(), _undone(guard.kept), guard:
            yield guard
        if guard.refusal:  # The function has caught it.
            raise CannotJudge(guard.refusal)
        self._written = [one.tensor for one in guard.kept]
        self.has_side_effects |= bool(self._written)

    @contextlib.contextmanager
    def _apart(self) -> Iterator[None]:
        """A checkpoint counts the tensors that are saved, and must not count these."""
        snapshot, is_counted = Snapshot(self._roots), torch._C._autograd._top_saved_tensors_default_hooks(True)
        plain_saving = torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda saved: saved)
        try:
            with muted(), plain_saving if is_counted else contextlib.nullcontext():
                yield
        finally:
            self.has_side_effects |= snapshot.restore()


@contextlib.contextmanager
def as_a_twin() -> Iterator[None]:
    """With nothing compiled. Autocast must not keep its casts for the program, since they may have no gradient."""
    is_cached = torch.is_autocast_cache_enabled()
    torch.set_autocast_cache_enabled(False)
    try:
        with flagged("is_in_a_twin"):
            yield
    finally:
        torch.set_autocast_cache_enabled(is_cached)


class Guard(TorchDispatchMode):  # type: ignore[misc]
    """Stops a function at the first op that cannot be undone or replayed, and keeps what it overwrites.

    `elements` counts those that its ops read and gave.
    """

    supports_higher_order_operators = True

    def __init__(self, operands: Iterable[Any]) -> None:
        super().__init__()
        self.elements, self.refusal = 0, ""
        self.kept: list[_Kept] = []
        self._own = set(map(_storage_of, operands))
        self._node = torch._C._current_autograd_node()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        facts, kwargs = FACTS[op], kwargs or {}
        tensors = tensors_among([*args, *kwargs.values()])
        self._refuse(self._why_not(op, facts, tensors))
        given, named = by_name(op, args, kwargs), facts.named or {}
        self._refuse("it draws random numbers" if draws_random_numbers(op, given) else "")
        written = tensors_among(value for name, value in given.items() if named[name].is_written)
        if captured := [one for one in written if _storage_of(one) not in self._own]:
            is_tracked = op._schema.is_mutable and torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
            if is_tracked or torch.Tag.inplace_view in op.tags:
                self._refuse("it changes the shape or the history of a tensor that is not its own")
            self.kept += map(_Kept, captured)
        result = op(*args, **kwargs)
        if not op.is_view:
            made = list(filter(is_dense, tensors_among([result])))
            self._own |= set(map(_storage_of, made)) - set(map(_storage_of, tensors))
            self.elements += sum(one.numel() for one in (*tensors, *made))
        return result

    def _why_not(self, op: Any, facts: Facts, tensors: Iterable[Any]) -> str:
        if facts.role in (Role.CUSTOM, Role.HIGHER_ORDER) or op.namespace in COLLECTIVES:
            return f"it calls {facts.name}, which has no double precision"
        if torch._C._current_autograd_node() is not self._node:
            return "it runs a backward pass of its own"
        is_plain = all(is_dense(one) and not is_a_wrapper(type(one)) for one in tensors)
        return "" if is_plain else "it uses a tensor that is not a dense array"

    def _refuse(self, reason: str) -> None:
        if reason:
            self.refusal = reason
            raise CannotJudge(reason)


def _storage_of(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


class _Kept:
    """A tensor's values, and the version by which autograd tells that a tensor which it has saved has changed."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self._values = tensor, tensor.detach().clone()
        self._version = None if tensor.is_inference() else torch.autograd._unsafe_preserve_version_counter(tensor)

    def restore(self) -> None:
        with self._version or torch.inference_mode(), torch.no_grad():
            self.tensor.copy_(self._values)


@contextlib.contextmanager
def _undone(kept: list[_Kept]) -> Iterator[None]:
    try:
        yield
    finally:
        for one in reversed(kept):
            one.restore()
