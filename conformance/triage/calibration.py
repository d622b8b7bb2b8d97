"""Holding each check to the two-sided rule: healthy answers stay under its limit, and planted faults go over."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from conformance.case.catalog import Catalog
from conformance.case.model import Case
from conformance.checks.derivatives import Derivative
from conformance.checks.expectation import expect_values
from conformance.checks.formats import format_of, has_format
from conformance.checks.numerics import largest
from conformance.checks.scores import Measurement
from conformance.checks.terms import growth
from conformance.dtypes import INEXACT, Array, epsilon, rounded, widen
from conformance.errors import CannotJudge, explain
from conformance.registry.load import load_registry
from conformance.results.schema import Attempt, outcome_of
from conformance.run.job import Job
from conformance.run.pool import WorkerPool
from conformance.run.session import Session, open_targets

FAULTS = ("zeros", "5% off", "last term dropped")
#: A fault counts where it is this many times what rounding the operands does, for each rounding that is allowed.
_STANDS_OUT = 2


@dataclass
class Row:
    """`fault` is the planted one that this check catches least well, of those that it is the best at."""

    op: str
    dtype: str
    check: str
    limit: float
    healthy: float = 0
    healthy_case: str = ""
    fault: str = ""
    faulty: float = math.inf
    faulty_case: str = ""

    @property
    def separates(self) -> bool:
        return self.healthy <= self.limit < self.faulty


@dataclass
class Calibration:
    """A fault's score is its least over the cases in which it stands out from rounding, so each must catch it."""

    rows: dict[tuple[str, str, str, float], Row] = field(default_factory=dict)
    #: By op, dtype and fault: in each case, the check that catches it best.
    _faults: dict[tuple[str, str, str], list[tuple[Measurement, str]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def add_healthy(self, case: Case, checks: Iterable[Measurement]) -> None:
        for check in (check for check in checks if check.state in ("pass", "fail")):
            row = self._row(case.op.name, case.dtype, check)
            if _value(check) >= row.healthy:
                row.healthy, row.healthy_case = _value(check), case.id

    def add(self, case: Case, job: Job) -> None:
        """Score the right answer as it would be stored, and each fault. Input with no right answer shows nothing."""
        expectation = job.expectation
        if expectation.may_refuse or not any(output.size for output in expectation.outputs.values()):
            return
        with np.errstate(all="ignore"):
            right = _stored(job, expectation.outputs.values())
            self.add_healthy(case, expectation.measure(right))
            moves = rounding_moves(job)
            for fault, outputs in zip(FAULTS, _faulty(job), strict=True):
                if not stands_out(job, outputs, moves):
                    continue
                stored = _stored(job, outputs)
                if all(map(partial(np.array_equal, equal_nan=True), stored, right)):  # float8 can round 5% away.
                    continue
                checks = expectation.measure(stored)
                if outcome_of(checks) != "unjudged":
                    best = max((check for check in checks if check.state != "n/a"), key=lambda check: check.excess)
                    self._faults[case.op.name, case.dtype, fault].append((best, case.id))

    def finished(self) -> list[Row]:
        for (op, dtype, fault), found in self._faults.items():
            check, case_id = min(found, key=lambda pair: pair[0].excess)
            if _value(check) <= (row := self._row(op, dtype, check)).faulty:
                row.fault, row.faulty, row.faulty_case = fault, _value(check), case_id
        return [self.rows[key] for key in sorted(self.rows)]

    def _row(self, op: str, dtype: str, check: Measurement) -> Row:
        """One dtype can meet two limits, where a parameter chooses the result's."""
        key = op, dtype, check.name, check.limit
        return self.rows.setdefault(key, Row(*key))


def rounding_moves(job: Job) -> list[Array]:
    """How far each right output moves when the operands are off by a rounding, and it is rounded itself.

    This knows no error model, so it can say which faults a model ought to catch. An entry of a matrix is moved by a
    rounding of the largest one, as a backward-stable method may move it.
    """
    problem, rights, rng = job.problem, job.expectation.outputs, np.random.default_rng(0)
    u = max(
        problem.precision.eps, *(epsilon(dtype) for dtype in (*problem.dtypes.values(), "float64") if dtype in INEXACT)
    )
    moves = {name: max(u, _last_bit(job, name)) / 2 * abs(y * 1.0) for name, y in rights.items()}

    def by_a_rounding(x: Array, alternates: bool) -> Array:
        size = largest(x)[..., None, None] if job.expectation.by_matrix and x.ndim > 1 else abs(x)
        signs = (-1) ** np.indices(x.shape).sum(0) if alternates else rng.choice([-1, 1], x.shape)
        return np.asarray(x + u / 2 * np.where(np.isfinite(size), size, 0) * signs)

    # By chance, all of a short row can move the same way each time, which a norm does not feel.
    for alternates in (False, False, False, True):
        nudged = partial(by_a_rounding, alternates=alternates)
        operands = {name: nudged(x) for name, x in problem.wide.items() if problem.dtypes.get(name) in INEXACT}
        try:
            near = job.expect(problem.with_operands(operands)).outputs
        except (np.linalg.LinAlgError, ValueError):
            return [np.full(y.shape, np.inf) for y in rights.values()]
        for name, y in rights.items():
            moves[name] = np.fmax(moves[name], abs(near[name] * 1.0 - y) if near[name].shape == y.shape else np.inf)
        if job.request.derivative and not job.request.derivative.is_second:
            for name, y in zip(rights, _with_seeds(job, nudged), strict=True):
                moves[name] = np.fmax(moves[name], abs(y - rights[name]))
    return list(moves.values())


def _last_bit(job: Job, output: str) -> float:
    """The relative size of an output's last bit, or of that of the hardware's accumulator for low-bit operands."""
    dtype = job.expectation.dtypes[output]
    units = [format_of(one).accumulator for one in job.problem.dtypes.values() if has_format(one)]
    return max([epsilon(dtype) if has_format(dtype) else 0, *(2.0 ** (1 - unit.bits) for unit in units if unit)])


def stands_out(job: Job, outputs: Sequence[Array], moves: Sequence[Array]) -> bool:
    """Whether wrong outputs are well beyond what rounding does to the largest of their row, or of their matrix."""
    precision, by_matrix = job.problem.precision, job.expectation.by_matrix
    times = _STANDS_OUT * precision.limit
    if not precision.is_half:  # Adding is then a source of error like any other.
        times *= growth(max([4, *(x.size for x in job.problem.operands.values())]))
    for got, right, move in zip(outputs, job.expectation.outputs.values(), moves, strict=True):
        if right.dtype.kind not in "fc":
            if ((got != right) & (move < 0.5)).any():
                return True
        elif right.size:
            around = move.max(tuple(range(right.ndim))[-2 if by_matrix else -1 :], keepdims=True)
            if ((abs(got - right) > times * (around + precision.tiny)) & (abs(right) < precision.largest)).any():
                return True
    return False


def _value(check: Measurement) -> float:
    return math.inf if check.value is None else check.value


def _stored(job: Job, outputs: Iterable[Array]) -> list[Array]:
    return [rounded(y, dtype) for y, dtype in zip(outputs, job.expectation.dtypes.values(), strict=True)]


def _faulty(job: Job) -> Iterator[Sequence[Array]]:
    right = list(job.expectation.outputs.values())
    yield [np.zeros_like(output) for output in right]
    yield [output * 1.05 if output.dtype.kind in "fc" else output for output in right]
    yield _without_last_term(job) or right


def _without_last_term(job: Job) -> list[Array] | None:
    """The right answer for a first operand, or a seed, that lacks its last step along every axis but a batch."""
    problem, request = job.problem, job.request

    def cut(array: Array) -> Array:
        if not array.ndim:
            return np.zeros_like(array)
        array = array.copy()
        for axis in [-1] if problem.reference.matrices or array.ndim == 1 else range(1, array.ndim):
            np.moveaxis(array, axis, 0)[-1:] = 0
        return array

    if not request.derivative:
        name, first = next(iter(problem.operands.items()))
        try:
            other = expect_values(problem.with_operands({name: cut(first)}))
        except (np.linalg.LinAlgError, ValueError):  # The op may take no 0, as a cast to e8m0 does not.
            return None
        alike = [y.shape for y in other.outputs.values()] == job.shapes
        return list(other.outputs.values()) if alike and not other.may_refuse else None
    return _with_seeds(job, cut)


def _with_seeds(job: Job, change: Callable[[Array], Array]) -> list[Array]:
    """The right derivative for other seeds."""
    problem, request = job.problem, job.request
    seeds = {
        one.name: change(widen(seed))
        for one, seed in zip(request.seeds, job.arrays[len(request.operands) :], strict=True)
    }
    wrt = [request.operands[at].name for at in request.wrt]
    return list(Derivative(request.derivative, wrt, seeds).of(problem, seeds).arrays.values())


def suits(case: Case) -> bool:
    """Whether a case is small and ordinary enough to calibrate on."""
    return (
        not case.is_oversized
        and case.is_one_call
        and 0 < math.prod(case.shape) <= 1 << 16
        and (case.dtype in INEXACT or not case.op.matrices)
    )


def calibrated(catalog: Catalog, cases: Sequence[Case], targets: Sequence[str], python: str | None) -> list[Row]:
    """The answers of `targets` count as healthy, unless a known gap covers the case."""
    calibration, registry = Calibration(), load_registry(catalog)
    opening = (
        open_targets(catalog, targets, python) if targets else nullcontext(Session(catalog, WorkerPool(catalog, None)))
    )
    with opening as session, threadpool_limits(1):
        rules = {target.name: registry.rules(stack) for target, stack in session.found.items()}
        for case in cases:
            if isinstance(jobs := session.prepare(case), Attempt):
                raise CannotJudge(f"{case.id}: {jobs.message}")
            try:
                calibration.add(case, jobs[0])
            except Exception as error:
                raise CannotJudge(f"{case.id}: {explain(error, catalog.homes[case.op.name][1])}") from error
            for target, own in rules.items():
                if not any(gap.covers(case.id, case.op.name, case.facts) for gap in own.open):
                    calibration.add_healthy(case, session.attempt(jobs, target).checks)
    return calibration.finished()
