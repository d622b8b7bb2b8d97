"""How long `assert_correct` takes beside a float64 reference and `torch.testing.assert_close`, and its memory;
and how long `assert_conforms` takes.

python -m bench.judging [SIDE]
"""

from __future__ import annotations

import importlib
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from conformance.testing import assert_conforms, assert_correct


def seconds(work: Callable[[], object]) -> float:
    """The best of two."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main(side: int) -> None:
    torch = importlib.import_module("torch")
    layers = torch.nn.functional
    a, b = torch.randn(2, side, side).bfloat16()

    def by_hand(function: Callable[..., Any], operands: list[Any], got: Any) -> None:
        torch.testing.assert_close(got, function(*(x.double() for x in operands)).bfloat16(), atol=1e-2, rtol=2e-2)

    subjects: list[tuple[str, Any, Callable[..., Any], list[Any]]] = [
        ("`rms_norm`", "rms_norm", lambda x, w: layers.rms_norm(x, [side], w, 1e-5), [a, b[0]]),
        ("`softmax`", "softmax", lambda x: x.softmax(-1), [a]),
        ("`matmul`", "matmul", torch.matmul, [a, b]),
        ("A SwiGLU function", lambda g, u: g / (1 + np.exp(-g)) * u, lambda g, u: layers.silu(g) * u, [a, b]),
        ("A matmul function", lambda a, b: np.matmul(a, b), torch.matmul, [a, b]),
    ]
    for name, reference, function, operands in subjects:
        got = function(*(x.float() for x in operands)).bfloat16()
        judged = partial(assert_correct, reference, *operands, got=got)
        ours, theirs = seconds(judged), seconds(partial(by_hand, function, operands, got))
        print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.1f} | {peak_bytes(judged) / 1e9:.2f} GB |")
    x = np.random.default_rng(0).standard_normal((50_000, 1000), np.float32)
    print(f"exp of 5 x 10^7 elements: {peak_bytes(partial(assert_correct, 'exp', x, got=np.exp(x))) / 1e9:.2f} GB")

    def plain(x: Any, w: Any) -> Any:
        h = x.float()
        return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6) * w).to(x.dtype)

    start = time.perf_counter()
    found = assert_conforms(
        lambda x, w: layers.rms_norm(x, w.shape, w, 1e-6), plain, {"x": "rows width", "w": "width"}, device="cpu"
    )
    print(f"assert_conforms of an RMS norm: {found.total} inputs in {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4096)
