"""The live page where teams run it: on a store in a bucket, and behind a proxy's path."""

import os
import re
import subprocess
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.builders import SAMPLES
from tests.conftest import COMMAND, command
from tests.slow.conftest import s3  # noqa: F401
from tests.slow.servers import KEYS, forwarded, serving
from tests.web.browsing import click, column, opened, texts, visit

PATH = "/team/profiles"


def tour(browser, url, run):
    """Each kind of request that the page makes, through a proxy that takes its path off."""

    def answer(request):
        if not request.path.startswith(f"{PATH}/"):
            return 404, {}, b""
        request.path = request.path.removeprefix(PATH)
        return forwarded(request, urlsplit(url).port)

    with (
        serving(answer) as proxy,
        opened(browser, SimpleNamespace(url=f"{proxy}{PATH}/"), f"#run?run={run}") as page,
    ):
        click(page, "Timeline")
        assert "critical path" in texts(page, ".legend span")
        page.get_by_label("Find in the timeline").fill("aten::mm")
        expect(page.locator(".finder")).to_contain_text("in the capture")
        with page.expect_download() as download:
            page.get_by_text("Download the whole trace").click()
        assert download.value.path().stat().st_size > 500
        visit(page, "sql", sql="select distinct run from events", run=run)
        assert column(page, "Rows", "run") == [run]


def test_the_page_works_below_a_proxys_path(browser, server):
    tour(browser, server.url, "a")


@pytest.mark.slow
def test_the_page_works_on_a_bucket(browser, s3, tmp_path):  # noqa: F811
    settings = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3.port}", "XDG_CACHE_HOME": str(tmp_path / "writer")}
    store, environment = "s3://profiles/served", os.environ | KEYS | settings
    assert command(store, "ingest", SAMPLES / "synthetic-gpus", SAMPLES / "jax", env=environment).status == 0
    words = [*COMMAND, "serve", "--port", "0", "--store", store]
    environment["XDG_CACHE_HOME"] = str(tmp_path / "reader")
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            tour(browser, re.search(r"http://\S+/", process.stderr.readline())[0], "synthetic-gpus")
        finally:
            process.terminate()
