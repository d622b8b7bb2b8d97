"""Turning a worker's reply into an attempt."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import cast

import numpy as np
from msgspec.structs import replace

from conformance.checks.expectation import DEVICE, DTYPE, IN_BOUNDS, SHAPE, SIGNAL, UNCHANGED
from conformance.checks.failures import EXPLANATIONS, in_words
from conformance.checks.findings import Finding, examine, together
from conformance.checks.functions import OwnFunction
from conformance.checks.measured import TRIES, with_tries
from conformance.checks.scores import Check, Measurement
from conformance.dtypes import Array
from conformance.leniency import right_dtypes
from conformance.results.schema import Attempt, Outcome, attempt, outcome_of
from conformance.run.job import Job
from conformance.run.memory import clearly_fits
from conformance.sizes import show_size
from conformance.worker.messages import Ran, Reply


def without_values(job: Job, reply: Reply) -> Attempt | None:
    """The attempt, if the reply has no values that can be judged."""
    status, seconds, needed = reply.status, reply.seconds, job.request.memory
    needs = f"needs {show_size(needed)} of memory"
    if status == "no-room":
        return attempt("skipped", f"{needs}, and {show_size(reply.free or 0)} is free")
    if status == "out-of-memory" and clearly_fits(needed, reply.free):
        return attempt("error", f"{reply.message}\nThe case {needs} by estimate, so it should fit.", time=seconds)
    if status == "out-of-memory":
        return attempt("skipped", f"{needs} by estimate, and ran out: {reply.message[:300]}", time=seconds)
    if status == "error" and reply.refusal and job.expectation.signals.has_no_answer:
        message = f"refused input that has no right answer: {reply.message[:80]}"
        return attempt("pass", message, (SIGNAL(0).worst(),), seconds)
    if status == "error" and reply.refusal and job.expectation.may_refuse:
        return attempt(
            "unjudged", f"refused input on which a sound method may break down: {reply.message[:80]}", (), seconds
        )
    if status != "ok":
        return attempt(cast(Outcome, status), reply.message, time=seconds)
    return with_form(from_checks((), seconds), job, reply) if SHAPE in _faults_of_form(job, reply) else None


def with_form(values: Attempt, job: Job, reply: Reply) -> Attempt:
    """The verdict on the values, with whatever is wrong in the outputs' shape, dtype and device, or in the inputs."""
    faults = _faults_of_form(job, reply)
    if not faults or values.outcome not in ("pass", "unjudged", "wrong"):
        return values
    messages = [text for found in faults.values() for text in found]
    if values.outcome == "wrong":
        messages.append(values.message)
    checks = (*(check(len(found)).worst() for check, found in faults.items()), *values.checks)
    only_elsewhere = set(faults) == {DEVICE} and values.outcome != "wrong"
    return replace(
        values, outcome="fallback" if only_elsewhere else "wrong", message="; ".join(messages), checks=checks
    )


def _faults_of_form(job: Job, reply: Reply) -> dict[Check, list[str]]:
    assert isinstance(reply, Ran)
    right, shapes, dtypes, devices = job.expectation.dtypes, [], [], []
    if len(reply.outputs) != len(right):
        shapes.append(f"{len(reply.outputs)} outputs came back in place of {', '.join(right)}")
    for (name, dtype), shape, got in zip(right.items(), job.shapes, reply.outputs, strict=False):
        if tuple(got.shape) != shape:
            shapes.append(f"{name} has shape {tuple(got.shape)}, not {shape}")
        if got.dtype not in right_dtypes(dtype, reply.widens or isinstance(job.problem.reference, OwnFunction)):
            dtypes.append(f"{name} is {got.dtype}, not {dtype}")
        if got.elsewhere:
            devices.append(f"{name} is on {got.elsewhere}")
    overwritten = [f"the input {name} was overwritten" for name in reply.overwritten]
    faults = {SHAPE: shapes, DTYPE: dtypes, UNCHANGED: overwritten, IN_BOUNDS: reply.out_of_bounds, DEVICE: devices}
    return {check: found for check, found in faults.items() if found}


