"""What runs prove of a gap on a release, and the table that ships with the suite."""

import json

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from conformance.case.catalog import Catalog
from conformance.cli.commands import app
from conformance.errors import CannotJudge, UsageError
from conformance.registry import releases
from conformance.registry.load import load_registry
from conformance.registry.outlook import sections_between, sections_for
from conformance.registry.releases import NOT_CHECKED, TABLE, ended_in, presence, seen_on_newest, sightings_of
from conformance.registry.stacks import parse_stack
from conformance.registry.tables import read_tables
from conformance.results.reader import read_run
from tests.helpers import error, gap_text, stored_run, wrong
from tools.releases import record
from tools.releases.table import WITNESS_RUNS, contradictions, derive, encoded, stored_runs

CATALOG = Catalog()
BUILT_IN = load_registry(CATALOG)
WITNESS, OTHER = "solve/even/3x3/float32", "solve/even/4x4/float32"
SLOGDET = "jax-slogdet-2x2-overflow"
H200 = {"platform": "cuda", "device": "NVIDIA H200", "architecture": "sm_90"}


def stack(words):
    return parse_stack(words.split())[0]


def gaps(line):
    done = CliRunner().invoke(app, ["gaps", *line.split()], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout) if "--json" in line else done.stdout


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """Ships a table made from runs, each a version of torch, its cases, and the rest of its stack. Gives the gap."""

    def ship(*runs, beside="", **fields):
        (tmp_path / "g.toml").write_text(gap_text(witness=WITNESS, **fields) + beside)
        entries = load_registry(CATALOG, [tmp_path / "g.toml"], builtin=False).gaps
        files = [
            stored_run(tmp_path / f"{at}.jsonl", cases, **{"platform": "cpu", "versions": {"torch": torch}, **more})
            for at, (torch, cases, more) in enumerate((*run, {})[:3] for run in runs)
        ]
        table = derive(entries, map(read_run, files))
        monkeypatch.setattr(releases, "TABLE", tmp_path / "releases.json")
        monkeypatch.setattr(releases, "shipped_table", lambda: table)
        return entries[0]

    return ship


def test_the_shipped_table_is_what_the_stored_runs_show():
    table = derive(BUILT_IN.gaps, map(read_run, stored_runs()))
    is_current = encoded(table) == TABLE.read_bytes()
    assert is_current, "run `python -m tools.releases --table-only`"
    assert list(contradictions(BUILT_IN.gaps, table)) == []


def test_the_witness_runs_are_small_and_of_the_release_that_they_are_named_for():
    files = list(WITNESS_RUNS.glob("*/*.jsonl.gz"))
    assert 0 < sum(file.stat().st_size for file in files) < 1e6
    for file in files:
        run = read_run(file)
        (found,) = run.header.targets.values()
        name = "+".join([str(releases.release_of(found)), *found.variants])
        assert (file.parent.name, run.incomplete) == (found.framework, "")
        assert file.name in (f"{name}.jsonl.gz", f"{name}-scopes.jsonl.gz")


