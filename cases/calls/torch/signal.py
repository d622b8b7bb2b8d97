"""Fourier transforms in PyTorch."""

from __future__ import annotations

import torch

from conformance.worker.api import Tensor, call, calls


@call
def fft(x: Tensor, *, axis: int) -> Tensor:
    return torch.fft.fft(x, dim=axis)


calls(
    rfft=lambda x, *, n, axis, scaling: torch.fft.rfft(x, n, axis, scaling),
    irfft=lambda x, *, n, axis, scaling: torch.fft.irfft(x, n, axis, scaling),
    ifft=lambda x, *, n, axis, scaling: torch.fft.ifft(x, n, axis, scaling),
    fftn=lambda x, *, rank, scaling: torch.fft.fftn(x, None, tuple(range(-rank, 0)), scaling),
    stft=lambda x, window, *, n, hop: torch.stft(x, n, hop, window=window, center=False, return_complex=True),
    istft=lambda x, window, *, n, hop: torch.istft(x, n, hop, window=window, center=False),
)
