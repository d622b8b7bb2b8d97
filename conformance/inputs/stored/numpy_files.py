"""`.npy` and `.npz` files."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError

import numpy as np

from conformance.errors import UsageError
from conformance.inputs.stored.record import Stored, refuse_if_large


def read_numpy(path: Path) -> Iterator[Stored]:
    loading = f"np.load({str(path)!r})"
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            refuse_if_large(path, loaded.nbytes)
            yield Stored(np.array(loaded), path, loading)
            return
        with loaded:
            refuse_if_large(path, sum(member.file_size for member in loaded.zip.infolist()))
            if not loaded.files or not all(member.endswith(".npy") for member in loaded.zip.namelist()):
                raise ValueError("it is an archive of something else, and torch's must be named .pt or .pth")
            for key in loaded.files:
                is_ordered = bool(re.fullmatch(r"arr_\d+", key))
                yield Stored(loaded[key], path, f"{loading}[{key!r}]", key=key, is_ordered=is_ordered)
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        why = "Python objects are never loaded" if re.search("pickle|object", str(error), re.I) else error
        raise UsageError(f"{path} is not a file of numbers from numpy.save or numpy.savez: {why}") from None
