"""Workers that misbehave, as real processes."""

import os
import shutil
import signal
import subprocess
import time
from collections import Counter

import psutil
import pytest

from conformance.case.catalog import Catalog
from conformance.results.reader import read_run
from conformance.run.session import open_targets
from tests.helpers import COMMAND, FAULTY, ROOT, conformance, ids, lines_of, run, slow, wrapper

ECHO = ["--target", "scipy:cpu", "--suite", FAULTY]


def echo(kind, size=2):
    return f"echo/{kind}/{size}/float32"


@pytest.mark.parametrize(
    ("kind", "outcome", "words"),
    [
        ("segfault", "crash", "signal 11 (Segmentation fault)\nlast words"),
        ("exit", "crash", "exited with status 0"),
        ("kill-worker", "crash", "the worker was lost"),
        ("hang", "timeout", "no result after 1 s"),
        slow("deaf-hang", "timeout", "no result after 1 s"),
        ("poison", "error", "illegal memory access"),
        ("declined-after-a-fault", "error", "illegal memory access"),
        ("garbage", "pass", ""),
        ("out-of-memory", "error", "so it should fit"),
        ("absurd-allocation", "error", "512.00 GiB"),
        ("bad-reference", "internal", "ZeroDivisionError"),
    ],
)
def test_a_fault_costs_one_case(tmp_path, kind, outcome, words):
    cases = [echo("fine", 1), echo(kind, 50), echo("fine", 60)]  # Were the last in `smoke`, it would go first.
    done = run(tmp_path, *ECHO, "--timeout", "1", "--jobs", "1", *ids(*cases))
    assert [result["outcome"] for result in done.results.values()] == ["pass", outcome, "pass"]
    assert words in done.results[cases[1]]["message"]
    assert done.returncode == {"pass": 0, "skipped": 0, "internal": 3}.get(outcome, 1)


@pytest.mark.parametrize(("kind", "workers"), [("raise", 1), ("launch-error", 2)])
def test_the_second_attempt_gets_a_fresh_worker_only_after_a_device_error(tmp_path, kind, workers):
    done = run(tmp_path, *ECHO, *ids(echo(kind)), "--python", wrapper(tmp_path, ECHO_LOG=tmp_path / "log"))
    calls = (tmp_path / "log").read_text().splitlines()
    assert (len(calls), len(set(calls))) == (2, workers)
    result = done.results[echo(kind)]
    assert (result["verdict"], result["retry"]["outcome"]) == ("fail", "error")


def test_a_failure_that_a_fresh_worker_does_not_repeat_is_flaky(tmp_path):
    done = run(tmp_path, *ECHO, *ids(echo("flaky")), "--python", wrapper(tmp_path, ECHO_LOG=tmp_path / "log"))
    first, second, third = (tmp_path / "log").read_text().splitlines()
    result = done.results[echo("flaky")]
    assert (result["verdict"], result["retry"]["outcome"]) == ("flaky", "pass") and first == second != third


@pytest.mark.parametrize(
    ("fault", "failing"),
    [
        ("len(seen) == 1", 5),
        ("seen.count(6) == 1 and len(x) == 6", 6),
        ("seen[-2:] == [6, 7]", 7),
    ],
    ids=["the first call of a process", "the first of a shape", "one after another shape"],
)
def test_a_failure_that_depends_on_earlier_calls_is_steady(tmp_path, fault, failing):
    source = f"import numpy as np\nseen = []\ndef exp(x):\n    seen.append(len(x))\n    return np.exp(x) + ({fault})\n"
    (tmp_path / "mine.py").write_text(source)
    cases = {size: f"exp/normal/{size}/float32" for size in (5, 6, 7)}
    done = run(tmp_path, "--target", "scipy:cpu", "--use", "exp=mine:exp", *ids(*cases.values()), cwd=tmp_path)
    verdicts = {size: done.results[case]["verdict"] for size, case in cases.items()}
    assert verdicts == {**dict.fromkeys(cases, "pass"), failing: "fail"}


@pytest.mark.parametrize(
    ("turns", "verdict"),
    [
        ("out-of-memory,fine", "pass"),
        ("segfault,out-of-memory,fine", "pass"),
        ("raise,out-of-memory,fine", "pass"),
        ("segfault,out-of-memory,segfault", "fail"),
        ("flaky,out-of-memory,fine,fine", "flaky"),
    ],
)
def test_a_lack_of_memory_calls_for_a_try_alone_and_excuses_no_wrong_answer(tmp_path, turns, verdict):
    python = wrapper(tmp_path, ECHO_LOG=tmp_path / "log", ECHO_TURNS=turns)
    done = run(tmp_path, *ECHO, *ids(echo("fine")), "--python", python)
    assert done.results[echo("fine")]["verdict"] == verdict
    assert len((tmp_path / "log").read_text().splitlines()) == len(turns.split(","))


def test_a_large_case_that_the_host_kills_ran_out_of_memory_unless_it_clearly_fits(monkeypatch):
    outcomes = []
    with open_targets(Catalog([FAULTY]), ["scipy:cpu"]) as session:
        (job,) = session.prepare(session.catalog.case(echo("killed")))
        for job.request.memory, free in [(100, 1 << 30), (1 << 29, 1 << 30), (1 << 29, 1 << 33)]:
            monkeypatch.setattr("conformance.run.worker.available_memory", lambda free=free: free)
            outcomes.append(session.attempt([job], "scipy:cpu").outcome)
    assert outcomes == ["crash", "skipped", "error"]


