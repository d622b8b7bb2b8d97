"""JAX on the CPU, CUDA or ROCm."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conformance.worker.backends.base import Backend, Function, Unavailable, cpu_name

#: Live compilations use up memory maps, and a process that runs out of them aborts.
_MAPS_BEFORE_CLEARING = 30_000


@partial(jax.jit, static_argnums=(2, 3))
def _tile(padded: Any, period: Any, axis: int, length: int) -> Any:
    return jnp.take(padded, jnp.arange(length) % period, axis=axis, mode="clip")


@partial(jax.jit, static_argnums=(2,))
def _mismatches(got: Any, want: Any, axis: int, tolerance: Any) -> Any:
    bad = ~((got == want) | (abs(got - want) <= tolerance))
    return bad.any(), bad.sum([other for other in range(got.ndim) if other != axis], dtype=jnp.int32)


_window = jax.jit(jax.lax.dynamic_slice_in_dim, static_argnums=(2, 3))


class Jax(Backend):
    name = "jax"
    differentiates = True
    compiles = True

    def __init__(self, device: str, index: int, variants: Sequence[str]) -> None:
        super().__init__(device, index, variants)
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.9")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        if not self.on_gpu:
            jax.config.update("jax_platforms", "cpu")
        try:
            devices = jax.devices(device)
        except RuntimeError as error:
            raise Unavailable(f"JAX {jax.__version__} finds no usable GPU: {error}") from None
        self.found_devices(len(devices))
        self.device = devices[index]
        jax.config.update("jax_default_device", self.device)
        self.place = str(self.device)
        self._jitted: dict[str, Function] = {}
        self._signatures: set[Any] = set()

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
            found["versions"][platform] = _toolkit_version(platform, text)
        return found

    def transformed(self, function: Function, derivative: str, wrt: Sequence[int]) -> Function:
        run = super().transformed(function, derivative, wrt)
        return self._jitted.setdefault(f"{function.__qualname__}{wrt}", jax.jit(run)) if "jit" in self.variants else run

    def evaluate(
        self, function: Function, operands: Sequence[Any], derivative: str, wrt: Sequence[int], seeds: Sequence[Any]
    ) -> Sequence[Any]:
        signature = (function.__qualname__, *((operand.shape, operand.dtype) for operand in operands))
        if signature not in self._signatures:
            if len(self._signatures) % 8 == 7 and _memory_maps() > _MAPS_BEFORE_CLEARING:
                jax.clear_caches()
                self._jitted.clear()
            self._signatures.add(signature)
        return tuple(jax.block_until_ready(super().evaluate(function, operands, derivative, wrt, seeds)))

    def upload(self, array: Any, dtype: str) -> Any:
        # The copy matters on the CPU, where the result may share the host array's memory.
        return jax.device_put(array.astype(jnp.dtype(dtype)), self.device)

    def download(self, tensor: Any) -> Any:
        array = np.asarray(tensor)
        return array.astype(np.float32) if array.dtype == jnp.bfloat16 else array

    def device_of(self, tensor: Any) -> str:
        return ",".join(sorted(map(str, tensor.devices()))) if isinstance(tensor, jax.Array) else "the host"

    def triangle(self, tensor: Any, lower: bool) -> Any:
        return jnp.tril(tensor) if lower else jnp.triu(tensor)

    def window(self, tensor: Any, axis: int, start: int, width: int) -> Any:
        return _window(tensor, np.int64(start), width, axis)

    def tile(self, block: Any, dtype: str, axis: int, length: int) -> Any:
        # Blocks of like period are padded to one shape, so that they share a compilation.
        period = block.shape[axis]
        padded = np.take(block, np.arange(1 << period.bit_length()), axis, mode="wrap")
        return _tile(self.upload(padded, dtype), np.int64(period), axis, length)

    def mismatches(self, got: Any, want: Any, axis: int, tolerance: float) -> Any:
        some, counts = _mismatches(got, want, axis, float(tolerance))
        return np.asarray(counts, np.int64) if some else None

    def vjp(self, function: Function, operands: Sequence[Any], cotangents: Sequence[Any]) -> Sequence[Any]:
        # JAX applies the transpose of the derivative, where the others apply its adjoint.
        _, pull_back = jax.vjp(function, *operands)
        return [_conjugate(gradient) for gradient in pull_back(tuple(map(_conjugate, cotangents)))]

    def jvp(self, function: Function, operands: Sequence[Any], tangents: Sequence[Any]) -> Sequence[Any]:
        return tuple(jax.jvp(function, tuple(operands), tuple(tangents))[1])

    def release(self) -> bool:
        return not self.on_gpu

    def free_memory(self) -> int | None:
        if not self.on_gpu:
            return super().free_memory()
        stats = self.device.memory_stats() or {}
        return int(stats["bytes_limit"] - stats["bytes_in_use"]) if stats.get("bytes_limit") else None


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
