"""The table of verdicts and exit statuses, through `conformance gate`."""

from xml.etree import ElementTree

import pytest

from conformance.cli.judging import judge_files
from tests.helpers import conformance, error, gap_text, stored_run, wrong

CASE, OTHER = "solve/even/3x3/float32", "solve/even/4x4/float32"
PASSES = {"outcome": "pass", "checks": [], "message": "", "time": 0}
FIXED = {"fixed_in": {"torch": "2.9.0"}}
RESIDUAL = {"outcome": "wrong", "message": None, "check": "residual"}
OVERWRITES = {"outcome": "wrong", "message": "overwritten"}


def judged(tmp_path, case, gap=None, strict=False, max_skipped=None, **stack):
    registry = tmp_path / "gaps.toml"
    registry.write_text("" if gap is None else gap_text(**gap))
    results = stored_run(tmp_path / "r.jsonl", [case, OTHER], **stack)
    judgement = judge_files([results], None, [registry], True, strict, max_skipped)
    return judgement.columns[0].results[0].verdict, judgement.status


@pytest.mark.parametrize(
    ("case", "gap", "expected"),
    [
        (CASE, None, ("pass", 0)),
        (CASE, {"witness": CASE}, ("xpass", 0)),
        (CASE, {"witness": "solve/even/5x5/float32"}, ("pass", 0)),
        (CASE, {"witness": CASE, "intermittent": True}, ("pass", 0)),
        (CASE, {"witness": CASE, **FIXED}, ("pass", 0)),
        (error(CASE), None, ("fail", 1)),
        (error(CASE), {}, ("xfail", 0)),
        (error(CASE), FIXED, ("regression", 1)),
        (error(CASE), {"fixed_in": {"torch": "2.9.0", "cuda": "12.0"}}, ("xfail", 0)),
        (error(CASE), {"where": ["op=solve", "n>3"]}, ("fail", 1)),
        (error(CASE), {"platform": "rocm"}, ("fail", 1)),
        (error(CASE), {"framework": "jax"}, ("fail", 1)),
        (error(CASE), {"variant": "magma"}, ("fail", 1)),
        (error(CASE), {"gpu": "MI300"}, ("fail", 1)),
        (error(CASE), {"versions": {"torch": "<2.9"}}, ("fail", 1)),
        (error(CASE), {"versions": {"torch": "2.9", "cuda": "<3"}}, ("xfail", 0)),
        (error(CASE, "another"), {}, ("fail", 1)),
        (wrong(CASE), {}, ("fail", 1)),
        (wrong(CASE), RESIDUAL, ("xfail", 0)),
        (wrong(CASE), {**RESIDUAL, "within": 40000}, ("xfail", 0)),
        (wrong(CASE), {**RESIDUAL, "within": 30000}, ("fail", 1)),
        (wrong(CASE, value=None), {**RESIDUAL, "within": 40000}, ("fail", 1)),
        (wrong(CASE, "residual", "shape"), RESIDUAL, ("fail", 1)),
        (error(CASE, retry={**PASSES, "outcome": "crash"}), {}, ("fail", 1)),
        (error(CASE, retry=PASSES), {}, ("flaky", 1)),
        (error(CASE, retry=PASSES), {"intermittent": True}, ("xfail", 0)),
        *(
            ({"id": CASE, "outcome": o}, {"outcome": o, "message": None}, ("xfail", 0))
            for o in ("crash", "timeout", "fallback")
        ),
        *(({"id": CASE, "outcome": o}, {}, ("fail", 1)) for o in ("crash", "timeout", "fallback")),
        (wrong(CASE), {**RESIDUAL, "within": {"single": 40000, "double": 2}}, ("xfail", 0)),
        (wrong(CASE), {**RESIDUAL, "within": {"single": 2, "double": 40000}}, ("fail", 1)),
        (error(CASE), {"unless": [["n=3", "dtype=float64"]]}, ("xfail", 0)),
        (error(CASE), {"unless": [["n=3", "dtype=float32"]]}, ("fail", 1)),
        (error(CASE), {"whole_message": True}, ("xfail", 0)),
        (error(CASE, "boom and worse"), {"whole_message": True}, ("fail", 1)),
        (wrong(CASE, "input-unchanged", "residual"), {**RESIDUAL, "check": "input-unchanged"}, ("fail", 1)),
        (wrong(CASE, "input-unchanged", "residual", message="overwritten"), OVERWRITES, ("fail", 1)),
        (wrong(CASE, "input-unchanged", message="overwritten"), OVERWRITES, ("xfail", 0)),
        ({"id": CASE, "outcome": "unjudged"}, {"witness": CASE}, ("unjudged", 0)),
        ({"id": CASE, "outcome": "unsupported"}, None, ("skip", 0)),
        ({"id": CASE, "outcome": "skipped"}, None, ("skip", 0)),
        ({"id": CASE, "outcome": "internal"}, {}, ("skip", 3)),
    ],
)
def test_verdicts(tmp_path, case, gap, expected):
    assert judged(tmp_path, case, gap) == expected


