"""The HTML page, driven in headless Chromium."""

import random
import re
import shutil
from contextlib import contextmanager
from itertools import pairwise

import pytest
from playwright.sync_api import expect, sync_playwright

import profdb
from tests.builders import kineto, save
from tests.conftest import missing

TYPED = "<img src=x onerror=y>"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
DESKTOP = {"viewport": {"width": 1300, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}

# For each chart: whether it is empty, and its texts that leave it or lie on one another.
FLAWS = """() => [...document.querySelectorAll(".chart")].flatMap((chart) => {
    const frame = chart.getBoundingClientRect();
    const texts = [...chart.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
    const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    const flawed = texts.filter(([, box], at) => box.left < frame.left - 1 || box.right > frame.right + 1
        || texts.slice(0, at).some(([, other]) => overlap(box, other)));
    const empty = chart.querySelector(".series *, .node") ? [] : [["is empty"]];
    return [...flawed, ...empty].map(([text]) => `${chart.ariaLabel}: ${text}`);
})"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module")
def sample_page(samples, tmp_path_factory):
    return samples.html(tmp_path_factory.mktemp("page") / "page.html")


@pytest.fixture(scope="module")
def even_page(tmp_path_factory):
    """Runs a to d. Layer `first` takes 100, 200, 300 and 400 µs, and `second` always 100 µs."""
    folder = tmp_path_factory.mktemp("even")
    db = profdb.open(folder / "store")
    for number, run in enumerate("abcd", 1):
        content = kineto.training({"first": 100 * number, "second": 100}, wait=0)
        db.ingest(save(folder / f"{run}.json", content), run=run)
    return db.html(folder / "page.html")


@contextmanager
def opened(browser, path, device=DESKTOP, **options):
    page, faults = browser.new_page(**device, **options), []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url != path.as_uri() and faults.append(request.url))
    page.goto(path.as_uri())
    settle(page)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert faults == []
    page.close()


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def chart(page, title):
    found = page.get_by_role("application", name=title, exact=True)
    found.scroll_into_view_if_needed()
    return found


def texts(parent, selector):
    return parent.locator(selector).all_text_contents()


def tip(chart):
    return texts(chart, ".tooltip div")


def middle(target):
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def spot(chart, x_tick, y_tick):
    """Where two ticks' lines cross."""
    across, up = chart.locator(".x-ticks"), chart.locator(".y-ticks")
    return middle(across.get_by_text(x_tick, exact=True))[0], middle(up.get_by_text(y_tick, exact=True))[1]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_every_sample_draws_with_readable_labels(browser, samples, sample_page, device):
    with opened(browser, sample_page, device) as page:
        expect(page.locator("#history .finding")).to_contain_text("block_1/ffn went from")
        assert texts(chart(page, "Step time"), ".marker text")[0].startswith("block_1/ffn +")
        assert texts(chart(page, "Peak memory"), ".marker text") == ["block_1/ffn"]
        page.get_by_label("History", exact=True).select_option(index=1)
        drawn = set()
        for at, run in enumerate(samples.runs().column("run")):
            page.get_by_label("Run", exact=True).select_option(index=at)
            settle(page)
            assert page.evaluate(FLAWS) == [], run
            assert page.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"], run
            drawn.update(texts(page, "#run .card:has(.chart) h3"))
        assert drawn == {
            "Op hierarchy",
            "Roofline",
            "Steps",
            "Devices",
            "Host-op step diffs",
            "Memory over time",
        }


def test_the_page_is_small(even_page):
    assert even_page.stat().st_size < 100_000


def test_marks_lie_at_their_values_and_pick_their_run(browser, even_page):
    with opened(browser, even_page) as page:
        trend = chart(page, "Step time")
        assert texts(trend, ".y-ticks text") == ["0", "100 µs", "200 µs", "300 µs", "400 µs", "500 µs"]
        page.mouse.move(*spot(trend, "b", "300 µs"))
        assert tip(trend)[::2] == ["b", "300.00 µs"]
        assert middle(trend.locator(".outline")) == pytest.approx(spot(trend, "b", "300 µs"), abs=1.5)
        page.mouse.move(0, 0)
        assert tip(trend) == []

        layers = chart(page, "Time by layer")
        x, y = spot(layers, "b", "200 µs")
        page.mouse.move(x, y + 4)
        assert tip(layers) == ["b", "first: 200.00 µs"]
        page.mouse.move(x, y - 4)
        assert tip(layers) == ["b", "second: 100.00 µs"]
        page.mouse.click(x, y)
        expect(page.locator("#run")).to_have_attribute("data-run", "b")


def test_signed_bars_stand_on_zero(browser, sample_page):
    with opened(browser, sample_page) as page:
        changes = chart(page, "Largest changes by layer")
        zero, two_ms = (middle(changes.get_by_text(text, exact=True))[0] for text in ("0", "2 ms"))
        nets = page.evaluate("DATA.comparisons[0].parts.map((part) => part.net)")
        assert min(nets) < 0 < max(nets)
        for net, bar in zip(nets, changes.locator(".series rect").all(), strict=True):
            box, end = bar.bounding_box(), zero + (two_ms - zero) * net / 2e9
            assert [box["x"], box["x"] + box["width"]] == pytest.approx(sorted([zero, end]), abs=2)
        page.mouse.move(*middle(changes.locator(".series rect").first))
        assert tip(changes)[0].startswith("block_1/ffn")


def test_the_legend_hides_series_and_a_drag_zooms(browser, even_page):
    with opened(browser, even_page) as page:
        layers = chart(page, "Time by layer")
        first = page.locator("#history").get_by_role("button", name="first")
        first.click()
        assert texts(layers, ".y-ticks text")[-1] == "100 µs"
        first.dblclick()
        assert texts(layers, ".y-ticks text")[-1] == "400 µs"
        assert layers.locator(".series path").count() == 1

        (start, y), (end, _) = spot(layers, "b", "100 µs"), spot(layers, "c", "100 µs")
        page.mouse.move(start - 10, y)
        page.mouse.down()
        page.mouse.move(end + 10, y)
        page.mouse.up()
        assert texts(layers, ".x-ticks text") == ["b", "c"]
        expect(page.locator("#run")).to_have_attribute("data-run", "d")
        page.get_by_role("button", name="Zoom out").click()
        assert texts(layers, ".x-ticks text") == ["a", "b", "c", "d"]


def test_the_icicle_zooms_in_and_out(browser, even_page):
    with opened(browser, even_page) as page:
        tree = chart(page, "Op hierarchy")
        node = tree.locator(".node", has_text="second").locator("rect")

        def share():
            return pytest.approx(node.bounding_box()["width"] / tree.bounding_box()["width"], abs=0.01)

        assert share() == 0.2
        page.mouse.click(*middle(node))
        assert share() == 1
        page.mouse.click(*middle(node))
        assert share() == 0.2
        page.mouse.click(*middle(node))
        page.locator("#run").get_by_role("button", name="all").click()
        assert share() == 0.2


def test_the_roofline_and_memory_have_their_own_forms(browser, sample_page):
    with opened(browser, sample_page) as page:
        memory = chart(page, "Memory over time")
        assert texts(memory, ".marker text") == ["peak 7.66 MB"]
        assert set(re.findall("[A-Z]", memory.locator(".line").get_attribute("d"))) == {"M", "H", "V"}
        page.get_by_label("Run", exact=True).select_option("synthetic-gpus")
        settle(page)
        roofline = chart(page, "Roofline")
        assert all(re.fullmatch(r"\d0* [GTP]flop/s", text) for text in texts(roofline, ".y-ticks text"))
        roof, dot = roofline.locator(".line"), roofline.locator(".bubble").first
        assert roof.bounding_box()["y"] < middle(dot)[1]
        page.mouse.move(*middle(dot))
        assert tip(roofline) == ["aten::mm", "169.16 Tflop/s for 78.00 ms"]


def test_keys_reach_the_marks_and_the_focus_survives(browser, even_page):
    with opened(browser, even_page) as page:
        layers = chart(page, "Time by layer")
        page.locator("#history .legend button:visible").last.focus()
        press(page, "Tab", "End", "ArrowLeft", "ArrowUp")
        assert tip(layers) == ["c", "second: 100.00 µs"]
        page.set_viewport_size({"width": 700, "height": 900})
        settle(page)
        assert page.evaluate(FLAWS) == []
        assert tip(layers) == ["c", "second: 100.00 µs"]
        press(page, "Enter")
        expect(page.locator("#run")).to_have_attribute("data-run", "c")
        expect(layers).to_be_focused()

        page.get_by_label("Run", exact=True).focus()
        press(page, "ArrowUp", "ArrowUp")
        expect(page.locator("#run")).to_have_attribute("data-run", "a")

        page.get_by_label("Run", exact=True).select_option("d")
        settle(page)
        tree = chart(page, "Op hierarchy")
        tree.focus()
        press(page, "ArrowDown", "ArrowRight", "Enter", "ArrowDown")
        assert texts(tree, ".node text")[0] == "second"
        assert tip(tree)[:2] == ["aten::mm", "10.0% of all"]


def test_a_phone_scrolls_over_charts_and_taps_read_before_they_pick(browser, even_page):
    with opened(browser, even_page, PHONE) as page:
        trend = chart(page, "Step time")
        page.touchscreen.tap(*spot(trend, "a", "200 µs"))
        assert tip(trend)[0] == "a"
        expect(page.locator("#run")).to_have_attribute("data-run", "d")

        x, y = spot(trend, "b", "300 µs")
        touch = page.context.new_cdp_session(page)
        for kind, rise in (("touchStart", 0), ("touchMove", 40), ("touchMove", 100), ("touchMove", 101)):
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - rise}]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
        settle(page)
        assert page.evaluate("scrollY") > 50

        page.touchscreen.tap(*spot(chart(page, "Step time"), "a", "200 µs"))
        expect(page.locator("#run")).to_have_attribute("data-run", "a")


