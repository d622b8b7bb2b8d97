"""Saving an aten call's operands, with a script that needs only torch and NumPy to make the call again."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from conformance.audit.judging.assessed import Assessed
from conformance.audit.judging.aten.calls import LiveCall
from conformance.audit.judging.aten.samples import Sample
from conformance.audit.judging.evidence import Places, write_script
from conformance.replay.torch.recorder import allows_tf32

#: In bytes, the most that a kernel asks of an address.
_ALIGNMENT = 256
_SETUP = '''\
import torch
from torch.utils._pytree import tree_leaves

saved = torch.load(HERE / "operands.pt", weights_only=True)


def placed(name, device, shape, strides, offset):
    """Laid out as the program's tensor was."""
    values = saved[name]
    span = offset + 1 + sum((size - 1) * stride for size, stride in zip(shape, strides) if size)
    buffer = torch.zeros(span, dtype=values.dtype, device=device)
    buffer.as_strided(values.shape, strides, offset).copy_(values)
    return buffer.as_strided(shape, strides, offset)


def on_the_host(y):
    y = y.cpu().resolve_conj()
    return (y.float() if y.is_floating_point() and y.element_size() < 4 else y).numpy()
'''


def save_call(call: LiveCall, kept: Sample, assessed: Assessed, places: Places, folder: Path) -> Path:
    """`kept` has the old values of what the call overwrote. If those are only a sample, that call is saved."""
    saved: dict[str, Any] = {}

    def spelt(name: str, value: Any, like: Any) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(spelt(f'{name}[{at}]', one, like[at]) for at, one in enumerate(value))}]"
        if not isinstance(value, torch.Tensor):
            return repr(str(value) if isinstance(value, torch.device) else value)
        like = like if like.shape == value.shape else value
        once = value[tuple(slice(None if stride else 1) for stride in like.stride())]
        saved[name] = once.detach().cpu().resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format)
        offset = like.data_ptr() % _ALIGNMENT // like.element_size()
        return f"placed({name!r}, {str(like.device)!r}, {tuple(like.shape)}, {like.stride()}, {offset})"

    with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.no_grad():
        outs = {name: kept.outputs[at].new_empty(0) for at, name in enumerate(call.out_names) if kept.is_cut}
        values = {**call.arguments, **kept.call.operands, **outs}
        lines = [f"    {name!r}: {spelt(name, values[name], like)}," for name, like in call.arguments.items()]
        folder.mkdir(parents=True, exist_ok=True)
        torch.save(saved, folder / "operands.pt")
    written = "".join(f"arguments[{name!r}], " for name in (*call.out_names, *call.overwritten_names))
    code = [
        _SETUP,
        "",
        *(_settings() if call.is_on_a_gpu else []),
        "arguments = {",
        *lines,
        "}",
        f"result = torch.ops.{call.op}(**arguments)",
        "outputs = [] if result is None else tree_leaves(result)",
        f"outputs += [x for x in tree_leaves([{written[:-2]}]) if x is not None and not any(x is y for y in outputs)]",
    ]
    return write_script(
        folder, f"torch.ops.{call.op}", code, assessed, places.within(kept.steps) if kept.is_cut else places
    )


def _settings() -> list[str]:
    return [
        f"torch.backends.cuda.matmul.allow_tf32 = {allows_tf32(False)}",
        f"torch.backends.cudnn.allow_tf32 = {allows_tf32(True)}",
        f"torch.backends.cudnn.benchmark = {torch.backends.cudnn.benchmark}",
    ]