def test_gate_options(tmp_path):
    assert judged(tmp_path, CASE, {"witness": CASE}, strict=True) == ("xpass", 1)
    skipped = {"id": CASE, "outcome": "unsupported"}
    assert [judged(tmp_path, skipped, max_skipped=most)[1] for most in (0, 1)] == [1, 0]


@pytest.mark.parametrize(("has", "verdict"), [({"magma": False}, "xfail"), ({"magma": True}, "fail"), ({}, "xfail")])
def test_capabilities(tmp_path, has, verdict):
    assert judged(tmp_path, error(CASE), {"capabilities": {"magma": False}}, capabilities=has)[0] == verdict


@pytest.mark.parametrize(
    ("cases", "complete", "reason"),
    [
        ([], True, "no case was judged"),
        ([{"id": CASE, "outcome": "skipped"}], True, "no case"),
        ([{"id": CASE, "outcome": "unjudged"}], True, "no case"),
        ([CASE], False, "line 2"),
    ],
)
def test_a_gate_with_no_basis_is_never_green(tmp_path, cases, complete, reason):
    done = conformance("gate", stored_run(tmp_path / "r.jsonl", cases, complete=complete))
    assert (done.returncode, reason in done.text) == (3, True)


def test_a_target_with_nothing_judged_is_not_carried_by_another(tmp_path):
    idle = stored_run(tmp_path / "1.jsonl", [{"id": CASE, "outcome": "skipped"}])
    done = conformance("gate", idle, stored_run(tmp_path / "2.jsonl", [CASE], target="torch:cpu", platform="cpu"))
    assert (done.returncode, "no case was judged on torch:gpu" in done.text) == (3, True)


@pytest.mark.parametrize(("failing", "share", "status"), [(10, 0.5, 0), (11, 0.5, 1), (20, None, 0)])
def test_a_fault_that_takes_more_than_a_gaps_share_is_red(tmp_path, failing, share, status):
    cases = [f"solve/even/{n}x{n}/float32" for n in range(1, 21)]
    results = stored_run(tmp_path / "r.jsonl", [*map(error, cases[:failing]), *cases[failing:]])
    (tmp_path / "g.toml").write_text(gap_text(share=share))
    assert judge_files([results], None, [tmp_path / "g.toml"], True).status == status


def test_shards_must_be_whole_and_alike(tmp_path):
    first = stored_run(tmp_path / "1.jsonl", [CASE], shard=(1, 2))
    second = stored_run(tmp_path / "2.jsonl", [OTHER], shard=(2, 2))
    upgraded = stored_run(tmp_path / "3.jsonl", [OTHER], shard=(2, 2), versions={"torch": "2.10.0"})
    whole = judge_files([first, second], None, None, True)
    assert (whole.status, len(whole.columns)) == (0, 1)
    for files, problem in (
        ([first], "missing: 2"),
        ([first, upgraded], "do not belong"),
        ([first, second, upgraded], "2 times"),
    ):
        judgement = judge_files(files, None, None, True)
        assert (judgement.status, problem in judgement.problems[0]) == (3, True)


def test_the_summary_groups_by_cause_and_puts_silent_failures_first(tmp_path):
    cases = [error(f"inv/even/{n}x{n}/float32", f"launch {n} failed") for n in range(2, 9)]
    cases += [wrong(f"solve/even/{n}x{n}/float32") for n in (40, 33)] + ["solve/even/32x32/float32"]
    done = conformance("gate", stored_run(tmp_path / "r.jsonl", cases))
    assert done.returncode == 1
    assert done.stdout.index("2 fail, silent wrong answer (residual)") < done.stdout.index("7 fail, error: launch 2")
    assert "op=solve m>=33" in done.stdout
    assert "conformance run --target torch:gpu --where id=solve/even/33x33/float32" in done.stdout


