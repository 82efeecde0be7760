"""The page of a large store, and of a large run."""

import json
import os
import re
import shutil
import statistics
import subprocess
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.benchmarks.many_runs import multiply, write_runs
from tests.benchmarks.measuring import PROFDB, Cost, medians, once, show
from tests.builders import kineto, save
from tests.web.browsing import OFFLINE


def first_screen(folder):
    write_runs(folder / "runs", 50)
    once([PROFDB, "ingest", folder / "runs" / "*", "--store", folder / "store"])
    multiply(folder / "store", 20)
    beside_a_report(folder / "store")


def beside_a_report(store):
    report = [PROFDB, "report", "top-ops", "--run", "run0000", "--store", store]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        rounds = [(_opening(browser, store), once(report)) for _ in range(5)]
    ours, theirs = (
        Cost(*map(statistics.median, zip(*own, strict=True))) for own in zip(*rounds, strict=True)
    )
    show("The first screen of `serve` among 1,000 runs", ours, "a one-run report", theirs)


def _opening(browser, store):
    """From asking a fresh server until Chromium has the chart and the table. CPU and memory are the server's."""
    page = browser.new_page()
    is_drawn = (
        "() => document.querySelector('.series *') && document.querySelector('td') && performance.now()"
    )
    with subprocess.Popen(
        [PROFDB, "serve", "--port", "0", "--store", store], stderr=subprocess.PIPE
    ) as server:
        try:
            page.goto(re.search(r"http://\S+", server.stderr.readline().decode())[0], wait_until="commit")
            seconds = page.wait_for_function(is_drawn).json_value() / 1000
            kilobytes = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]
        finally:
            server.terminate()
        used = os.wait4(server.pid, 0)[2]
    page.close()
    return Cost(seconds, used.ru_utime + used.ru_stime, int(kilobytes) * 1024 / 1e6)


def many_ranks(folder):
    for rank in range(512):
        trace = json.loads(kineto.training({"a": 100, "b": 100}, steps=3, gpu="NVIDIA H100", reduce=120))
        trace["distributedInfo"] = {"rank": rank, "world_size": 512}
        save(folder / "run" / f"rank{rank}.json", json.dumps(trace))
    store = ["--store", folder / "store"]
    commands = (
        [PROFDB, "ingest", folder / "run", *store],
        [PROFDB, "html", "-o", folder / "page.html", *store],
    )
    ingest, html = medians(*commands, rounds=3, fresh=[folder / "store"])
    show("The page for one run of 512 ranks", html, "its ingest", ingest)
