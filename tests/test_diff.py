"""`conformance diff`, and the Markdown summary."""

import json
import re

import pytest

from conformance.case.catalog import Catalog
from conformance.gate.judgement import judge_runs
from conformance.registry.load import load_registry
from conformance.reports.markdown import markdown_summary
from conformance.results.reader import read_run
from conformance.triage.diff import between_releases, compare
from tests.helpers import conformance, error, gap_text, lines_of, stored_run, wrong
from tests.pasted import data_of

CASE, STEADY = "solve/even/3x3/float32", "inv/even/3x3/float32"


NO_GAPS = load_registry(Catalog(), builtin=False)
UNJUDGED = {"id": CASE, "outcome": "unjudged"}


def scoring(residual, **others):
    """A result with these values, each against a limit of 30."""
    checks = [
        {"name": name, "state": "pass" if value is not None and value <= 30 else "fail", "value": value, "limit": 30}
        for name, value in {"residual": residual, **others}.items()
    ]
    return {"id": CASE, "outcome": "wrong" if any(c["state"] == "fail" for c in checks) else "pass", "checks": checks}


CRASHED_NEXT = {**scoring(40), "retry": {"outcome": "crash", "checks": [], "message": "", "time": 0}}


@pytest.mark.parametrize(
    ("old", "new", "worse", "heading", "words"),
    [
        (CASE, wrong(CASE), True, "Broke", "residual is 1e+06 (limit 30); was pass"),
        (error(CASE), wrong(CASE), True, "Broke", "was error"),
        (scoring(0.3), scoring(40), True, "Broke", "residual went from 0.3 to 40 (limit 30)"),
        (scoring(28), scoring(100), True, "Broke", "from 28 to 100"),
        (scoring(28), scoring(None), True, "Broke", "from 28 to not finite"),
        (scoring(28, forward=1), scoring(40, forward=900), True, "Broke", "forward went from 1 to 900"),
        (scoring(28), CRASHED_NEXT, True, "Broke", "from 28 to 40"),
        (UNJUDGED, scoring(31), True, "Broke", "was unjudged"),
        (scoring(450), scoring(4.5e17), True, "Got much worse", "residual went from 450 to 4.5e+17 (limit 30)"),
        (scoring(450), scoring(None), True, "Got much worse", "from 450 to not finite"),
        (scoring(1e9, forward=40), scoring(1e9, forward=4e4), True, "Got much worse", "forward went from 40 to 40000"),
        (wrong(CASE), wrong(CASE, "residual", "forward"), True, "Got much worse", "in residual, forward; was wrong in"),
        (scoring(28), scoring(40), False, "Marginal", "residual went from 28 to 40 (limit 30); wrong; was pass"),
        (scoring(40), scoring(28), False, "Marginal", "from 40 to 28"),
        (scoring(450, forward=28), scoring(450, forward=40), False, "Marginal", "forward went from 28 to 40"),
        (scoring(450, forward=900), scoring(450, forward=1), False, "Fails in another way", "from 900 to 1"),
        (wrong(CASE), error(CASE), False, "Fails in another way", "error boom; was wrong"),
        (error(CASE), error(CASE, "bang"), False, "Fails in another way", "error bang; was error boom"),
        (error(CASE), CASE, False, "Fixed", "was error boom"),
        (scoring(450), scoring(2), False, "Fixed", "from 450 to 2"),
        (CASE, None, True, "No longer run", "not in the new run"),
        (CASE, {"id": CASE, "outcome": "skipped"}, True, "No longer run", "skipped"),
        (UNJUDGED, None, True, "No longer run", "not in the new run"),
        (CASE, UNJUDGED, False, "No longer judged", "unjudged; was pass"),
        (UNJUDGED, CASE, False, "Newly judged", "pass; was unjudged"),
        (None, CASE, False, "Newly run", "pass"),
        (scoring(0.3), scoring(12), False, "Lost accuracy", "residual went from 0.3 to 12"),
        (scoring(0.01), scoring(0.9), False, None, None),
        (scoring(450), scoring(4000), False, None, None),
        (scoring(None), scoring(None), False, None, None),
        (error(CASE, "at line 12"), error(CASE, "at line 34"), False, None, None),
        (UNJUDGED, UNJUDGED, False, None, None),
    ],
)
def test_changes(tmp_path, old, new, worse, heading, words):
    runs = [read_run(stored_run(tmp_path / "r.jsonl", [case] if case else [])) for case in (old, new)]
    (comparison,) = compare(*runs, NO_GAPS)
    listed = list(comparison.lines(10))[2:]
    assert (comparison.is_worse, len(listed)) == (worse, 2 if heading else 0)
    if heading:
        assert listed[0].startswith(f"  {heading}") and words in listed[1]


