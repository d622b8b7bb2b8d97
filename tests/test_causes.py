"""Gaps grouped by cause, and the headline and findings that follow."""

import json
import re

import pytest

from conformance.case.catalog import Catalog
from conformance.errors import UsageError
from conformance.registry import releases
from conformance.registry.causes import causes_of
from conformance.registry.gap import RANKS
from conformance.registry.load import load_registry
from conformance.registry.rules import Registry
from conformance.registry.tables import read_tables
from conformance.results.schema import Environment
from tests.helpers import ROOT, conformance, gap_text
from tools.tables import findings, markdown
from tools.tables.releases import newest

BUILTIN = load_registry(Catalog())
CAUSES = causes_of(BUILTIN)
CAUSE_OF = {gap.id: cause for cause in CAUSES for gap in cause.gaps}
SOLVE = "solve/even/3x3/float32"
WRONG = {"outcome": "wrong", "check": "residual", "message": None, "witness": SOLVE}
THREAD = "https://github.com/pytorch/pytorch/issues/7"


def cause_text(**fields):
    return gap_text(
        **dict.fromkeys(["id", "title", "kind", "framework", "where", "outcome", "message"]) | fields
    ).replace("[[gap]]", "[[cause]]")


def suite_with(folder, gaps, causes):
    for name, text in {"gaps": "".join(gaps), "causes": causes}.items():
        (folder / "cases" / name).mkdir(parents=True)
        (folder / "cases" / name / "mine.toml").write_text(text, "utf-8", newline="")
    return load_registry(Catalog([folder]), builtin=False)


def test_every_built_in_bug_has_a_rank_and_a_written_cause_joins_several_gaps():
    assert [gap.id for gap in BUILTIN.gaps if gap.kind == "bug" and not gap.rank] == []
    tables = [table for file in (ROOT / "cases" / "causes").glob("*.toml") for table in read_tables(file, "cause")]
    assert [table["id"] for table in tables if len(table["gaps"]) < 2 or "rank" in table] == []
    assert sorted(gap.id for cause in CAUSES for gap in cause.gaps) == sorted(gap.id for gap in BUILTIN.gaps)


def test_a_cause_takes_the_worst_rank_of_its_gaps_unless_it_has_its_own(tmp_path):
    ranks = {"a": "rounding", "b": "Special", "c": "silent", "d": "silent", "e": "extreme"}
    gaps = [gap_text(id=name, rank=rank, library="MKL") for name, rank in ranks.items()]
    text = cause_text(id="ab", title="t", gaps=["a", "b"])
    text += cause_text(id="cd", title="t", rank="limit", library="oneDNN", gaps=["c", "d"])
    assert [(c.id, c.rank, c.library) for c in causes_of(suite_with(tmp_path, gaps, text))] == [
        ("ab", "special", "MKL"),
        ("cd", "limit", "oneDNN"),
        ("e", "extreme", "MKL"),
    ]


def test_causes_are_ranked_and_what_was_observed_leads_each_rank():
    order = [(list(RANKS).index(cause.rank), cause.evidence != "observed") for cause in CAUSES]
    assert order == sorted(order)
    assert {cause.rank for cause in CAUSES} == set(RANKS)


@pytest.mark.parametrize("cause", [cause for cause in CAUSES if cause.rank == "silent"], ids=lambda cause: cause.id)
def test_a_cause_in_the_headline_is_an_undocumented_wrong_answer_on_ordinary_input(cause):
    def is_ordinary(gap):
        case = BUILTIN.catalog.case(gap.witness)
        # rtol is misread at any scale, and only the suite's cases for it are tiny.
        is_moderate = case.facts["kind"] not in ("tiny", "huge", "subnormal") or "rtol" in gap.id
        return is_moderate and case.facts["kind"] not in ("nan", "inf", "special") and case.facts["elements"] < 2**31

    assert {gap.kind for gap in cause.gaps} == {"bug"}
    assert any(
        "wrong" in gap.outcome and gap.evidence_on() == cause.evidence and is_ordinary(gap) for gap in cause.gaps
    )


def test_what_the_docs_allow_and_what_scipy_shares_is_no_bug():
    for gap in BUILTIN.gaps:
        assert gap.kind != "documented" or CAUSE_OF[gap.id].rank in ("documented", "extreme", "rounding"), gap.id
    norms = CAUSE_OF["torch-norm-unscaled"]
    assert norms.rank == "extreme" and len({gap.framework for gap in norms.gaps}) == 5
    assert "bug" not in {gap.kind for gap in norms.gaps}


def test_a_registry_with_some_of_the_gaps_has_only_their_causes():
    some = [gap for gap in BUILTIN.gaps if gap.id == "jax-cuda-eigh-unsorted"]
    (cause,) = causes_of(Registry(some, BUILTIN.catalog))
    assert (cause.id, cause.library, list(cause.gaps)) == ("eigh-unsorted", "cuSOLVER", some)


