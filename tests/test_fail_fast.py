"""The cases that are likely to fail go first, and `--fail-fast` stops at a failure."""

from conformance.registry.load import load_registry
from conformance.registry.witnesses import select_with_witnesses
from conformance.run.order import chunked, likely_to_fail
from tests.helpers import FAULTY, conformance, gap_text, run, write_files
from tests.oracle.bench import CATALOG

RAISING = "echo/raise/1/float32"
MANY = [f"echo/fine/{n}/float32" for n in range(101, 300)]


def listed(folder, *cases, **gap):
    """Options for these cases, with a gap that has the last one as its witness."""
    entry = gap_text(**{"framework": "scipy", "where": ["op=echo"], "witness": cases[-1], **gap})
    write_files(folder, {"cases.txt": "\n".join(cases), "gaps.toml": entry})
    gate = ["--suite", FAULTY, "--registry", folder / "gaps.toml"]
    return ["--target", "scipy:cpu", "--cases", folder / "cases.txt", *gate]


def test_smoke_and_the_witnesses_lead():
    registry, work = load_registry(CATALOG), {"target": select_with_witnesses(CATALOG, "standard", [])}
    first = likely_to_fail(work, registry)
    order = [case.id for chunk in chunked(work, 16, first) for case in chunk["target"]]
    assert sorted(order) == sorted(case.id for case in work["target"])
    assert set(order[: len(first)]) == first
    assert {name.partition("/")[0] for name in first} == set(CATALOG.ops)
    assert len(first) < len(order) / 20


def test_smoke_does_not_leave_its_large_cases_for_the_end():
    registry, work = load_registry(CATALOG), {"target": select_with_witnesses(CATALOG, "smoke", [])}
    first = likely_to_fail(work, registry)
    order = [case.id for chunk in chunked(work, 16, first) for case in chunk["target"]]
    large = set(order) - first
    assert large and set(order[: len(large)]) == large


def test_an_ops_derivatives_come_before_its_values():
    cases = select_with_witnesses(CATALOG, "standard", ["op=varlen_attention", "oversized=false"])
    order = [bool(case.wrapping.derivative) for chunk in chunked({"target": cases}, 16) for case in chunk["target"]]
    assert order == sorted(order, reverse=True) and order[0] != order[-1]


def test_a_failure_ends_the_run_with_status_1_and_resume_finishes_it(tmp_path):
    options = listed(tmp_path, *MANY, RAISING)
    done = run(tmp_path, *options, "--fail-fast")
    assert (done.returncode, list(done.results)) == (1, [RAISING])
    assert "The gate fails: 1 fail; --fail-fast left 199 cases unrun." in done.text
    assert conformance("gate", done.path).returncode == 3
    again = run(tmp_path, *options, "--fail-fast", "--resume")
    assert (again.returncode, len(again.results)) == (1, 1)
    whole = run(tmp_path, *options, "--resume")
    assert (whole.returncode, len(whole.results)) == (1, 200)


def test_a_known_failure_does_not_stop_it(tmp_path):
    done = run(tmp_path, *listed(tmp_path, *MANY, RAISING, message="no"), "--fail-fast")
    assert (done.returncode, len(done.results)) == (0, 200)


def test_a_passing_witness_stops_it_only_under_strict(tmp_path):
    options = [*listed(tmp_path, *MANY), "--fail-fast"]
    lenient, strict = run(tmp_path, *options), run(tmp_path, *options, "--strict")
    assert [(done.returncode, len(done.results)) for done in (lenient, strict)] == [(0, 199), (1, 1)]
