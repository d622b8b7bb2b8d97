"""The commands that look for failures and explain them: `hunt`, `shrink` and `repro`."""

from __future__ import annotations

import contextlib
import sys
import time
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from conformance.cli import options as o
from conformance.errors import CannotJudge, UsageError

CaseId = Annotated[str, Argument(metavar="CASE_ID")]
OneTarget = Annotated[str, Option(metavar="T", help="FRAMEWORK:DEVICE[:INDEX][+VARIANT]..., as in torch:gpu.")]


def hunt(
    targets: o.Targets = None,
    minutes: Annotated[float, Option(metavar="M", help="How long to take, shrinking included.")] = 1,
    where: o.Where = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed draws the same cases.")] = 0,
    count: Annotated[int | None, Option(metavar="N", min=1, help="Stop after this many cases.")] = None,
    out: o.Out = Path("conformance-hunt.jsonl"),
    uses: o.Uses = None,
    python: o.Python = None,
    suites: o.Suites = None,
    timeout: o.Timeout = None,
    max_memory: o.MaxMemory = "2GB",
    jobs: o.Jobs = None,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
) -> None:
    """Run cases from outside the grids, and print the smallest id of each new failure. Exits 1 if there is one."""
    started = time.monotonic()
    from rich.console import Console

    from conformance.case.catalog import Catalog
    from conformance.cli.progress import HuntDisplay
    from conformance.files import check_outputs, reserved
    from conformance.registry.load import load_registry
    from conformance.reports.summary import say
    from conformance.run.parallel import default_jobs
    from conformance.run.plan import RunOptions
    from conformance.run.pool import WorkerPool
    from conformance.run.targets import find_targets, start_targets
    from conformance.sizes import parse_size
    from conformance.triage.hunt import Hunt

    if not 0 < minutes <= 1e5:
        raise UsageError(f"--minutes takes a number above 0 and up to 100000, not {minutes:g}")
    memory = parse_size(max_memory) if max_memory else None
    wanted = RunOptions(
        targets or (), where=where or (), suites=suites or (), python=python, timeout=timeout, max_memory=memory
    )
    catalog = Catalog(wanted.suites, deferred=True, uses=uses or ())
    check_outputs([], registries or (), out)
    with reserved(out), WorkerPool(catalog, python, jobs or default_jobs()) as pool:
        opened = start_targets(wanted.targets, pool)
        catalog.load_ops()
        registry = load_registry(catalog, registries or (), not no_builtin)
        found, notes = find_targets(opened, pool)
        hunting, display = Hunt(wanted, pool, found, registry, out, seed), HuntDisplay(found, notes)
        try:
            with contextlib.closing(hunting.run(started, 60 * minutes, count)) as batches:
                for batch in batches:
                    display.advance(batch)
        finally:
            if hunting.results:
                say(Console(), "\n".join([f"Results: {out}", *hunting.lines()]))
    judgement = hunting.judgement()
    if judgement.problems:
        raise CannotJudge("; ".join([*judgement.problems, *(result.message for result in hunting.invalid[:1])]))
    raise Exit(judgement.status)


def shrink(
    case_id: CaseId,
    target: OneTarget,
    seconds: Annotated[float | None, Option(metavar="S", min=1, help="Default: 25, or 300 if oversized.")] = None,
    uses: o.Uses = None,
    python: o.Python = None,
    suites: o.Suites = None,
    timeout: o.Timeout = None,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
) -> None:
    """Find the smallest case that fails in the same way, and print its id last. Exits 3 if the case does not fail."""
    from rich.console import Console

    from conformance.case.catalog import Catalog
    from conformance.registry.load import load_registry
    from conformance.reports.summary import say
    from conformance.run.plan import RunOptions
    from conformance.run.session import open_targets
    from conformance.triage.shrink import Shrinker

    started, catalog = time.monotonic(), Catalog(suites or (), uses=uses or ())
    case, registry = catalog.case(case_id), load_registry(catalog, registries or (), not no_builtin)
    with open_targets(catalog, [target], python, RunOptions(timeout=timeout).timeout) as session:
        opened, stack = next(iter(session.found.items()))
        left = seconds or max((300 if case.long_axis else 25) - (time.monotonic() - started), 10)
        shrinker = Shrinker(session, opened.name, registry.rules(stack), left)
        shrunk, first = shrinker.shrink(case), shrinker.attempt(case)
    subject = f"{call} on {opened.name}" if (call := stack.calls.get(case.op.name)) else opened.name
    if shrunk is None:
        assert first
        state = "passes" if first.outcome == "pass" else f"is {first.outcome} ({first.message})"
        raise CannotJudge(f"{case.id} {state} {'with' if call else 'on'} {subject}, so there is nothing to shrink")
    notes = list(shrunk.notes)
    if not shrunk.finished:
        notes.append("the time ran out; --seconds allows more")
    found = f"{subject}: {shrunk.attempt.outcome}" if call else shrunk.attempt.outcome
    say(Console(), "\n".join([f"{found}: {shrunk.attempt.message}", *(f"  {note}" for note in notes), shrunk.case.id]))


def repro(
    case_id: CaseId,
    target: OneTarget,
    issue: Annotated[bool, Option("--issue", help="Print Markdown for the framework's tracker.")] = False,
    offline: Annotated[bool, Option("--offline", help="Do not run the case, even if the target is here.")] = False,
    outcome: Annotated[
        str | None, Option("--outcome", metavar="O", help="What a run saw: wrong, error, crash, timeout or fallback.")
    ] = None,
    checks: Annotated[
        list[str] | None, Option("--check", metavar="NAME", help="A check that failed in that run. Repeatable.")
    ] = None,
    message: Annotated[str, Option(metavar="TEXT", help="The error that it saw.")] = "",
    uses: o.Uses = None,
    python: o.Python = None,
    suites: o.Suites = None,
    timeout: o.Timeout = None,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
) -> None:
    """Print a script that shows one case with only the framework, NumPy and SciPy.

    The script exits 1 while the case fails, 0 when it does not, and 2 if it cannot run. If the target is here, the
    case is run first, so that the script looks where it fails, and then the script is. Large arrays go into a new
    .npz file in the current folder.
    """
    from conformance.case.catalog import Catalog
    from conformance.registry.load import load_registry
    from conformance.run.plan import RunOptions
    from conformance.triage.repro.evidence import gather
    from conformance.triage.repro.issue import issue_text
    from conformance.triage.repro.reported import Reported
    from conformance.triage.repro.script import script
    from conformance.triage.repro.trial import tried

    catalog = Catalog(suites or (), uses=uses or ())
    case, parsed = catalog.case(case_id), catalog.target(target)
    reported = Reported.parse(outcome, checks or (), message, catalog.check_names)
    registry = load_registry(catalog, registries or (), not no_builtin)
    evidence = gather(registry, case, parsed, python, not offline, reported, RunOptions(timeout=timeout).timeout)
    if evidence.attempt and not evidence.failure:
        print(f"conformance: the case does not fail on this machine's {parsed.name}", file=sys.stderr)
    made = tried(partial(script, catalog, case, parsed), evidence, python)
    for note in made.notes:
        print(f"conformance: {note}", file=sys.stderr)
    function = use.function if (use := catalog.uses.get(case.op.name)) else ""
    print(issue_text(case, parsed, evidence, made, function) if issue else made.text, end="")
