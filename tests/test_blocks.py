"""Pieces of real models: their derived bounds, and what the engine does for them. Their twins are in tests/oracle."""

import numpy as np
import pytest
import torch

from conformance.case.earlier import earlier_cases
from conformance.case.subsets import cases_for
from conformance.errors import CannotJudge, UsageError
from conformance.registry.witnesses import select_with_witnesses
from conformance.testing import judge
from tests.helpers import conformance, ids, run, write_files
from tests.oracle.bench import CATALOG, attempt_at, cases_of, jobs_of, seeds_of
from tests.test_modes import status_of

BLOCKS = [op for op in CATALOG.ops.values() if op.group == "blocks"]


def outcome_of(name, *operands, got, **options):
    try:
        return "pass" if judge(name, *operands, got=got, **options).ok else "wrong"
    except CannotJudge:
        return "unjudged"


@pytest.mark.parametrize("op", [op for op in BLOCKS if op.has_gradient], ids=lambda op: op.name)
def test_a_tangent_matches_differences(op):
    (job,) = jobs_of(cases_of(op.name, "smoke")[0].but(dtype="float64", derivative="forward"))
    problem, changes = job.problem, seeds_of(job)
    ahead, behind = (
        problem.reference.answer(problem.with_operands({x: problem.wide[x] + step * d for x, d in changes.items()}))
        for step in (1e-6, -1e-6)
    )
    for name, tangent in job.expectation.outputs.items():
        np.testing.assert_allclose(tangent, (ahead.outputs[name] - behind.outputs[name]) / 2e-6, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_users_kernel_may_round_each_step_or_only_the_last_but_needs_its_eps(dtype):
    torch.manual_seed(0)
    x, residual = (torch.randn(2, 64, 768) / 256).to(dtype)
    w = (torch.rand(768) + 0.5).to(dtype)

    def outcome(working, eps):
        total = x.to(working) + residual.to(working)
        y = total * torch.rsqrt(total.float().square().mean(-1, keepdim=True) + eps).to(working) * w
        return outcome_of("add_rms_norm", x, residual, w, got=[y.to(dtype), total.to(dtype)], eps=1e-6)

    assert [outcome(dtype, 1e-6), outcome(torch.float32, 1e-6), outcome(torch.float32, 0)] == ["pass", "pass", "wrong"]


def test_a_choice_among_experts_that_tie_is_not_judged():
    x = np.array([[2, 1, 1, 0]], "float32")
    first, second = torch.tensor([2.0, 1.0]).softmax(0).tolist()
    for gates in ([first, second, 0, 0], [first, 0, second, 0]):
        assert outcome_of("route_top_k", x, got=np.array([gates], "float32")) == "unjudged"


@pytest.mark.parametrize(("position", "period", "outcome"), [(368, 41, "pass"), (369, 41, "wrong"), (575, 64, "wrong")])
def test_only_a_whole_quotient_by_an_inexact_inverse_may_fall_short(position, period, outcome):
    x, one_short = np.ones((1, 4), "float32"), 8
    got = x * np.float32(np.log(one_short + 1) * 0.1 + 1)
    assert outcome_of("query_temperature", x, np.array([position]), got=got, period=period, scale=0.1) == outcome


def test_a_step_that_overflows_is_not_judged_but_a_norms_squares_must_not():
    x, predicted = np.zeros((1, 1, 32), "float16"), np.float16([[[0] * 32], [[10000] * 32]])
    assert outcome_of("guided_step", x, predicted, got=x - np.inf) == "unjudged"
    large, w = np.full((2, 32), 300, "float16"), np.ones(32, "float16")
    assert outcome_of("add_rms_norm", large, large, w, got=[0 * large, 2 * large]) == "wrong"


def test_indices_must_be_whole_numbers():
    x = np.ones((4, 6), "float32")
    with pytest.raises(UsageError, match="target must hold whole numbers"):
        judge("capped_loss", x, x[:, 0], got=x[:, 0])


def test_the_slope_at_a_clamps_limit_is_open_and_no_other():
    (job,) = jobs_of(CATALOG.case("clamped_swiglu/normal/64x40/bfloat16/derivative:reverse/limit:2"))
    x, allowed, right = job.arrays[0], job.expectation.allowed["x"], job.expectation.outputs["x"]
    assert (x == 2).any() and (allowed >= abs(right))[x == 2].all()
    assert allowed[x > 2].max() < 1e-37


def test_the_earlier_calls_have_other_numbers_and_start_a_buffer():
    def earlier(case_id):
        return [case.id for case in earlier_cases(CATALOG.case(case_id))]

    assert earlier("clamped_swiglu/normal/2x4/float32/earlier:numbers") == [
        f"clamped_swiglu/normal/2x4/float32/limit:{limit}" for limit in (2.74, 4.38)
    ]
    assert earlier("power/normal/9/float32/b.value:3/earlier:numbers") == [
        f"power/normal/9/float32/b.value:{exponent}" for exponent in (12, 6)
    ]
    assert earlier("guidance_batch/normal/2x3x4/float32/earlier:size/sigma.offset:3") == [
        "guidance_batch/normal/5x3x4/float32"
    ]
    with pytest.raises(UsageError, match="no such call with other numbers"):
        earlier("exp/normal/9/float32/earlier:numbers")


STALE = """
import torch
seen = []
def second_sticks(x, limit):
    if len(seen) < 2:
        seen.append(limit)
    gate, up = x.chunk(2, -1)
    gate = gate.clamp(max=seen[-1])
    return gate * torch.sigmoid(1.702 * gate) * (up.clamp(-limit, limit) + 1)
"""


def test_a_number_that_sticks_from_the_second_call_is_found_and_reproduced(tmp_path):
    case = "clamped_swiglu/normal/7x40/float32/earlier:numbers"
    write_files(tmp_path, {"kernels.py": STALE})
    options = ("--target", "torch:cpu", "--use", "clamped_swiglu=kernels:second_sticks")
    assert run(tmp_path, *options, *ids(case), cwd=tmp_path).results[case]["outcome"] == "wrong"
    assert status_of(conformance("repro", case, *options, cwd=tmp_path).stdout, tmp_path) == 1


@pytest.mark.parametrize("half", ["bfloat16", "float16"])
def test_autocast_reaches_the_call_and_sets_the_bound(half):
    case, dtypes = CATALOG.case(f"linear/normal/9x64/float32/autocast:{half}"), []

    def noting(call, *operands):
        dtypes.extend(y.dtype for y in call(*operands))
        return call(*operands)

    assert attempt_at(case, noting, "torch").outcome == "pass" and dtypes == [getattr(torch, half)]
    assert attempt_at(case, lambda call, *operands: call(*operands)[0] * 1.1, "torch").outcome == "wrong"
    assert attempt_at(case).outcome == "unsupported"
    with pytest.raises(UsageError, match="needs the dtype float32 for `autocast`"):
        case.but(dtype="float64")


def test_a_tiled_block_has_all_its_gradients_taken_at_once():
    tracked = []

    def noting(call, *operands):
        tracked.append([x.requires_grad for x in operands])
        return call(*operands)

    case = CATALOG.case("modulated_norm/normal/1x4100x8/float32/derivative:reverse")
    assert attempt_at(case, noting, "torch").outcome == "pass"
    assert tracked == [[True, True]] * 3


def test_a_compiler_gets_each_block_at_a_real_size_and_a_map_does_not():
    cases = select_with_witnesses(CATALOG, "standard", ["group=blocks"], for_compilers=True)
    compiled, mapped = (
        cases_for(CATALOG.target(f"torch:gpu+{mode}"), cases, "standard") for mode in ("compile", "vmap")
    )
    assert {case.op for case in compiled if case.facts["elements"] >= 4096} == set(BLOCKS)
    assert not any(case.long_axis for case in mapped)
