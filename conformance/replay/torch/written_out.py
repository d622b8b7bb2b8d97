"""Ops that the CPU cannot replay in double precision, written in ones that it can. Each takes the op's arguments."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import torch


def _grouped_mm(self: Any, mat2: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None) -> Any:
    """`offs` has each group's end, along the axis that an operand with two axes is cut on. What lies beyond is 0."""
    if bias is not None:
        raise NotImplementedError("it has a bias")
    if offs is None:
        return self @ mat2
    groups = [slice(*ends) for ends in itertools.pairwise([0, *offs.tolist()])]
    if self.ndim == mat2.ndim:
        return torch.stack([self[:, group] @ mat2[group] for group in groups])
    found = self.new_zeros(self.shape[-2], mat2.shape[-1])
    for at, group in enumerate(groups):
        if self.ndim == 2:
            found[group] = self[group] @ mat2[at]
        else:
            found[:, group] = self[at] @ mat2[:, group]
    return found


def _batch_norm(**arguments: Any) -> Any:
    """cuDNN's and MIOpen's take what torch's own does, in that order."""
    return torch.ops.aten.native_batch_norm(*arguments.values())


def _histc(self: Any, **options: Any) -> Any:
    """Only a GPU's kernel counts whole numbers."""
    return torch.histc(self.double(), **options)


def _log_sigmoid_backward(grad_output: Any, self: Any, buffer: Any) -> Any:
    """The CPU's kernel reads a buffer that a GPU's leaves empty."""
    return grad_output * torch.sigmoid(-self)


WRITTEN_OUT: dict[str, Callable[..., Any]] = {
    "cudnn_batch_norm": _batch_norm,
    "grouped_mm": _grouped_mm,
    "histc": _histc,
    "log_sigmoid_backward": _log_sigmoid_backward,
    "miopen_batch_norm": _batch_norm,
}
