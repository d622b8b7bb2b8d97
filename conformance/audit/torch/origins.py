"""The place of an op, which in a backward pass is that of the forward op that it belongs to.

Autograd numbers its nodes in each thread, and the number is taken just before the forward op reaches the dispatch mode.
"""

from __future__ import annotations

import sys
import threading
from typing import Any

import torch

from conformance.audit.auditor import thread
from conformance.audit.places import Place, here

#: So many nodes are remembered in each thread.
_KEPT = 1 << 17
_CALLS_A_MODULE = torch.nn.Module._call_impl.__code__
_RUNS_BACKWARD = "_engine_run_backward"
next_number = torch._C._autograd._get_sequence_nr
_current_node = torch._C._current_autograd_node


class _Nodes:
    """The places of one thread's nodes, up to the number `end`."""

    def __init__(self) -> None:
        self.end = next_number() - 1
        self._places: dict[int, Place] = {}
        self._distinct: dict[Any, Place] = {}

    def note(self, place: Place) -> None:
        if len(self._distinct) > _KEPT // 8:
            self._distinct.clear()
        place = self._distinct.setdefault((place.line, place.library, id(place.module), place.is_covered), place)
        start, self.end = self.end, next_number()
        for number in range(max(start, self.end - _KEPT), self.end):
            self._places[number % _KEPT] = place

    def place(self, number: int) -> Place | None:
        return self._places.get(number % _KEPT) if self.end - _KEPT <= number < self.end else None


class _Thread(threading.local):
    def __init__(self) -> None:
        self.nodes = _Nodes()


_thread = _Thread()
#: Those of the thread that last ran a forward pass. A GPU's backward pass has a thread of its own.
_latest = [_thread.nodes]


def begin() -> None:
    """The nodes that were made before the audit have no known place."""
    _thread.nodes = _Nodes()


def note_new_nodes() -> None:
    if _thread.nodes.end != next_number():
        place_of_call()


def place_of_call() -> Place:
    nodes, node = _thread.nodes, _current_node()
    if node is None:
        place, _latest[0] = here(_CALLS_A_MODULE, thread.is_covered), nodes
    elif not (torch.is_grad_enabled() and (place := here(_CALLS_A_MODULE)).module):  # Or a checkpoint runs it again.
        number = node._sequence_nr()
        own = nodes.place(number) if nodes is _latest[0] or _has_started_the_pass() else None
        forward = own or _latest[0].place(number) or Place()
        place = Place(forward.line, forward.library, forward.module, True, forward.is_covered)
    if nodes.end != next_number():
        nodes.note(place)
    return place


def _has_started_the_pass() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != _RUNS_BACKWARD:
        frame = frame.f_back
    return frame is not None
