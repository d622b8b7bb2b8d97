"""Running a case's input, reference and checks on symbols."""

from __future__ import annotations

import contextlib
import dis
import inspect
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any
from unittest import mock

import numpy as np

from conformance.case.model import Case
from conformance.checks import numerics
from conformance.checks.model import Check, Named, Scores
from conformance.inputs.build import generator, seed_of
from conformance.inputs.precision import widen
from conformance.inputs.tiling import Tiling
from conformance.repro.excerpt import STAND_INS
from conformance.repro.symbols import Library, Step, Symbol, Tape, Untraceable, concrete, uniform, varies
from conformance.run.trial import Trial, prepare

_TRACED = ("conformance_suite_", "conformance.inputs.", "conformance.checks.", "conformance.run.trial")
#: A loop that unrolls to more steps than this stays a function.
_MOST_UNROLLED = 40
#: The arguments that a script can pass to a quoted function.
_PLAIN = (np.ndarray, np.generic, int, float, str)
_EACH, _NORM, _RATIO = numerics.each, numerics.norm, numerics.ratio


@dataclass
class Trace:
    """`trial` holds symbols for its arrays. Each score is a function of `outputs`, and zero where it says nothing.

    `shown` is a right answer, with NaN for the matrices that have none.
    """

    tape: Tape
    trial: Trial
    outputs: list[Step]
    shown: list[Step]
    scores: list[tuple[Check, Step]]


def trace(case: Case, reference: ModuleType) -> Trace:
    tracer = _Tracer()
    tape, module = tracer.tape, ModuleType(reference.__name__)
    vars(module).update(vars(reference), checks=partial(tracer.checks, reference))
    with tracer.patched(), np.errstate(all="ignore"):
        with tape.pause():
            trial = prepare(case, module)[0]
        # A suite's code need not work on symbols, or may work otherwise. Its arrays are then written out.
        with contextlib.suppress(Exception):
            symbolic = prepare(case, module)[0]
            trial = symbolic if _agree(symbolic, trial) else trial
        got = {
            name: tape.record(widen(np.array(concrete(right))), kind="name", varies=True, hint=name)
            for name, right in trial.expectation.outputs.items()
        }
        scores = [
            (found.check, tape.step(tracer.where(found.where, found.values, 0)))
            for found in trial.expectation.score(Named(**got))
            if uniform(found.where) is not False
        ]
        expected = trial.expectation
        shown = [tape.step(tracer.blanked(right, expected.may_signal)) for right in expected.outputs.values()]
        return Trace(tape, trial, list(map(tape.step, got.values())), shown, scores)


def _agree(symbolic: Trial, real: Trial) -> bool:
    arrays = ([*trial.arrays, *trial.expectation.outputs.values()] for trial in (symbolic, real))
    return all(np.array_equal(concrete(a), b, equal_nan=True) for a, b in zip(*arrays, strict=True))


