"""One call of a JAX function, recorded for the oracle."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conformance.checks.formats import format_of, has_format
from conformance.checks.functions import output_names
from conformance.checks.problem import Problem
from conformance.checks.recorded import Gradient, Recording
from conformance.checks.tracing import Arithmetic, coarsest_operand
from conformance.dtypes import Array
from conformance.errors import CannotJudge, UsageError
from conformance.replay.jax.player import EXACT, PRODUCTS, Player, format_for, steps_of, widened
from conformance.replay.rules import Moves, NeedsNumPy

_REFUSALS = (TypeError, ValueError, NotImplementedError)


def in_double_precision() -> Any:
    """A context in which JAX has 64-bit dtypes. It moved out of `jax.experimental` in release 0.8."""
    if hasattr(jax, "enable_x64"):
        return jax.enable_x64(True)
    from jax.experimental import enable_x64

    return enable_x64()


def _on_the_cpu() -> Any:
    """A context for a replay, unless the program has left JAX no CPU."""
    try:
        return jax.default_device(jax.devices("cpu")[0])
    except RuntimeError:
        return contextlib.nullcontext()


def _as_array(value: Any) -> Array:
    return np.asarray(value).astype(widened(value.dtype))


@dataclass(frozen=True)
class JaxFunction:
    """A `Record`. `function` takes the operands by name."""

    function: Callable[[Mapping[str, Any]], Any]

    def __call__(self, problem: Problem, gradient: Gradient | None = None) -> Recording:
        def outputs(operands: Mapping[str, Any]) -> list[Any]:
            result = self.function(operands)
            if not (found := jax.tree.leaves(result)):
                raise UsageError(f"the reference returns {type(result).__name__}; return an array, or a tuple of them")
            return list(map(jnp.asarray, found))

        def run(values: Sequence[Any], seeds: Sequence[Any]) -> list[Any]:
            operands = dict(zip(problem.operands, values, strict=True))
            return _gradients(outputs, operands, gradient.wrt, seeds) if gradient else outputs(operands)

        is_double = any(has_format(dtype) and format_of(dtype).is_double for dtype in problem.dtypes.values())
        with in_double_precision() if is_double else contextlib.nullcontext():
            values = [jnp.asarray(x.astype(jnp.dtype(problem.dtypes[name]))) for name, x in problem.operands.items()]
            seeds = [None if seed is None else jnp.asarray(seed) for seed in gradient.seeds] if gradient else []
            try:
                closed = jax.make_jaxpr(run)(values, seeds)
            except jax.errors.TracerArrayConversionError:
                raise NeedsNumPy from None
            found = run(values, seeds)
        names = gradient.names if gradient else output_names(len(found))
        return JaxRecording(closed, problem, seeds, dict(zip(names, found, strict=True)))


def _gradients(
    outputs: Callable[[Mapping[str, Any]], list[Any]],
    operands: Mapping[str, Any],
    wrt: Sequence[str],
    seeds: Sequence[Any],
) -> list[Any]:
    def inexact(*varied: Any) -> list[Any]:
        found = outputs({**operands, **dict(zip(wrt, varied, strict=True))})
        return [y for y in found if jnp.issubdtype(y.dtype, jnp.inexact)]

    values, pull_back = jax.vjp(inexact, *(operands[name] for name in wrt))
    pairs = zip(values, seeds, strict=True)
    # JAX applies the transpose of the derivative, where the suite means its adjoint.
    found = pull_back([jnp.zeros_like(y) if seed is None else seed.astype(y.dtype).conj() for y, seed in pairs])
    return [one.conj() for one in found]


class JaxRecording(Recording):
    def __init__(self, closed: Any, problem: Problem, seeds: Sequence[Any], outputs: Mapping[str, Any]) -> None:
        self._closed, self._seeds = closed, [seed for seed in seeds if seed is not None]
        self._operands = coarsest_operand(problem.dtypes.values())
        self.as_written = {name: _as_array(y) for name, y in outputs.items()}
        self.dtypes = {name: y.dtype.name for name, y in outputs.items()}
        results = [(step, step.outvars[0]) for step in steps_of(closed.jaxpr) if step.outvars]
        self.has_products = any(step.primitive.name in PRODUCTS for step, _ in results)
        self.largest = max((math.prod(getattr(y.aval, "shape", ())) for _, y in results), default=0)
        formats = [own for step, y in results if step.primitive.name not in EXACT and (own := format_for(y))]
        self.narrow_steps = [one.name for one in formats if one.is_narrow][: -len(outputs)]

    def _played(self, player: Player, operands: Mapping[str, Array]) -> dict[str, Array]:
        with in_double_precision(), _on_the_cpu(), np.errstate(all="ignore"):
            found = player.play(self._closed, [*operands.values(), *self._seeds])
        return dict(zip(self.dtypes, found, strict=True))

    def exactly(self, operands: Mapping[str, Array]) -> dict[str, Array]:
        player = Player(None)
        try:
            found = self._played(player, operands)
        except _REFUSALS as error:
            reason = str(error).strip().partition("\n")[0][:160]
            raise CannotJudge(f"a step of the reference does not run in double precision ({reason})") from None
        self.overflow = self.overflow or player.overflow
        return found

    def moved(self, operands: Mapping[str, Array], arithmetic: Arithmetic) -> dict[str, Array] | None:
        with contextlib.suppress(*_REFUSALS):
            return self._played(Player(Moves(arithmetic, self._operands)), operands)
        return None
