"""Putting the audit's hooks into whichever frameworks the program has imported so far, and taking them out."""

from __future__ import annotations

import atexit
import contextlib
import sys
import threading
from functools import cache
from importlib import import_module
from pathlib import Path

from conformance.audit.auditor import Auditor, auditors, flagged
from conformance.audit.journal import Journal
from conformance.audit.pairs import Twins
from conformance.audit.settings import read_settings
from conformance.audit.startup import TRITON
from conformance.watch.recorder import COMPILER

#: For each module of a framework, the one of ours whose `hooked` puts a hook into it.
_HOOKS = {"torch": "torch.mode", COMPILER: "torch.compiled", TRITON: "torch.triton"}
#: A hook serves whichever audit is on, so an inner one uses those of the outer.
_installed: set[str] = set()


class Hooks:
    """`thread` is the one whose calls are meant in the first place."""

    def __init__(self, auditor: Auditor, thread: threading.Thread) -> None:
        self._thread = thread.ident
        self._auditor, self._undo = auditor, contextlib.ExitStack()
        self._twins = [Twins(auditor, pair) for pair in auditor.settings.pairs]
        self._is_attaching = False
        auditors.append(auditor)

    def attach(self) -> None:
        """To be called after each import that may have brought something new."""
        if self._is_attaching:
            return
        self._is_attaching = True
        try:
            self._attach()
        finally:
            self._is_attaching = False

    def _attach(self) -> None:
        settings = self._auditor.settings
        for theirs, ours in _HOOKS.items():
            if _is_loaded(theirs) and _is_loaded("torch") and ours not in _installed:
                _installed.add(ours)
                self._undo.callback(_installed.remove, ours)
                self._enter(theirs, ours)
                if theirs == "torch" and threading.get_ident() != self._thread:
                    self._auditor.journal.problem("a thread imported torch, so the threads before it were not audited")
        if settings.poison and _is_loaded("torch") and not self._auditor.poison:
            self._enter("unwritten memory", "torch.poison", self._auditor)
        for framework in filter(_is_loaded, settings.functions):
            self._enter(framework, "bound", settings.functions[framework])
            if settings.poison and framework == "cupy":
                self._auditor.journal.problem("CuPy's memory is not poisoned; only torch's is")
        for twins in self._twins:
            with self._auditor.working():
                twins.attach()

    def _enter(self, name: str, ours: str, *arguments: object) -> None:
        try:
            with flagged("is_busy"):
                self._undo.enter_context(import_module(f"conformance.audit.{ours}").hooked(*arguments))
        except Exception as error:
            self._auditor.journal.problem(f"cannot audit {name}: {type(error).__name__}: {error}")

    def detach(self) -> None:
        """Calls whose checks are still to come get them first."""
        if backlog := sys.modules.get("conformance.audit.torch.backlog"):
            with self._auditor.working():
                backlog.backlog.drain()
        for twins in self._twins:
            twins.detach()
        self._undo.close()
        if self._auditor in auditors:
            auditors.remove(self._auditor)


def _is_loaded(name: str) -> bool:
    """A framework's parts import a user's module only rarely, but it is then not yet fit for use."""
    module = sys.modules.get(name)
    return module is not None and (name != "torch" or hasattr(module, "compile"))


def attach_process(folder: str) -> None:
    """For a process that was started under an audit."""
    if Path(folder).exists():
        _hooks_of_process(folder).attach()


@cache
def _hooks_of_process(folder: str) -> Hooks:
    hooks = Hooks(Auditor(read_settings(Path(folder)), Journal(Path(folder))), threading.main_thread())
    atexit.register(hooks.detach)
    return hooks
