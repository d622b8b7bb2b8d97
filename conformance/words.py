"""Counts, as people write them."""

from __future__ import annotations


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 case`, `1,200 cases`. Give the `plural` if it is not the noun with an s."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"
