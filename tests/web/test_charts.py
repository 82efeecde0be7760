"""The charts: where their marks lie, and how they answer to mouse, touch and keys."""

import random
import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from profdb.render.cells import cell_formatter
from tests.web.browsing import FLAWS, PHONE, chart, middle, opened, press, settle, spot, texts, tip, visit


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
        expect(page.get_by_label("Run", exact=True)).to_have_value("b")


def test_the_legend_hides_series_and_a_drag_zooms(browser, even_page):
    with opened(browser, even_page) as page:
        layers = chart(page, "Time by layer")
        first = page.get_by_role("button", name="first")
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
        assert "#run" not in page.url
        page.get_by_role("button", name="Zoom out").click()
        assert texts(layers, ".x-ticks text") == ["a", "b", "c", "d"]


def test_the_icicle_zooms_in_and_out(browser, even_page):
    with opened(browser, even_page, "#run") as page:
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
        page.reload()
        settle(page)
        assert share() == 1
        page.get_by_role("button", name="all ›").click()
        assert share() == 0.2


def test_keys_reach_the_marks_and_the_focus_survives(browser, even_page):
    with opened(browser, even_page) as page:
        layers = chart(page, "Time by layer")
        page.locator(".legend button:visible").last.focus()
        press(page, "Tab", "End", "ArrowLeft", "ArrowUp")
        assert tip(layers) == ["c", "second: 100.00 µs"]
        page.set_viewport_size({"width": 700, "height": 900})
        settle(page)
        assert page.evaluate(FLAWS) == []
        assert tip(layers) == ["c", "second: 100.00 µs"]
        press(page, "Enter")
        expect(page.get_by_role("heading", name="Run", exact=True)).to_be_focused()

        for keys, run in ((["Tab"], "c"), (["ArrowUp"], "b"), (["ArrowUp"], "a"), (["End"], "d")):
            press(page, *keys)
            settle(page)
            assert page.url.endswith(f"#run?run={run}")
            expect(page.get_by_label("Run", exact=True)).to_be_focused()

        tree = chart(page, "Op hierarchy")
        tree.focus()
        press(page, "ArrowDown", "ArrowRight", "Enter", "ArrowDown")
        assert texts(tree, ".node text")[0] == "second"
        assert tip(tree)[:2] == ["aten::mm", "10.0% of all"]


def test_a_phone_scrolls_over_charts_and_taps_read_before_they_pick(browser, even_page):
    with opened(browser, even_page, device=PHONE) as page:
        trend = chart(page, "Step time")
        page.touchscreen.tap(*spot(trend, "a", "200 µs"))
        assert tip(trend)[0] == "a"
        assert "#run" not in page.url

        x, y = spot(trend, "b", "300 µs")
        touch = page.context.new_cdp_session(page)
        for kind, rise in (("touchStart", 0), ("touchMove", 40), ("touchMove", 100), ("touchMove", 101)):
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - rise}]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
        settle(page)
        assert page.evaluate("scrollY") > 50

        page.touchscreen.tap(*spot(chart(page, "Step time"), "a", "200 µs"))
        expect(page.get_by_label("Run", exact=True)).to_have_value("a")


def test_dark_mode_follows_the_system(browser, even_page):
    def lightness(selector, paint):
        colour = page.locator(selector).first.evaluate("(it, paint) => getComputedStyle(it)[paint]", paint)
        numbers = [float(number) for number in re.findall(r"[\d.]+", colour)]
        return numbers[0] if colour.startswith("oklab") else sum(numbers) / 765

    with opened(browser, even_page, "#run") as page:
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


def test_numbers_read_as_in_the_terminal(browser, even_page):
    chance = random.Random(2)
    names = "time_ps delta_ps net_bytes held_bytes flops flops_per_s bytes_per_s tokens_per_s sum(time_ps)"
    amounts = [0, 1, 1125, 1375, 999_994, 999_996, 2.5, 1005, 10**15]
    amounts += [round(10 ** chance.uniform(0, 15)) for _ in range(200)]
    fractions = [0, 0.0004, 0.0006, 0.00125, 0.0625, 1, 12.345, *(chance.random() for _ in range(200))]
    cases = [(name, value) for name in names.split() for value in amounts]
    cases += [
        (name, value) for name in ("time_fraction", "net_change", "saving_share") for value in fractions
    ]
    cases += [(name, -value) for name, value in cases if value]
    with opened(browser, even_page) as page:
        shown = page.evaluate("(cases) => cases.map((each) => cellText(...each))", cases)
    assert shown == [cell_formatter(name)(value) for name, value in cases]


def test_a_thousand_runs_and_their_shifts_stay_readable(browser, even_page):
    with opened(browser, even_page, device=PHONE) as page:
        page.evaluate("""() => {
            const runs = Array.from({ length: 1000 }, (_, at) => `nightly-${at}`);
            DATA.runs = runs.map((run) => ({ ...DATA.runs[0], run }));
            const layers = ["first", "second"].map((name) => ({ name, amounts: runs.map((_, at) => 1e6 * at) }));
            const shift = { cause: "first", base_ps: 1, new_ps: 2, delta_ps: 1, change: 1, diff: {} };
            const shifts = runs.filter((_, at) => at % 25 === 1).map((run) => ({ ...shift, run }));
            DATA.histories = [{ title: "long", unit: "ps", runs, layers, shifts, unjudged: runs.slice(-2) }];
        }""")
        visit(page, "history")
        assert page.evaluate(FLAWS) == []
        layers = chart(page, "Time by layer")
        assert layers.locator(".marker").count() == 40
        assert layers.locator(".series *").count() == 2
        layers.focus()
        press(page, "End", "Shift+ArrowLeft")
        assert tip(layers) == ["nightly-989", "first: 989.00 µs"]
        press(page, "ArrowUp", "ArrowUp")
        assert tip(layers)[0] == "Shift at nightly-976"
