"""Results that are written to a given array, and gradients that come in a layout: planted faults, and their scripts."""

import pytest

from conformance.case.catalog import Catalog
from tests.helpers import conformance, ids, ran, run, wrapper, write_files
from tests.oracle.bench import attempt_at
from tests.test_writes import failed_checks

# Each is right for a plain call, and for the cases in SOUND.
CALLS = """
import torch

from conformance.worker.api import call, calls, in_place, with_out


@call
def sin(x):
    class Sin(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: torch.sin(x))
        backward = staticmethod(lambda ctx, dy: dy.as_strided(dy.shape, x.stride()) * x.cos())

    return Sin.apply(x)


@call
def attention(q, k, v):
    plans = vars(torch).setdefault("plans_by_shape", {})

    def planned(dy):
        return dy.as_strided(dy.shape, plans.setdefault(dy.shape, dy.stride()))

    y = torch.nn.functional.scaled_dot_product_attention(q, k, v)
    y.register_hook(planned)
    return y


calls(
    exp=lambda x: torch.exp(x),
    cos=lambda x: torch.cos(x),
    tanh=lambda x: torch.tanh(x),
    silu=lambda x: torch.nn.functional.silu(x),
    add=lambda a, b: torch.add(a, b),
)
with_out(
    exp=lambda x, *, out: (out.as_strided(x.shape, x.stride()).zero_(), torch.exp(x, out=out)),
    cos=lambda x, *, out: torch.cos(x, out=out.contiguous()),
    tanh=lambda x, *, out: out.set_(torch.tanh(x)),
    add=lambda a, b, *, out: out.copy_(a).add_(b),
)
in_place(silu=lambda x: x.sigmoid_().mul_(x))
"""
ATTENTION = "attention/normal/1x2x3x4/float32/derivative:reverse"
FAULTS = {
    "exp/normal/3x5/float32/into:strided": "in-bounds",
    "cos/normal/3x5/float32/into:transposed": "elements",
    "tanh/normal/3x5/float32/into:guarded": "elements",
    "add/normal/3x5/float32/into:last": "elements",
    "silu/normal/3x5/float32/into:in-place": "elements",
    "sin/normal/3x5/float32/derivative:reverse/grad_layout:transposed": "derivative",
    f"{ATTENTION}/earlier:grad-layout/grad_layout:sequence-major": "derivative",
}
# The cases of attention share a shape, and each would be wrong after another in the same process.
SOUND = [
    "exp/normal/3x5/float32/into:guarded",
    "cos/normal/3x5/float32/into:guarded",
    "add/normal/3x5/float32/into:first",
    "sin/normal/3x5/float32/derivative:reverse",
    ATTENTION,
    f"{ATTENTION}/grad_layout:sequence-major",
    f"{ATTENTION}/seed:1",
]
HEALTHY = [
    "add/normal/3x5/bfloat16/into:in-place/layout:strided",
    "sort/normal/3x5/float32/into:offset",
    "qr/even/3x3/float32/into:transposed",
    "sum/normal/3x5/float32/derivative:reverse/grad_layout:summed",
    "embedding_max_norm/normal/3x4/float32/x.layout:transposed",
]
NOT_OFFERED = ["layer_norm/normal/3x5/float32/into:strided", "maximum/normal/3x5/float32/into:in-place"]


@pytest.fixture
def faulty(tmp_path):
    return ["--suite", write_files(tmp_path / "suite", {"cases/calls/torch.py": CALLS}), "--target", "torch:cpu"]


def test_planted_faults_fail_and_spoil_no_other_case(tmp_path, faulty):
    results = run(tmp_path, *faulty, "--python", wrapper(tmp_path), *ids(*FAULTS, *SOUND)).results
    assert {case: failed_checks(results[case]) for case in FAULTS} == {case: {one} for case, one in FAULTS.items()}
    assert {case: results[case]["verdict"] for case in SOUND} == dict.fromkeys(SOUND, "pass")
    assert {results[case]["verdict"] for case in FAULTS} == {"fail"}


def test_torch_passes_where_it_has_such_a_form(tmp_path):
    misfit = "add/normal/3x5/float32/b.shape:5/into:last"
    cases = ids(*HEALTHY, *NOT_OFFERED, misfit)
    results = run(tmp_path, "--target", "torch:cpu", "--python", wrapper(tmp_path), *cases).results
    outcomes = {**dict.fromkeys(HEALTHY, "pass"), **dict.fromkeys([*NOT_OFFERED, misfit], "unsupported")}
    assert {case: result["outcome"] for case, result in results.items()} == outcomes


def test_a_cast_into_an_array_is_not_held_to_a_saturation_that_torch_lacks():
    case = Catalog().case("cast/normal/1/float32/into:offset/overflow:saturate/to:float8_e5m2/x.fill:1e6")
    assert attempt_at(case, framework="torch").outcome == "unsupported"


@pytest.mark.parametrize("case", FAULTS)
def test_a_script_shows_each_fault(tmp_path, faulty, case):
    done = ran(conformance("repro", case, *faulty, "--offline", cwd=tmp_path).stdout, tmp_path)
    assert (done.returncode, "wrong" in done.stderr) == (1, True), done.stdout + done.stderr


@pytest.mark.parametrize(("case", "status"), [*((case, 0) for case in HEALTHY), (NOT_OFFERED[0], 2)])
def test_a_script_finds_no_bug_in_torch(tmp_path, case, status):
    done = ran(conformance("repro", case, "--target", "torch:cpu", "--offline", cwd=tmp_path).stdout, tmp_path)
    assert (done.returncode, done.stdout.startswith("torch ")) == (status, True), done.stdout + done.stderr


def test_shrink_keeps_what_the_fault_needs(tmp_path, faulty):
    done = conformance("shrink", "cos/normal/9x5/float32/into:strided", *faulty, "--python", wrapper(tmp_path))
    assert "needs into:strided" in done.text


@pytest.mark.parametrize(
    ("op", "key", "value"),
    [
        ("exp", "into", "in-place"),
        ("add", "into", "last"),
        ("embedding_max_norm", "x.layout", "transposed"),
        ("softmax", "grad_layout", "expanded"),
        ("attention", "earlier", "grad-layout"),
    ],
)
def test_standard_has_each_kind(op, key, value):
    catalog = Catalog()
    assert any(case.get(key) == value for case in catalog.cases(catalog.op(op), "standard"))


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("exp/normal/3x5/float32/grad_layout:strided", "`derivative:reverse` for `grad_layout`"),
        ("exp/normal/3x5/float32/derivative:reverse/into:first", "no derivative or neighbour beside `into`"),
        ("matmul/normal/3x3/float32/into:first", "cannot work in place"),
    ],
)
def test_an_id_that_makes_no_sense_is_refused(case, words):
    done = conformance("list", *ids(case))
    assert (done.returncode, words in " ".join(done.text.split())) == (2, True), done.text
