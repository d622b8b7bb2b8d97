"""Writing an op as a new user would, mistakes included, and looking at it with `describe` and `calibrate`."""

import json
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from conformance.case.catalog import Catalog
from conformance.results import commit
from tests.helpers import ROOT, conformance, ids, lines_of, run, write_files

CASES, REFERENCE, CALLS = "mine/cases/shift.py", "mine/reference/shift.py", "mine/cases/calls/scipy.py"
FILES = {
    CASES: """\
from conformance import Inputs, Op, Param, grid
from conformance.inputs.tensors import tensor


def inputs(case, rng):
    return Inputs({name: tensor(rng, case.kind, case.shape, case.dtype) for name in "xw"})


def grids():
    yield grid("smoke", "each dtype", kind="positive", shape="9x7", dtype=["float16", "float32"])


PARAMS = {"eps": Param(0.5), "length": Param(2)}
OP = Op("shift", "length x + w + eps", ["positive"], inputs, grids, PARAMS, matrices=False, operands="x w".split())
""",
    REFERENCE: """\
from conformance import Rounded


def reference(x, w, *, eps, length):
    return length * x + w + eps


MODEL = Rounded()
""",
    CALLS: """\
from conformance.worker.api import call


@call
def shift(x, w, *, eps, length):
    return length * x + w + eps
""",
}
ONE = "shift/positive/9x7/float32"
ON_SCIPY = ["--suite", "mine", "--target", "scipy:cpu"]


def suite(folder, *changes):
    """Each change is a file, a text in it, and what takes its place."""
    files = dict(FILES)
    for name, old, new in changes:
        assert old in files[name]
        files[name] = files[name].replace(old, new)
    return write_files(folder, files)


def outcomes(done):
    return [result["outcome"] for result in done.results.values()]


def test_parameters_named_eps_and_length_and_scalar_operands_reach_the_call(tmp_path):
    cases = ids(ONE, f"{ONE}/eps:0.25/length:3", f"{ONE}/w.value:2", "shift/positive/0d/float64/w.value:-0.125")
    done = run(tmp_path, *ON_SCIPY, *cases, cwd=suite(tmp_path))
    assert (done.returncode, outcomes(done)) == (0, ["pass"] * 4), done.text
    listed = conformance("list", "--suite", "mine", "--where", "length=2", "--where", "op=shift", cwd=tmp_path)
    assert listed.stdout.split() == ["shift/positive/9x7/float16", ONE]


def test_an_op_says_which_variants_it_is_for(tmp_path):
    folder = suite(tmp_path, (CASES, "matrices=False", 'matrices=False, variants=["tf32", "jax+fixes"]'))
    catalog = Catalog([folder / "mine"])
    targets = ["torch:gpu", "torch:gpu+tf32", "jax:gpu+tf32", "jax:cpu+fixes", "torch:cpu+fixes", "torch:cpu+gelsd"]
    assert [name for name in targets if catalog.target(name).runs(catalog.ops["shift"])] == targets[:4]


def test_a_users_op_may_have_any_built_in_ops_name(tmp_path):
    files = {name.replace("shift", "solve"): text.replace("shift", "solve") for name, text in FILES.items()}
    done = run(tmp_path, *ON_SCIPY, "--where", "op=solve", cwd=write_files(tmp_path, files))
    assert outcomes(done) == ["pass"] * 2, done.text


def test_a_file_of_implied_parameters_is_not_ignored(tmp_path):
    write_files(suite(tmp_path), {"mine/cases/_implied.py": "IMPLIED = {}"})
    done = conformance("list", "--suite", "mine", cwd=tmp_path)
    assert (done.returncode, "implied=" in done.stderr) == (2, True)


def test_a_parameter_named_eps_does_not_loosen_the_check(tmp_path):
    done = run(tmp_path, *ON_SCIPY, *ids(ONE), cwd=suite(tmp_path, (CALLS, "+ eps", "+ eps + 0.001")))
    assert (done.returncode, outcomes(done)) == (1, ["wrong"])


def test_a_keyword_that_the_op_lacks_keeps_its_default(tmp_path):
    changes = [(name, "length):", "length, unit=1):") for name in (CALLS, REFERENCE)]
    changes += [(name, "+ eps", "+ unit * eps") for name in (CALLS, REFERENCE)]
    assert outcomes(run(tmp_path, *ON_SCIPY, *ids(ONE), cwd=suite(tmp_path, *changes))) == ["pass"]


