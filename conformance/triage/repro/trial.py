"""Running a script before it is handed over, and writing the file that it loads."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.triage.repro.evidence import Evidence
from conformance.triage.repro.numbers import save
from conformance.triage.repro.script import Script
from conformance.worker.messages import START_SECONDS


@dataclass(frozen=True)
class Ending:
    """`status` is None if the script had to be stopped."""

    status: int | None
    stdout: str
    stderr: str

    def agrees_with(self, evidence: Evidence) -> bool:
        """A script that breaks also exits 1, so for a wrong answer it must say that it found one."""
        if not evidence.failure:
            return self.status == 0
        return self.status == 1 and (evidence.failure.outcome not in ("wrong", "fallback") or "wrong: " in self.stderr)

    def __str__(self) -> str:
        if self.status is None:
            return "it did not end"
        said = (self.stderr if self.status == 1 else self.stdout).strip().splitlines()
        return f"it exits {self.status}" + (f" after {said[-1][:200]!r}" if said and self.status else "")


@dataclass(frozen=True)
class Reproducer:
    """A finished script, the `file` that it loads, and what its user must be told."""

    text: str
    file: Path | None
    notes: list[str]


def tried(write: Callable[[Evidence], Script], evidence: Evidence, python: str | None) -> Reproducer:
    """If the case was run here, the script is too. One that misses the failure gives way to one that shows it."""
    script, notes = write(evidence), list[str]()
    if evidence.attempt and not (ending := ending_of(script, python)).agrees_with(evidence):
        wider = write(replace(evidence, looks_everywhere=True)) if evidence.failure else script
        if wider.lines != script.lines and ending_of(wider, python).agrees_with(evidence):
            script = wider
        elif evidence.failure:
            notes.append(f"the script does not show the failure here: {ending}")
        else:
            notes.append(f"the script disagrees with the run, in which the case does not fail: {ending}")
    if len(script.lines) > script.most_lines:
        notes.append(f"the suite's call is too long for a script of {script.most_lines} lines")
    file = save(script.arrays, script.subject, Path()) if script.arrays else None
    if file:
        notes.append(f"the script loads its large arrays from {file}; run it in the folder that has that file")
    return Reproducer(script.text(file), file, notes)


def ending_of(script: Script, python: str | None) -> Ending:
    """Run it from the current folder, as its user will, but leave no file there."""
    with tempfile.TemporaryDirectory() as folder:
        text = script.text(save(script.arrays, script.subject, Path(folder)) if script.arrays else None)
        with subprocess.Popen(
            [python or sys.executable, "-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env={"HSA_DISABLE_COREDUMP_ON_EXCEPTION": "1", **os.environ},
            start_new_session=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
        ) as process:
            try:
                stdout, stderr = process.communicate(text, START_SECONDS + script.seconds)
            except subprocess.TimeoutExpired:
                return Ending(None, "", "")
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    return Ending(process.returncode, stdout, stderr)
