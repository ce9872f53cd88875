"""index.html in a real Chromium. Every test also fails on a console message or a request for anything but the page."""

import math
import random
import shutil

import pytest
from made_up_runs import MARKUP, failure, row, skipped, write_run
from playwright.sync_api import expect, sync_playwright

from opmatrix import reports
from opmatrix.reports.write import write_reports

BF16 = {"dtype": "bf16", "layout": "nhwc"}
ROWS = [
    *(row(f"small{number}") for number in range(1200)),
    row("wide", **BF16),
    failure("wide", engine="eng47_k2=1", got=math.nan, error_ratio=math.inf, native_repro="Driver conv -n 2", **BF16),
    failure("tall", engine="eng47_k2=3", elements=20, **BF16),
    skipped("square", op="matmul", message="No engine for 4 x 4"),
    skipped("oblong", op="matmul", message="No engine for 4 x 9"),
    row("relu", op="pointwise", mode="relu_fwd"),
]
VIEWS = ["Matrix", "Failures", "Skips", "Accuracy", "Rows"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.fail("These tests need chromium on PATH.", pytrace=False)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def open_run(browser, tmp_path):
    complaints, contexts = [], []

    def open_page(rows, width=1280, scripts=True, **fields):
        write_reports(write_run(tmp_path, rows, **fields))
        address = (tmp_path / "index.html").as_uri()
        context = browser.new_context(
            viewport={"width": width, "height": 800},
            permissions=["clipboard-read", "clipboard-write"],
            java_script_enabled=scripts,
            offline=True,
        )
        contexts.append(context)
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.url == address or complaints.append(request.url))
        page.goto(address)
        page.wait_for_selector("#app" if scripts else "#plain")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not complaints


def show(page, view):
    tab = page.locator("#tabs a", has_text=view)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")


def copy(scope, title):
    button = scope.get_by_label(f"Copy: {title}").first
    button.click()
    expect(button).to_have_text("Copied")
    return button.evaluate("() => navigator.clipboard.readText()")


def test_the_top_says_who_ran_and_how_it_went(open_run):
    top = open_run(ROWS).locator("#top")
    for text in ("✗ failed", "LibDNN 1.2", "Test GPU", "real library on a GPU"):
        expect(top).to_contain_text(text)
    expect(top.locator(".total b")).to_have_text(["1,202", "2", "0", "0", "2"])


def test_open_a_cell_and_copy_its_command(open_run):
    page = open_run(ROWS)
    page.get_by_label("conv_fprop · bf16 · nhwc").click()
    drawer = page.get_by_role("dialog")
    expect(drawer.locator(".badge")).to_have_text(["✗ fail", "✗ fail", "✓ pass"])
    drawer.locator("summary").first.click()
    expect(drawer.locator(".worst dd")).to_have_text(["y[0, 1, 2, 3]", "NaN", "9", "∞", "2 of 200"])
    assert copy(drawer, "Run it again") == "opmatrix run conv/forward.yaml::wide"
    assert copy(drawer, "Without opmatrix") == "Driver conv -n 2"
    assert copy(drawer, "The case as YAML") == "op: conv_fprop\n"
    page.keyboard.press("Escape")
    expect(drawer).to_be_hidden()


def test_filter_and_search(open_run):
    page = open_run(ROWS)
    cells = page.locator("button.cell")
    expect(cells).to_have_text(["✓ 1k", "✗ 2", "\N{EN DASH} 2", "✓ 1"])
    page.get_by_label("engine", exact=True).select_option("eng47")
    expect(cells).to_have_text(["✗ 2"])
    page.get_by_role("searchbox").fill("TALL bf16")
    show(page, "Rows")
    expect(page.locator("#view .id")).to_have_text(["conv/forward.yaml::tall"])
    page.get_by_role("searchbox").fill("(no such row")
    expect(page.locator("#view")).to_have_text("No row matches these filters.")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#view details")).to_have_count(100)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#view details")).to_have_count(200)


def test_failures_skips_and_accuracy(open_run):
    page = open_run(ROWS)
    show(page, "Failures")
    expect(page.locator(".cause .chip")).to_contain_text(["dtype bf16", "layout nhwc", "engine eng47"])
    assert copy(page, "Run it again") == "opmatrix run conv/forward.yaml::tall"

    show(page, "Skips")
    expect(page.locator("#view h2")).to_contain_text("unsupported")
    expect(page.locator(".entry .size")).to_have_text(["2 rows"])

    show(page, "Accuracy")
    expect(page.locator("button.strip .value")).to_have_text(["0.25", "∞", "0.25"])
    bound = page.locator(".bound").first.bounding_box()["x"]
    assert page.locator(".within").first.bounding_box()["x"] < bound < page.locator(".over").first.bounding_box()["x"]


def test_backends_stand_side_by_side(open_run):
    page = open_run([row("a"), row("b"), row("a", backend="toy"), failure("b", backend="toy")])
    expect(page.locator(".matrix thead tr").first.locator("th")).to_have_text(["lib", "toy"])
    expect(page.locator("button.cell")).to_have_text(["✓ 2", "✗ 1"])
    show(page, "Backends")
    expect(page.locator(".patterns .badge")).to_have_text(["✓ pass", "✗ fail", "✓ pass", "✓ pass"])


def test_cells_agree_with_the_dataframe_and_need_no_colour(open_run, tmp_path):
    rng = random.Random(0)
    kinds = [{}, {"reason": "refused"}, {"outcome": "skip"}, {"outcome": "skip", "expect": "invalid:rule"}] * 2
    kinds += [{"outcome": outcome} for outcome in ("fail", "error", "xfail")]
    page = open_run(
        [row(f"c{number}", op=f"op{rng.randrange(100, 200)}", **rng.choice(kinds)) for number in range(250)]
    )
    cells = page.locator("button.cell").evaluate_all("cells => cells.map(c => [c.classList[1], c.textContent[0]])")
    assert [state for state, _ in cells] == reports.matrix(reports.load(tmp_path))["state"].tolist()
    assert len(set(dict(cells).values())) == 7


def test_text_stays_text(open_run):
    names = ["message", "yaml", "op", "dtype", "layout", "backend", "engine", "description", "known", "tensor"]
    texts = dict.fromkeys(names, MARKUP)
    rows = [failure(MARKUP, **texts), skipped("b", reason="constructor", **texts)]
    page = open_run(rows, version=MARKUP, device=MARKUP, problems=[MARKUP], stale_known=[MARKUP], command=MARKUP)
    for view in VIEWS:
        show(page, view)
        assert page.locator("#app img, #app script").count() == 0
    page.locator("#view summary").first.click()
    assert page.locator(".message").text_content() == MARKUP
    assert copy(page, "Run it again") == rows[0]["repro"]
    assert page.evaluate("window.broken") is None


@pytest.mark.parametrize("rows", [ROWS, []], ids=["halfway", "at_the_start"])
def test_a_killed_run_is_marked_unfinished(open_run, rows):
    page = open_run(rows, finished=False, planned=5000)
    expect(page.locator(".verdict")).to_have_text("! unfinished")
    expect(page.locator(".problems")).to_contain_text("of 5,000 cases")


def test_a_phone_never_scrolls_the_page_sideways(open_run):
    types = [row(f"long_name_{'x' * 80}", dtype=f"int{bits}", engine=f"e{bits}") for bits in range(12)]
    page = open_run([*types, *ROWS], width=375)
    for view in VIEWS:
        show(page, view)
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, view


def test_without_scripts_the_page_shows_the_summary(open_run):
    expect(open_run(ROWS, scripts=False).locator("#plain")).to_contain_text("1,202 pass, 2 fail")
