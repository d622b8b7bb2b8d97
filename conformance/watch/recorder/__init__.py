"""What runs inside a watched program. It is copied there, and needs only Python 3.9 and the framework.

Until the program imports a framework, nothing is loaded but this file.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

#: In the folder that `watch` makes: the modules to wait for, and each framework's functions.
MODULES, FUNCTIONS = "modules.txt", "functions.json"
#: torch loads this only when a program compiles, or makes an optimizer.
COMPILER = "torch._dynamo.eval_frame"


class AfterImport:
    """A finder that finds nothing itself, and acts once the outermost import of one of these modules has ended."""

    def __init__(self, modules: Collection[str], act: Callable[[], None]) -> None:
        self.modules, self.act, self.depth = modules, act, 0

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        later = [finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and hasattr(spec.loader, "exec_module"):
            self._follow(spec.loader)
        return spec

    def _follow(self, loader: Any) -> None:
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            loader.exec_module = execute
            self.depth += 1
            # A part of a framework that fails to load may have loaded others, which stay.
            is_usable = "." in module.__name__
            try:
                execute(module)
                is_usable = True
            finally:
                self.depth -= 1
                if is_usable and not self.depth:
                    self.act()

        loader.exec_module = exec_module


def start(folder: str) -> None:
    def act() -> None:
        from .attach import attach

        attach(folder)

    with open(os.path.join(folder, MODULES), encoding="utf-8") as file:
        sys.meta_path.insert(0, AfterImport(set(file.read().split()), act))
