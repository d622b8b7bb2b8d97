"""What `assert_conforms` says of a kernel that fails: the smallest such input, what it needs, and what explains it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from conformance.case.model import Case
from conformance.checks.expectation import UNCHANGED
from conformance.checks.failures import in_words
from conformance.checks.findings import examine_fully
from conformance.checks.worst import worst_element
from conformance.declared.axes import Axes
from conformance.dtypes import Array
from conformance.errors import WrongAnswer
from conformance.results.schema import FAILURES
from conformance.run.job import Job
from conformance.run.replies import in_the_dtypes_that_came
from conformance.testing.local import LocalSession, Trial
from conformance.triage.shrink import Shrinker

_SECONDS_TO_SHRINK = 20


def failure(session: LocalSession, kernel: str, axes: Axes, case: Case, trial: Trial) -> WrongAnswer:
    """`trial` is the one in which the case failed."""
    case, trial, needs = _smallest(session, case, trial)
    attempt = trial.attempt
    explanations = _lasting(session, case, attempt.explanations)
    what = f"the gradient of {kernel}" if case.wrapping.derivative else kernel
    verb = "is wrong" if attempt.outcome in ("wrong", "fallback") else "fails"
    where = ", ".join(filter(None, [axes.in_words(case.shape), case.dtype]))
    lines = [f"{what} {verb} for {where} on {session.backend.place}:", *_findings(trial, case, explanations)]
    message = "\n  ".join([*lines, *needs, f"the input is {case.id}"])
    found = WrongAnswer(message, "", attempt.failed_checks, attempt.symptoms, explanations)
    found.__cause__ = trial.error
    return found


def _smallest(session: LocalSession, case: Case, trial: Trial) -> tuple[Case, Trial, list[str]]:
    shrunk = None if session.is_broken else Shrinker(session, "", None, _SECONDS_TO_SHRINK).shrink(case)
    if session.is_broken:
        return case, trial, ["it left the device unusable, so it was not shrunk; a run's workers survive that"]
    if shrunk and (again := session.trial(session.prepare(shrunk.case), explains=True)).attempt.outcome in FAILURES:
        return shrunk.case, again, shrunk.notes if shrunk.finished else ["a smaller input may fail too"]
    return case, trial, ["it did not fail when it was tried again, so it depends on earlier calls or on timing"]


def _lasting(session: LocalSession, case: Case, explanations: Sequence[str]) -> list[str]:
    """Those that hold on longer axes too. Where any fault only just shows, coarser rounding would explain it."""
    lasting = list(explanations)
    for at, length in enumerate(case.shape):
        longer = case.op.fitted((*case.shape[:at], 2 * length, *case.shape[at + 1 :]))
        if lasting and longer != case.shape and not session.is_broken:
            other = session.trial(session.prepare(case.but(shape=longer)), explains=True).attempt
            lasting = [name for name in lasting if name in other.explanations or not other.symptoms]
    return lasting


def _findings(trial: Trial, case: Case, explanations: Sequence[str]) -> Iterator[str]:
    attempt = trial.attempt
    looks = in_words(attempt.symptoms, attempt.explanations, case.dtype)
    yield from attempt.message.splitlines() if trial.error else attempt.message.removesuffix(f"; {looks}").split("; ")
    if trial.job and trial.reply and attempt.symptoms:
        if worst := _worst(in_the_dtypes_that_came(trial.job, trial.reply), trial.outputs):
            yield f"the gradient of {worst}" if case.wrapping.derivative else worst
        yield in_words(attempt.symptoms, explanations, case.dtype)
    if UNCHANGED.name in attempt.failed_checks:
        yield 'if that is meant, list it in `writes`, where "grad" stands for an incoming gradient'
    elif trial.error and "not have been used in the graph" in attempt.message:
        yield "if an operand is to have no gradient, list it in `constant`"
    elif trial.error:
        yield "to decline an input, raise NotImplementedError"


def _worst(job: Job, arrays: Sequence[Array]) -> str:
    """What came and what is right, in the first set of outputs that has a wrong element."""
    for start in range(0, len(arrays), len(job.shapes)):
        outputs = arrays[start : start + len(job.shapes)]
        expectation = examine_fully(job.problem, job.expect, job.expectation, outputs, among=())[1]
        if worst := worst_element(expectation, outputs):
            return worst
    return ""
