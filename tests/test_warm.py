"""The warm `python` of the other tests acts as a new interpreter would, and is in fact warm."""

import os
import subprocess

import psutil
import pytest

from tests.warm import warm_python

HEAD = "# On scipy:cpu.\nimport os, sys\n"


def started(body, **variables):
    command, environment = [warm_python(), "-c", HEAD + body], {**os.environ, **variables}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(("variables", "is_warm"), [({"MINE": "1"}, True), ({"OMP_NUM_THREADS": "7"}, False)])
def test_only_a_setting_that_is_read_early_takes_a_new_interpreter(variables, is_warm):
    (name,) = variables
    said, _ = started(f"print('scipy' in sys.modules, os.environ[{name!r}])", **variables).communicate()
    assert said == f"{is_warm} {variables[name]}\n"


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [("sys.exit(3)", 3, ""), ("sys.exit('no')", 1, "no"), ("1 / 0", 1, "ZeroDivision"), ("os.abort()", -6, "")],
)
def test_it_ends_as_its_program_does(body, status, words):
    process = started(body)
    assert words in process.communicate()[1]
    assert process.returncode == status


def test_its_program_ends_when_it_is_killed():
    with started("print(os.getpid()); import time; time.sleep(600)") as process:
        program = psutil.Process(int(process.stdout.readline()))
        process.kill()
    assert psutil.wait_procs([program], 60)[1] == []