def judge(job: Job, reply: Reply, arrays: Sequence[Array], explains: bool = True) -> Attempt:
    """`arrays` holds each distinct set of outputs that a repeated call gave. Each check reports its worst."""
    job = in_the_dtypes_that_came(job, reply)
    if settled := without_values(job, reply):
        return settled
    assert isinstance(reply, Ran)
    width = len(job.shapes)
    # Once an input is overwritten, later calls solve another problem.
    repeats = [arrays[start : start + width] for start in range(0, width if reply.overwritten else len(arrays), width)]
    finding = together([finding_for(job, job.judged_part(outputs), explains) for outputs in repeats])
    place = f"{job.sample}, in which indices count" if job.sample else ""
    if job.sample and not finding.fails and (outside := _outside_the_sample(job, repeats)):
        finding, place = outside
    found = with_form(from_finding(finding, job, reply.seconds), job, reply)
    if job.sample:
        found.message = f"{found.message}; {place}" if found.message else str(job.sample)
    return found


def in_the_dtypes_that_came(job: Job, reply: Reply) -> Job:
    """A user's reference need not cast its outputs back as the kernel does."""
    reference = job.problem.reference
    if not (isinstance(reference, OwnFunction) and isinstance(reply, Ran)) or job.request.derivative:
        return job
    problem = reference.for_dtypes(job.problem, [output.dtype for output in reply.outputs])
    with np.errstate(all="ignore"):
        return (
            job
            if problem is job.problem
            else dataclasses.replace(job, problem=problem, expectation=job.expect(problem))
        )


def as_finally_judged(job: Job, reply: Reply) -> Job:
    """With the expectation that a reply must miss in order to fail. At first a measured bound is a rough one."""
    if not isinstance(job.problem.reference, OwnFunction):
        return job
    job = in_the_dtypes_that_came(job, reply)
    with np.errstate(all="ignore"):
        return dataclasses.replace(job, expectation=job.expect(with_tries(job.problem, TRIES[-1])))


def finding_for(job: Job, outputs: Sequence[Array], explains: bool = True) -> Finding:
    return examine(job.problem, job.expect, job.expectation, outputs, tuple(EXPLANATIONS) if explains else ())


def _outside_the_sample(job: Job, repeats: Sequence[Sequence[Array]]) -> tuple[Finding, str] | None:
    """The first block with a NaN or Inf that is wrong, and where it lies. Its finite values are taken as right."""
    assert job.sample
    of_output, names = job.gives_outputs, list(job.expectation.outputs)
    operands = dict(zip(job.problem.operands, job.arrays, strict=False))
    for outputs in (outputs for outputs in repeats if not all(np.isfinite(y).all() for y in outputs)):
        for block in job.sample.blocks():
            got = {name: block.taken(name, y, of_output) for name, y in zip(names, outputs, strict=True)}
            got = {name: y for name, y in got.items() if block.cuts(name, of_output) and not np.isfinite(y).all()}
            if not got:
                continue
            problem = job.problem.with_operands({name: block.taken(name, x, False) for name, x in operands.items()})
            with np.errstate(all="ignore"):
                expectation = job.expect(problem)
            rights = expectation.outputs
            judged = [
                np.where(np.isfinite(got[name]), y, got[name]) if name in got else y for name, y in rights.items()
            ]
            finding = examine(problem, job.expect, expectation, judged)
            if any(symptom.came in ("nan", "inf") for symptom in finding.symptoms):
                return finding, f"outside the sample, and indices count from {block.start}"
    return None


def from_finding(finding: Finding, job: Job, seconds: float) -> Attempt:
    found = from_checks(finding.checks, seconds)
    if words := in_words(finding.symptoms, finding.explanations, job.problem.precision.storage):
        found.message = f"{found.message}; {words}"
    return replace(found, symptoms=finding.symptoms, explanations=finding.explanations)


def from_checks(checks: Sequence[Measurement], seconds: float) -> Attempt:
    outcome = outcome_of(checks)
    message = "; ".join(str(check) for check in checks if check.state in ("fail", "unjudged"))
    if outcome == "unjudged":
        message = message or "no check applies to this input"
    return attempt(outcome, message, tuple(checks), seconds)
