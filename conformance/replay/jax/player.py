"""Evaluating a jaxpr step by step in double precision, on NumPy's arrays. JAX works out each step."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from conformance.checks.formats import SINGLE, TF32, Format, format_of, has_format
from conformance.checks.tracing import holds_counts
from conformance.dtypes import Array
from conformance.errors import CannotJudge
from conformance.replay.rules import Moves

#: Each result is one of the arguments' elements, or exact for another reason.
EXACT = frozenset(
    """
    abs broadcast_in_dim ceil clamp complex concatenate conj copy copy_p cummax cummin device_put
    dynamic_slice dynamic_update_slice floor gather imag iota max min name neg optimization_barrier pad real reduce_max
    reduce_min reduce_window_max reshape rev round scatter select_n sharding_constraint sign slice sort split squeeze
    stack stop_gradient tile top_k transpose unstack
    """.split()  # noqa: SIM905
)
PRODUCTS = ("dot_general", "conv_general_dilated", "ragged_dot", "ragged_dot_general")
_CALLS = ("jit", "pjit", "closed_call", "core_call", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint")
_SUMS = (
    *PRODUCTS,
    "reduce_sum",
    "reduce_prod",
    "cumsum",
    "cumprod",
    "cumlogsumexp",
    "reduce_window_sum",
    "fft",
    "scatter-add",
)
#: A loop that waits for an error to vanish might never end in a replay that makes errors.
_MOST_TURNS = 100_000


def format_for(variable: Any) -> Format | None:
    name = getattr(getattr(variable.aval, "dtype", None), "name", "")
    return format_of(name) if has_format(name) else None


def widened(dtype: Any) -> Any:
    if jnp.issubdtype(dtype, jnp.complexfloating):
        return jnp.dtype("complex128")
    return jnp.dtype("float64") if jnp.issubdtype(dtype, jnp.floating) else dtype


def steps_of(jaxpr: Any) -> Iterator[Any]:
    """In place of a call, a loop or a branch, the steps inside it."""
    for step in jaxpr.eqns:
        if step.primitive.name in (*_CALLS, "scan", "cond", "while"):
            yield from (inner for one in core.jaxprs_in_params(step.params) for inner in steps_of(one))
        else:
            yield step


class Player:
    """One replay, which is exact without `moves`. `overflow` names the first step that leaves its format's range."""

    def __init__(self, moves: Moves | None) -> None:
        self._moves = moves
        self._computed: set[Any] = set()
        self.overflow = ""

    def play(self, function: Any, arguments: Sequence[Any]) -> list[Any]:
        """`function` is a jaxpr, closed or not."""
        jaxpr, constants = (
            (function.jaxpr, function.consts) if isinstance(function, core.ClosedJaxpr) else (function, ())
        )
        values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*constants, *arguments), strict=True))

        def read(variable: Any) -> Any:
            value = variable.val if isinstance(variable, core.Literal) else values[variable]
            return self._as_array(value, widened(variable.aval.dtype))

        for step in jaxpr.eqns:
            if step.primitive.name.startswith(("random_", "threefry")):
                raise CannotJudge(f"it draws random numbers, in {step.primitive.name}")
            values.update(zip(step.outvars, self._take(step, list(map(read, step.invars))), strict=True))
        return list(map(read, jaxpr.outvars))

    def _as_array(self, value: Any, dtype: Any) -> Any:
        return np.asarray(value, dtype)

    def _take(self, step: Any, arguments: list[Any]) -> Sequence[Any]:
        name = step.primitive.name
        if name in _CALLS:
            return self._called(step, arguments)
        own = next(filter(None, map(format_for, step.outvars)), None)
        source = format_for(step.invars[0]) if step.invars else None
        is_exact = name in EXACT or (name == "convert_element_type" and own and source and own.u <= source.u)
        if not is_exact or any(map(self._is_computed, step.invars)):
            self._computed.update(step.outvars)
        if name == "scan":
            return self._scanned(step, arguments)
        if name == "while":
            return self._repeated(step, arguments)
        if name == "cond":
            return self.play(step.params["branches"][int(arguments[0])], arguments[1:])
        if own is None or is_exact:
            return _bound(step, arguments)
        return self._rounded(step, arguments, own, self._moves) if self._moves else self._exactly(step, arguments)

    def _is_computed(self, variable: Any) -> bool:
        return not isinstance(variable, core.Literal) and variable in self._computed

    def _called(self, step: Any, arguments: list[Any]) -> list[Any]:
        function = next(one for one in step.params.values() if isinstance(one, core.ClosedJaxpr | core.Jaxpr))
        jaxpr = next(core.jaxprs_in_params(step.params))
        pairs = zip(jaxpr.invars, step.invars, strict=True)
        self._computed.update([inner for inner, outer in pairs if self._is_computed(outer)])
        found = self.play(function, arguments)
        pairs = zip(jaxpr.outvars, step.outvars, strict=True)
        self._computed.update([outer for inner, outer in pairs if self._is_computed(inner)])
        return found

    def _scanned(self, step: Any, arguments: list[Any]) -> list[Any]:
        body, turns = step.params["jaxpr"], range(step.params["length"])
        # What is scanned over, and what is stacked, has one more axis outside the body than inside.
        sliced = sum(a.aval.ndim != b.ndim for a, b in zip(step.invars, body.in_avals, strict=True))
        carried = sum(a.aval.ndim == b.ndim for a, b in zip(step.outvars, body.out_avals, strict=True))
        fixed = len(arguments) - sliced - carried
        carry = arguments[fixed : fixed + carried]
        stacks = [np.empty(y.aval.shape, widened(y.aval.dtype)) for y in step.outvars[carried:]]
        for at in reversed(turns) if step.params["reverse"] else turns:
            found = self.play(body, [*arguments[:fixed], *carry, *(x[at] for x in arguments[fixed + carried :])])
            carry = found[:carried]
            for stack, y in zip(stacks, found[carried:], strict=True):
                stack[at] = y
        return [*carry, *stacks]

    def _repeated(self, step: Any, arguments: list[Any]) -> list[Any]:
        first, second = step.params["cond_nconsts"], step.params["cond_nconsts"] + step.params["body_nconsts"]
        carry = arguments[second:]
        for _ in range(_MOST_TURNS):
            if not self.play(step.params["cond_jaxpr"], [*arguments[:first], *carry])[0].any():
                return carry
            carry = self.play(step.params["body_jaxpr"], [*arguments[first:second], *carry])
        raise ValueError(f"a loop takes more than {_MOST_TURNS:,} turns")

    def _exactly(self, step: Any, arguments: list[Any]) -> Sequence[Any]:
        found = _bound(step, arguments)
        for variable, y in zip(step.outvars, found, strict=True):
            sizes, own = abs(np.asarray(y)), format_for(variable)
            if own and not self.overflow and sizes.max(initial=0, where=np.isfinite(sizes)) > own.largest * (1 + own.u):
                self.overflow = f"{step.primitive.name}, whose result is {variable.aval.dtype.name}"
        return found

    def _rounded(self, step: Any, arguments: list[Any], own: Format, moves: Moves) -> list[Any]:
        """Small whole numbers, as in a mask, stay as they are; and so do those that are made of such alone."""
        name, registers = step.primitive.name, moves.registers(own)
        adding = moves.of_adding(_terms(step), own if name == "scatter-add" else None) if name in _SUMS else 0
        inexact = [at for at, one in enumerate(step.invars) if format_for(one) and not holds_counts(arguments[at], own)]
        for at in inexact:
            unit = math.hypot(moves.of(registers), adding if at == inexact[-1] else 0)
            arguments[at] = moves.moved(arguments[at], unit, SINGLE)
            if name in PRODUCTS:
                arguments[at] = self._as_a_factor(step, step.invars[at], arguments[at], moves)

        def rounded(variable: Any, y: Array) -> Array:
            stored = format_for(variable)
            if stored is None or (not inexact and holds_counts(y, stored)):
                return y
            return moves.moved(y, math.hypot(moves.of(moves.kept_in(stored)), adding), moves.kept_in(stored))

        return [rounded(one, np.asarray(y)) for one, y in zip(step.outvars, _bound(step, arguments), strict=True)]

    def _as_a_factor(self, step: Any, factor: Any, values: Array, moves: Moves) -> Array:
        """On a GPU, JAX cuts float32 factors to TF32 unless it is told otherwise."""
        own = format_for(factor)
        is_cut = own is SINGLE and jax.default_backend() == "gpu" and "HIGHEST" not in str(step.params.get("precision"))
        kept_in = moves.factor_format(own, self._is_computed(factor), TF32 if is_cut else None)
        return moves.moved(values, moves.of(kept_in), kept_in) if kept_in else values


