"""Where in the program a call is made: the user's line, and the module whose `forward` is running."""

from __future__ import annotations

import gc
import os
import sys
import weakref
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from conformance.watch.recorder.frames import LIBRARY, OWN, Owners

_FRAMEWORKS = ("torch", "triton", "cupy", "cupyx", "jax", "tensorflow")
_PACKAGE = str(Path(__file__).parents[1])


class Place(NamedTuple):
    """`line` and `library` are a file and a line number. `module` is a weak reference."""

    line: tuple[str, int] | None = None
    library: tuple[str, int] | None = None
    module: Any = None
    is_backward: bool = False
    #: Whether it is within a function that has a twin.
    is_covered: bool = False


class _Owners(Owners):
    def __missing__(self, file: str) -> int:
        """A folder that pip has installed into is one of libraries, whatever its name."""
        frameworks = (getattr(sys.modules.get(name), "__file__", None) for name in _FRAMEWORKS)
        self.folders = tuple(folder + os.sep for folder in (_PACKAGE, *map(os.path.dirname, filter(None, frameworks))))
        if super().__missing__(file) == OWN and any(_holds_as_a_library(entry, file) for entry in sys.path[1:]):
            self[file] = LIBRARY
        return self[file]


def _holds_as_a_library(folder: str, file: str) -> bool:
    return file.startswith(f"{folder}{os.sep}") and os.path.dirname(file) != folder and _has_distributions(folder)


@cache
def _has_distributions(folder: str) -> bool:
    return any(Path(folder).glob("*.dist-info"))


owners = _Owners()


def here(calls_a_module: Any = None, is_covered: bool = False) -> Place:
    """`calls_a_module` is the code of the framework's function that does so, and that has the module as `self`."""
    line = library = module = None
    frame: FrameType | None = sys._getframe(1)
    while frame and not (line and (module or not calls_a_module)):
        code = frame.f_code
        if code is calls_a_module:
            module = module or weakref.ref(frame.f_locals["self"])
        elif not line:
            owner = owners[code.co_filename]
            if owner == OWN:
                line = code.co_filename, frame.f_lineno
            elif owner == LIBRARY and not library:
                library = code.co_filename, frame.f_lineno
        frame = frame.f_back
    return Place(line, library, module, False, is_covered)


def line_in_words(place: Place) -> str:
    own = place.line and f"{_shortened(place.line[0])}:{place.line[1]}"
    library = place.library and f"{os.path.basename(place.library[0])}:{place.library[1]}"
    return f"{own}, through {library}" if own and library else own or library or ""


def _shortened(file: str) -> str:
    try:
        return str(Path(file).relative_to(os.getcwd()))
    except (OSError, ValueError):
        return file


def module_in_words(place: Place) -> str:
    """Its path from the outermost module that holds it, and its class."""
    module = place.module and place.module()
    if module is None:
        return ""
    base = sys.modules["torch"].nn.Module
    holders = {
        id(child): (one, name)
        for one in gc.get_objects()
        if issubclass(type(one), base)
        for name, child in vars(one).get("_modules", {}).items()
    }
    path, inner = [], module
    while id(inner) in holders:
        inner, name = holders.pop(id(inner))
        path.append(name)
    kind = type(module).__name__
    return f"{'.'.join(reversed(path))} ({kind})" if path else kind