def test_a_call_can_import_from_the_current_folder(tmp_path):
    (tmp_path / "my_kernels.py").write_text("def axpy(a, x, y):\n    return a * x + y\n")
    changes = [
        (CALLS, "\n\n\n@call", "\nfrom my_kernels import axpy\n@call"),
        (CALLS, "length * x + w", "axpy(length, x, w)"),
    ]
    assert outcomes(run(tmp_path, *ON_SCIPY, *ids(ONE), cwd=suite(tmp_path, *changes))) == ["pass"]


def test_a_gradient_needs_a_closed_form_only_when_it_is_large(tmp_path):
    write_files(suite(tmp_path), {"mine/cases/calls/torch.py": FILES[CALLS]})
    large = "shift/positive/99x77/float32/derivative:reverse"
    small = [f"{ONE}/derivative:reverse", f"{ONE}/derivative:forward", "shift/positive/9x7/bfloat16/derivative:reverse"]
    done = run(tmp_path, "--suite", "mine", "--target", "torch:cpu", *ids(*small, large), cwd=tmp_path)
    assert [done.results[case]["outcome"] for case in (*small, large)] == ["pass"] * 3 + ["internal"]
    assert re.search(rf"{REFERENCE}, line 4: .*define `gradient`", done.results[large]["message"])
    assert done.returncode == 3


@pytest.mark.parametrize(
    ("file", "old", "new", "status", "words"),
    [
        (CASES, '"length": Param', '"shape": Param', 2, "give the parameter another name"),
        (CASES, "OP = ", "op = ", 2, "must define OP"),
        (CASES, 'kind="positive", ', "", 2, "needs a kind"),
        (CASES, "return Inputs(", "return (", 3, "return Inputs("),
        (CASES, "matrices=False", 'matrices=False, variants=["tf23"]', 2, "Did you mean 'tf32'"),
        (REFERENCE, "MODEL =", "gain = reference\nMODEL =", 2, "rename `gain` to `largest_term`"),
        (REFERENCE, "MODEL = Rounded()", "", 2, "MODEL = Exact()"),
        (REFERENCE, "w, *, eps,", "w, eps, *,", 3, "line 4: reference asks for 'eps'; put it after the *"),
        (REFERENCE, "return length", "length", 3, "line 4: reference returns NoneType; return an array"),
        (REFERENCE, "+ eps", "+ epsilon", 3, "line 5: NameError"),
        (CALLS, "length):", "length, unit):", 3, "asks for 'unit', which the op lacks; give it a default"),
        (CALLS, "w, *, eps", "w, eps", 3, "put a * before the parameters"),
    ],
)
def test_a_mistake_gets_the_file_and_the_remedy_and_is_not_blamed_on_the_target(
    tmp_path, file, old, new, status, words
):
    done = run(tmp_path, *ON_SCIPY, "--tier", "smoke", "--where", "op=shift", cwd=suite(tmp_path, (file, old, new)))
    said = " ".join([done.stderr, *(result["message"] for result in done.results.values())])
    assert (done.returncode, file in said, words in said) == (status, True, True), done.text
    assert set(outcomes(done)) <= {"internal"}
    assert "Traceback" not in done.text


@pytest.mark.parametrize(("file", "line", "old"), [(CASES, 13, "Param(2)"), (REFERENCE, 5, "+ eps")])
def test_debug_gives_the_traceback(tmp_path, file, line, old):
    suite(tmp_path, (file, old, f"{old} + missing"))
    plain, debug = (run(tmp_path, *ON_SCIPY, *ids(ONE), *more, cwd=tmp_path) for more in ([], ["--debug"]))
    said = [" ".join(done.text.split()) for done in (plain, debug)]
    assert [("--debug shows the traceback" in text, "Traceback" in text) for text in said] == [
        (True, False),
        (False, True),
    ]
    assert f'{file}", line {line}' in said[1]
    assert plain.returncode == debug.returncode != 0


def test_describe_shows_a_users_op_as_the_engine_understood_it(tmp_path):
    facts = json.loads(conformance("describe", "shift", "--suite", "mine", "--json", cwd=suite(tmp_path)).stdout)
    assert (facts["operands"], facts["outputs"]) == ({"x": "9x7 float16", "w": "9x7 float16"}, {"y": "9x7 float16"})
    assert {name: param["default"] for name, param in facts["parameters"].items()} == {"eps": 0.5, "length": 2}
    assert (facts["model"], facts["calls"], facts["cases"]["smoke"]) == ("rounded", {"scipy": "2 * x + w + 0.5"}, 2)


