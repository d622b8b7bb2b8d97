"""For use in your own tests. Importing this loads neither NumPy nor a framework. docs/your-code.md is the manual."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conformance.audit.block import audit as audit
    from conformance.errors import CannotJudge as CannotJudge
    from conformance.errors import UsageError as UsageError
    from conformance.testing.conforms import Conformance as Conformance
    from conformance.testing.conforms import assert_conforms as assert_conforms
    from conformance.testing.gaps import is_open as is_open
    from conformance.testing.verdicts import Verdict as Verdict
    from conformance.testing.verdicts import assert_correct as assert_correct
    from conformance.testing.verdicts import judge as judge

_HOMES = {
    **dict.fromkeys(("CannotJudge", "UsageError"), "errors"),
    **dict.fromkeys(("Verdict", "assert_correct", "judge"), "testing.verdicts"),
    **dict.fromkeys(("Conformance", "assert_conforms"), "testing.conforms"),
    "is_open": "testing.gaps",
    "audit": "audit.block",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'conformance.testing' has no attribute {name!r}")
    return getattr(importlib.import_module(f"conformance.{_HOMES[name]}"), name)
