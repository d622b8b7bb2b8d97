"""Copied as `sitecustomize`, so every Python under `watch` or `audit` runs it first. Even an old one must parse it."""

import os
import sys

folder = os.path.dirname(os.path.abspath(__file__))
try:
    if sys.version_info >= (3, 9):  # noqa: UP036
        is_audited = os.path.exists(os.path.join(folder, "_conformance_audit.py"))
        __import__("_conformance_audit" if is_audited else "_conformance_watch").start(folder)
finally:
    sys.path[:] = [entry for entry in sys.path if entry != folder]

# The one that this file hides. If there is none, `site` takes the ImportError as it would have.
this = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
