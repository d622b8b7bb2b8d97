"""`--use`, `check` and `run --cases`: a user's functions, operands and calls."""

import math
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from conformance.case.catalog import Catalog
from conformance.case.uses import Use
from conformance.checks.expectation import expect_values
from conformance.inputs import sampling
from conformance.inputs.build import problem_of
from conformance.run.job import jobs_for
from conformance.run.replies import judge
from conformance.worker.messages import Output, Ran
from conformance.worker.own import parameters
from tests.forked import forked
from tests.helpers import ROOT, conformance, gap_text, ids, lines_of, ran, run, write_files

KERNELS = """
import numpy as np
import scipy.special

def softmax(x, axis=-1):
    if x.dtype != np.float32:
        raise NotImplementedError("float32 only")
    return scipy.special.softmax(x, axis) if x.size else x

def careless(x, axis=-1):
    with np.errstate(all="ignore"):
        return np.exp(x) / np.exp(x).sum(axis, keepdims=True) * np.float32(1.01)

def nothing(x, axis): pass
def declines(x): raise NotImplementedError("never")
number = 3
"""
ROWS = "softmax/normal/3x5/float32"
ON_SCIPY = ("--target", "scipy:cpu")


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path, {"kernels.py": KERNELS, "broken.py": "import numpy\n1 / 0\n"})


def using(folder, function, *arguments):
    return run(folder, *ON_SCIPY, "--use", f"softmax={function}", *arguments, cwd=folder)


def test_a_sound_function_passes_on_its_op_alone_and_says_what_it_declined(folder):
    done = using(folder, "kernels:softmax", "--where", "elements<400", "--where", "oversized=false")
    assert done.returncode == 0, done.text
    assert {(line["op"], line["call"]) for line in done.results.values()} == {("softmax", "kernels:softmax")}
    assert {line["outcome"] for line in done.results.values()} == {"pass", "unsupported"}
    assert "softmax is kernels:softmax, judged on" in done.stdout and "declined: float32 only" in done.stdout


def test_a_failure_names_the_function_and_only_its_own_gaps_excuse_it(folder):
    entry = {"framework": "scipy", "where": ["op=softmax"], "outcome": "wrong", "message": None}
    check = Catalog().checks(Catalog().op("softmax"))[0].name
    (folder / "framework.toml").write_text(gap_text(**entry, check=check))
    done = using(folder, "kernels.py:careless", *ids(ROWS), "--registry", "framework.toml", "--junit", "j.xml")
    assert done.returncode == 1 and done.results[ROWS]["verdict"] == "fail"
    assert "kernels:careless on scipy:cpu: 1 fail" in done.stdout
    assert done.stdout.count("--use softmax=kernels:careless") == 2
    assert "kernels:careless on scipy:cpu" in (folder / "j.xml").read_text()
    assert "conformance gaps show g" in (folder / "j.xml").read_text()
    gated = conformance("gate", done.path, "--registry", "framework.toml", "--markdown", "s.md", cwd=folder)
    assert gated.returncode == 1
    assert all("as in the framework's known gap g" in text for text in (gated.stdout, (folder / "s.md").read_text()))
    (folder / "other.toml").write_text(gap_text(**entry, check="dtype"))
    assert "known gap" not in conformance("gate", done.path, "--registry", "other.toml", cwd=folder).stdout
    conformance("gaps", "propose", done.path, "--reason", "mine", "--out", "own.toml", cwd=folder)
    assert 'function = "kernels:careless"' in (folder / "own.toml").read_text()
    assert conformance("gate", done.path, "--registry", "own.toml", cwd=folder).returncode == 0


def test_hunt_shrink_and_repro_go_through_the_function(folder):
    use = (*ON_SCIPY, "--use", "softmax=kernels:careless")
    hunted = conformance("hunt", *use, "--count", "4", "--minutes", "0.05", "--where", "dtype=float32", cwd=folder)
    assert hunted.returncode == 1 and "kernels:careless on scipy:cpu" in hunted.stdout, hunted.text
    smallest = conformance("shrink", "softmax/normal/9x17/float32", *use, cwd=folder).stdout.split()[-1]
    assert smallest.startswith("softmax/") and "9x17" not in smallest
    script = conformance("repro", ROWS, *use, cwd=folder).stdout
    assert ran(script, folder).returncode == 1
    (folder / "kernels.py").write_text(KERNELS + "careless = softmax\n")
    assert ran(script, folder).returncode == 0


def under_pytest(folder, *words):
    return forked([*map(str, [ROOT / "cases", *words]), "-p", "no:cacheprovider"], folder, "pytest")


def test_pytest_takes_a_function(folder):
    done = under_pytest(folder, *ON_SCIPY, "--use", "softmax=kernels:careless", *ids(ROWS))
    assert done.returncode == 1 and f"kernels:careless on scipy:cpu {ROWS}" in done.stdout


