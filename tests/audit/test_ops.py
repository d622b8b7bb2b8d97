"""`with audit()` on torch's own ops: what it finds, when it looks, and what it says."""

import math
import runpy
import sys
import threading

import pytest
import torch

from conformance.audit import schedule
from conformance.audit.torch import backlog, measuring
from conformance.testing import CannotJudge, UsageError, audit
from tests.audit import planted
from tests.audit.planted import line_with, replaced_kernel, saturating_gelu, small_model, train


@pytest.fixture(params=["at once", "later, as on a GPU"])
def checked(request, monkeypatch):
    """With no time to spare, so that only what must be judged is."""
    monkeypatch.setattr(schedule, "_SAVED_ON_A_CPU", 0.0)
    monkeypatch.setattr(schedule, "_SHARE", 0.0)
    if request.param != "at once":
        monkeypatch.setattr(measuring, "DEFERRED", ("cpu",))


def failure_of(program, **options):
    with pytest.raises(AssertionError) as caught, audit(**options) as report:
        program()
    return report.findings[0], str(caught.value)


def test_healthy_training_is_judged_in_full(capsys):
    with audit() as report:
        train(small_model(), [1, 1])
    assert (report.findings, report.not_judged, capsys.readouterr()) == ([], 0, ("", ""))
    assert report.judged > 30


def test_a_fault_that_begins_at_step_1000(checked, capsys):
    model = small_model()

    def program():
        with torch.no_grad():
            for step in range(1002):
                model[1](torch.full((4, 8), 1.0 if step < 1000 else 90.0))  # the late line

    with saturating_gelu():
        finding, message = failure_of(program)
    assert (finding.call, finding.module, finding.calls_before) == ("aten.gelu(4x8 float32)", "1.0 (GELU)", 2000)
    assert finding.line.endswith(line_with("the late line", __file__))
    assert "50" in finding.worst and "90" in finding.worst
    assert message.startswith(capsys.readouterr().err.removeprefix("conformance: "))


def test_a_backward_fault_names_the_forward_line(checked):
    def loses_large_inputs(kernel, gradient, x, **options):
        return kernel(gradient, x, **options) * (x < 30)

    model = small_model()
    with replaced_kernel("gelu_backward", loses_large_inputs):
        finding, message = failure_of(lambda: train(model, [1, 1, 100]))
    assert (finding.call, finding.module) == ("aten.gelu_backward(4x8 float32, 4x8 float32)", "1.0 (GELU)")
    assert f"in the backward pass of tests/audit/{line_with('the forward line', planted.__file__)}" in message


@pytest.mark.parametrize("foreach", [False, True])
def test_a_fault_in_the_optimizer(checked, foreach):
    def clips(kernel, moment, gradient, weight):
        return kernel(moment, gradient.clamp(-20, 20), weight)

    model = small_model()
    with replaced_kernel("lerp_.Scalar", clips):
        finding, _ = failure_of(
            lambda: train(model, [1, 1, 100, 1], torch.optim.AdamW(model.parameters(), foreach=foreach))
        )
    assert finding.call.startswith(
        "aten._foreach_lerp_([8x6 float32, 8 float32 and 2 more]" if foreach else "aten.lerp_("
    )
    assert finding.line.endswith(line_with("the optimizer's line", planted.__file__))


@pytest.mark.parametrize(("scales", "is_found"), [([20, 60], True), ([60], True), ([20, 24], False)])
def test_with_time_to_spare_a_little_more_than_was_judged_is_enough(scales, is_found):
    with saturating_gelu(), pytest.raises(AssertionError) if is_found else torch.no_grad(), audit() as report:
        for scale in scales:
            torch.nn.functional.gelu(torch.full((3,), float(scale)))
    assert report.wrong == is_found


def test_a_signature_is_judged_again_at_growing_intervals():
    calls = []

    def tires(kernel, x):
        calls.append(None)
        return kernel(x) * (0.9 if len(calls) > 20 else 1)

    x = torch.linspace(0, 1, 5)
    with replaced_kernel("tanh", tires):
        finding, _ = failure_of(lambda: [x.tanh() for _ in range(70)])
    assert finding.calls_before == 63


def test_a_nan_of_the_stacks_is_wrong_even_if_its_operand_is_overwritten(checked):
    def hole(kernel, x):
        return kernel(x).masked_fill(x == 0.5, math.nan)

    def program():
        x = torch.tensor([0.25, 0.75])
        for _ in range(3):
            x[:1].copy_(torch.tensor([0.25 if _ < 2 else 0.5]))
            x.tanh()
            x.mul_(0.5).fill_(0.75)

    with replaced_kernel("tanh", hole):
        finding, _ = failure_of(program)
    assert finding.call == "aten.tanh(2 float32)" and "the stack made the NaN or Inf" in finding.explanation


def test_a_call_is_not_run_again_on_operands_that_are_gone(monkeypatch):
    monkeypatch.setattr(measuring, "DEFERRED", ("cpu",))
    with audit() as report:
        torch.ones(3).exp()
        x = torch.full((3,), 100.0)
        x.exp()
        x.untyped_storage().resize_(0)
    assert "cannot be told: its operands were gone" in report.findings[0].explanation


