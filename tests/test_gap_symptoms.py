"""A gap's symptom, size, explanation and way out: what they excuse, and how they are drafted, linted and shown."""

import json

import pytest

from conformance.checks.failures import Symptom
from conformance.cli.judging import judge_files
from conformance.errors import WrongAnswer
from conformance.pytest_plugin.excuses import Failure
from conformance.registry.load import load_registry
from conformance.registry.tables import read_tables
from tests.helpers import conformance, gap_text, stored_run, wrong
from tests.oracle.bench import CATALOG
from tests.oracle.recordings import passes_in_scope

SOLVE = "solve/even/3x3/float32"
NAN = {"came": "nan", "right": "number"}
ZERO = {"came": "zero", "right": "number"}
SIZED = {"symptom": "number for number", "off_by": 0.01}
NARROW = {"explanation": "narrow-sums"}


def off(size):
    return {"came": "number", "right": "number", "off": size}


def failure(*symptoms, explanations=(), checks=(), case=SOLVE, **fields):
    return wrong(case, *checks, symptoms=symptoms, explanations=explanations, **fields)


def registry(folder, **fields):
    (folder / "g.toml").write_text(gap_text(**{"outcome": "wrong", "message": None, "witness": SOLVE, **fields}))
    return folder / "g.toml"


def only(path):
    return ["--no-builtin-registry", "--registry", path]


def verdict(folder, path, result):
    return judge_files([stored_run(folder / "one.jsonl", [result])], None, [path], True).columns[0].results[0].verdict


@pytest.mark.parametrize(
    ("fields", "result", "is_excused"),
    [
        ({"symptom": "NaN for number"}, failure(NAN), True),
        ({"symptom": "nan for number"}, failure(off(12345)), False),
        ({**SIZED, "off_by": 2}, failure({**off(1.5), "count": 9}, {**ZERO, "count": 2}), True),
        ({**SIZED, "off_by": 2}, failure({**off(1.5), "count": 2}, {**ZERO, "count": 9}), False),
        ({**SIZED, "off_by": 2}, failure({**off(1.5), "count": 900}, {**ZERO, "count": 30}), True),
        ({**SIZED, "off_by": 2}, failure({**off(1.5), "count": 900}, {**ZERO, "count": 31}), False),
        (SIZED, failure({**off(0.001), "count": 9}, ZERO), False),
        ({"symptom": "nan for number"}, failure(NAN, off(0.001)), False),
        ({"symptom": "nan for number", "check": "values"}, failure(NAN), False),
        ({**SIZED, "symptom": ["nan for number", "number for number"]}, failure(NAN, off(0.001)), True),
        (SIZED, failure(off(0.01)), True),
        (SIZED, failure(off(0.02)), False),
        (SIZED, failure({"came": "zero", "right": "number"}), False),
        ({**SIZED, "off_by": {"half": 1, "single": 0.01}}, failure(off(0.5)), False),
        ({**SIZED, "off_by": {"half": 0.01, "single": 1}}, failure(off(0.5)), True),
        ({"symptom": "anything"}, failure(NAN, off(1e9)), True),
        ({"symptom": "anything"}, failure(checks=["shape"]), False),
        (NARROW, failure(off(0.5), explanations=["narrow-sums", "rounded-steps"]), True),
        (NARROW, failure(off(0.001), explanations=["rounded-steps"]), False),
        (NARROW, failure(off(0.001)), False),
        (NARROW, failure(off(0.1), explanations=["narrow-sums"], checks=["residual", "dtype"]), False),
        ({**NARROW, **SIZED}, failure(off(0.5), explanations=["narrow-sums"]), True),
        ({**NARROW, **SIZED}, failure(off(0.001)), True),
        ({**NARROW, **SIZED}, failure(off(0.5)), False),
        # Results that were stored without symptoms.
        (SIZED, failure(), True),
        (NARROW, failure(), True),
        ({**SIZED, "check": "values"}, failure(), False),
        # Entries that were written without them.
        ({"check": "residual"}, failure(NAN, off(1e9)), True),
        ({"check": "values"}, failure(NAN), False),
        ({"check": "residual", "within": 10}, failure(off(1e9), value=70), True),
        ({"check": "residual", "within": 10}, failure(off(1e-6), explanations=["narrow-sums"], value=700), False),
    ],
)
def test_a_gap_excuses_only_what_it_describes(tmp_path, fields, result, is_excused):
    assert verdict(tmp_path, registry(tmp_path, **fields), result) == ("xfail" if is_excused else "fail")


