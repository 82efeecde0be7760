"""Screens that could mislead: they say what the store holds now, and why something is missing."""

import json

import pytest
from playwright.sync_api import expect

from profdb.model.units import time_text
from tests.builders import kineto, server
from tests.builders.gpu_program import training
from tests.builders.recording import step_log, window
from tests.web.browsing import (
    PHONE,
    ask,
    assert_shows,
    card,
    chart,
    click,
    column,
    opened,
    press,
    search,
    settle,
    texts,
    tip,
    visit,
)


def look_again(page):
    """What the page does every few seconds."""
    page.evaluate("catchUp()")
    settle(page)


def test_a_starved_run_looks_starved(browser, db, load):
    def body(gpu):
        gpu.annotated("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 3000)
        gpu.run("aten::mm", 700, shapes=[[64, 64], [64, 64]])
        with gpu.inside("Optimizer.step#SGD.step"):
            gpu.run("aten::add_", 300)

    load(training(body), jobs=1)
    with db.serve(port=0) as live, opened(browser, live, device=PHONE) as page:
        step_time = time_text(db.runs().column("step_time_ps")[0])
        expect(page.locator(".tile", has_text=step_time).first).to_be_in_viewport()
        steps = chart(page, "Steps")
        steps.focus()
        page.keyboard.press("ArrowRight")
        assert tip(steps)[0].endswith(step_time)
        diffs = card(page, "Host-op step diffs")
        expect(diffs).to_contain_text("input starves the device")
        assert texts(diffs, ".legend button:visible") == ["launch"]
        for name in ("DataLoader", "SGD.step"):
            search(page, name)
            page.get_by_role("table", name="host calls").get_by_role("link", name=name).click()
            settle(page)
            assert page.locator(".example").count() == 1


def test_the_roofline_draws_shapes_without_bytes_and_says_what_it_covers(browser, db, load):
    product = {"Input_Dims": [[64, 64], [64, 64]]}
    ops = [
        kineto.span("aten::mm", 0, 600, **product, Input_type=["float", "float"]),
        kineto.span("aten::bmm", 600, 300, Input_Dims=[[2, 8, 8], [2, 8, 8]]),
        kineto.span("custom", 900, 100),
    ]
    load(kineto.trace(ops), jobs=1)
    with opened(browser, db.html(db.path.parent / "page.html")) as page:
        assert texts(card(page, "Roofline"), "p") == [
            "1 shape in 600.00 µs, 60.0% of the op time.",
            "1 shape in 300.00 µs, 30.0% of the op time, against time, since the bytes that they move are not known.",
        ]
        assert card(page, "Roofline").locator(".bubble").count() == 2


def test_a_missing_section_is_explained_for_the_runs_own_tool(samples, sample_page, db, load):
    held = json.loads(sample_page.read_text().partition('id="data">')[2].partition("</script>")[0])
    reasons = {
        run: " ".join(each.get("empty") or "" for each in its.values()) for run, its in held["details"]
    }
    for run, framework in samples.query("select run, framework from runs").rows:
        named = [
            flag
            for flag in ("record_shapes", "profile_memory", "ProfilerActivity", "prof.step")
            if flag in reasons[run]
        ]
        assert framework == "pytorch" or not named, run
    assert "profile_memory=True" in reasons["synthetic-gpus"]
    load(kineto.trace([kineto.span("custom", 0, 10)], record_shapes=1, profile_memory=1), jobs=1)
    with db.serve(port=0) as live:
        details = ask(live.url, "/api/details?run=run")[1]
    assert details["shapes"]["empty"].startswith("Shapes were recorded")
    assert details["allocations"]["empty"].startswith("Memory was profiled")


def test_an_open_screen_follows_its_runs_and_recovers(browser, db, load):
    def store(run, time, **options):
        load(kineto.training({"layer": time}, steps=2, wait=0), run=run, jobs=1, **options)

    with db.serve("keep-*", port=0) as live, opened(browser, live, "#run?run=keep-a") as page:
        alert = page.get_by_role("alert")
        expect(alert).to_contain_text("no runs yet")
        store("keep-a", 100)
        store("keep-b", 100)
        look_again(page)
        expect(page.locator(".tile").first).to_contain_text("100.00 µs")

        (lost,) = db.path.glob("allocations/run=keep-a/*")
        lost.rename(aside := db.path.parent / "aside")
        store("other", 100)
        look_again(page)
        expect(alert.first).to_contain_text("Not shown:")
        assert {"Steps", "Where a step goes"} <= set(texts(page, "h3"))
        visit(page, "history")
        assert column(page, "Runs", "run") == ["keep-b", "keep-a"] and alert.count()
        visit(page, "run", run="keep-a")
        aside.rename(lost)
        look_again(page)
        expect(alert).to_have_count(0)

        visit(page, "comparison", base="keep-a", new="keep-b")
        page.get_by_label("Base").fill("half typed")
        store("keep-b", 300, replace=True)
        look_again(page)
        expect(page.locator("#content")).to_contain_text("300.00 µs")
        expect(page.get_by_label("Base")).to_have_value("half typed")
        db.remove("keep-*")
        look_again(page)
        expect(alert).to_contain_text("No run of the store matches")
        page.reload()
        expect(alert).to_contain_text("No run of the store matches")


def test_a_lost_file_of_steps_is_named_and_fails_only_the_sections_that_read_it(db, load):
    load(kineto.training({"layer": 100}), jobs=1)
    next(db.path.glob("steps/*/*")).unlink()
    with db.serve(port=0) as live:
        details = ask(live.url, "/api/details?run=run")[1]
    failures = [each["failed"] for each in details.values() if "failed" in each]
    assert failures and all("steps/run=run" in failure for failure in failures)
    assert details["breakdown"]["columns"]


def test_the_history_hides_no_series_and_its_links_keep_their_model(browser, db, load):
    def store(model, night, time):
        content = kineto.training({"first": 900, "second": 700, "last": time}, steps=2, wait=0)
        load(content, run=f"{model}{night}", tags={"model": model}, date=f"2026-01-0{night}", jobs=1)

    for night in range(1, 7):
        store("steady", night, 100)
    store("slowed", 1, 100)
    store("slowed", 2, 100)
    store("slowed", 3, 300)
    with db.serve(port=0) as live, opened(browser, live) as page:
        assert column(page, "Series", "latest run") == ["slowed3", "steady6"]
        slowed, steady = texts(card(page, "Series"), ".remark")
        assert slowed.startswith("Regression at slowed3")
        assert steady.startswith("No shift up to steady4. steady5 and steady6 are too new")
        page.get_by_role("link", name="from steady1").click()
        settle(page)
        db.remove("steady1")
        look_again(page)
        assert column(page, "Runs", "run") == [f"steady{night}" for night in range(6, 1, -1)]
        db.remove("steady*")
        look_again(page)
        expect(page.get_by_role("alert")).to_contain_text("steady6, and there is no such run any more")


def test_a_trend_stays_within_its_model(browser, sample_server):
    with opened(browser, sample_server, "#trend?op=aten::mm&run=night-03") as page:
        assert column(page, "Runs", "run") == [f"night-{night:02}" for night in range(12, 0, -1)]
        visit(page, "trend", op="aten::mm", run="synthetic-gpus")
        assert column(page, "Runs", "run") == ["synthetic-gpus"]


def test_a_filter_finds_rows_that_a_table_left_out(browser, db, load):
    ops = [kineto.span(f"op_{number}", 1000 * number, 999 - number) for number in range(300)]
    load(kineto.trace(ops), jobs=1)
    with db.serve(port=0) as live, opened(browser, live) as page:
        sql = page.evaluate("DATA.reports['top-ops'].sql")
        assert len(db.query(sql)) == 200
        search(page, "op_299")
        click(page, "op_299")
        assert column(page, "Ops", "op") == ["op_299"]


def test_a_servers_steps_are_shown_by_kind(browser, db, load):
    steps = [
        (server.prefill(512), server.model_kernels(512)),
        *[(server.decode(4), server.model_kernels(4))] * 3,
    ]
    load(server.serve(steps), jobs=1)
    with db.serve(port=0) as live, opened(browser, live) as page:
        assert_shows(page, "Steps by kind", db.report("serving"))
        click(page, "prefill")
        assert texts(page, "h3")[0].startswith("Step 0 (prefill)")


def test_a_recorded_job_shows_all_its_steps_and_its_windows(browser, db, load):
    later = window(first=1900, log=2300, reason="slowdown")
    load(window(log=1000) | later | step_log([2] * 999 + [4] * 2000), jobs=1)
    with db.serve(port=0) as live, opened(browser, live) as page:
        assert "train.py:4 log(y)" in texts(page, ".finding .quoted")
        assert_shows(page, "Lines of code", db.report("lines"))
        click(page, "See it in the whole job")
        job = chart(page, "The whole job")
        windows = db.query("select first_step, last_step from windows order by 1").rows
        assert sorted(texts(job, ".marker text")) == sorted(
            f"profiled {first}–{last}" for first, last in windows
        )
        job.focus()
        press(page, "ArrowDown", "End")
        assert tip(job) == ["steps 2996 to 2999", "step time: 4.00 ms"]
        assert search(page, "train.py:4") == ["1 line"]


@pytest.mark.slow
def test_a_glob_is_a_group_in_a_file_too(browser, even, tmp_path):
    with opened(browser, even.html(tmp_path / "page.html", diff=("[ab]", "half=2"))) as page:
        assert_shows(page, "Changes by layer", even.diff("[ab]", "half=2", by="layer", group=True))
