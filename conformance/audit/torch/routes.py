"""Keeping torch on the routes that it takes without a dispatch mode, so that results stay the same to the bit."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from conformance.audit.arrays import TRACED
from conformance.audit.judging.quiet import quietly
from conformance.audit.torch.ops import has_kernel, is_dense, tensors_among

_C, aten = torch._C, torch.ops.aten
_Key = _C.DispatchKey
_COMPOSITE = _Key.CompositeImplicitAutograd
_TRACERS = [getattr(_C._TorchDispatchModeKey, name) for name in ("FAKE", "PROXY", "FUNCTIONAL")]
#: Under any dispatch mode, autograd takes another formula for the gradients of these, which gives other bits.
OTHER_GRADIENTS = {
    *(one.default for one in (aten.prod, aten.cumprod, aten.max, aten.min, aten.median, aten.nanmedian)),
    aten.prod.dim_int,
}
#: Results of those ops, with their names. Each gets its node only when the mode has returned it.
awaiting_a_node: list[tuple[str, Any]] = []
CAPTURED = "it was captured in a CUDA graph"


class OurMode(TorchDispatchMode):  # type: ignore[misc]
    """It lies below the program's own modes, so that none of them sees the audit's calls."""

    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Or the first op would import the compiler. `compiled.py` sees to it."""
        return False

    def put_on(self) -> None:
        _set_modes([self, *_modes()])


def _modes() -> list[Any]:
    """Without the compiler's own, which are kept apart."""
    stack = [_C._get_dispatch_stack_at(at) for at in range(_C._len_torch_dispatch_stack())]
    return [mode for mode in stack if not hasattr(mode, "_mode_key")]


def _set_modes(modes: Sequence[Any]) -> None:
    for _ in _modes():
        _C._pop_torch_dispatch_stack(None)
    for mode in modes:
        _C._push_on_torch_dispatch_stack(mode)


def take_off() -> OurMode | None:
    """Gives the mode, if it was on in this thread."""
    modes = _modes()
    ours = next((mode for mode in modes if isinstance(mode, OurMode)), None)
    if ours:
        _set_modes([mode for mode in modes if mode is not ours])
    return ours


def is_on() -> bool:
    return any(isinstance(mode, OurMode) for mode in _modes())


@contextlib.contextmanager
def mode_off() -> Iterator[None]:
    mode = take_off()
    try:
        yield
    finally:
        if mode:
            mode.put_on()


def run_without_the_mode(node: Any) -> None:
    """For a node of a backward pass. Autograd puts the thread's modes back after each node."""

    def before(_: Any) -> None:
        take_off()

    node.register_prehook(before)


def is_capturing() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def is_traced() -> bool:
    """Whether the program's ops are being recorded, and not computed."""
    return bool(_C._len_torch_dispatch_stack()) and any(_C._get_dispatch_mode(key) for key in _TRACERS)


def why_not_watched(arrays: Sequence[Any]) -> str:
    """For a function's call on these. Nothing, if it can be."""
    if is_traced() or torch._C._are_functorch_transforms_active() or torch.jit.is_tracing():
        return TRACED
    tensors = [one for one in arrays if isinstance(one, torch.Tensor)]
    if not all(is_dense(one) and not is_a_wrapper(type(one)) for one in tensors):
        return "it takes a tensor that is not a dense array"
    return CAPTURED if is_capturing() else ""


def is_a_wrapper(kind: Any) -> bool:
    """Whether a subclass of tensor carries out its ops itself."""
    return kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


@contextlib.contextmanager
def unseen() -> Iterator[None]:
    """Out of sight of every mode, of autograd and of autocast."""
    with (
        _disable_current_modes(),
        _C.DisableTorchFunction(),
        _C._DisableAutocast(),
        torch.no_grad(),
        with_conjugation(),
    ):
        yield


