"""Judging a torch function's call against a twin: its plain version, or its own Python function if it is compiled.

The twin runs before the call, from the same state, and is replayed in double precision. For gradients both run again
after it, on copies, since a backward pass through the program's own result would use that up.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from conformance.audit.arrays import key_of
from conformance.audit.auditor import raise_if_the_programs
from conformance.audit.extents import Level, level_of
from conformance.audit.judging import Judged, JudgedBy, Origin, State
from conformance.audit.judging.judged import not_judged
from conformance.audit.judging.quiet import reason_for
from conformance.audit.torch import origins
from conformance.audit.torch.corners import corner
from conformance.audit.torch.measuring import extents_now
from conformance.audit.torch.reference import (
    Reference,
    are_equal,
    copy_of,
    leaves_behind,
    tensors_in,
    verdict_on,
    writable,
)
from conformance.audit.torch.rehearsal import Rehearsal
from conformance.checks.recorded import Gradient
from conformance.errors import CannotJudge
from conformance.replay.torch.recording import as_tensor, is_inexact
from conformance.testing.own import OwnCall

#: The smallest operands and parameters have their gradients judged, up to so many elements.
_MOST_IN_GRADIENTS = 1 << 22


def key_of_call(module: Any, args: Sequence[Any], kwargs: Mapping[str, Any], with_numbers: bool = False) -> Hashable:
    """Instances of a module class share a signature if their own parameters are alike."""
    state = module is not None and (module.training, key_of(list(module.parameters(recurse=False))))
    return key_of([args, kwargs], with_numbers), state, torch.is_grad_enabled(), torch._C._is_any_autocast_enabled()


class Twin:
    """Made before the call. `module` has the parameters, if there is one.

    With a reason to go `without_gradients`, `fast` is not run again. `is_pure` says, once the call has been judged,
    whether neither function changed anything.
    """

    def __init__(self, fast: Callable[..., Any], call: OwnCall, module: Any, without_gradients: str = "") -> None:
        self._fast, self._operands, self._module = fast, call.arrays, module
        self._without_gradients = without_gradients
        self._rehearsal = Rehearsal([call.function, fast, module, call.template])
        self.kept = replace(call, arrays={name: copy_of(x) for name, x in call.arrays.items()})
        self._reference = Reference(self.kept, self._rehearsal)
        self.is_pure = not (self._reference.written or self._rehearsal.has_side_effects)

    def judge(self, result: Any) -> Judged:
        """If only the values could be judged, they are right, and the verdict's `reason` is about the gradients."""
        tensors = {name: x for name, x in self._operands.items() if isinstance(x, torch.Tensor)}
        self.is_pure &= all(are_equal(x, self.kept.arrays[name]) for name, x in tensors.items())
        judged = self._values(result)
        is_tracked = torch.is_grad_enabled() and any(y.requires_grad for y in tensors_in(result))
        if not is_tracked or judged.state is not State.RIGHT or judged.non_finite:
            return judged
        try:
            found = not_judged(self._without_gradients) if self._without_gradients else self._gradients()
        except Exception as error:
            raise_if_the_programs(error)
            found = not_judged(reason_for(error))
        if found.state in (State.RIGHT, State.NOT_JUDGED):
            return replace(judged, reason=found.reason)
        return replace(found, is_sampled=judged.is_sampled)

    def _values(self, result: Any) -> Judged:
        reference = self._reference
        outputs = reference.outputs(result, self._operands)
        if len(outputs) != len(reference.shapes):
            raise CannotJudge(f"it gives {len(outputs)} tensors, and its twin {len(reference.shapes)}")
        for y, shape in zip(outputs, reference.shapes, strict=True):
            if y.shape != shape:
                return Judged(State.WRONG, f"a result's shape is {tuple(y.shape)}, not {shape}", JudgedBy.FUNCTION)
        level, returned = level_of(extents_now(outputs)), len(outputs) - len(reference.written)
        for at, name in enumerate(reference.written if returned else (), returned):
            if are_equal(outputs[at], self.kept.arrays[name]):  # Only the twin uses it as scratch.
                outputs[at] = None
        judged = reference.verdict(outputs)
        if list(reference.corners.outputs.values()) == reference.shapes:
            return judged
        if judged.state is State.RIGHT and self.is_pure and reference.corners.has_fewer_rows:
            judged = reference.verdict_on_the_furthest_row(outputs) or judged
        judged = replace(judged, is_sampled=True)
        if judged.state is State.WRONG or judged.non_finite or level is Level.FINITE:
            return judged
        if reference.level is not Level.FINITE:
            return replace(judged, non_finite=Origin.PROGRAM)
        return Judged(State.WRONG, "it has NaN or Inf outside the sample", JudgedBy.FUNCTION, non_finite=Origin.STACK)

    def _gradients(self) -> Judged:
        reference = self._reference
        shared = reference.as_written().leaves
        leaves = {name: copy_of(x) for name, x in self.kept.arrays.items()}
        tracked = {name: x for name, x in leaves.items() if getattr(x, "requires_grad", False)}
        operands = leaves if self.is_pure else {name: self._like_the_calls(name, x) for name, x in leaves.items()}
        start = origins.next_number()
        with self._rehearsal.running():
            result = replace(self.kept, function=self._fast)(operands)
            outputs = list(filter(is_inexact, reference.corners_of(reference.outputs(result, operands))))
            seeds, own = _seeds(outputs), set(map(id, leaves.values()))
            parameters = self._named(
                [x for key, x in leaves_behind(outputs, start).items() if key in shared.keys() - own]
            )
            chosen = self._smallest({**tracked, **parameters})
            live = {
                at: as_tensor(seed, outputs[at].dtype, outputs[at].device)
                for at, seed in enumerate(seeds)
                if seed is not None
            }
            if not (live and chosen):
                raise CannotJudge("no operand or parameter that is small enough can be given one")
            came = torch.autograd.grad(
                [outputs[at] for at in live], [*chosen.values()], [*live.values()], allow_unused=True
            )
        found = [
            corner(torch.zeros_like(x) if one is None else one.to_dense(), self._judged_shape(name, x))
            for (name, x), one in zip(chosen.items(), came, strict=True)
        ]
        return verdict_on(reference.recorded(Gradient(list(chosen), seeds), parameters), found)

    def _like_the_calls(self, name: str, leaf: Any) -> Any:
        """What was no leaf may be written to."""
        return leaf if getattr(self._operands[name], "is_leaf", True) else writable(leaf)

    def _judged_shape(self, name: str, leaf: Any) -> tuple[int, ...]:
        return self._reference.corners.operands.get(name, tuple(leaf.shape))

    def _named(self, parameters: Sequence[Any]) -> dict[str, Any]:
        """Without those that have hooks, which a gradient would set off."""
        names = {id(x): name for name, x in self._module.named_parameters()} if self._module is not None else {}
        named = {names.get(id(x), f"captured tensor {at + 1}"): x for at, x in enumerate(parameters)}
        return {name: x for name, x in named.items() if not x._backward_hooks and name not in self._operands}

    def _smallest(self, leaves: Mapping[str, Any]) -> dict[str, Any]:
        sizes = {name: math.prod(self._judged_shape(name, x)) for name, x in leaves.items()}
        total, chosen = 0, set()
        for name in sorted(sizes, key=sizes.__getitem__):
            total += sizes[name]
            if total <= _MOST_IN_GRADIENTS:
                chosen.add(name)
        return {name: x for name, x in leaves.items() if name in chosen}


def _seeds(outputs: Sequence[Any]) -> list[Any]:
    """In sixty-fourths, which are exact in every dtype."""
    rng = np.random.default_rng(0)
    return [np.round(rng.standard_normal(y.shape).clip(-3, 3) * 64) / 64 if y.requires_grad else None for y in outputs]
