"""What is known of an op before it is called, and a call's arguments taken apart."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from operator import attrgetter
from typing import Any, NamedTuple

import torch

from conformance.audit.judging import computes
from conformance.replay.torch.steps import is_written, plain_name

Tensor = torch.Tensor
#: A list of more tensors than this is described, measured and copied as a whole.
FEW = 4
_KIND, _SHAPE, _NBYTES = attrgetter("dtype", "device", "layout", "is_nested"), attrgetter("shape"), attrgetter("nbytes")
#: Ops of these namespaces compute nothing, or have not finished when they return.
_LEFT_ALONE = ("prim", "profiler", "debugprims", "streams")
COLLECTIVES = ("c10d", "_c10d_functional", "c10d_functional", "_c10d_functional_autograd", "_dtensor", "symm_mem")
#: Of their first argument they read nothing but the shape.
_IGNORE_THE_FIRST = ("copy", "fill", "zero")
#: Their other outputs are workspaces, or are padded with arbitrary values.
_ONE_OUTPUT = ("attention", "ctc_loss", "rnn", "cudnn_batch_norm", "batch_norm_with_update", "embedding_bag")


class Role(Enum):
    #: It neither reads nor writes values, as a view does not.
    PASSES = auto()
    HIGHER_ORDER = auto()
    #: `empty` and its kin.
    ALLOCATES = auto()
    #: It makes or writes values that are not worth judging: constants, random numbers, or another process's.
    FILLS = auto()
    #: It gives a Python number, and so waits for the device.
    TAKES_OUT = auto()
    COMPUTES = auto()
    CUSTOM = auto()


class Argument(NamedTuple):
    """A number that `is_a_value` is data, such as a step size. Any other is an option, such as an axis."""

    is_read: bool
    is_written: bool
    is_a_value: bool
    #: Whether it is a list that never has None in it.
    holds_tensors: bool


@dataclass(frozen=True, slots=True)
class Facts:
    """An op that `may_be_composite` is written in other ops, unless the device has a kernel for it."""

    name: str
    role: Role
    ordered: Sequence[Argument] = ()
    named: Mapping[str, Argument] | None = None
    may_be_composite: bool = False
    has_one_output: bool = False


class _Facts(dict[Any, Facts]):
    def __missing__(self, op: Any) -> Facts:
        if not isinstance(op, torch._ops.OpOverload):
            return Facts(op.name(), Role.HIGHER_ORDER)
        name, role = str(op.overloadpacket), _role(op)
        named = {one.name: _argument(op, role, at, one) for at, one in enumerate(op._schema.arguments)}
        has_one_output = role is Role.COMPUTES and "backward" not in name and any(part in name for part in _ONE_OUTPUT)
        self[op] = Facts(
            name, role, [*named.values()], named, has_kernel(op, "CompositeImplicitAutograd"), has_one_output
        )
        return self[op]


FACTS = _Facts()


def has_kernel(op: Any, key: str) -> bool:
    name = op.name()
    return bool(torch._C._dispatch_has_kernel(name) and torch._C._dispatch_has_kernel_for_dispatch_key(name, key))


def _role(op: Any) -> Role:
    name = plain_name(op)
    if op.namespace in _LEFT_ALONE or op.is_view:
        return Role.PASSES
    if not any("Tensor" in str(one.type) for one in (*op._schema.arguments, *op._schema.returns)):
        return Role.PASSES
    if op.namespace != "aten":
        return Role.FILLS if op.namespace in COLLECTIVES else Role.CUSTOM
    if computes(op):
        return Role.COMPUTES
    if name in ("local_scalar_dense", "equal", "is_nonzero"):
        return Role.TAKES_OUT
    if name.removeprefix("new_").startswith("empty"):
        return Role.ALLOCATES
    is_random = torch.Tag.nondeterministic_seeded in op.tags
    return Role.FILLS if is_random or (op._schema.is_mutable and torch.Tag.inplace_view not in op.tags) else Role.PASSES


def _argument(op: Any, role: Role, at: int, argument: Any) -> Argument:
    """The schemas of collectives do not say what they write."""
    is_unread = argument.is_out or role is Role.FILLS or (at == 0 and plain_name(op) in _IGNORE_THE_FIRST)
    is_a_moment = argument.name.startswith("running_") and not argument.alias_info
    writes = is_written(argument) and not (is_a_moment and "backward" in op.name())
    is_a_value = any(word in str(argument.type) for word in ("Tensor", "number", "float"))
    return Argument(
        not is_unread, writes or op.namespace in COLLECTIVES, is_a_value, str(argument.type) == "List[Tensor]"
    )


class NotDense(Exception):
    """The message says what the tensor is. It is empty for one that has no values."""


def is_dense(tensor: Any) -> bool:
    return tensor.layout is torch.strided and not (tensor.is_nested or tensor.is_meta or tensor.is_quantized)


def nbytes_of(tensors: Iterable[Any]) -> int:
    return sum(map(_NBYTES, tensors))


def are_alike(tensors: Sequence[Any]) -> bool:
    """Whether there are many, which are dense and have one dtype and one device."""
    return len(tensors) > FEW and len(set(map(_KIND, tensors))) == 1 and is_dense(tensors[0])


class Operands:
    """A call's arguments. This is worked out for every call, and so in one pass.

    `args` and `kwargs` have aliases of the tensors, which keep their shapes and hold no graph. `reads` has a tensor or
    a list of them for each argument that is read. `key` is the call's signature.
    """

    __slots__ = (
        "args",
        "is_complex",
        "is_in_place",
        "is_on_a_gpu",
        "key",
        "kwargs",
        "nbytes",
        "numbers",
        "reads",
        "writes",
    )

    def __init__(self, op: Any, facts: Facts, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.key: list[Any] = [id(op), *kwargs]
        self.reads: list[Any] = []
        self.writes: list[Any] = []
        self.numbers: list[float] = []
        self.nbytes, self.is_on_a_gpu, self.is_complex, self.is_in_place = 0, False, False, False
        self.args = [self._take(value, argument) for value, argument in zip(args, facts.ordered, strict=False)]
        named = facts.named or {}
        self.kwargs = {name: self._take(value, named[name]) for name, value in kwargs.items()}

    def _take(self, value: Any, argument: Argument) -> Any:
        if isinstance(value, Tensor):
            held = self._tensor(value)
            if argument.is_read:
                self.reads.append(held)
            if argument.is_written:
                self.writes.append(held)
                self.is_in_place |= argument.is_read
            return held
        if type(value) not in (list, tuple):
            self._other(value, argument)
            return value
        if not any(isinstance(one, Tensor) for one in value):
            for one in value:
                self._other(one, argument)
            return value
        if argument.holds_tensors and are_alike(value):
            held = tensors = self._alike(value)
        else:
            held = [None if one is None else self._tensor(one) for one in value]
            self.key += (one is None for one in held)
            tensors = [one for one in held if one is not None]
        if argument.is_read:
            self.reads.append(tensors)
        if argument.is_written:
            self.writes += tensors
            self.is_in_place |= argument.is_read
        return held

    def _alike(self, tensors: Sequence[Any]) -> list[Any]:
        """An optimizer's long lists hold most of a step's tensors. They are seldom reshaped, so they get no aliases."""
        self._tensor(tensors[0])
        self.key += (tuple(map(_SHAPE, tensors)), tuple(map(Tensor.stride, tensors)))
        self.nbytes += nbytes_of(tensors[1:])
        return list(tensors)

    def _tensor(self, tensor: Any) -> Any:
        if not is_dense(tensor):
            raise NotDense("" if tensor.is_meta else "it takes a sparse, nested or quantized tensor")
        dtype, is_on_a_gpu = tensor.dtype, tensor.is_cuda
        self.key += (tensor.shape, tensor.stride(), dtype, is_on_a_gpu, tensor.data_ptr() & 15)
        self.nbytes += tensor.nbytes
        self.is_on_a_gpu |= is_on_a_gpu
        self.is_complex |= dtype.is_complex
        return tensor.detach()

    def _other(self, value: Any, argument: Argument) -> None:
        """Kernels have code of their own for a few small values, such as an exponent of 2 or of 0.5."""
        kind = type(value)
        if kind is float:
            self.numbers.append(value)
        if argument.is_a_value and kind in (int, float):
            self.key.append((kind, -2 <= value <= 3 and value * 2 % 1 == 0 and (value,)))
        else:
            self.key.append(value if kind in _OPTIONS else kind)
            self.is_on_a_gpu |= kind is torch.device and value.type == "cuda"


_OPTIONS = {int, bool, str, torch.dtype, torch.device, torch.layout, torch.memory_format}


def tensors_among(values: Iterable[Any]) -> list[Any]:
    """Those in lists too."""
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_among(value)
    return found
