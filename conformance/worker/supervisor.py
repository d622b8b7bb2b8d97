"""Imports the framework once, then forks a server, and another whenever one ends.

The supervisor never runs an op or touches a GPU, which is what makes forking safe. A server that dies while it owes a
reply is answered for, so the channel stays in step; one that dies at any other moment takes the worker with it.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import mmap
import os
import select
import signal
import sys
import tempfile
import threading
import time
import traceback
import warnings
from typing import IO, Any

from conformance.worker.backends.base import Unavailable
from conformance.worker.messages import Ended, NotInstalled, Refresh, Reply, Request, Retire
from conformance.worker.protocol import MARKER, Channel, ChannelError
from conformance.worker.server import Server

_LOG_TAIL = 1500


def die_with_parent() -> None:
    """Have Linux kill this process when its parent ends, even in the middle of a kernel that never returns."""
    with contextlib.suppress(AttributeError, OSError):
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG


def supervise(reading: int, writing: int, setup: dict[str, Any]) -> None:
    die_with_parent()
    warnings.simplefilter("ignore")
    channel = Channel(reading, writing)
    channel.write(MARKER)
    try:
        if setup["cache"]:
            _place_caches(**setup["cache"])
        backend = importlib.import_module(setup["backend"]).BACKEND
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == setup["framework"]:
            channel.send(NotInstalled(message=f"{error.name} is not installed for {sys.executable}"))
        else:
            channel.send(Reply("unavailable", _explain(error)))
        return
    # Last on the path, the current folder cannot shadow the installed framework.
    sys.path.append(os.getcwd())
    try:
        for name in setup["calls"]:
            importlib.import_module(name)
    except Exception as error:
        frame = [frame for frame in traceback.extract_tb(error.__traceback__) if "calls" in frame.filename][-1:]
        place = "".join(f" at {frame.filename}, line {frame.lineno}" for frame in frame)
        details = f"\n{traceback.format_exc()}" if setup["debug"] else ""
        channel.send(Reply("unavailable", f"cannot load the calls{place}: {_explain(error)}{details}"))
        return
    channel.send(Reply())
    if setup["spare"]:  # A server takes device memory, and there may turn out to be none for this one.
        poller = select.poll()
        poller.register(reading, select.POLLIN)
        poller.poll()

    owes_reply = mmap.mmap(-1, 1)
    with tempfile.TemporaryFile("a+b", buffering=0) as log:
        while True:
            owes_reply[0] = 0
            child = os.fork()
            if child == 0:
                try:
                    _serve(channel, backend, setup, log, owes_reply)
                except ChannelError:
                    pass
                except BaseException:
                    traceback.print_exc()
                os._exit(1)
            code = _wait(child, reading)
            log.seek(max(os.fstat(log.fileno()).st_size - _LOG_TAIL, 0))
            printed = log.read().decode(errors="replace").strip()
            if not owes_reply[0]:
                print(printed, file=sys.stderr, flush=True)
                os._exit(code if code >= 0 else 128 - code)
            channel.send(Ended(message=printed, exit_code=code))
            for name in backend.imported_late:
                with contextlib.suppress(ImportError):
                    importlib.import_module(name)


def _place_caches(folder: str, variables: dict[str, str], enabled: bool) -> None:
    """A worker in a container may not see the run's folder, and then nothing is kept."""
    scratch = folder if os.access(folder, os.W_OK) else tempfile.mkdtemp(prefix="conformance-")
    kept = os.path.join(scratch, "kept")
    os.makedirs(kept, exist_ok=True)
    for name, value in variables.items():
        os.environ[name] = value.format(kept=kept, scratch=scratch, enabled=str(enabled).lower())


def _wait(child: int, reading: int) -> int:
    """The child's exit code. Kills it if the parent hangs up first, as it may without a signal across a container."""
    ended, wake = os.pipe()
    codes = []

    def reap() -> None:
        codes.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        os.close(wake)

    reaper = threading.Thread(target=reap)
    reaper.start()
    poller = select.poll()
    poller.register(reading, select.POLLHUP)
    poller.register(ended, select.POLLHUP)
    if ended not in dict(poller.poll()):
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)
        os._exit(0)
    reaper.join()
    os.close(ended)
    return codes[0]


def _opened(backend: Any, setup: dict[str, Any]) -> Any:
    """Only a server imports the module that registers a device, since that may open it."""
    try:
        module = importlib.import_module(setup["module"]) if setup["module"] else None
    except (Exception, SystemExit) as error:
        raise Unavailable(f"cannot import {setup['module']}: {type(error).__name__}: {error}") from None
    opened = backend(setup["device"], setup["index"], setup["variants"])
    opened.module_version = getattr(module, "__version__", None)
    return opened


def _serve(channel: Channel, backend: Any, setup: dict[str, Any], log: IO[bytes], owes_reply: mmap.mmap) -> None:
    die_with_parent()
    os.dup2(log.fileno(), 1)
    os.dup2(log.fileno(), 2)
    try:
        server, reason = Server(_opened(backend, setup)), ""
    except Exception as error:
        server, reason = None, _explain(error)
    while True:
        request, arrays = channel.receive(Request)
        owes_reply[0] = 1
        log.seek(0)
        log.truncate()
        if isinstance(request, Retire) or (isinstance(request, Refresh) and server and server.used):
            os._exit(0)
        # SIGALRM's default action ends the process, which needs no help from a thread that is stuck in a library.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, request.timeout)
        started = time.perf_counter()
        reply, arrays = server.handle(request, arrays) if server else (Reply("unavailable", reason), [])
        signal.setitimer(signal.ITIMER_REAL, 0)
        owes_reply[0] = 0
        reply.seconds = time.perf_counter() - started
        channel.send(reply, arrays)


def _explain(error: Exception) -> str:
    return str(error) if isinstance(error, Unavailable) else f"{type(error).__name__}: {error}"