def test_the_framework_is_the_one_imported_and_an_output_with_no_gradient_is_declined(folder):
    (folder / "mine.py").write_text("import torch\ndef f(x, axis): return torch.softmax(x.detach(), axis)\n")
    wanted = ids(ROWS, f"{ROWS}/derivative:reverse", f"{ROWS}/derivative:forward")
    done = run(folder, "--use", "softmax=mine:f", *wanted, cwd=folder)
    assert sorted(line["outcome"] for line in done.results.values()) == ["pass", "unsupported", "unsupported"]
    assert list(lines_of(done.path)[0]["targets"]) == ["torch:cpu"]


@pytest.mark.parametrize(
    ("use", "words"),
    [
        ("softmax", "OP=MODULE:FUNCTION"),
        ("sofmax=kernels:softmax", "softmax"),
        ("softmax=absent:f", "No module named 'absent'"),
        ("softmax=kernels:absent", "has no attribute 'absent'"),
        ("softmax=kernels:number", "name a function"),
        ("softmax=broken:f", "broken.py, line 2: ZeroDivisionError"),
    ],
)
def test_a_function_that_cannot_be_had_is_bad_input(folder, use, words):
    done = run(folder, *ON_SCIPY, "--use", use, cwd=folder)
    assert done.returncode == 2 and words in done.stderr and not done.path.exists()


def test_a_function_that_returns_nothing_fails(folder):
    assert "returns None" in using(folder, "kernels:nothing", *ids(ROWS)).results[ROWS]["message"]


@pytest.mark.parametrize(
    ("signature", "case_id", "reason"),
    [
        ("x", ROWS, ""),
        ("x", f"{ROWS}/axis:-1", ""),
        ("x", f"{ROWS}/axis:0", "takes no `axis`"),
        ("x", "softmax/normal/3x5x2/float32", "takes no `axis`"),
        ("x, **options", f"{ROWS}/axis:0", ""),
        ("x, dim", ROWS, "needs `dim`"),
        ("a, b", "solve/normal/4x4/float32/rhs:7", ""),
        ("a", "cholesky/even/4x4/float32/triangle:upper", "takes no `triangle`"),
        ("x, eps=1e-5", "rms_norm/normal/3x8/float32", "operands x, w"),
        ("x, w, eps=1e-5", "rms_norm/normal/3x8/float32/eps:0.001", ""),
        ("x, w, b=None", "conv/normal/2x4x9x9/float32/stride:2", "takes no `stride`"),
        ("x, w, b=None", "conv/normal/2x4x9x9/float32/bias:false/filters:3/kernel:5", ""),
        ("x, w, b=None", "conv/normal/2x4x9x9/float32/groups:2", "takes no `groups`"),
        ("x, w, b, outputs", "conv/normal/2x4x9x9/float32/stride:2", "takes no `stride`"),
        ("x, w, eps", "rms_norm/normal/2x3x4x8/float32/rank:3", "takes no `rank`"),
        ("x, w, eps, rank", "rms_norm/normal/2x3x4x8/float32/rank:3", ""),
        ("x, w, eps", "rms_norm/normal/3x8/float32/affine:false", "with `w=None` it gets such cases"),
        ("x, w=None, eps=1e-5", "rms_norm/normal/3x8/float32/affine:false", ""),
        ("x, w", "einsum/normal/2x3x4/float32/equation:shared", "takes no `equation`"),
        ("x, w, subscripts", "einsum/normal/2x3x4/float32/equation:shared", ""),
        ("x, index, source, axis", "scatter_add/normal/5x4/float32/per:slices", "takes no `per`"),
        ("q, k, v", "attention/normal/1x4x5x8/float32/sharing:2", "takes no `sharing`"),
        ("q, k, v, factor", "attention/normal/1x4x5x8/float32/keys:7/scale:0.5", ""),
        ("q, k, v, is_causal=False", "attention/normal/1x4x5x8/float32/masked:boolean", "operands q, k, v, mask"),
        ("q, k, v, attn_mask=None", "attention/normal/1x4x5x8/float32/masked:boolean", ""),
        ("x, t, ignore_index=-100", "cross_entropy/normal/4x5/float32/weighted:true", "operands x, target, weights"),
        ("x, n", "rfft/normal/4x8/float32/axis:0", "takes no `axis`"),
        ("x, axes", "sum/normal/4x8x2/float32/axis:0", ""),
    ],
)
def test_a_function_is_not_given_what_it_has_no_way_to_know(monkeypatch, signature, case_id, reason):
    monkeypatch.setattr("conformance.worker.own.load", lambda name: eval(f"lambda {signature}: 0"))
    catalog = Catalog()
    case = catalog.case(case_id)
    request = jobs_for(case, catalog.reference(case.op))[0].request
    found = Use(case.op.name, "m:f", parameters("m:f")).declines(case, request)
    assert reason in found and bool(found) == bool(reason)


