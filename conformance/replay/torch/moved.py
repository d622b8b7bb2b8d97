"""A replay in which each step errs at random, as far as a sound kernel's might."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch

from conformance.checks.formats import DOUBLE, SINGLE, Format
from conformance.checks.tracing import PERIOD, noise
from conformance.replay.rules import Moves
from conformance.replay.torch.player import Player
from conformance.replay.torch.recorder import Slot
from conformance.replay.torch.steps import Place, Sort, Step

#: The gradients of attention's weights and values are made together, just before that of the softmax.
_KEPT_PRODUCTS = 3
_WINDOWS = ("bartlett_window", "hann_window", "hamming_window", "blackman_window")


@cache
def _noise(device: Any) -> Any:
    return torch.from_numpy(noise()).to(device, torch.float64)


def _holds_counts(values: Any, kept_in: Format) -> bool:
    """Whether all are small whole numbers, as in a mask or a list of positions. Those are never rounded."""
    if values.is_complex():
        return False
    corner = values[tuple(slice(4) for _ in values.shape)]
    most = 2.0 ** (kept_in.bits - 1)
    return all(bool(((part == part.round()) & ((part.abs() < most) | part.isinf())).all()) for part in (corner, values))


class MovedPlayer(Player):
    """`stored` are the slots that became the outputs. A backward kernel may read those as they were stored."""

    def __init__(
        self, slots: Sequence[Slot], device: Any, keeps_decisions: bool, moves: Moves, stored: Collection[int]
    ) -> None:
        super().__init__(slots, device, keeps_decisions)
        self._moves, self._stored = moves, stored
        #: The factors of the backward pass's last few matrix products, by the slot of each result.
        self._factors: dict[int, tuple[Any, Any]] = {}

    def _shares(self, like: Any, unit: float) -> Any:
        """Random numbers in this tensor's shape, with a root mean square of `unit`."""
        rng, size = self._moves.arithmetic.rng, like.numel()
        assert rng is not None
        start = int(rng.integers(PERIOD))
        shares = _noise(like.device)[start : start + min(size, PERIOD)] * unit
        return (shares.repeat(-(-size // PERIOD))[:size] if size > PERIOD else shares).view(like.shape)

    def _moved(self, values: Any, unit: float, kept_in: Format = SINGLE) -> Any:
        """Each by a random part of this much of itself. A subnormal number moves as the least normal one does."""
        if not unit or not values.numel() or not (values.is_floating_point() or values.is_complex()):
            return values
        shares = self._shares(values, unit)
        if kept_in.may_flush:
            return values * shares.add_(1)
        sizes = values.abs().nan_to_num_(0, 0, 0)
        return values + shares.mul_(torch.maximum(sizes, (sizes / unit).clamp_(max=kept_in.tiny)))

    def _flushed(self, values: Any, kept_in: Format) -> Any:
        """A subnormal number may be lost, and so moves by about its own size."""
        is_subnormal = (values.abs() < kept_in.tiny).logical_and_(values)
        return values * self._shares(values, 1).mul_(is_subnormal).add_(1) if is_subnormal.any() else values

    def _as_a_constant(self, value: Any, registers: Format) -> Any:
        """A kernel gets a Python number in its registers' format, which counts where it cancels, as in 1 − 0.999."""
        if type(value) is not float or not math.isfinite(value) or registers.nearest(np.asarray(value)) == value:
            return value
        return float(self._moves.moved(np.asarray(value), self._moves.of(registers), DOUBLE))

    def computed(self, step: Step) -> list[Any]:
        sort, own = step.sort, step.format
        if sort is Sort.EXACT or own is None:
            return self.called(step, self.arguments(step, self.read))
        registers = self._moves.registers(own)
        adding = 0.0
        if sort not in (Sort.CAST, Sort.ELEMENTWISE):
            adding = self._moves.of_adding(step.terms, own if sort is Sort.SCATTER else None)
        units = self._units_of_arguments(step, registers, adding)
        keeps_counts = sort is not Sort.NORMALIZATION and step.name != "mean"
        counts = {
            place for place in units if keeps_counts and _holds_counts(self.read(place), self._moves.kept_in(own))
        }

        def read(place: Place) -> Any:
            values = self.read(place)
            if place not in units or place in counts or (sort is Sort.CAST and place in step.writes):
                return values
            moved = self._moved(values, units[place])
            if kept_in := self._coarser_format(step, place):
                moved = self._moved(moved, self._moves.of(kept_in), kept_in)
            return values.copy_(moved) if place in step.writes else moved

        arguments = self.arguments(step, read)
        if units:  # With no tensor to work on, numbers may give a length.
            arguments = {name: self._as_a_constant(value, registers) for name, value in arguments.items()}
        if step.name in ("fused_adam", "fused_adamw"):
            arguments["lr"] = self._with_bias_corrections(arguments, self._moves.of(registers))
        found = self.called(step, arguments)
        if step.is_backward and step.name in ("mm", "bmm") and step.results[0]:
            kept = list(self._factors.items())[-_KEPT_PRODUCTS:]
            self._factors = {**dict(kept), step.results[0].slot: (arguments["self"], arguments["mat2"])}
        if step.results and step.results[0]:
            found[0] = self._with_cancellation(step, arguments, found[0], self._moves.of(registers))

        def rounded(place: Place | None, values: Any) -> Any:
            if place is None or place.format is None or values is None:
                return values
            kept_in = self._moves.kept_in(place.format)
            if keeps_counts and counts == units.keys() and _holds_counts(values, kept_in):
                return values
            moved = self._moved(values, math.hypot(self._moves.of(kept_in), adding), kept_in)
            return self._flushed(moved, kept_in) if kept_in.may_flush else moved

        for place in step.writes:
            self.read(place).copy_(rounded(place, self.read(place)))
        return [rounded(place, values) for place, values in zip(step.results, found, strict=False)]

    def _with_bias_corrections(self, arguments: dict[str, Any], unit: float) -> Any:
        """Adam's rate, with the error of its factor √(1 − β₂ᵗ) / (1 − β₁ᵗ), in which a kernel rounds each power."""
        step = max(min(round(float(one)) for one in arguments["state_steps"]), 1)
        first, second = (arguments[name] ** step for name in ("beta1", "beta2"))
        error = unit * math.hypot(first / (1 - first), second / (1 - second) / 2)
        return arguments["lr"] * float(self._moves.moved(np.ones(()), error, DOUBLE))

    def _units_of_arguments(self, step: Step, registers: Format, adding: float) -> dict[Place, float]:
        """A sum errs by a part of its terms where they cancel, which moving one of its arguments shows."""
        moves, inexact = self._moves, [place for place in step.reads if place.format]
        units = dict.fromkeys(inexact, moves.of(registers))
        if step.sort is Sort.PRODUCT:
            units[step.factors[0]] = math.hypot(units[step.factors[0]], adding)
        elif inexact and step.sort is not Sort.NORMALIZATION:
            terms = inexact[-1] if step.sort is Sort.SCATTER else inexact[0]
            units[terms] = math.hypot(units[terms], adding)
        return units

    def _coarser_format(self, step: Step, place: Place) -> Format | None:
        """One that a kernel may read this argument in, although the reference does not."""
        moves, is_stored = self._moves, step.is_backward and place.slot in self._stored
        if is_stored and place.format and place.format.u < moves.operands.u:
            return moves.operands
        return moves.factor_format(place.format, place.is_computed, step.cut_to) if place in step.factors else None

    def _with_cancellation(self, step: Step, arguments: dict[str, Any], y: Any, unit: float) -> Any:
        """The errors of ops that kernels work out as a difference, and that no move of an argument shows."""
        if not y.numel():
            return y
        if step.name in ("softmax", "safe_softmax", "log_softmax"):  # As x less its log-sum-exp.
            shift = arguments["self"].amax(arguments["dim"], keepdim=True).abs_().nan_to_num_(0, 0, 0).add_(1)
            errors = self._shares(y, unit).mul_(shift).clamp_(-1, 1)
            return y + errors if step.name == "log_softmax" else y * errors.add_(1)
        if step.name in ("gelu", "gelu_backward"):  # With 1 + erf.
            first = next(iter(arguments.values()))
            return y + self._shares(y, unit / 2) * first.nan_to_num(0, 0, 0)
        if step.name == "logit" and arguments.get("eps"):  # Where it clamps x to 1 − eps, that is rounded.
            return y + self._shares(y, unit) * y.exp().nan_to_num(0, 0, 0)
        if step.name in _WINDOWS:  # From terms of about 1, with angles of up to a turn.
            return y + self._shares(y, unit * math.pi)
        if step.name == "softmax_backward_data" and step.reads[0].product in self._factors:
            return y + self._error_of_attention(arguments, *self._factors[step.reads[0].product])
        return y

    def _error_of_attention(self, arguments: dict[str, Any], incoming: Any, values: Any) -> Any:
        """Its kernels take each row's mean gradient from their stored output, as a sum whose terms cancel.

        The gradient of the weights was the product of the `incoming` gradient and the transposed `values`.
        """
        weights, rows = arguments["output"], incoming.shape[:-1]
        is_last = arguments["dim"] in (-1, weights.ndim - 1)
        if not is_last or weights.shape[-1] != values.shape[-1] or weights[..., 0].numel() != rows.numel():
            return 0
        output = weights.reshape(*rows, -1) @ values.mT
        terms = (incoming * output).norm(dim=-1).view(*weights.shape[:-1], 1)
        return weights * terms * self._shares(terms, self._moves.of(self._moves.operands))