def _terms(step: Any) -> float:
    """About how many terms a sum adds up for one element."""
    shapes = [variable.aval.shape for variable in step.invars]
    if step.primitive.name == "dot_general":
        return math.prod(shapes[0][axis] for axis in step.params["dimension_numbers"][0][0])
    if step.primitive.name in PRODUCTS:
        return math.prod(shapes[1]) / max(min(shapes[1][:2]), 1)
    ratio = max(map(math.prod, shapes)) / max(math.prod(step.outvars[0].aval.shape), 1)
    return ratio if ratio > 1 else max(shapes[0], default=1)


def _bound(step: Any, arguments: Sequence[Any]) -> Sequence[Any]:
    """The step itself, with double precision wherever its parameters name a dtype or hold a function."""
    name, params = step.primitive.name, dict(step.params)
    if name == "bitcast_convert_type":
        y = step.primitive.bind(arguments[0].astype(step.invars[0].aval.dtype), **params)
        return [y.astype(widened(y.dtype))]
    if name == "reduce_precision":
        return arguments
    for key, value in params.items():
        if key in ("dtype", "new_dtype", "preferred_element_type", "out_dtype") and value is not None:
            params[key] = widened(jnp.dtype(value))
        elif any(core.jaxprs_in_params({key: value})):
            params[key] = jax.tree.map(_retraced, value)
    params.update({"precision": None} if "precision" in params else {})
    found = step.primitive.bind(*arguments, **params)
    return list(found) if step.primitive.multiple_results else [found]


@lru_cache(maxsize=256)
def _retraced(function: Any) -> Any:
    """A function that a step takes, such as a scatter's update. No error is made inside it."""
    is_closed = isinstance(function, core.ClosedJaxpr)
    variables = function.jaxpr.invars if is_closed else function.invars
    forms = [jax.ShapeDtypeStruct(one.aval.shape, widened(one.aval.dtype)) for one in variables]
    closed = jax.make_jaxpr(lambda *arguments: _Traced(None).play(function, arguments))(*forms)
    return closed if is_closed else closed.jaxpr


class _Traced(Player):
    def _as_array(self, value: Any, dtype: Any) -> Any:
        return jnp.asarray(value, dtype)

    def _take(self, step: Any, arguments: list[Any]) -> Sequence[Any]:
        return self._called(step, arguments) if step.primitive.name in _CALLS else _bound(step, arguments)
