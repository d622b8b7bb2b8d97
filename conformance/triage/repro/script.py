"""The script of `conformance repro`. It exits 1 while the bug is there, 0 when it is not, and 2 if it cannot run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.case.catalog import Catalog
from conformance.case.model import Case, Settings
from conformance.case.target import Target
from conformance.checks.expectation import IN_BOUNDS, UNCHANGED
from conformance.dtypes import Array
from conformance.errors import UsageError
from conformance.run.job import Job
from conformance.run.modes import as_judged, with_other_values
from conformance.triage.repro.allowances import HELPERS
from conformance.triage.repro.evidence import Evidence
from conformance.triage.repro.inputs import input_lines
from conformance.triage.repro.layout import laid_out
from conformance.triage.repro.memory import poison_lines
from conformance.triage.repro.numbers import FILE, SAVED, Numbers
from conformance.triage.repro.outputs import output_lines
from conformance.triage.repro.running import OWN, Running
from conformance.triage.repro.status import UNMET, guarded
from conformance.triage.repro.text import indented, names_in
from conformance.worker.api import Unsupported

#: For each job that a script checks.
_MOST_LINES = 60
#: A failure that comes and goes is tried this often.
_TRIES = 20
#: What gives the lines that make the operands, if they are a user's.
Given = Callable[[Numbers], Sequence[str]]


@dataclass(frozen=True)
class Script:
    """It loads its `arrays`, if it has any, from a file named after its `subject`. Its calls may take `seconds`."""

    lines: Sequence[str]
    arrays: Mapping[str, Array]
    subject: str
    seconds: float
    most_lines: int

    def text(self, file: Path | None = None) -> str:
        assert file or not self.arrays
        return "".join(f"{line}\n" for line in self.lines).replace(FILE, repr(str(file)))


def script(catalog: Catalog, case: Settings, target: Target, evidence: Evidence, given: Given | None = None) -> Script:
    """More and more of its numbers go into a file, until it is short enough."""
    if target.uses_fixes:
        raise UsageError("a script shows the framework's own behaviour; leave out +fixes")
    subject = case.id if isinstance(case, Case) else case.op.name
    most_lines = _MOST_LINES * (1 + len(evidence.further))
    try:
        if not target.runs(case.op):
            raise Unsupported("the variant is for other ops")
        evidence = evidence.with_jobs(lambda job: _through_use(catalog, as_judged(job, target)))
        for numbers in (Numbers(200), Numbers(36), Numbers(4, may_draw=False)):
            numbers.exact = evidence.is_close
            body = _body(catalog, case, target, evidence, given, numbers)
            statements = [*_head(subject, target, evidence, body), *body]
            lines = laid_out(statements, most_lines, may_join=not numbers.may_draw)
            if len(lines) <= most_lines:
                break
    except Unsupported as reason:
        raise UsageError(f"{target.name} does not run {subject}: {reason}") from None
    seconds = sum(job.request.timeout for job in (evidence.job, *evidence.further))
    return Script(lines, numbers.stored, subject, seconds * _count_of_tries(evidence), most_lines)


def _through_use(catalog: Catalog, job: Job) -> Job:
    """The job, with the user's function in place of the op's call if there is one."""
    if not (use := catalog.uses.get(job.request.op)):
        return job
    request = replace(job.request, use=use.function, keywords=use.keywords(job.request))
    return replace(job, request=request, earlier=[_through_use(catalog, one) for one in job.earlier])


def _head(subject: str, target: Target, evidence: Evidence, body: Sequence[str]) -> list[str]:
    through = f" through {use}" if (use := evidence.job.request.use) else ""
    modules = sorted(names_in(body) & {"faulthandler", "os", "re", "sys"})
    return [f"# {subject}{through} on {target.name}. Exits 1 while the bug is there.", f"import {', '.join(modules)}"]


def _body(
    catalog: Catalog, case: Settings, target: Target, evidence: Evidence, given: Given | None, numbers: Numbers
) -> list[str]:
    job = evidence.job
    running = _running(catalog, target, evidence)
    before, definitions = _before(catalog, job, target, running, numbers)
    if given:
        inputs = given(numbers)
    else:
        assert isinstance(case, Case)
        inputs = input_lines(evidence.case or case, job, numbers)
    poison = poison_lines(evidence, target.spelling)
    work = [*running.settings, *poison, *running.helpers, *before, *inputs, *running.uploads, *definitions]
    work += _tries(running, target, evidence, numbers)
    for further in evidence.further:
        work += _further(catalog, target, replace(evidence, job=further), running, numbers)
    work = [HELPERS[name] for name in sorted(names_in(work).intersection(HELPERS))] + work

    own = list(target.spelling.setup)
    if numbers.stored:
        own.append(f"{SAVED} = np.load({FILE})")
    setup = _setup(own, running.imports, work)
    if job.request.use:
        module, _, function = job.request.use.partition(":")
        setup += ["sys.path.insert(0, '.')", f"from {module} import {function.partition('.')[0]} as {OWN}"]
    return guarded(setup, work, target, evidence)


def _running(catalog: Catalog, target: Target, evidence: Evidence) -> Running:
    unmet = UNMET if evidence.may_be_unsupported else ""
    return Running(catalog, evidence.job, target, evidence.asks(UNCHANGED.name), unmet, evidence.asks(IN_BOUNDS.name))


def _further(catalog: Catalog, target: Target, evidence: Evidence, first: Running, numbers: Numbers) -> list[str]:
    """The lines that check the gradients in other operands, after those of the `first` job have passed."""
    job, running = evidence.job, _running(catalog, target, evidence)
    lines = ["del result  # Now the gradients in other operands.", *input_lines(job.case, job, numbers)]
    lines += [*running.uploads, *(one for one in running.definitions if one not in first.definitions)]
    return lines + _tries(running, target, evidence, numbers)


def _before(
    catalog: Catalog, job: Job, target: Target, running: Running, numbers: Numbers
) -> tuple[list[str], list[str]]:
    """The lines that make a mode's other values and earlier calls, and the definitions that the call still needs."""
    lines, defined = list[str](), list[str]()
    for earlier in job.earlier:
        first = Running(catalog, earlier, target, False, running.unmet)
        lines += ["# An earlier call.", *(helper for helper in first.helpers if helper not in running.helpers)]
        lines += _others(catalog, earlier, target, numbers)
        lines += [*input_lines(earlier.case, earlier, numbers), *_not_yet_defined(first, defined)]
        lines += target.execution.printed_once(first.statements)
        defined = first.definitions
    return [*lines, *_others(catalog, job, target, numbers)], _not_yet_defined(running, defined)