@pytest.mark.parametrize("in_place", [False, True])
def test_an_overflow_of_the_programs_is_told_once_and_passes(checked, in_place, capsys):
    with audit() as report:
        for size in (200, 200, 300, 400):
            x = torch.full((3,), size, dtype=torch.float16)
            y = x.mul_(x) if in_place else x * x  # the overflow
            y - y
    (finding,) = report.findings
    assert (finding.kind, finding.calls_before) == ("non-finite", 4)
    assert finding.line.endswith(line_with("the overflow", __file__))
    assert "made Inf from finite operands. The right answer has it too" in capsys.readouterr().err


def test_masks_are_not_news_but_a_nan_from_one_is(checked):
    scores, keep, least = torch.randn(2, 3), torch.tensor([True, False, True]), torch.finfo(torch.float32).min
    with audit() as report:
        for mask in (torch.zeros(3).masked_fill(~keep, -math.inf), keep.float().log(), (~keep * least).half()):
            (scores + mask).softmax(-1), -mask
        assert report.findings == []
        torch.full((2, 3), -math.inf).softmax(-1)
    assert [(one.call, one.explanation[:35]) for one in report.findings] == [
        ("aten._softmax(2x3 float32)", "it made NaN from operands that have")
    ]


def test_an_imprecise_call_is_listed_apart_and_passes():
    def in_bfloat16(kernel, a, b):
        return kernel(a.bfloat16().float(), b.bfloat16().float())

    torch.manual_seed(0)
    with replaced_kernel("mm", in_bfloat16), audit() as report:
        torch.randn(9, 16) @ torch.randn(16, 7)
    assert report.status == 0
    assert "imprecise: aten.mm(9x16 float32, 16x7 float32)" in report.summary() and "bfloat16" in report.summary()


def test_what_was_not_judged_is_listed_with_its_reason(checked):
    library = torch.library.Library("audited", "DEF")
    library.define("root(Tensor x) -> Tensor")
    library.impl("root", torch.sqrt, "CPU")
    with audit() as report:
        torch.ops.audited.root(torch.ones(3) * 2)
        torch.ops.audited.root(-torch.ones(3))
        torch.sparse_coo_tensor([[0]], [1.0], (2,), check_invariants=False).to_dense()
    library._destroy()
    assert "not judged: audited.root: it is a custom op with no twin" in report.summary()
    assert "aten._to_dense: it takes a sparse" in report.summary()
    assert [(one.call, "cannot be told" in one.explanation) for one in report.findings] == [
        ("audited.root(3 float32)", True)
    ]


def test_a_block_that_judges_nothing_is_no_pass():
    with pytest.raises(CannotJudge, match="no call was seen"), audit():
        torch.zeros(3)


def test_threads_are_audited_and_nothing_is_left_behind():
    def program():
        thread = threading.Thread(target=torch.nn.functional.gelu, args=[torch.full((3,), 90.0)])
        thread.start()
        thread.join()

    finders = list(sys.meta_path)
    with saturating_gelu():
        assert failure_of(program)[0].call == "aten.gelu(3 float32)"
    assert (torch._C._len_torch_dispatch_stack(), threading.getprofile(), sys.meta_path) == (0, None, finders)


def test_a_data_loaders_workers_are_audited():
    loader = torch.utils.data.DataLoader([torch.full((2,), 90.0)], None, num_workers=1, collate_fn=torch.nn.GELU())
    with saturating_gelu():
        finding, _ = failure_of(lambda: list(loader))
    assert finding.call == "aten.gelu(2 float32)" and finding.process.startswith("in Process-")


def test_an_inner_audit_takes_over():
    with saturating_gelu(), audit() as outer:
        failure_of(lambda: torch.nn.functional.gelu(torch.full((3,), 90.0)))
        torch.ones(3).exp()
    assert (outer.judged, outer.wrong) == (1, 0)


def test_the_programs_exception_comes_first():
    with pytest.raises(RuntimeError, match="cannot be multiplied"), audit():
        torch.ones(2, 3) @ torch.ones(2, 3)


def test_save_writes_a_reproducer(tmp_path):
    with saturating_gelu():
        finding, _ = failure_of(lambda: torch.nn.functional.gelu(torch.full((3,), 90.0)), save=tmp_path / "out")
    assert finding.reproducer == str(tmp_path / "out" / "reproduce.py")
    with saturating_gelu(), pytest.raises(SystemExit, match="1"):
        runpy.run_path(finding.reproducer)
    with pytest.raises(UsageError, match="has files in it"), audit(save=tmp_path / "out"):
        pass


def test_memory_stays_bounded(monkeypatch):
    monkeypatch.setattr(schedule, "MOST_SIGNATURES", 10)
    monkeypatch.setattr(measuring, "DEFERRED", ("cpu",))
    monkeypatch.setattr(backlog, "most_bytes", lambda is_on_a_gpu: 4000)
    plan, held = schedule.Schedule(), []
    for key in range(100):
        plan.count("common", "op"), plan.count(key, "op")
    assert len(plan._signatures) <= 10 and plan.count("common", "op").calls == 101
    with audit():
        for _ in range(50):
            torch.ones(100).exp()
            held.append(sum(batch.nbytes for batch in (backlog.backlog._open, *backlog.backlog._sent)))
    assert 0 < max(held) <= 5000 and backlog.backlog.is_empty


def test_a_custom_op_that_touches_no_tensor_is_no_call():
    library = torch.library.Library("tensorless", "DEF")
    library.define("version() -> int?")
    library.impl("version", lambda: 7, "CompositeExplicitAutograd")
    with audit() as report:
        torch.ones(2).exp(), torch.ops.tensorless.version()
    library._destroy()
    assert (report.judged, report.not_judged) == (1, 0)
