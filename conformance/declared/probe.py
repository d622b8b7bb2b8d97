"""Finding out what a declared reference is like, by running it on a few small inputs."""

from __future__ import annotations

import contextlib
import math
import os
import pickle
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from conformance.case.params import Shape
from conformance.checks.functions import OwnFunction
from conformance.checks.measured import Measured
from conformance.checks.problem import Problem
from conformance.checks.recorded import Gradient, Record, Recorded, recorded
from conformance.declared.declaration import Declaration
from conformance.dtypes import INEXACT
from conformance.errors import CannotJudge, ConformanceError, UsageError
from conformance.replay.rules import failure_of
from conformance.testing.arrays import flattened
from conformance.testing.own import name_of

NUMPY = "numpy"
#: The lengths between which the growth of a reference's working arrays is measured.
_PROBED = (128, 256)
_NOTHING = "the reference returns nothing, and changes no operand in `writes`"


@dataclass(frozen=True)
class Twin:
    """A declaration's reference, as it runs in one framework. `results` are operands that it leaves outputs in."""

    declaration: Declaration
    framework: str
    device: str = "cpu"
    results: Sequence[str] = ()

    def __call__(self, operands: Mapping[str, Any]) -> Any:
        call = self.declaration.called(self.declaration.reference, "reference", may_rename=True)
        found = call([operands[name] for name in self.declaration.operands])
        outputs = [*(y for y in flattened(found) if y is not None), *(operands[name] for name in self.results)]
        if not outputs:
            raise UsageError(_NOTHING)
        return outputs

    def problem(self, given: Problem) -> Problem:
        if self.framework == NUMPY:
            return replace(given, reference=OwnFunction(self, Measured(), products=True))
        return recorded(self._record(), given)

    def _record(self) -> Record:
        if self.framework == "jax":
            from conformance.replay.jax.recording import JaxFunction

            return JaxFunction(self)
        from conformance.replay.torch.recording import TorchFunction

        return TorchFunction(self, dict.fromkeys(self.declaration.operands, self.device))


@dataclass(frozen=True)
class Probe:
    """`powers` says for each axis how the largest working array grows with it.

    At the `shape`, an array that grows has up to `size` elements, and any has up to `fixed_size`, as a weight may.
    """

    framework: str
    results: Sequence[str]
    has_gradient: bool
    shape: Shape
    powers: Sequence[int]
    size: float
    fixed_size: float

    def fits(self, shape: Shape, most: float) -> bool:
        """Whether no array has more elements than `most`, or than one has in any case. It errs towards no."""
        ratios = (max(length / max(own, 1), 1) for length, own in zip(shape, self.shape, strict=True))
        growth = math.prod(ratio**power for ratio, power in zip(ratios, self.powers, strict=True))
        return self.size * growth <= max(most, self.fixed_size)


def probed(
    declaration: Declaration, frameworks: Sequence[str], device: str, problem_at: Callable[[Shape], Problem]
) -> Probe:
    """The first of the `frameworks` in which the reference runs is its own. Raises `UsageError` if there is none."""
    axes = declaration.named_axes
    shape = axes.fitted(tuple(range(3, 3 + len(axes.names))))
    small, written = problem_at(shape), [name.lower() for name in declaration.writes if name in declaration.shapes]
    twin = _running(Twin(declaration, "", device, written), frameworks, small)
    outputs = list(_answer(twin, small).values())
    after = zip(written, outputs[len(outputs) - len(written) :], strict=True)
    twin = replace(twin, results=[name for name, y in after if not np.array_equal(y, small.operands[name])])
    if len(outputs) == len(written) and not twin.results:
        raise UsageError(_NOTHING)

    least = axes.fitted((2,) * len(shape))
    growths = [_growth(twin, problem_at, least, at) for at in range(len(shape))]
    powers, size = [power for power, _ in growths], max((size for _, size in growths), default=0)
    has_gradient = _has_gradient(twin, small)
    return Probe(twin.framework, twin.results, has_gradient, least, powers, size, _size(twin, problem_at(least)))


