"""A reproducer comes to the verdict of the run: through a user's function, without its target, and for large input."""

import os
import re
import shlex

import numpy as np
import pytest

from conformance.case.catalog import Catalog
from conformance.gate.judgement import judge_runs
from conformance.registry.load import load_registry
from conformance.reports.remedies import short_script
from conformance.results.reader import read_run
from conformance.triage.repro.numbers import save
from tests.helpers import ROOT, conformance, error, ids, ran, run, slow, stored_run, write_files, wrong
from tests.kernels import kernel_with, suite_with

EXP = "exp/normal/5/float32"
SUMS = "row_sums/positive/2x8/float32"
CHOLESKY_SOLVE = "cholesky_solve/normal/1x2x2/float32"
REMAINDER = "remainder/special/2x16x1024/float32"


def write_function(folder, module, body):
    """Python would take the bytecode of an earlier file of the same size and second for this one's."""
    write_files(folder, {"mine.py": f"import os, sys\nimport {module} as xp\ndef exp(x):\n    {body}\n"})
    for cached in folder.glob("__pycache__/mine*"):
        cached.unlink()


@pytest.mark.parametrize(("target", "module"), [("jax:cpu+jit", "jax.numpy"), slow("torch:cpu+compile", "torch")])
def test_a_compiled_script_calls_the_users_function(tmp_path, target, module):
    write_function(tmp_path, module, "return xp.exp(x) * 1.5")
    made = conformance("repro", EXP, "--target", target, "--use", "exp=mine:exp", cwd=tmp_path)
    assert (made.returncode, made.stderr) == (0, "")
    done = ran(made.stdout, tmp_path)
    assert done.returncode == 1 and "wrong: got" in done.stderr
    write_function(tmp_path, module, "return xp.exp(x)")
    assert ran(made.stdout, tmp_path).returncode == 0


@pytest.fixture(scope="module")
def script_of_a_sound_function(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    write_function(folder, "numpy", "return xp.exp(x)")
    return conformance("repro", EXP, "--target", "scipy:cpu", "--use", "exp=mine:exp", cwd=folder).stdout


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("return xp.exp(x)", 0),
        ("return xp.exp(x, out=x)", 1),
        ("return None", 1),
        ("sys.exit()", 1),
        ("os._exit(0)", 1),
        ("return xp.exp(x).astype('float64')", 1),
        ("return xp.exp(x)[None]", 1),
        ("raise NotImplementedError('not this one')", 2),
    ],
)
def test_a_script_judges_a_function_as_a_run_does(tmp_path, script_of_a_sound_function, body, status):
    write_function(tmp_path, "numpy", body)
    assert ran(script_of_a_sound_function, tmp_path).returncode == status


@pytest.mark.parametrize("body", ["return xp.exp(x, out=x)", "return None", "sys.exit()"])
def test_the_command_of_a_red_run_gives_a_red_script(tmp_path, body):
    write_function(tmp_path, "numpy", body)
    done = run(tmp_path, "--target", "scipy:cpu", "--use", "exp=mine:exp", *ids(EXP), cwd=tmp_path)
    assert done.returncode == 1
    made = conformance(*shlex.split(re.search(r"conformance (repro .*)", done.stdout)[1]), cwd=tmp_path)
    assert (made.returncode, made.stderr) == (0, "")
    assert ran(made.stdout, tmp_path).returncode == 1


#: As much of CuPy as one script needs. Its solver is right, and then runs a statement.
CUPY = {
    "cupy/__init__.py": """
from types import SimpleNamespace as Space
import numpy as np

class ndarray(np.ndarray):
    device = Space(id=0)
    def get(self): return np.array(self)

def array(x): return np.array(x).view(ndarray)
def __getattr__(name): return getattr(np, name)
__version__ = "0"
cuda = Space(runtime=Space(getDeviceProperties=lambda at: {{"name": b"none"}}))
""",
    "cupyx/__init__.py": "def seterr(**settings): pass",
    "cupyx/linalg.py": """
import cupy, numpy as np
def cho_solve(factored, b):
    factor = np.tril(factored[0]).astype(float)
    x = cupy.array(np.linalg.solve(factor @ factor.swapaxes(-1, -2), b).astype(b.dtype))
    {statement}
    return x
""",
}


@pytest.mark.parametrize("symptom", [[], ["--outcome", "wrong", "--check", "input-unchanged"]])
def test_a_script_made_without_its_target_sees_an_overwritten_input(tmp_path, symptom):
    options = ["--target", "cupy:gpu", "--no-builtin-registry", "--offline", *symptom]
    text = conformance("repro", CHOLESKY_SOLVE, *options, cwd=tmp_path).stdout
    for statement, ending in [("pass", (0, "")), ("b[...] = x", (1, "wrong: an input was overwritten\n"))]:
        write_files(tmp_path, {name: source.format(statement=statement) for name, source in CUPY.items()})
        done = ran(text, tmp_path)
        assert (done.returncode, done.stderr) == ending, done.stdout