def _not_yet_defined(running: Running, defined: Sequence[str]) -> list[str]:
    return [] if running.definitions == defined and not running.binds_arrays else running.definitions


def _others(catalog: Catalog, job: Job, target: Target, numbers: Numbers) -> list[str]:
    """The lines that make the other values of a map or a capture."""
    if not (other := with_other_values(job, target)):
        return []
    placed = ", ".join(Running(catalog, other, target, keeps=False).placed.values())
    return [*input_lines(other.case, other, numbers), f"others = [{placed}]"]


def _count_of_tries(evidence: Evidence) -> int:
    comes_and_goes = evidence.gap and evidence.gap.intermittent and not evidence.job.tiling
    return max(_TRIES if comes_and_goes else 1, evidence.job.request.repeat)


def _tries(running: Running, target: Target, evidence: Evidence, numbers: Numbers) -> list[str]:
    spelling = target.spelling
    ending = output_lines(evidence, spelling, running, numbers) if evidence.is_about_values else []
    lines = target.execution.printed_for_each([*running.statements, *(ending or [spelling.wait])])
    if (tries := _count_of_tries(evidence)) > 1:
        lines = [f"for attempt in range({tries}):", *indented(lines)]
    if "timeout" in evidence.outcomes or evidence.makes_every_check:
        seconds = evidence.job.request.timeout
        lines.insert(0, f"faulthandler.dump_traceback_later({round(seconds, 1):g}, exit=True)  # It may hang.")
    return lines


def _setup(own: Sequence[str], offered: Sequence[str], work: Sequence[str]) -> list[str]:
    """The `offered` imports that are used, and then the backend's `own` lines. Plain imports share a line."""
    used = names_in([*work, *own])
    lines = [line for line in ("import numpy as np", *offered) if line.split()[-1] in used] + list(own)
    plain = [line.removeprefix("import ") for line in lines if line.startswith("import ")]
    names = dict.fromkeys(name for line in plain for name in line.split(", "))
    return [f"import {', '.join(names)}", *dict.fromkeys(line for line in lines if not line.startswith("import "))]
