"""What this machine offers, found without importing a framework."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
import subprocess
from pathlib import Path

import psutil


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The CPUs that affinity allows, capped by the tightest cgroup quota (v2, or v1) above this process."""
    cores = len(os.sched_getaffinity(0))
    folders = {cgroups, cgroups / "cpu"}
    with contextlib.suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = Path(path.lstrip("/"))
            folders |= {cgroups / controllers / part for part in (own, *own.parents)}
    for folder in folders:
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with contextlib.suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def default_jobs() -> int:
    """A judge for each core, so long as each can have a gigabyte."""
    return max(min(usable_cores(), psutil.virtual_memory().available >> 30, 32), 1)


def gpu_evidence() -> str:
    """Why this machine seems to have a GPU, or nothing if it does not."""
    if tool := shutil.which("nvidia-smi"):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            listed = subprocess.run([tool, "-L"], capture_output=True, text=True, timeout=30, check=False).stdout
            if listed.startswith("GPU "):
                return f"nvidia-smi lists {listed.split(' (UUID')[0].strip()}"
    nodes = [*Path("/dev").glob("nvidia[0-9]*"), *Path("/dev").glob("kfd")]
    return f"{nodes[0]} exists" if nodes else ""