def test_a_script_for_an_unknown_failure_makes_every_check(tmp_path):
    options = ["--target", "scipy:cpu", "--suite", suite_with(tmp_path), "--offline"]
    text = conformance("repro", SUMS, *options, cwd=tmp_path).stdout
    faults = ["y[1] *= 1.01", "x[0] = 0", "y = y.astype(float)", "y = y[None]", "1 / 0", "raise SystemExit"]
    statuses = {}
    for fault in ["pass", *faults]:
        (tmp_path / "kernel.py").write_text(kernel_with(fault))
        statuses[fault] = ran(text, tmp_path).returncode
    assert statuses == {"pass": 0, **dict.fromkeys(faults, 1)}


@pytest.mark.parametrize(
    ("result", "options"),
    [
        (wrong(CHOLESKY_SOLVE, "input-unchanged"), "--outcome wrong --check input-unchanged"),
        (error(CHOLESKY_SOLVE, "no $handle\nat line 2"), "--outcome error --message 'no $handle'"),
    ],
)
def test_a_summarys_command_carries_what_the_run_saw(tmp_path, result, options):
    path = stored_run(tmp_path / "r.jsonl", [result], "cupy:gpu", framework="cupy", versions={"cupy": "14.0"})
    done = conformance("gate", path, "--no-builtin-registry", "--markdown", tmp_path / "s.md")
    for text in (done.stdout, (tmp_path / "s.md").read_text()):
        assert re.search(rf"conformance repro {CHOLESKY_SOLVE} --target cupy:gpu .*{re.escape(options)}", text)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--outcome wrnog", "wrong"),
        ("--outcome wrong --check unchanged", "input-unchanged"),
        ("--check shape", "needs --outcome wrong"),
        ("--outcome crash --message boom", "needs --outcome error"),
    ],
)
def test_a_symptom_that_no_run_could_see_is_bad_input(options, complaint):
    done = conformance("repro", EXP, "--target", "scipy:cpu", *options.split())
    assert done.returncode == 2 and complaint in done.stderr and not done.stdout


@pytest.mark.parametrize(
    ("relation", "note"),
    [("!=", "the script does not show the failure here: it exits 0"), ("==", "the script disagrees with the run")],
)
def test_a_script_that_disagrees_with_the_run_is_said_to(tmp_path, relation, note):
    suite_with(tmp_path, f"y *= 1 + (__import__('sys').argv[0] {relation} '-')")  # A script comes on standard input.
    done = conformance("repro", SUMS, "--target", "scipy:cpu", "--suite", tmp_path, cwd=tmp_path)
    assert done.returncode == 0 and note in done.stderr and "kernel.row_sums" in done.stdout


@pytest.mark.parametrize("case_id", ["gammaln/huge/2x98x63/float32/seed:43", REMAINDER])
def test_large_arrays_go_into_a_file_named_after_the_case(tmp_path, case_id):
    made = conformance("repro", case_id, "--target", "torch:gpu", "--offline", cwd=tmp_path)
    name = re.sub("[/:]", "-", case_id) + ".npz"
    assert len(made.stdout.splitlines()) <= 60 and f"np.load({name!r})" in made.stdout
    assert name in made.stderr and os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("target", ["torch:gpu+vmap", "torch:gpu+cudagraph"])
def test_every_check_of_a_wrapped_gradient_fits_in_60_lines(tmp_path, target):
    case_id = "attention/normal/1x2x1x64/bfloat16/derivative:reverse/keys:33/q.offset:8"
    made = conformance("repro", case_id, "--target", target, "--offline", "--no-builtin-registry", cwd=tmp_path)
    assert 0 < len(made.stdout.splitlines()) <= 60
    compile(made.stdout, "bug.py", "exec")


def test_a_script_finds_its_file_beside_another_of_that_name(tmp_path):
    other = tmp_path / "remainder-special-2x16x1024-float32.npz"
    other.write_text("mine")
    text = conformance("repro", REMAINDER, "--target", "scipy:cpu", "--offline", cwd=tmp_path).stdout
    assert other.read_text() == "mine" and ran(text, tmp_path).returncode == 0
    (tmp_path / "remainder-special-2x16x1024-float32-2.npz").unlink()
    assert ran(text, tmp_path).returncode == 2


def test_a_file_is_shared_only_by_the_same_arrays(tmp_path):
    (tmp_path / "a-b.npz").symlink_to(tmp_path / "absent")
    names = [save({"x": np.arange(size)}, "a/b", tmp_path).name for size in (3, 4, 3)]
    assert names == ["a-b-2.npz", "a-b-3.npz", "a-b-2.npz"] and not (tmp_path / "absent").exists()


def test_a_report_has_no_script_that_needs_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small, large = "remainder/special/3x5/float32", "remainder/special/2x1024/float32"
    path = stored_run(tmp_path / "r.jsonl", [wrong(small, "error"), wrong(large, "error")])
    registry = load_registry(Catalog(), builtin=False)
    (column,) = judge_runs([read_run(path)], registry).columns
    scripts = {result.id: short_script(result, column, registry) for result in column.results}
    assert "torch.remainder" in scripts[small] and scripts[large] == ""
    assert os.listdir(tmp_path) == ["r.jsonl"]


def test_the_readmes_script_prints_digits_that_differ(tmp_path):
    command = re.search(r"^conformance (repro .*) > bug\.py", (ROOT / "README.md").read_text(), re.M)[1]
    done = ran(conformance(*shlex.split(command), cwd=tmp_path).stdout, tmp_path)
    got, expected = re.fullmatch(r"wrong: got (.*), expected (.*)\n", done.stderr).groups()
    assert done.returncode == 1 and got != expected
