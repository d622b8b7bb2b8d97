"""`assert_conforms`: a kernel against its reference, on hard inputs that are made from named axes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from conformance.case.model import Case, Op
from conformance.checks.functions import OwnFunction
from conformance.declared.axes import Axes
from conformance.declared.declaration import Declaration, Function
from conformance.declared.op import Declared, declaration_of
from conformance.declared.probe import NUMPY
from conformance.errors import CannotJudge, UsageError
from conformance.results.schema import FAILURES
from conformance.testing.failure import failure
from conformance.testing.frameworks import backend_for, framework_for
from conformance.testing.local import LocalSession, Trial, as_a_test
from conformance.testing.own import name_of
from conformance.worker.guards import GUARDED
from conformance.worker.own import NOT_TRACKED

#: A kernel must pass at least this share of the inputs. Declining nearly all of them is no pass.
_LEAST_PASSED = 0.1
#: And of those that it takes, at least this share must be judged.
_LEAST_JUDGED = 0.5


@dataclass
class Conformance:
    """How many inputs a kernel passed. Those that it `declined`, or that were `unjudged`, are counted by reason."""

    kernel: str
    device: str
    #: Whether new memory held NaN, and operands lay between guard zones.
    poisoned: bool
    passed: int = 0
    #: Of those that passed, the ones that were gradients.
    gradients: int = 0
    declined: Counter[str] = field(default_factory=Counter)
    unjudged: Counter[str] = field(default_factory=Counter)
    #: On this many the reference, as it is written, overflows.
    overflows: int = 0

    @property
    def total(self) -> int:
        return self.passed + self.declined.total() + self.unjudged.total()

    def __str__(self) -> str:
        gradients = f"{self.gradients:,} of them gradients" if self.gradients else "no gradients"
        memory = "in poisoned memory" if self.poisoned else "without poisoned memory"
        lines = [
            f"{self.kernel} on {self.device}: {self.passed:,} of {self.total:,} inputs pass, {gradients}, {memory}"
        ]
        for word, reasons in (("declined", self.declined), ("not judged", self.unjudged)):
            lines += [f"{count:,} {word}: {reason}" for reason, count in reasons.most_common(3)]
            rest = sum(count for _, count in reasons.most_common()[3:])
            lines += [f"{rest:,} {word} for other reasons"] if rest else []
        lines += [f"the reference as written overflows on {self.overflows:,}"] if self.overflows else []
        return "\n  ".join(lines)


def assert_conforms(
    kernel: Function,
    reference: Function | Op,
    shapes: Mapping[str, str] | None = None,
    *,
    device: Any = None,
    framework: str = "",
    seed: int = 0,
    **details: Any,
) -> Conformance:
    """Raise an `AssertionError` that names the smallest failing input, unless the kernel does what the reference does.

    `shapes` names each operand's axes, as in `{"x": "rows width", "w": "width"}`. The `details` are `dtypes`, `axes`,
    `build`, `padding`, `args`, `writes`, `constant`, `gradients` and `precision`; docs/your-code.md describes them.
    What `declare` gave stands for the reference, its shapes and its details. `device` is by default a GPU if there is
    one. Raises `CannotJudge` if too few inputs were judged, and `UsageError` for a wrong call.
    """
    __tracebackhide__ = True
    if not callable(kernel):
        raise UsageError(f"the kernel is a function or a module, not {type(kernel).__name__}")
    if type(seed) is not int or not 0 <= seed < 10**9:
        raise UsageError(f"`seed` is a whole number below 10^9, not {seed!r}")
    declaration = _declaration(reference, shapes, details)
    framework = framework or framework_for(kernel, declaration.reference, device)
    backend, name = backend_for(framework, device), name_of(getattr(kernel, "_orig_mod", kernel))
    if framework == "torch":
        from conformance.testing.modules import with_parameters

        kernel, declaration = with_parameters(kernel, declaration, backend.place)
    session = LocalSession(backend, declaration.called(kernel, "kernel"))
    written_in = [framework, NUMPY] if framework in ("torch", "jax") else [NUMPY]
    op = Declared(declaration, written_in, backend.place).op(re.sub(r"\W", "", name.lower()) or "kernel")
    trials = _Trials(session, declaration.named_axes, Conformance(name, backend.place, backend.can_poison))
    with as_a_test(backend, op.dtypes):
        trials.run(_cases(op, "smoke", session, seed))
        # The dtypes take turns at the other cases, so one that the kernel does not take must not have a turn.
        taken = [dtype for dtype in op.dtypes if dtype in trials.taken] or op.dtypes
        op = Declared(replace(declaration, dtypes=taken), written_in, backend.place).op(op.name)
        trials.run(_cases(op, "standard", session, seed))
    if reason := trials.why_no_pass(declaration.dtype_names if "dtypes" in details else ()):
        raise CannotJudge(f"{reason}, which is no pass. {trials.found}")
    return trials.found


def _declaration(reference: Function | Op, shapes: Mapping[str, str] | None, details: Mapping[str, Any]) -> Declaration:
    if not isinstance(reference, Op):
        return declaration_of(reference, shapes or {}, details)
    declared = reference.reference and reference.reference.reference
    if not isinstance(declared, Declared):
        raise UsageError(f"{reference.name} does not come from `declare`; run its cases with `conformance run --use`")
    own = {one.name: getattr(declared.declaration, one.name) for one in fields(Declaration)}
    function, declared_shapes = own.pop("reference"), own.pop("shapes")
    return declaration_of(function, shapes or declared_shapes, {**own, **details})


def _cases(op: Op, tier: str, session: LocalSession, seed: int) -> list[Case]:
    """A case that runs between guards need not run without."""
    cases = [op.case(**point, seed=seed) for grid in op.grids() if grid.tier == tier for point in grid]
    taken = {case.id: case for case in cases if session.takes(case)}
    unguarded = {case.but(layout=None).id for case in taken.values() if case["layout"] == GUARDED}
    return [case for case in taken.values() if case.id not in unguarded]


@dataclass
class _Trials:
    """Of the dtypes, those that the kernel has `taken`, those in which it `passed`, and those with no gradients."""

    session: LocalSession
    axes: Axes
    found: Conformance
    taken: set[str] = field(default_factory=set)
    passed: set[str] = field(default_factory=set)
    untracked: set[str] = field(default_factory=set)
    unjudged_gradients: int = 0

    def run(self, cases: Sequence[Case]) -> None:
        __tracebackhide__ = True
        for case in cases:
            if case.wrapping.derivative and case.dtype in self.untracked:
                continue
            trial = self.session.trial(self.session.prepare(case), explains=False)
            if trial.attempt.outcome == "internal":
                where = f"It was given {self.axes.in_words(case.shape)} in {case.dtype}"
                raise UsageError(f"{trial.attempt.message}\n{where}; `axes` and `dtypes` rule inputs out.")
            if trial.attempt.outcome in FAILURES:
                raise failure(self.session, self.found.kernel, self.axes, case, trial)
            self._count(case, trial)

    def _count(self, case: Case, trial: Trial) -> None:
        found, outcome, message = self.found, trial.attempt.outcome, trial.attempt.message
        if outcome == "unsupported" and message == NOT_TRACKED:
            self.untracked.add(case.dtype)
            return
        if outcome == "unsupported":
            found.declined[message] += 1
            return
        self.taken.add(case.dtype)
        reference = trial.job.problem.reference if trial.job else None
        found.overflows += isinstance(reference, OwnFunction) and reference.overflows
        if outcome == "pass":
            found.passed += 1
            found.gradients += bool(case.wrapping.derivative)
            self.passed.add(case.dtype)
            return
        remark = reference.remark if isinstance(reference, OwnFunction) else ""
        found.unjudged[remark or message.rpartition(": ")[2]] += 1
        self.unjudged_gradients += bool(case.wrapping.derivative)

    def why_no_pass(self, dtypes: Sequence[str]) -> str:
        """`dtypes` are those that the caller asked for."""
        found = self.found
        if found.passed < _LEAST_JUDGED * (found.passed + found.unjudged.total()):
            return "most inputs could not be judged"
        if found.passed < max(_LEAST_PASSED * found.total, 1):
            return "nearly all inputs were declined"
        if self.unjudged_gradients and not found.gradients:
            return "no gradient could be judged"
        return next((f"nothing was judged in {dtype}" for dtype in dtypes if dtype not in self.passed), "")
