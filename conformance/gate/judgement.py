"""Judging runs against the registry."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from conformance.case.target import FRAMEWORKS
from conformance.gate.shares import enforce_shares
from conformance.registry.rules import Registry
from conformance.results.reader import Run
from conformance.results.schema import JUDGED, RED, Environment, Result, Selection
from conformance.words import counted


@dataclass(eq=False)
class Column:
    """All the results for one target on one stack. `label` is the target, told apart where stacks differ."""

    label: str
    target: str
    environment: Environment
    selection: Selection
    runs: list[Run] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    #: The selections, of the runs behind it, that may lack some cases of their tier.
    parts: list[Selection] = field(default_factory=list)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(result.verdict for result in self.results)


@dataclass
class Judgement:
    """`problems` are reasons why no verdict can be given, and `reasons` why the gate fails."""

    columns: list[Column]
    registry: Registry
    strict: bool
    problems: list[str]
    reasons: list[str]

    @property
    def status(self) -> int:
        return 3 if self.problems else 1 if self.reasons else 0

    @property
    def headline(self) -> str:
        return {0: "No new failures", 1: "The gate fails", 3: "The gate cannot judge"}[self.status]

    @property
    def known(self) -> str:
        return known_failures(result for column in self.columns for result in column.results)

    @property
    def options(self) -> list[str]:
        return [*self.registry.options, "--strict"] if self.strict else list(self.registry.options)

    def is_red(self, result: Result) -> bool:
        return result.verdict in RED or (self.strict and result.verdict == "xpass")


def known_failures(results: Iterable[Result]) -> str:
    """What gaps excuse, as in "81 known wrong answers and 23 known errors"; nothing if they excuse none."""
    wrong, errors = known_counts(results)
    parts = {"known wrong answer": wrong, "known error": errors}
    return " and ".join(counted(count, noun) for noun, count in parts.items() if count)


def known_counts(results: Iterable[Result]) -> tuple[int, int]:
    """How many silent wrong answers are excused, and how many other failures."""
    outcomes = [result.outcome for result in results if result.verdict == "xfail"]
    return outcomes.count("wrong"), len(outcomes) - outcomes.count("wrong")


def judge_runs(
    runs: Sequence[Run], registry: Registry, strict: bool = False, max_skipped: int | None = None, whole: bool = True
) -> Judgement:
    """Work out every verdict afresh. With `whole`, a shard must come with all its fellows."""
    for run in runs:
        for target, results in run.by_target.items():
            rules = registry.rules(run.header.targets[target])
            for result in results.values():
                rules.apply(result)
    columns = _columns(runs)
    past_shares = []
    for column in columns:
        rules = registry.rules(column.environment)
        # A share is one of the grids' cases, and says nothing of those that a hunt draws or a file lists.
        of_grids = column.results if column.selection.is_of_grids else []
        found = enforce_shares(of_grids, rules, column.environment, column.parts, registry.catalog)
        past_shares += [f"on {column.label}, {text}" for text in found]
    counts = sum((column.counts for column in columns), Counter[str]())

    problems = [run.incomplete for run in runs if run.incomplete]
    problems += _shard_problems(runs) if whole else []
    internal = [r for c in columns for r in c.results if _is_internal(r)]
    if internal:
        example = next(a for a in (internal[0], internal[0].retry) if a and a.outcome == "internal")
        problems.append(f"the suite itself failed on {len(internal):,}, such as {internal[0].id}: {example.message}")
    stopped = [run for run in runs if run.stopped]
    # A shard may happen to hold nothing for a target or a function. The gate over all of them asks again.
    if not stopped and (whole or all(run.header.selection.shard[1] == 1 for run in runs)):
        problems += _never_judged(columns)

    reasons = [f"{counts[verdict]:,} {verdict}" for verdict in RED if counts[verdict]] + past_shares
    if strict and counts["xpass"]:
        reasons.append(f"{counts['xpass']:,} xpass under --strict")
    if max_skipped is not None and counts["skip"] > max_skipped:
        reasons.append(f"{counts['skip']:,} skipped, past --max-skipped {max_skipped}")
    for run in stopped:
        reasons.append(f"--fail-fast left {sum(run.header.planned.values()) - len(run.results):,} cases unrun")
    return Judgement(columns, registry, strict, problems, reasons)


def _never_judged(columns: Sequence[Column]) -> Iterator[str]:
    """The targets, and the functions of `--use`, of which nothing is known. Other results do not stand in for them."""
    idle = [c.label for c in columns if c.counts.total() == c.counts["skip"] + c.counts["unjudged"]]
    if idle or not columns:
        yield f"no case was judged on {', '.join(idle) or 'any target'}"
    for column in columns:
        for op in column.environment.own:
            results = [result for result in column.results if result.op == op]
            if not any(result.outcome in JUDGED for result in results):
                reasons = Counter(result.message for result in results).most_common(1)
                why = reasons[0][0] if reasons else "none was run"
                yield f"{column.environment.own_function(op)} was judged on no case of {op} on {column.label}: {why}"


def _stack(environment: Environment) -> tuple[object, ...]:
    """What must agree between machines that share a run."""
    return (
        environment.platform,
        environment.architecture,
        environment.versions,
        environment.capabilities,
        environment.calls,
        environment.lacks,
    )


def _columns(runs: Sequence[Run]) -> list[Column]:
    """Runs on one stack share a column, unless they repeat a selection or disagree on a case that both have."""
    columns: dict[Column, dict[str, Result]] = {}
    digests: set[tuple[Column, str]] = set()
    for run in runs:
        selection = run.header.selection
        for target, results in run.by_target.items():
            environment = run.header.targets[target]
            namesakes = [column for column in columns if column.target == target]
            alike = (c for c in namesakes if c.selection.is_of_grids and _stack(c.environment) == _stack(environment))
            fits = (c for c in alike if _can_join(columns[c], results, (c, selection.digest) in digests))
            column = next(fits, None) if selection.is_of_grids else None
            column = column or Column(_label(target, run, namesakes), target, environment, selection)
            column.runs.append(run)
            held = columns.setdefault(column, {})
            held.update({name: r for name, r in results.items() if name not in held or _says_nothing(held[name])})
            digests.add((column, selection.digest))
            if selection.where or selection.narrowed or selection.shard[1] > 1 or run.incomplete or run.stopped:
                column.parts.append(selection)
    for column, held in columns.items():
        column.results = list(held.values())
    return sorted(columns, key=_place)


def _can_join(held: Mapping[str, Result], results: Mapping[str, Result], is_same_selection: bool) -> bool:
    pairs = ((held[name], results[name]) for name in held.keys() & results.keys())
    return all(not is_same_selection and (_says_nothing(a) or _says_nothing(b) or _agree(a, b)) for a, b in pairs)


def _agree(first: Result, second: Result) -> bool:
    """Where the suite itself failed, neither result can stand for the other."""
    return first.verdict == second.verdict and not (_is_internal(first) or _is_internal(second))


def _says_nothing(result: Result) -> bool:
    return result.verdict in ("skip", "unjudged") and not _is_internal(result)


def _is_internal(result: Result) -> bool:
    return "internal" in (result.outcome, result.retry and result.retry.outcome)


def _label(target: str, run: Run, namesakes: Sequence[Column]) -> str:
    """A second column for a target is named after its release or its selection, if that is short and sets it apart."""

    def selected(selection: Selection) -> str:
        return ", ".join([selection.tier, *selection.where])

    if not namesakes:
        return target
    stack = run.header.targets[target]
    release = stack.versions.get(stack.framework)
    if release and all(column.environment.versions.get(stack.framework) != release for column in namesakes):
        return f"{target} ({release})"
    mine = selected(run.header.selection)
    distinct = len(mine) <= 30 and all(selected(column.selection) != mine for column in namesakes)
    return f"{target} ({mine})" if distinct else f"{target} ({len(namesakes) + 1}: {run.path.name})"


def _place(column: Column) -> tuple[bool, bool, int, bool]:
    """GPUs before CPUs, a framework before its variants, and workarounds last."""
    stack = column.environment
    framework = (*FRAMEWORKS, stack.framework).index(stack.framework)
    return stack.uses_fixes, stack.platform == "cpu", framework, bool(stack.variants)


def _shard_problems(runs: Sequence[Run]) -> Iterator[str]:
    families: dict[tuple[object, ...], list[Run]] = {}
    for run in runs:
        header = run.header
        if header.selection.shard[1] > 1:
            key = (header.selection.digest, header.selection.shard[1], header.version, *sorted(header.targets))
            families.setdefault(key, []).append(run)
    for first, *others in families.values():
        count = first.header.selection.shard[1]
        present = Counter(run.header.selection.shard[0] for run in (first, *others))
        missing = [str(index) for index in range(1, min(count, 10**4) + 1) if index not in present]
        if missing:
            hint = " (the other shards given have other cases, targets or shard counts)" if len(families) > 1 else ""
            yield f"{first.path} is one of {count} shards, and these are missing: {', '.join(missing[:20])}{hint}"
        yield from (f"shard {index}/{count} is given {times} times" for index, times in present.items() if times > 1)
        for run in others:
            for target, environment in run.header.targets.items():
                if _stack(environment) != _stack(theirs := first.header.targets[target]):
                    yield f"{run.path} and {first.path} do not belong together: {target} is {environment}; {theirs}"