class _Tracer:
    def __init__(self) -> None:
        self.tape = Tape()
        self._np = Library(self.tape, np)

    @contextlib.contextmanager
    def patched(self) -> Iterator[None]:
        modules = [module for name, module in sys.modules.items() if name.startswith(_TRACED)]
        with contextlib.ExitStack() as stack:
            for module in modules:
                stand_ins = {name: self._stand_in(value) for name, value in vars(module).items()}
                stack.enter_context(mock.patch.dict(vars(module), stand_ins))
            stack.enter_context(mock.patch.object(Check, "__call__", _scores))
            stack.callback(sys.setprofile, sys.getprofile())
            sys.setprofile(_note_names)
            yield

    def _stand_in(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return Library(self.tape, value) if value.__name__.split(".")[0] in ("numpy", "scipy") else value
        if not callable(value) or isinstance(value, type):
            return value
        home = str(getattr(value, "__module__", ""))
        if home.split(".")[0] in ("numpy", "scipy"):
            public = ".".join(itertools.takewhile(lambda part: part[0] != "_", home.split(".")))
            name, library = getattr(value, "__name__", ""), sys.modules[public]
            return getattr(Library(self.tape, library), name) if getattr(library, name, None) is value else value
        if not isinstance(value, FunctionType) or not home.startswith(_TRACED):
            return value
        special: dict[Any, Any] = {_EACH: self._each, _NORM: self._norm, _RATIO: self._ratio, generator: self._rng}
        traced = special.get(value, partial(self._inlined, value))
        return lambda *args, **kwargs: (value if self.tape.paused else traced)(*args, **kwargs)

    def _quoted(self, path: Path, name: str) -> Step:
        return self.tape.record(None, name, kind="name", quoted=(path.resolve(), name))._step

    def _rng(self, case: Case, tiling: Tiling | None = None) -> Any:
        return self._np.random.default_rng(seed_of(case, tiling))

    def _inlined(self, function: FunctionType, *args: Any, **kwargs: Any) -> Any:
        """The function's steps, or a call of it if it has a long loop or branches on the outputs."""
        start = len(self.tape.steps)
        if not all(isinstance(x, _PLAIN) for x in concrete((*args, *kwargs.values()))):
            return function(*args, **kwargs)
        with contextlib.suppress(Untraceable):
            result = function(*args, **kwargs)
            if not (len(self.tape.steps) > start + _MOST_UNROLLED and isinstance(result, Symbol) and _loops(function)):
                return result
        del self.tape.steps[start:]
        quoted = self._quoted(Path(inspect.getfile(function)), function.__name__)
        return self.tape.call([quoted], function, *args, **kwargs)

    def _each(self, function: Callable[..., Any], *stacks: Any) -> Any:
        batch = np.broadcast_shapes(*(stack.shape[:-2] for stack in stacks))
        with self.tape.pause():
            value = _EACH(function, *concrete(stacks))
        if any(not stack.size for stack in stacks):
            return value
        if not batch:
            return function(*stacks)
        stacks = tuple(self._np.broadcast_to(stack, batch + stack.shape[-2:]) for stack in stacks)
        if len(batch) > 1:
            stacks = tuple(stack.reshape(math.prod(batch), *stack.shape[-2:]) for stack in stacks)
        names = [f"m{at or ''}" for at in range(len(stacks))]
        members = [
            self.tape.record(concrete(stack)[0], name, kind="name", local=True, varies=varies(stack))
            for name, stack in zip(names, stacks, strict=True)
        ]
        source = self.tape.spell(stacks[0]) if len(stacks) == 1 else ["zip", *self.tape.spell(stacks)]
        pieces = ["[", *self.tape.spell(function(*members)), f" for {', '.join(names)} in ", *source, "]"]

        def stacked(part: Any, *pieces: Any) -> Any:
            symbol = self.tape.record(part, "np.array(", *pieces, ")", f".reshape({part.shape})" * (len(batch) > 1))
            symbol._step.local = False
            return symbol

        if not isinstance(value, tuple):
            return stacked(value, *pieces)
        parts = self.tape.record(value, "list(zip(*", *pieces, "))", hint="parts")._step
        parts.local = False
        return tuple(stacked(part, parts, f"[{at}]") for at, part in enumerate(value))

    def _norm(self, a: Any, axes: int = 2) -> Any:
        return self.tape.call([self._quoted(STAND_INS, "norm")], _NORM, a, *[axes] * (axes != 2))

    def _ratio(self, error: Any, *scales: Any) -> Any:
        if not varies(error):
            return _RATIO(error, *scales)
        if any(varies(scale) or not np.all(concrete(scale) > 0) for scale in scales):
            return self.tape.call([self._quoted(STAND_INS, "ratio")], _RATIO, error, *scales)
        for scale in scales:
            error = error / scale
        return error

    def where(self, mask: Any, chosen: Any, otherwise: Any) -> Any:
        return chosen if uniform(mask) else self._np.where(mask, chosen, otherwise)

    def blanked(self, right: Any, mask: Any) -> Any:
        if uniform(mask) is False or right.dtype.kind not in "fc":
            return right
        if uniform(mask):
            return np.full(right.shape, np.nan)
        return self._np.where(mask[(..., *[None] * (right.ndim - mask.ndim))], np.nan, right)

    def checks(self, reference: ModuleType, p: Named, got: Named, want: Named) -> list[Scores]:
        """The op's checks. Any that branch on the outputs are quoted whole, with the reference that they need."""
        with contextlib.suppress(Exception):
            return list(reference.checks(p, got, want))
        path = Path(inspect.getfile(reference))
        want = self.tape.call([self._quoted(path, "reference")], reference.reference, p)
        with self.tape.pause():
            value = list(reference.checks(*concrete((p, got, want))))
        found = self.tape.record(value, "list(", self._quoted(path, "checks"), *self.tape.spell((p, got, want)), ")")
        return [Scores(one.check, found[at].values, found[at].where) for at, one in enumerate(value)]


def _loops(function: FunctionType) -> bool:
    return any(instruction.opname == "FOR_ITER" for instruction in dis.get_instructions(function))


def _scores(check: Check, values: Any, where: Any = True) -> Scores:
    return Scores(check, *(x if isinstance(x, Symbol) else np.asarray(x) for x in (values, where)))  # type: ignore[arg-type]


def _note_names(frame: FrameType, event: str, argument: Any) -> None:
    """A step is called what the innermost function that had it in a variable called it."""
    if event == "return" and frame.f_globals.get("__name__", "").startswith(_TRACED):
        parameters = frame.f_code.co_varnames[: frame.f_code.co_argcount]
        for name, value in frame.f_locals.items():
            if isinstance(value, Symbol) and name not in parameters and name[0] != "_":
                value._step.hint = value._step.hint or name
