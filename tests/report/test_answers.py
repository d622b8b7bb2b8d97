"""What the report says."""

import json
import random
import re
import shlex
import subprocess
import sys

from playwright.sync_api import expect

from tests.helpers import conformance, gap_text, lines_of, run, stored_run, wrong
from tests.report.sample import HOSTILE, INV, LUS, POOL, SOLVES, SWEEP, WIDE, check


def pasted(holder, label):
    return holder.locator(".paste", has_text=label).first.locator("pre").text_content()


def test_a_red_page_leads_with_the_worst_failure_and_its_commands(visit, folder):
    page = visit()
    expect(page.locator("h1")).to_have_text("The gate fails")
    expect(page.locator("#worst")).to_contain_text("lu on torch:gpu, silent wrong answer (residual), in 150 cases")
    options = ["--registry", str(folder / "gaps.toml"), "--no-builtin-registry"]
    rerun, repro = (shlex.split(pasted(page.locator("#worst"), label)) for label in ("Run this", "Print a script"))
    assert rerun[:6] + rerun[-3:] == ["conformance", "run", "--target", "torch:gpu", "--where", rerun[5], *options]
    seen = ["--outcome", "wrong", "--check", "residual"]
    assert repro == ["conformance", "repro", rerun[5].removeprefix("id="), "--target", "torch:gpu", *options, *seen]


def test_a_cases_command_comes_to_the_verdict_of_the_page(visit, tmp_path):
    """The case is red only by the user's registry, and only under --strict."""
    case = "solve/even/3x3/float32"
    (tmp_path / "my gaps.toml").write_text(gap_text(framework="scipy", witness=case))
    gate = ["--registry", tmp_path / "my gaps.toml", "--no-builtin-registry", "--strict", "--html", tmp_path / "p.html"]
    assert run(tmp_path, "--target", "scipy:cpu", "--where", f"id={case}", *gate).returncode == 1
    words = shlex.split(pasted(visit(f"#case?id={case}", tmp_path / "p.html").locator("#view"), "Run this case again"))
    assert "The gate fails" in conformance(*words[1:], "--jobs", "1", cwd=tmp_path).stdout


def test_every_group_of_new_failures_can_be_reached_and_errors_are_in_sight(visit):
    page = visit()
    wrongs, errors = (page.locator(f"[data-failures={state}]") for state in ("wrong", "error"))
    expect(errors.locator("summary")).to_have_count(3)
    expect(wrongs.locator("h3")).to_contain_text("9 groups")
    wrongs.get_by_role("button", name="Show 4 more").click()
    ops = wrongs.locator("summary strong").all_inner_texts()
    assert (len(ops), ops[:2]) == (9, ["lu", "solve"])


def test_a_link_that_gives_a_count_opens_that_many(visit):
    counts = {}
    for view, holder in [("", "main"), ("#gaps?gap=det", "#view"), ("#matrix", ".matrix")]:
        links = visit(view).locator(f"{holder} a").evaluate_all("all => all.map(one => [one.hash, one.textContent])")
        counts |= {to: found[0] for to, text in links if (found := re.search(r"\d+ (result|gap|cause)s?", text))}
    for view, words in counts.items():
        expect(visit(view).get_by_role("status")).to_have_text(re.compile(f"^{words} "))
    assert counts["#cases?show=known-error"] == "3 results"
    assert counts["#gaps?platform=rocm"] == "7 gaps"
    assert counts["#gaps?op=lstsq&platform=rocm"] == "2 gaps"
    # The gap `det-too` has a result of its own.
    assert counts["#cases?gap=det&show=failing"] == "2 results"
    expect(visit("#cases?show=known-error").get_by_role("status")).to_contain_text("3 results in 2 cases")


def test_skips_are_counted_by_target(visit):
    skipped = visit().locator("#verdict details", has_text="skipped")
    expect(skipped.locator("summary")).to_have_text("Some cases were skipped on 1 target")
    expect(skipped.locator("p")).to_have_count(2)


def test_a_cause_has_all_that_a_reader_needs(visit):
    page = visit("#causes")
    expect(page.locator("#view h3")).to_contain_text(["Silent wrong answers", "Crashes", "Errors"])
    cause = page.locator("[data-cause]").first
    cause.locator("summary").click()
    for words in ("torch:gpu: 1 result", "torch 2.9.1 on A card", "verified: all 1 cases in scope pass"):
        expect(cause).to_contain_text(words)
    expect(cause.get_by_role("link")).to_have_text([WIDE, "https://example.org/1"])
    assert pasted(cause, "Require") == "torch>=2.10.0"
    assert pasted(cause, "Workaround").startswith(
        f"from conformance.fixes.torch import lstsq\n\n# On the device, with the inputs (a, b) of {WIDE}:\n"
        "result = lstsq(a, b, "
    )
    assert pasted(cause, "Print a script").startswith(f"conformance repro {WIDE} --target torch:gpu")
    cause.get_by_text("The script").click()
    script = pasted(cause, "Written from what the run saw")
    assert "torch.linalg.lstsq" in script and compile(script, "script", "exec")


