"""Putting an object of ours in the place of a framework's function, under its public name."""

from __future__ import annotations

import contextlib
import pkgutil
import sys
from collections.abc import Iterable
from functools import update_wrapper
from types import MethodType
from typing import Any


class Replacement:
    """Passes for the function, also where that is an object with methods of its own, as a ufunc is.

    A subclass says what a call does, with the help of its `_owner`.
    """

    __slots__ = ("__dict__", "__weakref__", "_function", "_is_method", "_name", "_owner")

    def __init__(self, owner: Any, name: str, function: Any, is_method: bool) -> None:
        self._owner, self._name, self._function, self._is_method = owner, name, function, is_method
        update_wrapper(self, function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None or not hasattr(self._function, "__get__") else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._function)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._function

    def __hash__(self) -> int:
        return hash(self._function)

    def __repr__(self) -> str:
        return repr(self._function)

    def __reduce__(self) -> Any:
        return pkgutil.resolve_name, (self._name,)


def _holder(path: list[str]) -> Any:
    """A module that has only just been imported is not yet an attribute of its parent."""
    return sys.modules.get(".".join(path)) or (path[1:] and getattr(_holder(path[:-1]), "__dict__", {}).get(path[-1]))


def replace_functions(
    names: Iterable[str], kind: type[Replacement], owner: Any, made: dict[Any, Replacement]
) -> list[tuple[Any, str, Any]]:
    """Those whose modules have been imported; it imports no other. Gives the holder, name and old value of each.

    Two names of one function stay one object, since `made` keeps the replacements.
    """
    replaced = []
    for name in names:
        *path, last = name.split(".")
        holder = _holder(path)
        is_method = isinstance(holder, type)
        function = getattr(holder, last, None) if callable(holder) else getattr(holder, "__dict__", {}).get(last)
        if function is None or type(function) is kind:
            continue
        replacement = made.setdefault((id(function), is_method), kind(owner, name, function, is_method))
        with contextlib.suppress(TypeError):  # A class that is written in C keeps its methods.
            setattr(holder, last, replacement)
            replaced.append((holder, last, function))
    return replaced