def test_a_gap_that_no_cause_names_is_ranked_by_its_kind_and_outcome(tmp_path):
    entries = {
        "documented": {"kind": "documented", **WRONG},
        "limit": {"kind": "limit"},
        "error": {},
        "crash": {"outcome": "timeout"},
        "silent": WRONG,
    }
    (tmp_path / "g.toml").write_text("".join(gap_text(id=rank, **fields) for rank, fields in entries.items()))
    causes = causes_of(load_registry(BUILTIN.catalog, [tmp_path / "g.toml"], builtin=False))
    assert [(cause.id, cause.rank) for cause in causes] == [(rank, rank) for rank in reversed(entries)]


def test_a_users_gap_may_have_the_id_of_a_built_in_gap_or_cause(tmp_path):
    (tmp_path / "a.toml").write_text(gap_text(id="jax-cuda-eigh-unsorted"))
    (tmp_path / "b.toml").write_text(gap_text(id="eigh-unsorted"))
    (alone,) = causes_of(load_registry(BUILTIN.catalog, [tmp_path / "a.toml"], builtin=False))
    assert (alone.title, alone.rank) == ("t", "error")
    causes = causes_of(load_registry(BUILTIN.catalog, [tmp_path / "b.toml"]))
    assert {cause.id for cause in causes} == {"gap-eigh-unsorted", *(cause.id for cause in CAUSES)}


def test_a_suite_brings_causes_as_people_save_them(tmp_path):
    text = cause_text(id="both", Title="one", RANK=" Special", gaps=["a", "b"], upstream="https://example.org")
    text += cause_text(rank="rounding", gaps="c")
    gaps = [gap_text(id="a", upstream=THREAD), gap_text(id="b", upstream=THREAD), gap_text(id="c"), gap_text(id="d")]
    causes = causes_of(suite_with(tmp_path, gaps, "\ufeff" + text.replace("\n", "\r\n")))
    assert [(c.id, c.title, c.rank, len(c.gaps)) for c in causes] == [
        ("both", "one", "special", 2),
        ("d", "t", "error", 1),
        ("c", "t", "rounding", 1),
    ]
    assert causes[0].upstream == ("https://example.org", THREAD)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (cause_text(id="x", rank="silnet", gaps="one"), "cause 'x': unknown rank 'silnet'. Did you mean 'silent'"),
        (cause_text(rank="silent", gaps="onne"), "cause number 1: unknown gap 'onne'. Did you mean 'one'"),
        (cause_text(rank="silent", gaps="jax-norm-unscaled"), "names gaps of its own suite"),
        (cause_text(rank="silent", gaps="one", libary="x"), "unknown field 'libary'. Did you mean 'library'"),
        (cause_text(rank="silent", Rank="error", gaps="one"), "given twice"),
        (cause_text(rank="silent", gaps=[]), "at least one gap"),
        (cause_text(rank="silent", gaps=[1]), r"Expected `str`, got `int` - at `gaps\[0\]`"),
        (cause_text(rank="silent", gaps=["one", "two"]), "needs an `id` and a `title`"),
        (cause_text(rank="silent", gaps="one") * 2, "number 2: gap 'one' is named twice, first in .*number 1"),
        ("".join(cause_text(id="x", rank="error", gaps=name) for name in ("one", "two")), "has this id too"),
        (gap_text(), r"begins with \[\[cause\]\]"),
        ("[cause]\nrank = 'silent'", "in double brackets"),
        ("[[cause]]\nrank = silent", "line 2"),
    ],
    ids=lambda value: "" if "\n" in value else value[:20],
)
def test_a_bad_cause_file_gets_a_clear_error(tmp_path, text, complaint):
    with pytest.raises(UsageError, match=f"causes/mine.toml.*{complaint}"):
        causes_of(suite_with(tmp_path, [gap_text(id="one"), gap_text(id="two")], text))


def test_show_names_the_cause_and_stays_a_registry_file(tmp_path):
    shown = conformance("gaps", "show", "jax-cuda-eigh-unsorted").stdout
    assert "# Cause: eigh-unsorted: " in shown and "# Library: cuSOLVER" in shown
    cause = json.loads(conformance("gaps", "show", "jax-cuda-eigh-unsorted", "--json").stdout)["cause"]
    assert cause["rank"] == "rounding" and "torch-cuda-eigh-unsorted" in cause["gaps"]
    (tmp_path / "g.toml").write_text(gap_text(title="two\nlines\x00"))
    (tmp_path / "shown.toml").write_text(conformance("gaps", "show", "g", "--registry", tmp_path / "g.toml").stdout)
    assert [table["title"] for table in read_tables(tmp_path / "shown.toml")] == ["two\nlines\x00"]


