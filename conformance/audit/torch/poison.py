"""`--poison`: new memory holds NaN, which is followed from op to op until it gets out or is overwritten.

A storage that may hold some has a `Taint`. The poison has all its bits set, unlike a NaN that a program writes.
"""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from conformance.audit.auditor import Auditor, Call, current
from conformance.audit.places import line_in_words
from conformance.audit.report import UNWRITTEN
from conformance.audit.schedule import Signature
from conformance.audit.torch import origins, routes
from conformance.audit.torch.ops import Facts, Role, is_dense, tensors_among
from conformance.replay.torch.steps import Sort, by_name, sort_of
from conformance.worker.backends.torch.poison import poisoned_empty

_AS_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
#: The methods by which values leave torch without an op.
_WAYS_OUT = {
    **dict.fromkeys(("numpy", "tolist", "__dlpack__"), "takes out"),
    "__repr__": "prints",
    "__reduce_ex__": "saves",
}


@dataclass(frozen=True)
class Taint:
    """`source` is the call that allocated it. It `is_computed` once arithmetic has passed it on."""

    poison: Poison
    source: Call
    is_computed: bool = False
    #: Whether the poison still has its own bits.
    is_fresh: bool = True


def _can_hold_nan(tensor: Any) -> bool:
    is_plain = (
        is_dense(tensor)
        and not routes.is_a_wrapper(type(tensor))
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )
    return is_plain and (tensor.is_floating_point() or tensor.is_complex()) and tensor.numel() > 0


def _has_poison(tensor: Any, is_fresh: bool) -> bool:
    tensor = tensor.detach().resolve_conj().resolve_neg()
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    return bool((tensor.view(_AS_BITS[tensor.itemsize]) == -1 if is_fresh else tensor != tensor).any())


class Poison:
    def __init__(self, auditor: Auditor) -> None:
        self._auditor = auditor

    def _taint_in(self, tensor: Any) -> Taint | None:
        """If the poison is among this tensor's own elements."""
        taint: Taint | None = getattr(tensor.untyped_storage(), "_audit_taint", None) if _can_hold_nan(tensor) else None
        if taint is None or taint.poison is not self:
            return None
        if _has_poison(tensor, taint.is_fresh):
            return taint
        if tensor.nbytes == tensor.untyped_storage().nbytes() and tensor.is_contiguous():
            tensor.untyped_storage()._audit_taint = None
        return None

    def following(
        self, run: Callable[..., Any], op: Any, facts: Facts, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """Makes the call with `run`."""
        auditor, taint = self._auditor, None
        if facts.named is None or routes.is_capturing():
            return run(auditor, op, facts, args, kwargs)
        given = by_name(op, args, dict(kwargs))
        with auditor.working():
            is_shaped_only = facts.role is Role.ALLOCATES
            read = (
                [] if is_shaped_only else tensors_among(one for name, one in given.items() if facts.named[name].is_read)
            )
            taint = next(filter(None, map(self._taint_in, read)), None)
        result = run(auditor, op, facts, args, kwargs)
        with auditor.working():
            written = tensors_among(one for name, one in given.items() if facts.named[name].is_written)
            outputs = list(filter(_can_hold_nan, [*tensors_among([result]), *written]))
            if facts.role is Role.ALLOCATES:
                for tensor in outputs:
                    tensor.untyped_storage().fill_(0xFF)
                self._taint_as_new(facts.name, outputs)
            elif taint and facts.role is Role.TAKES_OUT and "scalar" in facts.name:
                self._report(taint, "takes out")
            elif taint:
                self._pass_on(taint, outputs, sort_of(op) not in (Sort.EXACT, Sort.CAST))
            elif facts.role is Role.CUSTOM:
                self._taint_as_new(facts.name, [one for one in outputs if _has_poison(one, True)])
        return result

    def after_a_launch(self, tensors: Sequence[Any]) -> None:
        """A kernel that read poison has written NaN that is no longer poison's own bits."""
        tensors = list(filter(_can_hold_nan, tensors))
        if taint := next(filter(None, map(self._taint_in, tensors)), None):
            self._pass_on(taint, [one for one in tensors if not self._taint_in(one)], True)

    def _taint_as_new(self, name: str, tensors: Sequence[Any]) -> None:
        for tensor in tensors:
            like = torch.empty_like(tensor, device="meta")
            source = Call(Signature(name, 1), [like], origins.place_of_call(), self._auditor.calls)
            tensor.untyped_storage()._audit_taint = Taint(self, source)

    def _pass_on(self, taint: Taint, outputs: Sequence[Any], computes: bool) -> None:
        passed = replace(taint, is_computed=taint.is_computed or computes, is_fresh=False)
        for tensor in outputs:
            if _has_poison(tensor, False):
                tensor.untyped_storage()._audit_taint = passed
                if passed.is_computed and isinstance(tensor, torch.nn.Parameter):
                    self._report(passed, "keeps in a parameter")

    def leaving(self, tensor: Any, how: str) -> None:
        if not (routes.is_traced() or routes.is_capturing()):
            with self._auditor.working(), routes.unseen():
                if taint := self._taint_in(tensor):
                    self._report(taint, how)

    def at_the_end(self) -> None:
        """Memory that is only set aside, as a cache's empty slots are, is not a value that the program keeps."""
        with self._auditor.working(), routes.unseen():
            gc.collect()
            tensors = [one for one in gc.get_objects() if issubclass(type(one), torch.Tensor)]
            tensors += [one.grad for one in tensors if isinstance(one, torch.nn.Parameter) and one.grad is not None]
            bases = {id(one._base) for one in tensors}
            for tensor in tensors:
                taint = self._taint_in(tensor) if id(tensor) not in bases else None
                if taint and (taint.is_computed or isinstance(tensor, torch.nn.Parameter)):
                    self._report(taint, "keeps to its end", "")

    def _report(self, taint: Taint, how: str, where: str | None = None) -> None:
        auditor, name = self._auditor, taint.source.signature.name
        if auditor.is_news("unwritten", name, taint.source.place):
            where = line_in_words(origins.place_of_call()) if where is None else where
            explanation = f"it reaches a value that the program {how}" + (where and f", at {where}")
            auditor.journal.count((name, UNWRITTEN, ""))
            auditor.journal.send(auditor.finding("unwritten", taint.source, explanation=explanation))


def _watching(method: Callable[..., Any], how: str) -> Callable[..., Any]:
    @functools.wraps(method)
    def watching(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_compiling() and (auditor := current()) and auditor.poison:
            auditor.poison.leaving(tensor, how)
        return method(tensor, *args, **kwargs)

    return watching


@contextlib.contextmanager
def hooked(auditor: Auditor) -> Iterator[None]:
    """What a kernel allocates for itself is poisoned too, so that an output which it leaves unwritten is NaN."""
    with contextlib.ExitStack() as undo:
        for key in ["CPU", "CUDA"] if torch.backends.cuda.is_built() else ["CPU"]:
            undo.enter_context(poisoned_empty(key))
        for name, how in _WAYS_OUT.items():
            own = vars(torch.Tensor).get(name)
            setattr(torch.Tensor, name, _watching(getattr(torch.Tensor, name), how))
            undo.callback(setattr, torch.Tensor, name, own) if own else undo.callback(delattr, torch.Tensor, name)
        auditor.poison = Poison(auditor)
        undo.callback(auditor.poison.at_the_end)
        yield