def _answer(twin: Twin, given: Problem) -> dict[str, Any]:
    problem = twin.problem(given)
    return problem.reference.answer(problem).outputs


def _running(twin: Twin, frameworks: Sequence[str], small: Problem) -> Twin:
    name, errors = name_of(twin.declaration.reference), []
    twin.declaration.called(twin.declaration.reference, "reference", may_rename=True)
    for framework in frameworks:
        try:
            _answer(replace(twin, framework=framework), small)
            return replace(twin, framework=framework)
        except CannotJudge as reason:
            raise UsageError(f"{name} cannot be a reference: {reason}") from None
        except Exception as error:
            errors.append(error)
    operands = ", ".join(f"{key} {x.shape} {small.dtypes[key]}" for key, x in small.operands.items())
    likeliest = next((error for error in errors if str(error)), errors[0])
    raise UsageError(f"{failure_of(name, likeliest)}\nIt was given {operands}.") from likeliest


def _size(twin: Twin, given: Problem) -> float:
    """In elements: of its largest array. Of NumPy's only the sum can be seen, and about four are held at once."""
    largest = max(x.size for x in given.operands.values())
    if isinstance(reference := twin.problem(given).reference, Recorded):
        return max(reference.recording.largest, largest)
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        _answer(twin, given)
        return max((tracemalloc.get_traced_memory()[1] - before) / 8 / 4, largest)
    finally:
        if not was_tracing:
            tracemalloc.stop()


def _growth(twin: Twin, problem_at: Callable[[Shape], Problem], least: Shape, at: int) -> tuple[int, float]:
    """The power of the axis's length with which the size grows, which is 2 for attention's sequence; and the size
    that this gives at the `least` shape.
    """
    axes = twin.declaration.named_axes
    shorter, longer = (axes.fitted((*least[:at], length, *least[at + 1 :])) for length in _PROBED)
    if longer[at] <= least[at]:
        longer = axes.fitted((*least[:at], 2 * least[at], *least[at + 1 :]))
    if longer[at] <= least[at]:
        return 1, 0
    shorter = shorter if 1.5 * shorter[at] <= longer[at] else least
    try:
        smaller, larger = (max(_size(twin, problem_at(shape)), 1) for shape in (shorter, longer))
    except UsageError:
        raise
    except Exception as error:
        failure = failure_of(name_of(twin.declaration.reference), error)
        raise UsageError(f"{failure}\nIt was given {axes.in_words(longer)}; `axes` rules lengths out.") from error
    ratio = longer[at] / max(shorter[at], 0.5)
    power = max(math.ceil(math.log(larger / smaller, ratio) - 0.2), 1)
    return power, larger * (max(least[at], 1) / longer[at]) ** power


def _has_gradient(twin: Twin, given: Problem) -> bool:
    constant = [name.lower() for name in (*twin.declaration.constant, *twin.results)]
    wrt = [name for name, dtype in given.dtypes.items() if dtype in INEXACT and name not in constant]
    seeds = [np.ones_like(y) for y in _answer(twin, given).values() if y.dtype.kind in "fc"]
    if not (twin.declaration.gradients and wrt and seeds) or twin.results:
        return False
    if isinstance(reference := twin.problem(given).reference, Recorded):
        try:
            reference.reference(given, Gradient(wrt, seeds))
        except CannotJudge:
            return False
        except Exception as error:
            advice = "give gradients=False, or list the operand in `constant`"
            raise UsageError(f"the reference has no gradient ({type(error).__name__}: {error}); {advice}") from error
    return True


def apart(function: Callable[[], Probe]) -> Probe:
    """In a process of its own. One in which a framework has started its threads cannot fork a run's checkers."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        with contextlib.suppress(BaseException), open(writing, "wb") as pipe, threadpool_limits(1):
            try:
                pickle.dump(function(), pipe)
            except ConformanceError as error:
                pickle.dump(UsageError(str(error)), pipe)
        os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        sent = pipe.read()
    os.waitpid(child, 0)
    found = pickle.loads(sent) if sent else UsageError("the reference ends the process that runs it")
    if not isinstance(found, Probe):
        raise found
    return found
