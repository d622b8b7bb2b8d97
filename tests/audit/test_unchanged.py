"""A program's results under `audit` are its own, to the bit."""

import random
import signal
import warnings
from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from conformance.audit.torch import computing
from conformance.testing import audit


def training():
    model = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Flatten(), nn.Linear(12, 2))
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for _ in range(2):
        with torch.autocast("cpu"):
            loss = checkpoint(model, torch.randn(3, 2, 5), use_reentrant=False).sum()
        loss.backward()
        optimizer.step()
    return [*model.state_dict().values(), torch.rand(2), torch.tensor([random.random(), np.random.rand()])]


def fast_paths():
    layer, x = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True).eval(), torch.randn(2, 3, 8)
    padding = torch.tensor([[False, False, True], [False] * 3])
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [layer(x), layer.self_attn(x, x, x)[0], nn.TransformerEncoder(layer, 1)(x, src_key_padding_mask=padding)]


def inference():
    weight, x = torch.randn(5, 8), torch.randn(2, 1, 3, 8)
    with torch.inference_mode(), torch.autocast("cpu"):
        view = weight.reshape(40).narrow(0, 1, 9).chunk(2)[0]
        attended = nn.functional.scaled_dot_product_attention(x[0], x[0], x[0])
        product = torch.linalg.vecdot(weight, weight), torch.inner(weight, weight)
        return [nn.functional.linear(x, weight), attended, *product, torch.tensor(view.is_inference())]


def other_formulas():
    a, x = torch.randn(30, 30), torch.rand(3, 9, requires_grad=True)
    gradients = [torch.autograd.grad(-y.sum(), x)[0] for y in (x.prod(1), x.cumprod(1), x.min())]
    seed = torch.tensor(0.3)
    gradients.append(torch.autograd.grad(x.prod(), x, seed)[0])
    with torch.inference_mode():
        gradients.append(torch.linalg.svdvals(a))
    return [torch.linalg.svdvals(a), torch.linalg.eigvalsh(a), *gradients]


def conjugates():
    a = torch.randn(3, 3, dtype=torch.complex64)
    return [torch.linalg.pinv(a), a.mH @ a, torch.linalg.solve(a.mH, a), torch.linalg.pinv(a + a.mH, hermitian=True)]


def custom_op():
    library = torch.library.Library("unchanged", "DEF")
    library.define("square(Tensor x) -> Tensor")
    library.impl("square", lambda x: x @ x, "CPU")
    with torch.autocast("cpu"):
        found = torch.ops.unchanged.square(torch.randn(3, 3) * 2)
    library._destroy()
    return [found]


def transforms():
    x = torch.randn(3, 4)
    with FlopCounterMode(display=False) as counter:
        x @ x.T
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(2, 3).exp()
    graph = torch.fx.experimental.proxy_tensor.make_fx(lambda x: x.sin() + 1)(x)
    sizes = [counter.get_total_flops(), *fake.shape, len(graph.graph.nodes), *torch.ones(2, device="meta").exp().shape]
    return [
        torch.tensor(sizes),
        torch.vmap(torch.func.grad(lambda row: row.sin().sum()))(x),
        torch.func.jacfwd(torch.exp)(x[0]),
    ]


@pytest.mark.parametrize(
    "program", [training, fast_paths, inference, other_formulas, conjugates, custom_op, transforms]
)
def test_results_and_random_streams(program):
    def seeded():
        torch.manual_seed(0), random.seed(0), np.random.seed(0)
        return [(y.dtype, repr(y.tolist())) for y in program()]

    plain = seeded()
    with audit() as report:
        assert seeded() == plain
    assert "passed over" not in report.summary()


def test_composite_ops_are_judged_in_their_parts_in_inference_mode():
    with audit() as report, torch.inference_mode():
        nn.functional.linear(torch.ones(2, 3), torch.ones(4, 3), torch.ones(4))
    assert b'"aten.addmm"' in report.as_json(0) and report.judged == 1


def test_what_a_signal_handler_raises_reaches_the_program(monkeypatch):
    def time_is_up(number, frame):
        raise TimeoutError

    old = signal.signal(signal.SIGUSR1, time_is_up)
    monkeypatch.setattr(computing, "prepare", lambda *_: signal.raise_signal(signal.SIGUSR1))
    try:
        with pytest.raises(TimeoutError), audit():
            torch.ones(3).exp()
    finally:
        signal.signal(signal.SIGUSR1, old)


def test_the_traceback_of_an_op_that_raises_is_the_programs_own():
    with audit():
        torch.ones(3).exp()
        with pytest.raises(RuntimeError) as caught:
            torch.ones(3) @ torch.ones(4)
    assert [str(entry.path) for entry in caught.traceback] == [__file__]


def test_a_clock_that_the_program_has_mocked_is_not_read():
    with audit():
        torch.ones(3).exp()
        with mock.patch("time.monotonic") as clock:
            torch.ones(3).sin()
    assert not clock.called
