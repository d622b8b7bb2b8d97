"""Ops that no device has in double precision, written in ones that it has. Each takes the op's arguments by name."""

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


WRITTEN_OUT: dict[str, Callable[..., Any]] = {"grouped_mm": _grouped_mm}
