"""Which framework a user's kernel is for, and its backend in the user's own process."""

from __future__ import annotations

import contextlib
import importlib
import sys
from typing import Any

from conformance.errors import UsageError, unknown
from conformance.worker.backends.base import Backend, Unavailable

#: The backend for each package that a kernel may be written with.
FRAMEWORKS = {"torch": "torch", "cupy": "cupy", "jax": "jax", "tensorflow": "tensorflow", "numpy": "scipy"}
#: Packages that stand for one of those.
_KIN = {"jaxlib": "jax", "triton": "torch", "cupyx": "cupy", "scipy": "numpy"}


def framework_for(kernel: Any, reference: Any, device: Any) -> str:
    """The one that the kernel's own code names, or else the reference's, or else the only one that is imported."""
    for function in (kernel, reference):
        named = _packages_in(function, depth=3, seen=set())
        if found := [name for name in FRAMEWORKS if name in named and name != "numpy"]:
            return found[0]
    imported = [name for name in FRAMEWORKS if name in sys.modules and name != "numpy"]
    may_be_numpy = str(device or "cpu") == "cpu" and "numpy" in _packages_in(kernel, depth=3, seen=set())
    if may_be_numpy or not imported:
        return "numpy"
    if len(imported) > 1 and "torch" not in imported:
        raise UsageError(f"say which of {' and '.join(imported)} the kernel is for, as in framework={imported[0]!r}")
    return imported[0]


def _packages_in(value: Any, depth: int, seen: set[int]) -> set[str]:
    """Those of the value itself, and of what its code refers to."""
    names = [getattr(value, "__module__", None), *(kind.__module__ for kind in type(value).__mro__)]
    names += [value.__name__] if type(value) is type(sys) else []
    found = {name.partition(".")[0] for name in names if isinstance(name, str)}
    found = {_KIN.get(name, name) for name in found}
    code, is_new = getattr(value, "__code__", None), id(value) not in seen
    seen.add(id(value))
    if found & FRAMEWORKS.keys() or not (depth and is_new):
        return found
    others = [getattr(value, "func", None)]
    if code and hasattr(value, "__globals__"):
        others += [value.__globals__.get(name) for name in code.co_names]
        others += [cell.cell_contents for cell in value.__closure__ or () if _is_filled(cell)]
    return found.union(*(_packages_in(other, depth - 1, seen) for other in others if other is not None))


def _is_filled(cell: Any) -> bool:
    with contextlib.suppress(ValueError):
        return cell.cell_contents is not None
    return False


def backend_for(framework: str, device: Any) -> Backend:
    if framework not in FRAMEWORKS:
        raise unknown("framework", framework, FRAMEWORKS)
    try:
        kind = importlib.import_module(f"conformance.worker.backends.{FRAMEWORKS[framework]}.backend").BACKEND
        backend: Backend = kind.as_found(kind.place_for(str(device or "").lower()))
    except ImportError as error:
        raise UsageError(f"{framework} cannot be imported: {error}") from None
    except (Unavailable, RuntimeError, AssertionError, IndexError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise UsageError(f"{framework} has no device {str(device)!r} here: {reason}") from None
    return backend