def test_tables_on_a_phone_scroll_sideways_and_keep_their_names(browser, sample_page):
    with opened(browser, sample_page, PHONE) as page:
        name = page.locator("#history td").first
        before = name.bounding_box()
        assert max(row.bounding_box()["height"] for row in page.locator("#history tbody tr").all()) < 35
        assert page.locator("#history .scroll").evaluate(
            "(table) => (table.scrollBy(300, 0), table.scrollLeft)"
        )
        assert name.bounding_box() == before
        assert min(cell.bounding_box()["width"] for cell in page.locator("#run td.long").all()) > 120


def test_dark_mode_follows_the_system(browser, even_page):
    def lightness(selector, paint):
        colour = page.locator(selector).first.evaluate("(it, paint) => getComputedStyle(it)[paint]", paint)
        numbers = [float(number) for number in re.findall(r"[\d.]+", colour)]
        return numbers[0] if colour.startswith("oklab") else sum(numbers) / 765

    with opened(browser, even_page) as page:
        for scheme, sign in (("light", 1), ("dark", -1)):
            page.emulate_media(color_scheme=scheme)
            assert sign * (lightness(".card", "backgroundColor") - lightness(".y-ticks text", "fill")) > 0.4
            assert sign * (lightness(".node rect", "fill") - lightness(".node text", "fill")) > 0.4
            assert sign * (lightness("body", "backgroundColor") - lightness("td", "color")) > 0.6


