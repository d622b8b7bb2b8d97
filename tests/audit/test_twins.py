"""Functions that are judged as a whole: pairs, and compiled ones."""

import runpy

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from conformance.audit.torch import corners
from conformance.testing import CannotJudge, UsageError, audit
from tests.audit import kernels
from tests.audit.kernels import fast_rms_norm
from tests.audit.test_ops import failure_of


def pair(fast, slow):
    return f"tests.audit.kernels:{fast}=tests.audit.kernels:{slow}"


def states_of(report, name):
    return {(state, detail) for (other, state, detail) in report._counts.entries if name in other}


@pytest.mark.parametrize("slow", ["rms_norm", "numpy_rms_norm"])
def test_a_function_is_judged_against_its_twin(slow):
    weight, original = torch.rand(8), fast_rms_norm

    def program(*scales):
        for scale in scales:
            fast_rms_norm(torch.randn(3, 8) * scale, weight)

    with audit(pair("fast_rms_norm", slow)) as report:
        program(1)
    assert states_of(report, "fast_rms_norm") == {("right", "its twin in double precision")}
    finding, _ = failure_of(lambda: program(1, 1, 300), against=pair("fast_rms_norm", slow))
    assert finding.call == "tests.audit.kernels:fast_rms_norm(3x8 float32, 8 float32)"
    assert fast_rms_norm is original is kernels.fast_rms_norm


def test_a_gradient_is_judged_without_using_up_the_programs(tmp_path):
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    with audit(pair("Cube", "cube")):
        checkpoint(lambda x: kernels.Cube.apply(x), x, use_reentrant=False).sum().backward()
    assert x.grad.tolist() == [3, 12]
    finding, _ = failure_of(lambda: kernels.Cube.apply(x * 10), against=pair("Cube", "cube"), save=tmp_path)
    assert ".grad" in finding.worst
    with pytest.raises(AssertionError, match="the gradient of cube is wrong"):
        runpy.run_path(finding.reproducer)


def test_what_a_function_writes_is_judged():
    with audit(pair("fast_halve_", "halve_")):
        kernels.fast_halve_(torch.rand(2))
    assert (
        "[2]" in failure_of(lambda: kernels.fast_halve_(torch.ones(3)), against=pair("fast_halve_", "halve_"))[0].worst
    )


def test_a_module_class_and_its_reproducer(tmp_path):
    def program():
        model = nn.Sequential(nn.Identity(), kernels.FastNorm(8))
        for scale in (1, 300):
            model(torch.randn(3, 8) * scale)

    finding, _ = failure_of(program, against=pair("FastNorm", "Norm"), save=tmp_path)
    assert (finding.module, finding.calls_before > 0) == ("1 (FastNorm)", True)
    with pytest.raises(AssertionError, match="is wrong"):
        runpy.run_path(finding.reproducer)


def test_a_large_call_is_judged_on_its_first_rows_only_if_they_stand_alone(monkeypatch):
    monkeypatch.setattr(corners, "MOST_IN_AN_ARRAY", 32)
    x, weight = torch.randn(16, 16, requires_grad=True), torch.rand(16, requires_grad=True)
    with audit([pair("fast_rms_norm", "rms_norm"), pair("fast_centre", "centre")]) as report:
        kernels.fast_rms_norm(x, weight), kernels.fast_centre(x)
    assert report.not_judged == 0
    finding, _ = failure_of(lambda: kernels.fast_rms_norm(x * 300, weight), against=pair("fast_rms_norm", "rms_norm"))
    assert finding.judged_by.endswith("on a sample")


def test_of_a_large_call_the_row_that_is_furthest_from_the_twins_is_judged_too(monkeypatch):
    monkeypatch.setattr(corners, "MOST_IN_AN_ARRAY", 32)
    x, weight, faulty = torch.randn(16, 16), torch.rand(16), pair("rms_norm_with_a_wrong_row", "rms_norm")
    finding, _ = failure_of(lambda: kernels.rms_norm_with_a_wrong_row(x, weight), against=faulty)
    assert finding.worst.startswith("counted from row 13, y[0, ")
    x[:2] = 0  # So that the two differ only in other rows, which a twin that gets one alone takes for the first.
    with audit(pair("fast_by_its_row", "by_its_row")) as report:
        kernels.fast_by_its_row(x)
    assert report.findings == []


