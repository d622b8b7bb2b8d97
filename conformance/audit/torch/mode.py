"""Sees each op of a torch program at the dispatcher: forward, backward, in place and the optimizer's."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from conformance.audit.auditor import Auditor, auditors, thread
from conformance.audit.torch import measuring, origins, routes
from conformance.audit.torch.backlog import backlog
from conformance.audit.torch.computing import before_filling, computed
from conformance.audit.torch.measuring import UNWRITTEN, mark
from conformance.audit.torch.ops import FACTS, Facts, NotDense, Operands, Role, is_dense

_C, Tensor = torch._C, torch.Tensor
#: The files that a call passes through, from the mode to the op.
_ON_THE_WAY = (os.path.dirname(__file__) + os.sep, torch._ops.__file__)


class Mode(routes.OurMode):
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return _dispatch(self, op, types, args, kwargs or {})
        except BaseException as error:
            _hide_our_frames(error)
            raise


def _hide_our_frames(error: BaseException) -> None:
    """The program's traceback goes on with the op's own frames, if it has any."""
    rest = error.__traceback__
    while rest and rest.tb_frame.f_code.co_filename.startswith(_ON_THE_WAY):
        rest = rest.tb_next
    error.__traceback__ = rest


def _dispatch(mode: Mode, op: Any, types: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if thread.is_busy or not auditors or routes.is_traced():
        return op(*args, **kwargs)
    auditor, facts = auditors[-1], FACTS[op]
    if routes.awaiting_a_node or auditor.searches:
        with auditor.working():
            _catch_up(auditor)
    if types and facts.role is not Role.HIGHER_ORDER and any(map(routes.is_a_wrapper, types)):
        return NotImplemented  # The subclass has its turn, and the mode then sees the ops on what it wraps.
    with _C.DisableTorchFunction():
        if facts.may_be_composite and routes.is_composite(op, args, kwargs):
            return routes.in_its_parts(mode, op, args, kwargs)
        if facts.role is Role.PASSES:
            origins.note_new_nodes()
            return op(*args, **kwargs)
        run = computed if facts.role is Role.COMPUTES or facts.role is Role.CUSTOM else _uncomputed
        if auditor.poison:
            return auditor.poison.following(run, op, facts, args, kwargs)
        return run(auditor, op, facts, args, kwargs)


def _catch_up(auditor: Auditor) -> None:
    while routes.awaiting_a_node:
        name, result = routes.awaiting_a_node.pop()
        if result.grad_fn:
            routes.run_without_the_mode(result.grad_fn)
            auditor.pass_over(f"the gradient of {name}", "watching it would change its result")
    for search in auditor.searches.copy():
        search()


def _uncomputed(auditor: Auditor, op: Any, facts: Facts, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if facts.role is Role.HIGHER_ORDER:
        auditor.pass_over(facts.name, "it is a higher-order op")
        return op(*args, **kwargs)
    origins.note_new_nodes()
    if facts.role is Role.FILLS:
        try:
            before_filling(Operands(op, facts, args, kwargs))
        except NotDense:
            pass
        except Exception as error:
            auditor.failed(error)
    result = op(*args, **kwargs)
    try:
        if facts.role is Role.ALLOCATES and type(result) is Tensor and is_dense(result):
            mark(result, UNWRITTEN)
        elif facts.role is Role.TAKES_OUT and not backlog.is_empty and getattr(args[0], "is_cuda", False):
            backlog.drain()  # The program has waited for the GPU, and may be about to act on a NaN.
    except Exception as error:
        auditor.failed(error)
    return result


class _InThread:
    """Keeps the mode on until its thread ends. Left for C++ to destroy, a mode can abort a process that is exiting."""

    def __init__(self, mode: Mode) -> None:
        self._thread = threading.get_ident()
        origins.begin()
        mode.put_on()

    def __del__(self) -> None:
        if self._thread == threading.get_ident():
            routes.take_off()


@contextlib.contextmanager
def hooked() -> Iterator[None]:
    """In this thread, and in those that are started from now on."""
    mode, profile = Mode(), threading.getprofile()

    def in_new_thread(*_: object) -> None:
        sys.setprofile(profile)
        _threads.entered = _InThread(mode)

    measuring.forget_marks()
    with routes.values_alone():
        threading.setprofile(in_new_thread)
        _threads.entered = _InThread(mode)
        try:
            yield
        finally:
            vars(_threads).clear()
            routes.awaiting_a_node.clear()
            if threading.getprofile() is in_new_thread:
                threading.setprofile(profile)


_threads = threading.local()
