"""`assert_conforms`: a kernel against its reference, on hard inputs that are made from named axes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from conformance.case.model import Case, Op
from conformance.checks.functions import OwnFunction
from conformance.declared.declaration import Declaration, Function
from conformance.declared.op import Declared, declaration_of
from conformance.declared.probe import NUMPY
from conformance.errors import CannotJudge, UsageError
from conformance.results.schema import FAILURES
from conformance.testing.failure import failure
from conformance.testing.local import LocalSession, as_a_test, backend_for, framework_for
from conformance.testing.own import name_of
from conformance.worker.own import NOT_TRACKED

#: A kernel must pass at least this share of the inputs. Declining nearly all of them is no pass.
_LEAST_PASSED = 0.1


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
    framework = framework or framework_for(kernel, declaration.reference)
    backend, name = backend_for(framework, device), name_of(getattr(kernel, "_orig_mod", kernel))
    if framework == "torch":
        from conformance.testing.modules import with_parameters

        kernel, declaration = with_parameters(kernel, declaration, backend.place)
    session = LocalSession(backend, declaration.called(kernel, "kernel"))
    written_in = [framework, NUMPY] if framework in ("torch", "jax") else [NUMPY]
    op = Declared(declaration, written_in, backend.place).op(re.sub(r"\W", "", name.lower()) or "kernel")
    found = Conformance(name, backend.place, backend.can_poison)
    with as_a_test(backend, op.dtypes):
        passed_dtypes = _run(session, _cases(op, session, seed), found, declaration)
    lacking = [dtype for dtype in op.dtypes if dtype not in passed_dtypes] if "dtypes" in details else []
    if found.passed < max(_LEAST_PASSED * found.total, 1) or lacking:
        what = f"none in {lacking[0]}" if lacking and found.passed else "too few inputs"
        raise CannotJudge(f"{what} could be judged, which is no pass. {found}")
    return found


def _declaration(reference: Function | Op, shapes: Mapping[str, str] | None, details: Mapping[str, Any]) -> Declaration:
    if not isinstance(reference, Op):
        return declaration_of(reference, shapes or {}, details)
    declared = reference.reference and reference.reference.reference
    if not isinstance(declared, Declared):
        raise UsageError(f"{reference.name} does not come from `declare`; run its cases with `conformance run --use`")
    own = {name: getattr(declared.declaration, name) for name in Declaration.__dataclass_fields__}
    return declaration_of(
        own.pop("reference"), shapes or own["shapes"], {k: v for k, v in {**own, **details}.items() if k != "shapes"}
    )


def _cases(op: Op, session: LocalSession, seed: int) -> list[Case]:
    """A framework that has no views cannot guard its operands, and gets those cases without."""
    points = (point for grid in op.grids() if grid.tier != "full" for point in grid)
    cases = [op.case(**point, seed=seed) for point in points]
    if not session.backend.has_layout("guarded"):
        cases = [case.but(layout=None) if case["layout"] == "guarded" else case for case in cases]
    return list({case.id: case for case in cases if session.takes(case)}.values())


def _run(session: LocalSession, cases: list[Case], found: Conformance, declaration: Declaration) -> set[str]:
    """The dtypes in which anything passed."""
    __tracebackhide__ = True
    dtypes, untracked = set(), set()
    for case in cases:
        if case.wrapping.derivative and case.dtype in untracked:
            continue
        trial = session.trial(session.prepare(case), explains=False)
        outcome, message = trial.attempt.outcome, trial.attempt.message
        if outcome == "internal":
            where = declaration.named_axes.in_words(case.shape)
            raise UsageError(f"the reference fails for {where} in {case.dtype}: {message}\n`axes` rules lengths out.")
        if outcome in FAILURES:
            raise failure(session, found.kernel, declaration.named_axes, case, trial)
        reference = trial.job.problem.reference if trial.job else None
        remark = reference.remark if isinstance(reference, OwnFunction) else ""
        found.overflows += isinstance(reference, OwnFunction) and reference.overflows
        if outcome == "pass":
            found.passed += 1
            found.gradients += bool(case.wrapping.derivative)
            dtypes.add(case.dtype)
        elif outcome == "unsupported" and message == NOT_TRACKED:
            untracked.add(case.dtype)
        elif outcome == "unsupported":
            found.declined[message] += 1
        else:
            found.unjudged[re.sub(r"\d+ of its", "some of its", remark) or message.rpartition(": ")[2]] += 1
    return dtypes
