"""Inputs on which garbage once passed. The framework's own answer must pass on each, or at least not fail."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from conformance.errors import CannotJudge, UsageError
from conformance.testing import judge
from tests.oracle.bench import CATALOG, jobs_of

NAN = float("nan")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def answer(reference, *args, got, **kwargs):
    try:
        return "pass" if judge(reference, *args, got=got, **kwargs).ok else "fail"
    except CannotJudge:
        return "unjudged"


def with_spectrum(n, kappa):
    q = torch.linalg.qr(torch.randn(n, n, dtype=torch.float64))[0]
    a = (q * torch.logspace(0, -np.log10(kappa), n, dtype=torch.float64) @ q.T).float()
    return (a + a.T) / 2


def diagonal():
    return torch.diag(torch.tensor([1e4, 1, 1e-4]))


def rate_matrices():
    a = torch.rand(4, 5, 5) * torch.tensor([1, 100, 1e3, 1e6])[:, None, None]
    return a - torch.diag_embed(a.sum(-1))


def with_value(x, index, value):
    x = x.clone()
    x[index] = value
    return x


def bright_images():
    return with_value(torch.randn(2, 1, 32, 32), (0, 0, 3, 3), 1e5)


def masked_keys():
    q, k, v = torch.randn(3, 1, 2, 16, 8)
    return q, with_value(k, (..., -1, slice(None)), k[..., -1, :] * 1e6), v, (torch.arange(16) < 15).expand(16, 16)


def all_nan(y):
    return y * NAN


FAILING = {
    "cholesky": (torch.linalg.cholesky, lambda: [with_spectrum(256, 1e5)], all_nan),
    "solve": (torch.linalg.solve, lambda: [diagonal(), torch.ones(3, 2)], all_nan),
    "the least entry of a solution": (
        torch.linalg.solve,
        lambda: [diagonal(), torch.ones(3)],
        lambda y: with_value(y, 0, 0),
    ),
    "a column beside a NaN": (
        torch.linalg.solve,
        lambda: [with_spectrum(8, 10), with_value(torch.randn(8, 3), (0, 0), NAN)],
        lambda y: with_value(y, (slice(None), 2), 7),
    ),
    "inv": (torch.linalg.inv, lambda: [diagonal()], all_nan),
    "det": (torch.linalg.det, lambda: [diagonal()], torch.zeros_like),
    "slogdet": (torch.linalg.slogdet, lambda: [with_spectrum(512, 3e4)], lambda y: (-y[0], y[1] * 0 - 1e5)),
    "matmul": (
        torch.matmul,
        lambda: [with_value(torch.randn(64, 64), (0, 0), NAN), torch.randn(64, 64)],
        lambda y: with_value(y, slice(1, None), 7),
    ),
    "matrix_power": (torch.linalg.matrix_power, lambda: [torch.randn(100, 100) / 10, 20], torch.zeros_like),
    "upsample_linear": (
        F.interpolate,
        lambda: [bright_images(), (45, 45), None, "bilinear"],
        lambda y: with_value(y, 1, 0),
    ),
    "a long upsample_linear": (F.interpolate, lambda: [torch.randn(1, 1, 10**6), None, 2, "linear"], torch.zeros_like),
    "grid_sample": (
        F.grid_sample,
        lambda: [bright_images(), torch.rand(2, 9, 9, 2) * 2 - 1, "bilinear", "zeros", False],
        lambda y: with_value(y, 1, 0),
    ),
    "attention": (F.scaled_dot_product_attention, masked_keys, torch.zeros_like),
}


@pytest.mark.parametrize("name", FAILING)
def test_the_right_answer_passes_and_garbage_fails(name):
    function, arguments, spoil = FAILING[name]
    args = arguments()
    right = function(*args)
    assert (answer(function, *args, got=right), answer(function, *args, got=spoil(right))) == ("pass", "fail")


@pytest.mark.parametrize(
    ("function", "arguments", "spoil"),
    [
        (torch.linalg.matrix_exp, lambda: [rate_matrices()], lambda y: with_value(y, slice(1, None), NAN)),
        (F.layer_norm, lambda: [1e6 + torch.randn(8, 512), (512,)], torch.zeros_like),
        (torch.var, lambda: [1e6 + torch.randn(8, 512), 1], torch.zeros_like),
        (F.interpolate, lambda: [torch.randn(1, 1, 10**6), 1500001, None, "linear"], torch.zeros_like),
    ],
    ids=["expm", "layer_norm", "var", "upsample_linear"],
)
def test_where_rounding_leaves_too_much_open_nothing_passes_by_luck(function, arguments, spoil):
    args = arguments()
    right = function(*args)
    assert answer(function, *args, got=right) != "fail"
    assert answer(function, *args, got=spoil(right)) != "pass"


@pytest.mark.parametrize("scale", [2.0**520, 2.0**-560])
@pytest.mark.parametrize(
    ("function", "arguments", "degree"),
    [(torch.std, [1], 1), (F.layer_norm, [(33,), None, None, 0.0], 0), (F.rms_norm, [(33,), None, 0.0], 0)],
    ids=["std", "layer_norm", "rms_norm"],
)
def test_a_float64_row_whose_squares_leave_the_range_has_a_right_answer(function, arguments, degree, scale):
    x = torch.randn(4, 33, dtype=torch.float64)
    right = function(x, *arguments) * scale**degree
    tried = (right, torch.zeros_like(right), torch.full_like(right, torch.inf))
    assert [answer(function, x * scale, *arguments, got=got) for got in tried] == ["pass", "fail", "fail"]


@pytest.mark.parametrize(
    "case", ["cross_entropy/normal/8x32000/bfloat16/derivative:reverse", "exp/normal/3x33/bfloat16/derivative:reverse"]
)
def test_the_small_entries_of_a_gradient_count(case):
    expectation = jobs_of(CATALOG.case(case))[0].expectation
    (right,) = expectation.outputs.values()
    smallest = abs(right) <= np.quantile(abs(right), 0.1)
    assert all(check.state == "pass" for check in expectation.measure([right]))
    assert any(check.state == "fail" for check in expectation.measure([np.where(smallest, 0, right)]))


def test_a_mask_of_minus_a_billion_hides_nothing_beside_it():
    x, mask = torch.randn(16, 64), torch.zeros(16, 64).masked_fill(torch.rand(16, 64) < 0.5, -1e9)
    found = [answer(lambda x, m: x / 8 + m, x, mask, got=y) for y in (x / 8 + mask, mask)]
    assert found == ["pass", "fail"]


def test_angles_that_are_made_in_half_precision_fail():
    x, frequencies, steps = torch.randn(2048, 32).half(), 1e4 ** -torch.linspace(0, 1, 32), torch.arange(2048)[:, None]

    def turned(x, frequencies, steps):
        return x * np.cos(steps * frequencies)

    right, wrong = (x * (steps * f).cos().half() for f in (frequencies, frequencies.half()))
    assert [answer(turned, x, frequencies, steps, got=y) for y in (right, wrong)] == ["pass", "fail"]


def test_a_float32_loss_of_bfloat16_logits_is_held_to_float32():
    x, target = (4 * torch.randn(64, 32000)).bfloat16(), torch.randint(32000, [64])
    loss = F.cross_entropy(x.float(), target)
    assert [answer(F.cross_entropy, x, target, got=y) for y in (loss, loss + 0.3)] == ["pass", "fail"]


def test_float32_state_beside_bfloat16_weights_keeps_its_digits():
    w, g, m = torch.randn(4096).bfloat16(), torch.randn(4096).bfloat16(), torch.randn(4096)

    def step(w, g, m):
        m = 0.9 * m + 0.1 * g
        return w - 0.01 * m, m

    new, state = step(w.float(), g.float(), m)
    found = [answer(step, w, g, m, got=(new.bfloat16(), y)) for y in (state, state.bfloat16().float())]
    assert found == ["pass", "fail"]


def rms_norm(x, columns=None, factor=1):
    x32 = x.float()
    return (factor * x32 * (x32[:, :columns].square().sum(-1, keepdim=True) / x.shape[1] + 1e-6).rsqrt()).to(x.dtype)


@pytest.mark.parametrize("fault", [{"factor": 1.02}, {"columns": 4096}])
def test_small_errors_of_one_sign_fail(fault):
    x = torch.randn(64, 4224).bfloat16()
    found = [answer(F.rms_norm, x, (4224,), eps=1e-6, got=y) for y in (rms_norm(x), rms_norm(x, **fault))]
    assert found == ["pass", "fail"]


@pytest.mark.parametrize(
    ("reference", "kernel", "make"),
    [
        (lambda x: x / np.sqrt((x * x).mean()), lambda x: x * x.square().mean().rsqrt(), lambda: torch.randn(4096)),
        (np.tanh, torch.tanh, lambda: 4 + torch.rand(4096)),
        (lambda w: w * (1 - 1e-3), lambda w: w * (1 - 1e-3), lambda: torch.randn(4096)),
    ],
    ids=["one row", "saturation", "weight decay"],
)
def test_a_rounding_that_many_elements_share_is_no_bias(reference, kernel, make):
    for _ in range(5):
        x = make().bfloat16()
        assert answer(reference, x, got=kernel(x)) == "pass"


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"])
def test_float8_operands_and_results(dtype):
    kind = getattr(torch, dtype)
    a, b = torch.randn(32, 64).to(kind), torch.randn(64, 32).to(kind)
    right = a.float() @ b.float()
    assert [answer("matmul", a, b, got=y.bfloat16()) for y in (right, right * 1.05)] == ["pass", "fail"]
    x = torch.randn(4096)
    assert [answer(lambda x: x * 3, x, got=y.to(kind)) for y in (x * 3, x * 3.6)] == ["pass", "fail"]


def cut(x, bits):
    return (x.view(torch.int32) & -(1 << 24 - bits)).view(torch.float32)


def test_tf32_fails_with_its_explanation_unless_it_is_meant():
    a, b = torch.randn(2, 64, 64)
    verdict = judge(torch.mm, a, b, got=cut(a, 11) @ cut(b, 11))
    assert verdict.explanations[0] == "tf32-factors" and "right if factors are cut to TF32" in verdict.message
    found = [answer(torch.mm, a, b, got=cut(a, bits) @ cut(b, bits), precision="tf32") for bits in (11, 8)]
    assert found == ["pass", "fail"]


def test_a_sum_in_half_precision_is_explained_and_garbage_is_not():
    x, total = torch.rand(64, 256).half(), torch.zeros(64).half()
    for column in x.T:
        total = total + column
    assert "right if sums are kept in float16" in judge(torch.sum, x, dim=1, got=total).message
    verdict = judge(torch.sum, x, dim=1, got=total * 0)
    assert not verdict.explanations and [one.name for one in verdict.symptoms] == ["zero for number"]


def test_an_overflow_on_the_way_explains_a_nan_beside_an_infinite_term():
    def explanations(b):
        a, c, nan = torch.tensor([float("inf")]), torch.tensor([4.0]), torch.tensor([NAN])
        return list(judge(torch.addcdiv, a, torch.tensor([b]), c, value=3, got=nan).explanations)

    assert [explanations(-3e38), explanations(-3.0)] == [["overflow"], []]


def test_a_fault_in_a_late_chunk_is_found_at_its_own_index():
    x = torch.randn(2048, 512)
    verdict = judge(torch.softmax, x, -1, got=with_value(x.softmax(-1), (2000, 7), NAN))
    assert [check.index for check in verdict.checks if check.state == "fail"] == [(2000, 7)]


def test_a_function_has_its_own_arguments_and_defaults():
    x, target = torch.randn(6, 5), torch.randint(5, [6])
    assert [answer("torch.sum", x, got=y) for y in (x.sum(), x.sum(1))] == ["pass", "fail"]
    assert answer("F.cross_entropy", x, target, got=F.cross_entropy(x, target)) == "pass"
    assert answer(torch.add, x, x, alpha=2, got=2 * x) != "pass"
    with pytest.raises(UsageError, match="unknown function"):
        judge("torch.eye", 3, got=torch.eye(3))


def test_a_nan_may_pass_over_the_outputs_in_which_it_has_no_weight():
    x = torch.randn(2, 7, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
    x[0, 1] = torch.nan
    rest = torch.fft.irfft(x.nan_to_num(), 12)
    got = rest.clone()
    got[0, torch.arange(12) % 6 != 3] = torch.nan
    assert judge(torch.fft.irfft, x, 12, got=got)
    assert judge(torch.fft.irfft, x, 12, got=torch.fft.irfft(x, 12))
    assert not judge(torch.fft.irfft, x, 12, got=rest)
    assert not judge(torch.fft.irfft, x, 12, got=got + torch.tensor([[1], [0]]))


def test_a_nearest_neighbour_may_be_either_where_float32_cannot_tell():
    x = torch.arange(3297.0)[None, None]
    got = F.interpolate(x, 5275, mode="nearest-exact")
    got[0, 0, 2633] = 1646  # Its place is 1645.9999.
    assert judge(F.interpolate, x, 5275, mode="nearest-exact", got=got)
    got[0, 0, 2634] = 1647  # Its place is 1646.62.
    assert not judge(F.interpolate, x, 5275, mode="nearest-exact", got=got)


def test_a_count_that_is_one_too_low_is_a_wrong_number_even_if_it_is_zero():
    x = torch.ones(6, dtype=torch.int64)
    one_too_low = judge(torch.cumsum, x, 0, got=torch.tensor([0, 2, 3, 4, 5, 6]))
    assert [one.name for one in one_too_low.symptoms] == ["number for number"]
    assert [one.name for one in judge(torch.cumsum, x, 0, got=x * 0).symptoms] == ["zero for number"]
