"""The built-in suite, loaded once in the program's process."""

from __future__ import annotations

from functools import cache

from conformance.bindings.table import Bindings
from conformance.testing.named import bindings_of


@cache
def bindings() -> Bindings:
    """With every reference loaded now. Importing SciPy adds warning filters, and each time that happens a program
    repeats the warnings that it gives only once.
    """
    found = bindings_of(None)
    for op in found.catalog.ops.values():
        found.catalog.reference(op)
    return found