def test_a_green_summary_counts_the_wrong_answers_that_it_excuses(tmp_path):
    results = stored_run(tmp_path / "r.jsonl", [wrong(CASE), wrong("solve/even/9x9/float32"), error(OTHER)])
    (tmp_path / "g.toml").write_text(gap_text() + gap_text(**RESIDUAL, id="h"))
    done = conformance("gate", results, "--registry", tmp_path / "g.toml", "--markdown", tmp_path / "s.md")
    assert done.returncode == 0
    assert "No new failures. 2 known wrong answers and 1 known error." in done.stdout.splitlines()
    page = (tmp_path / "s.md").read_text()
    assert page.startswith("## gpu-conformance: no new failures\n\n2 known wrong answers and 1 known error.")
    assert "| pass | xpass | known wrong | known error |" in page and "| 0 | 0 | 2 | 1 |" in page
    assert "drew its own values" not in done.stdout + page


def test_junit_keeps_hostile_text_as_text(tmp_path):
    message = '<a href="x">&]]>\x00\x1b[2J'
    cases = [error(CASE, message), error(OTHER), "inv/even/3x3/float32"]
    (tmp_path / "g.toml").write_text(gap_text())
    done = conformance(
        "gate",
        stored_run(tmp_path / "r.jsonl", cases),
        "--registry",
        tmp_path / "g.toml",
        "--junit",
        tmp_path / "j.xml",
    )
    suite = ElementTree.parse(tmp_path / "j.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert suite.find("testcase/failure").get("message") == '<a href="x">&]]>\ufffd\ufffd[2J'
    assert "\x1b" not in done.stdout


def test_a_repeated_case_gets_a_column_named_after_what_sets_it_apart(tmp_path):
    paths = [stored_run(tmp_path / f"{name}.jsonl", [CASE]) for name in "abc"]
    paths[1].write_text(paths[1].read_text().replace('"standard", "where": []', '"full", "where": ["oversized=true"]'))
    labels = [column.label for column in judge_files(paths, None, [], True, False, None).columns]
    assert labels == ["torch:gpu", "torch:gpu (full, oversized=true)", "torch:gpu (3: c.jsonl)"]


@pytest.mark.parametrize(
    ("repeated", "counts", "status"),
    [
        (CASE, [{"pass": 2}], 0),
        ({"id": CASE, "outcome": "skipped"}, [{"pass": 2}], 0),
        (error(CASE), [{"pass": 1}, {"pass": 1, "fail": 1}], 1),
        ({"id": CASE, "outcome": "internal"}, [{"pass": 1}, {"pass": 1, "skip": 1}], 3),
    ],
)
def test_other_selections_on_one_stack_share_a_column_unless_they_disagree(tmp_path, repeated, counts, status):
    first, second = stored_run(tmp_path / "a.jsonl", [CASE]), stored_run(tmp_path / "b.jsonl", [repeated, OTHER])
    second.write_text(second.read_text().replace('"digest": "', '"digest": "other'))
    for paths, expected in (([first, second], counts), ([second, first], counts[::-1])):
        judgement = judge_files(paths, None, [], True)
        assert ([column.counts for column in judgement.columns], judgement.status) == (expected, status)


def test_a_slow_witness_that_was_given_the_time_is_not_stale(tmp_path):
    slow = gap_text(action="skip", reason="it takes minutes", outcome=None, message=None, witness=CASE)
    (tmp_path / "g.toml").write_text(slow)
    judgement = judge_files([stored_run(tmp_path / "r.jsonl", [CASE])], None, [tmp_path / "g.toml"], True, True)
    assert judgement.columns[0].counts == {"pass": 1}


@pytest.mark.parametrize(
    ("running", "named", "verdict"),
    [(["vmap"], None, "pass"), (["vmap"], "vmap", "xpass"), (["magma"], None, "xpass"), ([], None, "xpass")],
)
def test_a_mode_that_passes_says_nothing_of_a_plain_calls_gap(tmp_path, running, named, verdict):
    (tmp_path / "g.toml").write_text(gap_text(witness=CASE, variant=named))
    results = stored_run(tmp_path / "r.jsonl", [CASE], variants=running)
    assert judge_files([results], None, [tmp_path / "g.toml"], True).columns[0].counts == {verdict: 1}


@pytest.mark.parametrize(
    ("case_id", "verdict"), [("sum/normal/2x300/float16", "xfail"), ("sum/normal/300x2/float16", "fail")]
)
def test_a_gap_may_ask_for_a_trait_that_a_result_was_stored_without(tmp_path, case_id, verdict):
    gap = {"where": ["op=sum", "along>=256"], "witness": "sum/normal/2x256/float16"}
    assert judged(tmp_path, error(case_id), gap)[0] == verdict


def test_a_long_target_keeps_its_name_on_one_line_of_a_log(tmp_path):
    results = stored_run(tmp_path / "r.jsonl", [CASE], target="torch:gpu+efficient+compile")
    rows = [line.split() for line in conformance("gate", results).stdout.splitlines()]
    assert ["torch:gpu+efficient+compile", "1", *"00000000"] in rows
