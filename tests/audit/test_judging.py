"""Judging one live call."""

import runpy
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from conformance.audit.judging import JudgedBy, Origin, State, computes, judge_function, prepare, written
from conformance.audit.judging.aten import pending, smaller, verdicts
from tests.audit.single_calls import assert_judges_each_output, aten, drawn, judged


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class EachDistinctCall(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.found = {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        key = op, *((x.shape, x.dtype) for x in tree_leaves(args) if isinstance(x, torch.Tensor))
        if not computes(op) or key in self.found:
            return op(*args, **kwargs)
        call = prepare(op, args, kwargs)
        result = op(*args, **kwargs)
        self.found[key] = call.judge(result)
        return result


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.image = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2))
        self.words = nn.Embedding(50, 16, padding_idx=0)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, 0, "gelu", batch_first=True)
        self.head = nn.Linear(16, 50)

    def forward(self, images, words):
        tokens = torch.cat([self.image(images).flatten(2).mT, self.words(words)], 1)
        return F.cross_entropy(self.head(self.layer(tokens)[:, -6:]).flatten(0, 1), words.flatten())


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "autocast"])
def test_a_healthy_step_has_no_wrong_call_and_nearly_all_are_judged(dtype):
    model, images = Model(), drawn(2, 3, 10, 10)
    if dtype == "bfloat16":
        model, images = model.bfloat16(), images.bfloat16()
    optimizer = torch.optim.AdamW(model.parameters(), foreach=dtype != "autocast", fused=dtype == "autocast")
    with EachDistinctCall() as mode:
        with torch.autocast("cpu", enabled=dtype == "autocast"):
            loss = model(images, torch.randint(50, (2, 6)))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1, foreach=True)
        optimizer.step()
    states = [one.state for one in mode.found.values()]
    assert {key: one for key, one in mode.found.items() if one.state is State.WRONG} == {}
    assert len(states) > 50
    assert states.count(State.NOT_JUDGED) <= 0.05 * len(states)


def layer_norm_backward():
    x, w = drawn(900, 40), drawn(40)
    _, mean, scale = torch.native_layer_norm(x, [40], w, w, 1e-5)
    return drawn(900, 40), x, [40], mean, scale, w, w, [True] * 3


def group_norm_backward():
    x, w = drawn(6, 16, 400), drawn(16)
    _, mean, scale = torch.native_group_norm(x, w, w, 6, 16, 400, 8, 1e-5)
    return drawn(6, 16, 400), x, mean, scale, w, 6, 16, 400, 8, [True] * 3


def convolution(x, w, groups=1, is_transposed=False):
    return drawn(*x), drawn(*w), None, [2, 2], [1, 1], [1, 1], is_transposed, [0, 0], groups


def convolution_backward(*form):
    arguments = convolution(*form)
    dy = torch.randn_like(aten.convolution(*arguments))
    return dy, *arguments[:2], [dy.shape[1]], *arguments[3:], [True] * 3


def max_pool_backward():
    x = drawn(6, 16, 24, 24).relu()
    y, places = aten.max_pool2d_with_indices(x, [3, 3], [2, 2])
    return torch.randn_like(y), x, [3, 3], [2, 2], [0, 0], [1, 1], False, places


def grid_sample():
    return drawn(2, 8, 20, 20), torch.rand(2, 50, 50, 2) * 2.2 - 1.1, 0, 0, False


