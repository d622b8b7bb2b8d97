"""The HTML report, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.helpers import conformance, error, gap_text, stored_run, wrong

HOSTILE = '</script><img src=x onerror="document.title=1">'
SOLVES = [f"solve/even/{n}x{n}/float32" for n in (31, 32, 33, 34)]
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    cases = [
        *SOLVES[:2],
        *map(wrong, SOLVES[2:]),
        error("inv/even/3x3/float64", HOSTILE),
        error("det/even/3x3/float32"),
    ]
    cases += [
        {"id": "qr/even/3x3/float32", "outcome": "unsupported"},
        {"id": "lu/even/3x3/float32", "outcome": "skipped"},
    ]
    files = [stored_run(folder / "a.jsonl", cases), stored_run(folder / "b.jsonl", SOLVES, "torch:cpu", platform="cpu")]
    (folder / "g.toml").write_text(gap_text(where="op=det", title=HOSTILE, upstream=["javascript:alert(1)"]))
    assert conformance("report", *files, "--registry", folder / "g.toml", "--html", folder / "r.html").returncode == 0
    return (folder / "r.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, url):
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda fault: faults.append(fault))
    page.on("console", lambda message: faults.append(message.text))
    page.goto(url)
    yield page
    page.close()
    assert faults == []


def test_the_first_screen(page):
    expect(page.locator("h1")).to_have_text("The gate fails")
    expect(page.locator(".causes li").first).to_contain_text("silent wrong answer")
    rows = {row.split()[0]: row for row in page.locator(".matrix tbody tr").all_inner_texts()}
    for op, words in {"solve": "2 new wrong", "det": "1 known error", "qr": "1 unsupported", "lu": "1 skipped"}.items():
        assert words in rows[op]
    assert (rows["det"].count("not measured"), "pass" in rows["det"], "reported" in rows["solve"]) == (2, False, True)


def test_from_the_matrix_to_a_case_by_keyboard(page):
    page.locator(".matrix td.wrong a").press("Enter")
    expect(page.locator(".heat tbody td")).to_have_text(["✓", "✓", "✖", "✖"])
    expect(page.locator("#charts svg text.wrong")).not_to_have_count(0)
    page.locator("#list a").first.press("Enter")
    expect(page.locator("#case")).to_be_focused()
    expect(page.locator("#case tbody tr")).to_contain_text("residualfail1e+630")
    expect(page.locator("#case")).to_contain_text(f"conformance run --target torch:gpu --where id={SOLVES[2]}")
    expect(page.locator("#case")).to_contain_text(f"conformance repro {SOLVES[2]} --target torch:gpu")


def test_filters_live_in_the_url(page):
    page.select_option("[name=show]", "disagree")
    expect(page.locator("#list tbody tr")).to_have_count(2)
    page.select_option("[name=show]", "new")
    page.select_option("[name=dtype]", "float64")
    page.fill("[name=text]", "onerror")
    page.reload()
    expect(page.locator("#list tbody a")).to_have_text(["inv/even/3x3/float64"])


def test_text_stays_text(page, url):
    page.goto(url + "#op=inv&case=inv/even/3x3/float64")
    expect(page.locator("#case pre").first).to_have_text(HOSTILE)
    expect(page.locator("[data-gap=g] summary")).to_contain_text(HOSTILE)
    assert page.locator("img, a[href^=javascript]").count() == 0


def test_a_phone_needs_no_sideways_scrolling_and_dark_is_dark(page, url):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(url + f"#op=solve&case={SOLVES[2]}")
    expect(page.locator(".heat")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 24)"
