"""Writing down each op that a torch function dispatches, forward and backward."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from conformance.checks.formats import TF32, Format
from conformance.errors import CannotJudge
from conformance.replay.rules import NeedsNumPy
from conformance.replay.torch.steps import (
    Place,
    Sort,
    Step,
    by_name,
    draws_random_numbers,
    is_written,
    plain_name,
    sort_of,
)


@dataclass
class Slot:
    """A storage of `size` real numbers or integers. One that the function was given or captured has `contents`."""

    dtype: Any
    size: int
    contents: Any = None
    is_computed: bool = False
    product: int = -1
    #: Whether an operand went into it.
    is_fed: bool = False


def whole_storage(tensor: Any) -> Any:
    """As a flat tensor, of the real parts' dtype for a complex one."""
    dtype = tensor.dtype.to_real() if tensor.is_complex() else tensor.dtype
    return torch.empty(0, dtype=dtype, device=tensor.device).set_(tensor.untyped_storage())


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.slots: list[Slot] = []
        self.steps: list[Step] = []
        # A weak reference keeps a storage's address from being used again, but not its memory.
        self._numbers: dict[Any, int] = {}
        self._captured: list[tuple[Any, Slot]] = []

    def operand(self, tensor: Any) -> Place:
        """Its values are given anew to each replay."""
        place = self.place(tensor, is_new=True)
        self.slots[place.slot].is_fed = True
        return place

    def place(self, tensor: Any, is_new: bool = False) -> Place:
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta or tensor.is_quantized:
            raise CannotJudge("it uses a tensor that is not a dense array")
        if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise CannotJudge(f"it uses a {type(tensor).__name__}")
        key = StorageWeakRef(tensor.untyped_storage())
        if key not in self._numbers:
            self._numbers[key] = len(self.slots)
            self.slots.append(self._slot_for(tensor, is_new))
        slot = self.slots[number := self._numbers[key]]
        slot.size = max(slot.size, tensor.untyped_storage().nbytes() // slot.dtype.itemsize)
        view = tuple(tensor.shape), tensor.stride(), tensor.storage_offset(), tensor.is_conj(), tensor.is_neg()
        return Place(number, tensor.dtype, *view, slot.is_computed, slot.product)

    def _slot_for(self, tensor: Any, is_new: bool) -> Slot:
        slot = Slot(tensor.dtype.to_real() if tensor.is_complex() else tensor.dtype, 0)
        if not is_new:
            storage = whole_storage(tensor)
            slot.contents = storage.clone()
            self._captured.append((storage, slot))
        return slot

    def _known(self, tensor: Any) -> Slot | None:
        number = self._numbers.get(StorageWeakRef(tensor.untyped_storage()))
        return None if number is None else self.slots[number]

    def is_fed(self, tensor: Any) -> bool:
        slot = self._known(tensor)
        return slot is not None and slot.is_fed

    def is_captured(self, tensor: Any) -> bool:
        slot = self._known(tensor)
        return slot is None or slot.contents is not None

    def restore(self) -> None:
        """Undo what the function wrote to the tensors that it captured, such as a module's running statistics."""
        written = {id(self.slots[place.slot]) for step in self.steps for place in step.writes}
        for storage, slot in self._captured:
            if id(slot) in written:
                storage[: len(slot.contents)].copy_(slot.contents)
        self._captured.clear()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = by_name(op, args, kwargs or {})
        if draws_random_numbers(op, given):
            raise CannotJudge(f"it draws random numbers, in {op.overloadpacket.__name__}")
        if plain_name(op).endswith("norm_backward") and op in decomposition_table:
            return self._by_its_formula(op, args, kwargs or {})
        arguments = tree_map_only(torch.Tensor, self.place, given)
        found = op(*args, **(kwargs or {}))
        is_a_view = torch.Tag.inplace_view in op.tags or op.namespace == "profiler"
        if not is_a_view:
            self._record(op, given, arguments, found)
        return found

    def _by_its_formula(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Its terms cancel in a way that no move of its arguments shows. So torch's own formula for it is recorded,
        although the values that go on are the kernel's.
        """
        with self:
            found = decomposition_table[op](*args, **kwargs)
        for own, kernels in zip(found, op(*args, **kwargs), strict=True):
            if own is not None and kernels is not None:
                own.copy_(kernels.view(own.shape))
        return found

    def write_down(self, op: Any, given: dict[str, Any], found: Any, cut_to: Format | None) -> None:
        """Add the step of a call that has run elsewhere, from copies of its arguments and results."""
        self._record(op, given, tree_map_only(torch.Tensor, self.place, given), found)
        self.steps[-1].cut_to = cut_to

    def _record(self, op: Any, given: dict[str, Any], arguments: dict[str, Any], found: Any) -> None:
        reads = [one for one in tree_leaves(arguments) if isinstance(one, Place)]
        read, leaves = {place.slot for place in reads}, tree_leaves(found)
        results = [self.place(one, is_new=True) if isinstance(one, torch.Tensor) else None for one in leaves]
        results = [place if place and place.slot not in read else None for place in results]
        targets = {one.name: given.get(one.name) for one in op._schema.arguments if is_written(one)}
        arguments.update(tree_map_only(torch.Tensor, self.place, {k: v for k, v in targets.items() if k in given}))
        writes = [self.place(one) for one in tree_leaves(targets) if isinstance(one, torch.Tensor)]
        number = found if isinstance(found, bool | int | float) else None
        if not (any(results) or writes or (reads and number is not None)):
            return
        device = next(one.device for one in tree_leaves([found, given]) if isinstance(one, torch.Tensor))
        decides = any(place.format and place.is_computed for place in reads)
        decisions = {
            at: leaves[at].clone() for at, place in enumerate(results) if decides and place and not place.format
        }
        is_backward = torch._C._current_autograd_node() is not None
        factors = _allowed_factors(op, reads, device)
        outs = [arguments[one.name] for one in op._schema.arguments if one.is_out and one.name in arguments]
        reads = [place for place in reads if not any(place is out for out in outs)] if outs else reads
        step = Step(op, arguments, reads, writes, results, device, is_backward, factors, number, decisions)
        self.steps.append(step)
        sources = [self.slots[number] for number in read]
        for place in step.outputs:
            slot = self.slots[place.slot]
            slot.is_computed |= step.sort is not Sort.EXACT or any(one.is_computed for one in sources)
            slot.product = (
                place.slot if step.sort is Sort.PRODUCT else max((one.product for one in sources), default=-1)
            )
            slot.is_fed |= any(one.is_fed for one in sources)

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Attention is written out meanwhile, since its fused kernels have no double precision."""
        try:
            with sdpa_kernel(SDPBackend.MATH), _Watch(self), self:
                yield
        finally:
            self.restore()


def allows_tf32(is_convolution: bool) -> bool:
    """For float32 on a GPU. torch refuses to read its older flags once the newer ones have been set."""
    cuda, cudnn = torch.backends.cuda, torch.backends.cudnn
    if not hasattr(torch.backends, "fp32_precision"):
        return bool((cudnn if is_convolution else cuda.matmul).allow_tf32)
    return bool((cudnn.conv if is_convolution else cuda.matmul).fp32_precision == "tf32")


def _allowed_factors(op: Any, reads: list[Place], device: Any) -> Format | None:
    is_single = any(place.dtype in (torch.float32, torch.complex64) for place in reads)
    if sort_of(op) is not Sort.PRODUCT or device.type != "cuda" or not is_single:
        return None
    return TF32 if allows_tf32("convolution" in op.name()) else None


class _Watch(TorchFunctionMode):
    """For what the dispatcher does not see."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name in ("__array__", "numpy") and self._recorder.is_fed(args[0]):
            raise NeedsNumPy
        if name != "lstm":
            return function(*args, **(kwargs or {}))
        was_enabled, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False  # It has no float64.
        try:
            return function(*args, **(kwargs or {}))
        finally:
            torch.backends.mkldnn.enabled = was_enabled
