"""What a script has in place of the public API and of long helpers. This file is quoted, never imported."""

import functools
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

Named = SimpleNamespace


def Answer(outputs: Any, may_signal: Any = False, must_signal: Any = False, **working: Any) -> Any:
    return SimpleNamespace(outputs=outputs, may_signal=may_signal, must_signal=must_signal, **outputs, **working)


def Check(name: str, formula: str, limit: float = 0) -> Callable[..., Any]:
    return lambda values, where=True: SimpleNamespace(values=np.asarray(values), where=where)


def require(condition: bool, reason: str) -> None:
    if not condition:
        print("unsupported:", reason)
        sys.exit(2)


def norm(a: Any, axes: int = 2) -> Any:
    return norm(np.hypot.reduce(abs(a), -1), axes - 1) if axes else a


def ratio(error: Any, *scales: Any) -> Any:
    return np.where(error == 0, 0, functools.reduce(np.divide, scales, error))