def test_a_burst_of_crashes_blames_no_healthy_case(tmp_path):
    cases = [echo(kind, size) for size in range(51, 55) for kind in ("fine", "segfault", "exit")]
    done = run(tmp_path, *ECHO, "--jobs", "2", *ids(*cases, echo("kill-worker")))
    outcomes = Counter((result["params"]["kind"] == "fine", result["outcome"]) for result in done.results.values())
    assert outcomes == {(True, "pass"): 4, (False, "crash"): 9}


@pytest.mark.slow
def test_a_storm_of_200_crashes_and_hangs_blames_no_healthy_case(tmp_path):
    done = run(
        tmp_path,
        *ECHO,
        "--tier",
        "full",
        "--where",
        "op=echo",
        "--where",
        "dtype=float64",
        "--timeout",
        "0.5",
        "--jobs",
        "4",
    )
    assert len(lines_of(done.path)) == 402
    assert Counter((result["params"]["kind"], result["outcome"]) for result in done.results.values()) == {
        ("fine", "pass"): 200,
        ("segfault", "crash"): 120,
        ("exit", "crash"): 40,
        ("kill-worker", "crash"): 10,
        ("hang", "timeout"): 30,
    }


def test_a_target_that_dies_on_every_case_is_given_up(tmp_path):
    (tmp_path / "cases" / "calls").mkdir(parents=True)
    (tmp_path / "cases" / "calls" / "scipy.py").write_text(
        "import os\nfrom conformance.worker.api import CALLS\n"
        "CALLS.update(dict.fromkeys(CALLS, lambda *operands: os.write(2, b'bad driver') and os.abort()))\n"
    )
    done = run(tmp_path, "--target", "scipy:cpu", "--suite", tmp_path, "--where", "op=inv,det")
    assert (done.returncode, "given up" in done.text, "bad driver" in done.text) == (3, True, True)
    assert conformance("gate", done.path).returncode == 3


def test_a_wrapper_may_print_a_banner(tmp_path):
    done = run(tmp_path, *ECHO, *ids(echo("fine")), "--python", wrapper(tmp_path, "echo '== CUDA =='"))
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("before", "words"), [("echo no such image >&2; exit 125", "no such image"), ("kill -SEGV $$", "did not start")]
)
def test_a_worker_that_cannot_start_leaves_old_results_alone(tmp_path, before, words):
    (tmp_path / "r.jsonl").write_text("precious")
    done = conformance("run", *ECHO, "--python", wrapper(tmp_path, before), "--out", tmp_path / "r.jsonl")
    assert (done.returncode, words in done.text, (tmp_path / "r.jsonl").read_text()) == (3, True, "precious")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("number", "name"),
    [(signal.SIGINT, "r.jsonl"), slow(signal.SIGTERM, "r.jsonl.gz"), slow(signal.SIGKILL, "r.jsonl.gz")],
)
def test_a_stopped_run_is_readable_not_green_and_resumes(tmp_path, number, name):
    options = [*ECHO, "--where", "op=echo", "--jobs", "1"]
    out = tmp_path / name
    process = subprocess.Popen([*COMMAND, "run", *options, "--out", out], cwd=ROOT, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: out.exists() and read_run(out).results)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (-number if number == signal.SIGKILL else 3)
    wait_for(lambda: all(map(is_gone, children)))
    kept = len(lines_of(out)) - 1
    assert conformance("gate", out).returncode == 3

    refused = run(tmp_path, *options, "--resume", name=name, env={**os.environ, "OMP_NUM_THREADS": "7"})
    assert (refused.returncode, "settings of scipy:cpu changed" in refused.text) == (2, True)
    done = run(tmp_path, *options, "--resume", name=name, env={**os.environ, "ECHO_LOG": str(tmp_path / "log")})
    assert (done.returncode, len(done.results)) == (0, 439)
    assert len((tmp_path / "log").read_text().splitlines()) == 439 - kept


def test_a_stop_that_is_swallowed_comes_again(tmp_path):
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "_deaf.py").write_text(
        "import signal\nclass Deaf:\n    def __del__(self):\n        signal.raise_signal(signal.SIGTERM)\nDeaf()\n"
    )
    (tmp_path / "cases" / "echo.py").write_text("from . import _deaf\n" + (FAULTY / "cases" / "echo.py").read_text())
    shutil.copytree(FAULTY / "reference", tmp_path / "reference")
    done = conformance("run", "--target", "scipy:cpu", "--tier", "smoke", "--suite", tmp_path, "--out", tmp_path / "r")
    assert (done.returncode, "stopped by SIGTERM" in done.text) == (3, True)


def test_a_stop_while_the_command_line_loads_is_a_clean_one(tmp_path):
    (tmp_path / "typer.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    done = conformance("--help", env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert (done.returncode, "stopped by SIGINT" in done.text, "Traceback" in done.text) == (3, True, False)


def test_a_hung_worker_dies_with_its_parent(tmp_path):
    log = tmp_path / "log"
    command = [*COMMAND, "run", *ECHO, *ids(echo("hang")), "--out", tmp_path / "r.jsonl"]
    process = subprocess.Popen(command, cwd=ROOT, env={**os.environ, "ECHO_LOG": str(log)})
    wait_for(lambda: log.exists() and log.read_text())
    hung = psutil.Process(int(log.read_text().split()[1]))
    process.kill()
    process.wait()
    wait_for(lambda: is_gone(hung))
