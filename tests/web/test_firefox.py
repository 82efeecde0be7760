"""Every view in Firefox. Playwright drives only its own build of it, so this goes through Selenium."""

import shutil

import pytest

from profdb.model.units import time_text
from tests.conftest import missing
from tests.web.browsing import FLAWS

pytestmark = pytest.mark.slow

SETTLE = """const done = arguments[0];
const frames = (then) => requestAnimationFrame(() => requestAnimationFrame(then));
const wait = () => frames(() => (document.querySelector("main[aria-busy]") ? wait() : frames(done)));
wait();"""


@pytest.fixture(scope="module")
def firefox():
    from selenium import webdriver

    if not (shutil.which("firefox") and shutil.which("geckodriver")):
        missing("needs firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    # Without names, Firefox reaches nothing but the loopback address.
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as driver:
        driver.set_script_timeout(120)
        yield driver


@pytest.mark.parametrize("is_live", [False, True], ids=["file", "live"])
def test_the_page_works_in_firefox(firefox, even, even_page, server, is_live):
    from selenium.webdriver import ActionChains, Keys

    def texts(selector):
        firefox.execute_async_script(SETTLE)
        assert firefox.execute_script(f"return ({FLAWS})()") == []
        assert firefox.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        return [each.get_property("textContent") for each in firefox.find_elements("css selector", selector)]

    def column(title, number):
        return texts(f"table[aria-label='{title}'] tr:not(.remark) td:nth-child({number})")

    firefox.set_window_size(1300, 900)
    firefox.get(server.url if is_live else even_page.as_uri())
    assert column("Runs", 1) == ["d", "c", "b", "a"]
    firefox.find_element("css selector", ".chart").send_keys(Keys.ARROW_RIGHT)
    assert texts(".tooltip div")[::2] == ["b", "300.00 µs"]
    ActionChains(firefox).send_keys(Keys.ENTER).perform()
    times = list(map(time_text, even.report("top-ops", "b").column("self_time_ps")))
    assert column("Ops", 2) == times
    firefox.refresh()
    assert column("Ops", 2) == times

    firefox.find_element("link text", "Timeline").click()
    ticks = texts(".x-ticks text")
    assert "first" in texts(".bar-labels text")
    firefox.find_element("css selector", ".chart").send_keys("ww")
    assert texts(".x-ticks text") != ticks

    firefox.set_window_size(390, 800)
    firefox.find_element("link text", "Comparison").click()
    assert column("Changes by layer", 1) == even.diff("c", "d", by="layer").column("name")
    ActionChains(firefox).send_keys("/*mm", Keys.ENTER).perform()
    assert column("ops", 1) == ["aten::mm"]
    firefox.back()
    assert texts("h2") == ["Comparison"]
    if is_live:
        firefox.find_element("link text", "SQL").click()
        assert column("Rows", 1) == ["d", "c", "b", "a"]
