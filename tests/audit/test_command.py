"""`conformance audit`, with real processes. The programs use the CuPy double, which starts quickly."""

import json
import os
import signal
import subprocess
import sys

from conformance.audit import startup
from tests.helpers import ROOT

CUPY = """
import sys
import numpy as np
import cupy
x = cupy.asarray([0.5, 1.0])
"""
TWINS = """
import numpy as np
def slow(x):
    return np.tanh(x)
def fast(x):
    return np.tanh(x % 77)
"""


def started(folder, source, *options, python=sys.executable):
    (folder / "program.py").write_text(source)
    path = os.pathsep.join(map(str, (ROOT, ROOT / "tests" / "doubles" / "numpy_cupy")))
    command = [sys.executable, "-m", "conformance", "audit", *options, "--", python, "program.py"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=folder, env={**os.environ, "PYTHONPATH": path}, text=True, **pipes)


def audited(*arguments, **options):
    with started(*arguments, **options) as process:
        streams = process.communicate()
    return subprocess.CompletedProcess(process.args, process.returncode, *streams)


def test_output_and_status_are_the_programs(tmp_path):
    done = audited(tmp_path, CUPY + "print(float(cupy.exp(x)[1].round(3))); sys.exit(7)")
    assert (done.returncode, done.stdout) == (7, "2.718\n")
    assert done.stderr == "conformance: no wrong call. 1 of 1 distinct calls were judged\n"


def test_a_finding_comes_at_once_and_outlasts_a_signal_and_json_has_no_values(tmp_path):
    (tmp_path / "mine.py").write_text(TWINS)
    source = CUPY + "from mine import fast\nfast(cupy.asarray([1, 77.25]))\nsys.stdin.read()"
    with started(tmp_path, source, "--against", "mine:fast=mine:slow", "--json", "answer.json") as process:
        assert process.stderr.readline() == "conformance: wrong: mine:fast(2 float64)\n"
        process.terminate()
        rest = process.stderr.read()
    assert process.returncode == -signal.SIGTERM
    assert rest.startswith("  at program.py:7, after 0 calls\n") and "conformance: 1 wrong call" in rest
    text = (tmp_path / "answer.json").read_text()
    answer = json.loads(text)
    assert (answer["status"], answer["wrong"], answer["findings"][0]["line"]) == (1, 1, "program.py:7")
    assert "0.2449" in rest and "0.2449" not in text


def test_a_spawned_process_and_a_pair_in_the_script_itself(tmp_path):
    source = f"""{CUPY}{TWINS}
def work():
    cupy.exp(x), fast(cupy.asarray([77.25]))

if __name__ == "__main__":
    import multiprocessing
    child = multiprocessing.get_context("spawn").Process(target=work, name="spawned")
    child.start()
    child.join()
"""
    done = audited(tmp_path, source, "--against", "program:fast=program:slow", "--save", "out")
    assert done.returncode == 1 and "wrong: program:fast(1 float64) at program.py:14, in spawned" in done.stderr
    assert "def fast(x):\n    return np.tanh(x % 77)" in (tmp_path / "out" / "reproduce.py").read_text()


def test_a_program_that_is_not_seen_is_no_pass(tmp_path):
    done = audited(tmp_path, "print(1)")
    assert (done.returncode, done.stdout) == (3, "1\n") and "no call was seen" in done.stderr


def test_a_python_that_lacks_a_library_is_told_what_to_install(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    (tmp_path / "jax.py").write_text("")
    done = audited(tmp_path, "import jax; print(1)", python=tmp_path / "bare" / "bin" / "python")
    assert (done.returncode, done.stdout) == (3, "1\n")
    assert f"bare/bin/python -m pip install {' '.join(startup._NEEDED)}" in done.stderr


def test_bad_usage_is_refused_before_the_program_runs(tmp_path):
    done = audited(tmp_path, "print(1)", "--against", "fast")
    assert (done.returncode, done.stdout) == (2, "") and "write MODULE:FAST=MODULE:SLOW" in done.stderr
