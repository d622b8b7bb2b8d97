"""`conformance gaps`: asking the registry, checking it, and adding to it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from conformance.cli import options as o
from conformance.cli.judging import judge_files
from conformance.errors import CannotJudge, UsageError, unknown
from conformance.files import check_outputs, replace_file, storable
from conformance.words import counted

if TYPE_CHECKING:
    from conformance.registry.gap import Gap
    from conformance.registry.rules import Registry

app = Typer(rich_markup_mode=None, help="List, query, lint and draft known gaps. Alone, it lists them.")

Ops = Annotated[
    list[str] | None, Option("--op", metavar="NAME[,NAME...]", help="Only gaps on any of these ops. Repeatable.")
]


@app.callback(invoke_without_command=True)
def _alone(context: Context) -> None:
    if context.invoked_subcommand is None:
        list_gaps()


def _read(registries: list[Path] | None, no_builtin: bool, suites: list[Path] | None) -> Registry:
    """With any drafts, and any entries that share an id."""
    from conformance.case.catalog import Catalog
    from conformance.registry.load import read_gaps
    from conformance.registry.rules import Registry

    catalog = Catalog(suites or ())
    return Registry(read_gaps(catalog, registries or (), not no_builtin), catalog)


def _on_ops(registry: Registry, texts: list[str] | None) -> list[Gap]:
    if not texts or not any(texts):
        return list(registry.gaps)
    ops = [registry.catalog.op(name).name for name in " ".join(texts).replace(",", " ").split() or texts]
    return [gap for gap in registry.gaps if any(map(gap.may_cover, ops))]


@app.command("list")
def list_gaps(
    framework: Annotated[str | None, Option(metavar="NAME")] = None,
    platform: Annotated[str | None, Option(metavar="cuda|rocm|cpu|...")] = None,
    ops: Ops = None,
    kind: Annotated[str | None, Option(metavar="bug|limit|documented")] = None,
    evidence: Annotated[str | None, Option(metavar="observed|inspected|...")] = None,
    outcome: Annotated[str | None, Option(metavar="wrong|error|...")] = None,
    fixed: Annotated[bool | None, Option("--fixed/--open", help="Only gaps with a shipped fix, or without.")] = None,
    as_json: o.Json = False,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
    suites: o.Suites = None,
) -> None:
    """List the gaps that meet every filter."""
    from conformance.case.target import parse_framework
    from conformance.cli.gap_output import fields, print_gaps, print_json
    from conformance.registry.causes import causes_by_gap
    from conformance.registry.load import CHOICES

    registry = _read(registries, no_builtin, suites)
    known = registry.catalog.frameworks
    gaps = [gap for gap in _on_ops(registry, ops) if fixed in (None, bool(gap.fixed_in))]
    gaps = [gap for gap in gaps if not framework or gap.framework == parse_framework(framework, known)]
    choices = {**CHOICES, "platform": [name for one in known.values() for name in one.platforms] + _platforms(registry)}
    for name, word in {"platform": platform, "kind": kind, "evidence": evidence, "outcome": outcome}.items():
        if word and word.lower() not in choices[name]:
            raise unknown(name, word, choices[name])
        gaps = [gap for gap in gaps if not word or _has(gap, name, word.lower())]
    if as_json:
        causes = causes_by_gap(registry)
        print_json([fields(gap, cause=causes[gap.id]) for gap in gaps])
        return
    print_gaps(gaps)
    print(counted(len(gaps), "gap"))


def _platforms(registry: Registry) -> list[str]:
    return [name for gap in registry.gaps for name in gap.platform]


def _has(gap: Gap, name: str, word: str) -> bool:
    value = gap.evidence_on() if name == "evidence" else getattr(gap, name)
    return word in value or (name == "platform" and not value) if isinstance(value, list) else word == value


@app.command()
def show(
    gap_id: Annotated[str, Argument(metavar="ID")],
    as_json: o.Json = False,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
    suites: o.Suites = None,
) -> None:
    """Print one entry whole, its cause, how to reproduce it and work around it, and the releases that were tried."""
    from conformance.cli.gap_output import fields, print_json, release_comments, to_paste, to_paste_comments
    from conformance.registry.causes import cause_comments, causes_by_gap
    from conformance.registry.write import entry_text

    registry = _read(registries, no_builtin, suites)
    gaps = {gap.id: gap for gap in registry.gaps}
    if gap_id not in gaps:
        raise unknown("gap", gap_id, gaps)
    gap, cause = gaps[gap_id], causes_by_gap(registry)[gap_id]
    texts = to_paste(gap, registry)
    if as_json:
        print_json({**fields(gap, cause=cause), **texts})
    else:
        parts = entry_text(gap), cause_comments(cause), to_paste_comments(texts), release_comments(gap)
        print(*filter(None, parts), sep="\n", end="")


@app.command("for")
def for_stack(
    stack: Annotated[list[str], Argument(metavar="PART...", help="torch=2.9 rocm=6.4 [gpu=MI300X] [magma=false]")],
    upgrade: Annotated[list[str] | None, Option(metavar="PART", help="What would change, as in torch=2.11.")] = None,
    ops: Ops = None,
    as_json: o.Json = False,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
    suites: o.Suites = None,
    cases: Annotated[
        Path | None, Option(metavar="FILE", help="Only gaps that these calls would meet. `watch` writes the file.")
    ] = None,
) -> None:
    """Say what will bite on a stack that you need not have, and what an upgrade ends and brings."""
    from conformance.case.listed import read_cases
    from conformance.cli.gap_output import print_met, print_sections
    from conformance.registry.outlook import sections_between, sections_for
    from conformance.registry.stacks import parse_stack

    registry = _read(registries, no_builtin, suites)
    gaps, known = _on_ops(registry, ops), registry.catalog.frameworks
    described, notes = parse_stack(stack, (), known, _platforms(registry))
    stacks = {"stack": described}
    if upgrade:
        stacks["upgraded"], more = parse_stack(stack, upgrade, known, _platforms(registry))
        notes += [note for note in more if note not in notes]
    sections = sections_between(gaps, described, stacks["upgraded"]) if upgrade else sections_for(gaps, described)
    if cases:
        print_met(read_cases(cases, registry.catalog), sections, stacks, notes, as_json)
    else:
        print_sections(sections, stacks, notes, as_json)


@app.command()
def lint(
    files: Annotated[list[Path] | None, Argument(metavar="[RESULTS]...", help="Runs to hold scopes against.")] = None,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
    suites: o.Suites = None,
) -> None:
    """Find duplicate ids, stray witnesses, and scopes that are empty or far too wide. Exits 1 if there are any."""
    from conformance.triage import lint as linter

    registry = _read(registries, no_builtin, suites)
    columns = judge_files(files, suites, None, True).columns if files else []
    faults = list(linter.lint(registry.gaps, registry.catalog, columns))
    print("\n".join([*faults, f"{counted(len(registry.gaps), 'gap')}, {counted(len(faults), 'fault')}"]))
    raise Exit(bool(faults))


@app.command()
def propose(
    files: o.ResultFiles,
    out: Annotated[Path | None, Option(metavar="TOML", help="Write a new file. Default: print.")] = None,
    reason: Annotated[str, Option(metavar="TEXT", help="Accept every draft, for this reason.")] = "",
    shrink: Annotated[
        bool, Option("--shrink", help="Run the targets again, to find where each failure begins.")
    ] = False,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
    suites: o.Suites = None,
) -> None:
    """Draft the narrowest entries for a run's new failures. The gate refuses a draft until it has a reason."""
    from conformance.registry.write import entry_text
    from conformance.triage import propose as proposer
    from conformance.triage.shrink import at_boundaries

    if out and out.exists():
        raise UsageError(f"{out} exists already; name a new file, and give the old one as --registry")
    check_outputs([out])
    judgement = judge_files(files, suites, registries, no_builtin)
    entries = proposer.propose(judgement, storable(reason.strip()), at_boundaries if shrink else None)
    if entries or not judgement.problems:
        text = "\n".join(map(entry_text, entries)) or "# No new failures.\n"
        if out:
            replace_file(out, text.encode())
        print(f"{counted(len(entries), 'entry', 'entries')} in {out}\n" if out else text, end="")
    if judgement.problems:
        raise CannotJudge(f"there may be more to draft: {'; '.join(judgement.problems)}")
