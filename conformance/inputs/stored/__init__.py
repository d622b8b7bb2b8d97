"""A user's operands from files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from conformance.errors import UsageError
from conformance.inputs.stored.numpy_files import read_numpy
from conformance.inputs.stored.record import Stored
from conformance.inputs.stored.safetensors_files import read_safetensors
from conformance.inputs.stored.torch_files import read_torch

__all__ = ["Stored", "read_operands"]


def read_operands(
    paths: Sequence[Path], names: Sequence[str], python: str | None = None
) -> tuple[list[Stored], dict[str, Stored]]:
    """Those that go by their order, and those that a file has under an operand's name. `python` has torch."""
    ordered: list[Stored] = []
    named: dict[str, Stored] = {}
    for path in paths:
        try:
            found = list(_read(path, python))
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror or error}") from None
        if not found:
            raise UsageError(f"{path} holds no tensor")
        strays = [one.key for one in found if one.key not in names and not one.is_ordered]
        if strays and len(found) > 1:
            raise UsageError(f"{path} has the array {strays[0]!r}; name each after an operand: {', '.join(names)}")
        for one in found:
            if one.key not in names:
                ordered.append(one)
            elif named.setdefault(one.key, one) is not one:
                raise UsageError(f"the operand {one.key} is given twice")
    return ordered, named


def _read(path: Path, python: str | None) -> Iterator[Stored]:
    if path.suffix.lower() in (".pt", ".pth"):
        return read_torch(path, python)
    return read_safetensors(path) if path.suffix.lower() == ".safetensors" else read_numpy(path)
