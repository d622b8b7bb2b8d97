import ctypes
import os
import signal
import sys
import time
from pathlib import Path

from conformance.worker.api import call, require
from conformance.worker.backends.scipy.backend import SciPy


def _poisoned(*arguments):
    raise RuntimeError("CUDA error: an illegal memory access was encountered")


@call
def echo(x, *, kind):
    if log := os.environ.get("ECHO_LOG"):
        with open(log, "a") as file:
            print(kind, os.getpid(), file=file)
    if turns := os.environ.get("ECHO_TURNS"):
        kind = turns.split(",")[len(Path(log).read_text().splitlines()) - 1]
    if kind == "segfault":
        print("last words", flush=True)
        ctypes.string_at(0)
    if kind == "deaf-hang":
        signal.setitimer(signal.ITIMER_REAL, 0)
    if kind.endswith("hang"):
        ctypes.PyDLL(None).sleep(600)  # Holds the interpreter's lock.
    if kind == "garbage":
        for descriptor in (1, 2):
            os.write(descriptor, b"\0gpuconf\xff\xff{not json\n" * 20000)
        sys.stdin.read()
    if kind == "poison":
        SciPy.upload = _poisoned
        _poisoned()
    if kind == "declined-after-a-fault":
        SciPy.upload = SciPy.synchronize = _poisoned
        require(False, "not offered")
    if kind == "exit":
        os._exit(0)
    if kind == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if kind == "kill-worker":
        os.killpg(0, signal.SIGKILL)
    if kind == "flaky" and len(Path(log).read_text().splitlines()) == 1:
        return x + 1
    if kind == "slow":
        time.sleep(0.02)
    messages = {
        "raise": "<b>no</b> [red]\x1b[2J",
        "launch-error": "CUDA error: invalid configuration argument",
        "out-of-memory": "CUDA out of memory. Tried to allocate 20.00 MiB.",
        "absurd-allocation": "CUDA out of memory. Tried to allocate 512.00 GiB.",
    }
    if kind in messages:
        raise RuntimeError(messages[kind])
    return x