def test_the_command_names_gaps_and_takes_conditions_and_json(tmp_path):
    old = stored_run(tmp_path / "old.jsonl", [STEADY, scoring(450)])
    new = stored_run(tmp_path / "new.jsonl", [STEADY, scoring(4.5e17)], versions={"torch": "2.10.0"})
    (tmp_path / "g.toml").write_text(gap_text(outcome="wrong", check="residual", message=None, within=100))
    command = ["diff", old, new, "--registry", tmp_path / "g.toml", "--no-builtin-registry"]

    done = conformance(*command)
    assert (done.returncode, "torch: 2.9.1 -> 2.10.0" in done.stdout, "[was gap g]" in done.stdout) == (1, True, True)
    done = conformance(*command, "--json", "--where", "n=3")
    (change,) = json.loads(done.stdout)["targets"][0]["changes"]
    sides = [(change[side]["checks"][0]["value"], change[side]["gap"]) for side in ("old", "new")]
    assert (done.returncode, change["id"], change["change"], sides) == (1, CASE, "worse", [(450, "g"), (4.5e17, None)])
    statuses = [conformance(*command, "--where", text).returncode for text in ("op=inv", "op=ivn", "n>3")]
    assert statuses == [0, 2, 3]


def test_two_targets_can_be_compared_and_an_incomplete_run_cannot(tmp_path):
    cpu = stored_run(tmp_path / "a.jsonl", [CASE], "torch:cpu", platform="cpu")
    done = conformance("diff", cpu, stored_run(tmp_path / "b.jsonl", [CASE]))
    assert "torch:cpu -> torch:gpu: 1 case judged" in done.stdout
    assert conformance("diff", cpu, stored_run(tmp_path / "c.jsonl", [CASE], complete=False)).returncode == 3


def run_of(path, cases):
    """Of several targets, each with its cases."""
    header, results = None, []
    for target, own in cases.items():
        place, *variants = target.split("+")
        framework, device = place.split(":")
        stack = {"framework": framework, "platform": "cpu" if device == "cpu" else "cuda", "variants": variants}
        first, *lines, _ = lines_of(stored_run(path, own, target, **stack))
        header = header or first
        header["targets"] |= first["targets"]
        header["planned"] |= first["planned"]
        results += lines
    end = {"type": "end", "cases": len(results), "seconds": 1}
    path.write_text("".join(json.dumps(line) + "\n" for line in (header, *results, end)))
    return path


@pytest.fixture
def unpaired(tmp_path):
    old = run_of(tmp_path / "old.jsonl", {"jax:gpu": [CASE], "torch:cpu": [wrong(CASE)], "torch:gpu": [CASE]})
    new = run_of(tmp_path / "new.jsonl", {"torch:gpu+magma": [wrong(CASE)]})
    return ["diff", old, new, "--no-builtin-registry", "--markdown", tmp_path / "d.md", "--html", tmp_path / "d.html"]


def test_when_nothing_pairs_that_comes_first_with_the_option_that_does(unpaired, tmp_path):
    def every_form(*options):
        done = conformance(*unpaired, *options)
        texts = [done.stdout, *((tmp_path / name).read_text() for name in ("d.md", "d.html"))]
        return done.returncode, texts, json.loads(conformance(*unpaired[:4], *options, "--json").stdout)

    status, texts, answer = every_form()
    assert (status, answer["targets"], answer["suggestion"]) == (3, [], "--pair torch:gpu=torch:gpu+magma")
    assert all("no target is in both runs" in text[:400].lower() and answer["suggestion"] in text for text in texts)

    status, texts, answer = every_form(*answer["suggestion"].split())
    (target,) = answer["targets"]
    assert (status, target["old"], [change["change"] for change in target["changes"]]) == (1, "torch:gpu", ["broke"])
    assert answer["left_out"] == {"old": ["jax:gpu", "torch:cpu"], "new": []}
    assert all("jax:gpu, torch:cpu of the old run" in text and "--pair torch" not in text for text in texts)
    assert [column["target"] for column in data_of(tmp_path / "d.html")["columns"]] == ["torch:gpu", "torch:gpu+magma"]


def test_pairs_may_be_repeated_and_spelt_freely(unpaired):
    pairs = ["torch:cpu=torch:gpu+magma", "Torch:GPU = torch:gpu+MAGMA", "torch:gpu=torch:gpu+magma"]
    answer = json.loads(conformance(*unpaired[:4], "--json", *(f"--pair={pair}" for pair in pairs)).stdout)
    assert [(one["old"], len(one["changes"])) for one in answer["targets"]] == [("torch:cpu", 0), ("torch:gpu", 1)]