def test_a_gap_is_said_to_show_no_failure_only_if_its_cases_ran(visit):
    page = visit("#gaps")
    said = {
        "passes": ("no failure seen", "torch:gpu: open; 2 pass"),
        "hangs": ("not measured here", "torch:gpu: open; 1 not run"),
        "never-run": ("not measured here", "torch:gpu+fixes: open; none of its cases was run"),
        "long-gone": ("not measured here", "not verified: it passes on torch:gpu+fixes"),
        "rocm-a": ("reported, not measured here", "No target here has it"),
    }
    for name, (summary, within) in said.items():
        gap = page.locator(f"[data-gap={name}]")
        expect(gap.locator("summary")).to_contain_text(summary)
        gap.locator("summary").click()
        expect(gap).to_contain_text(within)


def test_gaps_can_be_searched_and_filtered(visit):
    page = visit("#gaps")
    page.fill("[name=text]", " LSTSQ  ")
    expect(page.locator("[data-gap]")).to_have_count(3)
    page.select_option("[name=framework]", "jax")
    expect(page.locator("[data-gap]")).to_have_attribute("data-gap", "rocm-b")


def test_the_matrix_is_folded_by_family_without_the_targets_that_ran_none_of_it(visit):
    page = visit("#matrix")
    linalg, images, sparse = (page.locator(f"[data-family={name}]") for name in ("linalg", "images", "sparse"))
    expect(linalg.get_by_role("link", name="solve on torch:gpu: 2 new wrong, 2 pass", exact=True)).to_have_text("✖ 2")
    expect(linalg.locator("thead th").last).to_have_text("ROCmnot measured")
    expect(images.locator("table")).to_have_count(0)
    images.locator("summary").click()
    expect(images.locator("thead th")).to_have_text(["op", "torch:cpu2.10.0", "torch:cpu2.9.1"])
    expect(images).to_contain_text("Not measured on torch:gpu, jax:cpu, torch:gpu+fixes")
    expect(sparse.locator("summary")).to_contain_text("not measured")


def test_of_many_runs_the_matrix_shows_the_largest_and_the_red(visit, tmp_path):
    cases = {3: SOLVES, 5: [wrong(SOLVES[0])]}
    runs = [
        stored_run(tmp_path / f"{n}.jsonl", cases.get(n, SOLVES[:1]), versions={"torch": f"2.{n}"}) for n in range(9)
    ]
    conformance("report", *runs, "--no-builtin-registry", "--html", tmp_path / "p.html")
    page = visit("#matrix", tmp_path / "p.html")
    expect(page.locator("thead small")).to_have_text(["2.3", "2.5"])
    page.select_option("[name=runs]", "every")
    expect(page.locator("thead small")).to_have_count(9)


def test_from_the_matrix_to_an_op_and_a_case(visit):
    page = visit("#matrix")
    page.get_by_role("link", name="solve on torch:gpu:").click()
    expect(page.locator("#op-gaps [data-gap]")).to_have_attribute("data-gap", "passes")
    expect(page.locator(".heat tbody td")).to_have_text(["✓", "✓", "✖", "✖"])
    expect(page.locator(".plot text.wrong")).not_to_have_count(0)
    page.locator(".list a").first.click()
    expect(page.locator("#heading")).to_have_text(SOLVES[2])
    expect(page.locator("tbody td")).to_have_text(["residual", "fail", "1e+6", "30", "", ""])


def test_an_elementwise_op_plots_its_error_against_its_argument(visit):
    page = visit("#op?op=i0")
    expect(page.locator(".plot figcaption")).to_have_text(["negative argument", "positive argument"])
    points = page.locator(".plot text:has(title)").evaluate_all(
        "all => all.map(one => [one.lastChild.textContent, one.getBBox().x, one.getBBox().y, one.classList[0]])"
    )
    at = {float(title.split("near ")[1]): place for title, *place in points}
    assert {argument: state for argument, (*_, state) in at.items()} == {
        **dict.fromkeys((-3e38, 1.5, 36.4), "pass"),
        **dict.fromkeys((-91.9, 88.7), "wrong"),
    }
    assert at[-3e38][0] < at[-91.9][0] and at[1.5][0] < at[36.4][0] < at[88.7][0]
    assert at[-91.9][1] < at[88.7][1] < at[1.5][1] < at[36.4][1] < at[-3e38][1]
    expect(visit(f"#case?id={SWEEP}").locator("tbody")).to_contain_text("x = -91.875")


def test_each_stored_value_comes_back_to_its_case_and_target(visit, tmp_path):
    """There are more distinct values than one byte can tell apart, and the targets have different checks."""
    rng, stored = random.Random(0), {"torch:gpu": {}, "torch:cpu": {}}
    for cases in stored.values():
        for case in [*rng.sample(LUS[:-1], 120), LUS[-1]]:
            argument = {"argument": {"x": "2"}} if rng.random() < 0.3 else {}
            cases[case] = [check(rng.randrange(1, 4000) / 100, **argument) for _ in range(rng.randrange(1, 5))]
    runs = [
        stored_run(tmp_path / target, [{"id": case, "checks": some} for case, some in cases.items()], target)
        for target, cases in stored.items()
    ]
    conformance("report", *runs, "--no-builtin-registry", "--html", tmp_path / "p.html")
    for target, cases in stored.items():
        page = visit(f"#case?id={LUS[-1]}&target={target}", tmp_path / "p.html")
        expect(page.locator("td:nth-child(3)")).to_have_text([f"{one['value']:g}" for one in cases[LUS[-1]]])