@pytest.mark.parametrize(
    ("cases", "fields", "answer"),
    [
        ([error(WITNESS)], {}, "seen"),
        ([WITNESS], {}, "not there"),
        ([error(WITNESS, "no such function")], {}, NOT_CHECKED),
        ([wrong(WITNESS)], {}, NOT_CHECKED),
        ([wrong(WITNESS)], {"outcome": "wrong", "message": None, "check": "residual", "within": 10}, NOT_CHECKED),
        *(([{"id": WITNESS, "outcome": word}], {}, NOT_CHECKED) for word in ("unsupported", "skipped", "unjudged")),
        ([WITNESS], {"intermittent": True}, NOT_CHECKED),
        ([error(WITNESS)], {"intermittent": True}, "seen"),
        ([WITNESS], {"action": "skip", "reason": "slow"}, NOT_CHECKED),
        ([WITNESS], {"evidence": "reported"}, NOT_CHECKED),
        ([WITNESS], {"variant": "magma"}, NOT_CHECKED),
        ([OTHER], {}, NOT_CHECKED),
        ([error(OTHER)], {}, "seen"),
        ([WITNESS, error(OTHER)], {}, "seen"),
        ([error(OTHER)], {"beside": gap_text(id="old", fixed_in={"torch": "1.0"})}, "seen"),
        ([error(OTHER)], {"beside": gap_text(id="twin")}, NOT_CHECKED),
    ],
)
def test_what_a_run_proves(recorded, cases, fields, answer):
    assert presence(recorded(("2.9.1", cases), **fields), stack("torch=2.9.1 cpu")) == answer


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("torch=2.9.0 cpu", "seen"),
        ("torch=2.9+cpu python=3.9 numpy=1.26", "seen"),
        ("torch=2.9.1 cpu", NOT_CHECKED),
        ("torch=2.10 cpu", NOT_CHECKED),
        ("torch=2.11.0a0+git123 cpu", NOT_CHECKED),
        ("torch cpu", NOT_CHECKED),
        ("torch=2.9 cuda", NOT_CHECKED),
        ("torch=2.9 cpu variant=gelsd", NOT_CHECKED),
        ("torch=2.11 cpu", "seen"),
        ("torch=2.11 cuda", "not there"),
        ("torch=2.11.0+cu130 gpu=H100", "not there"),
        ("torch=2.11 gpu=A100", NOT_CHECKED),
        ("torch=2.11.0+cu126", NOT_CHECKED),
        ("torch=2.11 cuda magma=false", NOT_CHECKED),
        ("torch=2.11 rocm", NOT_CHECKED),
    ],
)
def test_a_run_speaks_only_for_its_own_stack(recorded, words, answer):
    on_gpu = {**H200, "versions": {"torch": "2.11.0+cu130", "cuda": "13.0"}, "capabilities": {"magma": True}}
    gap = recorded(("2.9.0+cpu", [error(WITNESS)]), ("2.11.0", [error(WITNESS)]), ("", [WITNESS], on_gpu))
    assert presence(gap, stack(words)) == answer


SCOPE = [f"solve/even/{n}x{n}/float32" for n in range(3, 43)]


def failing(count, of):
    return [*map(error, SCOPE[:count]), *SCOPE[count:of]]


@pytest.mark.parametrize(
    ("before", "after", "answer"),
    [
        (("2.1.0", failing(5, 5)), SCOPE[:5], "not there"),
        (("2.1.0", failing(4, 4)), SCOPE[:4], NOT_CHECKED),
        (("2.1.0", failing(7, 40)), SCOPE, "not there"),
        (("2.1.0", failing(6, 40)), SCOPE, NOT_CHECKED),
        (("2.1.0", failing(7, 40)), SCOPE[:7], NOT_CHECKED),
        (("2.1.0", failing(1, 1)), SCOPE, NOT_CHECKED),
        (("2.1.0", failing(20, 40)), SCOPE[1:], NOT_CHECKED),
        (("2.1.0", failing(20, 40)), [*SCOPE[:-1], error(SCOPE[-1])], "seen"),
        (("2.3.0", failing(20, 40)), SCOPE, NOT_CHECKED),
        (("2.1.0", failing(20, 40), H200), SCOPE, NOT_CHECKED),
    ],
)
def test_passes_end_an_intermittent_gap_if_luck_does_not_account_for_them(recorded, before, after, answer):
    gap = recorded(before, ("2.2.0", after), intermittent=True)
    assert presence(gap, stack("torch=2.2 cpu")) == answer


@pytest.mark.parametrize(
    ("on_cpu", "on_gpu", "end", "newest"),
    [
        ("FFF", "", None, ["cpu"]),
        ("FPP", "", "2.2.0", []),
        ("FPF", "", None, ["cpu"]),
        ("FFP", "F", "2.3.0", ["cuda"]),
        ("FPP", "FFF", None, ["cuda"]),
        ("PPP", "F", None, ["cuda"]),
    ],
)
def test_a_gap_ends_where_it_was_seen_and_after_every_release_that_has_it(recorded, on_cpu, on_gpu, end, newest):
    """A letter for each release from 2.1: its witness Fails or Passes."""
    runs = [
        (f"2.{minor}.0", [error(WITNESS) if letter == "F" else WITNESS], more)
        for letters, more in [(on_cpu, {}), (on_gpu, H200)]
        for minor, letter in enumerate(letters, 1)
    ]
    gap = recorded(*runs)
    ended = ended_in(gap)
    assert (ended and ended.version, seen_on_newest(gap)) == (end, newest)


