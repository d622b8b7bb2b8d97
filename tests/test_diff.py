"""`conformance diff`, and the Markdown summary."""

import pytest

from tests.helpers import conformance, error, stored_run, wrong

CASE, STEADY = "solve/even/3x3/float32", "inv/even/3x3/float32"


def scoring(value):
    return {"id": CASE, "checks": [{"name": "residual", "state": "pass", "value": value, "limit": 30}]}


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ([CASE], [wrong(CASE)], 1, "Broke: 1 (solve 1)"),
        ([error(CASE)], [wrong(CASE)], 1, "was error"),
        ([wrong(CASE)], [error(CASE)], 0, "Fails in another way"),
        ([wrong(CASE)], [wrong(CASE, "residual", "forward")], 0, "in residual, forward; was wrong in residual"),
        ([wrong(CASE)], [wrong(CASE, value=1e7)], 0, "2.10.0\n\nNothing broke"),
        ([error(CASE)], [error(CASE, "bang")], 0, "error bang; was error boom"),
        ([error(CASE, "at line 12")], [error(CASE, "at line 34")], 0, "2.10.0\n\nNothing broke"),
        ([error(CASE)], [CASE], 0, "Fixed: 1"),
        ([CASE], [], 1, "not in the new run"),
        ([CASE], [{"id": CASE, "outcome": "skipped"}], 1, "No longer run: 1"),
        ([], [CASE], 0, "Newly run: 1"),
        ([scoring(0.3)], [scoring(12)], 0, "residual went from 0.3 to 12"),
        ([scoring(0.01)], [scoring(0.9)], 0, "2.10.0\n\nNothing broke"),
    ],
)
def test_changes(tmp_path, old, new, status, words):
    before = stored_run(tmp_path / "old.jsonl", [STEADY, *old])
    after = stored_run(tmp_path / "new.jsonl", [STEADY, *new], versions={"torch": "2.10.0"})
    done = conformance("diff", before, after)
    assert (done.returncode, words in done.stdout, "torch: 2.9.1 -> 2.10.0" in done.stdout) == (status, True, True)


def test_two_targets_can_be_compared_and_an_incomplete_run_cannot(tmp_path):
    cpu = stored_run(tmp_path / "a.jsonl", [CASE], "torch:cpu", platform="cpu")
    assert (
        "torch:cpu -> torch:gpu: 1 cases" in conformance("diff", cpu, stored_run(tmp_path / "b.jsonl", [CASE])).stdout
    )
    assert conformance("diff", cpu, stored_run(tmp_path / "c.jsonl", [CASE], complete=False)).returncode == 3


def test_markdown_keeps_text_as_text(tmp_path):
    from markdown_it import MarkdownIt

    hostile = "``` <img src=x> [a](http://x) ` | @all"
    results = stored_run(tmp_path / "r.jsonl", [error(CASE, hostile)], device=hostile + "\n# b")
    conformance("gate", results, "--markdown", tmp_path / "s.md")
    html = MarkdownIt().enable("table").render((tmp_path / "s.md").read_text())
    assert html.count("``` &lt;img src=x&gt; [a](http://x) ` | @all") == 2
    assert not any(tag in html for tag in ("<img", "<a ", "<h1"))
