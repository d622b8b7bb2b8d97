"""A torch function as the reference for one call, recorded from the state in which the call is made."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from conformance.audit.arrays import arrays_in
from conformance.audit.auditor import raise_if_the_programs
from conformance.audit.extents import level_of
from conformance.audit.judging import Judged, State, judge_problem
from conformance.audit.torch import corners, origins, routes
from conformance.audit.torch.checking import view_like
from conformance.audit.torch.corners import corner
from conformance.audit.torch.measuring import extents_now
from conformance.audit.torch.rehearsal import Rehearsal, as_a_twin
from conformance.checks.precision import Precision
from conformance.checks.problem import Problem
from conformance.checks.recorded import Gradient, recorded
from conformance.dtypes import INEXACT, epsilon
from conformance.errors import CannotJudge
from conformance.replay.torch.recording import TorchFunction, is_inexact
from conformance.testing.arrays import as_given
from conformance.testing.own import OwnCall


class NoTensor(CannotJudge):
    """The function returns none, and writes to no operand."""


@dataclass(frozen=True)
class AsWritten:
    """One run. `outputs` are what it returned, and then the operands that it has `written`."""

    outputs: list[Any]
    written: list[str]
    elements: int
    leaves: dict[int, Any]


class Reference:
    """`call` has copies of the operands, which stay as they are. `shapes` and `level` are the whole outputs'."""

    def __init__(self, call: OwnCall, rehearsal: Rehearsal) -> None:
        self.call, self._rehearsal = call, rehearsal
        run = self.as_written()
        if not run.outputs:
            raise NoTensor("it returns no tensor")
        self.written = run.written
        outputs, elements = [y.detach() for y in run.outputs], run.elements
        del run
        self.shapes, self.level = [tuple(y.shape) for y in outputs], level_of(extents_now(outputs))
        operands = {name: tuple(x.shape) for name, x in call.arrays.items()}
        for self.corners in corners.choices(operands, self.shapes, elements, outputs[0].is_cuda):  # noqa: B020
            try:
                self.problem = self.recorded()
            except Exception:
                if self.corners.has_fewer_rows:
                    continue
                raise
            # The twin's own result shows whether its first rows depend on the others.
            if not self.corners.has_fewer_rows or self.verdict(outputs).state is State.RIGHT:
                self._own_outputs = outputs if self.corners.has_fewer_rows else []
                return
        raise CannotJudge("it is too large to replay in double precision")

    def as_written(self) -> AsWritten:
        operands = {name: writable(copy_of(x)) for name, x in self.call.arrays.items()}
        tensors = {name: x for name, x in operands.items() if isinstance(x, torch.Tensor)}
        start = origins.next_number()
        with as_a_twin(), self._rehearsal.guarded(tensors.values()) as guard:
            returned = tensors_in(self.call(operands))
        written = [name for name, x in tensors.items() if not are_equal(x, self.call.arrays[name])]
        outputs = [*returned, *(operands[name] for name in written)]
        return AsWritten(outputs, written, guard.elements, leaves_behind(outputs, start))

    def outputs(self, result: Any, operands: Mapping[str, Any]) -> list[Any]:
        return [*tensors_in(result), *(operands[name] for name in self.written)]

    def corners_of(self, outputs: Sequence[Any], first_row: int = 0) -> list[Any]:
        return [
            None if outputs[at] is None else corner(outputs[at], shape, first_row)
            for at, shape in self.corners.outputs.items()
        ]

    def recorded(self, gradient: Gradient | None = None, captured: Mapping[str, Any] | None = None) -> Problem:
        def reference(operands: Mapping[str, Any]) -> list[Any]:
            return self.corners_of(self.outputs(self.call(operands), operands))

        arrays = {
            name: corner(x, self.corners.operands[name], self.corners.first_row) for name, x in self.call.arrays.items()
        }
        devices = {name: x.device for name, x in arrays.items() if isinstance(x, torch.Tensor)}
        problem = replace(self.call, arrays=arrays).problem([])
        with self._rehearsal.running(), as_a_twin():
            problem = recorded(TorchFunction(reference, devices, (), captured or {}), problem, gradient)
        if any(dtype in INEXACT for dtype in problem.dtypes.values()):
            return problem
        stored = [dtype for dtype in problem.outputs if dtype in INEXACT] or ["float64"]
        return replace(problem, precision=Precision.of([max(stored, key=epsilon)]))

    def verdict(self, outputs: Sequence[Any]) -> Judged:
        return verdict_on(self.problem, self.corners_of(outputs, self.corners.first_row))

    def verdict_on_the_furthest_row(self, outputs: Sequence[Any]) -> Judged | None:
        """For a call that is judged by rows, and has changed nothing: the one that differs most from the twin's own."""
        alone, shapes = copy.copy(self), {name: tuple(x.shape) for name, x in self.call.arrays.items()}
        try:
            row = _furthest_row([(outputs[at], self._own_outputs[at]) for at in self.corners.outputs])
            alone.corners = self.corners.of_one_row(row, shapes)
            alone.problem = alone.recorded()
        except Exception as error:
            raise_if_the_programs(error)
            return None
        judged = alone.verdict(outputs)
        # The twin's own result shows whether the row's place counts, as in an encoding of positions.
        if judged.state is State.WRONG and alone.verdict(self._own_outputs).state is State.RIGHT:
            return replace(judged, worst=f"counted from row {row}, {judged.worst}")
        return None


