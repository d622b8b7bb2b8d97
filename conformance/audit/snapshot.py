"""Running a function once more without a trace: what it prints is dropped, and what it changes in Python is put back.

That is the contents of the lists, dicts, sets and objects that it can reach, its globals and its closure, and the
random streams. A function that can reach what cannot be put back, such as an open file, is not run.
"""

from __future__ import annotations

import contextlib
import functools
import io
import logging
import random
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from conformance.audit.arrays import is_array
from conformance.audit.places import owners
from conformance.errors import CannotJudge
from conformance.watch.recorder.frames import OWN

_MOST_OBJECTS = 300_000
_MOST_ELEMENTS = 1 << 20
_ABSENT = object()
_PLAIN = (bool, int, float, complex, str, bytes, type(None))
#: Modules whose objects talk to other processes.
_DISTRIBUTED = ("torch.nn.parallel", "torch.distributed.fsdp", "torch.distributed._composable")


class Snapshot:
    def __init__(self, roots: Iterable[Any]) -> None:
        #: Each puts one thing back, and says whether it had changed.
        self._restorers: list[Callable[[], bool]] = []
        self._waiting, seen = list(roots), {}
        while self._waiting:
            value = self._waiting.pop()
            if type(value) not in _PLAIN and id(value) not in seen:
                seen[id(value)] = value
                self._visit(value)
            if len(seen) > _MOST_OBJECTS:
                raise CannotJudge("it can reach too much to be run a second time without a trace")
        self._keep_streams()

    def restore(self) -> bool:
        """Whether anything had changed."""
        return any([restore() for restore in self._restorers])  # noqa: C419

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, FunctionType):
            self._visit_function(value)
        elif issubclass(kind, MethodType):
            self._waiting += (value.__func__, value.__self__)
        elif issubclass(kind, functools.partial):
            self._waiting += (value.func, value.args, value.keywords)
        elif issubclass(kind, staticmethod | classmethod):
            self._waiting.append(value.__func__)
        elif issubclass(kind, type):
            self._visit_class(value)
        elif issubclass(kind, io.IOBase | Iterator):
            if value not in (sys.stdout, sys.stderr):
                raise CannotJudge(f"it can reach a {kind.__name__}, which a second run would disturb")
        elif issubclass(kind, random.Random):
            self._keep(value.getstate, value.setstate)
        elif issubclass(kind, np.random.Generator):
            self._keep(lambda: value.bit_generator.state, lambda old: setattr(value.bit_generator, "state", old))
        elif issubclass(kind, np.random.RandomState) or kind.__name__ == "Generator":
            self._keep(value.get_state, value.set_state)
        elif kind is np.ndarray and value.flags.writeable and value.size <= _MOST_ELEMENTS:
            self._keep(value.copy, lambda old: np.copyto(value, old))
        elif (torch := sys.modules.get("torch")) and kind in (torch.Tensor, torch.nn.Parameter):
            self._keep_tensor(value)
        else:
            self._visit_contents(value, kind)

    def _visit_contents(self, value: Any, kind: type) -> None:
        if kind.__module__.startswith(_DISTRIBUTED):
            raise CannotJudge("it talks to other processes")
        if issubclass(kind, dict):
            self._keep_items(value)
        elif issubclass(kind, list | set | deque):
            self._keep_members(value)
        elif issubclass(kind, tuple | frozenset):
            self._waiting += value
        is_standard = kind.__module__.partition(".")[0] in sys.stdlib_module_names and kind is not SimpleNamespace
        is_ours = kind.__module__.startswith("conformance.")
        if is_standard or is_ours or issubclass(kind, ModuleType) or is_array(value):
            return
        if isinstance(attributes := getattr(value, "__dict__", None), dict):
            self._waiting.append(attributes)
        self._waiting.append(kind)
        self._keep_attributes(value, [name for name in getattr(kind, "__slots__", ()) if not name.startswith("__")])

    def _visit_class(self, kind: type) -> None:
        for one in filter(_is_the_programs, kind.__mro__):
            self._keep_attributes(one, [name for name, value in vars(one).items() if type(value) in _PLAIN])
            self._waiting += vars(one).values()

    def _visit_function(self, function: FunctionType) -> None:
        if (inner := unwrapped(function)) is not function:
            self._waiting.append(inner)
            return
        for cell in function.__closure__ or ():
            self._keep_attributes(cell, ["cell_contents"])
        if owners[function.__code__.co_filename] != OWN:
            return
        self._waiting += (function.__defaults__, function.__kwdefaults__, vars(function))
        names = names_in(function.__code__)
        if "open" in names:
            raise CannotJudge("it may open a file, which a second run would disturb")
        self._keep_names(function.__globals__, names)
        for value in map(function.__globals__.get, names):
            if isinstance(value, ModuleType) and _is_the_programs(value):
                self._keep_names(vars(value), names)

    def _keep(self, read: Callable[[], Any], write: Callable[[Any], Any]) -> None:
        """For state that cannot be compared cheaply. A change to it does not count as one."""
        old = read()
        self._restorers.append(lambda: write(old) and False)

    def _keep_streams(self) -> None:
        self._keep(random.getstate, random.setstate)
        self._keep(np.random.get_state, np.random.set_state)
        if torch := sys.modules.get("torch"):
            self._keep(torch.get_rng_state, torch.set_rng_state)
            if torch.cuda.is_initialized():
                self._keep(torch.cuda.get_rng_state, torch.cuda.set_rng_state)

    def _keep_tensor(self, tensor: Any) -> None:
        """What no op shows: an assignment to `data` or to `grad`."""
        old = tensor.data

        def restore() -> bool:
            is_strided = old.layout is sys.modules["torch"].strided and not old.is_nested
            if has_changed := is_strided and tensor.untyped_storage()._cdata != old.untyped_storage()._cdata:
                tensor.data = old
            return bool(has_changed)

        self._restorers.append(restore)
        self._keep_attributes(tensor, ["grad"] if tensor.is_leaf else [])

    def _keep_items(self, mapping: dict[Any, Any]) -> None:
        old = dict(mapping.items())
        self._waiting += old.values()
        base: Any = next(one for one in type(mapping).__mro__ if one.__module__ in ("builtins", "collections"))

        def restore() -> bool:
            if len(mapping) == len(old) and all(dict.get(mapping, key, _ABSENT) is one for key, one in old.items()):
                return False
            for key in [key for key in mapping if key not in old]:
                base.__delitem__(mapping, key)
            for key, one in old.items():
                base.__setitem__(mapping, key, one)
            return True

        self._restorers.append(restore)

    def _keep_members(self, members: Any) -> None:
        old = list(members)
        self._waiting += old

        def restore() -> bool:
            if len(members) == len(old) and all(now is one for now, one in zip(members, old, strict=True)):
                return False
            members.clear()
            (members.update if isinstance(members, set) else members.extend)(old)
            return True

        self._restorers.append(restore)

    def _keep_names(self, scope: dict[str, Any], names: Iterable[str]) -> None:
        old = {name: scope.get(name, _ABSENT) for name in names}
        self._waiting += (one for one in old.values() if one is not _ABSENT)

        def restore() -> bool:
            changed = {name: one for name, one in old.items() if scope.get(name, _ABSENT) is not one}
            for name, one in changed.items():
                scope.pop(name) if one is _ABSENT else scope.update({name: one})
            return bool(changed)

        self._restorers.append(restore)

    def _keep_attributes(self, owner: Any, names: Iterable[str]) -> None:
        def read(name: str) -> Any:
            with contextlib.suppress(AttributeError, ValueError):  # The second is for an empty cell.
                return getattr(owner, name)
            return _ABSENT

        old = {name: one for name in names if (one := read(name)) is not _ABSENT and not name.startswith("__")}
        self._waiting += old.values()

        def restore() -> bool:
            changed = {name: one for name, one in old.items() if read(name) is not one}
            for name, one in changed.items():
                setattr(owner, name, one)
            return bool(changed)

        if old:
            self._restorers.append(restore)


def _is_the_programs(value: Any) -> bool:
    module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
    file = getattr(module, "__file__", None)
    return owners[file] == OWN if file else getattr(module, "__name__", "") == "__main__"


def unwrapped(function: Any) -> Any:
    """What the compiler's wrapper, or the audit's, stands for."""
    if isinstance(function, FunctionType):
        return vars(function).get("_audit_original") or vars(function).get("_torchdynamo_orig_callable", function)
    return function


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that it names, in its inner functions too."""
    return set(code.co_names).union(*(names_in(one) for one in code.co_consts if isinstance(one, CodeType)))


class _Muted:
    """Stands for a stream, and drops what one thread writes."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._thread = stream, threading.get_ident()

    def write(self, text: str) -> Any:
        return len(text) if threading.get_ident() == self._thread else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def muted() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable()
    try:
        with contextlib.redirect_stdout(_Muted(sys.stdout)), contextlib.redirect_stderr(_Muted(sys.stderr)):
            yield
    finally:
        logging.disable(level)
