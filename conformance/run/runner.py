"""A whole run, from options to a results file."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from conformance.case.model import Case
from conformance.case.target import Target
from conformance.files import storable
from conformance.registry.rules import Registry, Rules
from conformance.results.reader import Run
from conformance.results.schema import RED, Header, Result, attempt
from conformance.results.writer import ResultsWriter
from conformance.run.order import chunked, likely_to_fail
from conformance.run.parallel import GivenUp, in_parallel
from conformance.run.plan import RunOptions, make_header, resumable, selected_cases, work_of
from conformance.run.pool import WorkerPool
from conformance.run.session import Session, result_of
from conformance.run.targets import find_targets

#: A run of a few cases is over before a second worker would pay for its start.
_CASES_PER_SPARE = 32
#: Fewer cases compile in less time than a full cache takes to unpack.
_CASES_FOR_THE_CACHE = 32


class Observer(Protocol):
    def begin(self, header: Header, notes: Sequence[str]) -> None: ...
    def advance(self, results: Sequence[Result]) -> None: ...
    def note(self, text: str) -> None: ...


def held_back(case: Case, target: str, rules: Rules) -> Result | None:
    """The result of a case that the registry says must not be run."""
    gap = rules.forbidding(case.id, case.op.name, case.facts)
    return result_of(case, target, attempt("skipped", f"not run, because of {gap.id}: {gap.reason}")) if gap else None


def settle(result: Result, rules: Rules) -> None:
    """Make a new result ready to store: give it its verdict, and messages that are UTF-8."""
    for tried in filter(None, (result, result.retry)):
        tried.message = storable(tried.message)
    result.call = rules.environment.calls.get(result.op, "")
    rules.apply(result)


def run(
    options: RunOptions,
    pool: WorkerPool,
    targets: Sequence[Target],
    registry: Registry,
    out: Path,
    resume: bool,
    observer: Observer,
) -> Run:
    """Nothing is written until the started `targets` have answered, so a run that cannot start leaves `out` alone."""
    started, catalog = time.monotonic(), pool.catalog
    selected = selected_cases(options, catalog)
    spares = len(selected) // options.shard[1] // _CASES_PER_SPARE
    for target in targets:
        pool.start_spares(target, min(pool.cores // len(targets) - 1, spares))
    catalog.check_names  # noqa: B018 (the references load while the workers import their frameworks)
    found, notes = find_targets(targets, pool)

    rules = {target.name: registry.rules(environment) for target, environment in found.items()}
    work = {target.name: work_of(options, catalog, target, selected, rules[target.name]) for target in found}
    header = make_header(options, catalog, selected, found, {name: len(mine) for name, mine in work.items()})
    header, results = resumable(out, header) if resume else (header, [])
    done = {(result.target, result.id) for result in results}
    for name, mine in work.items():
        left = {case: held_back(case, name, rules[name]) for case in mine if (name, case.id) not in done}
        work[name] = [case for case, result in left.items() if result is None]
        results += filter(None, left.values())
    for result in results:
        rules[result.target].apply(result)

    writer = ResultsWriter(out, header, results)
    session = Session(catalog, pool, options.timeout, options.max_memory)
    caches = {name: pool.targets[name].cache for name, mine in work.items() if len(mine) >= _CASES_FOR_THE_CACHE}
    abandoned: dict[str, str] = {}
    is_stopped = any(result.verdict in options.stops_at for result in results)
    try:
        observer.begin(header, notes)
        observer.advance(results)
        for cache in filter(None, caches.values()):
            observer.note(cache.restore())
        chunks = [] if is_stopped else chunked(work, pool.cores, likely_to_fail(work, registry))
        with contextlib.closing(in_parallel(session, pool, chunks)) as stream:
            for batch in stream:
                if isinstance(batch, GivenUp):
                    abandoned.setdefault(batch.target, f"{batch.target} was given up: {batch.reason}")
                    continue
                for result in batch:
                    settle(result, rules[result.target])
                results += batch
                writer.add(batch)
                observer.advance(batch)
                if is_stopped := any(result.verdict in options.stops_at for result in batch):
                    break
    finally:
        is_whole = len(results) == sum(header.planned.values())
        writer.close(complete=is_whole)
    # A compiler that was cut off may have left half a file.
    cut_off = {result.target for result in results if result.outcome == "timeout" and result.verdict in RED}
    for name, kept in caches.items():
        if kept and is_whole and name not in cut_off:
            observer.note(kept.save())
    seconds = time.monotonic() - started
    return Run(out, header, results, "\n".join(abandoned.values()), seconds, stopped=is_stopped and not is_whole)
