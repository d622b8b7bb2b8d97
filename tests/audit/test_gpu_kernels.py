"""The ops that only a GPU has, with results in their forms that plain torch works out on the CPU."""

from functools import partial

import pytest
import torch

from conformance.audit.judging import Origin, State, gaps
from conformance.audit.judging.aten.calls import LiveCall
from conformance.results.schema import Environment
from tests.audit.single_calls import assert_judges_each_output, aten, drawn, judged

HALF, SEED = torch.bfloat16, torch.zeros((), dtype=torch.int64)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def attention(q, k, v, dy, bias=None, diagonal=None):
    """The output, the logarithms of the totals, and the gradients, which are those for the stored output."""
    dtype, (q, k, v, dy) = q.dtype, (x.double() for x in (q, k, v, dy))
    logits = q @ k.mT / q.shape[-1] ** 0.5 + (0 if bias is None else bias)
    if diagonal is not None:
        logits = logits.masked_fill(torch.ones(logits.shape[-2:]).tril(diagonal) == 0, -torch.inf)
    p = logits.softmax(-1)
    y = (p @ v).to(dtype)
    dlogits = p * (dy @ v.mT - (dy * y).sum(-1, keepdim=True))
    gradients = dlogits @ k / q.shape[-1] ** 0.5, dlogits.mT @ q / q.shape[-1] ** 0.5, p.mT @ dy, dlogits
    return y, logits.logsumexp(-1).float(), [one.to(dtype) for one in gradients]


def operands(queries, keys, heads=2):
    return [drawn(1, heads, length, 16, dtype=HALF) for length in (queries, keys, keys, queries)]


def giving(*results):
    return lambda *args, **kwargs: results


@pytest.mark.parametrize(("queries", "keys"), [(12, 20), (230, 300)], ids=["whole", "sampled"])
def test_flash_attention_lets_the_last_query_see_the_last_key(queries, keys):
    q, k, v, dy = operands(queries, keys)
    y, totals, gradients = attention(q, k, v, dy, diagonal=keys - queries)
    state = torch.zeros(2, dtype=torch.uint64)
    forward = giving(y, totals, None, None, queries, keys, state, state[0], torch.empty(0))
    found = assert_judges_each_output(
        aten._scaled_dot_product_flash_attention.default, q, k, v, 0.0, True, kernel=forward, outputs=[0, 1]
    )
    assert (found.op, found.is_sampled) == ("attention", queries > 100)
    arguments = dy, q, k, v, y, totals, None, None, queries, keys, 0.0, True, state, state[0]
    op = aten._scaled_dot_product_flash_attention_backward.default
    assert_judges_each_output(op, *arguments, kernel=giving(*gradients[:3]))


def test_efficient_attention_pads_its_totals_and_gives_the_gradient_of_its_bias():
    (q, k, v, dy), bias = operands(20, 24), drawn(1, 2, 20, 24, dtype=HALF)
    y, totals, gradients = attention(q, k, v, dy, bias)
    padded = torch.nn.functional.pad(totals, (0, 12), value=torch.inf)
    op = aten._scaled_dot_product_efficient_attention.default
    assert_judges_each_output(op, q, k, v, bias, True, kernel=giving(y, padded, SEED, SEED), outputs=[0])
    assert judged(op, q, k, v, bias, True, kernel=giving(y, padded + 0.1, SEED, SEED)).state is State.WRONG
    assert judged(op, q, k, v, bias, False, kernel=giving(y, padded[..., :0], SEED, SEED)).state is State.RIGHT
    arguments = dy, q, k, v, bias, y, padded, SEED, SEED, 0.0, [True] * 4
    op = aten._scaled_dot_product_efficient_attention_backward.default
    assert_judges_each_output(op, *arguments, kernel=giving(*gradients))


def cudnn_backward(q, k, v, dy, y, totals, bias, gradients):
    arguments = dy, q, k, v, y, totals[..., None], SEED, SEED, bias, None, None, q.shape[2], k.shape[2], 0.0, False
    return judged(aten._scaled_dot_product_cudnn_attention_backward.default, *arguments, kernel=giving(*gradients))


def test_a_backward_op_is_judged_on_what_it_was_given():
    """Ring attention gives it some of the keys, with the output and the totals of them all."""
    q, k, v, dy = operands(20, 24)
    y, totals, (_, dk, dv, dlogits) = attention(q, k, v, dy)
    dq = (dlogits[..., :8].float() @ k[:, :, :8].float() / 4).to(HALF)
    k, v, dk, dv = (x[:, :, :8] for x in (k, v, dk, dv))
    assert cudnn_backward(q, k, v, dy, y, totals, None, [dq, dk, dv]).state is State.RIGHT
    assert cudnn_backward(q, k, v, dy, y, totals, None, attention(q, k, v, dy)[2][:3]).state is State.WRONG


