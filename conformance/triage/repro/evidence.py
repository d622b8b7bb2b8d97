"""What is known of a case's failure: from running it here, from a run elsewhere, or else from the registry."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from conformance.case.model import Case
from conformance.case.target import Target
from conformance.checks.expectation import DEVICE
from conformance.dtypes import Array
from conformance.errors import CannotJudge, UsageError, explain
from conformance.registry.gap import OF_FORM, Gap
from conformance.registry.rules import Registry
from conformance.results.schema import FAILURES, Attempt, Environment
from conformance.run.job import Job, jobs_for
from conformance.run.memory import too_large
from conformance.run.replies import as_finally_judged
from conformance.run.session import SECONDS_TO_COMPILE, Session, open_targets
from conformance.triage.causes import at_worst_argument
from conformance.triage.propose import steady_part
from conformance.triage.repro.reported import Reported
from conformance.worker.api import Unsupported

#: A script's rounded limits may pass what is less than this many times the oracle's.
_CLOSE = 1.05


@dataclass
class Evidence:
    """`job` is the one that shows the failure. `attempt`, `outputs` and `environment` are those of a run."""

    job: Job
    gap: Gap | None = None
    attempt: Attempt | None = None
    outputs: Sequence[Array] = field(default=())
    environment: Environment | None = None
    #: The case that made the job, if that is not the one asked for.
    case: Case | None = None
    #: What a run elsewhere saw.
    reported: Reported | None = None
    #: Set once a script that looks only where the case failed has missed the failure.
    looks_everywhere: bool = False
    #: Jobs for the gradients in other operands, if it is not known which of them is wrong.
    further: Sequence[Job] = ()

    @classmethod
    def of_any(cls, jobs: Sequence[Job], gap: Gap | None) -> Evidence:
        """With no failure to look at. A tiled gradient takes a job for each set of operands that are tiled alike."""
        by_operands: dict[tuple[int, ...], Job] = {}
        for job in jobs:
            by_operands.setdefault(tuple(job.request.wrt), job)
        first, *further = by_operands.values()
        return cls(first, gap, further=further)

    def with_jobs(self, change: Callable[[Job], Job]) -> Evidence:
        return replace(self, job=change(self.job), further=[change(job) for job in self.further])

    @property
    def failure(self) -> Attempt | None:
        return self.attempt if self.attempt and self.attempt.outcome in FAILURES else None

    @property
    def is_close(self) -> bool:
        """Whether the run only just failed."""
        return bool(self.failure and 1 <= self.failure.excess < _CLOSE)

    @property
    def symptom(self) -> Reported | None:
        return Reported.of(self.failure) if self.failure else self.reported

    @property
    def outcomes(self) -> Sequence[str]:
        if self.symptom:
            return [self.symptom.outcome]
        return (self.gap.outcome or ["timeout"]) if self.gap else []

    @property
    def may_be_unsupported(self) -> bool:
        """Whether nothing says that the target takes the case at all."""
        return not (self.attempt or self.outcomes)

    @property
    def makes_every_check(self) -> bool:
        """A script for a framework's known failure shows that alone. A user's function must pass as it would a run."""
        return self.looks_everywhere or not self.outcomes or bool(self.job.request.use)

    @property
    def is_about_values(self) -> bool:
        return self.makes_every_check or not {"wrong", "fallback"}.isdisjoint(self.outcomes)

    @property
    def checks(self) -> Sequence[str]:
        """Those that a script is to make. With none, it makes all."""
        if self.makes_every_check:
            return []
        failed = self.symptom.checks if self.symptom else self.gap.check if self.gap else []
        return failed or ([DEVICE.name] if list(self.outcomes) == ["fallback"] else [])

    def asks(self, check: str) -> bool:
        if not self.is_about_values:
            return False
        if self.checks:
            return check in self.checks
        if self.gap and self.gap.is_of_values and not self.makes_every_check and "fallback" not in self.outcomes:
            return bool(self.symptom) or check not in OF_FORM
        return True

    @property
    def messages(self) -> list[str]:
        """Parts of the error's text, any of which identifies it."""
        known = self.gap.message if self.gap else []
        if not (self.symptom and self.symptom.message):
            return known
        text = self.symptom.message
        return [part for part in known if part in text][:1] or [steady_part(text) or text.split("\n")[0][:80]]


