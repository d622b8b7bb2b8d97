"""Installing one release of a framework, and running the witnesses on it."""

from __future__ import annotations

import gzip
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.errors import CannotJudge, UsageError
from conformance.registry.gap import Gap
from conformance.registry.rules import Registry
from conformance.registry.versions import parse_range
from conformance.registry.witnesses import cases_with_witnesses
from conformance.results.reader import Run, read_run
from conformance.results.schema import Environment
from tools.environments import ROOT
from tools.releases.table import WITNESS_RUNS, bears_on, passes_can_end

_PACKAGES = {"jax": "jax", "tensorflow": "tensorflow-cpu", "torch": "torch"}
#: The Python that a release is run on, and what it needs beside itself. The first row that matches holds.
_NEEDS = [
    ("jax", "<0.4.14", "3.9", ["jaxlib=={version}", "numpy<2", "scipy<1.12"]),
    ("jax", "<0.11", "3.11", []),
    ("jax", "", "3.13", []),
    ("tensorflow", "", "3.11", []),
    ("torch", "<2.3", "3.11", ["numpy<2"]),
    ("torch", "<2.15", "3.11", ["numpy"]),
    ("torch", "", "3.12", ["numpy"]),
]
_MAX_MEMORY = "3GB"
#: The cases to run of a gap whose witness passes. It takes more to end one that comes and goes.
_MOST_IN_SCOPE, _MOST_IF_INTERMITTENT = 30, 100


@dataclass(frozen=True)
class Release:
    framework: str
    version: str

    @classmethod
    def parse(cls, text: str) -> Release:
        match = re.fullmatch(rf"({'|'.join(_PACKAGES)})==?([0-9]+(?:\.[0-9]+){{2,3}})", text.strip().lower())
        if not match:
            raise UsageError(f"{text!r} is not a release of {', '.join(_PACKAGES)}; write it in full, like jax==0.4.38")
        return cls(match[1], match[2])

    def __str__(self) -> str:
        return f"{self.framework}=={self.version}"

    @property
    def venv(self) -> Path:
        """From the root, so that a stored run names no folder of the machine that made it."""
        return Path("build", "releases", f"{self.framework}-{self.version}")


def recorded_releases() -> list[Release]:
    files = sorted(WITNESS_RUNS.glob("*/*[0-9].jsonl.gz"))
    return [Release(file.parent.name, file.name.removesuffix(".jsonl.gz")) for file in files]


def witnesses(gaps: Sequence[Gap], framework: str) -> dict[str, list[str]]:
    """Those to run on the CPU, by the variant that their gaps name, as in `+xla`. A `skip` gap's is not to be run."""
    found: dict[str, dict[str, None]] = {}
    for gap in gaps:
        variants = tuple(gap.variant[:1])
        if gap.witness and gap.action != "skip" and bears_on(gap, Environment(framework, "cpu", "", {}, variants)):
            found.setdefault("".join(f"+{name}" for name in variants), {})[gap.witness] = None
    return {variant: list(ids) for variant, ids in found.items()}


def install(release: Release) -> None:
    rows = (row for row in _NEEDS if row[0] == release.framework and release.version in parse_range(row[1]))
    _, _, version, needs = next(rows)
    others = [requirement.format(version=release.version) for requirement in needs]
    python = ROOT / release.venv / "bin" / "python"
    if not python.exists():
        bases = [shutil.which(f"python{version}"), *Path.home().glob(f".pyenv/versions/{version}.*/bin/python")]
        commands = ([base, "-m", "venv", ROOT / release.venv] for base in bases if base)
        if all(subprocess.run(command, capture_output=True).returncode for command in commands):
            raise CannotJudge(f"{release} needs python{version}, on the PATH or from pyenv")
    wanted = f"{_PACKAGES[release.framework]}=={release.version}"
    if subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", wanted, *others]).returncode:
        raise CannotJudge(f"pip could not install {wanted}")


def record(release: Release, registry: Registry) -> None:
    """A fix may mend only part of a gap, so where a witness passes, more of its scope is run."""
    for variant, ids in witnesses(registry.gaps, release.framework).items():
        stored = WITNESS_RUNS / release.framework / f"{release.version}{variant}.jsonl.gz"
        more = in_scope_of_passes(_run(release, variant, ids, stored), registry)
        scopes = stored.with_name(f"{release.version}{variant}-scopes.jsonl.gz")
        if more:
            _run(release, variant, more, scopes)
        else:
            scopes.unlink(missing_ok=True)


def in_scope_of_passes(run: Run, registry: Registry) -> list[str]:
    """For each gap that seems not to be there, `standard` cases from all over its scope."""
    ((target, environment),) = run.header.targets.items()
    results, catalog = run.by_target[target], registry.catalog
    found: list[str] = []
    for gap in registry.gaps:
        has_passed = gap.witness in results and results[gap.witness].outcome == "pass"
        if has_passed and passes_can_end(gap) and bears_on(gap, environment):
            cases = (
                case
                for op in catalog.ops
                if gap.may_cover(op)
                for case in cases_with_witnesses(catalog, catalog.ops[op], "standard")
            )
            ids = [
                case.id for case in cases if case.id not in results and gap.covers(case.id, case.op.name, case.facts)
            ]
            most = _MOST_IF_INTERMITTENT if gap.intermittent else _MOST_IN_SCOPE
            found += ids[:: len(ids) // most + 1]
    return list(dict.fromkeys(found))


def _run(release: Release, variant: str, ids: Sequence[str], stored: Path) -> Run:
    """A red gate is expected of another release. Only a complete run replaces the one that is stored."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, stored.name)
        command = [sys.executable, "-m", "conformance", "run", f"--target={release.framework}:cpu{variant}"]
        command += [f"--python={release.venv}/bin/python", f"--where=id={','.join(ids)}", f"--out={out}"]
        subprocess.run([*command, "--jobs=1", f"--max-memory={_MAX_MEMORY}"], cwd=ROOT)
        if not out.exists() or (run := read_run(out)).incomplete:
            raise CannotJudge(f"the run on {release}{variant} did not finish")
        stored.parent.mkdir(parents=True, exist_ok=True)
        # A run compresses each second's lines apart, which for a slow one takes up to twice the room.
        stored.write_bytes(gzip.compress(gzip.decompress(out.read_bytes()), mtime=0))
    return run
