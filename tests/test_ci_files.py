"""The scripts in ci/, run as their CI systems would run them."""

import os
import shlex
import shutil
import subprocess

import pytest
import yaml

from tests.helpers import COMMAND, ROOT
from tests.warm import warm_python


@pytest.fixture
def shell(tmp_path):
    """Runs a script with a `conformance` whose runs have one op."""
    command = tmp_path / "conformance"
    narrowed = '[ "$1" = run ] && set -- "$@" --where op=inv --jobs 1'
    command.write_text(f'#!/bin/sh\n{narrowed}\nexec {shlex.quote(warm_python())} -m conformance "$@"\n')
    command.chmod(0o755)

    def status(script, **variables):
        variables = {**os.environ, "CONFORMANCE": str(command), "TIER": "smoke", **variables}
        variables["PATH"] = os.path.dirname(COMMAND[0]) + os.pathsep + variables["PATH"]
        return subprocess.run(["bash", "-c", script], cwd=tmp_path, env=variables).returncode

    return status


def test_the_github_action_runs_shards_and_gates_them(tmp_path, shell):
    action = yaml.safe_load((ROOT / "ci/github/action.yml").read_text())
    step = action["runs"]["steps"][1]
    inputs = {name: action["inputs"][value.split(".")[1].strip(" }")]["default"] for name, value in step["env"].items()}
    inputs.update(RUNNER_TEMP=str(tmp_path))
    inputs.update(TIER="smoke", GITHUB_ACTION_PATH=str(ROOT / "ci/github"), GITHUB_STEP_SUMMARY=str(tmp_path / "page"))
    assert shell(step["run"], **{**inputs, "TARGETS": "scipy:cpu;touch${IFS}owned"}) == 2
    assert not (tmp_path / "owned").exists()
    (tmp_path / "shards").mkdir()
    for index, gate in ((1, 3), (2, 0)):
        assert shell(step["run"], **{**inputs, "TARGETS": "scipy:cpu", "SHARD": f"{index}/2"}) == 0
        (tmp_path / "conformance-out").rename(tmp_path / "shards" / str(index))
        assert shell(step["run"], **{**inputs, "RESULTS": "shards"}) == gate
    assert "the gate cannot judge" in (tmp_path / "page").read_text()
    assert {"junit.xml", "report.html"} < set(os.listdir(tmp_path / "conformance-out"))


def test_the_gitlab_jobs(tmp_path, shell):
    jobs = yaml.safe_load((ROOT / "ci/gitlab/conformance.gitlab-ci.yml").read_text())
    for job in (".conformance-run", ".conformance-gate"):
        (line,) = jobs[job]["script"]
        assert shell(line.replace("/tmp/conformance/bin/", "./"), TARGET="scipy:cpu", PLATFORM="cpu") == 0
    assert (tmp_path / jobs[".conformance-gate"]["artifacts"]["reports"]["junit"]).exists()


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def bash(script, *arguments, cwd, **variables):
    """With only these variables, so that the PATH holds only a test's stand-ins."""
    command = [shutil.which("bash"), script, *arguments]
    return subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("target", "devices", "rocr", "left"),
    [
        ("torch:ROCm", [], "1", "unset"),
        ("torch:rocm", ["kfd"], "", "1"),
        ("torch:cuda", ["kfd"], "1", "1"),
        ("torch:gpu", ["kfd"], "1", "unset"),
        ("torch:gpu", ["kfd", "nvidiactl"], "1", "1"),
        ("torch:gpu", [], "1", "1"),
    ],
)
def test_a_slurm_task_names_an_amd_card_only_once(tmp_path, target, devices, rocr, left):
    script = tmp_path / "task.sh"
    script.write_text((ROOT / "ci/slurm/conformance.sh").read_text().replace("-e /dev/", f"-e {tmp_path}/"))
    for name in devices:
        (tmp_path / name).touch()
    command = program(tmp_path / "conformance", 'echo "${CUDA_VISIBLE_DEVICES-unset} $ROCR_VISIBLE_DEVICES"')
    task = dict.fromkeys(
        ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID", "SHARDS", "OUT_DIR", "CUDA_VISIBLE_DEVICES"), "1"
    )
    done = bash(script, "--array-task", target, cwd=tmp_path, CONFORMANCE=command, ROCR_VISIBLE_DEVICES=rocr, **task)
    assert done.stdout == f"{left} {rocr}\n"


def test_the_github_action_looks_for_a_python_that_is_new_enough(tmp_path):
    def python(name, version, makes_environments=True):
        pretend = f"import sys; sys.version_info = {version}; exec(sys.argv[1])"
        venv = f'echo "made by {name}"; exit {int(not makes_environments)}'
        program(tmp_path / "bin" / name, f'[ "$1" = -m ] && {{ {venv}; }}\nexec {COMMAND[0]} -Sc "{pretend}" "$2"')

    def gate():
        inputs = dict.fromkeys(("REGISTRY", "STRICT", "RESULTS", "TIER", "SHARD", "CACHE", "GITHUB_ACTION_PATH"), "")
        inputs.update(TARGETS="torch:rocm", FRAMEWORK_PYTHON="python3", RUNNER_TEMP=tmp_path, PATH=tmp_path / "bin")
        return bash(ROOT / "ci/github/gate.sh", cwd=tmp_path, **inputs)

    for name in ("conformance/bin/pip", "bin/rm"):
        program(tmp_path / name, "")
    program(tmp_path / "conformance/bin/conformance", 'echo "$@"')
    python("python3", (3, 9))
    done = gate()
    assert (done.returncode, done.stdout, "needs Python 3.10" in done.stderr) == (2, "", True)
    python("python3.12", (3, 12), makes_environments=False)
    python("python3.10", (3, 10))
    done = gate()
    assert (done.returncode, "made by python3.10" in done.stdout, "--python python3 " in done.stdout) == (0, True, True)


@pytest.mark.parametrize(("present", "missing"), [("shellcheck", "actionlint"), ("actionlint", "shellcheck")])
def test_the_lint_names_a_missing_tool(tmp_path, present, missing):
    program(tmp_path / present, "")
    done = bash(ROOT / "ci/lint.sh", cwd=tmp_path, PATH=tmp_path)
    assert (done.returncode, done.stderr.split(".")[0]) == (2, f"{missing} is not on the PATH")
