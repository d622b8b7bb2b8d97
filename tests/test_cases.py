"""Ids, grids, conditions, targets and selection."""

import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance import cycle, grid, pairs
from conformance.case.conditions import all_hold, parse_condition
from conformance.case.selection import select, shard
from conformance.case.target import parse_target
from conformance.errors import UsageError
from conformance.registry.load import load_registry
from conformance.registry.witnesses import select_with_witnesses
from conformance.results.schema import Environment
from conformance.run.plan import RunOptions, selected_cases, work_of
from tests.oracle.bench import CATALOG, cases_of, jobs_of

seeded = settings(derandomize=True, deadline=None, database=None)
EVERY = [case for op in CATALOG.ops for case in cases_of(op, "full")]


def test_an_id_names_only_what_is_not_default():
    case = CATALOG.ops["lstsq"].case("rank-deficient", "9x40x70", "float32", rhs=2, layout="transposed")
    assert case.id == "lstsq/rank-deficient/9x40x70/float32/layout:transposed"
    assert (case.facts["batch"], case.facts["system"], case.facts["family"]) == (9, "underdetermined", "singular")


def test_every_id_is_unique_safe_in_a_shell_and_parses_back():
    assert len({case.id for case in EVERY}) == len(EVERY)
    for case in EVERY:
        assert re.fullmatch(r"[a-z0-9_./:-]+", case.id)
        assert CATALOG.case(case.id).params == case.params


def test_tiers_nest():
    smoke, standard = ({case.id for case in select(CATALOG, tier, [])} for tier in ("smoke", "standard"))
    assert smoke < standard < {case.id for case in EVERY}
    assert {case_id.split("/")[0] for case_id in smoke} == set(CATALOG.ops)


@pytest.mark.parametrize(
    "op",
    [
        *("matmul", "softmax", "sum", "cumsum", "cdist", "roll", "pad", "grid_sample"),
        *("avg_pool", "max_pool", "adaptive_avg_pool", "adaptive_max_pool", "upsample_linear", "upsample_nearest"),
    ],
)
def test_standard_has_both_half_precisions_forward_and_backward(op):
    found = {(case.dtype, case["derivative"]) for case in cases_of(op) if not case.facts["oversized"]}
    assert found >= set(itertools.product(["float16", "bfloat16"], ["none", "reverse"]))


@seeded
@given(
    st.text(max_size=60) | st.builds(lambda case, end: case.id + end, st.sampled_from(EVERY[::50]), st.text(max_size=9))
)
def test_any_text_is_a_case_or_a_usage_error(text):
    try:
        case = CATALOG.case(text)
    except UsageError as error:
        assert "case id" in str(error)
    else:
        assert CATALOG.case(case.id).id == case.id


@seeded
@given(st.lists(st.integers(1, 5), min_size=1, max_size=5))
def test_pairs_cover_every_pair(sizes):
    axes = {f"p{at}": list(range(size)) for at, size in enumerate(sizes)}
    rows = list(pairs("smoke", "why", **axes))
    for a, b in itertools.combinations(axes, 2):
        assert {(row[a], row[b]) for row in rows} == set(itertools.product(axes[a], axes[b]))


def test_a_cycle_adds_no_cases_and_a_repeated_value_is_refused():
    assert [row["c"] for row in grid("smoke", "why", a=[0, 1], b=[0, 1], c=cycle(["x", "y"]))] == list("xyyx")
    with pytest.raises(UsageError, match="each value of a once"):
        list(grid("smoke", "why", a=[1, 2, 1]))


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("op=lstsq", True),
        (" DTYPE = Float32, complex64 ", True),
        ("dtype!=float32", False),
        ("batch>9", False),
        ("batch>=9", True),
        ("elements<2^15", True),
        ("vector=false", True),
        ("shape=9x40x70", True),
        ("power!=1", False),
    ],
)
def test_conditions(text, holds):
    case = CATALOG.case("lstsq/rank-deficient/9x40x70/float32")
    assert all_hold([parse_condition(text, CATALOG.vocabulary)], case.id, "lstsq", case.facts) is holds


@seeded
@given(
    st.sampled_from(sorted(CATALOG.vocabulary)),
    st.sampled_from(["=", "!=", "<", ">=", ""]),
    st.text(max_size=8) | st.integers().map(str),
)
def test_a_condition_is_refused_or_survives_printing(key, relation, value):
    try:
        condition = parse_condition(key + relation + value, CATALOG.vocabulary)
    except UsageError as error:
        assert "in the condition" in str(error)
    else:
        assert parse_condition(str(condition), CATALOG.vocabulary) == condition


@pytest.mark.parametrize(
    ("text", "name", "platform"),
    [
        ("PyTorch:CUDA:1+MAGMA", "torch:gpu:1+magma", "cuda"),
        ("tf:cpu+xla+nofast", "tensorflow:cpu+nofast+xla", None),
        ("cupy:rocm", "cupy:gpu", "rocm"),
    ],
)
def test_target_spellings(text, name, platform):
    target = parse_target(text, CATALOG.variants)
    assert (target.name, target.platform) == (name, platform)


def test_a_run_plans_every_witness_and_a_skipped_one_only_in_full():
    gaps = [gap for gap in load_registry(CATALOG).gaps if gap.witness]
    smoke, of_grids = ({case.id for case in one(CATALOG, "smoke", [])} for one in (select_with_witnesses, select))
    assert {gap.witness for gap in gaps} <= {case.id for case in EVERY}
    assert set() < smoke - of_grids <= {gap.witness for gap in gaps}
    assert (smoke - of_grids).isdisjoint(gap.witness for gap in gaps if gap.action == "skip")


@pytest.mark.parametrize(
    ("text", "tier", "has_foreign"),
    [("jax:cpu", "smoke", False), ("jax:cpu", "standard", True), ("tf:cpu", "smoke", True)],
)
def test_in_smoke_a_target_that_compiles_takes_only_its_own_witnesses(text, tier, has_foreign):
    target, options = CATALOG.target(text), RunOptions([text], tier, ["group=reductions"])
    registry, selected = load_registry(CATALOG), selected_cases(options, CATALOG)
    rules = registry.rules(Environment(framework=target.framework, platform="cpu", device="", versions={}))
    planned = {case.id for case in work_of(options, CATALOG, target, selected, rules)}
    own = {gap.witness for gap in registry.gaps if gap.framework == target.framework}
    of_grids = {case.id for case in select(CATALOG, tier, options.where)}
    offered = {case.id for case in selected}
    assert of_grids < of_grids | (own & offered) <= planned
    assert bool(planned - of_grids - own) == has_foreign


def test_no_witness_brings_gigabytes_into_smoke():
    tiled = [case for case in select_with_witnesses(CATALOG, "smoke", []) if case.long_axis]
    assert tiled and [case.id for case in tiled if jobs_of(case)[0].request.memory > 1 << 30] == []


def test_a_driver_variant_selects_only_its_ops():
    target = parse_target("torch:cpu+gelsd", CATALOG.variants)
    assert [name for name, op in CATALOG.ops.items() if target.runs(op)] == ["lstsq"]


def test_shards_partition_the_selection():
    cases = select(CATALOG, "standard", ["op=svd,lu"])
    parts = [shard(cases, index, 5) for index in range(1, 6)]
    assert all(parts)
    assert sorted(case.id for part in parts for case in part) == sorted(case.id for case in cases)


def test_an_id_is_found_whatever_the_tier():
    (case,) = select(CATALOG, "smoke", ["id=SVD/even/2049x2049/float32/mode:reduced"])
    assert case.id == "svd/even/2049x2049/float32"
