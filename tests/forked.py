"""A command in a process of its own, forked from one that has done the imports, which take over a second."""

import subprocess

from tests.warm import warm_python


def forked(arguments, cwd, module="conformance", env=None):
    """As `python -m MODULE ARGUMENTS`."""
    command = [warm_python(), "-m", module, *arguments]
    return subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
