import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import profdb
from tests.builders import kineto, save
from tests.conftest import missing
from tests.web.browsing import OFFLINE

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="session")
def sample_page(samples, tmp_path_factory):
    return samples.html(tmp_path_factory.mktemp("page") / "page.html")


@pytest.fixture(scope="session")
def even(tmp_path_factory):
    """Runs a to d. Layer `first` takes 100, 200, 300 and 400 µs, and `second` always 100 µs."""
    folder = tmp_path_factory.mktemp("even")
    db = profdb.open(folder / "store")
    for number, run in enumerate("abcd", 1):
        content = kineto.training({"first": 100 * number, "second": 100}, wait=0)
        db.ingest(save(folder / f"{run}.json", content), run=run, tags={"half": 1 + (number > 2)}, jobs=1)
    return db


@pytest.fixture(scope="session")
def even_page(even):
    return even.html(even.path.parent / "page.html")


@pytest.fixture(scope="module")
def server(even):
    with even.serve(port=0) as server:
        yield server


@pytest.fixture(scope="session")
def sample_server(samples):
    with samples.serve(port=0) as server:
        yield server
