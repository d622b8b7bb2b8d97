"""The extents of tensors, taken once for each storage and without waiting for a GPU.

Each result is measured as it is made, and its extent stays on its storage for the calls that read it. On a GPU the two
ends stay on the device until a batch of them is fetched.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from conformance.audit.extents import NOTHING, Extent, level_of
from conformance.audit.torch.ops import are_alike, is_dense

#: The types of device whose extents are fetched later.
DEFERRED = ("cuda",)
#: For the storage of `empty`, whose values mean nothing.
UNWRITTEN = Extent()
_FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
_ORDERED = {*_FLOATS, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}


def is_deferred(is_on_a_gpu: bool) -> bool:
    return ("cuda" if is_on_a_gpu else "cpu") in DEFERRED


def _real(tensor: Any) -> Any:
    """As a tensor that `aminmax` takes, or None."""
    if not (is_dense(tensor) and tensor.numel()):
        return None
    dtype = tensor.dtype
    if dtype in _ORDERED:
        return tensor
    if dtype.is_complex:
        return torch.view_as_real(tensor.conj() if tensor.is_conj() else tensor)
    return tensor.to(torch.bfloat16) if str(dtype).startswith("torch.float8") else None


def _go_together(tensors: Sequence[Any]) -> bool:
    """Whether a GPU takes them all in one call."""
    is_fit = are_alike(tensors) and tensors[0].dtype in _FLOATS and tensors[0].device.type in DEFERRED
    return is_fit and all(map(torch.Tensor.numel, tensors))


def copies_of(tensors: Sequence[Any]) -> list[Any]:
    return list(torch._foreach_mul(tensors, 1)) if _go_together(tensors) else [one.clone() for one in tensors]


#: Marks from an earlier audit are void, since the writes between the two were not seen.
_audit = [0]


def forget_marks() -> None:
    _audit[0] += 1


def mark(tensor: Any, extent: Extent | None) -> None:
    tensor.untyped_storage()._audit_extent = extent


def marked(tensor: Any) -> Extent | None:
    extent = getattr(tensor.untyped_storage(), "_audit_extent", None)
    return extent if extent is None or extent is UNWRITTEN or extent.audit == _audit[0] else None


def joined(extents: Extent | Sequence[Extent]) -> Extent:
    if isinstance(extents, Extent):
        return extents
    whole = Extent(min((one.low for one in extents), default=0.0), max((one.high for one in extents), default=0.0))
    whole.level = level_of(extents)
    return whole


class Meter:
    """Measures for one batch of calls. After `send`, `fill` gives the extents their values."""

    def __init__(self) -> None:
        #: By device, stream and dtype: the stream, the extents that wait, and their ends.
        self._waiting: dict[Any, tuple[Any, list[Extent], list[Any]]] = {}
        self._sent: list[tuple[list[Extent], Any, Any]] = []

    def of_operand(self, operand: Any) -> Extent | list[Extent]:
        """For a tensor or a list of them. A view gets the extent of its whole storage, if that is known."""
        if type(operand) is not list:
            extent = marked(operand)
            return self._marking(operand) if extent is None or extent is UNWRITTEN else extent
        known = [marked(one) for one in operand]
        unknown = [one for one, extent in zip(operand, known, strict=True) if extent is None or extent is UNWRITTEN]
        return [*{*known} - {None, UNWRITTEN}, *self._of_all(unknown)]  # type: ignore[list-item]

    def of_result(self, result: Any) -> Extent | list[Extent]:
        return self._of_all(result) if type(result) is list else self._marking(result)

    def of_tensor(self, tensor: Any) -> Extent:
        real = _real(tensor)
        return NOTHING if real is None else self._of_ends(*torch.aminmax(real))

    def _marking(self, tensor: Any) -> Extent:
        extent = self.of_tensor(tensor)
        if extent is not NOTHING:
            _mark_if_whole(tensor, extent)
        return extent

    def _of_all(self, tensors: Sequence[Any]) -> list[Extent]:
        if not _go_together(tensors):
            return [self._marking(one) for one in tensors]
        size = torch.stack(torch._foreach_norm(tensors, torch.inf)).amax()
        extent = self._of_ends(-size, size)
        for one in tensors:
            _mark_if_whole(one, extent)
        return [extent]

    def _of_ends(self, low: Any, high: Any) -> Extent:
        device = low.device
        if device.type not in DEFERRED:
            return Extent(float(low), float(high))
        key = device, low.is_cuda and torch._C._cuda_getCurrentRawStream(device.index), low.dtype
        if key not in self._waiting:
            self._waiting[key] = torch.cuda.current_stream(device) if low.is_cuda else None, [], []
        _, extents, ends = self._waiting[key]
        extents.append(extent := Extent())
        ends += (low, high)
        return extent

    def send(self) -> None:
        for stream, extents, ends in self._waiting.values():
            if stream is None:
                self._sent.append((extents, torch.stack(ends), None))
                continue
            with torch.cuda.device(stream.device), torch.cuda.stream(stream):
                self._sent.append((extents, torch.stack(ends).to("cpu", non_blocking=True), stream.record_event()))
        self._waiting.clear()

    def has_arrived(self) -> bool:
        return all(event is None or event.query() for _, _, event in self._sent)

    def fill(self) -> None:
        for extents, ends, event in self._sent:
            if event is not None:
                event.synchronize()
            values = ends.tolist()
            for extent, low, high in zip(extents, values[::2], values[1::2], strict=True):
                extent.fill(low, high)
        self._sent.clear()


def _mark_if_whole(tensor: Any, extent: Extent) -> None:
    storage = tensor.untyped_storage()
    extent.audit, storage._audit_extent = _audit[0], extent if tensor.nbytes == storage.nbytes() else None


def extents_now(tensors: Sequence[Any]) -> list[Extent]:
    """Waits for the device, once. It neither trusts nor leaves a mark, since a kernel may write where no op does."""
    meter = Meter()
    extents = [meter.of_tensor(one.detach()) for one in tensors]
    meter.send()
    meter.fill()
    return extents
