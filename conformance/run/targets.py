"""Finding the targets of a run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from conformance.case.target import ALL, FRAMEWORKS, Target, parse_target
from conformance.errors import CannotJudge
from conformance.results.schema import Environment
from conformance.run.fleet import Fleet
from conformance.run.link import TargetUnavailable
from conformance.run.machine import gpu_evidence

Found = dict[Target, Environment]


def start_targets(texts: Iterable[str], fleet: Fleet) -> list[Target]:
    """Parse targets, and start a worker for each. Of two spellings of one, that which asserts a platform is kept."""
    parsed = [parse_target(text, fleet.catalog.variants) for text in texts]
    targets: dict[str, Target] = {}
    for target in [card for written in parsed for card in _cards(written, fleet)]:
        if target.platform or target.name not in targets:
            targets[target.name] = target
    for target in targets.values():
        fleet.start(target)
    return list(targets.values())


def _cards(target: Target, fleet: Fleet) -> list[Target]:
    if target.index != ALL:
        return [target]
    first = replace(target, index=0)
    fleet.start(first)
    require([first], fleet)
    fleet.dismiss(first.name)
    return [replace(target, index=index) for index in range(fleet.device_counts[first.name])]


def probe_all(targets: Sequence[Target], fleet: Fleet) -> tuple[Found, dict[Target, TargetUnavailable]]:
    """The started targets that are there, and why the others are not."""
    found, missing = {}, {}
    for target in targets:
        try:
            found[target] = fleet.probe(target)
        except TargetUnavailable as error:
            missing[target] = error
    return found, missing


def require(targets: Sequence[Target], fleet: Fleet) -> Found:
    found, missing = probe_all(targets, fleet)
    if missing:
        raise CannotJudge("\n".join(f"{target.name} is not available: {why}" for target, why in missing.items()))
    return found


def survey(fleet: Fleet) -> tuple[Found, dict[Target, TargetUnavailable]]:
    """Every installed framework on its GPU, or failing that on the CPU; and why each other try failed."""
    found: Found = {}
    missing: dict[Target, TargetUnavailable] = {}
    targets = [Target(name, "gpu") for name in FRAMEWORKS if name != "scipy"]
    while targets:
        for target in targets:
            fleet.start(target)
        there, absent = probe_all(targets, fleet)
        found.update(there)
        missing.update(absent)
        targets = [
            Target(target.framework, "cpu")
            for target, why in absent.items()
            if why.installed and target.device == "gpu" and target.framework != "cupy"
        ]
    return found, missing


def discover(fleet: Fleet) -> tuple[Found, list[str]]:
    """The targets of a run that names none, and notes on how they were chosen."""
    found, missing = survey(fleet)
    reasons = [f"{target.name} is not available: {why}" for target, why in missing.items() if why.installed]
    if not any(target.device == "gpu" for target in found) and (evidence := gpu_evidence()):
        lines = [f"this machine has a GPU ({evidence}), but no framework can use it", *reasons]
        raise CannotJudge("\n".join([*lines, "Name a CPU target, such as --target scipy:cpu, to run without it."]))
    if any(why.installed and target.device == "cpu" for target, why in missing.items()):
        raise CannotJudge("\n".join(["an installed framework does not start; name targets to go on", *reasons]))
    if not found:
        control = Target("scipy", "cpu")
        fleet.start(control)
        return require([control], fleet), [*reasons, "No framework is installed, so only the SciPy control runs."]
    on_cpu = [target.framework for target in found if target.device == "cpu"]
    return found, reasons + [f"Running on the CPU, which tests no GPU: {', '.join(on_cpu)}."] * bool(on_cpu)
