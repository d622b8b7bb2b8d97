"""Starting and stopping one worker process."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import sys
import tempfile

from conformance.case.calls import call_files, calls_of
from conformance.case.catalog import Catalog
from conformance.case.suite import PACKAGE_DIR
from conformance.case.target import Target
from conformance.errors import DEBUG, UsageError
from conformance.run.cache import KernelCache

#: The current folder joins the path only later, so that a source tree there cannot shadow the installed framework.
_FIRST_WORDS = (
    "import sys; sys.path[:] = filter(None, sys.path); import json; "
    "setup = json.loads(sys.stdin.buffer.readline()); exec(setup['boot']); boot(setup)"
)
#: A kernel's module may declare its op too, which means nothing in a worker.
_PACKAGE = "def declare(*arguments, **details): pass"
#: The user's own settings win over these.
_DEFAULTS = {
    # Thread pools that spin while the checks hold the cores make small calls a hundred times slower.
    "OMP_NUM_THREADS": "1",
    # On a fault, ROCm would write all of the process's GPU memory to a core file.
    "HSA_DISABLE_COREDUMP_ON_EXCEPTION": "1",
}


def setup_line(target: Target, catalog: Catalog, cache: KernelCache | None, spare: bool = False) -> bytes:
    """The first line that a worker reads: its target, and the source of all that it will run."""
    sources = {
        ".".join(("conformance", *path.relative_to(PACKAGE_DIR).with_suffix("").parts)): path.read_text("utf-8")
        for folder in ("worker", "fixes")
        for path in sorted((PACKAGE_DIR / folder).rglob("*.py"))
    }
    sources = {name.removesuffix(".__init__"): source for name, source in sources.items()}
    sources["conformance"] = _PACKAGE
    backend, files = f"conformance.worker.backends.{target.framework}", dict(call_files(catalog))
    if target.framework in catalog.backends:
        suite, folder = catalog.backends[target.framework]
        backend = suite.module_of(folder)
        files.update({suite.module_of(path): path for path in sorted(folder.rglob("[!.]*.py"))})
    sources.update({name: path.read_text("utf-8-sig") for name, path in files.items()})
    setup = {
        "boot": sources["conformance.worker.boot"],
        "sources": sources,
        "files": {name: str(path) for name, path in files.items()},
        "debug": bool(os.environ.get(DEBUG)),
        "calls": list(calls_of(target, catalog)),
        "framework": target.framework,
        "backend": f"{backend}.backend",
        "module": target.module,
        "device": target.device,
        "index": target.index or 0,
        "variants": target.variant_names,
        "cache": cache and cache.setup(catalog.frameworks[target.framework].caches),
        "spare": spare,
    }
    return json.dumps(setup).encode() + b"\n"


class WorkerProcess:
    """A worker in a process group of its own, which Ctrl-C does not reach and `kill` ends whole.

    Its last argument is its target, by which `ps` tells workers apart.
    """

    def __init__(self, python: str | None, target: str) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        try:
            self._process = subprocess.Popen(
                [python or sys.executable, "-c", _FIRST_WORDS, target],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env={**_DEFAULTS, **os.environ},
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise UsageError(f"--python {python}: {error.strerror}; give a Python or a script that runs one") from None
        assert self._process.stdin and self._process.stdout
        self._files = (self._process.stdout, self._process.stdin, self._log)
        #: To read replies, to write requests, and to read what the worker printed before it took over its streams.
        self.descriptors = [file.fileno() for file in self._files]
        for pipe in self.descriptors[:2]:
            os.set_blocking(pipe, False)
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        for file in self._files:
            file.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
