"""`profdb serve`: the live page, and what the server refuses."""

import re
import signal
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import profdb
from profdb.query.confined import ConfinedSession
from profdb.store.store import Store
from tests.builders import kineto, save
from tests.conftest import COMMAND
from tests.web.browsing import ask, assert_shows, click, column, opened, press, settle, table, texts, visit


def refusal(server, sql):
    status, answer = ask(server.url, "/api/sql", {"sql": sql})
    assert status == 400, sql
    return answer["error"]


def test_any_runs_and_groups_can_be_compared(browser, even, server):
    with opened(browser, server, "#comparison") as page:
        assert texts(page, "h3")[0] == even.diff("c", "d").notes[0]
        page.get_by_label("Base").fill("half=1")
        page.get_by_label("New", exact=True).fill("[cd]")
        press(page, "Enter")
        settle(page)
        expect(page.get_by_label("New", exact=True)).to_be_focused()
        assert_shows(page, "Changes by layer", even.diff("half=1", "[cd]", by="layer", group=True))
        assert texts(page, "code")[-1:] == ["profdb diff half=1 '[cd]' --group --by layer"]
        page.get_by_label("Base").fill("b")
        page.get_by_role("button", name="Swap").click()
        settle(page)
        assert page.evaluate("[chosen('base'), chosen('new')]") == ["[cd]", "b"]
        click(page, "first")
        assert column(page, "Runs", "time") == ["400.00 µs", "300.00 µs", "200.00 µs", "100.00 µs"]
        visit(page, "comparison", base="a", new="e")
        expect(page.get_by_role("alert")).to_contain_text("No run named 'e'")


def test_the_console_runs_the_query_behind_a_table(browser, even, server):
    with opened(browser, server, "#run?run=b") as page:
        assert texts(page, ".card p")[0] == even.advise("b").notes[0]
        shown = column(page, "Layers", "time")
        click(page, "SQL of Layers")
        assert column(page, "Rows", "time_ps") == shown
        page.get_by_label("Query").fill(
            "select run, 2::hugeint << 60 as id, '<b>' as id, [1, 2] as list from runs"
        )
        page.keyboard.type(" limit 1")
        press(page, "Control+Enter")
        settle(page)
        assert page.url.endswith("limit+1&run=b")
        assert table(page, "Rows") == [{"run": "b", "id": str(2**61), "id (3)": "<b>", "list": "1, 2"}]
        visit(page, "sql", sql="select step_time from runs")
        expect(page.get_by_role("alert")).to_contain_text("step_time_ps")


def test_every_tables_query_is_one_that_the_console_allows(even, server):

    store = Store.at(even.path)
    with store.snapshot() as stored:
        for name, report in ask(server.url, "/api/outline")[1]["reports"].items():
            assert ConfinedSession(store, {"a": stored["a"]}).select(report["sql"], 1).columns[0] == "run", (
                name
            )


def test_new_runs_appear(browser, db, load):
    with db.serve(port=0) as server, opened(browser, server) as page:
        expect(page.get_by_role("alert")).to_contain_text("no runs yet")
        for run in ("first", "second"):
            load(kineto.training({"layer": 100}, steps=2), run=run, jobs=1)
        expect(page.locator("h1")).to_contain_text("2 runs")


def test_the_console_keeps_what_is_typed_and_cancels_a_query(browser, even):
    with even.serve(port=0, query_seconds=600) as server, opened(browser, server, "#sql") as page:
        query = page.get_by_label("Query")
        query.fill(endless := "select sum(hash(range)) from range(10000000000000)")
        page.locator(".views summary").click()
        page.get_by_role("button", name="layer_spans").click()
        expect(page.locator(".views dt").first).to_have_text("run")
        expect(query).to_have_value(endless)
        # As many as may run at once, so the last query is answered only if these were stopped.
        for _ in range(2):
            query.press("Control+Enter")
            page.get_by_role("button", name="Cancel").click()
            expect(page.get_by_role("alert")).to_have_text("The query was cancelled.")
        visit(page, "sql", sql="select unnest([176123456789, 176123456790, 2000000000]) as start_ps")
        assert column(page, "Rows", "start_ps") == ["176.123456789 ms", "176.12345679 ms", "2.00 ms"]


def test_a_query_only_reads_the_views(even, server, tmp_path):
    note, out = save(tmp_path / "note.csv", "a\n1\n"), tmp_path / "out.csv"
    before = {path: path.stat().st_mtime_ns for path in even.path.rglob("*.parquet")}
    for sql, message in (
        (f"from read_text('{note}')", "read_text() cannot run here"),
        (f"from '{note}'", "cannot read files"),
        (f"from '{even.path}/op_metrics/*/*.parquet', op_metrics", "cannot read files"),
        (f"from read_csv('{server.url}')", "read_csv() cannot run here"),
        (f"copy runs to '{out}'", "Only a SELECT"),
        ("with gone as (delete from stored.runs returning run) from gone", "Only a SELECT"),
        ("select 1; set enable_external_access = true", "one statement at a time"),
    ):
        assert message in refusal(server, sql)
    assert not out.exists()
    assert before == {path: path.stat().st_mtime_ns for path in even.path.rglob("*.parquet")}


def test_a_runaway_query_is_stopped_and_a_long_answer_is_cut(even, server):
    with even.serve(port=0, query_seconds=0.5) as hasty:
        assert "stopped after 0.5 s" in refusal(hasty, "select sum(hash(range)) from range(10000000000000)")
    _, answer = ask(server.url, "/api/sql", {"sql": "from range(10000000000000)"})
    assert answer["is_cut"] and answer["rows"][-1] == [999]


def test_only_its_own_names_and_its_own_page_are_answered(even):
    with even.serve("[ab]", port=0, allowed_hosts="profiles.example") as server:
        hosts = {
            "localhost:9": 200,
            "[::1]": 200,
            "Profiles.example": 200,
            "localhost.example": 403,
            "[": 403,
        }
        assert {host: ask(server.url, Host=host)[0] for host in hosts} == hosts
        assert ask(server.url, "/api/outline", Sec_Fetch_Site="cross-site")[0] == 403
        assert ask(server.url, "/api/sql", {"sql": "select 1"}, Content_Type="text/plain")[0] == 415
        assert ask(server.url, "/api/sql", {"sql": 1})[0] == ask(server.url, "/api/details?run=c")[0] == 400
        assert ask(server.url, "/api/sql", {"sql": "select run from runs"})[1]["rows"] == [["a"], ["b"]]
        with pytest.raises(profdb.ProfdbError, match=r"already in use\. Try another --port"):
            even.serve(port=urlsplit(server.url).port)
    with pytest.raises(ConnectionRefusedError):
        ask(server.url)


def test_the_command_serves_on_loopback_until_it_is_interrupted(even):
    words = [*COMMAND, "serve", "--port", "0", "--store", even.path]
    with subprocess.Popen(
        words,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            status, page = ask(re.search(r"http://127\.0\.0\.1:\d+/", process.stderr.readline())[0])
        finally:
            process.send_signal(signal.SIGINT)
        assert (status, process.wait(60), process.stderr.read()) == (200, 0, "")
    assert '"run":"d"' in page