@np.errstate(all="ignore")
def test_a_parameter_that_no_function_is_told_leaves_the_right_answer_to_the_operands():
    catalog, tried = Catalog(), 0
    for op in catalog.ops.values():
        for name in (name for name, param in op.params.items() if param.in_operands):
            changed = (case for case in catalog.cases(op, "standard") if name in case.changed and not case.long_axis)
            if case := min(changed, key=lambda case: (0 in case.shape, math.prod(case.shape)), default=None):
                problem = problem_of(case, catalog.reference(op))
                untold = replace(problem, params={**problem.params, name: op.defaults[name]})
                np.testing.assert_equal(expect_values(untold).outputs, expect_values(problem).outputs, case.id)
                tried += 1
    assert tried > 40


def test_a_function_that_is_never_judged_is_not_carried_by_another(folder):
    both = (*ON_SCIPY, "--use", "softmax=kernels:softmax", "--use", "exp=kernels:declines")
    cases = ids(ROWS, "exp/normal/3x5/float32")
    ran = run(folder, *both, *cases, cwd=folder)
    hunted = conformance("hunt", *both, "--count", "4", "--jobs", "1", "--where", "dtype=float32", cwd=folder)
    for done in (ran, conformance("gate", ran.path), hunted, under_pytest(folder, *both, *cases)):
        said = done.stdout + done.stderr
        assert done.returncode == 3 and "kernels:declines was judged on no case of exp on scipy:cpu: never" in said


@pytest.mark.parametrize(
    "words", ["run --where op=softmax", "hunt --where group=nn", "run --cases calls.txt", "check softmax x.npy"]
)
def test_a_function_that_would_never_be_called_gives_no_verdict(folder, words):
    np.save(folder / "x.npy", np.ones((2, 2)))
    (folder / "calls.txt").write_text(ROWS)
    uses = ("--use", "exp=kernels:declines", "--use", "softmax=kernels:softmax")
    done = conformance(*words.split(), *ON_SCIPY, *uses, cwd=folder)
    assert done.returncode == 3 and "exp=kernels:declines would never be called" in done.stderr


def test_a_suite_that_replaces_a_call_is_named(tmp_path):
    call = "from conformance.worker.api import call\n@call\ndef softmax(x):\n    return x\n"
    write_files(tmp_path, {"mine/cases/calls/scipy.py": call})
    done = run(tmp_path, *ON_SCIPY, "--suite", tmp_path / "mine", *ids(ROWS))
    assert done.results[ROWS]["call"] == "mine/cases/calls/scipy.py:softmax"
    assert "mine/cases/calls/scipy.py:softmax on scipy:cpu: 1 fail" in done.stdout


def check(folder, *arguments):
    return conformance("check", *arguments, *ON_SCIPY, cwd=folder)


def test_check_judges_files_in_order_or_by_name(folder):
    a, b = np.random.default_rng(0).standard_normal((2, 4, 4))
    np.save(folder / "a.npy", np.asfortranarray(a.astype(">f8")))
    np.save(folder / "b.npy", b)
    np.savez_compressed(folder / "both.npz", b=b, a=a)
    apart, together = check(folder, "solve", "a.npy", "b.npy"), check(folder, "torch.linalg.solve", "both.npz")
    assert apart.returncode == 0 and "scipy:cpu: pass" in apart.stdout and apart.stdout == together.stdout
    assert check(folder, "sum", "a.npy", "--set", "axis=0x1", "--set", "dtype=float16").returncode == 0


@pytest.mark.parametrize("rows", [2, 90])
def test_check_says_what_is_wrong_and_writes_a_script(folder, rows):
    np.save(folder / "it's.npy", np.random.default_rng(0).standard_normal((rows, 5)).astype("float32"))
    done = check(
        folder, "softmax", "it's.npy", "--set", "axis=0", "--use", "softmax=kernels:careless", "--repro", "r.py"
    )
    assert done.returncode == 1 and "is right" in done.stdout
    assert ran((folder / "r.py").read_text(), folder).returncode == 1
    (folder / "kernels.py").write_text(KERNELS + "careless = softmax\n")
    assert ran((folder / "r.py").read_text(), folder).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("solve a.npy", "takes a, b, and b is missing"),
        ("inv a.npy a.npy", "2 operands were given"),
        ("inv wide.npy", "inv needs"),
        ("solve a.npy wide.npy", "solve"),
        ("inv text.npy", "dtype"),
        ("inv objects.npy", "never loaded"),
        ("inv kernels.py", "not a file of numbers"),
        ("inv cut.npy", "not a file of numbers"),
        ("inv other.zip", "not a file of numbers"),
        ("inv absent.npy", "cannot read"),
        ("solve named.npz", "name each after an operand: a, b"),
        ("inv a.npy --set triangel=upper", "triangel"),
        ("inv a.npy --set axis", "NAME=VALUE"),
        ("inv a.npy --repro a.npy", "would destroy"),
    ],
)
def test_check_refuses_bad_input(folder, arguments, words):
    for name, array in {"a": np.eye(4), "wide": np.ones((3, 4)), "text": np.array([["a"]]), "objects": [[{}]]}.items():
        np.save(folder / f"{name}.npy", array)
    np.savez(folder / "named.npz", first=np.eye(4), second=np.eye(4))
    (folder / "cut.npy").write_bytes((folder / "a.npy").read_bytes()[:-9])
    with zipfile.ZipFile(folder / "other.zip", "w") as archive:
        archive.writestr("data.pkl", "")
    done = check(folder, *arguments.split())
    assert done.returncode == 2 and words in done.stderr, done.text


