"""What a script has in place of the public API. This file is quoted, never imported."""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

Named = SimpleNamespace


def Inputs(operands: Any, options: Any = None, constant: Any = ()) -> Any:
    return operands


def Answer(outputs: Any, **working: Any) -> Any:
    return SimpleNamespace(outputs=outputs, **outputs, **working)


def Check(name: str, formula: str, limit: float = 0) -> Callable[..., Any]:
    return lambda values, where=True: (name, np.where(where, values, 0), limit)


def require(condition: bool, reason: str) -> None:
    if not condition:
        print("unsupported:", reason)
        sys.exit(2)
