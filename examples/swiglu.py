"""A fused SwiGLU in Triton, its plain twin, and the declaration that tests one against the other. On a GPU:

python -m examples.swiglu
conformance hunt --suite examples/swiglu.py --use swiglu=examples.swiglu:fused
"""

from __future__ import annotations

import torch
import triton
import triton.language as tl

from conformance import declare


@triton.jit
def _swiglu(gate_at: tl.tensor, up_at: tl.tensor, y_at: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    places = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    gate = tl.load(gate_at + places, mask=places < count).to(tl.float32)
    up = tl.load(up_at + places, mask=places < count).to(tl.float32)
    tl.store(y_at + places, gate * tl.sigmoid(gate) * up, mask=places < count)


def fused(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    y = torch.empty(gate.shape, dtype=gate.dtype, device=gate.device)
    _swiglu[(triton.cdiv(y.numel(), 1024),)](gate.contiguous(), up.contiguous(), y, y.numel(), 1024)
    return y


def plain(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return (torch.nn.functional.silu(gate.float()) * up).to(gate.dtype)


OP = declare(plain, shapes={"gate": "rows width", "up": "rows width"})

if __name__ == "__main__":
    from conformance.testing import assert_conforms

    print(assert_conforms(fused, OP))