def test_check_does_not_pass_what_it_could_not_judge(folder):
    np.save(folder / "x.npy", np.ones((2, 2)))
    assert check(folder, "softmax", "x.npy", "--use", "softmax=kernels:softmax").returncode == 3


def test_a_list_of_cases_takes_the_tiers_place(tmp_path):
    (tmp_path / "calls.txt").write_bytes(
        f"\ufeff# mine\r\n\r\n{ROWS}  # 3 calls\r\ninv/normal/7x7/float64\r\n".encode()
    )
    reports = ("--markdown", tmp_path / "s.md", "--html", tmp_path / "p.html")
    done = run(tmp_path, *ON_SCIPY, "--cases", tmp_path / "calls.txt", *reports)
    assert len(done.results) == 2
    for text in (done.stdout, *(path.read_text() for path in reports[1::2])):
        assert "The suite drew its own values" in text
    assert " open><summary>Some cases came from a list" in (tmp_path / "p.html").read_text()
    assert list(run(tmp_path, *ON_SCIPY, "--cases", tmp_path / "calls.txt", "--where", "op=softmax").results) == [ROWS]
    (tmp_path / "calls.txt").write_text("# nothing\n")
    assert run(tmp_path, *ON_SCIPY, "--cases", tmp_path / "calls.txt").returncode == 3
    assert conformance("run", "--cases", "calls.txt", "--out", "calls.txt", cwd=tmp_path).returncode == 2


def test_a_very_large_call_is_judged_on_a_sample_and_says_so(tmp_path):
    case_id = "softmax/normal/300x300x190/float32"
    done = run(tmp_path, *ON_SCIPY, *ids(case_id))
    assert done.returncode == 0 and done.results[case_id]["message"].startswith("judged on a sample of")
    assert "1 too large for a whole reference" in done.stdout


@pytest.mark.parametrize("derivative", ["none", "reverse", "forward"])
@pytest.mark.parametrize(
    "case_id",
    [
        "linear/normal/9x8x6/float32/columns:11",
        "conv/normal/9x4x7x7/float32",
        "attention/normal/7x6x9x8/float32",
        "layer_norm/normal/9x7x8/float32",
        "matmul/normal/9x8x7/float32",
    ],
)
def test_a_sample_accepts_the_whole_answer_and_sees_a_fault_in_its_last_step(monkeypatch, case_id, derivative):
    from conformance.checks.derivatives import Derivative

    monkeypatch.setattr(sampling, "SAMPLED_PAST", 50)
    monkeypatch.setattr(sampling, "_KEPT", 20)
    catalog = Catalog()
    case = catalog.case(f"{case_id}/derivative:{derivative}")
    (job,) = jobs_for(case, catalog.reference(case.op), may_sample=True)
    whole, request = problem_of(case, catalog.reference(case.op)), job.request
    seeds = {
        one.name: seed * np.float64(1)
        for one, seed in zip(request.seeds, job.arrays[len(request.operands) :], strict=True)
    }
    varied = Derivative(derivative, [request.operands[at].name for at in request.wrt], seeds)
    right = list((varied.of(whole, seeds).arrays if seeds else whole.reference.answer(whole).outputs).values())
    reply = Ran(outputs=[Output(list(y.shape), "float32", "") for y in right])
    assert job.sample and judge(job, reply, [y.astype("float32") for y in right]).outcome == "pass"
    spoilt = [y.astype("float32") for y in right]
    spoilt[0][(-1,) * right[0].ndim] += 1
    assert judge(job, reply, spoilt).outcome == "wrong"
    for step in range(len(right[0])):  # Most are outside the sample.
        spoilt = [y.astype("float32") for y in right]
        spoilt[0][step].flat[7] = np.nan
        assert judge(job, reply, spoilt).outcome == "wrong"