def test_results_that_were_not_judged_draw_no_empty_plot(visit):
    page = visit("#op?op=expm")
    expect(page.locator("#view")).to_contain_text("There is no error to plot")
    expect(page.locator("svg")).to_have_count(0)


def test_a_shape_names_its_batch(visit):
    for case, words in {LUS[4]: "batch 9 of 5×5", POOL: "batch 2 of 3×9×9", INV: "single 3×3"}.items():
        expect(visit(f"#cases?text={case}").locator(".list td > small")).to_have_text(words)
        expect(visit(f"#op?op={case.split('/')[0]}").locator(".heat thead")).to_contain_text(words)


def test_what_came_and_went_between_releases(visit, folder):
    page = visit("#changes")
    expect(page.locator("#view h3")).to_have_text("torch:cpu: torch 2.9.1 → torch 2.10.0")
    expect(page.locator("#view h4")).to_have_text(["Broke: 1 case", "Fixed: 1 case"])
    expect(page.locator("#view summary")).to_contain_text(
        ["inv: pass → error, 1 case", "det: error → pass, 1 casebefore: boom"]
    )
    assert re.findall("^#### (.*)", (folder / "report.md").read_text(), re.M) == ["Broke: 1", "Fixed: 1"]


def test_diff_writes_a_page_that_leads_with_the_changes(visit, folder, tmp_path):
    runs = [folder / "old.jsonl", folder / "new.jsonl"]
    done = conformance("diff", *runs, "--no-builtin-registry", "--json", "--html", tmp_path / "p.html")
    assert (done.returncode, json.loads(done.stdout)["worse"]) == (1, True)
    page = visit("", tmp_path / "p.html")
    expect(page.locator("h1")).to_contain_text("Something broke")
    page.locator("#view summary").first.click()
    page.get_by_role("link", name=INV).click()
    expect(page.locator("#view summary")).to_contain_text(["! new error torch:cpu (new)", "✓ pass torch:cpu (old)"])


def test_a_users_function_is_named_beside_its_target(visit, tmp_path):
    path = stored_run(tmp_path / "r.jsonl", [wrong(SOLVES[0]), wrong(INV)], calls={"solve": "my:f"}, own=["solve"])
    header, *rest = lines_of(path)
    header["selection"]["uses"] = ["solve=my:f"]
    path.write_text("".join(json.dumps(line) + "\n" for line in (header, *rest)))
    conformance("report", path, "--no-builtin-registry", "--html", tmp_path / "p.html")
    for view in ("", "#cases", "#matrix", "#op?op=solve"):
        expect(visit(view, tmp_path / "p.html").locator("#view")).to_contain_text("my:f")
    for case, is_own in {SOLVES[0]: True, INV: False}.items():
        page = visit(f"#case?id={case}", tmp_path / "p.html")
        expect(page.locator("#heading")).to_have_text(case)
        assert ("torch:gpu through my:f" in page.locator("summary").last.inner_text()) == is_own
        assert ("--use solve=my:f" in pasted(page.locator("#view"), "Run this case again")) == is_own


def test_text_stays_text(visit):
    expect(visit(f"#case?id={INV}&target=torch:gpu").locator("#view small").first).to_have_text(HOSTILE)
    views = ["", "#causes?cause=det", "#gaps?gap=det", "#changes", "#op?op=det", f"#cases?op={HOSTILE}", f"#{HOSTILE}"]
    for view in [*views, "#cases?op=inv"]:
        page = visit(view)
        expect(page.locator("#view")).to_contain_text("onerror")
        assert page.locator("img, a[href^=javascript]").count() == 0


def test_the_command_line_starts_without_the_report():
    code = "import sys, conformance.cli.commands; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "conformance.cli.judging" in loaded
    assert [name for name in loaded if name.startswith(("conformance.reports", "conformance.triage", "jinja2"))] == []


def test_a_gap_shows_its_symptom_size_explanation_and_way_out(visit, tmp_path):
    said = {"symptom": "number for number", "off_by": 0.01, "explanation": "tf32-factors", "way_out": "Use <b>float64"}
    (tmp_path / "g.toml").write_text(gap_text(outcome="wrong", message=None, **said))
    options = ["--registry", tmp_path / "g.toml", "--no-builtin-registry", "--html", tmp_path / "p.html"]
    conformance("report", stored_run(tmp_path / "r.jsonl", [wrong(SOLVES[0])]), *options)
    view = visit("#gaps?gap=g", tmp_path / "p.html").locator("#view")
    expect(view).to_contain_text("wrong: other numbers (off by up to 0.01), or right if factors are cut to TF32")
    expect(view).to_contain_text("Way out: Use <b>float64")
    expect(view).not_to_contain_text("None is known")
