"""`assert_conforms` on kernels with planted mistakes. Most tests fix an axis or two, which leaves few cases."""

import ctypes
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from conformance import declare
from conformance.declared.declaration import Declaration
from conformance.declared.op import Declared
from conformance.testing import CannotJudge, UsageError, assert_conforms

NORM = {"x": "rows width", "w": "width"}
FEW = {"axes": {"rows": 5, "width": 24}, "dtypes": ["bfloat16"]}


def rms_norm(x, w, eps=1e-6):
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps) * w).to(x.dtype)


def failure(kernel, reference=rms_norm, shapes=NORM, **details):
    with pytest.raises(AssertionError) as caught:
        assert_conforms(kernel, reference, shapes, **{**FEW, **details})
    return str(caught.value)


def test_a_sound_kernel_passes_with_its_gradients():
    found = assert_conforms(lambda x, w: F.rms_norm(x, w.shape, w, 1e-6), rms_norm, NORM, **FEW)
    assert found.passed == found.total > 50
    assert found.gradients > 20
    assert found.poisoned


def test_a_fault_past_a_width_is_shrunk_to_its_first_length():
    def one_block(x, w):
        h = x.float()
        return (h * torch.rsqrt(h[:, :128].pow(2).sum(-1, keepdim=True) / x.shape[-1] + 1e-6) * w).to(x.dtype)

    message = failure(one_block, axes={}, dtypes=[torch.float32], gradients=False)
    assert message.startswith("one_block is wrong for rows=1, width=129, float32 on cpu:")
    assert "passes at width = 128, fails at 129" in message
    assert re.search(r"y\[0, \d+\] is \S+, and \S+ is right", message)


def test_a_fault_that_only_just_shows_is_not_put_down_to_rounding():
    def one_block(x, w):
        h = x.float()
        return (h * torch.rsqrt(h[:, :1024].pow(2).sum(-1, keepdim=True) / x.shape[-1] + 1e-6) * w).to(x.dtype)

    message = failure(one_block, axes={"rows": 8, "width": [1024, 1028, 2056]}, gradients=False)
    assert "width=1028" in message
    assert "right if" not in message


def ignores_strides(x, w):
    return rms_norm(x.as_strided(x.shape, (x.shape[1], 1)) if x.stride(0) == 1 else x, w)


