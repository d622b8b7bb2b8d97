"""Loading gaps, with errors that name the file, the entry and the cure."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from glob import glob
from pathlib import Path
from typing import Any

import msgspec
from packaging.specifiers import InvalidSpecifier

from conformance.case.catalog import Catalog
from conformance.case.conditions import Condition, conditions_on_op, merge_vocabularies, parse_condition
from conformance.case.model import op_in
from conformance.case.target import PLATFORMS, check_place, parse_framework
from conformance.checks.failures import EXPLANATIONS
from conformance.errors import UsageError, unknown
from conformance.registry.gap import EVIDENCE, PRECISIONS, RANKS, SYMPTOMS, Entry, Gap
from conformance.registry.renamed import rename_checks
from conformance.registry.rules import Registry
from conformance.registry.tables import as_entry, read_tables
from conformance.registry.versions import components_of, parse_range, parse_version
from conformance.results.reader import Run
from conformance.results.schema import FAILURES, Environment
from conformance.worker.framework import Device, Framework, Spelling

CHOICES = {
    "kind": ("bug", "limit", "documented"),
    "rank": tuple(RANKS),
    "outcome": FAILURES,
    "symptom": SYMPTOMS,
    "explanation": tuple(EXPLANATIONS),
    "evidence": EVIDENCE,
    "action": ("xfail", "skip"),
}
#: The fields whose letter case is free.
_KEYWORDS = {**CHOICES, **dict.fromkeys(("platform", "variant", "not_variant", "gpu", "check", "witness"), ())}


class _Words:
    """What an entry may name: whatever the suites define, and whatever the runs at hand show of other suites."""

    def __init__(self, catalog: Catalog, runs: Sequence[Run]) -> None:
        self.catalog = catalog
        self.vocabulary = merge_vocabularies([catalog.vocabulary, *(run.header.vocabulary for run in runs)])
        #: Those of suites that are not at hand.
        self.ops_elsewhere = set(self.vocabulary["op"]) - set(catalog.ops)
        self.checks = {name for run in runs for name in run.header.checks}
        self.variants = {(variant.framework, variant.name) for variant in catalog.variants}
        stacks = [environment for run in runs for environment in run.header.targets.values()]
        self.variants |= {(stack.framework, name) for stack in stacks for name in stack.variants}
        self.frameworks = dict(catalog.frameworks)
        for stack in stacks:
            self.frameworks[stack.framework] = _as_seen(stack, self.frameworks.get(stack.framework))


def _as_seen(stack: Environment, known: Framework | None) -> Framework:
    """The framework with what a run shows of it, which is all there is if the suite that brings it is not at hand."""
    if known is None:
        script = Spelling((), "", "")
        known = Framework(stack.framework, 0, lambda *_: script, components=[*stack.versions])
        known = replace(known, capabilities=[*stack.capabilities])
    return replace(known, declared=[*known.declared, Device(stack.framework, stack.platform)])


def load_registry(
    catalog: Catalog, paths: Sequence[Path] = (), builtin: bool = True, runs: Sequence[Run] = ()
) -> Registry:
    """The suites' own gaps and those in `paths`. Drafts are refused, and so is an id that is used twice."""
    options = [word for path in paths for word in ("--registry", str(path))]
    if not builtin:
        options.append("--no-builtin-registry")
    return Registry(_accepted(read_gaps(catalog, paths, builtin, runs)), catalog, options)


def load_unscoped(catalog: Catalog, paths: Sequence[Path]) -> list[Gap]:
    """The gaps for `known_gap`, where a test stands in for the scope. Of their conditions only `op` is kept."""
    variants = {(variant.framework, variant.name) for variant in catalog.variants}

    def unscoped(table: dict[str, Any], source: str) -> Gap:
        fields = msgspec.structs.asdict(_entry(table, variants, catalog.frameworks))
        return Gap(**fields, conditions=conditions_on_op(fields["where"]), exceptions=(), source=source)

    return _accepted([gap for file in _files(catalog, paths, True) for gap in _read_file(file, unscoped)])


def _accepted(gaps: list[Gap]) -> list[Gap]:
    seen: dict[str, Gap] = {}
    for gap in gaps:
        if gap.draft and not gap.reason.strip():
            raise UsageError(f"{gap.source}, gap {gap.id!r}: this is a draft. Fill in `reason` to accept it.")
        if seen.setdefault(gap.id, gap) is not gap:
            raise UsageError(f"{gap.source}, gap {gap.id!r}: {seen[gap.id].source} has this id too; rename one")
    return gaps


def read_gaps(
    catalog: Catalog, paths: Sequence[Path] = (), builtin: bool = True, runs: Sequence[Run] = ()
) -> list[Gap]:
    scoped = partial(_gap, words=_Words(catalog, runs))
    return [gap for file in _files(catalog, paths, builtin) for gap in _read_file(file, scoped)]


def _files(catalog: Catalog, paths: Sequence[Path], builtin: bool) -> Iterable[Path]:
    folders = [suite.folder / "cases" / "gaps" for suite in catalog.suites[0 if builtin else 1 :]]
    files = [file for folder in folders for file in _files_under(folder)]
    for path in paths:
        found = _files_under(path) if path.is_dir() else [path]
        if not found:
            raise UsageError(f"{path}: the registry folder has no .toml file")
        files += found
    return {file.resolve(): file for file in files}.values()


def _files_under(folder: Path) -> list[Path]:
    """Those of subfolders and linked folders too, but not those of hidden folders, such as `.git` and `.venv`."""
    patterns = ("**/*.toml", "**/.*.toml")
    return sorted(folder / name for pattern in patterns for name in glob(pattern, root_dir=folder, recursive=True))


