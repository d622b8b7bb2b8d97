"""The oracle's whole answer for some outputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from conformance.checks.coverage import Coverage
from conformance.checks.expectation import Expectation, concluded
from conformance.checks.explanations import Expect, Failure, explanations_of
from conformance.checks.failures import EXPLANATIONS, Symptom, merged
from conformance.checks.measured import TRIES, Measured, with_tries
from conformance.checks.problem import Problem
from conformance.checks.scores import Measurement
from conformance.checks.symptoms import symptoms_of
from conformance.dtypes import Array


@dataclass(frozen=True)
class Finding:
    """Each check's worst, and how much was judged. A failure adds what it looks like, and what would explain it."""

    measurements: Sequence[Measurement]
    coverage: Sequence[Coverage] = ()
    has_elements: bool = True
    symptoms: tuple[Symptom, ...] = ()
    explanations: tuple[str, ...] = ()

    @property
    def checks(self) -> list[Measurement]:
        """The measurements, and then any part of which too little was judged."""
        return concluded(self.measurements, self.coverage, self.has_elements)

    @property
    def fails(self) -> bool:
        return any(check.state == "fail" for check in self.measurements)


def together(findings: Sequence[Finding]) -> Finding:
    """For parts of one result, or repeats of one call. An explanation must hold for each that fails."""
    worst: dict[tuple[str, int], Measurement] = {}
    coverage: dict[str, Coverage] = {}
    for finding in findings:
        for key, check in _numbered(finding.measurements):
            worst[key] = _worse(worst[key], check) if key in worst else check
        for part in finding.coverage:
            coverage[part.output] = coverage[part.output] + part if part.output in coverage else part
    failed = [finding for finding in findings if finding.fails]
    return Finding(
        list(worst.values()),
        list(coverage.values()),
        any(finding.has_elements for finding in findings),
        merged(symptom for finding in failed for symptom in finding.symptoms),
        tuple(name for name in EXPLANATIONS if failed and all(name in one.explanations for one in failed)),
    )


def _numbered(checks: Iterable[Measurement]) -> Iterator[tuple[tuple[str, int], Measurement]]:
    """A check that measures several outputs comes once for each."""
    seen: Counter[str] = Counter()
    for check in checks:
        seen[check.name] += 1
        yield (check.name, seen[check.name]), check


def _worse(first: Measurement, second: Measurement) -> Measurement:
    worse = max(first, second, key=lambda check: (check.state == "fail", check.state == "pass", check.excess))
    if first.state == second.state == "fail":
        return replace(worse, first=min(first.first, second.first), failing=first.failing + second.failing)
    return worse


def examine(
    problem: Problem,
    expect: Expect,
    expectation: Expectation,
    outputs: Sequence[Array],
    among: Sequence[str] = tuple(EXPLANATIONS),
) -> Finding:
    """`expectation` is what `expect` gives for the problem. Only the explanations `among` these are tried."""
    return examine_fully(problem, expect, expectation, outputs, among)[0]


def examine_fully(
    problem: Problem, expect: Expect, expectation: Expectation, outputs: Sequence[Array], among: Sequence[str]
) -> tuple[Finding, Expectation]:
    """With the expectation that had the last word. A measured bound gets more tries before a result fails."""
    scores, coverage = expectation.examine(outputs)
    is_measured = isinstance(problem.reference.model, Measured)
    for tries in TRIES[1:] if is_measured else ():
        failing = max(int(one.failing.sum()) for one in scores)
        size = max(y.size for y in outputs)
        is_beyond_saving = tries > TRIES[1] and failing > max(8, min(100, size // 2), size // 20)
        if not failing or is_beyond_saving:
            break
        expectation = expect(with_tries(problem, tries))
        scores, coverage = expectation.examine(outputs)
    finding = Finding([expectation.worst(one) for one in scores], coverage, any(y.size for y in outputs))
    if not finding.fails:
        return finding, expectation
    problem = with_tries(problem, TRIES[1]) if is_measured else problem
    explanations = explanations_of(Failure(problem, expect, expectation, outputs, scores), among)
    symptoms = symptoms_of(expectation, outputs, scores)
    return Finding(finding.measurements, coverage, True, symptoms, explanations), expectation
