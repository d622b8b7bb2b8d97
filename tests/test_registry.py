"""Reading registry files, and versions."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from conformance.errors import UsageError
from conformance.registry.load import load_registry
from conformance.registry.releases import shipped_table
from conformance.registry.versions import parse_version
from conformance.registry.write import entry_text
from conformance.results.schema import Environment
from tests.helpers import ROOT, gap_text, write_files
from tests.oracle.bench import CATALOG


def loaded(tmp_path, data):
    (tmp_path / "gaps.toml").write_bytes(data.encode() if isinstance(data, str) else data)
    return load_registry(CATALOG, [tmp_path / "gaps.toml"], builtin=False).gaps


@pytest.mark.parametrize(
    "data",
    [
        gap_text().encode("utf-8-sig"),
        gap_text().replace("\n", "\r\n"),
        gap_text().replace("\n", "\r"),
        gap_text(kind="Bug", framework="PyTorch", outcome=["ERROR"], where="OP = Solve"),
        "schema = 1\n" + gap_text().replace("title", "Title"),
    ],
)
def test_files_as_people_save_them(tmp_path, data):
    (gap,) = loaded(tmp_path, data)
    assert (gap.framework, gap.kind, gap.outcome, str(gap.conditions[0])) == ("torch", "bug", ["error"], "op=solve")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (gap_text(platfrom="rocm"), "gap 'g': unknown field 'platfrom'. Did you mean 'platform'?"),
        (gap_text(platform="rcom"), "Did you mean 'rocm'?"),
        (gap_text(within=0.5), "how many times its limit"),
        (gap_text(within={"singel": 5}), "Did you mean 'single'?"),
        (gap_text(evidence={"rcom": "observed"}), "Did you mean 'rocm'?"),
        (gap_text(share=50), "such as 0.5 for half"),
        (gap_text(unless=[[]]), "would leave out every case"),
        (gap_text(outcome="eror"), "Did you mean 'error'?"),
        (gap_text(where=["op=lstq"]), "Did you mean 'lstsq'?"),
        (gap_text(where=["bacth>1"]), "Did you mean 'batch'?"),
        (gap_text(variant="magam"), "Did you mean 'magma'?"),
        (gap_text(outcome="wrong", check="residuals"), "Did you mean 'residual'?"),
        (gap_text(witness="solve/evne/3x3/float32"), "Did you mean 'even'?"),
        (gap_text(fixed_in={"troch": "2.1"}), "Did you mean 'torch'?"),
        (gap_text(fixed_in={"torch": 2.10}), "quoted versions"),
        (gap_text(fixed_in={"torch": "soon"}), "first fixed version"),
        (gap_text(versions={"torch": "2.1 to 2.3"}), "write a range"),
        (gap_text(message=None), "give a `message`"),
        (gap_text(message=""), "would match every failure"),
        (gap_text(outcome="wrong", message=None), "give the `symptom`, the `explanation` or each `check`"),
        (gap_text(outcome="wrong", symptom="nan for numbr"), "Did you mean 'nan for number'?"),
        (gap_text(outcome="wrong", symptom="nan for nan"), "unknown symptom"),
        (gap_text(outcome="wrong", explanation="narrow sums"), "Did you mean 'narrow-sums'?"),
        (gap_text(symptom="anything"), 'add outcome = "wrong"'),
        (gap_text(explanation="overflow"), 'add outcome = "wrong"'),
        (gap_text(outcome="wrong", explanation="overflow", off_by=0.1), "`off_by` is the size of a `symptom`"),
        (gap_text(outcome="wrong", symptom="number for number", off_by=0), "relative to the answer, such as 0.01"),
        (gap_text(outcome="wrong", symptom="number for number", off_by={"haf": 1}), "Did you mean 'half'?"),
        (gap_text(rank="silnet"), "Did you mean 'silent'?"),
        (gap_text(way_out=["a", "b"]), "Expected `str`, got `array` - at `way_out`"),
        (gap_text(action="skip"), "needs a `reason`"),
        (gap_text(draft=True), "this is a draft"),
        (gap_text(id=None), "gap number 1: Object missing required field `id`"),
        (gap_text(intermittent="yes"), "Expected `bool`, got `str` - at `intermittent`"),
        (gap_text() * 2, "has this id too"),
        (gap_text().replace("[[gap]]", "[gap]"), "double brackets"),
        (gap_text().replace("[[gap]]", "[[gaps]]"), "Did you mean 'gap'?"),
        ("schema = 2\n", "upgrade"),
        ("[[gap]]\nid = g\n", "line 2"),
        (gap_text(title="café").encode("latin-1"), "line 3: this is not UTF-8"),
        (gap_text().encode("utf-16"), "save the file as UTF-8"),
        pytest.param("x = " + "[" * 5000, "", id="nested"),
        pytest.param("#" * 5_000_000, "limit of 4 MiB", id="large"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, data, expected):
    with pytest.raises(UsageError) as caught:
        loaded(tmp_path, data)
    assert str(caught.value).startswith(str(tmp_path / "gaps.toml"))
    assert expected in str(caught.value)


@pytest.mark.parametrize(
    ("have", "fix", "fixed"),
    [
        ("2.9.1+rocm6.4", "2.10.0", False),
        ("2.10.0+rocm7.0", "2.10.0", True),
        ("2.10.0a0+git1234567", "2.10.0", False),
        ("2.11.0.dev20260101+cu130", "2.10", True),
        ("2.14.0.600", "2.7.0", True),
        ("6.4.43482-0f2d60242", "6.4", True),
        ("7.2.0", "7.14", False),
        ("unknown", "1.0", False),
    ],
)
def test_versions_as_vendors_spell_them(tmp_path, have, fix, fixed):
    (gap,) = loaded(tmp_path, gap_text(fixed_in={"torch": fix}))
    assert gap.is_fixed(Environment("torch", "rocm", "card", {"torch": have})) is fixed


@pytest.mark.parametrize(
    ("versions", "fixed"), [({"hip": "7.16"}, False), ({"hip": "7.16", "rocm": "10.1"}, True), ({"hip": "10.2"}, True)]
)
def test_hips_version_is_only_a_lower_bound_on_rocms(tmp_path, versions, fixed):
    (gap,) = loaded(tmp_path, gap_text(fixed_in={"rocm": "10.1"}))
    assert gap.is_fixed(Environment("torch", "rocm", "card", versions)) is fixed


def test_evidence_is_stated_for_each_platform(tmp_path):
    (gap,) = loaded(tmp_path, gap_text(evidence={"CUDA": "Observed", "rocm": "inspected"}))
    assert [gap.evidence_on(name) for name in (None, "cuda", "rocm", "cpu")] == [
        "observed",
        "observed",
        "inspected",
        "inferred",
    ]


releases = st.lists(st.integers(0, 30), min_size=3, max_size=3)


@settings(derandomize=True, database=None)
@given(releases, releases, st.sampled_from("+- "), st.text("0123456789cfgitm.", max_size=12), st.text(max_size=12))
def test_versions_order_by_number_whatever_the_label(a, b, joint, label, noise):
    first, second = (parse_version(".".join(map(str, parts)) + joint + label) for parts in (a, b))
    assert (first < second) == (a < b)
    assert parse_version(noise) is None or any(letter.isdigit() for letter in noise)


def test_a_folder_is_read_with_its_subfolders(tmp_path):
    files = ["mine/top.toml", "mine/torch/linalg/deep.toml", "elsewhere/linked.toml"]
    write_files(tmp_path, {name: gap_text(id=name) for name in files})
    write_files(tmp_path, {"mine/.venv/pyproject.toml": "[project]"})
    (tmp_path / "mine" / "shared").symlink_to(tmp_path / "elsewhere")
    assert {gap.id for gap in load_registry(CATALOG, [tmp_path / "mine"], builtin=False).gaps} == set(files)


def test_a_copy_of_the_built_in_registry_is_read_whole(tmp_path):
    copied = load_registry(CATALOG, [shutil.copytree(ROOT / "cases" / "gaps", tmp_path / "gaps")], builtin=False)
    assert [gap.id for gap in copied.gaps] == [gap.id for gap in load_registry(CATALOG).gaps]


def test_every_built_in_gap_reads_back_as_it_was_written(tmp_path):
    gaps = load_registry(CATALOG).gaps
    again = loaded(tmp_path, "\n".join(map(entry_text, gaps)))
    assert [replace(gap, source="") for gap in again] == [replace(gap, source="") for gap in gaps]


def test_no_built_in_gap_claims_to_be_observed_on_rocm_while_no_run_there_is_recorded():
    recorded = {stack.platform for stack in shipped_table().stacks.values()}
    gaps = [gap for gap in load_registry(CATALOG).gaps if gap.framework != "scipy"]
    on_rocm = [gap for gap in gaps if "rocm" in gap.platform or not gap.platform]
    assert len(on_rocm) >= 30
    assert "rocm" in recorded or [gap.id for gap in on_rocm if gap.evidence_on("rocm") == "observed"] == []
