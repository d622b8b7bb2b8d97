"""`--against`: finding a function or a module class inside the program, and its twin for each call."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import os
import sys
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any

from conformance.audit.arrays import arrays_in, key_of
from conformance.audit.auditor import Auditor, current, flagged, thread
from conformance.audit.functions import Judge, Watching, Whole
from conformance.audit.judging import Judged, JudgedBy
from conformance.audit.report import NOT_FOUND
from conformance.audit.reproducers import saving
from conformance.audit.settings import Pair
from conformance.audit.snapshot import Snapshot, muted
from conformance.audit.twins import twin_for
from conformance.errors import CannotJudge
from conformance.testing.arrays import framework_of
from conformance.testing.own import OwnCall
from conformance.watch.recorder.replacing import Replacement

_ABSENT = object()


class _CallableObject(Replacement):
    """For what is no Python function, and may have attributes that the program uses."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._owner(*args, **kwargs)


class Twins:
    """One pair."""

    def __init__(self, auditor: Auditor, pair: Pair) -> None:
        self._auditor, self._pair = auditor, pair
        self._undo = contextlib.ExitStack()
        self._is_attached = False
        #: By the id of each instance of a fast class: what it was built from, and its twin.
        self._built_from: dict[int, Any] = {}
        self._instances: dict[int, Any] = {}
        if _is_the_script(pair.fast.partition(":")[0]):
            auditor.searches.append(self.attach)

    def attach(self) -> None:
        """Does nothing until the program has the module."""
        module_name, _, path = self._pair.fast.partition(":")
        if self._is_attached or (module := _module(module_name)) is None:
            return None
        *outer, name = path.split(".")
        try:
            holder = functools.reduce(getattr, outer, module)
            fast = getattr(holder, name)
        except AttributeError:
            return self._note(f"{module_name} has no {path}")
        if not callable(fast):
            return self._note(f"it is a {type(fast).__name__}, not a function or a class")
        self._is_attached = True
        with contextlib.suppress(ValueError):
            self._auditor.searches.remove(self.attach)
        return self._replace_class(fast) if isinstance(fast, type) else self._replace_function(holder, name, fast)

    def _note(self, reason: str) -> None:
        if self.attach not in self._auditor.searches:
            self._auditor.journal.count((self._pair.fast, NOT_FOUND, reason))

    def detach(self) -> None:
        self._undo.close()

    def _set(self, holder: Any, name: str, value: Any) -> None:
        old = vars(holder).get(name, _ABSENT)
        setattr(holder, name, value)
        self._undo.callback(lambda: delattr(holder, name) if old is _ABSENT else setattr(holder, name, old))

    def _replace_function(self, holder: Any, name: str, fast: Any) -> None:
        """Under each name that a module has for it, since `from kernels import fast` may have run already."""
        audited: Any = self._audited(fast, is_a_module=False)
        if not isinstance(fast, FunctionType):
            audited = _CallableObject(audited, self._pair.fast, fast, False)
        if isinstance(holder, type):
            is_bound = isinstance(inspect.getattr_static(holder, name), staticmethod | classmethod)
            return self._set(holder, name, staticmethod(audited) if is_bound else audited)
        self._set(holder, name, audited)
        scopes = [vars(one) for one in sys.modules.copy().values() if type(one) is ModuleType]
        # In a spawned process, the script's functions have globals that belong to no module.
        for scope in [*scopes, getattr(fast, "__globals__", {})]:
            for other in [other for other, value in scope.copy().items() if value is fast]:
                scope[other] = audited
                self._undo.callback(scope.update, {other: fast})
        return None

    def _replace_class(self, fast: Any) -> None:
        if _is_an_autograd_function(fast):
            return self._replace_function(fast, "apply", fast.apply)
        initialize = fast.__init__

        @functools.wraps(initialize)
        def noting(instance: Any, *args: Any, **kwargs: Any) -> None:
            initialize(instance, *args, **kwargs)
            if type(instance) is fast:
                _keep_with(instance, self._built_from, (args, kwargs))

        method = _method_of(fast)
        if method == "forward":
            self._set(fast, "__init__", noting)
        return self._set(fast, method, self._audited(getattr(fast, method), is_a_module=True))

    def _audited(self, fast: Any, is_a_module: bool) -> Any:
        torch = sys.modules.get("torch")
        is_compiling = torch.compiler.is_compiling if torch else bool

        @functools.wraps(fast)
        def audited(*args: Any, **kwargs: Any) -> Any:
            if is_compiling() or thread.is_compiled or current() is not self._auditor:
                return fast(*args, **kwargs)
            watching = Watching(self._auditor, lambda: self._whole(fast, is_a_module, args, kwargs))
            with flagged("is_covered"):
                result = fast(*args, **kwargs)
            watching.finish(result)
            return result

        audited._audit_original = fast  # type: ignore[attr-defined]
        return audited

    def _whole(self, fast: Any, is_a_module: bool, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Whole:
        instance, args = (args[0], args[1:]) if is_a_module else (None, args)
        is_torch = any(framework_of(one) == "torch" for one in (instance, *arrays_in([args, kwargs])))

        def prepare(whole: Whole) -> Judge:
            own, slow = fast, self._slow()
            if is_a_module:
                own, slow = fast.__get__(instance), self._twin_of(instance, slow)
            elif _is_an_autograd_function(slow):
                slow = slow.apply
            twin = twin_for(own, OwnCall.of(slow, args, kwargs), whole.module, is_torch)

            def judge(result: Any) -> Judged:
                judged = twin.judge(result)
                whole.is_pure = twin.is_pure
                judged = replace(judged, by=JudgedBy.TWIN) if judged.by else judged
                return saving(judged, own, slow, [twin.kept.arguments()], twin.is_pure)

            return judge

        if not is_torch:
            return Whole(self._pair.fast, key_of([args, kwargs]), args, kwargs, prepare, growth=2)
        from conformance.audit.torch.twins import key_of_call

        module = instance if framework_of(instance) == "torch" else None
        return Whole(self._pair.fast, key_of_call(module, args, kwargs), args, kwargs, prepare, growth=2, module=module)

    def _slow(self) -> Any:
        """Its module is imported here, if the program has no use for it."""
        module_name, _, path = self._pair.slow.partition(":")
        try:
            with muted():
                snapshot = Snapshot([])
                try:
                    return functools.reduce(
                        getattr, path.split("."), _module(module_name) or import_module(module_name)
                    )
                finally:
                    snapshot.restore()
        except (ImportError, AttributeError) as error:
            raise CannotJudge(f"there is no {self._pair.slow}: {error}") from None

    def _twin_of(self, instance: Any, slow: Any) -> Any:
        """The slow class's method, bound to an instance that has the fast one's state. A function gets that itself."""
        if not isinstance(slow, type):
            return slow.__get__(instance)
        if id(instance) not in self._instances and id(instance) in self._built_from:
            _keep_with(instance, self._instances, _built(slow, *self._built_from[id(instance)]))
        twin = self._instances.get(id(instance))
        if twin is None or not _share_state(instance, twin):
            twin = copy.copy(instance)
            object.__setattr__(twin, "__class__", slow)
        return getattr(twin, _method_of(slow))


def _built(slow: type, args: Any, kwargs: Any) -> Any:
    """With no memory for its parameters. None if the class does not take these arguments."""
    snapshot = Snapshot([])
    try:
        with muted(), sys.modules["torch"].device("meta"):
            return slow(*args, **kwargs)
    except Exception:
        return None
    finally:
        snapshot.restore()


def _share_state(fast: Any, slow: Any) -> bool:
    """Gives a torch module the other's parameters and buffers, by name or else in order. False if they do not fit."""
    for listing, table in (("named_parameters", "_parameters"), ("named_buffers", "_buffers")):
        own, wanted = (dict(getattr(one, listing)(remove_duplicate=False)) for one in (fast, slow))
        given = [own[name] for name in wanted] if own.keys() >= wanted.keys() else list(own.values())
        if [one.shape for one in given] != [one.shape for one in wanted.values()]:
            return False
        for path, tensor in zip(wanted, given, strict=True):
            inner, _, name = path.rpartition(".")
            getattr(slow.get_submodule(inner), table)[name] = tensor
    slow.train(fast.training)
    vars(slow).update({name: one for name, one in vars(fast).items() if name in vars(slow) and name[0] != "_"})
    return True


def _keep_with(instance: Any, table: dict[int, Any], value: Any) -> None:
    table[id(instance)] = value
    weakref.finalize(instance, table.pop, id(instance), None)


def _method_of(kind: type) -> str:
    return "forward" if hasattr(kind, "forward") else "__call__"


def _is_an_autograd_function(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch) and isinstance(value, type) and issubclass(value, sys.modules["torch"].autograd.Function)


def _is_the_script(name: str) -> bool:
    """A spawned process runs it under another name, and its `__main__` is at first not the script."""
    main = sys.modules.get("__mp_main__") or sys.modules.get("__main__")
    stem = os.path.splitext(os.path.basename(getattr(main, "__file__", None) or ""))[0]
    return name in ("__main__", getattr(getattr(main, "__spec__", None), "name", stem))


def _module(name: str) -> Any:
    main = sys.modules.get("__mp_main__") or sys.modules["__main__"]
    return main if _is_the_script(name) else sys.modules.get(name)
