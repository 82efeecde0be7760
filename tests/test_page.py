"""The HTML page, driven in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.builders import kineto, save
from tests.conftest import missing

TYPED = "<img src=x onerror=y>"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@contextmanager
def opened(browser, path):
    page, faults = browser.new_page(viewport={"width": 1300, "height": 900}), []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url != path.as_uri() and faults.append(request.url))
    page.goto(path.as_uri())
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 1300
    assert faults == []
    page.close()


def click_middle(page, target):
    """Plotly lays its own surface over the shapes, so the click goes by place."""
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    page.wait_for_selector(".hovertext")
    page.mouse.down()
    page.mouse.up()


def test_every_sample_draws_and_clicks_pick_and_zoom(browser, samples, tmp_path):
    with opened(browser, samples.html(tmp_path / "page.html")) as page:
        expect(page.locator("#history .finding")).to_contain_text("block_1/ffn went from")
        expect(page.locator("#comparison .main-svg .bars")).to_have_count(2)
        click_middle(page, page.locator("#history .bars .point").nth(2))
        expect(page.locator("#run")).to_have_attribute("data-run", "night-03")
        block = page.locator("#run .slice", has_text="block_0").locator("path")
        narrow = block.bounding_box()["width"]
        click_middle(page, block)
        page.wait_for_timeout(1500)
        assert (
            page.locator("#run .icicle .slice", has_text="block_0").locator("path").bounding_box()["width"]
            > 2 * narrow
        )
        for at, run in enumerate(samples.runs().column("run")):
            page.get_by_label("Run", exact=True).select_option(index=at)
            expect(page.locator("#run .slice").first, run).to_be_attached()
            assert page.locator("#run .chart:not(.js-plotly-plot)").count() == 0


def test_the_table_sorts_filters_and_picks(browser, samples, tmp_path):
    with opened(browser, samples.html(tmp_path / "page.html")) as page:
        page.get_by_label("Filter").fill("256-768")
        page.locator("#history th", has_text="run").first.click()
        names = page.locator("#history tbody tr:visible td:first-child")
        expect(names).to_have_text(["night-09", "night-10", "night-11", "night-12"])
        page.get_by_label("Filter").fill("gpus")
        names.click()
        expect(page.locator("#run .finding", has_text="Straggler")).to_contain_text("rank 2")


def test_names_stay_text(browser, db, tmp_path):
    layers = {"<b>bold &amp;": 400, "<!--<script>": 100, "k" * 3000: 100}
    for name, time in (("</script>", 400), (TYPED, 900)):
        content = kineto.training(
            layers | {"<b>bold &amp;": time}, ops={"<a href=x>op</a>": 0.7, "k" * 3000: 0.3}
        )
        db.ingest(save(tmp_path / f"{time}.json", content), run=name, tags={TYPED: TYPED})
    with opened(browser, db.html(tmp_path / "page.html")) as page:
        expect(page.locator("#history td").first).to_have_text(TYPED)
        expect(page.locator("#history .xtick text").nth(1)).to_have_text(TYPED)
        expect(page.locator("#comparison .ytick text").first).to_have_text("<b>bold &amp;")
        assert page.locator("main img, main a").count() == 0


def test_a_pair_opens_with_its_comparison(browser, samples, tmp_path):
    with opened(browser, samples.html(tmp_path / "page.html", diff=("night-02", "night-10"))) as page:
        assert page.locator("section").first.get_attribute("id") == "comparison"
        expect(page.locator("#comparison .ytick text").first).to_have_text("block_1/ffn")
