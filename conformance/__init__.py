"""gpu-conformance: does this framework, on this GPU, with these libraries, compute the right answer?

The names below are what a suite is written with. They load on first use, so that the command line starts quickly and
`conformance.fixes` needs nothing but the framework that it repairs. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from conformance.case.grid import Grid as Grid
    from conformance.case.grid import cycle as cycle
    from conformance.case.grid import grid as grid
    from conformance.case.grid import pairs as pairs
    from conformance.case.model import Axis as Axis
    from conformance.case.model import Case as Case
    from conformance.case.model import Inputs as Inputs
    from conformance.case.model import Op as Op
    from conformance.case.model import Settings as Settings
    from conformance.case.model import Trait as Trait
    from conformance.case.params import Param as Param
    from conformance.checks.answers import Answer as Answer
    from conformance.checks.answers import Named as Named
    from conformance.checks.answers import Split as Split
    from conformance.checks.answers import Uncertain as Uncertain
    from conformance.checks.bounded import Bounded as Bounded
    from conformance.checks.models import Accumulated as Accumulated
    from conformance.checks.models import Exact as Exact
    from conformance.checks.models import Residual as Residual
    from conformance.checks.models import Rounded as Rounded
    from conformance.checks.models import Selected as Selected
    from conformance.checks.precision import Precision as Precision
    from conformance.checks.problem import Reference as Reference
    from conformance.checks.scores import Check as Check
    from conformance.checks.scores import Scores as Scores
    from conformance.checks.terms import Terms as Terms
    from conformance.declared.op import declare as declare
    from conformance.dtypes import Array as Array
    from conformance.worker.framework import Device as Device
    from conformance.worker.framework import Variant as Variant

_HOMES = {
    "case.grid": ("Grid", "cycle", "grid", "pairs"),
    "case.model": ("Axis", "Case", "Inputs", "Op", "Settings", "Trait"),
    "case.params": ("Param",),
    "checks.models": ("Accumulated", "Exact", "Residual", "Rounded", "Selected"),
    "checks.bounded": ("Bounded",),
    "checks.precision": ("Precision",),
    "checks.terms": ("Terms",),
    "checks.answers": ("Answer", "Named", "Split", "Uncertain"),
    "checks.problem": ("Reference",),
    "checks.scores": ("Check", "Scores"),
    "declared.op": ("declare",),
    "dtypes": ("Array",),
    "worker.framework": ("Device", "Variant"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"conformance.{home}"), name)
    raise AttributeError(f"module 'conformance' has no attribute {name!r}")