def _read_file(path: Path, make: Callable[[dict[str, Any], str], Gap]) -> Iterable[Gap]:
    for number, table in enumerate(read_tables(path), 1):
        try:
            yield make(table, str(path))
        except UsageError as error:
            name = repr(table["id"]) if "id" in table else f"number {number}"
            raise UsageError(f"{path}, gap {name}: {error}") from None


def _entry(table: dict[str, Any], known_variants: set[tuple[str, str]], frameworks: Mapping[str, Framework]) -> Entry:
    entry = as_entry(table, Entry, _KEYWORDS)
    if "gpu" in entry.platform:
        others = [name for name in entry.platform if name != "gpu"]
        entry.platform = [*others, *(name for name in PLATFORMS if name != "cpu")]
    entry.framework = parse_framework(entry.framework.strip(), frameworks)
    for name in entry.platform:
        check_place(name, frameworks[entry.framework], "platform")
    for name in entry.evidence if isinstance(entry.evidence, dict) else ():
        check_place(name, frameworks[entry.framework], "platform in `evidence`")
        if name == "gpu":
            raise unknown("platform in `evidence`", name, PLATFORMS)
    variants = [name for framework, name in known_variants if framework == entry.framework]
    for name in (*entry.variant, *entry.not_variant):
        if name not in variants:
            raise unknown(f"variant of {entry.framework}", name, variants)
    capabilities = {name for framework in frameworks.values() for name in framework.capabilities}
    for name in entry.capabilities.keys() - capabilities:
        raise unknown("capability", name, capabilities)
    if entry.versions or entry.fixed_in:
        _validate_versions(entry, {*components_of(frameworks), *entry.platform} - {"cpu"})
    _validate_symptom(entry)
    return entry


def _gap(table: dict[str, Any], source: str, words: _Words) -> Gap:
    entry = _entry(table, words.variants, words.frameworks)
    if not entry.where:
        raise UsageError(
            'give at least one condition in `where`, such as "op=lstsq". A gap with none serves only `known_gap` and '
            "`is_open`; keep it in a file of its own"
        )
    if "wrong" in entry.outcome and not (entry.check or entry.message or entry.symptom or entry.explanation):
        raise UsageError(
            "give the `symptom`, the `explanation` or each `check` that fails, so that no other wrong answer is excused"
        )
    rename_checks(entry, words.catalog)
    is_builtin = Path(source).is_relative_to(words.catalog.suites[0].cases)
    for name in entry.check:
        # Asking the catalog imports every reference, so the built-in entries are left to `gaps lint`.
        if name not in words.checks and not is_builtin and name not in words.catalog.check_names:
            raise unknown("check", name, {*words.checks, *words.catalog.check_names})
    hidden = tuple(words.catalog.hidden) if is_builtin else ()
    if op_in(entry.witness) in hidden:
        entry.witness = ""
    if entry.witness and op_in(entry.witness) not in words.ops_elsewhere:
        entry.witness = words.catalog.case(entry.witness).id
    conditions = tuple(parse_condition(text, words.vocabulary) for text in entry.where)
    if hidden:
        conditions += (Condition("op", "!=", hidden),)
    exceptions = tuple(tuple(parse_condition(text, words.vocabulary) for text in texts) for texts in entry.unless)
    return Gap(**msgspec.structs.asdict(entry), conditions=conditions, exceptions=exceptions, source=source)


def _validate_versions(entry: Entry, components: set[str]) -> None:
    for name in {*entry.versions, *entry.fixed_in}.difference(components):
        raise unknown("component", name, components)
    for name, text in entry.fixed_in.items():
        if parse_version(text) is None:
            raise UsageError(f'fixed_in.{name} is {text!r}; write the first fixed version, like "2.10.0"')
    for name, text in entry.versions.items():
        try:
            parse_range(text)
        except InvalidSpecifier:
            raise UsageError(f'versions.{name} is {text!r}; write a range, like ">=2.9,<2.11"') from None


def _validate_symptom(entry: Entry) -> None:
    if not entry.id.strip():
        raise UsageError("a gap needs an id")
    if any(not text.strip() for text in entry.message):
        raise UsageError("an empty `message` would match every failure; quote part of the real one")
    if entry.action == "skip":
        if not entry.reason.strip():
            raise UsageError('action = "skip" needs a `reason`: what the case would hang or damage')
    elif not entry.outcome:
        raise UsageError(f"give the `outcome` that is expected: {', '.join(FAILURES)}")
    if not all(entry.unless):
        raise UsageError('an empty list in `unless` would leave out every case; write it like [["op=lu", "n<8"]]')
    _validate_bound("within", entry.within, 1, "how many times its limit a check may be, such as 10")
    _validate_bound("off_by", entry.off_by, 0, "the largest error relative to the answer, such as 0.01")
    if entry.off_by is not None and not entry.symptom:
        raise UsageError('`off_by` is the size of a `symptom`; give one, such as "number for number"')
    if (entry.symptom or entry.explanation) and "wrong" not in entry.outcome:
        raise UsageError('a `symptom` or an `explanation` describes a wrong answer; add outcome = "wrong"')
    if entry.share is not None and not 0 < entry.share < 1:
        raise UsageError(f"`share` is {entry.share:g}; give the most of the scope that may fail, such as 0.5 for half")
    if "error" in entry.outcome and not entry.message:
        raise UsageError("give a `message`, part of the error's text, so that other errors are not excused")


def _validate_bound(field: str, bound: float | dict[str, float] | None, least: float, meaning: str) -> None:
    for precision, most in (bound if isinstance(bound, dict) else {"single": bound}).items():
        if precision not in PRECISIONS.values():
            raise unknown(f"precision in `{field}`", precision, PRECISIONS.values())
        if most is not None and not most > least:
            raise UsageError(f"`{field}` is {most:g}; give {meaning}")