def test_sightings_are_in_order_and_a_failure_outweighs_a_pass(recorded):
    failed, passed = [error(WITNESS)], [WITNESS]
    runs = [("2.10.0", passed), ("2.10.0", failed), ("2.10.0", passed), ("2.9.0", passed, H200), ("2.9.0", passed)]
    gap = recorded(*runs, ("2.8.0", failed, {"variants": ["gelsd"]}))
    assert [(one.version, one.platform, one.card, one.state) for one in sightings_of(gap)] == [
        ("2.9.0", "cpu", "", "not there"),
        ("2.10.0", "cpu", "", "seen"),
        ("2.9.0", "cuda", "NVIDIA H200", "not there"),
    ]
    assert sightings_of(replace(gap, witness=OTHER)) == sightings_of(replace(gap, source="mine.toml")) == []


@pytest.mark.parametrize(
    ("before", "after", "section"),
    [
        (1, 2, "brings"),
        (2, 1, "ends"),
        (2, 3, "stays"),
        (3, 4, "stays"),
        (1, 3, "may_bring"),
        (3, 1, "may_end"),
        (3, 9, "ends"),
        (9, 3, "brings"),
        (1, 9, "not_there"),
        (8, 9, None),
    ],
)
def test_an_upgrade_claims_only_what_is_known_of_both_sides(recorded, before, after, section):
    gap = recorded(("2.1.0", [WITNESS]), ("2.2.0", [error(WITNESS)]), fixed_in={"torch": "2.8"})
    found = sections_between([gap], stack(f"torch=2.{before} cpu"), stack(f"torch=2.{after} cpu"))
    assert [key for key, listed in found.items() if listed] == [section] * bool(section)


def test_a_gap_that_is_not_there_is_not_listed_as_open(recorded):
    gap = recorded(("2.1.0", [WITNESS]))
    assert sections_for([gap], stack("torch=2.1 cpu")) == {"fixed_later": [], "no_fix": [], "not_there": [gap]}


@pytest.mark.parametrize("claim", [{"fixed_in": {"torch": "2.2"}}, {"versions": {"torch": "<2.2"}}])
def test_a_sighting_that_the_entry_rules_out_is_reported(recorded, claim):
    gap = recorded(("2.1.0", [error(WITNESS)]), ("2.2.0", [error(WITNESS)]), **claim)
    assert list(contradictions([gap], releases.shipped_table())) == [
        "g was seen on torch 2.2.0 on cpu, which its entry rules out"
    ]


def test_the_upgrade_of_jax_brings_the_overflow_of_slogdet(tmp_path):
    line = "for jax=0.4.38 cpu --upgrade jax=0.10.2"
    brings = gaps(line).split("== The upgrade brings")[1].split("== ")[0]
    assert (SLOGDET in brings, "before: not there; after: seen" in brings) == (True, True)
    (tmp_path / "calls.txt").write_text("slogdet/normal/2x2/float32\n")
    (met,) = gaps(f"{line} --op slogdet --cases {tmp_path / 'calls.txt'} --json")["depends_on_data"]
    assert (met["id"], met["section"]) == (SLOGDET, "brings")
    assert (met["presence"], met["presence_upgraded"]) == ("not there", "seen")


def test_a_release_that_was_not_run_borrows_nothing():
    run, other = (gaps(f"for torch={version} cuda --json") for version in ("2.11", "2.9"))
    assert (run["was_run"], other["was_run"]) == ({"stack": True}, {"stack": False})
    assert "seen" in {gap["presence"] for gap in run["no_fix"]}
    assert {gap["presence"] for gap in other["no_fix"]} == {NOT_CHECKED}
    assert "No witness was run on this stack" in gaps("for torch=2.9 cuda")