def test_attention_with_dropout_is_not_judged():
    q, k, v, _ = operands(8, 8)
    found = judged(aten._scaled_dot_product_cudnn_attention.default, q, k, v, None, False, 0.1, kernel=giving(q))
    assert (found.state, found.reason) == (State.NOT_JUDGED, "it draws random numbers")


@pytest.mark.parametrize("library", ["cudnn", "miopen"])
def test_a_librarys_batch_norm(library):
    x, dy = drawn(2, 4, 24, 15, 15, dtype=torch.float16) + 1
    w, b, mean, variance = drawn(4, 24).abs()
    workspace = [torch.empty(0, dtype=torch.uint8)] * (library == "cudnn")

    def forward(x, *others):
        y, *kept = torch.native_batch_norm(x.float(), *others)
        return y.half(), *kept, *workspace

    op, arguments = getattr(aten, f"{library}_batch_norm").default, (x, w, b, mean, variance, True, 0.1, 1e-5)
    assert_judges_each_output(op, *arguments, kernel=forward, outputs=[0])
    for spoilt in (lambda got: got[1].mul_(1.25), lambda got: got[2].mul_(1.25), lambda got: variance.mul_(1.25)):
        assert judged(op, *arguments, kernel=forward, spoil=spoilt).state is State.WRONG
    kept = mean, variance, *forward(*arguments)[1:3]
    dx, dw, db = aten.native_batch_norm_backward(dy.float(), x.float(), w, *kept, True, 1e-5, [True] * 3)
    op = getattr(aten, f"{library}_batch_norm_backward").default
    assert_judges_each_output(op, x, dy, w, *kept, 1e-5, *workspace, kernel=giving(dx.half(), dw, db))


def test_fused_rms_norm():
    (x, dy), w = drawn(2, 900, 40, dtype=HALF), drawn(40, dtype=HALF)
    wide = [one.float().requires_grad_() for one in (x, w)]
    scale = (wide[0].square().mean(-1, keepdim=True) + 1e-6).rsqrt()
    y = wide[0] * scale * wide[1]
    gradients = [one.to(HALF) for one in torch.autograd.grad(y, wide, dy.float())]
    y, scale = y.detach().to(HALF), scale.detach()
    assert_judges_each_output(aten._fused_rms_norm.default, x, [40], w, 1e-6, kernel=giving(y, scale))
    op = aten._fused_rms_norm_backward.default
    assert_judges_each_output(op, dy, x, [40], scale, w, [True, True], kernel=giving(*gradients))


def test_a_grouped_product_may_leave_its_last_rows_unwritten():
    a, b, ends = drawn(64, 32, dtype=HALF), drawn(3, 32, 48, dtype=HALF), torch.tensor([16, 16, 48], dtype=torch.int32)
    y = torch.cat([a[:16] @ b[0], a[16:48] @ b[2], torch.full((16, 48), torch.nan, dtype=HALF)])
    found = assert_judges_each_output(aten._grouped_mm.default, a, b, ends, kernel=lambda *args: y)
    assert (found.op, found.non_finite) == ("matmul", None)
    by_terms = torch.stack([a[first:last].T @ y[first:last] for first, last in ((0, 16), (16, 16), (16, 48))])
    assert_judges_each_output(aten._grouped_mm.default, a.T, y, ends, kernel=lambda *args: by_terms)


