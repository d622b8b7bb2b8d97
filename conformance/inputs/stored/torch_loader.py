"""A program for the Python that has torch: from a `torch.save` file on its input, to an `.npz` on its output.

The archive has the tensors in order, and last their `listing`: a key and a dtype for each, or why there are none.
"""

from __future__ import annotations

import io
import json
import pickle
import re
import sys
from typing import Any

import numpy as np

#: What a wrapper script prints comes before it.
MARKER = b"\0tensors\0"


class Refused(Exception):
    """The message follows the file's name."""


def _tensors(data: bytes, most_bytes: int) -> dict[Any, Any]:
    """By their key or index. A lone tensor has None."""
    import torch

    try:
        loaded = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        named = re.search(r"GLOBAL ([\w.]+)", str(error))
        what = f" such as {named[1]}" if named else ""
        raise Refused(f"holds Python objects{what}, which are never loaded; save only tensors") from None
    if isinstance(loaded, (list, tuple)):
        loaded = dict(enumerate(loaded))
    found = dict(loaded) if isinstance(loaded, dict) else {None: loaded}
    for key, value in found.items():
        place = "" if key is None else f" at {key!r}"
        if not (key is None or isinstance(key, (int, str))):
            raise Refused(f"has the key {key!r}; name each tensor after an operand")
        if not torch.is_tensor(value):
            advice = "save a tensor, or a list or dict of them, and give parameters with --set"
            raise Refused(f"has a value of type {type(value).__name__}{place}; {advice}")
        if value.layout != torch.strided or value.is_nested or value.is_quantized or value.is_meta:
            raise Refused(f"has a tensor{place} that is not a dense array with values")
    if sum(x.numel() * x.element_size() for x in found.values()) > most_bytes:
        raise Refused(f"holds views of more than {most_bytes >> 30} GiB, the most that an operand's file may")
    return found


def _converted(data: bytes, most_bytes: int, narrow: list[str]) -> tuple[list[Any], dict[str, Any]]:
    try:
        found = _tensors(data, most_bytes)
        dtypes = [str(x.dtype).removeprefix("torch.") for x in found.values()]
        widened = (x.float() if dtype in narrow else x for x, dtype in zip(found.values(), dtypes))  # noqa: B905
        return [x.detach().resolve_conj().resolve_neg().numpy() for x in widened], {"keys": [*found], "dtypes": dtypes}
    except ImportError as error:
        return [], {"error": f"needs torch to be read, and {sys.executable} says: {error}; name a Python with --python"}
    except Refused as error:
        return [], {"error": str(error)}
    except Exception as error:
        return [], {"error": f"cannot be read as tensors: {type(error).__name__}: {error}".partition("\n")[0]}


if __name__ == "__main__":
    sys.path[:] = filter(None, sys.path)  # The current folder must not shadow torch.
    arrays, listing = _converted(sys.stdin.buffer.read(), int(sys.argv[1]), sys.argv[2:])
    np.savez(archive := io.BytesIO(), *arrays, listing=json.dumps(listing))
    sys.stdout.buffer.write(MARKER + archive.getvalue())
