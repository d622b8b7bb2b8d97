"""The wheel, in an environment with the oldest versions that are allowed, and a worker on Python 3.9."""

import subprocess
import sys

import pytest
import tomli

from tests.helpers import ROOT, ids, lines_of, make_environment, run

_PROJECT = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]
OLDEST = [requirement.replace(">=", "==") for requirement in _PROJECT["dependencies"]]
pytestmark = pytest.mark.slow


def environment(folder, version):
    """A virtual environment with the oldest release of each dependency."""
    if not make_environment(folder, version):
        pytest.skip(f"needs Python {version}")
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", "--no-compile", *OLDEST], check=True)
    return folder / "bin"


def test_the_wheel_leaves_the_stack_alone_and_works_from_any_folder(tmp_path):
    def output(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    programs = environment(tmp_path / "venv", "3.10")
    before = set(output(programs / "pip", "freeze").split())
    output(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
    output(programs / "pip", "install", "--no-compile", *tmp_path.glob("*.whl"))
    assert before < set(output(programs / "pip", "freeze").split())
    output(programs / "pip", "install", "--no-compile", "pytest")
    assert not list((tmp_path / "venv").glob("lib/*/site-packages/cases"))

    output(programs / "conformance", "run", "--target", "scipy:cpu", "--tier", "smoke", "--html", "report.html")
    output(programs / "conformance", "run", "--target", "scipy:cpu", "--where", "elements<=1")
    assert "scipy" in output(programs / "conformance", "repro", "inv/even/3x3/float32", "--target", "scipy:cpu")
    assert "# cpu: not there on" in output(programs / "conformance", "gaps", "show", "jax-slogdet-2x2-overflow")
    plugin = ["-p", "conformance.pytest_plugin", "--pyargs", "conformance.builtin.cases"]
    assert "1 passed" in output(programs / "pytest", *plugin, "--target", "scipy:cpu", *ids("inv/even/3x3/float32"))


def test_a_worker_on_python_3_9_with_numpy_1(tmp_path):
    python = environment(tmp_path / "venv", "3.9") / "python"
    cases = ids("svd/normal/3x8x3/complex64", "roll/normal/65537x2x3/float32/layout:channels-last")
    done = run(tmp_path, "--target", "scipy:cpu", "--python", python, *cases)
    versions = lines_of(done.path)[0]["targets"]["scipy:cpu"]["versions"]
    assert [result["outcome"] for result in done.results.values()] == ["pass"] * 2
    assert (versions["python"][:4], versions["numpy"][:2]) == ("3.9.", "1.")
