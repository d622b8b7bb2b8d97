"""Running drawn cases for a while, and shrinking what fails that the registry does not know."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from conformance.case.conditions import admit_op, parse_condition
from conformance.case.model import Case
from conformance.case.selection import signature
from conformance.case.uses import require_called
from conformance.gate.judgement import Judgement, judge_runs, known_failures
from conformance.registry.rules import Registry
from conformance.results.reader import Run
from conformance.results.schema import HUNT, RED, Result
from conformance.results.writer import ResultsWriter
from conformance.run.parallel import Chunk, GivenUp, in_parallel
from conformance.run.plan import RunOptions, make_header
from conformance.run.pool import WHOLE_DEVICE, WorkerPool
from conformance.run.runner import settle
from conformance.run.session import Session
from conformance.run.targets import Found
from conformance.triage.causes import Cause, causes, likely_cause
from conformance.triage.draws import draws
from conformance.triage.shrink import Shrinker, Shrunk
from conformance.words import counted

_CHUNK = 8
_USUAL_MEMORY = 1 << 31
#: Each new cause sets this much time aside for shrinking, up to this part of the whole.
_SECONDS_TO_SHRINK, _MOST_FOR_SHRINKING = 20, 0.3


@dataclass
class Finding:
    cause: Cause
    shrunk: Shrunk | None = None

    @property
    def case_id(self) -> str:
        return self.shrunk.case.id if self.shrunk else self.cause.smallest.id


@dataclass
class Hunt:
    """What it has found is there to read even if it is stopped. `invalid` are draws that an op's own code refused."""

    options: RunOptions
    pool: WorkerPool
    found: Found
    registry: Registry
    out: Path
    seed: int
    results: list[Result] = field(default_factory=list)
    invalid: list[Result] = field(default_factory=list)
    given_up: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        catalog = self.pool.catalog
        self.session = Session(catalog, self.pool, self.options.timeout, self.options.max_memory, self.found)
        self.header = make_header(self.options, catalog, [], self.found, {target.name: 0 for target in self.found})
        self.header.selection.tier, self.header.selection.digest = HUNT, f"seed {self.seed}"
        self.rules = {name: self.registry.rules(stack) for name, stack in self.header.targets.items()}
        self._causes: set[tuple[object, ...]] = set()

    def judgement(self, strict: bool = False) -> Judgement:
        return judge_runs(
            [Run(self.out, self.header, self.results, "\n".join(self.given_up.values()))], self.registry, strict
        )

    def run(self, started: float, seconds: float, most: int | None = None) -> Generator[list[Result], None, None]:
        """Yields results as they come. It ends `seconds` after the time `started`, or after `most` cases."""
        chunks = self._chunks(itertools.islice(self._drawn(), most), started + seconds, seconds)
        first = list(itertools.islice(chunks, 1))  # Conditions that nothing meets must leave an old file alone.
        writer = ResultsWriter(self.out, self.header)
        try:
            with contextlib.closing(in_parallel(self.session, self.pool, itertools.chain(first, chunks))) as stream:
                for batch in stream:
                    writer.add(kept := self._kept(batch))
                    yield kept
        finally:
            writer.close(complete=not self.given_up)
            self.findings = [Finding(cause) for column in self.judgement().columns for cause in causes(column, _is_new)]
        for at, finding in enumerate(self.findings):
            left, example = started + seconds - time.monotonic(), finding.cause.smallest
            if left > 0 and example.target not in self.given_up:
                share = min(left / (len(self.findings) - at), _SECONDS_TO_SHRINK * 1.5)
                shrinker = Shrinker(self.session, example.target, self.rules[example.target], share)
                finding.shrunk = shrinker.shrink(self.pool.catalog.case(example.id))

    def _drawn(self) -> Iterator[Case]:
        catalog, seen = self.pool.catalog, set()
        where = [parse_condition(text, catalog.vocabulary) for text in self.header.selection.where]
        ops = [op for op in catalog.ops.values() if admit_op(where, op.name) and any(t.runs(op) for t in self.found)]
        ops = [op for op in ops if all(one.accepts(op.group) for one in where if one.key == "group")]
        require_called(catalog.uses, [op.name for op in ops])
        repeats = 0
        for_compilers = any(target.compiles for target in self.found)
        for case in draws(catalog, ops, where, self.seed, for_compilers, self._memory_for_large_cases()):
            repeats = repeats + 1 if case.id in seen else 0
            if repeats > 1000:
                return
            if not repeats:
                seen.add(case.id)
                yield case

    def _memory_for_large_cases(self) -> int:
        """A CPU takes as long over one as over a thousand others, so it gets them only if the limit is raised."""
        memory = self.options.max_memory or WHOLE_DEVICE
        is_slow = memory <= _USUAL_MEMORY and any(target.device == "cpu" for target in self.found)
        has_mode = any(variant.is_mode for target in self.found for variant in target.variants)
        return 0 if is_slow or has_mode else memory

    def _chunks(self, cases: Iterator[Case], end: float, seconds: float) -> Iterator[Chunk]:
        """Cases that a gap says not to run are left out. The first chunk runs however late it is."""
        while batch := sorted(itertools.islice(cases, _CHUNK), key=signature):
            work = {
                target.name: [
                    c
                    for c in batch
                    if target.runs(c.op) and not self.rules[target.name].forbidding(c.id, c.op.name, c.facts)
                ]
                for target in self.found
            }
            yield {name: mine for name, mine in work.items() if mine}
            reserved = min(_SECONDS_TO_SHRINK * len(self._causes), _MOST_FOR_SHRINKING * seconds)
            if time.monotonic() > end - reserved or len(self.given_up) == len(self.found):
                return

    def _kept(self, batch: Sequence[Result] | GivenUp) -> list[Result]:
        if isinstance(batch, GivenUp):
            self.given_up[batch.target] = f"{batch.target} was given up: {batch.reason}"
            return []
        self.invalid += [result for result in batch if result.outcome == "internal"]
        kept = [result for result in batch if result.outcome != "internal"]
        for result in kept:
            settle(result, self.rules[result.target])
        self._causes |= {(result.target, likely_cause(result)) for result in kept if _is_new(result)}
        self.results += kept
        return kept

    def lines(self) -> Iterator[str]:
        """One id for each cause. Causes that shrink to the same case are one."""
        for name in self.header.targets:
            results = [result for result in self.results if result.target == name]
            counts = Counter[str](result.verdict for result in results)
            judged = counts.total() - counts["skip"] - counts["unjudged"]
            new = sum(counts[verdict] for verdict in RED)
            failures = f"{counted(new, 'new failure')}, and {known_failures(results) or 'no known ones'}"
            yield f"{name}: {counted(counts.total(), 'case')}, {judged:,} judged; {failures}"
        if self.invalid:
            example = self.invalid[0]
            yield f"Draws that could not be judged: {len(self.invalid):,}, such as {example.id}: {example.message}"
        groups: dict[tuple[str, str], list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault((finding.cause.column.target, finding.case_id), []).append(finding)
        for (_, case_id), (finding, *others) in groups.items():
            count = sum(len(one.cause.results) for one in (finding, *others))
            yield f"\n{finding.cause.smallest.subject}: {count:,} new, {finding.cause.summary}"
            yield from (f"  {note}" for note in (finding.shrunk.notes if finding.shrunk else ["not shrunk"]))
            yield case_id


def _is_new(result: Result) -> bool:
    return result.verdict in RED