@pytest.mark.parametrize(
    ("pair", "words"),
    [
        ("torch:gpu", "takes OLD=NEW"),
        ("torch:gpu=", "takes OLD=NEW"),
        ("a=b=c", "takes OLD=NEW"),
        ("cupy:gpu=torch:gpu+magma", "the old run has no 'cupy:gpu', only jax:gpu, torch:cpu, torch:gpu."),
        ("torch:gpu=magma", "the new run has no 'magma', only torch:gpu+magma."),
        ("torch:gpu+magma=torch:gpu", "Did you mean --pair torch:gpu=torch:gpu+magma?"),
    ],
)
def test_a_bad_pair(unpaired, tmp_path, pair, words):
    done = conformance(*unpaired, "--pair", pair)
    assert (done.returncode, words in done.stderr, (tmp_path / "d.md").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("new", "status", "suggestion"),
    [
        (["jax:gpu", "torch:gpu+magma"], 1, "--pair torch:gpu=torch:gpu+magma --pair jax:gpu=jax:gpu"),
        (["jax:gpu", "torch:gpu", "torch:gpu+magma"], 0, ""),
        (["jax:gpu"], 1, ""),
        (["cupy:gpu"], 3, "--pair jax:gpu=cupy:gpu"),
    ],
)
def test_a_lost_target_still_fails_and_a_renamed_one_gets_a_suggestion(tmp_path, new, status, suggestion):
    old = run_of(tmp_path / "old.jsonl", {"jax:gpu": [CASE], "torch:gpu": [CASE]})
    new = run_of(tmp_path / "new.jsonl", {target: [CASE] for target in new})
    done = conformance("diff", old, new, "--json", "--no-builtin-registry")
    assert (done.returncode, json.loads(done.stdout)["suggestion"]) == (status, suggestion)


def test_markdown_keeps_text_as_text(tmp_path):
    from markdown_it import MarkdownIt

    hostile = "``` <img src=x> [a](http://x) ` | @all"
    results = stored_run(tmp_path / "r.jsonl", [error(CASE, hostile)], device=hostile + "\n# b")
    conformance("gate", results, "--markdown", tmp_path / "s.md")
    html = MarkdownIt().enable("table").render((tmp_path / "s.md").read_text())
    assert html.count("``` &lt;img src=x&gt; [a](http://x) ` | @all") == 3  # The device, the message, the command.
    assert not any(tag in html for tag in ("<img", "<a ", "<h1"))


def test_diff_writes_markdown_and_no_output_replaces_an_input(tmp_path):
    from markdown_it import MarkdownIt

    old = stored_run(tmp_path / "old.jsonl", [CASE, error(STEADY)])
    new = stored_run(tmp_path / "new.jsonl", [error(CASE, "<img> `"), STEADY], versions={"torch": "2.10 <b>"})
    assert conformance("diff", old, new, "--no-builtin-registry", "--markdown", tmp_path / "d.md").returncode == 1
    html = MarkdownIt().render((tmp_path / "d.md").read_text())
    assert re.findall("<h[24]>(.*)</h", html) == [
        "gpu-conformance: something broke, got much worse, or is no longer run",
        "Broke: 1",
        "Fixed: 1",
    ]
    assert "error &lt;img&gt; `; was pass" in html and "torch: 2.9.1 -&gt; 2.10 &lt;b&gt;" in html
    assert (conformance("diff", old, new, "--html", old).returncode, len(read_run(old).results)) == (2, 2)


def test_releases_are_compared_in_order_each_case_with_the_last_that_has_it(tmp_path):
    cases = {"2.10.0": [wrong(CASE)], "2.9.0": [CASE, STEADY], "2.11.0": [CASE, error(STEADY)]}
    paths = [stored_run(tmp_path / f"{v}.jsonl", some, versions={"torch": v}) for v, some in cases.items()]
    paths.append(stored_run(tmp_path / "rocm.jsonl", [CASE], platform="rocm"))
    judgement = judge_runs(list(map(read_run, paths)), NO_GAPS)
    assert [(one.title, one.apart, [kind.value for kind in one.changes]) for one in between_releases(judgement)] == [
        ("torch:gpu: torch 2.9.0 → torch 2.10.0", 1, ["Broke"]),
        ("torch:gpu: torch 2.10.0 → torch 2.11.0", 1, ["Fixed"]),
        ("torch:gpu: torch 2.9.0 → torch 2.11.0", 0, ["Broke"]),
    ]


def test_many_wrong_answers_leave_room_for_an_error_in_markdown(tmp_path):
    cases = [wrong(f"{op}/even/3x3/float32") for op in list(NO_GAPS.catalog.ops)[:23]]
    text = markdown_summary(judge_runs([read_run(stored_run(tmp_path / "r.jsonl", [*cases, error(CASE)]))], NO_GAPS))
    assert "and 3 more groups of silent wrong answers" in text and "error: boom" in text
    assert text.count("--no-builtin-registry") == 2 * 21