def _furthest_row(pairs: Sequence[tuple[Any, Any]]) -> int:
    """For outputs and the twin's own. A row's largest difference counts as a share of its largest value."""

    def largest(x: Any) -> Any:
        return x.abs().reshape(len(x), -1).amax(1).float()

    with routes.unseen():
        shares = [largest(y - own) / largest(own) for y, own in pairs if y is not None and is_inexact(own)]
        return int(torch.stack(shares).nan_to_num(0).amax(0).argmax())


def verdict_on(problem: Problem, outputs: Sequence[Any]) -> Judged:
    with routes.unseen():
        return judge_problem(problem, [None if y is None else as_given(y, "the result") for y in outputs])


def tensors_in(result: Any) -> list[Any]:
    return [one for one in arrays_in(result) if isinstance(one, torch.Tensor)]


def copy_of(tensor: Any) -> Any:
    """A leaf with the same type and layout, unless the tensor is a small part of its storage."""
    if not isinstance(tensor, torch.Tensor):
        return tensor
    storage = tensor.untyped_storage()
    with torch.no_grad():
        copied = view_like(tensor, storage.clone()) if storage.nbytes() <= 4 * tensor.nbytes + 4096 else tensor.clone()
    if isinstance(tensor, torch.nn.Parameter):
        return torch.nn.Parameter(copied, tensor.requires_grad)
    return copied.requires_grad_(tensor.requires_grad)


def writable(leaf: Any) -> Any:
    return leaf.clone() if getattr(leaf, "requires_grad", False) else leaf


def are_equal(x: Any, y: Any) -> bool:
    """NaN is equal to NaN."""
    return x.shape == y.shape and bool(((x == y) | ((x != x) & (y != y))).all())


def leaves_behind(outputs: Sequence[Any], start: int) -> dict[int, Any]:
    """By their ids. None if a way leads through a node from before `start`, which a backward pass would use up."""
    leaves, seen, waiting = {}, set(), [y.grad_fn for y in outputs if y.grad_fn]
    while waiting:
        node = waiting.pop()
        if hasattr(node, "variable"):
            leaves[id(node.variable)] = node.variable
        elif node._sequence_nr() < start:
            return {}
        elif node not in seen:
            seen.add(node)
            waiting += (one for one, _ in node.next_functions if one)
    return leaves
