"""The page of a large store, and of a large run."""

import json
import os
import re
import statistics
import subprocess
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.benchmarks.large_files import repeated_trace
from tests.benchmarks.many_runs import multiply, write_runs
from tests.benchmarks.measuring import PROFDB, Cost, medians, once, show
from tests.benchmarks.peers import CORPUS
from tests.builders import kineto, save
from tests.web.browsing import LAUNCH_FLAGS, find_chromium


def first_screen(folder):
    write_runs(folder / "runs", 50)
    once([PROFDB, "ingest", folder / "runs" / "*", "--store", folder / "store"])
    multiply(folder / "store", 20)
    beside_a_report(folder / "store")


def beside_a_report(store):
    report = [PROFDB, "report", "top-ops", "--run", "run0000", "--store", store]
    is_drawn = "document.querySelector('.series *') && document.querySelector('td')"
    ours, theirs = _in_turns(lambda browser: _opening(browser, store, "", is_drawn), lambda _: once(report))
    show("The first screen of `serve` among 1,000 runs", ours, "a one-run report", theirs)


def timeline(folder):
    small = next((CORPUS / "kineto" / "v100-no-workers").iterdir())
    for run, path in (("large", repeated_trace(small, folder / "large.json.gz", 90)), ("small", small)):
        once([PROFDB, "ingest", path, "--run", run, "--store", folder / "store"])
    beside_a_small_run(folder / "store")


def beside_a_small_run(store):
    def opening(run):
        return lambda browser: _opening(
            browser, store, f"#timeline?run={run}", "document.querySelector('.series *')"
        )

    large, small = _in_turns(opening("large"), opening("small"))
    show("The timeline of a run of 5.2 million events", large, "one of 58,000", small)


def _in_turns(*measures):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=LAUNCH_FLAGS)
        rounds = [[measure(browser) for measure in measures] for _ in range(5)]
    return [Cost(*map(statistics.median, zip(*own, strict=True))) for own in zip(*rounds, strict=True)]


def _opening(browser, store, view, is_drawn):
    """From asking a fresh server until Chromium has drawn the view. CPU and memory are the server's."""
    page = browser.new_page()
    with subprocess.Popen(
        [PROFDB, "serve", "--port", "0", "--store", store], stderr=subprocess.PIPE
    ) as server:
        try:
            page.goto(
                re.search(r"http://\S+", server.stderr.readline().decode())[0] + view, wait_until="commit"
            )
            seconds = page.wait_for_function(f"() => {is_drawn} && performance.now()").json_value() / 1000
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
