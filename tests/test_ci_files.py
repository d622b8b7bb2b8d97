"""The scripts in ci/, run as their CI systems would run them."""

import os
import shlex
import subprocess

import pytest
import yaml

from tests.helpers import COMMAND, ROOT


@pytest.fixture
def shell(tmp_path):
    command = tmp_path / "conformance"
    command.write_text(f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(ROOT))} exec {shlex.join(COMMAND)} "$@"\n')
    command.chmod(0o755)

    def status(script, **variables):
        variables = {**os.environ, "CONFORMANCE": str(command), "TIER": "smoke", **variables}
        variables["PATH"] = os.path.dirname(COMMAND[0]) + os.pathsep + variables["PATH"]
        return subprocess.run(["bash", "-c", script], cwd=tmp_path, env=variables).returncode

    return status


def test_the_github_action_runs_shards_and_gates_them(tmp_path, shell):
    action = yaml.safe_load((ROOT / "ci/github/action.yml").read_text())
    step = action["runs"]["steps"][0]
    inputs = {name: action["inputs"][value.split(".")[1].strip(" }")]["default"] for name, value in step["env"].items()}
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