STACKS = {
    "cupy": Environment("cupy", "cuda", "H200", {"cupy": "14.0"}),
    "old": Environment("torch", "cpu", "", {"torch": "2.9.0"}),
    "new": Environment("torch", "cpu", "", {"torch": "2.16.0"}),
    "gpu": Environment("torch", "cuda", "H200", {"torch": "2.11.0"}),
}
RUNS = {
    **{name: {"new": "seen"} for name in ("cpu", "nan", "loud")},
    **{name: {"gpu": "seen"} for name in ("a", "fixed")},
    "b": {"cupy": "seen"},
    "ended": {"old": "seen", "new": "not there"},
    "stale": {"old": "seen"},
}


@pytest.fixture
def causes(tmp_path, monkeypatch):
    sized = {"symptom": "number for number", "off_by": 0.1, "way_out": "Use float64", "workaround": "mine.solve"}
    gaps = [
        gap_text(id="a", platform="cuda", variant="magma", upstream=THREAD, **WRONG),
        gap_text(id="b", framework="cupy", evidence={"cuda": "observed"}, **WRONG),
        gap_text(id="cpu", title="seen", evidence={"cpu": "observed"}, **sized, **WRONG),
        gap_text(id="fixed", title="gone", platform="cuda", fixed_in={"torch": "2.14"}, **WRONG),
        gap_text(id="ended", title="passes", platform="cpu", **WRONG),
        gap_text(id="stale", title="once", platform="cpu", **WRONG),
        gap_text(id="unseen", title="told", platform="rocm", evidence="reported", **WRONG),
        gap_text(id="nan", title="far", platform="cpu", explanation="overflow", **WRONG),
        gap_text(id="loud", title="raises", platform="cpu", witness=SOLVE),
    ]
    table = releases.Table(STACKS, {name: releases.Record(SOLVE, states) for name, states in RUNS.items()})
    monkeypatch.setattr(releases, "TABLE", tmp_path / "releases.json")
    monkeypatch.setattr(releases, "shipped_table", lambda: table)
    text = cause_text(id="both", title="|x| * <b>", rank="silent", library="cuSOLVER", gaps=["a", "b"], note="So.")
    return causes_of(suite_with(tmp_path, gaps, text + cause_text(rank="extreme", gaps="nan")))


def rows_of(text):
    return [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| ")]


def test_the_headline_counts_open_causes_that_were_seen_on_the_newest_release(causes):
    assert findings.counts(causes) == {"silent-causes": 2, "silent-cuda-causes": 1}
    rows = rows_of(findings.table_of_ranks(causes))
    assert (rows[1], rows[-1]) == ([RANKS["silent"], *"2111117"], ["All", *"4111119"])
    line = "On <!-- newest-on-cpu --><!-- /newest-on-cpu -->; <!-- newest-on-gpu --><!-- /newest-on-gpu -->."
    assert re.sub("<.*?>", "", markdown.filled(line, newest())) == "On torch 2.16.0; cupy 14.0, torch 2.11.0."


def test_findings_go_by_rank_and_keep_apart_what_was_never_seen(causes):
    seen, unseen = findings.findings(causes).split("## Not seen in any run")
    command, link = f"`conformance repro {SOLVE} --target torch:", f"[pytorch#7]({THREAD})"
    sized = "other numbers (off by up to 0.1)"
    assert [row for row in rows_of(seen) if row[0] != "Cause"] == [
        [r"\|x\| \* \<b>. So.", "torch cuda; cupy cuda", "wrong", "–", "cuSOLVER", link, f"{command}gpu+magma`"],
        ["seen", "torch cpu", sized, "`mine.solve`; Use float64", "–", "–", f"{command}cpu`"],
        ["raises", "torch cpu", "error", "–", "–", "–", "`loud`"],
        ["far", "torch cpu", "right but for an overflow on the way", "–", "–", "–", "`nan`"],
        ["gone", "torch cuda", "wrong", "Fixed in torch 2.14", "–", "–", "`fixed`"],
        ["once", "torch cpu", "wrong", "–", "–", "–", "`stale`"],
        ["passes", "torch cpu", "wrong", "Not there in torch 2.16.0 on cpu", "–", "–", "`ended`"],
    ]
    assert rows_of(unseen)[1:] == [["told", "torch rocm: reported", "wrong", "–", "–", "–", "`unseen`"]]


def test_the_docs_have_the_present_headline_and_every_rank():
    written = markdown.places((ROOT / "README.md").read_text())
    assert written["silent-causes"] == str(findings.counts(CAUSES)["silent-causes"]), "run `make report`"
    section = (ROOT / "docs" / "registry.md").read_text().split("| Rank | Meaning |")[1].split("\n\n")[0]
    assert re.findall(r"^\| `(\w+)`", section, re.M) == list(RANKS)
