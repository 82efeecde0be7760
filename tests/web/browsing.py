"""Driving the page as a reader would."""

import http.client
import json
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from profdb.render.cells import cell_formatter

TYPED = "<img src=x onerror=y>"
LAUNCH_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    # This replaces Playwright's own list, so it repeats those that use the network. With the last three, each
    # page would start a further process for an address bar that nobody sees.
    "--disable-features=AimEnabled,HttpsUpgrades,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,"
    "PaintHolding,InitialWebUI,WebUIOmniboxAimPopup,WebUIOmniboxPopup",
]
DESKTOP = {"viewport": {"width": 1300, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}

# For each chart: whether it is empty, and its texts that leave it or lie on one another.
FLAWS = """() => [...document.querySelectorAll(".chart")].flatMap((chart) => {
    const frame = chart.getBoundingClientRect();
    const texts = [...chart.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
    const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    const flawed = texts.filter(([, box], at) => box.left < frame.left - 1 || box.right > frame.right + 1
        || texts.slice(0, at).some(([, other]) => overlap(box, other)));
    const empty = chart.querySelector(".series *, .node") ? [] : [["is empty"]];
    return [...flawed, ...empty].map(([text]) => `${chart.ariaLabel}: ${text}`);
})"""


def find_chromium():
    """The headless shell comes first, since it opens a page in a fraction of the time."""
    return next(
        filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None
    )


@contextmanager
def opened(browser, place, view="", device=DESKTOP, **options):
    """`place` is a file or a server. The page may log no error, ask nobody else, and not outgrow the window."""
    url = getattr(place, "url", None) or place.as_uri()
    page, faults = browser.new_page(**device, **options), []
    page.set_default_timeout(30_000)
    page.on(
        "console",
        lambda log: log.type == "error" and "status of 400" not in log.text and faults.append(log.text),
    )
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url))
    page.goto(url + view)
    settle(page)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert faults == []
    page.close()


def ask(url, path="/", body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
    headers = {"Content-Type": "application/json"} | {
        name.replace("_", "-"): each for name, each in headers.items()
    }
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    return response.status, json.loads(text) if response.headers.get_content_subtype() == "json" else text


def settle(page):
    """Until the view that the URL names is drawn."""
    frames = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
    page.evaluate(frames)
    page.wait_for_selector("main[data-view]:not([aria-busy], :has([aria-busy]))")
    page.evaluate(frames)


def visit(page, view, **choices):
    page.evaluate("(given) => go(...given)", [view, choices])
    settle(page)


def click(page, text):
    page.get_by_role("link", name=text, exact=True).first.click()
    settle(page)


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def table(page, title):
    """Its rows' texts by heading, without the remarks."""
    read = """(table) => [...table.querySelectorAll("tr:not(.remark)")].map(
        (row) => [...row.cells].map((cell) => cell.title || cell.textContent))"""
    headings, *rows = page.get_by_role("table", name=title, exact=True).evaluate(read)
    return [dict(zip(headings, row, strict=True)) for row in rows]


def column(page, title, heading):
    return [row[heading] for row in table(page, title)]


def assert_shows(page, title, result):
    """Every cell is the one that the command prints."""
    shown, names = (
        table(page, title),
        {name.removesuffix("_ps").replace("_", " "): name for name in result.columns},
    )
    assert shown
    for seen, row in zip(shown, list(result)[: len(shown)], strict=True):
        assert seen == {heading: cell_formatter(names[heading])(row[names[heading]]) for heading in seen}


def chart(page, title):
    found = page.get_by_role("application", name=title, exact=True)
    found.scroll_into_view_if_needed()
    return found


def texts(parent, selector):
    return parent.locator(selector).all_text_contents()


def tip(chart):
    return texts(chart, ".tooltip div")


def middle(target):
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def spot(chart, x_tick, y_tick):
    """Where two ticks' lines cross."""
    across, up = chart.locator(".x-ticks"), chart.locator(".y-ticks")
    return middle(across.get_by_text(x_tick, exact=True))[0], middle(up.get_by_text(y_tick, exact=True))[1]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def search(page, text):
    page.get_by_label("Search", exact=True).select_text()
    page.keyboard.type(text)
    press(page, "Enter")
    settle(page)
    return texts(page, "h3")