def known_gap(case: Case, target: Target, gaps: Sequence[Gap]) -> Gap | None:
    """A gap that covers the case on any stack that this target could be; the case's own, if it is a witness."""
    platforms = [target.platform] if target.platform else target.known.platforms_of(target.device)
    stacks = [Environment(target.framework, name, "", {}, tuple(target.variant_names)) for name in platforms]
    found = [g for stack in stacks for g in gaps if g.is_about(stack) and g.covers(case.id, case.op.name, case.facts)]
    return min(found, key=lambda gap: (gap.witness != case.id, gap.action == "skip"), default=None)


def gather(
    registry: Registry,
    case: Case,
    target: Target,
    python: str | None = None,
    run: bool = True,
    reported: Reported | None = None,
    timeout: float | None = None,
) -> Evidence:
    """A failure that is seen here counts before one that is `reported`. A case that is known to hang is not run."""
    catalog = registry.catalog
    if reason := too_large(case):
        raise UsageError(f"{case.id} is too large: {reason}")
    try:
        jobs = jobs_for(case, catalog.reference(case.op), timeout)
    except Unsupported as error:
        raise UsageError(f"no target runs {case.id}: {error}") from None
    except Exception as error:
        raise UsageError(explain(error, catalog.homes[case.op.name][1])) from error
    use = catalog.uses.get(case.op.name)
    gaps = [gap for gap in registry.gaps if gap.function == (use.function if use else "")]
    gap = known_gap(case, target, gaps)
    may_run, found = run and not (gap and gap.action == "skip"), None
    if may_run or use:
        name = target.name.replace(f":{target.device}", f":{target.platform or target.device}")
        with contextlib.suppress(CannotJudge), open_targets(catalog, [name], python, timeout) as session:
            if reason := session.declined(case, jobs[0]):
                raise UsageError(f"--use {use} cannot be given {case.id}: {reason}")
            found = observed(session, jobs, case, gaps) if may_run else Evidence.of_any(jobs, gap)
            found = _at_one_argument(session, found, case, gaps) or found
    if use and not found:
        raise UsageError(f"a script for --use needs {target.name} here, to see what the function takes")
    found = found or Evidence.of_any(jobs, gap)
    if reported and not found.failure:
        alike = [gap for gap in gaps if _could_describe(gap, reported)]
        found = replace(found, reported=reported, gap=known_gap(case, target, alike))
    if timeout is None and target.waits_for_a_compiler:
        found = found.with_jobs(lambda job: job.allowing(SECONDS_TO_COMPILE))
    return found


def _could_describe(gap: Gap, symptom: Reported) -> bool:
    if symptom.outcome not in gap.outcome or (symptom.message and not gap.quotes(symptom.message)):
        return False
    return not gap.check or set(symptom.checks) <= set(gap.check)


def _at_one_argument(session: Session, found: Evidence, case: Case, gaps: Sequence[Gap]) -> Evidence | None:
    """The failure of an elementwise op on its worst argument alone, which spares a script the whole sweep."""
    if found.failure and (fills := at_worst_argument(found.failure)):
        with contextlib.suppress(UsageError):
            one = case.but(**fills)
            evidence = observed(session, jobs_for(one, found.job.problem.reference, session.timeout), one, gaps)
            return replace(evidence, case=one) if evidence.failure else None
    return None


def observed(session: Session, jobs: Sequence[Job], case: Case, gaps: Sequence[Gap]) -> Evidence:
    """Run the jobs on the session's one target, up to the first that fails."""
    target, environment = next(iter(session.found.items()))
    for job in jobs:
        sent = session.sent_once([job], target.name)
        attempt, outputs, job = sent.finish(), sent.outputs, as_finally_judged(job, sent.reply)
        if attempt.outcome == "unsupported":
            raise UsageError(f"{target.name} does not run {case.id}: {attempt.message}")
        if attempt.outcome in FAILURES:
            own = [gap for gap in gaps if gap.is_about(environment) and gap.describes(attempt, case.dtype)]
            gap = known_gap(case, target, own)
            return Evidence(job, gap, attempt, _worst_outputs(job, outputs), environment)
    passed = Evidence.of_any([job] if len(jobs) == 1 else jobs, known_gap(case, target, gaps))
    return replace(passed, attempt=attempt, environment=environment)


def _worst_outputs(job: Job, outputs: Sequence[Array]) -> Sequence[Array]:
    """A repeated or mapped call gives several sets. None will do if it has other shapes than the right ones."""
    count = len(job.shapes)
    sets = [outputs[start : start + count] for start in range(0, len(outputs), count)]
    fitting = [one for one in sets if [y.shape for y in one] == job.shapes]
    if len(fitting) < 2:
        return fitting[0] if fitting else ()
    return max(fitting, key=lambda one: max(check.excess for check in job.expectation.measure(one)))
