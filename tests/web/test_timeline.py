"""The timeline: where its bars lie, how the reader moves in it, and what leads to it."""

import gzip
import json
import re
from itertools import pairwise
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import profdb
from profdb.model.units import time_text
from tests.builders import US, kineto, save
from tests.builders.gpu_program import training
from tests.builders.recording import SCRIPT, window
from tests.web.browsing import (
    FLAWS,
    PHONE,
    ask,
    chart,
    click,
    middle,
    opened,
    press,
    settle,
    texts,
    tip,
    visit,
)

FETCH_US = (2000, 2000, 5000, 2000, 2000, 2000)


@pytest.fixture(scope="module")
def starved(tmp_path_factory):
    """Its steps run layers `encoder/first` and `encoder/second`, and then fetch a batch. One fetch is slow."""
    lengths = iter(FETCH_US)

    def body(gpu):
        with gpu.inside("encoder"):
            with gpu.inside("first"):
                gpu.run("aten::mm", 1000, "gemm_kernel")
            with gpu.inside("second"):
                gpu.run("aten::relu", 1000, "relu_kernel")
        gpu.item()
        gpu.annotated("load_batch", next(lengths))

    folder = tmp_path_factory.mktemp("starved")
    db = profdb.open(folder / "store")
    db.ingest(save(folder / "w.json", training(body)), run="starved", jobs=1)
    return db


@pytest.fixture(scope="module")
def starved_server(starved):
    with starved.serve(port=0) as server:
        yield server


def bar(page, text):
    """A spot on the first bar with this label."""
    return middle(chart(page, "Timeline").locator(".bar-labels").get_by_text(text, exact=True).first)


def tip_at(page, text):
    page.mouse.move(*bar(page, text))
    return tip(chart(page, "Timeline"))


def span(page):
    settle(page)
    return page.evaluate("[Number(chosen('since')), Number(chosen('until'))]")


def test_a_step_shows_its_layers_kernels_gaps_and_path(browser, starved, starved_server):
    with opened(browser, starved_server, "#timeline") as page:
        timeline = chart(page, "Timeline")
        assert texts(timeline, ".tracks text")[:3] == ["steps", "idle", "stream 7"]
        kernel = "aten::relu · relu_kernel"
        assert tip_at(page, kernel)[:4] == [
            "relu_kernel",
            "1.00 ms, from 1.00 ms",
            "Op: aten::relu",
            "Layer: encoder/second",
        ]
        box, ticks = timeline.locator(".outline").bounding_box(), page.locator(".x-ticks")
        edges = [middle(ticks.get_by_text(text, exact=True))[0] for text in ("1 ms", "2 ms")]
        assert [box["x"], box["x"] + box["width"]] == pytest.approx(edges, abs=1.5)
        assert bar(page, "encoder")[1] < bar(page, "second")[1] < bar(page, kernel)[1]
        assert tip_at(page, "encoder")[:2] == ["encoder", "2.00 ms, from 0"]
        assert tip_at(page, "input: load_batch")[::2] == ["idle: input", "The host fetches input."]
        assert {"critical path", "idle: input", "compute"} <= set(texts(page, ".legend span"))
        # One line for each kernel, which ends where that starts.
        ends = re.findall(r"L([\d.]+),", timeline.locator(".launch").first.get_attribute("d"))
        assert float(ends[1]) + timeline.bounding_box()["x"] == pytest.approx(box["x"], abs=1)

        page.mouse.click(*bar(page, kernel))
        page.reload()
        settle(page)
        details = page.get_by_role("region", name="The chosen bar")
        expect(details).to_contain_text("correlation")
        assert texts(details, "b") == ["relu_kernel"]
        with page.expect_download() as download:
            page.get_by_text("Download the whole trace").click()
        events = json.loads(gzip.decompress(download.value.path().read_bytes()))["traceEvents"]
        assert sum(event["name"] == "relu_kernel" for event in events) == len(FETCH_US)


def test_the_reader_pans_zooms_and_searches_and_the_url_keeps_the_place(browser, starved_server):
    with opened(browser, starved_server, "#timeline?step=1") as page:
        x, y = bar(page, "second")
        page.mouse.move(x, y)
        page.keyboard.down("Control")
        page.mouse.wheel(0, -150)
        page.keyboard.up("Control")
        page.wait_for_url(re.compile("until="))
        since, until = span(page)
        assert until - since == pytest.approx(2010 * US, rel=0.02)
        page.mouse.down()
        page.mouse.move(x - 200, y, steps=3)
        page.mouse.up()
        panned = span(page)
        assert panned[0] > since and panned[1] - panned[0] == pytest.approx(until - since, abs=2)
        labels = texts(page, ".x-ticks text")
        page.reload()
        assert (span(page), texts(page, ".x-ticks text")) == (panned, labels)

        page.get_by_label("Find in the timeline").fill("load_b*")
        expect(page.locator(".finder")).to_contain_text("6 in the capture")
        page.get_by_label("Longest match").click()
        since, until = span(page)
        assert tip_at(page, "load_batch")[1].startswith("5.00 ms")
        assert "ProfilerStep#2" in texts(page, "text.faded") and "load_batch" not in texts(page, "text.faded")
        page.get_by_label("Next match").click()
        assert span(page)[0] > since and tip_at(page, "load_batch")[1].startswith("2.00 ms")


