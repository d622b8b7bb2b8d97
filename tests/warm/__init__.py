"""A `python` that starts with its imports done, which spares each command, worker and script one to seven seconds.

It passes its arguments, folder, environment and streams to a server, which forks a process to run them. What a new
interpreter would do otherwise, such as with another PYTHONPATH, is left to a new interpreter.
"""

import contextlib
import os
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

#: JAX has no server, since it reads its settings, a worker's cache among them, as it is imported.
IMPORTS = {
    "conformance": ["tests.preloaded"],
    "tensorflow": ["tensorflow"],
    "torch": ["torch", "torch.fx.experimental.symbolic_shapes"],
    "scipy": ["scipy.linalg", "scipy.ndimage", "scipy.signal", "scipy.sparse.linalg", "scipy.special"],
}
_VARIABLE = "TESTS_WARM_PYTHON"
_HERE = Path(__file__).parent


def warm_python():
    """Outside pytest, the plain one."""
    return os.environ.get(_VARIABLE, sys.executable)


def with_warm_command(folder):
    """A PATH on which `python` and `conformance` are warm. The latter is put into this folder."""
    command = folder / "conformance"
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(warm_python())} -m conformance "$@"\n')
    command.chmod(0o755)
    return os.pathsep.join([str(folder), os.path.dirname(warm_python()), os.environ["PATH"]])


@contextlib.contextmanager
def servers():
    """For this process and all that it starts. Each server does its imports when it is first needed."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        for name, modules in IMPORTS.items():
            with socket.create_server(f"{folder}/{name}", family=socket.AF_UNIX) as listening:
                command = [sys.executable, _HERE / "server.py", str(listening.fileno()), *modules]
                server = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, pass_fds=[listening.fileno()]
                )
            stack.enter_context(server)
        python = Path(folder, "python")
        client = shlex.join([sys.executable, "-IS", str(_HERE / "client.py"), folder])
        python.write_text(f'#!/bin/sh\nexec {client} "$@"\n')
        python.chmod(0o755)
        os.environ[_VARIABLE] = str(python)
        stack.callback(os.environ.pop, _VARIABLE)
        yield
