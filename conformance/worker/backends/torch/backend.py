"""Runs PyTorch in a worker."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from conformance.worker.api import require
from conformance.worker.backends.base import Backend, Differentiator, Function, Unavailable
from conformance.worker.backends.torch import CANNOT_WRAP, KERNELS, LIBRARIES, modes, packing
from conformance.worker.backends.torch.accelerator import Accelerator, other_accelerator
from conformance.worker.backends.torch.poison import poison_free_blocks, poisoned_empty
from conformance.worker.carriers import is_carried, is_low_bit, is_packed
from conformance.worker.differentiation import Differentiation
from conformance.worker.guards import Guarded
from conformance.worker.heap import poisoned_heap
from conformance.worker.host import cpu_name
from conformance.worker.messages import Placement
from conformance.worker.modes import CAPTURED

#: Most Radeons have flash and memory-efficient attention only if this is 1.
_MORE_ATTENTION = "TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL"
#: The least of a GPU's memory that is poisoned before a call.
_SPARE_BYTES = 1 << 26


class Torch(Backend):
    name = "torch"
    has_low_bit = True
    has_strides = True
    differentiates = True
    imported_late = ("torch.fx.experimental.symbolic_shapes",)
    cannot_wrap = CANNOT_WRAP
    _other: Accelerator | None = None
    _compiler: modes.Compiler | None = None

    def __init__(self, device: str, index: int, variants: Sequence[str]) -> None:
        super().__init__(device, index, variants)
        self.place = f"cuda:{index}" if self.on_gpu else "cpu"
        self.settings: dict[str, Any] = {}
        self._other = None if device in ("gpu", "cpu") else Accelerator(device)
        if self.on_gpu:
            self._set_up_gpu()
        elif self._other:
            self.found_devices(self._other.count)
            self._other.select(index)
            self.place = f"{device}:{index}"
        else:
            self.found_devices(1)
        self._compiler = modes.Compiler() if "compile" in variants else None
        if "flex" in variants:
            modes.compile_every_form()
        if self.is_mapped:
            torch._C._functorch._set_vmap_fallback_enabled(False)  # It would loop over the members, with a warning.

    @classmethod
    def holding(cls, array: Any) -> Torch:
        backend = cls.as_found(str(array.device))
        backend.settings = {}
        if array.device.type not in ("cpu", "cuda"):
            backend._other = Accelerator(array.device.type)
            backend._other.index = backend.index
        return backend

    @classmethod
    def place_for(cls, device: str) -> str:
        name = device.replace("gpu", "cuda") or ("cuda" if torch.cuda.is_available() else "cpu")
        return str(torch.empty(0, device=name).device)

    def _set_up_gpu(self) -> None:
        self.host_bytes = 0
        if not (torch.version.cuda or torch.version.hip):
            if other := other_accelerator():
                raise Unavailable(f"torch {torch.__version__} has no CUDA or ROCm, but {other}; name torch:{other}")
            raise Unavailable(f"torch {torch.__version__} is a CPU build, without CUDA or ROCm")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if not torch.cuda.is_available():
                why = "".join(f": {warning.message}" for warning in caught[:1])
                raise Unavailable(f"torch {torch.__version__} finds no usable GPU{why}")
        self.found_devices(torch.cuda.device_count())
        torch.cuda.set_device(self.index)
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = self.allows_tf32
        if "magma" in self.variants and not torch.cuda.has_magma:
            raise Unavailable(f"torch {torch.__version__} was built without MAGMA")
        for library in set(LIBRARIES).intersection(self.variants):
            torch.backends.cuda.preferred_linalg_library(library)
        for kernel in set(KERNELS).intersection(self.variants):
            for name, key in KERNELS.items():
                getattr(torch.backends.cuda, f"enable_{key}_sdp")(name == kernel)
        torch.backends.cudnn.benchmark = "autotune" in self.variants
        self.settings = {
            "tf32": torch.backends.cuda.matmul.allow_tf32,
            "linalg_library": str(torch.backends.cuda.preferred_linalg_library()).split(".")[-1].lower(),
        }
        if torch.version.hip:
            self.settings[_MORE_ATTENTION] = os.environ.get(_MORE_ATTENTION, "")

    def describe(self) -> dict[str, Any]:
        if self._other:
            return self._other.describe()
        versions = {"torch": torch.__version__}
        if not self.on_gpu:
            return {"platform": "cpu", "device": cpu_name(), "versions": versions}
        card = torch.cuda.get_device_properties(self.index)
        if torch.version.hip:
            label = re.search(r"\+rocm([0-9.]*[0-9])", torch.__version__)
            versions.update(hip=torch.version.hip, rocm=getattr(torch.version, "rocm", None) or (label and label[1]))
            architecture = getattr(card, "gcnArchName", "").split(":")[0]
        else:
            versions.update(cuda=torch.version.cuda)
            architecture = f"sm_{card.major}{card.minor}"
        for line in torch.__config__.show().splitlines():
            if line.strip(" -").startswith("Magma "):
                versions["magma"] = line.split()[-1]
        return {
            "platform": "rocm" if torch.version.hip else "cuda",
            "device": card.name,
            "architecture": architecture,
            "memory": card.total_memory,
            "versions": versions,
            "capabilities": {"magma": bool(torch.cuda.has_magma)},
            "settings": self.settings,
        }

    def upload(self, array: Any, dtype: str) -> Any:
        name = dtype + packing.SUFFIX if is_packed(dtype) else dtype
        require(not is_low_bit(dtype) or hasattr(torch, name), f"this release has no {name}")
        if is_packed(dtype):
            require(array.ndim > 0 and array.shape[-1] % 2 == 0, f"torch packs {dtype} in pairs")
            return torch.from_numpy(packing.packed(array)).to(self.place).view(getattr(torch, name))
        return torch.from_numpy(array).to(self.place, getattr(torch, name), copy=True)

    @staticmethod
    def download(tensor: Any) -> Any:
        dtype = Torch.dtype_of(tensor)
        if is_packed(dtype):
            return packing.unpacked(tensor.detach().view(torch.uint8).cpu().numpy())
        tensor = tensor.detach().to("cpu", copy=True).resolve_conj().resolve_neg()
        return (tensor.float() if is_carried(dtype) else tensor).numpy()

    @staticmethod
    def dtype_of(tensor: Any) -> str:
        return str(tensor.dtype).removeprefix("torch.").removesuffix(packing.SUFFIX)

    def device_of(self, tensor: Any) -> str:
        return str(tensor.device)

    def empty(self, shape: tuple[int, ...], like: Any) -> Any:
        return like.new_empty(shape)

    def strided(self, buffer: Any, shape: tuple[int, ...], strides: Sequence[int], offset: int) -> Any:
        return buffer.as_strided(shape, strides, offset)

    def triangle(self, tensor: Any, lower: bool) -> Any:
        return tensor.tril() if lower else tensor.triu()

    def has_layout(self, layout: str) -> bool:
        return True

    def arrange(self, tensor: Any, placement: Placement) -> Any:
        require(placement.strides is None or not is_packed(placement.dtype), "torch copies no packed values")
        return super().arrange(tensor.conj_physical().conj() if placement.layout == "conjugated" else tensor, placement)

    def guard(self, tensor: Any, placement: Placement) -> Guarded:
        require(not is_packed(placement.dtype), "torch copies no packed values")
        if placement.layout != "conjugated":
            return super().guard(tensor, placement)
        guarded = super().guard(tensor.conj_physical(), placement)
        return dataclasses.replace(guarded, tensor=guarded.tensor.conj())

    def itemsize(self, tensor: Any) -> int:
        return int(tensor.element_size())

    @contextlib.contextmanager
    def _poisoning(self, nbytes: int) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self.on_gpu:
                poison_free_blocks(self.place, max(nbytes, _SPARE_BYTES))
            if self.place == "cpu":
                stack.enter_context(poisoned_heap())
            stack.enter_context(poisoned_empty(torch._C._dispatch_key_for_device(torch.device(self.place).type)))
            yield

    def compiled_whole(self, function: Function, derivative: Differentiation, wrt: Sequence[int]) -> Function:
        if not self._compiler or self.is_mapped:
            return super().compiled_whole(function, derivative, wrt)
        # As in a program, autograd calls the compiled function, whose backward pass is then compiled too.
        return self.transformed(self.compiled(function), derivative, wrt)

    def compiled(self, function: Function) -> Function:
        compiler = self._compiler
        return (lambda *arguments: compiler.call(function, arguments, self.dynamic)) if compiler else function

    def under_autocast(self, call: Callable[..., Any], dtype: str) -> Callable[..., Any]:
        device, half = torch.device(self.place).type, getattr(torch, dtype)

        def cast(*operands: Any, **keywords: Any) -> Any:
            with torch.autocast(device, half):
                return call(*operands, **keywords)

        return cast

    def vmap(self, function: Function, arrays: Sequence[Any]) -> Sequence[Any]:
        return tuple(torch.vmap(function)(*arrays))

    def stack(self, tensors: Sequence[Any]) -> Any:
        require(not is_packed(self.dtype_of(tensors[0])), "torch copies no packed values")
        return torch.stack(tensors)

    def swap_ends(self, tensor: Any) -> Any:
        return tensor.transpose(0, -1)

    def concatenate(self, tensors: Sequence[Any]) -> Any:
        return torch.cat(tensors, -1)

    def cast(self, tensor: Any, dtype: str) -> Any:
        return tensor.to(getattr(torch, dtype))

    def replayed(self, function: Function, others: Sequence[Any], tensors: Sequence[Any]) -> Sequence[Any]:
        self.worn_out = True  # Until the capture has ended well: one that fails leaves its stream unusable.
        with self.poisoned():  # Free blocks cannot be filled during a capture.
            outputs = modes.replayed(function, others, tensors)
        self.worn_out = False
        self.synchronize()
        return outputs

    def vjp_and_jvp(self, derivative: Differentiation) -> tuple[Differentiator, Differentiator]:
        is_offered = not self._compiler or self.is_mapped or derivative.is_gradient
        require(is_offered, "torch.compile has no forward mode or second derivative")
        if not (self.is_mapped or derivative.is_second):
            return self.vjp, self.jvp
        # Gradients go through autograd where they can, as in most programs. Only torch.func nests forward mode.
        is_eager = not (self.is_mapped or derivative.has_forward_step)
        return modes.eager_vjp if is_eager else modes.func_vjp, modes.func_jvp

    def vjp(self, function: Function, operands: Sequence[Any], cotangents: Sequence[Any]) -> Sequence[Any]:
        leaves = [operand.detach().requires_grad_() for operand in operands]
        # A real sign, say, is piecewise constant and carries no graph.
        live = [pair for pair in zip(function(*leaves), cotangents) if pair[0].requires_grad]
        return tuple(torch.autograd.grad([output for output, _ in live], leaves, [seed for _, seed in live]))

    def jvp(self, function: Function, operands: Sequence[Any], tangents: Sequence[Any]) -> Sequence[Any]:
        with forward_ad.dual_level():
            duals = map(forward_ad.unpack_dual, function(*map(forward_ad.make_dual, operands, tangents)))
            return [torch.zeros_like(value) if tangent is None else tangent.clone() for value, tangent in duals]

    def is_tracked(self, tensor: Any) -> bool:
        return bool(tensor.requires_grad) or forward_ad.unpack_dual(tensor).tangent is not None

    def set_threads(self, count: int) -> None:
        require(self.place == "cpu", "a GPU has no thread count to set")
        torch.set_num_threads(count)

    def synchronize(self) -> None:
        if self._other:
            self._other.synchronize()
        if self.on_gpu and not (self.execution is CAPTURED and torch.cuda.is_current_stream_capturing()):
            torch.cuda.synchronize(self.index)

    def cached_bytes(self) -> int:
        if self._other:
            return self._other.cached_bytes()
        return int(torch.cuda.memory_reserved()) if self.on_gpu else 0

    def release(self) -> bool:
        if self._other:
            self._other.release()
        if self.on_gpu:
            torch.cuda.empty_cache()
        return True

    def free_memory(self) -> int | None:
        if self._other:
            return self._other.free_memory()
        return int(torch.cuda.mem_get_info()[0]) if self.on_gpu else super().free_memory()


BACKEND = Torch
