"""No link of any screen leads to an error, or to a table without the row that it promised."""

from urllib.parse import parse_qsl

import pytest

import profdb
from tests.builders import SAMPLES
from tests.web.browsing import opened, settle, texts

LINKS = "() => [...document.querySelectorAll('a[href^=\"#\"]')].filter((a) => !a.hidden).map((a) => a.hash)"
DEAD_ENDS = ("No row matches", "This tree does not hold", "Nothing matches", "No one stretch")
# Links that differ only in these lead to the same kind of place.
NAMES = ("name", "op", "layer", "node", "step", "event", "at")


def kind_of(link):
    view, _, query = link.partition("?")
    return view, *((key, key in NAMES or key.endswith(".find") or value) for key, value in parse_qsl(query))


def follow_links(page, starts, key, is_wanted=lambda link: True):
    """Of the links with one `key`, the first and the last on a screen are followed. Gives how many were."""
    pending, seen = list(starts), set(map(key, starts))
    for link in pending:
        page.evaluate("(link) => link === location.hash || (location.hash = link)", link)
        settle(page)
        assert texts(page, "[role=alert]") == [], link
        assert [text for text in DEAD_ENDS if text in page.locator("#content").inner_text()] == [], link
        if section := dict(parse_qsl(link.partition("?")[2])).get("at"):
            assert page.locator(f"[data-at='{section}']").count() == 1, link
        found = {}
        for each in filter(is_wanted, page.evaluate(LINKS)):
            found.setdefault(key(each), []).append(each)
        pending += [end for its in found.keys() - seen for end in {found[its][0], found[its][-1]}]
        seen |= found.keys()
    return len(pending)


def store_of(folder, paths):
    db = profdb.open(folder / "store")
    db.ingest(paths, jobs=1)
    return db


@pytest.mark.slow
def test_each_kind_of_link_leads_somewhere(browser, tmp_path):
    runs = ("synthetic-gpus", "synthetic-tpu-stats", "allocation-log")
    db = store_of(tmp_path, [SAMPLES / run for run in runs])
    with db.serve(port=0) as server, opened(browser, server) as page:
        # The console starts a process for each query, and its own test runs every table's.
        followed = follow_links(page, ["#search?for=*"], kind_of, lambda link: not link.startswith("#sql"))
    assert followed > 10 * len(runs)


@pytest.mark.slow
@pytest.mark.parametrize("is_live", [True, False], ids=["live", "file"])
def test_every_link_of_real_captures_leads_somewhere(browser, shared, tmp_path, is_live):
    names = (
        "kineto/v100-no-workers",
        "kineto/v100-4-workers",
        "xplane/tpu-inference-a",
        "torch-memory-snapshot/cs336-bf16",
    )
    db = store_of(tmp_path, [shared / "corpus" / name for name in names])
    with (
        db.serve(port=0) as server,
        opened(browser, server if is_live else db.html(tmp_path / "page.html")) as page,
    ):
        # A file says so where it cannot run a query.
        assert (
            follow_links(page, ["#search?for=*"], str, lambda link: is_live or not link.startswith("#sql"))
            > 50
        )
