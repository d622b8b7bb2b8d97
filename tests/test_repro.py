"""Scripts give the suite's verdict, with nothing of the suite installed."""

import ast
import contextlib
import io
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from conformance.case.suite import Catalog
from conformance.case.target import parse_target
from conformance.inputs.precision import epsilon
from conformance.repro.literals import literal
from conformance.repro.script import script
from conformance.run.trial import prepare
from tests.helpers import conformance
from tests.oracle.bench import CATALOG, attempt_at, cases_of

ALLOWED = {"numpy", "scipy", "torch", "jax", "tensorflow", "cupy", "cupyx", *sys.stdlib_module_names}


def text_of(case_id, target):
    return script(CATALOG, CATALOG.case(case_id), parse_target(target, CATALOG.variants))


def status_of(text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert (getattr(node, "module", None) or node.names[0].name).split(".")[0] in ALLOWED
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            exec(text.replace("faulthandler.dump", "# "), {"__name__": "script"})
        except SystemExit as stop:
            return stop.code if isinstance(stop.code, int) else 1
    return 0


@pytest.mark.parametrize("op", CATALOG.ops)
def test_a_script_agrees_with_the_suite(op):
    cases = [case for case in cases_of(op) if case.facts["elements"] < 600_000 and not case["threads"]]
    cases = [case for case in cases if op != "lstsq" or case.kind == "even"]
    styles = {
        (case.facts.get("family"), case["layout"], case["derivative"], case.facts["oversized"]): case
        for case in cases[::-1]
    }
    for case in [*styles.values(), cases[len(cases) * 3 // 4]]:
        outcome = attempt_at(case, None, "torch").outcome
        if outcome != "error":
            assert status_of(text_of(case.id, "torch:cpu")) == {"pass": 0, "wrong": 1, "unsupported": 2}[outcome], (
                case.id
            )


def replies_to(trial):
    """Right outputs, and ones that are off by a little, by a lot, or not finite."""
    rng, right = np.random.default_rng(0), list(trial.expectation.outputs.values())
    for size in (3 * epsilon(trial.case.dtype), 300 * epsilon(trial.case.dtype), 1, np.nan):
        noise = [1 + size * rng.standard_normal(y.shape) for y in right]
        yield [y * x if y.dtype.kind in "fc" else y + (size == 1) for y, x in zip(right, noise, strict=True)]


def assert_same_input_and_scores(case, catalog=CATALOG):
    text = script(catalog, case, parse_target("torch:cpu", catalog.variants))
    trial, names = prepare(case, catalog.reference(case.op))[0], {}
    with np.errstate():
        exec(text[: text.index("def download")], names)
        sent = re.findall(r"(?:^|, )([a-z]\w*)", re.search(r"^host = \[(.*)\]", text, re.M)[1])
        for name, array in zip(sent, trial.arrays, strict=True):
            assert len({(x.dtype, x.shape, x.flags.c_contiguous) for x in (names[name], array)}) == 1, case.id
            assert np.array_equal(names[name], array, equal_nan=True), case.id
        for outputs in replies_to(trial):
            theirs = [
                (check.name, check.value) for check in trial.expectation.measure(outputs) if check.state == "fail"
            ]
            scores = [(name, np.max(values, initial=0), limit) for name, values, limit in names["errors"](*outputs)]
            ours = [(name, value if value < 1e300 else None) for name, value, limit in scores if not value <= limit]
            assert ours == [(name, value and pytest.approx(value, rel=0.05)) for name, value in theirs], case.id


@pytest.mark.parametrize("op", CATALOG.ops)
def test_a_script_has_the_suites_input_and_scores(op):
    cases = [case for case in cases_of(op) if case.facts["elements"] < 5000]
    for case in cases[:: len(cases) // 12 + 1]:
        assert_same_input_and_scores(case)


def test_a_script_has_the_suites_long_period():
    assert_same_input_and_scores(CATALOG.case("max_pool/normal/524288x1x3x3x3/float32/derivative:reverse"))
    assert_same_input_and_scores(CATALOG.case("eigh/even/2097120x3x3/float32"))


def test_a_fault_deep_in_a_tiled_output_shows():
    text = text_of("roll/normal/70001x2x3/float32", "scipy:cpu")
    broken = text.replace("    got = [", "    ys[54321] = 0\n    got = [")
    assert (status_of(text), status_of(broken)) == (0, 1)


@pytest.mark.parametrize(
    ("case_id", "target", "status"),
    [
        ("expm/exchange/2x2/float32/norm:7.49", "jax:cpu+jit", 1),
        ("svd/even/6x4/complex64/derivative:reverse", "jax:cpu", 0),
        ("qr/huge/3x3/float32", "tf:cpu", 1),
        ("matmul/normal/64x64/bfloat16/rhs:64", "tf:cpu+xla", 0),
    ],
)
def test_the_command_writes_a_script_that_runs_anywhere(tmp_path, case_id, target, status):
    (tmp_path / "bug.py").write_text(conformance("repro", case_id, "--target", target).stdout)
    done = subprocess.run([sys.executable, "bug.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "a right answer:" in done.stdout) == (status, bool(status)), done.stderr


def test_a_script_for_a_gpu_needs_none_to_be_written():
    assert "cupy.linalg.svd(" in text_of("svd/normal/3x33x33/float32", "cupy:gpu")
    assert conformance("repro", "cdist/normal/2x5x3/float32", "--target", "jax:gpu").returncode == 2


AWKWARD_SUITE = {
    "cases/double.py": """
import numpy as np
from conformance import Inputs, Op, grid

KINDS = ["plain", "picky", "filled", "aliased"]

def inputs(case, rng):
    x = rng.standard_normal(case.shape)
    assert case.kind != "picky" or isinstance(x, np.ndarray)
    if case.kind == "filled":
        np.fill_diagonal(x, 7)
    if case.kind == "aliased":
        row = x[0]
        row += 1
    return Inputs({"x": x})

def grids():
    yield grid("smoke", "each", kind=KINDS, shape="20x20", dtype="float32")

OP = Op("double", "twice x", KINDS, inputs, grids)
""",
    "reference/double.py": """
from conformance import Answer, Check

GAP = Check("gap", "the largest difference,\\n in units of rounding", 4)

def reference(p):
    return Answer({"y": 2 * p.x})

def checks(p, got, want):
    worst = float(abs(got.y - want.y).max())
    yield GAP(0 if worst == 0 else worst / p.eps)
""",
    "cases/calls/torch.py": """
from conformance.worker.api import call

@call
def double(x, *, repeat):
    repeat += 1
    return (repeat * x,)
""",
}


@pytest.mark.parametrize("kind", ["plain", "picky", "filled", "aliased"])
def test_a_suite_may_do_what_cannot_be_traced(tmp_path, kind):
    for name, source in AWKWARD_SUITE.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    catalog = Catalog([tmp_path])
    case = catalog.case(f"double/{kind}/20x20/float32")
    assert_same_input_and_scores(case, catalog)
    text = script(catalog, case, parse_target("torch:cpu", catalog.variants))
    assert (status_of(text), status_of(text.replace("repeat += 1", "repeat += 2"))) == (0, 1)


def test_a_small_input_is_exact_and_the_script_short():
    text = text_of("solve/tiny/3x3/float32", "jax:gpu")
    assert ("default_rng" in text, len(text.splitlines()) < 60) == (False, True)


def test_a_matrix_with_no_right_answer_is_not_shown_one():
    text, names = text_of("inv/zero/3x4x4/float64/member:middle", "scipy:cpu"), {}
    with np.errstate():
        exec(text[: text.index("def download")], names)
    assert np.isnan(names["right"]["x"]).all((1, 2)).tolist() == [False, True, False]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["float16", "float32", "complex64", "complex128"]).flatmap(
        lambda d: arrays(d, array_shapes(min_dims=0, min_side=0))
    )
)
def test_a_literal_reads_back_as_it_was(array):
    again = eval(literal(array), {"np": np})
    parts = [np.stack([x.real, x.imag]) for x in (array, again)]
    assert (again.dtype, np.array_equal(*parts, equal_nan=True)) == (array.dtype, True)
    assert np.array_equal(*(np.signbit(x) & ~np.isnan(x) for x in parts))


def test_a_large_cases_time_limit_covers_the_call_and_not_the_hosts_work():
    text = text_of("roll/normal/65537x2x3/float32", "scipy:cpu")
    steps = ["host = ", "faulthandler.dump_traceback_later", "ys = ", "faulthandler.cancel", "middles = "]
    assert sorted(steps, key=text.index) == steps
    assert status_of(text) == 0