def test_ticks_are_round_and_have_units(browser, even_page):
    with opened(browser, even_page) as page:

        def ticks(axis, span, most=6):
            return page.evaluate("(given) => ticks(...given)", [axis, span, most])

        for axis, span, expected in (
            ({"unit": "ps"}, [0, 1.7e9], "0|500 µs|1 ms|1.5 ms"),
            ({"unit": "bytes"}, [-2.2e6, 2.2e6], "-2 MB|-1 MB|0|1 MB|2 MB"),
            ({"unit": "fraction"}, [0, 0.0035], "0|0.1%|0.2%|0.3%"),
            ({"unit": "ps", "log": True}, [9e6, 2e10], "10 µs|100 µs|1 ms|10 ms"),
            ({"log": True}, [0.15, 3], "0.2|0.5|1|2"),
            ({"whole": True}, [999.5, 1001.5], "1,000|1,001"),
        ):
            assert "|".join(tick["text"] for tick in ticks(axis, span)) == expected
        chance = random.Random(1)
        for _ in range(100):
            low = 10 ** chance.uniform(-4, 12)
            high = low * (1 + 10 ** chance.uniform(-3, 5))
            found = ticks({"log": chance.random() < 0.5}, [low, high])
            assert 2 <= len({tick["text"] for tick in found}) == len(found) <= 7
            assert all(low <= a["value"] < b["value"] <= high for a, b in pairwise(found))