def test_a_finding_and_a_bar_open_their_worst_example(browser, starved_server):
    with opened(browser, starved_server, "#run") as page:
        steps = chart(page, "Steps")
        steps.focus()
        assert tip(steps)[0] == f"step 0 (forward), {time_text(4022 * US)}"
        click(page, "See input on the timeline")
        assert texts(page, "h3")[0].startswith("Step 2")
        frame = chart(page, "Timeline").locator(".example").bounding_box()
        assert tip_at(page, "input: load_batch")[1].startswith("5.00 ms")
        assert page.locator(".outline").bounding_box()["x"] == pytest.approx(frame["x"], abs=2)

        page.go_back()
        settle(page)
        page.mouse.click(*middle(chart(page, "Where a step goes").get_by_text("idle: input")))
        expect(page.locator("#content")).to_contain_text(
            "the longest idle gap whose cause is input. It lasts 5.00 ms"
        )
        page.go_back()
        settle(page)
        chart(page, "Steps").focus()
        press(page, "ArrowRight", "Enter")
        settle(page)
        expect(page.locator("h3")).to_contain_text("Step 1")


def test_ranks_are_stacked_around_a_collective(browser, sample_server):
    with opened(browser, sample_server, "#run?run=synthetic-gpus") as page:
        click(page, "See straggler on the timeline")
        titles = texts(page, ".titles text")
        assert [title.endswith("comes last") for title in titles] == [False, False, True, False]
        frames = [each.bounding_box() for each in page.locator(".example").all()]
        assert min(frames, key=lambda box: box["width"]) is frames[2]
        assert len({round((box["x"] + box["width"]) / 4) for box in frames}) == 1

        visit(page, "timeline", run="synthetic-gpus", host="rank 0")
        page.mouse.click(*middle(page.locator(".bar-labels").get_by_text("nccl").first))
        click(page, "Stack the ranks around it")
        assert len(texts(page, ".titles text")) == 4 and page.locator(".example").count() == 4


def test_a_comparison_quotes_its_cause_and_marks_it_in_both_steps(browser, db, load, tmp_path):
    load(window(), run="before", jobs=1)
    load(window(clip=400, script=[*SCRIPT[:4], "clip(weights)", *SCRIPT[4:]]), run="after", jobs=1)
    with opened(browser, db.html(tmp_path / "page.html", diff=("before", "after"))) as page:
        assert texts(page, ".cause .quoted")[0] == "train.py:5 clip(weights)"
        both, (cause, *_) = chart(page, "A typical step of each"), db.diff("before", "after").causes
        assert [title.split()[0] for title in texts(both, ".titles text")] == ["before", "after"]
        for kernel, remark in (("aten::norm", f"Cause: {cause['name']}"), ("aten::mm", "Launched")):
            page.mouse.move(*middle(both.locator(".bar-labels").get_by_text(kernel).last))
            assert tip(both)[-1].startswith(remark)


def test_a_phone_pans_and_pinches_in_a_file(browser, starved, tmp_path):
    with opened(browser, starved.html(tmp_path / "page.html"), "#timeline", PHONE) as page:
        assert page.evaluate(FLAWS) == []
        touch, y = page.context.new_cdp_session(page), bar(page, "second")[1]

        def gesture(*moments):
            for at, xs in enumerate((*moments, ())):
                kind = "touchMove" if at and xs else "touchStart" if xs else "touchEnd"
                points = [{"x": x, "y": y, "id": finger} for finger, x in enumerate(xs)]
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            return span(page)

        since, until = gesture((150, 200), (150, 225), (150, 250))
        assert until - since == pytest.approx(2010 * US, rel=0.05)
        assert gesture((200,), (170,), (140,))[0] > since
        page.get_by_label("Reset the zoom").tap()
        settle(page)
        page.touchscreen.tap(*bar(page, "second"))
        expect(page.get_by_role("region", name="The chosen bar")).to_contain_text("encoder/second")


def test_the_server_sends_what_is_visible_and_loses_no_time(db, load):
    kernels = [kineto.kernel(f"k{at % 7}", 1000 + 3 * at, 1 + at % 2) for at in range(30_000)]
    load(kineto.trace([kineto.step(0, 1000, 90_000), *kernels]), jobs=1)

    def stream(**choices):
        view = ask(server.url, f"/api/bars?{urlencode({'run': 'run', 'pixels': 500} | choices)}")[1]
        (lane,) = (each for each in view["lanes"] if (each["track"], each["kind"]) == ("stream 7", "event"))
        return lane["columns"]

    with db.serve(port=0) as server:
        whole, close = stream(), stream(since=30_000 * US, until=30_300 * US)
    assert len(whole["since"]) <= 500 and sum(whole["count"]) == 30_000 and sum(whole["busy"]) == 45_000 * US
    assert "count" not in close and len(close["since"]) < 200
    assert {later - earlier for earlier, later in pairwise(close["since"])} == {3 * US}
