"""What a run is to do: its cases, and its header."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from importlib import metadata
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from conformance import __version__
from conformance.case.catalog import Catalog
from conformance.case.conditions import names_ids, parse_condition
from conformance.case.listed import read_cases
from conformance.case.model import Case
from conformance.case.selection import digest, shard
from conformance.case.subsets import cases_for
from conformance.case.target import Target
from conformance.case.uses import require_called
from conformance.errors import CannotJudge, UsageError
from conformance.files import storable
from conformance.inputs.exhaustive import every_float32
from conformance.registry.rules import Rules
from conformance.registry.witnesses import select_with_witnesses, without_foreign_witnesses
from conformance.results.commit import own_commit
from conformance.results.reader import read_run
from conformance.results.schema import EXHAUSTIVE, SCHEMA, Header, Result, Selection
from conformance.run.targets import Found


@dataclass(frozen=True)
class RunOptions:
    """What a user asks of a run."""

    targets: Sequence[str] = ()
    tier: str = "standard"
    where: Sequence[str] = ()
    suites: Sequence[Path] = ()
    python: str | None = None
    shard: tuple[int, int] = (1, 1)
    timeout: float | None = None
    max_memory: int | None = None
    cases: Path | None = None
    #: The ops that get every float32 number, in place of a tier.
    exhaustive: Sequence[str] = ()
    #: The verdicts that end the run.
    stops_at: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.timeout is not None and not 0 < self.timeout <= 1e6:
            raise UsageError(f"--timeout takes seconds above 0 and up to 1000000, not {self.timeout:g}")
        if self.cases and self.exhaustive:
            raise UsageError("--cases and --exhaustive each take the place of a tier; give one of them")

    @property
    def source(self) -> str:
        """What the cases come from, if not from the tier."""
        return EXHAUSTIVE + ", ".join(self.exhaustive) if self.exhaustive else str(self.cases or "")


def selected_cases(options: RunOptions, catalog: Catalog) -> list[Case]:
    """The cases of all shards together."""
    where = conditions_of(options, catalog)
    listed = [one.case for one in read_cases(options.cases, catalog)] if options.cases else None
    if options.exhaustive:
        listed = [case for op in dict.fromkeys(map(catalog.op, options.exhaustive)) for case in every_float32(op)]
    if listed == []:
        raise CannotJudge(f"{options.cases} lists no case")
    for_compilers = any(catalog.target(text).compiles for text in options.targets)
    if not (selected := select_with_witnesses(catalog, options.tier, where, listed, for_compilers)):
        raise CannotJudge(f"no case of {options.source or f'the {options.tier} tier'} meets {' and '.join(where)}")
    require_called(catalog.uses, {case.op.name for case in selected})
    return selected


def work_of(
    options: RunOptions, catalog: Catalog, target: Target, selected: Sequence[Case], rules: Rules
) -> list[Case]:
    """The target's cases in this shard. Those that are named one by one are never thinned."""
    if options.source or names_ids(options.where):
        mine = [case for case in selected if target.runs(case.op)]
    else:
        # Each witness is a compilation of its own, and a first look should not grow with other frameworks' gaps.
        if options.tier == "smoke" and target.waits_for_a_compiler:
            selected = without_foreign_witnesses(catalog, selected, target.framework)
        mine = cases_for(target, selected, options.tier, {gap.witness for gap in rules.open if gap.variant})
    return shard(mine, *options.shard)


def conditions_of(options: RunOptions, catalog: Catalog) -> list[str]:
    """With `--use`, only its ops run, unless a condition names others."""
    keys = {parse_condition(text, catalog.vocabulary).key for text in options.where}
    if catalog.uses and keys.isdisjoint(("op", "id", "group")):
        return [*options.where, f"op={','.join(catalog.uses)}"]
    return list(options.where)


def make_header(
    options: RunOptions, catalog: Catalog, selected: Sequence[Case], found: Found, planned: Mapping[str, int]
) -> Header:
    suites = [storable(str(folder)) for folder in options.suites]
    return Header(
        schema=SCHEMA,
        version=__version__,
        commit=own_commit(),
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        selection=Selection(
            options.tier,
            conditions_of(options, catalog),
            digest(selected),
            options.shard,
            suites,
            options.python and storable(options.python),
            options.max_memory,
            uses=list(map(str, catalog.uses.values())),
            cases=storable(options.source),
        ),
        targets={target.name: environment for target, environment in found.items()},
        planned=dict(planned),
        oracle={"numpy": np.__version__, "scipy": metadata.version("scipy")},
        vocabulary=catalog.vocabulary,
        checks=catalog.check_names,
    )


def resumable(path: Path, header: Header) -> tuple[Header, list[Result]]:
    """The header and results of an earlier try at this very run, or `header` and none if there was no such try.

    Cases that the suite failed to judge are left to run again, as are skipped ones: there may be memory for them now.
    """
    if not path.is_file():
        return header, []
    earlier = read_run(path)
    old = earlier.header
    if old.selection.narrowed:
        raise UsageError(f"cannot resume {path}: it holds only what `{old.selection.narrowed}` selected")
    changes = {
        "--python": (_python(old.selection), _python(header.selection)),
        "--suite": (_suites(old.selection), _suites(header.selection)),
        "the cases selected": (old.selection.digest, header.selection.digest),
        "the shard": (old.selection.shard, header.selection.shard),
        "--max-memory": (old.selection.max_memory, header.selection.max_memory),
        "the targets": (sorted(old.targets), sorted(header.targets)),
        "gpu-conformance's version": (old.version, header.version),
        "NumPy or SciPy": (old.oracle, header.oracle),
        **{
            f"the {field} of {name}": (getattr(old.targets[name], field), getattr(now, field))
            for name, now in header.targets.items()
            if name in old.targets
            for field in now.__struct_fields__
        },
    }
    for what, (before, after) in changes.items():
        if before != after:
            advice = "Restore it, or leave out --resume to start again."
            raise UsageError(f"cannot resume {path}: {what} changed from {before} to {after}. {advice}")
    kept = [result for result in earlier.results if result.outcome not in ("internal", "skipped")]
    return replace(old, schema=SCHEMA, planned=header.planned), kept


def _python(selection: Selection) -> str:
    """Links are not followed, since those of two virtual environments lead to one file."""
    python = selection.python or "none"
    return os.path.abspath(python) if os.sep in python else python


def _suites(selection: Selection) -> list[str]:
    return sorted({os.path.realpath(folder) for folder in selection.suites})
