"""Scripts give the suite's verdict, with nothing of the suite installed."""

import ast
import contextlib
import io
import subprocess
import sys

import pytest

from conformance.case.target import parse_target
from conformance.repro.script import script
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


def test_a_fault_deep_in_a_tiled_output_shows():
    text = text_of("roll/normal/70001x2x3/float32", "scipy:cpu")
    broken = text.replace("    return ys if", "    ys[54321] = 0\n    return ys if")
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