def test_describe_shows_the_checks_and_each_frameworks_function():
    text = conformance("describe", "svd").stdout
    assert re.search(r"operands +a \d+x\d+.*\n +outputs +u .*, s .*, vh ", text)
    assert re.search(r"residual +‖.* ≤ 50", text)
    for function in ("torch.linalg.svd(", "tf.linalg.svd(", "jnp.linalg.svd(", "linalg.svd("):
        assert function in text


@pytest.mark.parametrize("name", ["EXPM", "torch.linalg.matrix_exp"])
def test_describe_knows_an_op_by_a_frameworks_name(name):
    assert json.loads(conformance("describe", name, "--json").stdout)["op"] == "expm"


def test_describe_suggests_the_nearest_op():
    done = conformance("describe", "sofmax")
    assert (done.returncode, "Did you mean 'softmax'?" in done.stderr) == (2, True)


def rows(done):
    """The healthy score, the limit and the fault's score, by op, dtype and check."""
    found = re.findall(r"^(\w+) +(\w+) +([\w-]+) +([\d.e+-]+|inf) +(\d+) +([\d.e+-]+|inf) ", done.stdout, re.M)
    return {row[:3]: tuple(map(float, row[3:])) for row in found}


def test_calibrate_shows_both_sides_of_a_users_op(tmp_path):
    done = conformance("calibrate", *ON_SCIPY, cwd=suite(tmp_path))
    assert (done.returncode, list(rows(done))) == (
        0,
        [("shift", dtype, "elements") for dtype in ("float16", "float32")],
    )
    assert all(0 < healthy < limit < fault for healthy, limit, fault in rows(done).values())


def test_calibrate_takes_an_op_that_refuses_zeros():
    done = conformance("calibrate", "--where", "id=cast/within/65536/float32/to:float8_e8m0fnu")
    assert (done.returncode, "cast" in done.stdout) == (0, True), done.text


@pytest.mark.parametrize(
    "change",
    [(REFERENCE, "Rounded()", "Rounded(lambda x: 1e6 * x)"), (REFERENCE, "Rounded", "Exact")],
    ids=["too loose", "too tight"],
)
def test_calibrate_exits_1_where_a_limit_does_not_separate(tmp_path, change):
    done = conformance("calibrate", *ON_SCIPY, cwd=suite(tmp_path, change))
    assert (done.returncode, "DOES NOT SEPARATE" in done.stdout) == (1, True), done.text


def test_calibrate_separates_sums_in_half_precision():
    done = conformance("calibrate", "--where", "op=sum,softmax", "--where", "dtype=float16,bfloat16")
    assert done.returncode == 0, done.text
    assert {row[:2] for row in rows(done)} == {
        (op, dtype) for op in ("sum", "softmax") for dtype in ("float16", "bfloat16")
    }
    assert conformance("calibrate", "--where", "op=sum", "--where", "oversized=true").returncode == 3


def git(folder, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.mark.skipif(not (ROOT / ".git").exists() or not shutil.which("git"), reason="needs a checkout")
def test_the_header_has_the_suites_commit_wherever_the_command_is_run(tmp_path):
    done = run(tmp_path, "--target", "scipy:cpu", *ids("inv/even/3x3/float32"), cwd=tmp_path)
    stated = re.fullmatch("([0-9a-f]{12})(-dirty)?", lines_of(done.path)[0]["commit"])
    assert git(ROOT, "cat-file", "-t", stated[1]) == "commit\n"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_commit_of_a_changed_checkout_is_marked_and_a_tag_does_not_replace_it(tmp_path, monkeypatch):
    monkeypatch.setattr(commit, "PACKAGE_DIR", write_files(tmp_path, {"conformance/a.py": ""}) / "conformance")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"], ["tag", "-am", "v1", "v1"]):
        git(tmp_path, *arguments)
    head, clean = git(tmp_path, "rev-parse", "HEAD")[:12], commit.own_commit()
    (tmp_path / "conformance" / "a.py").write_text("changed = True\n")
    assert (clean, commit.own_commit()) == (head, f"{head}-dirty")


@pytest.mark.parametrize(("origin", "expected"), [({"vcs_info": {"commit_id": "ab" * 20}}, "ab" * 6), (None, "")])
def test_an_installed_suite_has_the_commit_that_pip_noted(tmp_path, monkeypatch, origin, expected):
    installed = SimpleNamespace(read_text=lambda name: origin and json.dumps(origin))
    monkeypatch.setattr(commit, "PACKAGE_DIR", tmp_path / "conformance")
    monkeypatch.setattr(commit.metadata, "distribution", lambda name: installed)
    assert commit.own_commit() == expected