def test_tf32_is_allowed_as_torch_has_set_it(monkeypatch, request):
    """By default it is for convolutions, and not for matrix products."""

    def with_cut_factors(op):
        def cut(x):
            return (x.view(torch.int32) & -(1 << 13)).view(torch.float32) if isinstance(x, torch.Tensor) else x

        return lambda *args: op(*map(cut, args))

    monkeypatch.setattr(LiveCall, "is_on_a_gpu", True)
    x, w, form = drawn(2, 8, 9, 9), drawn(8, 8, 3, 3), ([1, 1], [1, 1], [1, 1], False, [0, 0], 1)
    op = aten.convolution.default
    assert_judges_each_output(op, x, w, None, *form, kernel=with_cut_factors(op))
    op = aten.convolution_backward.default
    assert_judges_each_output(op, x.flip(0), x, w, [8], *form, [True] * 3, kernel=with_cut_factors(op))
    op, a = aten.mm.default, drawn(30, 30)
    assert judged(op, a, a, kernel=with_cut_factors(op)).state is State.IMPRECISE
    matmul = torch.backends.cuda.matmul
    request.addfinalizer(partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    matmul.fp32_precision = "tf32"
    assert judged(op, a, a, kernel=with_cut_factors(op)).state is State.RIGHT
    op = aten.addbmm.default
    assert judged(op, a[0] * 0, a[None], a[None], kernel=with_cut_factors(op)).state is State.RIGHT


def test_on_rocm_the_base_of_attentions_totals_is_open(monkeypatch):
    monkeypatch.setattr(LiveCall, "is_on_a_gpu", True)
    monkeypatch.setattr(torch.version, "hip", "6.4")
    q, k, v, dy = operands(32, 32)
    y, totals, gradients = attention(q, k, v, dy)
    totals = totals / torch.tensor(2).log()
    op = aten._scaled_dot_product_efficient_attention.default
    assert_judges_each_output(op, q, k, v, None, True, kernel=giving(y, totals, SEED, SEED), outputs=[0])
    arguments = dy, q, k, v, None, y, totals, SEED, SEED, 0.0, [True, True, True, False]
    op = aten._scaled_dot_product_efficient_attention_backward.default
    assert_judges_each_output(op, *arguments, kernel=giving(*gradients[:3], None), outputs=[0, 1, 2])


class TestKnownGaps:
    @pytest.fixture(autouse=True)
    def on_an_h200(self, monkeypatch):
        stack = Environment("torch", "cuda", "NVIDIA H200", {"torch": "2.11.0", "cuda": "13.0"}, architecture="sm_90")
        monkeypatch.setattr(gaps, "_stack", lambda array, variants: stack)

    def test_misaligned_attention(self):
        q, k, v, dy = operands(16, 16)
        garbage = giving(dy, None, None, None, 16, 16, SEED, SEED, None)
        shifted = torch.cat([q.new_zeros(1), q.flatten()])[1:].view(q.shape)
        op = aten._scaled_dot_product_cudnn_attention.default
        gap = judged(op, shifted, k, v, None, False, kernel=garbage).gap
        assert (gap.id, bool(gap.workaround)) == ("torch-cuda-attention-misaligned", True)
        assert judged(op, q, k, v, None, False, kernel=garbage).gap is None

    def test_the_gradient_of_channels_last_pooling(self):
        def shifted(x):
            arguments = drawn(8, 32, 14, 14), x, [3, 3], [2, 2], [1, 1], False, True, None
            return judged(aten.avg_pool2d_backward.default, *arguments, spoil=lambda dx: dx.copy_(dx.roll(1, -1)))

        x = drawn(8, 32, 28, 28)
        assert shifted(x.to(memory_format=torch.channels_last)).gap.id == "torch-cuda-avg-pool-channels-last-gradient"
        assert shifted(x).gap is None

    @pytest.mark.parametrize(("level", "gap"), [(30**0.5, "torch-cuda-attention-gradient-low-logits"), (0, None)])
    def test_a_nan_gradient_at_low_logits(self, level, gap):
        q, k, v, dy = operands(24, 24)
        q, k = q / 8 + level, k / 8 - level
        bias = torch.zeros(1, 1, 24, 24, dtype=HALF).masked_fill(torch.rand(24, 24) < 0.3, -torch.inf)
        y, totals, (dq, dk, dv, _) = attention(q, k, v, dy, bias)
        found = cudnn_backward(q, k, v, dy, y, totals, bias, [dq * torch.nan, dk, dv])
        assert (found.state, found.non_finite, found.gap and found.gap.id) == (State.WRONG, Origin.STACK, gap)


def test_an_overflowed_gradient_may_meet_the_zeros_of_a_convolutions_padding():
    x, w, dy = drawn(2, 3, 2, 2), drawn(3, 3, 7, 7), drawn(2, 3, 2, 2)
    options = ([3], [1, 1], [3, 3], [1, 1], False, [0, 0], 1, [False, True, False])
    spread = giving(None, torch.full_like(w, torch.nan), None)
    assert judged(aten.convolution_backward.default, dy, x, w, *options, kernel=spread).state is State.WRONG
    dy[0, 0, 0, 0] = torch.inf
    assert judged(aten.convolution_backward.default, dy, x, w, *options, kernel=spread).state is State.NOT_JUDGED


@pytest.mark.parametrize(("factor", "state"), [(1, State.RIGHT), (1.01, State.WRONG)])
def test_fused_adam_may_round_its_betas_in_the_moments_and_not_in_their_corrections(factor, state):
    """In the first step the two would cancel if they were rounded alike."""

    def kernel(params, grads, means, squares, most, steps, *, lr, beta1, beta2, eps, **_):
        (p,), (g,), (mean,), (square,), (t,) = params, grads, means, squares, steps
        first, second = torch.tensor([beta1, beta2])
        mean.mul_(first).add_((1 - first) * g)
        square.mul_(second).add_((1 - second) * g * g)
        p -= factor * lr / (1 - beta1 ** int(t)) * mean / (square.sqrt() / (1 - beta2 ** int(t)) ** 0.5 + eps)

    lists = [[torch.zeros(512)], [drawn(512)], [torch.zeros(512)], [torch.zeros(512)], [], [torch.tensor(1.0)]]
    options = {"lr": 1e-4, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.0, "eps": 1e-8}
    found = judged(aten._fused_adamw_.default, *lists, kernel=kernel, amsgrad=False, maximize=False, **options)
    assert found.state is state, found
