"""Running a torch function once more, where the program does not notice it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from conformance.audit.snapshot import Snapshot, muted
from conformance.audit.torch.ops import COLLECTIVES, FACTS, Role, is_dense, tensors_among
from conformance.errors import CannotJudge
from conformance.replay.torch.steps import by_name, draws_random_numbers


class Rehearsal:
    """`has_side_effects` says afterwards whether anything had to be put back."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self._roots, self.has_side_effects = list(roots), False

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Autocast's cache and a checkpoint's count of saved tensors belong to the program's own pass."""
        snapshot, is_cached = Snapshot(self._roots), torch.is_autocast_cache_enabled()
        torch.set_autocast_cache_enabled(False)
        try:
            with muted(), torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda saved: saved):
                yield
        finally:
            torch.set_autocast_cache_enabled(is_cached)
            self.has_side_effects |= snapshot.restore()


class Guard(TorchDispatchMode):  # type: ignore[misc]
    """Stops a function at the first op that cannot be undone or replayed, and undoes its writes when it ends.

    `elements` counts those that its ops read and gave. `captured` has the tensors that it wrote and did not make.
    """

    supports_higher_order_operators = True

    def __init__(self, operands: Iterable[Any]) -> None:
        super().__init__()
        self.elements = 0
        self.captured: list[Any] = []
        self._old: list[Any] = []
        self._own = {one.untyped_storage()._cdata for one in operands}

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        facts, kwargs = FACTS[op], kwargs or {}
        if facts.role in (Role.CUSTOM, Role.HIGHER_ORDER) or op.namespace in COLLECTIVES:
            raise CannotJudge(f"it calls {facts.name}, which has no double precision")
        if torch._C._current_autograd_node() is not None:
            raise CannotJudge("it runs a backward pass of its own")
        given, tensors = by_name(op, args, kwargs), tensors_among([*args, *kwargs.values()])
        if draws_random_numbers(op, given):
            raise CannotJudge("it draws random numbers")
        if any(one is not torch.Tensor for one in types) or not all(map(is_dense, tensors)):
            raise CannotJudge("it uses a tensor that is not a dense array")
        if facts.role is not Role.PASSES:
            self._keep(tensors_among(given[name] for name in given if (facts.named or {})[name].is_written))
        result = op(*args, **kwargs)
        if facts.role is not Role.PASSES or not tensors or "like" in facts.name or "new_" in facts.name:
            made = list(filter(is_dense, tensors_among([result])))
            read = {one.untyped_storage()._cdata for one in tensors}
            self._own |= {one.untyped_storage()._cdata for one in made} - read
            self.elements += sum(one.numel() for one in (*tensors, *made))
        return result

    def _keep(self, written: Iterable[Any]) -> None:
        for tensor in written:
            if tensor.untyped_storage()._cdata not in self._own:
                self.captured.append(tensor)
                self._old.append(_State(tensor))

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        while self._old:
            self._old.pop().restore()


class _State:
    def __init__(self, tensor: Any) -> None:
        self._tensor, self._values = tensor, tensor.detach().clone()

    def restore(self) -> None:
        with torch.inference_mode(self._tensor.is_inference()), torch.no_grad():
            self._tensor.data.copy_(self._values)


@contextlib.contextmanager
def unchanged(tensors: Iterable[Any]) -> Iterator[None]:
    """For code whose writes no mode sees."""
    states = [_State(one) for one in tensors]
    try:
        yield
    finally:
        for state in states:
            state.restore()
