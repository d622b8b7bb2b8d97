"""Runs JAX in a worker."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxlib import xla_client

from conformance.worker import cuda_driver, tiles
from conformance.worker.api import require
from conformance.worker.backends.base import Backend, Function, Unavailable
from conformance.worker.backends.jax import CANNOT_WRAP, LACKS
from conformance.worker.carriers import in_its_carrier, is_low_bit
from conformance.worker.differentiation import Differentiation
from conformance.worker.host import cpu_name
from conformance.worker.tiles import Span, along, other_axes

#: Live compilations use up memory maps, and a process that runs out of them aborts.
_MAPS_BEFORE_CLEARING = 30_000
#: JAX's own pool never hands GPU memory back, so a worker that holds more than this is replaced.
_POOL_BYTES = 1 << 31
#: One setting's new name and its old one. jaxlib raises if it finds both.
_MEMORY_FRACTIONS = ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")

#: The suite's own helpers are not under test, and XLA's search for their fastest kernel takes longer than they do.
_UNTUNED: dict[str, Any] = {"compiler_options": {"xla_gpu_autotune_level": 0}}
_helper = partial(jax.jit, **(_UNTUNED if "compiler_options" in inspect.signature(jax.jit).parameters else {}))


# Periods and offsets are arguments of the helpers and not shapes, so that a case's two runs share their compilations.
@partial(_helper, static_argnums=(2, 3))
def _tile(padded: Any, period: Any, axis: int, length: int) -> Any:
    return jnp.take(padded, jnp.arange(length) % period, axis=axis, mode="clip")


@partial(_helper, static_argnums=(4, 5))
def _mismatches(tensor: Any, padded: Any, place: Any, tolerance: Any, axis: int, width: int) -> Any:
    """For each of `width` steps from `begin`, its bad elements. The span is `length` steps, `skipped` steps in."""
    begin, skipped, length, period = place
    got, steps = jax.lax.dynamic_slice_in_dim(tensor, begin, width, axis), jnp.arange(width) - skipped
    want = jnp.take(padded, steps % period, axis=axis, mode="clip")
    bad = got != want
    if jnp.issubdtype(got.dtype, jnp.inexact):
        bad &= ~(abs(got - want) <= tolerance)
    counts = jnp.where((steps >= 0) & (steps < length), bad.sum(other_axes(got.ndim, axis), dtype=jnp.int32), 0)
    return ~counts.any(), counts


def _rounded_up(period: int) -> int:
    return max(1 << period.bit_length(), 16)


_window = _helper(jax.lax.dynamic_slice_in_dim, static_argnums=(2, 3))


class Jax(Backend):
    name = "jax"
    has_low_bit = True
    differentiates = True
    lacks = LACKS
    cannot_wrap = CANNOT_WRAP

    def __init__(self, device: str, index: int, variants: Sequence[str]) -> None:
        super().__init__(device, index, variants)
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        if not any(name in os.environ for name in _MEMORY_FRACTIONS):
            os.environ[_memory_fraction_name()] = "0.9"
        # Without a pool, workers can share a card. JAX then stops counting memory, so the driver has to be at hand.
        if self.on_gpu and cuda_driver.is_present():
            os.environ.setdefault("XLA_PYTHON_CLIENT_ALLOCATOR", "platform")
        self._allocator = os.environ.get("XLA_PYTHON_CLIENT_ALLOCATOR", "default")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "tensorfloat32" if self.allows_tf32 else "highest")
        if "jit" in variants and jax.config.jax_disable_jit:
            raise Unavailable("JAX_DISABLE_JIT is set, so nothing would be compiled")
        self._kind = device
        if device == "cpu":
            jax.config.update("jax_platforms", "cpu")
        try:
            devices = jax.devices(device if device in ("gpu", "cpu") else _as_registered(device))
        except RuntimeError as error:
            wanted = "GPU" if self.on_gpu else f"{device} device"
            raise Unavailable(f"JAX {jax.__version__} finds no usable {wanted}: {error}") from None
        self.found_devices(len(devices))
        self.device = devices[index]
        jax.config.update("jax_default_device", self.device)
        self.place = str(self.device)
        self._jitted: dict[str, Function] = {}
        self._signatures: set[Any] = set()

    @classmethod
    def holding(cls, array: Any) -> Jax:
        return cls.as_found(str(min(array.devices(), key=lambda one: one.id)))

    @classmethod
    def place_for(cls, device: str) -> str:
        kind, _, index = device.partition(":")
        return str(jax.devices(kind or None)[int(index or 0)])

    @classmethod
    def as_found(cls, place: str) -> Jax:
        device = next((one for one in jax.devices() if str(one) == place), None)
        device = device or next(one for one in jax.devices("cpu") if str(one) == place)
        backend = super().as_found(f"{device.platform}:{device.id}")
        backend.device, backend.place, backend._kind = device, place, device.platform
        backend._allocator = os.environ.get("XLA_PYTHON_CLIENT_ALLOCATOR", "default")
        backend._jitted, backend._signatures = {}, set()
        return backend

    def describe(self) -> dict[str, Any]:
        found: dict[str, Any] = {
            "platform": "cpu",
            "device": cpu_name(),
            "versions": {"jax": jax.__version__, "jaxlib": jax.lib.__version__},
            "settings": {
                "x64": bool(jax.config.jax_enable_x64),
                "matmul_precision": str(jax.config.jax_default_matmul_precision),
                "preallocate": False,
            },
        }
        if self.on_gpu:
            text = self.device.client.platform_version.lower()
            platform = "rocm" if "rocm" in text else "cuda"
            capability = str(getattr(self.device, "compute_capability", ""))
            found.update(
                platform=platform,
                device=self.device.device_kind,
                architecture=capability if platform == "rocm" else "sm_" + capability.replace(".", ""),
            )
            # The number may be HIP's, which ROCm's is never below.
            found["versions"]["hip" if platform == "rocm" else "cuda"] = _toolkit_version(platform, text)
            found["settings"]["allocator"] = self._allocator
        elif self._kind != "cpu":
            found.update(platform=self._kind, device=self.device.device_kind)
            found["settings"]["platform_version"] = " ".join(self.device.client.platform_version.split())
        return found

    def compiled(self, function: Function) -> Function:
        return self._jitted.setdefault(function.__qualname__, jax.jit(function)) if "jit" in self.variants else function

    def vmap(self, function: Function, arrays: Sequence[Any]) -> Sequence[Any]:
        return tuple(jax.vmap(function)(*arrays))

    def stack(self, tensors: Sequence[Any]) -> Any:
        return jnp.stack(tensors)

    def concatenate(self, tensors: Sequence[Any]) -> Any:
        return jnp.concatenate(tensors, -1)

    def evaluate(
        self,
        function: Function,
        operands: Sequence[Any],
        derivative: Differentiation,
        wrt: Sequence[int],
        seeds: Sequence[Any],
    ) -> Sequence[Any]:
        signature = (function.__qualname__, *((np.shape(x), getattr(x, "dtype", x)) for x in operands))
        if signature not in self._signatures:
            if len(self._signatures) % 8 == 7 and _memory_maps() > _MAPS_BEFORE_CLEARING:
                jax.clear_caches()
                self._jitted.clear()
            self._signatures.add(signature)
        return tuple(jax.block_until_ready(super().evaluate(function, operands, derivative, wrt, seeds)))

    def upload(self, array: Any, dtype: str) -> Any:
        require(not is_low_bit(dtype) or hasattr(jnp, dtype), f"this release has no {dtype}")
        # The copy matters on the CPU, where the result may share the host array's memory.
        return jax.device_put(array.astype(jnp.dtype(dtype)), self.device)

    @staticmethod
    def download(tensor: Any) -> Any:
        return in_its_carrier(np.asarray(tensor))

    def device_of(self, tensor: Any) -> str:
        if not isinstance(tensor, jax.Array):
            return "the host"
        names = ",".join(sorted(map(str, tensor.devices())))
        return f"another platform's {names}" if names == self.place and tensor.devices() != {self.device} else names

    def triangle(self, tensor: Any, lower: bool) -> Any:
        return jnp.tril(tensor) if lower else jnp.triu(tensor)

    def read(self, tensor: Any, axis: int, start: int, width: int) -> Any:
        wider = min(_rounded_up(width), tensor.shape[axis])
        begin = min(start, tensor.shape[axis] - wider)
        part = self.download(_window(tensor, np.int64(begin), wider, axis))
        return part[along(axis, start - begin, start - begin + width)]

    def exemplar(self, tile: Any, dtype: str, axis: int) -> Any:
        return self.upload(np.take(tile, np.arange(_rounded_up(tile.shape[axis])), axis, mode="wrap"), dtype)

    def tile(self, block: Any, dtype: str, axis: int, length: int) -> Any:
        return _tile(self.exemplar(block, dtype, axis), np.int64(block.shape[axis]), axis, length)

    def _compared(self, tensor: Any, exemplar: Any, span: Span, tolerance: float) -> tuple[Any, Any, int]:
        """Whether the span agrees; the bad elements at each step of a window around it; and where in that it starts."""
        axis, start, period, count = span
        steps, length = tensor.shape[axis], count * period
        width = min(max(tiles.CHUNK_ELEMENTS // (tensor.size // steps), length), steps)
        begin = min(start, steps - width)
        place = np.array([begin, start - begin, length, period], np.int64)
        agreed, counts = _mismatches(tensor, exemplar, place, float(tolerance), axis, width)
        return agreed, counts, start - begin

    def agrees(self, tensor: Any, exemplar: Any, span: Span, tolerance: float) -> Any:
        return self._compared(tensor, exemplar, span, tolerance)[0]

    def mismatches(self, tensor: Any, exemplar: Any, span: Span, tolerance: float) -> Any:
        _, counts, skipped = self._compared(tensor, exemplar, span, tolerance)
        return np.asarray(counts)[skipped:][: span.count * span.period].reshape(span.count, span.period).sum(1)

    def vjp(self, function: Function, operands: Sequence[Any], cotangents: Sequence[Any]) -> Sequence[Any]:
        # JAX applies the transpose of the derivative, where the others apply its adjoint.
        _, pull_back = jax.vjp(function, *operands)
        return [_conjugate(gradient) for gradient in pull_back(tuple(map(_conjugate, cotangents)))]

    def jvp(self, function: Function, operands: Sequence[Any], tangents: Sequence[Any]) -> Sequence[Any]:
        return tuple(jax.jvp(function, tuple(operands), tuple(tangents))[1])

    def release(self) -> bool:
        if not self.on_gpu or self._allocator == "platform":
            return True
        return bool((self.device.memory_stats() or {}).get("pool_bytes", np.inf) <= _POOL_BYTES)

    def free_memory(self) -> int | None:
        if self._kind == "cpu":
            return super().free_memory()
        if self.on_gpu and self._allocator == "platform":
            return cuda_driver.free_bytes(self.index)
        stats = self.device.memory_stats() or {}
        return int(stats["bytes_limit"] - stats["bytes_in_use"]) if stats.get("bytes_limit") else None


def _as_registered(platform: str) -> str:
    """A plugin's name may have capitals, which a target's has not."""
    from jax.extend.backend import backends

    return next((str(name) for name in backends() if name.lower() == platform), platform)


def _memory_fraction_name() -> str:
    new, old = _MEMORY_FRACTIONS
    return new if new in inspect.getsource(xla_client) else old


def _conjugate(tensor: Any) -> Any:
    return tensor.conj() if jnp.iscomplexobj(tensor) else tensor


def _toolkit_version(platform: str, text: str) -> str | None:
    """From `cuda 13000` or `rocm 60443482`. None where the string does not say."""
    match = re.search(platform + r" (\d+)(\.[\d.]+)?", text)
    if not match or match[2]:
        return match[1] + match[2] if match else None
    number = int(match[1])
    if platform == "cuda":
        return f"{number // 1000}.{number % 1000 // 10}"
    scale = 10**5 if number >= 10**7 else 100
    return f"{number // scale // 100}.{number // scale % 100}"


def _memory_maps() -> int:
    with open("/proc/self/maps", "rb") as maps:
        return maps.read().count(b"\n")


BACKEND = Jax
