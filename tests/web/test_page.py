"""The page as one file, driven in headless Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from profdb.model.units import change_text, size_text, time_text
from tests.builders import SAMPLES, kineto, save
from tests.web.browsing import (
    DESKTOP,
    FLAWS,
    PHONE,
    TYPED,
    assert_shows,
    card,
    chart,
    click,
    column,
    middle,
    opened,
    press,
    search,
    settle,
    table,
    texts,
    tip,
    visit,
)

REPORTS = {
    "Layers": "layers",
    "Ops": "top-ops",
    "Kernels": "kernels",
    "Shapes": "shapes",
    "Time wasted against the peak": "wasted",
}


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_every_sample_draws_with_readable_labels(browser, samples, sample_page, device):
    def assert_readable(name):
        assert page.evaluate(FLAWS) == [], name
        assert page.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"], name

    with opened(browser, sample_page, device=device) as page:
        assert texts(chart(page, "Step time"), ".marker text")[0].startswith("block_1/ffn +")
        assert texts(chart(page, "Peak memory"), ".marker text") == ["block_1/ffn"]
        assert len(table(page, "Runs")) == 12
        visit(page, "history", series="all runs")
        assert len(table(page, "Runs")) == len(samples.runs())
        visit(page, "comparison")
        assert_readable("comparison")
        drawn = set()
        for run in samples.runs().column("run"):
            if not re.match("night-(0|1[01])", run):
                visit(page, "run", run=run)
                assert_readable(run)
                assert texts(page, "h3")[0] == "Findings"
                drawn.update(texts(page, "h3"))
        # No sample is of a server.
        assert set(page.evaluate("SECTIONS.map((each) => each.title)")) - drawn == {"Steps by kind"}


def test_a_shift_opens_its_comparison_with_the_commands_figures(browser, samples, sample_page):
    (shift,) = samples.changes("night-*")
    with opened(browser, sample_page) as page:
        for words in (shift["why"], shift["tags"], change_text(shift["change"]), time_text(shift["new_ps"])):
            expect(page.locator(".shift")).to_contain_text(words)
        page.locator(".shift b").click()
        settle(page)
        for by in ("op", "shape", "layer"):
            click(page, by)
            diff = samples.diff("night-08", "night-09", by=by)
            assert_shows(page, f"Changes by {by}", diff)
        assert texts(page, "h3")[0] == diff.notes[0]
        assert texts(page, ".notes li") == [note for note in diff.notes[1:] if note[0] != " "]
        assert texts(page, ".cause b")[: len(diff.causes)] == diff.causes.column("name")
        assert texts(page, ".remark")[0] == diff.column("why")[0]

        waterfall = chart(page, "The step's change")
        zero, last = (
            middle(each)[0]
            for each in (waterfall.get_by_text("0", exact=True), waterfall.locator(".axis").last)
        )
        *parts, whole = (bar.bounding_box() for bar in waterfall.locator(".series rect").all())
        reached = zero
        for delta, box in zip(diff.causes.column("net_ps"), parts, strict=True):
            assert box["x"] + box["width"] * (delta < 0) == pytest.approx(reached, abs=2.5)
            reached = box["x"] + box["width"] * (delta > 0)
        assert reached == pytest.approx(last, abs=2.5)
        assert whole["width"] == pytest.approx(abs(reached - zero), abs=2.5)

        (block,) = (
            row
            for row in samples.diff("night-08", "night-09", by="layer", depth=1)
            if row["name"] == "block_1"
        )
        nodes = texts(chart(page, "Hierarchy by change"), ".node")
        assert f"block_1{change_text(block['net_change'])}" in nodes

        click(page, "kernel")
        expect(card(page, "Changes by kernel")).to_contain_text("These runs have no kernels")


def test_a_run_shows_the_commands_figures(browser, samples, sample_page):
    run = "synthetic-gpus"
    with opened(browser, sample_page, f"#run?run={run}") as page:
        for title, report in REPORTS.items():
            assert_shows(page, title, samples.report(report, run))
        advice = samples.advise(run)
        assert texts(page, ".finding p:not([class])") == advice.column("evidence")
        compute = texts(chart(page, "Where a step goes"), ".figures text")[0].partition(" · ")[2]
        assert f"{compute} compute" in advice.notes[0]
        assert texts(chart(page, "Ranks"), ".marker text") == ["straggler: rank 2"]
        assert texts(card(page, "Ranks"), ".marked td")[0] == "rank 2"

        roofline = chart(page, "Roofline")
        assert all(re.fullmatch(r"\d+ Tflop/s", text) for text in texts(roofline, ".y-ticks text"))
        page.mouse.move(*middle(roofline.locator(".bubble").first))
        assert tip(roofline) == [
            "aten::mm [8192,4096] [4096,4096]",
            "169.16 Tflop/s for 78.00 ms",
            "54.2% of the peak",
        ]

        visit(page, "run", run="night-12")
        assert "block_1" in texts(chart(page, "Op hierarchy"), ".node text")[:6]
        assert "block_1.ffn" not in texts(chart(page, "Op hierarchy"), ".node text")
        assert_shows(page, "Who holds the peak", samples.report("memory-peak", "night-12"))
        assert texts(chart(page, "Memory over time"), ".marker text") == ["peak 15.33 MB"]
        visit(page, "run", run="allocation-log")
        expect(page.locator(".missing li", has_text="Who holds the peak")).to_contain_text(
            "allocations and no frees"
        )


def test_a_tree_or_table_that_is_cut_says_so(browser, db, load, tmp_path):
    load(kineto.training({f"layer_{number}": 100 for number in range(400)}, steps=1, wait=0), jobs=1)
    ((nodes,),) = db.query("select count(*) from op_tree where tree = 'scope' and time_fraction > 0").rows
    with opened(browser, db.html(tmp_path / "page.html")) as page:
        assert f"The smallest {nodes - 1500} nodes are left out." in card(page, "Op hierarchy").inner_text()
        assert "The first 10 of 200 rows. Further rows are left out" in card(page, "Layers").inner_text()
        card(page, "Layers").get_by_text("Show more").click()
        assert len(table(page, "Layers")) == 200


def test_the_url_holds_the_view(browser, sample_page):
    with opened(browser, sample_page) as page:
        page.get_by_role("button", name="step time").click()
        slowest_first = column(page, "Runs", "run")
        assert slowest_first[0] == "night-12"
        click(page, "night-03")
        page.get_by_label("Filter Ops").fill("aten::*mm")
        assert column(page, "Ops", "op") and all(op.endswith("mm") for op in column(page, "Ops", "op"))
        before = table(page, "Ops")
        page.reload()
        settle(page)
        assert table(page, "Ops") == before
        page.go_back()
        settle(page)
        assert column(page, "Runs", "run") == slowest_first
        expect(page.get_by_role("link", name="night-03")).to_be_in_viewport()


def test_one_search_finds_runs_layers_ops_and_kernels(browser, sample_page):
    with opened(browser, sample_page) as page:
        assert search(page, "night-0[1-3]") == ["3 runs"]
        assert search(page, "256-768") == ["4 runs"]
        assert search(page, "NCCL*")[-1].endswith("kernel")
        assert search(page, "(no such") == []
        expect(page.locator("#content")).to_contain_text("Nothing matches “(no such”")
        search(page, "block_[01]/ffn")
        assert sorted(column(page, "layers", "name")) == ["block_0/ffn", "block_1/ffn"]
        search(page, "aten::gelu")
        click(page, "aten::gelu")
        assert column(page, "Ops", "op")[0].startswith("aten::gelu")
        expect(page.get_by_role("table", name="Ops")).to_be_in_viewport()
        page.go_back()
        page.go_back()
        expect(page.locator("h2")).to_have_text("History")


def test_tables_on_a_phone_scroll_sideways_and_keep_their_names(browser, sample_page):
    with opened(browser, sample_page, device=PHONE) as page:
        name = page.locator("td").first
        before = name.bounding_box()
        assert max(row.bounding_box()["height"] for row in page.locator("tbody tr").all()) < 35
        assert page.locator(".scroll").evaluate("(table) => (table.scrollBy(300, 0), table.scrollLeft)")
        assert name.bounding_box() == before
        visit(page, "run", run="jax")
        assert min(cell.bounding_box()["width"] for cell in page.locator("td.long").all()) > 120


def test_a_file_is_small_and_says_what_needs_a_server(browser, even_page):
    assert even_page.stat().st_size < 300_000
    with opened(browser, even_page, "#run") as page:
        click(page, "SQL of Ops")
        assert "from op_rates" in page.get_by_label("Query").input_value()
        for view, choices in (("sql", {}), ("comparison", {"base": "a", "new": "d"}), ("trend", {"op": "x"})):
            visit(page, view, **choices)
            expect(page.get_by_role("alert")).to_contain_text("needs profdb serve")


def test_a_shift_in_memory_alone_shows_and_so_does_its_end(browser, db, tmp_path):
    for night in range(9):
        content = kineto.training({"first": 100}, steps=2, peak=10**6 * (1 + (3 <= night < 6)))
        tags = {"git.commit": str(night) * 40}
        db.ingest(save(tmp_path / f"{night}.json", content), run=f"n{night}", tags=tags, jobs=1)
    with db.serve(port=0) as server, opened(browser, server) as page:
        back, up = texts(page, ".shift")
    assert "peak memory went from 1.00 MB to 2.00 MB" in up and "2222222222..3333333333" in up
    assert "The next shift is at n6." in up and "went from 2.00 MB to 1.00 MB" in back


@pytest.mark.slow
@pytest.mark.parametrize("is_timed", [True, False], ids=["trace", "allocation-log"])
def test_a_shift_in_the_memory_requested_opens_a_comparison_of_memory(browser, db, load, is_timed):
    for night in range(6):
        times = 1 + (night >= 3)
        if is_timed:
            trace = json.loads(kineto.training({"first": 100}, steps=1, peak=10**7))
            for at in range(1020, 1020 + 8 * times, 2):
                trace["traceEvents"] += [
                    kineto.memory(at, 10**6, 2, 11 * 10**6),
                    kineto.memory(at + 1, -(10**6), 2, 10**7),
                ]
            files = {"trace.json": json.dumps(trace)}
        else:
            log = (SAMPLES / "allocation-log" / "cpu_0_outputs.txt").read_text()
            files = {"cpu_0_outputs.txt": log * times}
        load(files, run=f"n{night}", date=f"2026-01-0{night + 1}", jobs=1)
    (shift,) = db.changes(metric="memory")
    with db.serve(port=0) as server, opened(browser, server) as page:
        assert size_text(shift["new_bytes"]) in texts(page, ".shift p")[0]
        click(page, "Compare n2 with n3")
        assert_shows(page, "Changes by layer", db.diff("n2", "n3", by="layer", metric="memory"))


def test_names_stay_text(browser, db, tmp_path):
    bold, op, first = "<b>bold &amp;", "<a href=x>op</a>", "</script>?a=b&c#%2F"
    layers = {bold: 400, "<!--<script>": 100, "k" * 3000: 100, "__proto__": 50}
    for name, time in ((first, 400), (TYPED, 900)):
        content = kineto.training(layers | {bold: time}, ops={op: 0.7, "k" * 3000: 0.3}, gpu=TYPED)
        db.ingest(save(tmp_path / f"{time}.json", content), run=name, tags={TYPED: TYPED}, jobs=1)

    def assert_no_markup():
        assert page.locator("img, a[href='x'], b:text-is('bold &'), main script").count() == 0
        assert page.evaluate(FLAWS) == []

    with db.serve(port=0) as server:
        for place, device in ((db.html(tmp_path / "page.html"), DESKTOP), (server, PHONE)):
            with opened(browser, place, device=device) as page:
                assert column(page, "Runs", "run") == [TYPED, first]
                assert bold in texts(page, ".legend button")
                assert_no_markup()
                click(page, first)
                assert page.title() == f"{first} · profdb"
                assert column(page, "Ops", "op")[0] == op
                tree = chart(page, "Op hierarchy")
                tree.focus()
                press(page, "ArrowDown", "Enter", "ArrowDown")
                assert (texts(tree, ".node text")[0], tip(tree)[0]) == (bold, op)
                assert_no_markup()
                click(page, "Timeline")
                assert bold in texts(page, ".bar-labels text") or device is PHONE
                assert_no_markup()
                click(page, "Comparison")
                assert column(page, "Changes by layer", "name")[0] == bold
                assert_no_markup()
                search(page, "<")
                assert op in column(page, "ops", "name")
                assert_no_markup()