@pytest.mark.parametrize(
    ("against", "complaint"),
    [
        (pair("fast_centre", "centre"), "kernels:fast_centre was never called$"),
        (pair("fast_center", "centre"), "never called: tests.audit.kernels has no fast_center"),
        (pair("cube", "kube"), "there is no tests.audit.kernels:kube(.|\n)*no call of tests.audit.kernels:cube could"),
    ],
)
def test_a_pair_that_is_not_judged_is_no_pass(against, complaint):
    with pytest.raises(CannotJudge, match=complaint), audit(against):
        kernels.cube(torch.ones(2))


@pytest.mark.parametrize("against", ["fast=slow", "a:b", "a:b=a:b", ["a:b=a:c", "a:b=a:d"]])
def test_a_bad_pair_is_refused(against):
    with pytest.raises(UsageError, match=r"a:b|fast=slow"), audit(against):
        pass


def freezing(graph, inputs):
    """A compiler that takes every bound of a clamp to be 2.5 once it has seen that."""
    seen.append(graph)
    return lambda *args: [y.clamp(-2.5, 2.5) for y in graph(*args)]


seen = []


def test_a_compiled_function_stays_compiled_and_is_judged_for_each_number(tmp_path):
    compiled, x = torch.compile(lambda x, c: (x * c).clamp(-c, c), backend=freezing), torch.linspace(-3, 3, 7)
    finding, _ = failure_of(lambda: [compiled(x, c) for c in (1.5, 2.5, 4.0)], save=tmp_path)
    assert (finding.call, finding.calls_before, bool(seen)) == ("compiled <lambda>(7 float32)", 2, True)
    assert "lambda x, c: (x * c).clamp(-c, c)" in (tmp_path / "reproduce.py").read_text()
    assert compiled(x, 4.0).max() == 2.5


def test_a_compiled_modules_gradient_is_judged_with_no_second_compilation():
    graphs = []

    def doubling(graph, inputs):
        graphs.append(graph)
        return lambda *args: [2 * y - y.detach() for y in graph(*args)]

    finding, _ = failure_of(lambda: torch.compile(nn.Linear(3, 2), backend=doubling)(torch.ones(4, 3)))
    assert finding.call == "compiled Linear(4x3 float32)" and ".grad" in finding.worst and len(graphs) == 1


def test_a_compiled_function_leaves_no_trace_of_its_second_run(capsys):
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.calls, self.sizes = nn.BatchNorm1d(3), 0, []
            self.register_buffer("scale", torch.ones(3))

        def forward(self, x):
            self.calls += 1
            self.sizes.append(len(x))
            print("called")
            return self.norm(x) * self.scale.mul_(0.9)

    def program():
        torch.manual_seed(0)
        model = Counting()
        compiled = torch.compile(model, backend="eager")
        compiled(torch.randn(4, 3)).square().sum().backward()
        state = [one.tolist() for one in (*model.state_dict().values(), model.norm.weight.grad, torch.rand(1))]
        return state, model.calls, model.sizes, capsys.readouterr().out

    plain = program()
    with audit() as report:
        assert program() == plain
    assert states_of(report, "compiled") == {("right", "its own function in double precision")}


def test_a_compiled_function_that_cannot_be_run_again_is_listed():
    numbers = iter([2, 3])
    with audit() as report:
        assert torch.compile(lambda x: x * next(numbers), backend="eager")(torch.ones(1)) == 2
        torch.compile(lambda x: x + torch.rand(1), backend="eager")(torch.ones(1))
    assert {why for _, why in states_of(report, "compiled")} == {
        "it draws random numbers",
        "it can reach a list_iterator, which a second run would disturb",
    }


@pytest.mark.slow
@pytest.mark.skipif(not torch.__version__.startswith("2.13."), reason="the fault is known in that release")
def test_the_compiled_clamp_of_torch_2_13():
    compiled, x = torch.compile(lambda x, c: (x * c).clamp(-c, c)), torch.linspace(-3, 3, 7, requires_grad=True)
    finding, _ = failure_of(lambda: [compiled(x, c) for c in (1.5, 2.5, 4.0)])
    assert finding.call == "compiled <lambda>(7 float32)" and "2.5" in finding.worst
