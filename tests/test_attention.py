"""Attention in windows, over packed sequences and to a paged cache: for users' kernels, and past 32-bit offsets."""

from functools import partial

import numpy as np
import pytest

from conformance.case.subsets import cases_for
from conformance.errors import UsageError
from conformance.testing import assert_correct, judge
from tests.helpers import ROOT, conformance, run
from tests.oracle.bench import CATALOG, attempt_at, jobs_of

torch = pytest.importorskip("torch")
from tests import attention_kernels as kernels  # noqa: E402

PACKED = "varlen_attention/normal/70x4x16/bfloat16"


def outcome_of_varlen(case, mistake=""):
    options = {name: case.options[name] for name in ("factor", "causal", "window", "softcap", "sharing")}
    return attempt_at(case, lambda call, *xs: kernels.varlen(*xs, **options, mistake=mistake), "torch").outcome


@pytest.mark.parametrize(
    ("mistake", "parameters"),
    [
        ("heads take turns", "sharing:2"),
        ("aligned at the start", "causal:true/keys:75"),
        ("the window is one too wide", "causal:true/window:17"),
        ("the window is one too wide", "derivative:reverse/keys:90/lengths:some-empty/unread:nan/unused:3/window:9"),
        ("the cap has no slope", "derivative:reverse/softcap:5"),
        ("the cap has no slope", "derivative:reverse/softcap:2/sharing:4/causal:true/keys:20"),
    ],
)
def test_a_sound_packed_kernel_passes_and_a_subtly_wrong_one_fails(mistake, parameters):
    case = CATALOG.case(f"{PACKED}/{parameters}")
    assert (outcome_of_varlen(case), outcome_of_varlen(case, mistake)) == ("pass", "wrong")


def test_use_gives_a_decoding_kernel_its_cases_and_catches_a_product_with_unused_slots(tmp_path):
    def outcomes(function):
        use = f"paged_attention=tests.attention_kernels:{function}"
        where = ["unread!=clean", "dtype=bfloat16", "page_size=16"]
        done = run(tmp_path, "--use", use, *(f"--where={one}" for one in where), "--target", "torch:cpu", cwd=ROOT)
        return {
            (one["params"]["unread"], one["params"]["sequences"] > 0, one["outcome"]) for one in done.results.values()
        }

    declined = {("nan", True, "unsupported"), ("large", True, "unsupported")}
    assert outcomes("paged") == {("nan", False, "pass"), ("large", False, "pass"), *declined}
    assert outcomes("careless_paged") == {("nan", False, "wrong"), ("large", False, "pass"), *declined}


def cache():
    """Three sequences, of which one is empty. Spare entries of the table are −1, and unused slots NaN."""
    torch.manual_seed(0)
    q, k, v = (torch.randn(shape).bfloat16() for shape in ((3, 4, 16), (5, 8, 2, 16), (5, 8, 2, 16)))
    k[0] = v[0] = k[1, 3:] = v[1, 3:] = torch.nan
    return q, k, v, torch.tensor([[4, 1], [-1, -1], [4, 2]]).int(), torch.tensor([11, 0, 16]).int()


def test_assert_correct_judges_a_cache_that_has_no_case():
    operands = cache()
    assert_correct("paged_attention", *operands, got=kernels.paged(*operands, factor=0.25, sharing=2))
    assert not judge("paged_attention", *operands, got=kernels.careless_paged(*operands, factor=0.25, sharing=2))
    assert not judge("paged_attention", *operands, got=kernels.paged(*operands, factor=0.26, sharing=2))


def test_torchs_varlen_attn_is_judged_with_its_own_arguments():
    q, k, v, table, lengths = cache()
    check, starts = partial(judge, "torch.nn.attention.varlen.varlen_attn"), torch.arange(4).int()
    y = kernels.paged(q, k, v, table, lengths, factor=0.25, sharing=2)
    assert check(q, k, v, starts, None, 1, 16, seqused_k=lengths, block_table=table, enable_gqa=True, got=y)
    assert not check(q, k, v, starts, None, 1, 16, seqused_k=lengths, block_table=table, window_size=(9, 0), got=y)

    packed = q, k[2], v[2], torch.tensor([0, 1, 3]).int(), torch.tensor([0, 3, 8]).int()
    y = kernels.varlen(*packed, factor=0.5, causal=True, window=3, softcap=0, sharing=2)
    assert check(*packed, 2, 5, scale=0.5, window_size=(2, 0), got=y)
    assert not any(check(*packed, 2, 5, scale=0.5, window_size=sides, got=y) for sides in [(3, 0), (2, 1), (-1, 0)])


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"table": torch.tensor([[4, 5], [0, 0], [4, 2]])}, "a page outside the 5"),
        ({"k_lengths": torch.tensor([17, 0, 1])}, "its pages hold 16"),
        ({"q_starts": torch.tensor([0, 2, 1, 3])}, "whole numbers that do not fall"),
        ({"q_starts": torch.tensor([0, 3])}, "1 sequences of queries, and 3 of keys"),
    ],
)
def test_a_table_or_starts_that_do_not_fit_are_refused(changed, words):
    operands = dict(zip(("q", "k", "v", "table", "k_lengths"), cache(), strict=True))
    with pytest.raises(UsageError, match=words):
        judge("paged_attention", **{**operands, **changed}, got=operands["q"])


def test_a_huge_cache_is_sent_small_and_its_far_pages_are_used():
    case = CATALOG.case("paged_attention/normal/3x1x16/float32/keys:8/page_size:4/pages:70000")
    for job in jobs_of(case):
        _, k, _, table, _ = job.arrays
        assert len(k) < 100 and 2**16 < table.max() < 70000
    assert attempt_at(case).outcome == "pass"
    assert attempt_at(case, lambda call, q, k, v, table, n: call(q, k, v, table % 2**16, n)).outcome == "wrong"


def test_no_sequence_has_a_page_of_a_huge_cache_twice():
    for job in jobs_of(CATALOG.case("paged_attention/normal/3x2x16/float16/pages:70000")):
        table = job.arrays[3]
        assert [len(set(row)) for row in table] == [8, 8, 8]


def test_the_starts_of_tiled_sequences_reach_the_last_token():
    case = CATALOG.case("varlen_attention/normal/8000x1x8/float32/lengths:packed")
    starts = jobs_of(case)[0].arrays[3]
    assert np.array_equal(starts[::2], range(0, 8001, 16)) and (np.diff(starts) > 0).all()
    assert attempt_at(case).outcome == "pass"
    assert attempt_at(case, lambda call, q, k, v, a, b: call(q, k, v, a, b % 4096)).outcome == "wrong"


def test_flex_takes_a_few_cases_that_have_each_option_both_ways():
    cases = list(CATALOG.cases(CATALOG.ops["attention"], "standard"))
    kept = cases_for(CATALOG.target("torch:gpu+flex"), cases, "standard")
    assert len(kept) < len(cases) / 4
    for derivative in ("none", "reverse"):
        changed = {name for case in kept if case["derivative"] == derivative for name in case.changed}
        assert changed >= {"causal", "window", "softcap", "sharing", "masked", "keys", "layout"}


def test_the_reproducer_of_a_call_that_is_one_with_block_is_python(tmp_path):
    done = conformance(
        "repro", "paged_attention/normal/5x8x64/bfloat16/unread:nan", "--target", "jax:cpu", "--offline", cwd=tmp_path
    )
    assert "pallas.paged_attention(" in done.stdout and compile(done.stdout, "bug.py", "exec")
