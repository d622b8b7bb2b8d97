"""A torch or JAX function, or a module, as the reference of `assert_correct`."""

import ctypes

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from conformance.testing import CannotJudge, UsageError, assert_correct, judge

DTYPES = [torch.bfloat16, torch.float16, torch.float32]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def drawn(*shapes, dtype=torch.float32, tracked=False):
    return [torch.randn(shape).to(dtype).requires_grad_(tracked) for shape in shapes]


def rms_norm(x, w, eps=1e-6):
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype) * w


def attention(q, k, v):
    scores = q.float() @ k.float().mT / q.shape[-1] ** 0.5
    ahead = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return (scores.masked_fill(ahead, -torch.inf).softmax(-1) @ v.float()).to(q.dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_fused_kernel_passes_its_twin_and_a_slightly_wrong_one_does_not(dtype):
    x, w = drawn((32, 256), (256,), dtype=dtype, tracked=True)
    assert_correct(rms_norm, x, w, got=F.rms_norm(x, (256,), w, 1e-6))
    assert not judge(rms_norm, x, w, got=rms_norm(x, w, eps=1e-2))


@pytest.mark.parametrize("dtype", DTYPES)
def test_flash_attention_and_its_gradients_pass_a_twin_in_float32(dtype):
    q, k, v = drawn(*[(2, 2, 130, 32)] * 3, dtype=dtype, tracked=True)
    verdict = judge(attention, q, k, v, got=F.scaled_dot_product_attention(q, k, v, is_causal=True))
    assert verdict.ok
    assert [check.name for check in verdict.checks].count("elements") == 4
    assert not judge(attention, q, k, v, got=F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.18))


def test_the_reference_runs_in_double_precision_although_it_casts():
    (x,) = drawn((4, 64))
    shift = torch.tensor(3e4)
    verdict = judge(lambda x: x.float() + shift - shift, x, got=x + 0.5)
    worst = verdict.checks[0].index
    assert f"{x[worst].numpy()!s} is right" in verdict.message


def test_a_careful_reference_gives_a_tight_bound_and_a_careless_one_says_so():
    x = (torch.randn(16, 128) + 8).bfloat16()

    def careless(x):
        return x - x.mean(-1, keepdim=True)

    assert_correct(lambda x: careless(x.float()).to(x.dtype), x, got=careless(x.float()).bfloat16())
    verdict = judge(lambda x: careless(x.float()).to(x.dtype), x, got=careless(x))
    assert not verdict.ok
    assert "rounded-steps" in verdict.explanations
    x += 100
    with pytest.raises(CannotJudge, match="rounds to bfloat16 on the way"):
        judge(careless, x, got=careless(x))


def running_sum(x):
    total = torch.zeros_like(x[:, 0])
    for column in x[:, :24].abs().T:
        total += column + 3
    return total


def routed(x):
    y, choice = torch.zeros_like(x), (x @ x[:3].T).argmax(-1)
    for expert in range(3):
        if (rows := (choice == expert).nonzero()[:, 0]).numel():
            y.index_add_(0, rows, x[rows] * (expert + 0.3))
    return y