@pytest.mark.parametrize(
    ("fields", "checks", "symptom", "explanations", "is_excused"),
    [
        ({"symptom": "nan for number"}, ["residual"], NAN, [], True),
        ({"symptom": "nan for number"}, ["residual"], off(1), [], False),
        ({"symptom": "anything"}, ["shape"], None, [], False),
        ({"symptom": "nan for number"}, ["residual", "dtype"], NAN, [], False),
        (SIZED, ["residual"], off(0.001), [], True),
        (SIZED, ["residual"], off(0.1), [], False),
        ({**SIZED, "off_by": {"half": 0.1, "single": 0.01}}, ["residual"], off(0.1), [], True),
        ({**SIZED, "off_by": {"half": 0.1, "single": 0.01}}, ["residual"], off(0.2), [], False),
        (NARROW, ["residual"], off(0.1), ["narrow-sums"], True),
        (NARROW, ["residual"], off(0.1), ["overflow"], False),
        ({"check": "residual"}, ["residual"], NAN, [], True),
    ],
)
@pytest.mark.parametrize("op", ["solve", ""])
def test_so_does_the_marker(tmp_path, op, fields, checks, symptom, explanations, is_excused):
    (gap,) = load_registry(CATALOG, [registry(tmp_path, **fields)], builtin=False).gaps
    raised = WrongAnswer("wrong", op, checks, [Symptom(**symptom)] if symptom else [], explanations)
    assert Failure(raised, __file__, is_in_set_up=False).is_described_by(gap) == is_excused


@pytest.mark.parametrize(
    ("seen", "drafted", "other"),
    [
        (failure(NAN), {"symptom": "nan for number"}, failure(off(12345))),
        (failure(off(0.002)), SIZED, failure(off(0.5))),
        (failure(off(0.002), explanations=["rounded-steps", "narrow-sums"]), NARROW, failure(off(0.002))),
        (failure(value=70), {"within": 10}, failure(value=1e6)),
    ],
)
def test_a_draft_says_what_came_and_excuses_nothing_else(tmp_path, seen, drafted, other):
    stored, path = stored_run(tmp_path / "r.jsonl", [seen]), tmp_path / "g.toml"
    conformance("gaps", "propose", stored, "--no-builtin-registry", "--reason", "known", "--out", path)
    (entry,) = read_tables(path)
    assert {key: entry[key] for key in ("symptom", "off_by", "explanation", "within") if key in entry} == drafted
    assert [verdict(tmp_path, path, result) for result in (seen, other)] == ["xfail", "fail"]


def test_a_draft_with_an_explanation_has_no_scope_by_size(tmp_path):
    seen, larger = (failure(off(0.1), explanations=["overflow"], case=f"solve/even/{n}x{n}/float32") for n in (3, 90))
    stored, path = stored_run(tmp_path / "r.jsonl", [seen]), tmp_path / "g.toml"
    conformance("gaps", "propose", stored, "--no-builtin-registry", "--reason", "known", "--out", path)
    assert [entry["where"] for entry in read_tables(path)] == [["op=solve", "dtype=float32"]]
    assert verdict(tmp_path, path, larger) == "xfail"


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"check": "residual", "within": 10}, "it excuses any wrong values"),
        ({"symptom": "number for number"}, "its symptom has no size"),
        ({"check": "dtype"}, "0 faults"),
        ({"symptom": "nan for number"}, "0 faults"),
        ({"symptom": "anything"}, "0 faults"),
        (SIZED, "0 faults"),
        (NARROW, "0 faults"),
    ],
)
def test_lint_asks_for_a_symptom_and_its_size(tmp_path, fields, fault):
    assert fault in conformance("gaps", "lint", *only(registry(tmp_path, **fields))).stdout


@pytest.mark.parametrize(("fields", "is_limited"), [(NARROW, False), (SIZED, True), ({**NARROW, **SIZED}, True)])
def test_a_gap_with_only_an_explanation_may_have_any_number_of_passes_in_scope(tmp_path, fields, is_limited):
    cases = [failure(off(0.001), explanations=["narrow-sums"]), *(f"solve/even/{n}x{n}/float32" for n in range(4, 34))]
    stored, path = stored_run(tmp_path / "r.jsonl", cases), registry(tmp_path, **fields)
    judgement = judge_files([stored], None, [path], True)
    assert any(passes_in_scope(judgement.registry, judgement.columns)) == is_limited
    assert ("far wider" in conformance("gaps", "lint", stored, *only(path)).stdout) == is_limited


def test_the_commands_show_them(tmp_path):
    fields = {"symptom": ["nan for number", "number for number"], "off_by": {"half": 0.1, "single": 0.01}, **NARROW}
    fields |= {"way_out": "Use float64", "rank": "precision"}
    options = only(registry(tmp_path, **fields))
    (tmp_path / "shown.toml").write_text(conformance("gaps", "show", "g", *options).stdout)
    (shown,) = read_tables(tmp_path / "shown.toml")
    assert {key: shown[key] for key in fields} == fields
    listed = " ".join(conformance("gaps", "for", "torch", "cpu", *options).stdout.split())
    assert (
        "symptom: NaN where a number is right, or other numbers (off by up to 0.1 in half, 0.01 in single precision), "
        "or right if sums are kept in the storage format way out: Use float64"
    ) in listed
    (entry,) = json.loads(conformance("gaps", "for", "torch", "cpu", "--json", *options).stdout)["no_fix"]
    assert {key: entry[key] for key in fields} == {**fields, "explanation": ["narrow-sums"]}
