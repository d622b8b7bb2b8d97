"""Installs the frameworks that fit this machine, and runs a make target's commands in their environments.

On a GPU each framework has an environment of its own, inside VENV. With no GPU, or with --frameworks, all share VENV.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from conformance.hardware import Machine, find_machine
from tools.environments import InstallError, call, install_alone, install_together
from tools.wheels import CPU, FRAMEWORKS, NoWheel, choose, container_advice

_REPORT = ("--html", "conformance-report.html")
_ALIASES = {"tf": "tensorflow", "pytorch": "torch"}


@dataclass
class Job:
    """An environment, and the targets for it. `name` is empty for the one that all frameworks share."""

    venv: Path
    targets: list[str]
    name: str = ""
    variables: dict[str, str] = field(default_factory=dict)


@dataclass
class Setup:
    """`untested` says why, for each framework that is left out. `failed` is whether one of them should have run."""

    jobs: list[Job] = field(default_factory=list)
    untested: dict[str, str] = field(default_factory=dict)
    failed: bool = False


def set_up_apart(venv: Path, machine: Machine, targets: Sequence[str]) -> Setup:
    """With no targets, every framework that has a wheel."""
    groups: dict[str, list[str]] = {}
    for target in targets or [f"{name}:{machine.platform}" for name in FRAMEWORKS]:
        # `make witnesses` takes the ids of gaps too, which begin with their framework.
        word = re.split("[:-]", target.lower())[0]
        if (name := _ALIASES.get(word, word)) not in (*FRAMEWORKS, "scipy"):
            raise InstallError(f"{target!r} names no framework; write it like TARGET=torch:gpu")
        groups.setdefault(name, []).append(target)
    setup = Setup()
    for name, group in groups.items():
        if name == "scipy":
            setup.jobs.append(Job(venv, group, name))
            continue
        try:
            wheels = choose(name, machine)
            install_alone(venv / name, wheels)
            setup.jobs.append(Job(venv / name, group, name, wheels.variables))
        except NoWheel as error:
            setup.untested[name] = str(error)
            setup.failed |= bool(targets)
        except InstallError as error:
            python = "{}.{}".format(*sys.version_info)
            setup.untested[name] = (
                f"{error} It may have no wheel for Python {python}. {container_advice(name, machine)}"
            )
            setup.failed = True
    setup.failed |= not setup.jobs
    return setup


def _conformance(venv: Path, job: Job, *arguments: str) -> int:
    python = ["--python", job.venv / "bin/python"] if job.venv != venv else []
    targets = [f"--target={target}" for target in job.targets]
    return call([venv / "bin/conformance", *arguments, *targets, *python], job.variables)


def run(venv: Path, setup: Setup, tier: str) -> int:
    """One run for each environment, then one gate and one report over those that finished."""
    files = []
    for job in setup.jobs:
        if not job.name:
            return _conformance(venv, job, "run", "--tier", tier, *_REPORT)
        out = f"conformance-results-{job.name}.jsonl.gz"
        status = _conformance(venv, job, "run", "--tier", tier, "--out", out)
        if status == 2:
            return status
        if status in (0, 1):
            files.append(out)
        else:
            setup.untested[job.name] = "its run could not be judged; see above, and `make doctor`."
            setup.failed = True
    return call([venv / "bin/conformance", "gate", *files, *_REPORT]) if files else 3


def _in_each(setup: Setup, module: str) -> int:
    statuses = [call([job.venv / "bin/python", "-m", module, *job.targets], job.variables) for job in setup.jobs]
    return next(filter(None, statuses), 0)


def bench(setup: Setup) -> int:
    status = _in_each(setup, "bench.runs") or _in_each(setup, "bench.speed") or _in_each(setup, "bench.workarounds")
    # These need torch.
    with_torch = [job for job in setup.jobs if job.name in ("", "torch")]
    alone = Setup([Job(job.venv, []) for job in with_torch])
    for name in ("commands", "marker", "judging", "watch"):
        status = status or _in_each(alone, f"bench.{name}")
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m tools", description=__doc__)
    parser.add_argument("command", choices=("install", "doctor", "run", "bench", "witnesses"))
    parser.add_argument("--venv", type=Path, default=Path(".venv"), help="an environment that exists")
    parser.add_argument("--wheels", choices=("cuda", "rocm", "cpu"), help="default: by what the machine has")
    parser.add_argument("--tier", type=str.lower, choices=("smoke", "standard", "full"), default="smoke")
    parser.add_argument("--targets", nargs="*", default=[])
    parser.add_argument("--frameworks", nargs=argparse.REMAINDER, help="pip's arguments, in place of the choice; last")
    return parser


def main(arguments: Sequence[str], root: Path = Path("/")) -> int:
    options = _parser().parse_args(arguments)
    venv, targets = options.venv, options.targets
    machine = find_machine(options.wheels or "", root)
    if machine is None:
        raise InstallError(f"this machine has no GPU for {options.wheels}; leave WHEELS out, or use WHEELS=cpu")
    if not (venv / "bin/python").exists():
        raise InstallError(f"{venv} is not a virtual environment; `make install` makes one")
    if options.wheels != "cpu":
        print(f"This machine has {machine}. {machine.warning}".strip(), flush=True)

    # A run that names no target imports each framework once more, to look for a GPU, and insists on any that is there.
    stays_on_the_cpu = options.wheels == "cpu" or (options.command == "run" and machine.platform == "cpu")
    if not targets and options.command in ("bench", "witnesses"):
        targets = ["torch:cpu" if machine.platform == "cpu" else "torch:gpu"]
    elif not targets and stays_on_the_cpu and options.frameworks is None:
        targets = ["torch:cpu", "tensorflow:cpu", "jax:cpu"]
    if machine.platform == "cpu" or options.frameworks is not None:
        install_together(venv, CPU if options.frameworks is None else options.frameworks)
        setup = Setup([Job(venv, targets)])
    else:
        setup = set_up_apart(venv, machine, targets)

    status = 0
    if options.command == "run":
        status = run(venv, setup, options.tier)
    elif options.command == "doctor":
        status = max([_conformance(venv, job, "doctor") for job in setup.jobs], default=0, key=abs)
    elif options.command == "bench":
        status = bench(setup)
    elif options.command == "witnesses":
        status = _in_each(setup, "tests.witnesses")
    for name, why in setup.untested.items():
        print(f"Left out: {name}: {why}", file=sys.stderr)
    return 3 if setup.failed else status


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except InstallError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(3)
