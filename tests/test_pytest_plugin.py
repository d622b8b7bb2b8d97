"""The cases under pytest."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from conformance.results.reader import read_run
from tests.forked import forked
from tests.helpers import FAULTY, ROOT, conformance, gap_text, ids, results_in, run, stored_run
from tests.test_outputs import in_progress, odd_suite

PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-p", "no:hypothesispytest", "-q"]
ECHO = ["-p", "conformance.pytest_plugin", FAULTY / "cases", "--target", "scipy:cpu", "--suite", FAULTY]
FOUR = ids(*(f"echo/fine/{size}/float32" for size in range(1, 5)))


def run_pytest(*arguments, cwd=ROOT, **options):
    """With `options` for `subprocess.run`, pytest starts in a new interpreter."""
    words = [*PYTEST, *map(str, arguments)]
    if options:
        return subprocess.run(words, capture_output=True, text=True, cwd=cwd, **options)
    return forked(words[3:], cwd, "pytest")


def pytest_cases(*arguments):
    return run_pytest("cases", *arguments)


EXPM = [
    "--target",
    "scipy:cpu",
    "--where",
    "op=expm,eig",
    "--where",
    "n<4",
    "--where",
    "batch<2",
    "--no-builtin-registry",
]


def test_verdicts_do_not_depend_on_jobs_shards_or_the_front_door(tmp_path):
    def verdicts(*results):
        return {case_id: (line["verdict"], line["checks"]) for part in results for case_id, line in part.items()}

    alone = run(tmp_path, *EXPM, "--jobs", "1")
    shards = [run(tmp_path, *EXPM, "--jobs", "3", "--shard", f"{i}/2", name=f"{i}.jsonl") for i in (1, 2)]
    done = pytest_cases(*EXPM, "-n", "2", "--out", tmp_path / "pytest.jsonl")
    assert (
        verdicts(alone.results)
        == verdicts(*(s.results for s in shards))
        == verdicts(results_in(tmp_path / "pytest.jsonl"))
    )
    gates = [conformance("gate", *files, EXPM[-1]) for files in ([s.path for s in shards], [tmp_path / "pytest.jsonl"])]
    assert {done.returncode, *(gate.returncode for gate in gates)} == {alone.returncode}


def test_pytest_options(tmp_path):
    (tmp_path / "g.toml").write_text(gap_text(framework="scipy", where="kind=raise", message="no"))
    cases = ids(*(f"echo/{kind}/{size}/float32" for size, kind in enumerate(["fine", "raise", "exit", "fine"], 1)))
    common = [FAULTY / "cases", "--target", "scipy:cpu", "--suite", FAULTY, "--registry", tmp_path / "g.toml", *cases]
    done = pytest_cases(*common, "-x", "--junitxml", tmp_path / "j.xml")
    assert (done.returncode, "1 failed, 1 passed, 1 xfailed" in done.stdout) == (1, True)
    assert "--where id=echo/exit/3/float32" in ElementTree.parse(tmp_path / "j.xml").find(".//failure").text
    assert pytest_cases(*common, "-k", "echo/fine/4/float32").returncode == 0
    assert pytest_cases(*common, "-k", "nothing").returncode == 3
    assert pytest_cases("--target", "scpy:cpu").returncode == 2


@pytest.mark.parametrize("spread", [[], ["-n", "1"]])
def test_a_run_streams_and_holds_its_file_and_a_stopped_one_is_incomplete(tmp_path, spread):
    out = stored_run(tmp_path / "r.jsonl.gz", ["inv/even/3x3/float32"])
    cases = ids("echo/raise/1/float32", "echo/fine/2/float32", "echo/hang/3/float32")
    with in_progress([*PYTEST, *ECHO, *cases, *spread, "--out", out], lambda: len(read_run(out).results) == 2) as first:
        second = run_pytest(*ECHO, *FOUR, "--out", out)
        assert (second.returncode, "in use by a run in progress" in second.stderr) == (2, True)
        first.terminate()
        first.wait()
    assert "with 2 of 3 results" in read_run(out).incomplete
    assert list(tmp_path.iterdir()) == [out]


def test_x_leaves_an_incomplete_file_that_can_be_resumed(tmp_path):
    cases = ids("echo/raise/1/float32", "echo/fine/2/float32")
    assert run_pytest(*ECHO, *cases, "-x", "--out", tmp_path / "results.jsonl").returncode == 1
    assert "with 1 of 2 results" in read_run(tmp_path / "results.jsonl").incomplete
    done = run(tmp_path, *ECHO[3:], *cases, "--resume")
    assert (done.returncode, read_run(done.path).incomplete) == (1, "")


def test_narrowed_shards_do_not_gate_as_the_whole(tmp_path):
    files = [tmp_path / "1.jsonl", tmp_path / "2.jsonl"]
    for index, out in enumerate(files, 1):
        options = ["--tier", "smoke", "--where", "op=echo", "--shard", f"{index}/2", "--out", out]
        assert run_pytest(*ECHO, *options, "-k", "fine/1").returncode == 0
    done = conformance("gate", *files)
    assert (done.returncode, "these are missing" in done.stdout) == (3, True)


def test_a_narrowed_run_says_so_and_gates_on_what_it_selected(tmp_path):
    def recorded(*arguments):
        assert run_pytest(*arguments, *FOUR, "--out", tmp_path / "r.jsonl").returncode == 0
        found = read_run(tmp_path / "r.jsonl")
        return found.header.selection.narrowed, found.header.selection.digest, len(found.results)

    node = "tests/suites/faulty/cases/echo.py::echo/fine/1/float32[scipy:cpu]"
    whole = recorded(*ECHO, "-k", "echo")
    one = recorded(*ECHO[:2], node, *ECHO[3:])
    three = recorded(*ECHO, "--deselect", node, "-n", "1")
    assert [whole[::2], one[::2], three[::2]] == [("", 4), (f"pytest '{node}'", 1), (f"pytest --deselect '{node}'", 3)]
    assert len({whole[1], one[1], three[1]}) == 3
    assert conformance("gate", tmp_path / "r.jsonl").returncode == 0


def test_lf_runs_only_the_failures_and_says_so(tmp_path):
    options = [*ECHO, *ids("echo/raise/1/float32", "echo/fine/2/float32"), "--out", tmp_path / "r.jsonl"]
    for _ in range(2):
        words = ["-o", f"cache_dir={tmp_path / 'cache'}", *map(str, options), "--lf"]
        assert forked(words, ROOT, "pytest").returncode == 1
    found = read_run(tmp_path / "r.jsonl")
    assert (found.header.selection.narrowed, len(found.results), found.incomplete) == ("pytest --lf", 1, "")


def test_a_shard_may_be_empty_but_not_narrowed_to_nothing():
    one = [*ECHO, *ids("echo/fine/1/float32"), "-k", "nothing"]
    assert sorted(run_pytest(*one, "--shard", f"{index}/2").returncode for index in (1, 2)) == [0, 3]


def test_a_bad_path_leaves_the_last_results(tmp_path):
    out = stored_run(tmp_path / "r.jsonl", ["inv/even/3x3/float32"])
    before = out.read_bytes()
    assert run_pytest(*ECHO, "nowhere.py", *FOUR, "--out", out).returncode == pytest.ExitCode.USAGE_ERROR
    assert run_pytest(*ECHO, *FOUR, "--junitxml", out).returncode == 2
    assert out.read_bytes() == before


def test_an_unjudged_case_is_a_skip_and_a_message_need_not_be_utf8(tmp_path):
    suite = odd_suite(tmp_path / "suite")
    options = [suite / "cases", "--target", "scipy:cpu", "--suite", suite, "--where", "op=odd", "-rs"]
    done = run_pytest(*ECHO[:2], *options, "--out", tmp_path / "r.jsonl")
    assert (done.returncode, "not judged: " in done.stdout) == (3, True)
    assert len(results_in(tmp_path / "r.jsonl")) == 4


def test_another_project_is_left_alone(tmp_path):
    (tmp_path / "test_mine.py").write_text("import sys\ndef test_it():\n    assert 'numpy' not in sys.modules\n")
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    plain, loaded = (run_pytest(*plugin, "-v", cwd=tmp_path, env=environment) for plugin in ([], ECHO[:2]))
    assert (loaded.returncode, loaded.stdout.splitlines()[:-1]) == (0, plain.stdout.splitlines()[:-1])


def test_the_path_alone_asks_for_the_cases():
    done = pytest_cases("--tier", "somke")
    assert (done.returncode, "Did you mean 'smoke'?" in done.stderr) == (2, True)
