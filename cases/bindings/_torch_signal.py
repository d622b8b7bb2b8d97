"""PyTorch's Fourier transforms."""

from dataclasses import replace

import numpy as np

from conformance.bindings.seen import Call, Seen, need

from . import _ops as ops
from ._ops import Table, within


def _window(window: Seen | None, n_fft: int, win_length: int | None, factor: float) -> Seen:
    """Filled up with zeros to a frame's length."""
    values = window.array if window else np.ones(win_length or n_fft)
    before = (n_fft - len(values)) // 2
    return replace(Seen.of(np.pad(values, (before, n_fft - len(values) - before)) * np.float64(factor)), weak=True)


def _stft(
    x: Seen,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Seen | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Call:
    margin, rows = n_fft // 2 * center, x.lifted(2)
    padded = x.reshaped([*x.shape[:-1], x.shape[-1] + 2 * margin]) if center else x

    def data() -> dict[str, Seen]:
        need(pad_mode in ("reflect", "constant") or not center, f"the padding {pad_mode}")
        return {
            "x": rows.mapped(
                lambda y: np.pad(y, [(0, 0), (margin, margin)], "constant" if pad_mode == "constant" else "reflect")
            ),
            "window": _window(window, n_fft, win_length, n_fft**-0.5 if normalized else 1),
        }

    call = ops.frames("stft", padded, n_fft, hop_length or n_fft // 4).with_data(data).like(rows)
    call = (
        call.case_lacks("center", center)
        .case_lacks("normalized", normalized)
        .but_for("align_to_window", align_to_window)
    )
    return call.but_for("both halves", onesided is False or "complex" in x.dtype).problem_lacks(
        "real pairs", not return_complex
    )


def _istft(
    x: Seen,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Seen | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Call:
    call = ops.frames("istft", x, n_fft, hop_length or n_fft // 4).like(x.lifted(3))
    call = call.with_data(lambda: {"window": _window(window, n_fft, win_length, 1)})
    call = call.but_for("center", center).but_for("normalized", normalized).but_for("length", length)
    return call.but_for("both halves", onesided is False or return_complex)


_FFT: Table = {
    "fft": lambda x, n=None, dim=-1, norm=None: ops.fft(x, n, dim, norm),
    "ifft": lambda x, n=None, dim=-1, norm=None: ops.ifft(x, n, dim, norm),
    "rfft": lambda x, n=None, dim=-1, norm=None: ops.real_fft("rfft", x, n, dim, norm),
    "irfft": lambda x, n=None, dim=-1, norm=None: ops.real_fft("irfft", x, n, dim, norm),
    "fftn": lambda x, s=None, dim=None, norm=None: ops.fftn(x, s, dim, norm),
    "fft2": lambda x, s=None, dim=(-2, -1), norm=None: ops.fftn(x, s, dim, norm),
}
FUNCTIONS: Table = {**within("torch.fft", _FFT), **within("torch torch.Tensor", {"stft": _stft, "istft": _istft})}
