"""Faults below torch's Python API, and small programs to find them in."""

import contextlib
import warnings

import torch
from torch import nn


@contextlib.contextmanager
def replaced_kernel(name, faulty):
    """For float32 on the CPU. `faulty` gets the real kernel, and then the op's arguments."""
    kernel, library = torch.library.get_kernel(f"aten::{name}", "CPU"), torch.library.Library("aten", "IMPL")

    def run(keys, *args, **kwargs):
        if args[0].dtype != torch.float32:
            return kernel.call_boxed(keys, *args, **kwargs)
        return faulty(lambda *args, **kwargs: kernel.call_boxed(keys, *args, **kwargs), *args, **kwargs)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        library.impl(name, run, "CPU", with_keyset=True)
    try:
        yield
    finally:
        library._destroy()


def saturating_gelu():
    """Right up to 50."""
    return replaced_kernel("gelu", lambda kernel, x, **options: kernel(x.clamp(max=50), **options))


def small_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 8), nn.Sequential(nn.GELU(), nn.Linear(8, 3)))


def train(model, scales, optimizer=None):
    """One step for each scale of the input."""
    optimizer = optimizer or torch.optim.AdamW(model.parameters())
    for scale in scales:
        optimizer.zero_grad()
        loss = model(torch.randn(4, 6) * scale).square().mean()  # the forward line
        loss.backward()
        optimizer.step()  # the optimizer's line


def line_with(text, file):
    """As a finding names it, less its folder."""
    with open(file) as lines:
        number = next(number for number, line in enumerate(lines, 1) if line.rstrip().endswith(f"# {text}"))
    return f"{file.rpartition('/')[2]}:{number}"