FUNCTIONS = {
    "a running sum": running_sum,
    "routing": routed,
    "the tail of gelu": lambda x: F.gelu(x - 2),
    "a mask made by arithmetic": lambda x: (x + (1 - (x[0] > 0).to(x.dtype)) * torch.finfo(x.dtype).min).softmax(-1),
    "a number taken out": lambda x: x / x.std().item(),
    "writes into views": lambda x: (y := x.clone(), y[:, ::2].mul_(y[:, 1::2]), y.T[0].zero_())[0],
    "complex views": lambda x: torch.view_as_real(torch.view_as_complex(x.float().view(24, -1, 2)).conj() * 0.3j),
    "bits": lambda x: (x.float().view(torch.int32) & -65536).view(torch.float32) * 1.1,
    "ranks": lambda x: (x * 1.1).topk(3),
    "a dict": lambda x: {"a": x.tanh(), "b": (None, x.logsumexp(-1))},
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_pure_function_passes_against_itself_and_not_on_other_input(name, dtype):
    x, other = drawn((24, 400), (24, 400), dtype=dtype)
    assert_correct(FUNCTIONS[name], x, got=FUNCTIONS[name](x))
    if dtype == torch.float32:
        assert not judge(FUNCTIONS[name], x, got=FUNCTIONS[name](other))


def test_an_overflow_of_the_reference_is_reported_and_not_held_against_the_kernel():
    def normalized(x):
        return x * torch.rsqrt((x * x).mean(-1, keepdim=True))

    x = (torch.randn(8, 64) * 300).half()
    with pytest.raises(CannotJudge, match="as written overflows on this input, in mul, whose result is float16"):
        judge(normalized, x, got=normalized(x))
    verdict = judge(normalized, x, got=normalized(x.float()).half())
    assert verdict.ok
    assert "overflows" in verdict.remark


class HalfAGradient(torch.autograd.Function):
    @staticmethod
    def forward(context, x, w):
        context.save_for_backward(x, w)
        return x * w

    @staticmethod
    def backward(context, dy):
        x, w = context.saved_tensors
        return dy * w, (dy * x)[1:].sum(0)


def test_a_wrong_gradient_is_found_and_the_graph_stays_usable():
    x, w = drawn((8, 16), (16,), tracked=True)
    y = HalfAGradient.apply(x, w)
    with pytest.raises(AssertionError, match=r"(?s)the gradient of <lambda> is wrong.*w\.grad\["):
        assert_correct(lambda x, w: x * w, x, w, got=y)
    assert not judge(torch.mul, x, w, got=y)
    assert_correct(torch.mul, x, w, got=y, gradients=False)
    assert x.grad is None
    y.sum().backward()
    assert_correct(torch.mul, x, w, got=y)


class WorksInWhatItSaved(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x.cos())
        return x.sin()

    @staticmethod
    def backward(context, dy):
        return context.saved_tensors[0].mul_(dy).clone()


def test_a_backward_pass_that_works_in_place_can_still_be_run_afterwards():
    (x,) = drawn((8, 16), tracked=True)
    y = WorksInWhatItSaved.apply(x)
    assert_correct(lambda x: x.sin(), x, got=y)
    y.sum().backward()
    assert torch.equal(x.grad, x.cos())


def test_a_gradient_whose_terms_cancel_entirely_may_keep_their_roundings():
    x, w = drawn((35, 1), (1,), tracked=True)

    def with_a_fused_multiply_add(x, w):
        y = F.layer_norm(x, (1,), w)
        return y + (x - x.detach()) * 316 * (w.double() / 3 - w / 3).detach().float() * 3

    assert_correct(lambda x, w: F.layer_norm(x, (1,), w), x, w, got=with_a_fused_multiply_add(x, w))
    assert not judge(lambda x, w: F.layer_norm(x, (1,), w), x, w, got=F.layer_norm(x, (1,), w) + (x - x.detach()))


def test_a_step_whose_result_is_subnormal_may_give_zero():
    x = torch.cat([torch.tensor([-89.0]), torch.linspace(-86, 0, 199)])
    assert_correct(lambda x: x.exp() * 100, x, got=torch.where(x < -87.4, 0, x.exp() * 100))
    assert not judge(lambda x: x.exp() * 100, x, got=torch.where(x < -85, 0, x.exp() * 100))


def test_a_number_may_be_rounded_to_float32_before_it_cancels():
    zeros, x = torch.zeros(64), torch.randn(64)
    assert_correct(lambda a, b: torch.lerp(b, a, 0.999), zeros, x, got=x * (1 - torch.tensor(0.999)))
    verdict = judge(lambda a, b: torch.lerp(b, a, 0.9), zeros, x, got=x * 0.10002)
    assert not verdict.ok
    assert not verdict.explanations


def test_an_operand_that_came_of_another_is_no_false_alarm():
    (x,) = drawn((8, 16), tracked=True)
    w = x.sum(0)
    assert_correct(lambda a, b, c: a * b + c, x, w, x, got=x * w + x)


def test_a_reference_may_take_a_gradient_itself():
    x, dy = drawn((8, 64), (8, 64), dtype=torch.bfloat16)

    def gradient(x, dy):
        with torch.enable_grad():
            leaf = x.float().requires_grad_()
            return torch.autograd.grad(F.silu(leaf), leaf, dy.float())

    assert_correct(gradient, x, dy, got=torch.ops.aten.silu_backward(dy, x))
    assert not judge(gradient, x, dy, got=dy * x.sigmoid())


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.TransformerEncoderLayer(32, 4, 64, 0.0, "gelu", batch_first=True).bfloat16(), (2, 9, 32)),
        (lambda: nn.Sequential(nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(True)), (2, 3, 9, 9)),
        (lambda: nn.LSTM(8, 8), (5, 2, 8)),
    ],
    ids=["transformer", "batch norm", "lstm"],
)
def test_a_module_is_a_reference_and_keeps_its_state(make, shape):
    module = make()
    (x,) = drawn(shape, dtype=next(module.parameters()).dtype)
    got = module(x)
    state = {name: value.clone() for name, value in module.state_dict().items()}
    assert_correct(module, x, got=got)
    assert all(torch.equal(value, state[name]) for name, value in module.state_dict().items())
    assert not judge(module, x, got=make()(x))


