"""Files from `torch.save`. torch reads them with `weights_only`, in a process of its own."""

from __future__ import annotations

import io
import json
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from conformance.checks.formats import FORMATS
from conformance.errors import UsageError
from conformance.inputs.stored import torch_loader
from conformance.inputs.stored.record import MOST_BYTES, Stored, refuse_if_large

#: Those that NumPy lacks.
_WIDENED = [name for name, one in FORMATS.items() if one.carrier != name]


def read_torch(path: Path, python: str | None) -> Iterator[Stored]:
    _check_archive(path)
    with np.load(io.BytesIO(_converted(path, python or sys.executable))) as archive:
        listing = json.loads(str(archive["listing"]))
        if "error" in listing:
            raise UsageError(f"{path} {listing['error']}")
        for at, (key, dtype) in enumerate(zip(listing["keys"], listing["dtypes"], strict=True)):
            tensor = f"torch.load({str(path)!r}, 'cpu', weights_only=True)" + ("" if key is None else f"[{key!r}]")
            loading = f"{tensor}{'.float()' if dtype in _WIDENED else ''}.numpy(force=True)"
            name = f"item {key}" if isinstance(key, int) else key or ""
            yield Stored(archive[f"arr_{at}"], path, loading, "torch", name, key == at, dtype)


def _check_archive(path: Path) -> None:
    """`weights_only` has not always held for the format of before torch 1.6, or for TorchScript."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        members = []
    names = {member.filename.partition("/")[2] for member in members}
    if "data.pkl" not in names:
        raise UsageError(f"{path} is not a whole file from torch.save, in its usual zip format")
    if "constants.pkl" in names:
        raise UsageError(f"{path} is a TorchScript program, which is never loaded; save only tensors")
    advice = ". A view is saved with all that it is a view of, and its clone() is not"
    refuse_if_large(path, sum(member.file_size for member in members), advice)


def _converted(path: Path, python: str) -> bytes:
    """The file and the answer go through pipes, since a wrapper script may start a container."""
    command = [python, "-c", Path(torch_loader.__file__).read_text("utf-8"), str(MOST_BYTES), *_WIDENED]
    with path.open("rb") as file:
        try:
            done = subprocess.run(command, stdin=file, capture_output=True)
        except OSError as error:
            raise UsageError(f"--python {python}: {error.strerror}; give a Python or a script that runs one") from None
    _, marker, archive = done.stdout.partition(torch_loader.MARKER)
    if done.returncode or not marker:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UsageError(f"cannot read {path}: {python} ended with status {done.returncode}. {said}")
    return archive