def assumes_alignment(x, w):
    return rms_norm(x, w.as_strided(w.shape, w.stride(), w.storage_offset() // 8 * 8))


def has_another_epsilon(x, w):
    return rms_norm(x, w, 1e-5)


def squares_in_half(x, w):
    return (x * torch.rsqrt((x * x).float().mean(-1, keepdim=True) + 1e-6) * w).to(x.dtype)


def leaves_a_row(x, w):
    y = torch.empty(x.shape, dtype=x.dtype)
    y[:-1] = rms_norm(x, w)[:-1]
    return y


def writes_past_its_operand(x, w):
    if w.storage_offset() > 8:
        ctypes.memset(w.data_ptr() + w.nbytes, 0, 2)
    return rms_norm(x, w)


def scales_its_input(x, w):
    y = rms_norm(x, w)
    x.data.mul_(2)
    return y


@pytest.mark.parametrize(
    ("kernel", "details", "words"),
    [
        (ignores_strides, {}, "needs layout:transposed"),
        (assumes_alignment, {}, "layout:unaligned"),
        (has_another_epsilon, {}, "needs the kind small"),
        (squares_in_half, {"dtypes": ["float16"]}, "needs the kind large"),
        (leaves_a_row, {}, "NaN where a number is right"),
        (writes_past_its_operand, {}, "needs layout:guarded"),
        (scales_its_input, {}, "the input x was overwritten"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_planted_mistake_is_named_by_what_it_needs(kernel, details, words):
    assert words in failure(kernel, gradients=False, **details)


def test_what_a_kernel_keeps_from_an_earlier_call_is_found():
    kept = {}

    def caches_by_shape(x, w):
        return rms_norm(x, kept.setdefault(w.shape, w.clone()))

    assert "is wrong" in failure(caches_by_shape, gradients=False)


class Scaled(torch.autograd.Function):
    @staticmethod
    def forward(context, x, w, mistake):
        context.save_for_backward(x, w)
        context.mistake = mistake
        return x * w

    @staticmethod
    def backward(context, dy):
        x, w = context.saved_tensors
        if context.mistake == "strides" and dy.stride(0) == 1:
            dy = dy.as_strided(dy.shape, (dy.shape[1], 1))
        terms = dy.float() * x
        dw = (terms[:4] if context.mistake == "rows" else terms).sum(0).to(w.dtype)
        return dy.mul_(w) if context.mistake == "writes" and dy.stride(0) else dy * w, dw, None


@pytest.mark.parametrize(
    ("mistake", "words"),
    [("rows", "the gradient of w["), ("strides", "needs grad_layout:transposed"), ("writes", '"grad" stands for')],
)
def test_a_mistake_in_the_backward_pass(mistake, words):
    message = failure(lambda x, w: Scaled.apply(x, w, mistake), lambda x, w: x * w)
    assert message.startswith("the gradient of <lambda> is wrong")
    assert words in message


def test_a_sum_in_half_precision_is_explained():
    def running_sum(x):
        total = torch.zeros_like(x[:, 0])
        for part in x.split(4, 1):
            total += part.sum(1)
        return total

    details = {"axes": {"rows": 24, "width": 1024}, "gradients": False}
    assert "right if sums are kept in bfloat16" in failure(running_sum, lambda x: x.sum(1), {"x": NORM["x"]}, **details)


def masked_mean(x, lengths):
    kept = torch.arange(x.shape[1]) < lengths[:, None]
    return (torch.where(kept, x.float(), 0).sum(1) / lengths).to(x.dtype)


PADDED = {
    "shapes": {"x": "rows width", "lengths": "rows"},
    "build": {"lengths": lambda rng, rows, width: rng.integers(1, width + 1, rows)},
    "padding": {"x": lambda lengths, width: np.arange(width) >= lengths[:, None]},
}


def test_padding_must_not_reach_the_other_outputs():
    def multiplies_by_the_mask(x, lengths):
        return ((x.float() * (torch.arange(x.shape[1]) < lengths[:, None])).sum(1) / lengths).to(x.dtype)

    assert assert_conforms(masked_mean, multiplies_by_the_mask, **PADDED, **FEW).gradients
    assert "needs padded:nan" in failure(multiplies_by_the_mask, masked_mean, **PADDED)


def test_the_outputs_of_padded_rows_may_be_anything():
    def skips_padding(x, w):
        return torch.cat([rms_norm(x[:3], w), x[3:] * torch.nan])

    padding = {"x": lambda rows: (np.arange(rows) >= 3)[:, None]}
    assert assert_conforms(skips_padding, rms_norm, NORM, padding=padding, gradients=False, **FEW).passed
    assert "is wrong" in failure(lambda x, w: skips_padding(x, w) * 1.1, padding=padding, gradients=False)


def test_a_written_operand_is_judged_as_an_output():
    def step(p, g, rate):
        p -= rate * g

    details = {"shapes": {"p": "rows width", "g": "rows width"}, "writes": ["p"], "args": {"rate": 0.3}}
    assert assert_conforms(step, step, **details, **FEW).passed
    assert "is wrong" in failure(lambda p, g, rate: step(p, g, rate * 1.1), step, **details)


def test_declined_inputs_are_counted_and_declining_nearly_all_is_no_pass():
    def dense_only(x, w):
        if not x.is_contiguous():
            raise NotImplementedError("x must be contiguous")
        return rms_norm(x, w)

    def declines_all(x, w):
        raise NotImplementedError("not today")

    found = assert_conforms(dense_only, rms_norm, NORM, gradients=False, **FEW)
    assert f"{found.declined.total()} declined: x must be contiguous" in str(found)
    with pytest.raises(CannotJudge, match=r"(?s)no pass.*declined: not today"):
        assert_conforms(declines_all, rms_norm, NORM, gradients=False, **FEW)


def test_a_dtype_that_is_declined_leaves_its_lengths_to_the_others():
    widths = set()

    def halves_only(x):
        if x.dtype == torch.float32:
            raise NotImplementedError
        widths.add(len(x))
        return x.tanh()

    assert_conforms(halves_only, torch.tanh, {"x": "n"}, axes={"n": range(1, 10)}, gradients=False)
    assert widths >= {1, 2, 3, 4, 5, 7, 8, 9}
    with pytest.raises(CannotJudge, match="nothing was judged in float32"):
        assert_conforms(halves_only, torch.tanh, {"x": "4"}, dtypes=["float32", "float16"], gradients=False)


def test_a_careless_reference_that_leaves_little_to_judge_is_no_pass():
    def careless(x):
        return x + 1000 - 1000

    with pytest.raises(CannotJudge, match=r"(?s)most inputs could not be judged.*rounds to bfloat16 on the way"):
        assert_conforms(careless, careless, {"x": "40"}, dtypes=["bfloat16"], framework="torch", gradients=False)


def test_long_axes_are_tried_as_far_as_the_references_arrays_allow():
    def longest(reference, shapes):
        op = Declared(Declaration(reference, shapes, ["float32"], gradients=False), ["torch"]).op("op")
        return max(op.case(**point).shape[0] for grid in op.grids() if grid.tier != "full" for point in grid)

    assert longest(lambda x: x.softmax(0), {"x": "n 4"}) == 65537
    assert 512 <= longest(lambda x: (x @ x.T).sum(0), {"x": "n 4"}) <= 1024
    assert longest(lambda x, w: x @ w, {"x": "n 512", "w": "512 1024"}) >= 128


def test_a_kernel_that_raises_fails_with_its_traceback():
    with pytest.raises(AssertionError, match="to decline an input, raise NotImplementedError") as caught:
        assert_conforms(lambda x, w: rms_norm(x.view(-1).view(x.shape), w), rms_norm, NORM, **FEW)
    assert isinstance(caught.value.__cause__, RuntimeError)


def test_a_function_passes_against_itself_where_it_overflows():
    found = assert_conforms(squares_in_half, squares_in_half, NORM, **{**FEW, "dtypes": ["float16"]}, gradients=False)
    assert found.overflows
    assert "the reference as written overflows" in str(found)


def test_constrained_axes_and_products_of_them():
    seen = set()

    def gated(x):
        seen.add(x.shape)
        return F.silu(x[:, : x.shape[1] // 2]) * x[:, x.shape[1] // 2 :]

    def twin(x):
        return F.glu(x.float().roll(x.shape[1] // 2, 1)) * x[:, : x.shape[1] // 2]

    axes = {"T": [1, 3], "D": range(16, 100, 16)}
    assert assert_conforms(gated, twin, {"x": "T 2*D"}, axes=axes, dtypes=["float32"], gradients=False).passed
    assert {shape[0] for shape in seen} == {1, 3}
    assert {shape[1] for shape in seen} == set(range(32, 200, 32))


def test_a_compiled_kernel_stays_compiled_past_the_usual_limit():
    graphs = []

    def wrong_from_the_tenth(graph, examples):
        graphs.append(graph)
        return graph if len(graphs) < 10 else lambda *operands: [y + 1 for y in graph(*operands)]

    kernel = torch.compile(lambda x: x.sin(), backend=wrong_from_the_tenth, dynamic=False)
    assert "is wrong" in failure(kernel, torch.sin, {"x": "n"}, axes={"n": list(range(1, 11))}, gradients=False)
    assert torch._dynamo.config.recompile_limit == 8


def test_operands_with_no_named_axis_and_no_axis_at_all():
    assert assert_conforms(torch.mul, lambda x, s: x * s, {"x": "3", "s": ""}, dtypes="complex64").gradients


class Norm(nn.Module):
    def __init__(self, uses_weight):
        super().__init__()
        self.weight, self.uses_weight = nn.Parameter(torch.ones(24)), uses_weight

    def forward(self, x):
        return rms_norm(x, self.weight if self.uses_weight else self.weight * 0 + 1)


def test_two_modules_get_the_same_parameters_and_their_gradients_count():
    twin, details = nn.RMSNorm(24, 1e-6), {"axes": {"rows": 5}, "shapes": {"x": "rows 24"}}
    assert assert_conforms(Norm(True), twin, dtypes=["bfloat16"], **details).gradients
    assert failure(Norm(False), twin, **details).startswith("Norm is wrong")
    assert twin.weight.dtype == torch.float32


def test_the_same_seed_gives_the_same_inputs_and_random_streams_are_left_alone():
    def inputs(seed):
        seen = []
        op = declare(lambda x: x * 2, {"x": "n"}, axes={"n": 4}, dtypes=["float32"], gradients=False)
        assert_conforms(lambda x: seen.append(x.tolist()) or torch.add(x, x), op, seed=seed)
        return seen

    state = torch.get_rng_state()
    assert inputs(0) == inputs(0) != inputs(1)
    assert torch.equal(state, torch.get_rng_state())


def in_numpy(x, w):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w


def test_a_torch_kernel_with_a_numpy_reference_has_its_gradients_checked():
    small = {"axes": {"rows": 5, "width": 4}, "dtypes": ["float32"]}
    assert assert_conforms(rms_norm, in_numpy, NORM, **small).gradients
    assert "the gradient of" in failure(
        lambda x, w: Scaled.apply(x, w, "rows"), lambda x, w: np.multiply(x, w), **small
    )


def test_jax_and_numpy_kernels_say_that_they_had_no_poison():
    def twin(x):
        return jnp.tanh(x.astype(jnp.float32)).astype(x.dtype)

    details = {"shapes": {"x": "n"}, "axes": {"n": 40}, "dtypes": [jnp.bfloat16]}
    found = assert_conforms(jax.jit(twin), twin, **details)
    assert found.gradients
    assert "without poisoned memory" in str(found)
    assert "the gradient of" in failure(lambda x: twin(x) + (x - jax.lax.stop_gradient(x)), twin, **details)
    assert not assert_conforms(in_numpy, in_numpy, NORM, **{**FEW, "dtypes": [np.float32]}).poisoned


def never_runs(x, w):
    raise SystemExit


@pytest.mark.parametrize(
    ("reference", "details", "words"),
    [
        (rms_norm, {"shapes": {"x": "rows width", "weight": "width"}}, "'weight', which the kernel does not take"),
        (rms_norm, {"shapes": {"x": "rows width"}}, "missing a required argument: 'w'"),
        (rms_norm, {"shapes": {"x": "rows width", "w": "rows"}}, r"the reference rms_norm fails.*\n.*x \(3, 4\)"),
        (rms_norm, {"shapes": {"x": "rows width/2", "w": "width"}}, "has 'width/2'"),
        (rms_norm, {"shapes": {"x": "rows seed", "w": "seed"}}, "give the axis another name"),
        (rms_norm, {"shapes": None}, "give each operand's axes"),
        (rms_norm, {"axes": {"widht": 4}}, "Did you mean 'width'"),
        (rms_norm, {"axes": {"width": "16"}}, "a range such as"),
        (rms_norm, {"dtypes": ["bf16"]}, "unknown dtype 'bf16'"),
        (rms_norm, {"eps": 1e-5}, "the kernel's own go in `args`"),
        (rms_norm, {"args": {"eps": 1e-5}}, "unexpected keyword argument 'eps'"),
        (rms_norm, {"writes": ["z"]}, "unknown operand in `writes`"),
        (rms_norm, {"build": {"w": lambda columns: 0}}, "asks for 'columns'"),
        (rms_norm, {"build": {"w": lambda: np.ones(2)}}, r"gives the shape \(2,\)"),
        (rms_norm, {"padding": {"x": lambda: np.ones(1)}}, "give booleans"),
        (rms_norm, {"device": "cuda:7"}, "torch has no device 'cuda:7'"),
        (lambda x, w: F.dropout(x), {}, "draws random numbers"),
        (lambda x, w: None, {}, "the reference returns nothing"),
        ("rms_norm", {}, "the reference is a function or a module"),
    ],
)
def test_bad_input_is_refused_before_any_kernel_runs(reference, details, words):
    with pytest.raises(UsageError, match=words):
        assert_conforms(never_runs, reference, **{"shapes": NORM, "framework": "torch", **details})


def test_outputs_of_another_count_are_an_error_and_no_verdict():
    with pytest.raises(UsageError, match="the kernel gives 2 outputs, and the reference 1"):
        assert_conforms(lambda x, w: (rms_norm(x, w), x), rms_norm, NORM, **FEW)