def test_a_grouped_product_is_replayed_although_it_has_no_double_precision():
    x, w = drawn((16, 8), (3, 8, 24), tracked=True)
    ends = torch.tensor([5, 5, 16], dtype=torch.int32)
    assert_correct(lambda x, w: F.grouped_mm(x, w, offs=ends), x, w, got=torch.cat([x[:5] @ w[0], x[5:] @ w[2]]))
    assert not judge(lambda x, w: F.grouped_mm(x, w, offs=ends), x, w, got=torch.cat([x[:6] @ w[0], x[6:] @ w[2]]))


def test_a_numpy_function_still_gets_numpy_arrays():
    (x,) = drawn((4, 32), tracked=True)
    assert_correct(lambda x: np.tanh(x) * 2, x, got=x.tanh() * 2)
    assert_correct(lambda x: x.max(axis=-1), x, got=x.amax(-1))
    assert_correct(lambda x: x.astype(float) * 3, x, got=x * 3)


def test_a_reference_that_cannot_be_one_says_why():
    (x,) = drawn((4, 32))
    with pytest.raises(CannotJudge, match="draws random numbers"):
        judge(F.dropout, x, got=x)
    with pytest.raises(UsageError, match=r"the reference <lambda> fails on these arguments: RuntimeError"):
        judge(lambda x: torch.matmul(x, x), x, got=x)

    def launches_a_kernel(x):
        y = torch.empty_like(x)
        ctypes.memset(y.data_ptr(), 0, y.nbytes)
        return y

    with pytest.raises(CannotJudge, match="may launch a kernel of its own"):
        judge(launches_a_kernel, x, got=torch.zeros_like(x))


def in_jax(x, w):
    h = x.astype(jnp.float32)
    states = jax.lax.scan(lambda state, row: (0.9 * state + row, state), h[0], h)[1]
    halved = jax.lax.while_loop(lambda pair: pair[0] < 3, lambda pair: (pair[0] + 1, pair[1] / 3), (0, h[0]))[1]
    states = jax.lax.cond(h[0, 0] > 9, jnp.zeros_like, jax.nn.relu, states).at[jnp.array([0, 0])].add(halved)
    return (jax.nn.softmax(h) @ w.astype(jnp.float32)).astype(x.dtype), states


def test_a_jax_function_is_a_reference():
    rng, usual = np.random.default_rng(0), jnp.zeros(1).dtype
    x, w = (jnp.asarray(rng.standard_normal(shape), jnp.bfloat16) for shape in ((8, 64), (64, 32)))
    assert_correct(in_jax, x, w, got=jax.jit(in_jax)(x, w))
    assert not judge(in_jax, x, w, got=in_jax(x * 1.03, w))
    assert jnp.zeros(1).dtype == usual