def test_show_lists_the_releases_and_stays_an_entry(tmp_path):
    (tmp_path / "g.toml").write_text(text := gaps(f"show {SLOGDET}"))
    assert [table["id"] for table in read_tables(tmp_path / "g.toml")] == [SLOGDET]
    assert ("0.4.38" in text.split("# cpu: not there on ")[1].split(";")[0], NOT_CHECKED in text) == (True, True)
    seen = {"framework": "jax", "version": "0.11.2", "platform": "cuda", "card": "NVIDIA H200", "state": "seen"}
    assert seen in gaps(f"show {SLOGDET} --json")["releases"]


def test_a_gap_observed_in_a_run_that_was_not_kept(tmp_path):
    (tmp_path / "g.toml").write_text(gap_text(evidence={"cuda": "observed", "rocm": "reported"}))
    own = f"--no-builtin-registry --registry {tmp_path / 'g.toml'}"
    assert f"{NOT_CHECKED}\n    cuda: observed, release not on record" in gaps(f"for torch=2.11 cuda {own}")
    assert "not on record" not in gaps(f"for torch=2.11 rocm {own}")
    assert gaps(f"show g --json {own}")["release_not_on_record"] == ["cuda"]


def test_the_witnesses_to_run(tmp_path):
    entries = {
        1: {"fixed_in": {"torch": "1.0"}, "versions": {"torch": "<1"}},
        2: {"variant": "gelsd"},
        3: {"platform": "cuda"},
        4: {"action": "skip", "reason": "hangs"},
        5: {"framework": "jax"},
    }
    text = "".join(gap_text(id=str(n), witness=f"solve/even/{n}x{n}/float32", **more) for n, more in entries.items())
    (tmp_path / "g.toml").write_text(text)
    found = record.witnesses(load_registry(CATALOG, [tmp_path / "g.toml"], builtin=False).gaps, "torch")
    assert found == {"": ["solve/even/1x1/float32"], "+gelsd": ["solve/even/2x2/float32"]}


@pytest.mark.parametrize("framework", ["jax", "tensorflow", "torch"])
def test_each_variant_that_is_run_on_a_release_can_run_on_the_cpu(framework):
    targets = [f"{framework}:cpu{variant}" for variant in record.witnesses(load_registry(CATALOG).gaps, framework)]
    assert len(targets) > 1 and [CATALOG.target(name).name for name in targets] == targets


@pytest.mark.parametrize(("result", "is_wanted"), [(WITNESS, True), (error(WITNESS), False)])
def test_a_witness_that_passes_calls_for_more_of_its_scope(tmp_path, result, is_wanted):
    (tmp_path / "g.toml").write_text(gap_text(witness=WITNESS, where=["op=solve", "n<9"]))
    registry = load_registry(CATALOG, [tmp_path / "g.toml"], builtin=False)
    more = record.in_scope_of_passes(read_run(stored_run(tmp_path / "r.jsonl", [result])), registry)
    assert (15 <= len(more) <= 30) if is_wanted else not more
    assert all(case.op.name == "solve" and case.facts["n"] < 9 for case in map(CATALOG.case, more))


def test_an_intermittent_gap_calls_for_more_still(tmp_path):
    (tmp_path / "g.toml").write_text(gap_text(witness=WITNESS, intermittent=True))
    registry = load_registry(CATALOG, [tmp_path / "g.toml"], builtin=False)
    assert 50 <= len(record.in_scope_of_passes(read_run(stored_run(tmp_path / "r.jsonl", [WITNESS])), registry)) <= 100


@pytest.mark.parametrize("text", ["jax", "jax==0.4", "cupy==14.2.0", "jax==../0.4.38", "torch>=2.9.1"])
def test_a_release_is_named_in_full(text):
    with pytest.raises(UsageError, match="write it in full"):
        record.Release.parse(text)


def test_a_run_that_fails_leaves_the_stored_one(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "WITNESS_RUNS", tmp_path)
    (tmp_path / "jax").mkdir()
    (stored := tmp_path / "jax" / "0.0.0.jsonl.gz").write_text("kept")
    with pytest.raises(CannotJudge, match="did not finish"):
        record.record(record.Release("jax", "0.0.0"), BUILT_IN)
    assert stored.read_text() == "kept"
