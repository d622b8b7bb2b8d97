"""`conformance check`: your own operands."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from conformance.cli import options as o
from conformance.errors import CannotJudge


def check(
    op: Annotated[str, Argument(metavar="OP", help="An op, or a framework's function such as torch.linalg.svd.")],
    files: Annotated[list[Path], Argument(metavar="FILE...", help="The operands: .npy, .npz, .pt or .safetensors.")],
    targets: o.Targets = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A parameter, or a dtype to round to. Repeatable.")
    ] = None,
    repro: Annotated[Path | None, Option(metavar="SCRIPT", help="Write a script for the first failure here.")] = None,
    uses: o.Uses = None,
    python: o.Python = None,
    suites: o.Suites = None,
    timeout: o.Timeout = None,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
) -> None:
    """Run an op on your own operands and judge the result. Exits 1 if any target fails, and 3 if one is not judged."""
    from rich.console import Console

    from conformance.bindings.table import Bindings
    from conformance.case.catalog import Catalog
    from conformance.case.uses import require_called
    from conformance.files import check_outputs, replace_file
    from conformance.registry.load import load_registry
    from conformance.reports.summary import say
    from conformance.run.plan import RunOptions
    from conformance.run.session import open_targets
    from conformance.triage.given import OwnOperands
    from conformance.triage.repro.script import script
    from conformance.triage.repro.trial import tried

    catalog, console = Catalog(suites or (), uses=uses or ()), Console()
    check_outputs([repro], [*files, *(registries or ())])
    own = OwnOperands.read(
        catalog, Bindings(catalog).op_named(op), files, settings or (), RunOptions(timeout=timeout).timeout, python
    )
    require_called(catalog.uses, [own.settings.op.name])
    registry = load_registry(catalog, registries or (), not no_builtin)
    with open_targets(catalog, targets or (), python) as session:
        found = {target: own.run(session, target) for target in session.found}
    for target, evidence in found.items():
        say(console, "\n".join(own.lines(evidence, target, registry)))
    failed = [target for target, evidence in found.items() if evidence.failure]
    passed = [target for target, evidence in found.items() if evidence.attempt and evidence.attempt.outcome == "pass"]
    for target in [*failed, *passed][:1] if repro else ():
        assert repro
        made = tried(partial(script, catalog, own.settings, target, given=own.script_lines), found[target], python)
        replace_file(repro, made.text.encode())
        say(console, "\n  ".join([f"Script for {target.name}: {repro}", *made.notes]))
    if failed:
        raise Exit(1)
    if len(passed) < len(found) and (targets or not passed):
        raise CannotJudge(f"nothing was judged on {', '.join(one.name for one in found if one not in passed)}")
