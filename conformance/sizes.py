"""Amounts of memory, as people write them."""

from __future__ import annotations

import re

from conformance.errors import UsageError


def parse_size(text: str) -> int:
    """`8GB`, `512M` and `1.5 GiB` are all in powers of 1024, as cards are sold."""
    match = re.fullmatch(r"\s*([0-9]{1,15}(?:\.[0-9]+)?)\s*(?:([KMGT])i?B?|B)\s*", text, re.IGNORECASE)
    if not match:
        raise UsageError(f"{text!r} is not an amount of memory; write it with a unit, like 8GB or 512MB")
    return int(float(match[1]) * 1024 ** "BKMGT".index((match[2] or "B").upper()))


def show_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
