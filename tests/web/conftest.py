import pytest
from playwright.sync_api import expect, sync_playwright

import profdb
from tests.builders import kineto, save
from tests.conftest import missing
from tests.web.browsing import LAUNCH_FLAGS, find_chromium

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := find_chromium()):
        missing("needs chromium-headless-shell or chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=LAUNCH_FLAGS)


@pytest.fixture(scope="session")
def sample_page(samples, made_once):
    return made_once("samples.html", samples.html)


@pytest.fixture(scope="session")
def even(made_once):
    """Runs a to d. Layer `first` takes 100, 200, 300 and 400 µs, and `second` always 100 µs."""

    def make(folder):
        for number, run in enumerate("abcd", 1):
            trace = save(
                folder / f"{run}.json", kineto.training({"first": 100 * number, "second": 100}, wait=0)
            )
            profdb.open(folder / "store").ingest(trace, run=run, tags={"half": 1 + (number > 2)}, jobs=1)

    return profdb.open(made_once("even", make) / "store")


@pytest.fixture(scope="session")
def even_page(even, made_once):
    return made_once("even.html", even.html)


@pytest.fixture(scope="session")
def server(even):
    with even.serve(port=0) as server:
        yield server


@pytest.fixture(scope="session")
def sample_server(samples):
    with samples.serve(port=0) as server:
        yield server
