"""Replaying recorded steps in double precision."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map

from conformance.checks.formats import SINGLE
from conformance.replay.torch.recorder import Slot
from conformance.replay.torch.steps import Place, Step, name_of
from conformance.replay.torch.written_out import WRITTEN_OUT

#: The arguments of a gradient scaler, which kernels take only in float32.
_ALWAYS_SINGLE = {"found_inf", "grad_scale", "inv_scale"}
#: These round a Python number, and their results jump at it.
_JUMP_AT_A_NUMBER = ("floor_divide", "fmod", "remainder", "hardshrink", "hardshrink_backward")


class OtherPath(Exception):
    """A value that steers the function is not the recorded one, so the later steps do not follow."""


class Refused(Exception):
    """A step raised. The message names it."""


def widened(dtype: Any) -> Any:
    return torch.complex128 if dtype.is_complex else torch.float64 if dtype.is_floating_point else dtype


def _as_the_kernel_has_it(number: float, step: Step) -> float:
    if step.name not in _JUMP_AT_A_NUMBER or step.format is None:
        return number
    kept_in = SINGLE if step.name == "floor_divide" and step.format.is_narrow else step.format
    return float(kept_in.nearest(np.asarray(number)))


class Player:
    """One replay on a device. With `keeps_decisions`, comparisons and indices are the recorded ones.

    A subclass makes errors in `computed`. `overflow` names the first step whose result its own dtype cannot hold.
    """

    def __init__(self, slots: Sequence[Slot], device: Any, keeps_decisions: bool = False) -> None:
        self.slots, self.device, self.keeps_decisions = slots, device, keeps_decisions
        self.overflow = ""
        self._buffers: dict[int, Any] = {}
        #: Results that have another shape on this device, as a workspace may. Later steps get them as they are.
        self._opaque: dict[int, Any] = {}
        #: What each number that the function took out of a tensor is in this replay.
        self._numbers: dict[float, float] = {}

    def play(self, steps: Sequence[Step], given: Mapping[Place, Any], wanted: Sequence[Place]) -> list[Any]:
        for place, values in given.items():
            self._store(place, values.to(self.device, widened(place.dtype), copy=True))
        last_uses = {place.slot: at for at, step in enumerate(steps) for place in (*step.reads, *step.outputs)}
        last_uses.update({place.slot: len(steps) for place in wanted})
        for at, step in enumerate(steps):
            self._take(step)
            for place in (*step.reads, *step.outputs):
                if last_uses[place.slot] == at:
                    self._buffers.pop(place.slot, None)
        return [self.read(place) for place in wanted]

    def read(self, place: Place) -> Any:
        if place.slot in self._opaque:
            return self._opaque[place.slot]
        slot, buffer = self.slots[place.slot], self._buffer(place.slot)
        if place.dtype.is_complex and place.dtype.to_real() == slot.dtype:
            buffer = buffer[: len(buffer) // 2 * 2].view(torch.complex128)
        elif place.dtype != slot.dtype:  # The function reads its bits as another dtype.
            buffer = buffer.to(slot.dtype).view(place.dtype).to(widened(place.dtype))
        view = buffer.as_strided(place.shape, place.strides, place.offset)
        view = view.conj() if place.is_conjugated else view
        return view._neg_view() if place.is_negated else view

    def _buffer(self, number: int) -> Any:
        if number not in self._buffers:
            slot = self.slots[number]
            self._buffers[number] = torch.zeros(slot.size, dtype=widened(slot.dtype), device=self.device)
            if slot.contents is not None:
                self._buffers[number][: len(slot.contents)] = slot.contents.to(self.device)
        return self._buffers[number]

    def _store(self, place: Place, values: Any) -> None:
        is_the_whole = values.stride() == place.strides and not (place.offset or values.storage_offset())
        is_real = values.dtype == widened(place.dtype) and not (values.is_complex() or values.is_neg())
        if is_the_whole and is_real and place.size == self.slots[place.slot].size:
            self._buffers[place.slot] = values.as_strided((place.size,), (1,))
        else:
            self.read(place).copy_(values)

    def _take(self, step: Step) -> None:
        found = self.computed(step)
        if step.number is not None:
            return self._compare(step.number, found[0])
        for at, place in enumerate(step.results):
            if place is None or at >= len(found) or found[at] is None:
                continue
            values = step.decisions.get(at, found[at]) if self.keeps_decisions else found[at]
            if tuple(values.shape) == place.shape:
                self._store(place, values.to(self.device))
            elif torch.Tag.dynamic_output_shape in step.op.tags:
                raise OtherPath
            else:
                self._opaque[place.slot] = values.to(self.device)
        return None

    def _compare(self, recorded: Any, found: Any) -> None:
        if isinstance(recorded, float):
            self._numbers.update({} if recorded.is_integer() else {recorded: found})
        elif recorded != found and not self.keeps_decisions:
            raise OtherPath

    def computed(self, step: Step) -> list[Any]:
        """The step's results, flat."""
        found = self.called(step, self.arguments(step, self.read))
        if step.name.removeprefix("new_").startswith("empty") and found[0].is_floating_point():
            found[0].fill_(math.nan)
        elif not self.overflow:
            self._look_for_overflow(step, found)
        return found

    def _look_for_overflow(self, step: Step, found: Sequence[Any]) -> None:
        written = [(place, self.read(place)) for place in step.writes]
        for place, values in (*zip(step.results, found, strict=False), *written):
            if place and place.format and not place.format.is_double and values is not None and values.numel():
                sizes = values.abs().nan_to_num_(0, 0, 0)
                if sizes.max() > place.format.largest * (1 + place.format.u):
                    self.overflow = f"{step.name}, whose result is {name_of(place.dtype)}"

    def arguments(self, step: Step, read: Any) -> dict[str, Any]:
        """By name, with each tensor from `read`, and with defaults that depend on the dtype as they were recorded."""

        def replayed(value: Any) -> Any:
            if isinstance(value, Place):
                return read(value)
            if isinstance(value, torch.dtype):
                return widened(value)
            if isinstance(value, torch.device):
                return self.device
            if not isinstance(value, float):
                return value
            return self._numbers[value] if value in self._numbers else _as_the_kernel_has_it(value, step)

        arguments = tree_map(replayed, step.arguments)
        if step.format is None:
            return dict(arguments)
        own = torch.finfo(step.outputs[0].dtype) if step.outputs[0].format else None
        defaults = {"dtype": widened(step.outputs[0].dtype)} if "device" in step.arguments else {}
        if own and step.name == "nan_to_num":
            defaults.update(posinf=own.max, neginf=own.min)
        if own and step.name == "fused_rms_norm":
            defaults.update(eps=min(own.eps, torch.finfo(torch.float32).eps))
        arguments.update({name: value for name, value in defaults.items() if arguments.get(name) is None})
        arguments.update({name: False for name in ("half_to_float", "pin_memory") if name in arguments})
        for name in arguments.keys() & _ALWAYS_SINGLE:
            arguments[name] = None if arguments[name] is None else arguments[name].float()
        return dict(arguments)

    def called(self, step: Step, arguments: dict[str, Any]) -> list[Any]:
        """An op that this device lacks runs where it was recorded."""
        try:
            try:
                return list(tree_leaves(WRITTEN_OUT.get(step.name, step.op)(**arguments)))
            except NotImplementedError:
                if step.device == self.device or step.writes:
                    raise
                there = tree_map(lambda x: x.to(step.device) if isinstance(x, torch.Tensor) else x, arguments)
                return list(tree_leaves(step.op(**there)))
        except (RuntimeError, IndexError, ValueError, AssertionError) as error:
            reason = str(error).strip().partition("\n")[0].partition(". ")[0][:160]
            raise Refused(f"{step.op.overloadpacket.__name__} does not run in double precision ({reason})") from None
