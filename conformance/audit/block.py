"""`with audit():`, for a test or a notebook."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from conformance.audit.auditor import Auditor
from conformance.audit.hooks import Hooks
from conformance.audit.journal import Journal, Reader
from conformance.audit.report import Report
from conformance.audit.settings import Settings, import_groups, install, settings_for
from conformance.errors import CannotJudge, WrongAnswer
from conformance.watch.recorder import AfterImport


@contextlib.contextmanager
def audit(
    against: str | Iterable[str] = (), poison: bool = False, save: str | os.PathLike[str] | None = None
) -> Iterator[Report]:
    """Judge the calls that the block makes, and those of the threads and processes that it starts.

    At its end it raises an `AssertionError` if a call was wrong, and `CannotJudge` where the command would exit 3.
    The arguments are the options of `conformance audit`. It gives a `Report`, which is complete after the block.
    """
    __tracebackhide__ = True
    settings = settings_for([against] if isinstance(against, str) else against, poison, save)
    report = Report(settings, lambda text: print(f"conformance: {text}", file=sys.stderr))
    with _auditing(settings, report):
        yield report
    if report.status == 1:
        raise WrongAnswer(report.in_full())
    if report.status:
        raise CannotJudge(report.summary())


@contextlib.contextmanager
def _auditing(settings: Settings, report: Report) -> Iterator[None]:
    folder, process = Path(tempfile.mkdtemp(prefix="conformance-audit-")), os.getpid()
    with contextlib.closing(Reader(folder)) as reader:
        try:
            path, auditor = install(folder, settings)["PYTHONPATH"], Auditor(settings, Journal(folder, report.add))
            with _for_children(path), _hooked(auditor):
                yield
        finally:
            if os.getpid() == process:  # A forked child leaves the block too, when it calls `sys.exit`.
                for finding in reader.new_findings():
                    report.add(finding)
                report.end(reader.counts())
                shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def _for_children(path: str) -> Iterator[None]:
    old, os.environ["PYTHONPATH"] = os.environ.get("PYTHONPATH"), path
    try:
        yield
    finally:
        if os.environ.get("PYTHONPATH") == path:
            del os.environ["PYTHONPATH"]
            os.environ.update({} if old is None else {"PYTHONPATH": old})


@contextlib.contextmanager
def _hooked(auditor: Auditor) -> Iterator[None]:
    hooks = Hooks(auditor, threading.current_thread())
    finders = [AfterImport(group, hooks.attach) for group in import_groups(auditor.settings)]
    sys.meta_path[:0] = finders
    try:
        hooks.attach()
        yield
    finally:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder not in finders]
        hooks.detach()
