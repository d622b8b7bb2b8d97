"""One recorded step, and what is known of each sort of op's rounding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any

import torch

from conformance.checks.formats import Format, format_of, has_format


def name_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def format_for(dtype: Any) -> Format | None:
    return format_of(name_of(dtype)) if has_format(name_of(dtype)) else None


@dataclass(frozen=True)
class Place:
    """A tensor, as a view of the storage with the number `slot`. Views need no steps of their own."""

    slot: int
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    is_conjugated: bool
    is_negated: bool
    #: Whether its values came of arithmetic, and are not merely copied from the operands.
    is_computed: bool
    #: The slot of the last matrix product that went into them, or -1.
    product: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def format(self) -> Format | None:
        return format_for(self.dtype)


class Sort(Enum):
    #: Each result is one of the arguments' elements, or exact for another reason.
    EXACT = auto()
    #: Exact, unless the result's dtype is coarser.
    CAST = auto()
    ELEMENTWISE = auto()
    PRODUCT = auto()
    #: Adds into places that indices give, in the result's own dtype.
    SCATTER = auto()
    #: Adds up a function of its argument, and scales or shifts by that sum.
    NORMALIZATION = auto()
    #: Anything else is taken to add up its first argument's elements.
    SUM = auto()


_NAMES = {
    Sort.EXACT: """
        abs adaptive_max_pool2d adaptive_max_pool3d amax amin aminmax cat ceil clamp clamp_max clamp_min clone
        conj_physical constant_pad_nd copysign cummax cummin diag_embed diagonal_backward diagonal_scatter embedding
        eye flip floor floor_divide fmax fmin gather hardtanh hardtanh_backward im2col index index_copy index_fill
        index_select kthvalue lift_fresh_copy masked_fill masked_scatter masked_select max max_pool2d_with_indices
        max_pool3d_with_indices maximum median min minimum nan_to_num neg pixel_shuffle pixel_unshuffle reflection_pad1d
        reflection_pad2d relu repeat replication_pad1d replication_pad2d roll round scatter select_backward
        select_scatter sgn sign slice_backward slice_scatter sort stack take threshold threshold_backward topk tril triu
        trunc unsafe_index unsafe_view upsample_nearest1d upsample_nearest2d upsample_nearest3d where zero
        empty empty_like empty_strided new_empty new_empty_strided zeros zeros_like new_zeros ones ones_like new_ones
        contiguous flatten reshape fill full full_like new_full scalar_tensor
    """,
    Sort.CAST: "copy to to_copy type_as",
    Sort.PRODUCT: """
        addbmm addmm addmm_activation addmv baddbmm bmm convolution convolution_backward dot grouped_mm mm mv vdot
    """,
    Sort.SCATTER: "index_add index_put index_put_impl put scatter_add scatter_reduce",
    Sort.NORMALIZATION: """
        batch_norm_with_update cudnn_batch_norm fused_rms_norm linalg_vector_norm log_softmax logcumsumexp logsumexp
        miopen_batch_norm native_batch_norm native_batch_norm_legit native_group_norm native_layer_norm norm
        safe_softmax softmax std std_mean var var_mean
    """,
    Sort.ELEMENTWISE: """
        arange elu_backward glu glu_backward hardsigmoid_backward hardswish hardswish_backward leaky_relu
        leaky_relu_backward linspace log_sigmoid_backward log_sigmoid_forward mish_backward polar softplus_backward
        amp_foreach_non_finite_check_and_unscale fused_adagrad fused_adam fused_adamw fused_sgd native_dropout_backward
    """,
}
_SORTS = {name: sort for sort, names in _NAMES.items() for name in names.split()}


@cache
def plain_name(op: Any) -> str:
    """`add` for `aten.add_.Tensor` and for `aten._foreach_add.List`."""
    return str(op.overloadpacket.__name__).removeprefix("_foreach_").strip("_")


@cache
def sort_of(op: Any) -> Sort:
    name = plain_name(op)
    if name in _SORTS:
        return _SORTS[name]
    is_elementwise = torch.Tag.pointwise in op.tags or op.name().startswith("aten::_foreach_")
    return Sort.ELEMENTWISE if is_elementwise else Sort.SUM


def is_written(argument: Any) -> bool:
    """For an argument of an op's schema. Batch norm does not declare that it writes its running statistics."""
    return bool(argument.alias_info and argument.alias_info.is_write) or argument.name.startswith("running_")


def by_name(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments in the order of its schema, without those that are left at their defaults."""
    names = [argument.name for argument in op._schema.arguments]
    given = {**dict(zip(names, args, strict=False)), **kwargs}
    return {name: given[name] for name in names if name in given}


def draws_random_numbers(op: Any, arguments: dict[str, Any]) -> bool:
    """Attention, dropout and recurrent layers are tagged so, whether or not they drop anything."""
    if torch.Tag.nondeterministic_seeded not in op.tags:
        return False
    names = {argument.name for argument in op._schema.arguments}
    if rate := names.intersection(("dropout_p", "dropout")) or ("dropout" in op.name() and {"p"}):
        return bool(arguments.get(rate.pop())) and arguments.get("train") is not False
    return True


@dataclass
class Step:
    """`arguments` have a `Place` for each tensor. `results` are flat, with None for what is no new tensor."""

    op: Any
    arguments: dict[str, Any]
    reads: list[Place]
    writes: list[Place]
    results: list[Place | None]
    device: Any
    is_backward: bool
    #: A format that torch's settings let it cut the factors of products to.
    cut_to: Format | None
    #: As they were recorded: the Python number that it gave, and the whole numbers that it made of floating-point ones.
    number: Any
    decisions: dict[int, Any]

    @property
    def name(self) -> str:
        return plain_name(self.op)

    @property
    def outputs(self) -> list[Place]:
        return [*filter(None, self.results), *self.writes]

    @property
    def format(self) -> Format | None:
        """That of its first floating-point output."""
        return next(filter(None, (place.format for place in self.outputs)), None)

    @property
    def sort(self) -> Sort:
        sort = sort_of(self.op)
        if self.name.startswith("index_put") and not self.arguments.get("accumulate"):
            return Sort.EXACT
        if sort is Sort.CAST and self.format:
            source = self.arguments.get("src", self.arguments["self"])
            is_coarser = isinstance(source, Place) and (not source.format or source.format.u < self.format.u)
            return sort if is_coarser else Sort.EXACT
        return sort if self.format else Sort.EXACT

    @property
    def factors(self) -> list[Place]:
        """Of a product, the arguments that are multiplied."""
        inexact = [place for place in self.reads if place.format and self.sort is Sort.PRODUCT]
        return {"convolution": inexact[:2], "convolution_backward": inexact[:3]}.get(self.name, inexact[-2:])

    @property
    def terms(self) -> float:
        """About how many terms it adds up for one element."""
        sizes = [place.size for place in self.outputs if place.format and place.size] or [1]
        inexact = [place for place in self.reads if place.format]
        if not inexact:
            return 1
        if self.name == "convolution":
            return math.prod(inexact[1].shape[1:])
        if self.name == "convolution_backward":
            return inexact[0].size / max(inexact[0].shape[1], 1)
        if self.sort is Sort.PRODUCT:
            return inexact[-2].shape[-1]
        ratio = max(place.size for place in inexact) / min(sizes)
        return ratio if ratio > 1 or self.sort is Sort.SCATTER else max(inexact[0].shape, default=1)
