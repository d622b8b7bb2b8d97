"""What a user asks of a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.errors import UsageError


@dataclass(frozen=True)
class RunOptions:
    targets: Sequence[str] = ()
    tier: str = "standard"
    where: Sequence[str] = ()
    suites: Sequence[Path] = ()
    python: str | None = None
    shard: tuple[int, int] = (1, 1)
    timeout: float | None = None
    max_memory: int | None = None

    def __post_init__(self) -> None:
        if self.timeout is not None and not 0 < self.timeout <= 1e6:
            raise UsageError(f"--timeout takes seconds above 0 and up to 1000000, not {self.timeout:g}")