@contextlib.contextmanager
def with_conjugation() -> Iterator[None]:
    """Within a mode, a kernel that is written in other ops would have its lazy conjugates and negatives ignored."""
    with _C._SetExcludeDispatchKeyGuard(_Key.Conjugate, False), _C._SetExcludeDispatchKeyGuard(_Key.Negative, False):
        yield


def _key_set(*names: str) -> Any:
    keys = _C.DispatchKeySet(_Key.Undefined)
    for name in names:
        keys = keys.add(getattr(_Key, name))
    return keys


@cache
def _keys_that_are_done(op: Any) -> Any:
    """Those whose kernels for this op have run on the way here, and must not run again for its parts."""
    return _key_set(*(name for name in ("AutocastCPU", "AutocastCUDA", "ADInplaceOrView") if has_kernel(op, name)))


def is_composite(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Such an op reaches a mode only where autograd is off, as in `inference_mode`."""
    tensors = tensors_among([*args, *kwargs.values()])
    device = "CUDA" if any(one.is_cuda for one in tensors) else "CPU"
    return all(one.is_meta or is_dense(one) for one in tensors) and not has_kernel(op, device)


def in_its_parts(mode: OurMode, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Runs a composite op's own kernel, with the mode on for the ops that it calls."""
    _C._push_on_torch_dispatch_stack(mode)
    try:
        with _C._RestorePythonTLSSnapshot(), _C._ExcludeDispatchKeyGuard(_keys_that_are_done(op)):
            return _VALUES_ALONE[op](*args, **kwargs) if op in _VALUES_ALONE else op._op_dk(_COMPOSITE, *args, **kwargs)
    finally:
        _C._pop_torch_dispatch_stack(None)


def custom(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Runs a custom op under the program's autocast, which is off within a mode."""
    with _C._RestorePythonTLSSnapshot(), _C._ExcludeDispatchKeyGuard(_keys_that_are_done(op)):
        is_cast = {device: torch.is_autocast_enabled(device) for device in ("cpu", "cuda")}
    with (
        with_conjugation(),
        _C._SetExcludeDispatchKeyGuard(_Key.AutocastCPU, not is_cast["cpu"]),
        _C._SetExcludeDispatchKeyGuard(_Key.AutocastCUDA, not is_cast["cuda"]),
    ):
        return op(*args, **kwargs)


def _needs_no_vectors(a: Any) -> bool:
    may_need_a_derivative = (
        a.requires_grad and torch.is_grad_enabled()
    ) or torch.autograd.forward_ad._current_level >= 0
    is_plain = not _C._dispatch_keys(a).has(_Key.Python) and is_dense(a) and not _C._are_functorch_transforms_active()
    return is_plain and not may_need_a_derivative and _C._len_torch_dispatch_stack() == 1 and is_on()


def _singular_values(a: Any, *, driver: str | None = None) -> Any:
    if _needs_no_vectors(a):
        return aten._linalg_svd(a, False, False, driver=driver)[1]
    return aten.linalg_svdvals.default._op_dk(_COMPOSITE, a, driver=driver)


def _eigenvalues(a: Any, triangle: str = "L") -> Any:
    if _needs_no_vectors(a):
        return aten._linalg_eigh(a, triangle, False)[0]
    return aten.linalg_eigvalsh.default._op_dk(_COMPOSITE, a, triangle)


#: Under any dispatch mode these compute the vectors too, by a method that rounds otherwise.
_VALUES_ALONE: dict[Any, Callable[..., Any]] = {
    aten.linalg_svdvals.default: _singular_values,
    aten.linalg_eigvalsh.default: _eigenvalues,
}
KERNELS = list(_VALUES_ALONE.values())


@contextlib.contextmanager
def values_alone() -> Iterator[None]:
    library = torch.library.Library("aten", "IMPL")
    try:
        with quietly():
            for op, kernel in _VALUES_ALONE.items():
                for key in ("AutogradCPU", "AutogradCUDA"):
                    library.impl(op, kernel, key)
        yield
    finally:
        library._destroy()
