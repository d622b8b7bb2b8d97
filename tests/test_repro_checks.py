"""A reproducer shows the checks of a whole array and of badly scaled matrices, and allows what the oracle does."""

import numpy as np
import pytest

from conformance.dtypes import rounded
from conformance.results.schema import outcome_of
from conformance.run.job import jobs_for
from conformance.run.replies import from_checks
from conformance.triage.repro.evidence import Evidence
from conformance.triage.repro.script import script
from tests.helpers import conformance, ids, ran, run, write_files
from tests.test_repro import CATALOG, TORCH, status_of


def job_of(case_id):
    case = CATALOG.case(case_id)
    return case, jobs_for(case, CATALOG.reference(case.op))[0]


def statuses(case_id, fault, failed):
    """Of a script that makes every check and of one for the run's failure: without the fault, and with it."""
    case, job = job_of(case_id)
    right = job.expectation
    outputs = [fault(rounded(y, right.dtypes[name])) for name, y in right.outputs.items()]
    attempt = from_checks(right.measure(outputs), 0)
    assert attempt.failed_checks == failed
    scripts = [script(CATALOG, case, TORCH, one) for one in (Evidence(job), Evidence(job, None, attempt, outputs))]
    return [(status_of(made), status_of(made, fault)) for made in scripts]


@pytest.mark.parametrize(
    "case_id",
    [
        "exp/normal/9001/bfloat16",
        "softmax/normal/40x333/float16",
        "fft/normal/3x64/complex64",
        "tanh/subnormal/2x16x64/float32",
        "max/ties/9x40/float32/derivative:reverse",
    ],
)
def test_a_sample_says_where_its_elements_are(case_id):
    for bound in job_of(case_id)[1].expectation.judge.bounds.values():
        sample = bound.sample(bound.right)
        np.testing.assert_array_equal(np.append(bound.right.real, bound.right.imag)[sample.places], sample.right)


@pytest.mark.parametrize(
    ("factors", "failed"), [([1.003], ["bias"]), ([1.009, 0.991], ["average"]), ([1.01], ["average", "bias"])]
)
def test_small_errors_fail_as_a_whole(factors, failed):
    def fault(y):
        return y * np.resize(factors, y.shape).astype(y.dtype)

    assert statuses("exp/normal/4001/bfloat16", fault, failed) == [(0, 1)] * 2


#: An op whose one check says nothing about the second matrix.
HALF_JUDGED = {
    "cases/twice.py": """
from conformance import Inputs, Op, grid
inputs = lambda case, rng: Inputs({"a": rng.standard_normal(case.shape)})
OP = Op("twice", "2 A", ["normal"], inputs, lambda: [grid("smoke", "a", kind="normal", shape="2x3x3", dtype="float32")])
""",
    "reference/twice.py": """
from conformance import Check, Residual
OFF = Check("off", "", 1)
def reference(a): return 2 * a
def ratios(got, want): yield OFF(abs(got.y - want.y).max((1, 2)), where=[True, False])
MODEL = Residual(ratios, [OFF])
""",
    "cases/calls/scipy.py": """
import kernel
from conformance.worker.api import call
@call
def twice(a): return kernel.twice(a)
""",
}


@pytest.mark.parametrize("options", [[], ["--offline"], ["--offline", "--outcome", "wrong", "--check", "finite"]])
def test_a_nan_shows_in_a_matrix_that_no_other_check_judges(tmp_path, options):
    source = "def twice(a):\n    y = 2 * a\n    y[1, 0, 0] = float({!r})\n    return y\n"
    write_files(tmp_path, {**HALF_JUDGED, "kernel.py": source.format("nan")})
    options = ["--target", "scipy:cpu", "--suite", tmp_path, *options]
    made = conformance("repro", "twice/normal/2x3x3/float32", *options, cwd=tmp_path)
    done = ran(made.stdout, tmp_path)
    assert (done.returncode, done.stderr) == (1, "wrong: y has NaN or Inf where a number is right\n"), made.stderr
    write_files(tmp_path, {"kernel.py": source.format("7")})
    assert ran(made.stdout, tmp_path).returncode == 0


def test_a_script_allows_an_element_what_the_oracle_does():
    case, job = job_of("exp/normal/5/float64")
    right, allowed = job.expectation.outputs["y"], job.expectation.allowed["y"]
    at = allowed.argmin()
    near, far = (right + np.eye(5)[at] * allowed * share for share in (0.95, 1.035))
    assert [outcome_of(job.expectation.measure([y])) for y in (near, far)] == ["pass", "wrong"]
    attempt = from_checks(job.expectation.measure([far]), 0)
    made = script(CATALOG, case, TORCH, Evidence(job, None, attempt, [far]))
    assert (status_of(made, lambda y: near), status_of(made, lambda y: far)) == (0, 1)


def test_a_function_that_is_1_per_cent_high_gives_a_red_script(tmp_path):
    source = "def exp(x):\n    return (x.float().exp() * {}).to(x.dtype)\n"
    case_id, options = "exp/normal/3x333/bfloat16", ["--target", "torch:cpu", "--use", "exp=mine:exp"]
    write_files(tmp_path, {"mine.py": source.format(1.01)})
    checks = run(tmp_path, *options, *ids(case_id), cwd=tmp_path).results[case_id]["checks"]
    assert {check["name"] for check in checks if check["state"] == "fail"} == {"average", "bias"}
    made = conformance("repro", case_id, *options, cwd=tmp_path)
    done = ran(made.stdout, tmp_path)
    assert done.returncode == 1 and "wrong: the average error of y" in done.stderr, made.stderr
    write_files(tmp_path, {"mine.py": source.format(1)})
    assert ran(made.stdout, tmp_path).returncode == 0


@pytest.mark.parametrize("shape", [(3,), (3, 2)])
def test_each_entry_of_a_badly_scaled_solution_has_its_own_allowance(tmp_path, shape):
    np.save(tmp_path / "a.npy", np.diag([1e4, 1, 1e-4]).astype("float32"))
    np.save(tmp_path / "b.npy", np.full(shape, 3, "float32") / 7)
    source = "import numpy as np\ndef solve(a, b):\n    x = np.linalg.solve(a, b)\n    x[0] *= {}\n    return x\n"
    write_files(tmp_path, {"mine.py": source.format(1.5)})
    options = ["--target", "scipy:cpu", "--use", "solve=mine:solve", "--repro", "bug.py"]
    done = conformance("check", "solve", "a.npy", "b.npy", *options, cwd=tmp_path)
    assert done.returncode == 1 and "scaled is" in done.stdout and "residual is" not in done.stdout, done.text
    text = (tmp_path / "bug.py").read_text()
    red = ran(text, tmp_path)
    assert red.returncode == 1 and "wrong: got" in red.stderr
    write_files(tmp_path, {"mine.py": source.format(1)})
    assert ran(text, tmp_path).returncode == 0
