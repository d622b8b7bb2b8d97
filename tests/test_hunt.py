"""`conformance hunt`, on a user's op with a fault that no grid reaches."""

import itertools
import signal
import subprocess
import time

import pytest

from conformance.case.catalog import Catalog
from conformance.triage.draws import draws
from tests.helpers import COMMAND, conformance, gap_text, results_in
from tests.kernels import suite_with

OFF_THE_GRIDS = "y = y * (1 + (x.shape[-1] % 8 == 5 and x.shape[-1] > 16))"


def hunt(folder, *options, name="hunt.jsonl"):
    words = ["--target", "scipy:cpu", "--suite", folder, "--where", "op=row_sums", "--jobs", "1", "--minutes", "20"]
    return conformance("hunt", *words, "--out", folder / name, *options, cwd=folder)


def test_a_planted_fault_is_found_and_shrunk_and_its_file_serves_the_other_commands(tmp_path):
    done = hunt(suite_with(tmp_path, OFF_THE_GRIDS), "--count", "200")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "row_sums/normal/21/float32")
    stored = [tmp_path / "hunt.jsonl", "--suite", tmp_path]
    assert conformance("gate", *stored).returncode == 1
    assert "op=row_sums" in conformance("gaps", "propose", *stored).stdout
    conformance("report", *stored, "--html", tmp_path / "page.html")
    assert "row_sums" in (tmp_path / "page.html").read_text()


def test_a_known_gap_is_passed_over(tmp_path):
    known = gap_text(framework="scipy", where=["op=row_sums"], outcome="wrong", message=None, check="elements")
    (suite_with(tmp_path, OFF_THE_GRIDS) / "gaps.toml").write_text(known)
    done = hunt(tmp_path, "--count", "200", "--registry", tmp_path / "gaps.toml")
    assert done.returncode == 0
    assert "xfail" in {result["verdict"] for result in results_in(tmp_path / "hunt.jsonl").values()}


def test_a_seed_decides_the_cases(tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        assert hunt(suite_with(tmp_path), "--count", "40", "--seed", seed, name=name).returncode == 0
    a, b, c = (set(results_in(tmp_path / name)) for name in "abc")
    assert len(a) == 40 and a == b != c


def test_draws_cover_every_residue_and_what_an_op_declares():
    catalog = Catalog()
    cases = list(itertools.islice(draws(catalog, [catalog.op("avg_pool")], [], 0), 1500))
    assert {case.shape[-1] % 16 for case in cases} == set(range(16))
    assert {31, 32, 33} <= {size for case in cases for size in case.shape}
    for key in ("kind", "dtype", "layout", "derivative", "seed", *cases[0].op.params):
        assert len({case.facts[key] for case in cases}) > 1, key


@pytest.mark.parametrize(
    ("op", "is_wanted"),
    [
        ("cholesky_solve", lambda case: case.shape == (5, 5, 5) and case.shape_of("b") == (5, 5)),
        ("logsumexp", lambda case: case.operand("x").slice == float("-inf")),
        ("logsumexp", lambda case: len(case.shape) >= 6),
        ("expm1", lambda case: case.kind == "tails"),
        ("expm1", lambda case: not case.shape and case.operand("x").offset),
    ],
)
def test_draws_have_the_kinds_of_input_that_every_op_gets(op, is_wanted):
    catalog = Catalog()
    assert any(map(is_wanted, itertools.islice(draws(catalog, [catalog.op(op)], [], 0), 3000)))


def test_conditions_that_nothing_meets_leave_an_old_file_alone(tmp_path):
    (suite_with(tmp_path) / "hunt.jsonl").write_text("")
    assert hunt(tmp_path, "--where", "ndim=7").returncode == 3
    assert (tmp_path / "hunt.jsonl").read_text() == ""


@pytest.mark.parametrize("minutes", ["0", "nan", "-1"])
def test_a_time_that_is_none_is_refused(minutes):
    assert conformance("hunt", "--minutes", minutes).returncode == 2


def test_an_interrupted_hunt_keeps_its_results_and_says_what_it_found(tmp_path):
    out = suite_with(tmp_path, "y = 2 * y") / "hunt.jsonl"
    words = [
        "hunt",
        "--target",
        "scipy:cpu",
        "--suite",
        ".",
        "--where",
        "op=row_sums",
        "--minutes",
        "20",
        "--jobs",
        "1",
    ]
    with subprocess.Popen([*COMMAND, *words, "--out", out], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (out.exists() and out.read_text().count("\n") > 40):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        said = process.communicate()[0]
    assert said.splitlines()[-1] in results_in(out) and len(results_in(out)) >= 40
    assert conformance("gate", out, "--suite", tmp_path).returncode == 1
