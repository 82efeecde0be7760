"""Every view, in Firefox."""

import shutil

import pytest

from tests.conftest import missing
from tests.web.browsing import FLAWS, assert_shows, chart, click, column, opened, press, settle, spot, tip

pytestmark = pytest.mark.slow

# Without names, Firefox reaches nothing but the loopback address.
OFFLINE = {"network.dns.disabled": True, "network.captive-portal-service.enabled": False}
# Playwright would ask for these, which the extended support release cannot emulate.
AS_IT_IS = dict.fromkeys(("color_scheme", "contrast", "forced_colors", "reduced_motion"), "null")


@pytest.fixture(scope="module")
def firefox(playwright):
    if not (path := shutil.which("firefox") or shutil.which("firefox-esr")):
        missing("needs firefox on PATH")
    browser = playwright.firefox.launch(
        channel="moz-firefox", executable_path=path, firefox_user_prefs=OFFLINE
    )
    yield browser
    browser.close()


@pytest.mark.parametrize("is_live", [False, True], ids=["file", "live"])
def test_the_page_works_in_firefox(firefox, even, even_page, server, is_live):
    with opened(firefox, server if is_live else even_page, **AS_IT_IS) as page:
        trend = chart(page, "Step time")
        page.mouse.move(*spot(trend, "b", "300 µs"))
        assert tip(trend)[::2] == ["b", "300.00 µs"]
        click(page, "b")
        assert_shows(page, "Ops", even.report("top-ops", "b"))
        assert page.evaluate(FLAWS) == []
        click(page, "Comparison")
        assert_shows(page, "Changes by layer", even.diff("c", "d", by="layer"))
        page.set_viewport_size({"width": 390, "height": 800})
        settle(page)
        assert page.evaluate(FLAWS) == []
        press(page, "/", "*", "m", "m", "Enter")
        settle(page)
        assert column(page, "ops", "name") == ["aten::mm"]
        page.evaluate("history.back()")
        page.wait_for_selector("main[data-view=comparison]")
        if is_live:
            click(page, "SQL")
            assert column(page, "Rows", "run") == ["d", "c", "b", "a"]
