"""Copied into the audit's folder, and run by each Python of the program. It must run on Python 3.9.

Until the program imports a framework, nothing else is loaded. The rest then comes from where the command has it, so
the program's Python needs only the libraries that it imports.
"""

from __future__ import annotations

import os
import sys

#: In the folder: where the package `conformance` is, and the modules to wait for, with a line for each group.
PACKAGE, MODULES = "package.txt", "modules.txt"
TRITON = "triton.runtime.jit"
_NEEDED = ("numpy", "scipy", "msgspec", "packaging", "psutil", "threadpoolctl")
_folders: list[str] = []


def start(folder: str) -> None:
    _folders.append(folder)
    if len(_folders) > 1:  # An audit within an audit: the inner one came first.
        return
    finder = __import__("_conformance_watch").AfterImport
    log = __import__("_conformance_watch.log", fromlist=["Log"]).Log
    with open(os.path.join(folder, MODULES), encoding="utf-8") as file:
        for line in file:
            sys.meta_path.insert(0, finder(set(line.split()), lambda: _attach(folder, log)))


def _attach(folder: str, log: type) -> None:
    try:
        if lack := _what_is_lacking():
            log(folder).problem(f"cannot audit {sys.executable}: {lack}")
        else:
            _load_package(folder)
            __import__("conformance.audit.hooks", fromlist=["attach_process"]).attach_process(folder)
    except Exception as error:
        log(folder).problem(f"cannot audit {sys.executable}: {type(error).__name__}: {error}")


def _what_is_lacking() -> str:
    from importlib.util import find_spec

    if sys.version_info < (3, 10):  # noqa: UP036
        return "it is older than Python 3.10"
    needed = _NEEDED if sys.version_info >= (3, 11) else (*_NEEDED, "tomli")
    missing = " ".join(name for name in needed if name not in sys.modules and not find_spec(name))
    return missing and f"it lacks libraries. Run: {sys.executable} -m pip install {missing}"


def _load_package(folder: str) -> None:
    """By its path, since the folder that holds it may hold other releases of the program's libraries."""
    from importlib.util import module_from_spec, spec_from_file_location

    if "conformance" in sys.modules:
        return
    with open(os.path.join(folder, PACKAGE), "rb") as file:
        spec = spec_from_file_location("conformance", os.path.join(os.fsdecode(file.read()), "__init__.py"))
    assert spec and spec.loader
    module = sys.modules["conformance"] = module_from_spec(spec)
    spec.loader.exec_module(module)
