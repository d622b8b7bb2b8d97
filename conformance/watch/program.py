"""Running a command with the recorder in each of its Python processes, and ending as it ended."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NoReturn

from conformance.errors import UsageError
from conformance.watch import recorder

#: What is left out stops and continues a job, or is about this process's own children, files and faults.
_NOT_PASSED_ON = "KILL STOP TSTP TTIN TTOU CONT CHLD PIPE XFSZ SEGV BUS FPE ILL TRAP SYS"
_PASSED_ON = signal.valid_signals() - {signal.Signals[f"SIG{name}"] for name in _NOT_PASSED_ON.split()}


def install(folder: Path) -> dict[str, str]:
    """Puts the start-up hook in the folder, and gives the environment in which a Python finds it."""
    here = Path(__file__).parent
    (folder / "_conformance_watch").mkdir()
    for path in here.glob("recorder/*.py"):
        shutil.copyfile(path, folder / "_conformance_watch" / path.name)
    shutil.copyfile(here / "startup.py", folder / "sitecustomize.py")
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def modules_of(names: Mapping[str, Mapping[str, Any]]) -> set[str]:
    """Those whose import brings something to watch."""
    paths = [
        name.split(".") for framework, table in names.items() if framework != "torch" for name in table["functions"]
    ]
    return {*names, recorder.COMPILER, *(".".join(path[:end]) for path in paths for end in range(1, len(path)))}


def prepare(folder: Path, names: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """Fills the folder for the recorder, and gives the program's environment."""
    (folder / recorder.MODULES).write_text("\n".join(modules_of(names)), "utf-8")
    (folder / recorder.FUNCTIONS).write_text(json.dumps(names), "utf-8")
    return install(folder)


def run(
    command: Sequence[str],
    environment: Mapping[str, str],
    folder: Path,
    meanwhile: Callable[[], None],
    least_pause: float = 5.0,
) -> int:
    """Gives the status as `subprocess` does. `meanwhile` is called now and then, for at most a fiftieth of the time.

    The program stays in this process's group, so a terminal and job control treat it as they would without `watch`.
    """
    with (
        _helper("relay.py", preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)) as relay,
        _helper("reaper.py", start_new_session=True) as reaper,
    ):
        try:
            process = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise UsageError(f"cannot run {command[0]}: {error.strerror or error}") from None
        reaper.write(json.dumps([process.pid, str(folder)]).encode())
        relay.write(json.dumps([process.pid, list(_PASSED_ON)]).encode() + b"\n")
        with _signals_written_to(relay):
            return _wait(process, meanwhile, least_pause)


@contextlib.contextmanager
def _helper(script: str, **options: Any) -> Iterator[IO[bytes]]:
    """Runs a script of this folder for as long as the block lasts, and gives its standard input.

    Its command line has no path of ours, so that a signal sent to `conformance` by name does not reach it.
    """
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "bufsize": 0}
    with subprocess.Popen([sys.executable, script], cwd=Path(__file__).parent, **pipes, **options) as process:
        assert process.stdin
        yield process.stdin
        process.kill()


@contextlib.contextmanager
def _signals_written_to(pipe: IO[bytes]) -> Iterator[None]:
    """Each as a byte, at once. Afterwards they do nothing, so that the file still gets written."""
    os.set_blocking(pipe.fileno(), False)
    signal.set_wakeup_fd(pipe.fileno())
    for number in _PASSED_ON:
        signal.signal(number, lambda *_: None)
    try:
        yield
    finally:
        signal.set_wakeup_fd(-1)


def _wait(process: subprocess.Popen[bytes], meanwhile: Callable[[], None], least_pause: float) -> int:
    pause = least_pause
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(pause)
        started = time.monotonic()
        meanwhile()
        pause = max(least_pause, 50 * (time.monotonic() - started))


def end_with(status: int) -> NoReturn:
    """A negative status is a signal, and this process then dies of the same one."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)
