"""A call of an aten op: what it reads, what it overwrites, and what its outputs are."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from conformance.replay.torch.recording import tensors_in
from conformance.replay.torch.steps import by_name, is_written, plain_name

#: They make, fill, move or describe a tensor, and are not views by their schemas.
_COMPUTE_NOTHING = frozenset(
    """
    empty empty_like empty_strided empty_permuted new_empty new_empty_strided zeros zeros_like new_zeros ones ones_like
    new_ones full full_like new_full fill zero scalar_tensor eye efficientzerotensor lift lift_fresh_copy
    unsafe_view unsafe_split unsafe_split_with_sizes unsafe_chunk resize resize_as resize_output set pin_memory
    record_stream make_dep_token new_zeros_with_same_feature_meta lazy_clone sparse_coo_tensor_with_dims_and_tensors
    """.split()  # noqa: SIM905
)


@cache
def computes(op: Any) -> bool:
    if not isinstance(op, torch._ops.OpOverload) or op.namespace != "aten":
        return False
    if op.is_view or torch.Tag.inplace_view in op.tags or plain_name(op) in _COMPUTE_NOTHING:
        return False
    names = {argument.name for argument in op._schema.arguments}
    if torch.Tag.nondeterministic_seeded in op.tags and names.isdisjoint(("dropout_p", "dropout")):
        return False
    return op._schema.is_mutable or any("Tensor" in str(one.type) for one in op._schema.returns)


@dataclass(frozen=True)
class LiveCall:
    """`arguments` go by name, in the order of the op's schema."""

    op: Any
    arguments: Mapping[str, Any]

    @staticmethod
    def of(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> LiveCall:
        return LiveCall(op, by_name(op, args, dict(kwargs)))

    def as_given(self, changed: Callable[[Any], Any] = lambda value: value) -> tuple[list[Any], dict[str, Any]]:
        """The operands in order and by name, as the dispatcher gives them."""
        operands = self.operands
        ordered = [one.name for one in self.op._schema.arguments if not one.kwarg_only and one.name in operands]
        named = {name: changed(value) for name, value in operands.items() if name not in ordered}
        return [changed(operands[name]) for name in ordered], named

    def takes(self, name: str) -> bool:
        return any(one.name == name for one in self.op._schema.arguments)

    def argument(self, name: str) -> Any:
        """Its default if it is left out, and None if the op has no such argument."""
        defaults = (one.default_value for one in self.op._schema.arguments if one.name == name)
        return self.arguments[name] if name in self.arguments else next(defaults, None)

    @property
    def operands(self) -> dict[str, Any]:
        """The arguments that the call reads."""
        return {name: value for name, value in self.arguments.items() if name not in self.out_names}

    @property
    def _device_types(self) -> set[str]:
        asked_for = [torch.device(self.arguments["device"])] if self.arguments.get("device") else []
        return {device.type for device in (*asked_for, *(x.device for x in tensors_in(dict(self.arguments))))}

    @property
    def is_on_a_gpu(self) -> bool:
        return "cuda" in self._device_types

    @property
    def is_on_the_cpu(self) -> bool:
        return self._device_types <= {"cpu"}

    @property
    def outs(self) -> list[Any]:
        return tensors_in([self.arguments.get(name) for name in self.out_names])

    @property
    def out_names(self) -> list[str]:
        """Those of `out=` and its kin, whose old values do not matter."""
        return [one.name for one in self.op._schema.arguments if one.is_out]

    @property
    def overwritten_names(self) -> list[str]:
        """Batch norm updates its running moments only in training, and not in its backward pass."""
        is_training = self.arguments.get("training", False)
        return [
            one.name
            for one in self.op._schema.arguments
            if is_written(one) and not one.is_out and (one.alias_info or is_training) and one.name in self.arguments
        ]

    @property
    def overwritten(self) -> list[Any]:
        return tensors_in([self.arguments[name] for name in self.overwritten_names])

    def outputs(self, result: Any) -> list[Any]:
        """What the op returned, with None for what is no tensor, and then what else it wrote."""
        returned = [] if result is None else [y if isinstance(y, torch.Tensor) else None for y in tree_leaves(result)]
        written = [*self.outs, *self.overwritten]
        return [*returned, *(x for x in written if not any(x is y for y in returned))]
