"""gpu-conformance: does this framework, on this GPU, with these libraries, compute the right answer?

The names below are what a suite is written with. They load on first use, so that the command line starts quickly and
`conformance.fixes` needs nothing but the framework that it repairs.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from conformance.case.grid import Grid as Grid
    from conformance.case.grid import cycle as cycle
    from conformance.case.grid import grid as grid
    from conformance.case.grid import pairs as pairs
    from conformance.case.model import Array as Array
    from conformance.case.model import Axis as Axis
    from conformance.case.model import Case as Case
    from conformance.case.model import Inputs as Inputs
    from conformance.case.model import Op as Op
    from conformance.case.model import Param as Param
    from conformance.case.model import Trait as Trait
    from conformance.case.target import Variant as Variant
    from conformance.checks.model import Answer as Answer
    from conformance.checks.model import Check as Check
    from conformance.checks.model import Named as Named
    from conformance.checks.model import Scores as Scores

_HOMES = {
    "case.grid": ("Grid", "cycle", "grid", "pairs"),
    "case.model": ("Array", "Axis", "Case", "Inputs", "Op", "Param", "Trait"),
    "case.target": ("Variant",),
    "checks.model": ("Answer", "Check", "Named", "Scores"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"conformance.{home}"), name)
    raise AttributeError(f"module 'conformance' has no attribute {name!r}")
