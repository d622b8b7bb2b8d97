"""One call of a torch function, recorded for the oracle."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from conformance.checks.functions import output_names
from conformance.checks.problem import Problem
from conformance.checks.recorded import Gradient, Recording
from conformance.checks.tracing import Arithmetic, coarsest_operand
from conformance.dtypes import Array, widen
from conformance.errors import CannotJudge, UsageError
from conformance.replay.rules import Moves
from conformance.replay.torch.moved import MovedPlayer
from conformance.replay.torch.player import OtherPath, Player, Refused, widened
from conformance.replay.torch.recorder import Recorder
from conformance.replay.torch.steps import Place, Sort, name_of

#: A replay leaves the CPU for the function's own GPU only if its steps give more elements than this.
_MOST_ON_THE_CPU = 1 << 26


def tensors_in(result: Any) -> list[Any]:
    return [one for one in tree_leaves(result) if isinstance(one, torch.Tensor)]


def is_inexact(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def as_array(tensor: Any) -> Array:
    """In double precision, if it is not of whole numbers."""
    array: Array = tensor.detach().to("cpu").resolve_conj().resolve_neg().to(widened(tensor.dtype)).numpy()
    return array


def as_tensor(array: Array, dtype: Any, device: Any) -> Any:
    return torch.from_numpy(np.array(array, order="C")).to(device, dtype)


@dataclass(frozen=True)
class TorchFunction:
    """A `Record`. `function` takes the operands by name, each on its device, which is by default the CPU.

    Those in `tracked` require gradients in any case. `captured` names tensors of the function's own, such as a module's
    parameters, for a gradient to be taken in.
    """

    function: Callable[[Mapping[str, Any]], Any]
    devices: Mapping[str, Any] = field(default_factory=dict)
    tracked: Collection[str] = ()
    captured: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, problem: Problem, gradient: Gradient | None = None) -> Recording:
        recorder, tracked = Recorder(), {*self.tracked, *(gradient.wrt if gradient else ())}
        with torch.inference_mode(False), torch.set_grad_enabled(bool(tracked)):
            operands = {
                name: as_tensor(x, getattr(torch, problem.dtypes[name]), self.devices.get(name, "cpu"))
                for name, x in problem.operands.items()
            }
            places = {name: recorder.operand(x) for name, x in operands.items()}
            leaves = {name: operands[name].requires_grad_() for name in tracked if name in operands}
            with recorder.recording():
                # A copy of a leaf may be written to.
                result = self.function({**operands, **{name: x.clone() for name, x in leaves.items()}})
                outputs = forward = tensors_in(result)
                if not outputs:
                    raise UsageError(
                        f"the reference returns {type(result).__name__}; return a tensor, or a tuple of them"
                    )
                if gradient:
                    outputs = _gradients(
                        forward, [{**self.captured, **leaves}[name] for name in gradient.wrt], gradient
                    )
                # A captured tensor gets its old values back when the recording ends.
                outputs = [y.detach().clone() if recorder.is_captured(y) else y for y in outputs]
        names = gradient.names if gradient else output_names(len(outputs))
        return TorchRecording(recorder, places, dict(zip(names, outputs, strict=True)), forward)


def _gradients(outputs: Sequence[Any], leaves: Sequence[Any], gradient: Gradient) -> list[Any]:
    pairs = zip(filter(is_inexact, outputs), gradient.seeds, strict=True)
    live = [(y, as_tensor(seed, y.dtype, y.device)) for y, seed in pairs if seed is not None and y.requires_grad]
    if not live:
        raise CannotJudge("the reference's outputs carry no gradient")
    found = torch.autograd.grad([y for y, _ in live], leaves, [seed for _, seed in live], allow_unused=True)
    return [torch.zeros_like(x) if one is None else one.to_dense() for x, one in zip(leaves, found, strict=True)]


class TorchRecording(Recording):
    """With `is_judged`, the recorded outputs are the very ones to be judged."""

    def __init__(
        self,
        recorder: Recorder,
        operands: Mapping[str, Place],
        outputs: Mapping[str, Any],
        forward: Sequence[Any],
        is_judged: bool = False,
    ) -> None:
        self._slots, self._steps, self._operands = recorder.slots, recorder.steps, operands
        self._outputs = {name: recorder.place(y) for name, y in outputs.items()}
        self._stored = self._before_their_casts([recorder.place(y) for y in forward])
        self._keeps_decisions = False
        self.as_written = None if is_judged else {name: as_array(y) for name, y in outputs.items()}
        self.dtypes = {name: name_of(y.dtype) for name, y in outputs.items()}
        sizes = [place.size for step in self._steps for place in step.outputs]
        self.largest = max(sizes, default=0)
        self.has_products = any(step.sort is Sort.PRODUCT for step in self._steps)
        gpus = [step.device for step in self._steps if step.device.type == "cuda"]
        self._device = gpus[0] if gpus and sum(sizes) > _MOST_ON_THE_CPU else torch.device("cpu")
        last = self._stored | self._before_their_casts(list(self._outputs.values()))
        self.narrow_steps = [
            step.format.name
            for step in self._steps
            if step.sort is not Sort.EXACT
            and step.format
            and step.format.is_narrow
            and step.outputs[0].slot not in last
        ]

    def _before_their_casts(self, outputs: Sequence[Place]) -> set[int]:
        slots = {place.slot for place in outputs}
        for step in reversed(self._steps):
            if step.name in ("to_copy", "clone") and step.outputs[0].slot in slots:
                slots.add(step.reads[0].slot)
        return slots

    def _played(self, player: Player, operands: Mapping[str, Array]) -> dict[str, Array]:
        given = {place: as_tensor(widen(operands[name]), None, "cpu") for name, place in self._operands.items()}
        with torch.no_grad(), torch.autocast(self._device.type, enabled=False):
            found = player.play(self._steps, given, list(self._outputs.values()))
            return {name: as_array(y) for name, y in zip(self._outputs, found, strict=True)}

    def exactly(self, operands: Mapping[str, Array]) -> dict[str, Array]:
        player = Player(self._slots, self._device, self._keeps_decisions)
        try:
            found = self._played(player, operands)
        except OtherPath:
            if self._keeps_decisions:
                raise CannotJudge("the reference takes another path in double precision") from None
            self._keeps_decisions = self.has_close_calls = True
            return self.exactly(operands)
        except Refused as reason:
            raise CannotJudge(str(reason)) from None
        self.overflow = self.overflow or player.overflow
        pairs = zip(found.values(), (self.as_written or {}).values(), strict=False)
        self.has_hidden_steps |= any(np.isnan(y).all() and not np.isnan(own).any() for y, own in pairs if y.size)
        return found

    def moved(self, operands: Mapping[str, Array], arithmetic: Arithmetic) -> dict[str, Array] | None:
        moves = Moves(arithmetic, coarsest_operand(name_of(place.dtype) for place in self._operands.values()))
        for keeps_decisions in dict.fromkeys((self._keeps_decisions, True)):
            try:
                return self._played(
                    MovedPlayer(self._slots, self._device, keeps_decisions, moves, self._stored), operands
                )
            except OtherPath:
                self.has_close_calls = True
            except Refused:
                break
        return None