def test_a_thousand_runs_and_their_shifts_stay_readable(browser, even_page):
    with opened(browser, even_page, PHONE) as page:
        page.evaluate("""() => {
            const runs = Array.from({ length: 1000 }, (_, at) => `nightly-${at}`);
            runs.forEach((run) => RUNS.set(run, { ...DATA.runs[0], run }));
            const layers = ["first", "second"].map((name) => ({ name, time_ps: runs.map((_, at) => 1e6 * at) }));
            const shift = { cause: "first", base_ps: 1, new_ps: 2, delta_ps: 1, change: 1 };
            const shifts = runs.filter((_, at) => at % 25 === 1).map((run) => ({ ...shift, run }));
            showHistory(DATA.histories.push({ title: "long", runs, layers, shifts }) - 1);
        }""")
        settle(page)
        assert page.evaluate(FLAWS) == []
        layers = chart(page, "Time by layer")
        assert layers.locator(".marker").count() == 40
        assert layers.locator(".series *").count() == 2
        layers.focus()
        press(page, "End", "Shift+ArrowLeft")
        assert tip(layers) == ["nightly-989", "first: 989.00 µs"]
        press(page, "ArrowUp", "ArrowUp")
        assert tip(layers)[0] == "Shift at nightly-976"


def test_the_table_sorts_filters_and_picks(browser, sample_page):
    with opened(browser, sample_page) as page:
        page.get_by_label("Filter").fill("256-768")
        page.locator("#history th", has_text="run").first.click()
        names = page.locator("#history tbody tr:visible td:first-child")
        expect(names).to_have_text(["night-09", "night-10", "night-11", "night-12"])
        page.get_by_label("Filter").fill("gpus")
        names.click()
        expect(page.locator("#run .finding", has_text="Straggler")).to_contain_text("rank 2")


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_names_stay_text(browser, db, tmp_path, device):
    bold = "<b>bold &amp;"
    layers = {bold: 400, "<!--<script>": 100, "k" * 3000: 100}
    for name, time in (("</script>", 400), (TYPED, 900)):
        content = kineto.training(layers | {bold: time}, ops={"<a href=x>op</a>": 0.7, "k" * 3000: 0.3})
        db.ingest(save(tmp_path / f"{time}.json", content), run=name, tags={TYPED: TYPED})
    with opened(browser, db.html(tmp_path / "page.html"), device) as page:
        expect(page.locator("#history td").first).to_have_text(TYPED)
        assert texts(chart(page, "Step time"), ".x-ticks text")[0] == "</script>"
        assert bold in texts(page, "#history .legend button")
        assert texts(page, "#comparison .names text")[0] == bold
        tree = chart(page, "Op hierarchy")
        tree.focus()
        press(page, "ArrowDown", "Enter", "ArrowDown")
        assert texts(tree, ".node text")[0] == bold
        assert tip(tree)[0] == "<a href=x>op</a>"
        assert page.locator("main img, main a, .chart b, .legend b").count() == 0
        assert page.evaluate(FLAWS) == []


def test_a_pair_opens_with_its_comparison(browser, samples, tmp_path):
    with opened(browser, samples.html(tmp_path / "page.html", diff=("night-02", "night-10"))) as page:
        assert page.locator("section").first.get_attribute("id") == "comparison"
        assert texts(page, "#comparison .names text")[0] == "block_1/ffn"