LARGE = {
    "addmm": (lambda: (drawn(900), drawn(700, 20), drawn(20, 900)), "linear"),
    "convolution": (lambda: convolution((1, 4, 520, 520), (3, 4, 3, 3)), "conv"),
    "convolution_backward": (lambda: convolution_backward((6, 16, 36, 36), (24, 16, 3, 3)), "conv"),
    "convolution_backward, by groups": (lambda: convolution_backward((6, 16, 36, 36), (32, 2, 3, 3), 8), "conv"),
    "convolution_backward, transposed": (
        lambda: convolution_backward((6, 24, 18, 18), (24, 16, 3, 3), 1, True),
        "conv_transpose",
    ),
    "native_layer_norm": (lambda: (drawn(900, 40) + 1, [40], drawn(40), None, 1e-5), "layer_norm"),
    "native_layer_norm_backward": (layer_norm_backward, "layer_norm"),
    "native_group_norm_backward": (group_norm_backward, "group_norm"),
    "max_pool2d_with_indices_backward": (max_pool_backward, "max_pool"),
    "_softmax_backward_data": (lambda: (drawn(400, 300), drawn(400, 300).softmax(0), 0, torch.float32), "softmax"),
    "embedding_dense_backward": (lambda: (drawn(900, 400), torch.arange(900) % 50, 50, 3, False), "embedding"),
    "grid_sampler_2d": (grid_sample, "grid_sample"),
    "grid_sampler_2d_backward": (lambda: (drawn(2, 8, 50, 50), *grid_sample(), [True, True]), "grid_sample"),
    "silu_backward": (lambda: (drawn(200, 300), drawn(300)), ""),
    "addcmul": (lambda: tuple(drawn(3, 150_001)), "addcmul"),
    "amin": (lambda: (drawn(900, 400), [1]), "min"),
    "stack": (lambda: (list(drawn(2, 400, 300)), -1), "stack"),
    "stack, of three": (lambda: (list(drawn(3, 400, 300)), 1), "concatenate"),
    "_fft_c2c": (lambda: (torch.view_as_complex(drawn(900, 400, 2)), [1], 2, False), "ifft"),
    "_fft_c2c, forward": (lambda: (torch.view_as_complex(drawn(900, 400, 2)), [0], 1, True), "fft"),
    "slice_backward": (lambda: (drawn(300, 100), [300, 200], 1, 0, 200, 2), ""),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_call_is_judged_on_a_sample_that_misses_no_nan(name):
    arguments, op = LARGE[name]
    found = assert_judges_each_output(getattr(aten, name.partition(",")[0]).default, *arguments())
    assert (found.is_sampled, found.op, found.by) == (True, op, JudgedBy.OP if op else JudgedBy.SECOND_OPINION)


@pytest.mark.parametrize("row", [0, 1234, 2999])
def test_the_sample_has_the_first_the_last_and_the_largest_row(row):
    a = drawn(3000, 400)
    a[1234, 5] = 100
    found = judged(aten.mm.default, a, drawn(400, 8), spoil=lambda y: y[row].zero_())
    assert found.worst.startswith(f"c[{row}, ")


def test_the_sample_has_the_least_value_beside_the_largest():
    x = drawn(2000, 500)
    x[5, 5], x[1234, 321] = 50, -9
    assert judged(aten.silu.default, x, spoil=lambda y: y[1234, 321].mul_(1.02)).worst.startswith("y[1234, 321]")


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min"])
def test_a_reduction_of_a_very_large_tensor_is_judged_in_pieces(name, monkeypatch):
    monkeypatch.setattr(verdicts, "MOST_ELEMENTS", 1 << 12)
    monkeypatch.setattr(smaller, "MOST_ELEMENTS", 1 << 12)
    monkeypatch.setattr(smaller, "_PIECE", 1 << 9)
    op, x = getattr(aten, name).default, drawn(99, 101)
    assert judged(op, x).state is State.RIGHT
    assert judged(op, x, spoil=lambda y: y.mul_(1.02)).state is State.WRONG
    x[-1, -1] = 9 if name == "max" else -9
    assert judged(op, x, kernel=lambda x: op(x.flatten()[:-1])).state is State.WRONG


WITH_A_NUMBER = {
    "sub": (aten.sub.Tensor, 1.1),
    "add": (aten.add.Tensor, -1.1),
    "rsub": (aten.rsub.Scalar, 1.1),
    "remainder": (aten.remainder.Scalar, 0.3),
    "fmod": (aten.fmod.Scalar, 0.3),
    "floor_divide": (aten.floor_divide.default, 0.7),
    "hardshrink": (aten.hardshrink.default, 1.1),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", WITH_A_NUMBER)
def test_a_python_number_may_be_rounded_to_the_tensors_dtype(name, dtype):
    (op, number), x = WITH_A_NUMBER[name], torch.cat([torch.tensor([0.7, 1.1]), torch.rand(300) * 2.2]).to(dtype)
    assert not judged(op, x, number).failed
    assert judged(op, x, number, kernel=lambda x, number: op(x, number * 1.1)).failed


@pytest.mark.parametrize("op", [aten.remainder.Scalar, aten.floor_divide.default])
def test_beside_integers_a_number_is_rounded_to_the_default_dtype(op):
    assert not judged(op, torch.arange(30), 0.3).failed
    torch.set_default_dtype(torch.float64)
    try:
        assert not judged(op, torch.arange(30), 0.3).failed
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_logit_may_round_the_end_that_it_clamps_to():
    x = torch.linspace(0, 1, 50)
    assert judged(aten.logit.default, x, 1e-3).state is State.RIGHT
    assert judged(aten.logit.default, x, 1e-3, kernel=lambda x, eps: x.logit(eps * 1.02)).state is State.WRONG


@pytest.mark.parametrize("name", ["hann", "hamming", "blackman", "bartlett"])
def test_the_small_ends_of_a_window_raise_no_alarm(name):
    op = getattr(aten, f"{name}_window").default
    assert judged(op, 400, device=torch.device("cpu")).state is State.RIGHT
    assert judged(op, 400, device=torch.device("cpu"), spoil=lambda y: y[-9].mul_(1.02)).state is State.WRONG


@pytest.mark.filterwarnings("ignore:indexing with dtype torch.uint8")
def test_a_mask_of_bytes_and_a_running_sum_of_a_scalar_raise_no_alarm():
    assert judged(aten.index.Tensor, drawn(3), [torch.tensor([1, 0, 1], dtype=torch.uint8)]).state is State.RIGHT
    assert judged(aten.cumsum.default, torch.tensor(0.3), 0).state is State.RIGHT


def test_what_an_op_ignores_or_rounds_down_raises_no_alarm():
    a = torch.randn(5, 5, dtype=torch.complex64)
    assert judged(aten._linalg_eigh.default, a).state is State.RIGHT
    assert not judged(
        aten.index_reduce.default, torch.tensor([-1]), 0, torch.tensor([0]), torch.tensor([-2]), "mean"
    ).failed


def test_what_an_op_writes_is_its_output():
    x, y = drawn(2, 50)
    assert judged(aten.mul_.Tensor, x, x).state is State.RIGHT
    assert judged(aten.lerp_.Scalar, x, y, 0.1, kernel=lambda x, *others: x).state is State.WRONG
    assert judged(aten.lerp.Scalar_out, x, y, 0.1, out=torch.empty(0)).state is State.RIGHT
    assert judged(aten.lerp.Scalar_out, x, y, 0.1, out=x.clone(), kernel=lambda *args, out: out).state is State.WRONG
    moments = list(drawn(2, 5).abs())
    for is_training in (False, True):
        arguments = drawn(9, 5), None, None, *moments, is_training, 0.1, 1e-5
        assert len(written(aten.native_batch_norm.default, arguments, {})) == 2 * is_training


def test_a_nan_in_one_of_an_optimizers_tensors_is_found():
    params, steps = list(drawn(30, 20)), list(drawn(30, 20))
    found = judged(aten._foreach_add_.List, params, steps, alpha=0.1, spoil=lambda _: params[17][3].fill_(torch.nan))
    assert (found.state, found.non_finite) == (State.WRONG, Origin.STACK)
    assert found.worst.startswith("in tensor 17, y[3] is nan")


def test_of_a_very_large_overwritten_tensor_only_a_sample_is_kept(monkeypatch):
    monkeypatch.setattr(pending, "_MOST_KEPT", 1000)
    assert judged(aten.mul_.Tensor, drawn(400, 10), 2.5).state is State.RIGHT
    assert judged(aten.mul_.Tensor, drawn(400, 10), 2.5, spoil=lambda y: y[-1].zero_()).worst.startswith("y[399, ")
    found = judged(aten.mul_.Tensor, torch.ones(400, 10), 2.5, spoil=lambda y: y[200, 0].fill_(torch.nan))
    assert found.state is not State.RIGHT
    assert found.non_finite in (Origin.UNKNOWN, Origin.STACK)


def test_whose_nan_it_is():
    large = torch.full((4, 4), 300, dtype=torch.float16)
    for op in (aten.mm.default, aten.mul.Tensor, aten.mse_loss.default):
        found = judged(op, large, -large)
        assert (found.failed, found.non_finite) == ((), Origin.PROGRAM)
    found = judged(aten.mm.default, large / 100, large, spoil=lambda y: y[1, 2].fill_(torch.inf))
    assert (found.state, found.non_finite) == (State.WRONG, Origin.STACK)
    assert judged(aten.mm.default, large / 100, large).non_finite is None


def test_after_the_programs_own_overflow_nan_stands_for_inf():
    dy, y = drawn(8, 20), drawn(8, 20).softmax(1)
    dy[2, 3] = torch.inf
    found = judged(aten._softmax_backward_data.default, dy, y, 1, y.dtype, spoil=lambda dx: dx[2].fill_(torch.nan))
    assert (found.failed, found.non_finite) == ((), Origin.PROGRAM)


def test_an_explained_error_is_only_imprecise_unless_it_is_gross():
    a, b = drawn(20, 64), drawn(64, 20)
    found = judged(aten.mm.default, a, b, kernel=lambda a, b: a.bfloat16().float() @ b.bfloat16().float())
    assert (found.state, found.explanations) == (State.IMPRECISE, ("bfloat16-factors",))
    a, b = drawn(8, 8192, dtype=torch.bfloat16), drawn(8192, 8, dtype=torch.bfloat16)
    found = judged(aten.mm.default, a, b, spoil=lambda y: y.mul_(1.15))
    assert "narrow-sums" in found.explanations
    assert found.state is State.WRONG
    assert judged(aten.linalg_inv_ex.default, drawn(9, 9), spoil=lambda got: got[0].mul_(1.25)).state is State.WRONG


def test_terms_that_cancel_inside_an_op_raise_no_alarm():
    x, target = drawn(500) * 8, torch.zeros(500)
    op = aten.binary_cross_entropy_with_logits.default
    assert not judged(op, x, target, None, None, 0).failed
    assert judged(op, x, target, None, None, 0, spoil=lambda y: y.mul_(1.01)).state is State.WRONG


def test_whole_numbers_get_a_second_opinion_only_from_another_kernel():
    x = torch.arange(12).view(3, 4)
    assert judged(aten.flip.default, x, [1]).state is State.RIGHT
    assert judged(aten.flip.default, x, [1], spoil=lambda y: y[1, 1].add_(1)).state is State.WRONG
    assert "the very same kernel" in judged(aten.gcd.default, x, x).reason


def test_masks_and_bits_are_judged():
    x = torch.arange(12)
    for op, a, b in [
        (aten.mul.Tensor, x > 3, x < 9),
        (aten.bitwise_and.Tensor, x > 3, x),
        (aten.bitwise_or.Scalar, x, 5),
    ]:
        assert judged(op, a, b).state is State.RIGHT
        assert judged(op, a, b, spoil=lambda y: y[5].zero_()).state is State.WRONG


def test_either_of_two_writes_to_one_element_may_stay():
    def backwards(x, indices, values):
        return aten.index_put(x, [indices[0].flip(0)], values.flip(0))

    found = judged(aten.index_put.default, drawn(5), [torch.tensor([1, 1])], drawn(2), kernel=backwards)
    assert (found.state, found.reason) == (State.NOT_JUDGED, "it writes an element twice, and either value may stay")


def test_which_ops_compute():
    assert all(map(computes, [aten.mm.default, aten.copy_.default, aten._foreach_mul_.Scalar, aten.arange.default]))
    others = [aten.view.default, aten.empty.memory_format, aten.normal_.default, aten.t_.default, aten.sym_size.int]
    assert not any(map(computes, [*others, aten._local_scalar_dense.default, aten.zero_.default]))


def test_judging_leaves_the_program_alone(capfd):
    x = drawn(300, 300).requires_grad_()
    y = (x * 2).detach()
    judged(aten.neg.default, y)  # The first call loads SciPy.
    states = torch.get_rng_state(), np.random.get_state()[1].copy(), list(warnings.filters)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(2):
            warnings.warn("given once", stacklevel=1)
            assert judged(aten.lerp_.Scalar, y, x.detach(), 0.1, spoil=lambda y: y.data.mul_(2)).state is State.WRONG
            assert judged(aten.log.default, x).state is State.RIGHT
    assert [str(one.message) for one in caught] == ["given once"]
    assert torch.equal(states[0], torch.get_rng_state())
    assert np.array_equal(states[1], np.random.get_state()[1])
    assert states[2] == warnings.filters
    assert (x._version, y._version, x.grad, torch.is_grad_enabled()) == (0, 2, None, True)
    assert capfd.readouterr() == ("", "")


def test_what_cannot_be_judged_raises_nothing():
    assert "not a dense array" in judged(aten.abs.default, drawn(3, 3).to_sparse()).reason
    found = judged(aten.mm.default, drawn(3, 4), drawn(5, 6), kernel=lambda a, b: torch.full((3, 6), torch.nan))
    assert (found.state, found.non_finite) == (State.NOT_JUDGED, Origin.UNKNOWN)


def exit_status(script):
    with pytest.raises(SystemExit) as exit:
        runpy.run_path(str(script))
    return exit.value.code


FAULTS = {
    "one row": lambda y: y[-1].zero_(),
    "a bias": lambda y: y.copy_(y.float() * 1.008),
    "a NaN": lambda y: y[77, 5].fill_(torch.nan),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_reproducer_exits_with_1_while_the_fault_is_there(fault, tmp_path):
    class Faulty(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            result = op(*args, **(kwargs or {}))
            if op is aten.mul_.Tensor and args[0].storage_offset() and not args[1].stride(0):
                FAULTS[fault](result)
            return result

    x, factors = drawn(301, 301, dtype=torch.bfloat16)[:, 1:], drawn(300, dtype=torch.bfloat16).expand(301, 300)
    script = judged(aten.mul_.Tensor, x, factors, spoil=FAULTS[fault]).save(tmp_path / "call")
    assert "conformance" not in script.read_text()
    assert exit_status(script) == 0
    with Faulty():
        assert exit_status(script) == 1


def test_a_bound_function_of_another_framework(tmp_path, monkeypatch):
    jnp = pytest.importorskip("jax.numpy")
    x = np.random.default_rng(0).standard_normal((600, 500)).astype("float32")
    spoilt = np.tanh(x)
    spoilt[400, 7] = np.nan
    x = jnp.asarray(x)
    sound = judge_function("jax.numpy.tanh", [x], {}, jnp.tanh(x))
    assert (sound.state, sound.op, sound.is_sampled) == (State.RIGHT, "tanh", True)
    found = judge_function("jax.numpy.tanh", [x], {}, jnp.asarray(spoilt))
    assert (found.state, found.non_finite) == (State.WRONG, Origin.STACK)
    assert found.worst.startswith("y[400, 7] is nan")
    script = found.save(tmp_path)
    monkeypatch.setattr("jax.config.update", lambda *setting: None)
    assert exit_status(script) == 0
    monkeypatch.setattr(jnp, "tanh", lambda x: spoilt)
    assert exit_status(script) == 1
    assert "does not take" in judge_function("jax.numpy.tanh", [x], {"unheard_of": 1}, x).reason


@pytest.mark.parametrize(("norm", "gap"), [(0.03, "torch-expm-small-norm"), (1.0, None)])
def test_a_gap_that_goes_by_the_norm_is_named_by_the_real_one(norm, gap):
    a = torch.eye(2, dtype=torch.float64) * norm
    found = judged(aten.linalg_matrix_exp.default, a, kernel=lambda a: torch.diag(a.diag().exp()) * (1 + 1e-11))
    assert found.failed and (found.gap and found.gap.id) == gap


@pytest.mark.parametrize(("factor", "state"), [(1.05, State.IMPRECISE), (1.5, State.WRONG)])
def test_a_known_loss_of_precision_is_only_imprecise_unless_it_is_gross(factor, state):
    x = drawn(64, 4, dtype=torch.bfloat16)

    def kernel(*args):
        y, *moments = aten.native_batch_norm.default(x.float(), *args[1:])
        return (y * factor).bfloat16(), *moments

    found = judged(aten.native_batch_norm.default, x, None, None, None, None, True, 0.1, 1e-5, kernel=kernel)
    assert (found.state, found.gap.id) == (state, "torch-cpu-batch-norm-moments-in-half")


def test_an_int8_product_must_be_exact():
    operands = (30 * drawn(900, 400)).char(), (30 * drawn(400, 304)).char()
    pending, y = prepare(aten._int_mm.default, operands, {}), torch._int_mm(*operands)
    sound = pending.judge(y)
    assert (sound.state, sound.op) == (State.RIGHT, "int_matmul")
    assert pending.judge(y + 1).state is State.WRONG


def test_a_product_with_int8_weights_is_judged_by_its_op():
    operands = drawn(9, 48), (30 * drawn(20, 48)).char(), drawn(20)
    assert assert_judges_each_output(aten._weight_int8pack_mm.default, *operands).op == "int_matmul"
