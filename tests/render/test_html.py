"""The exported page, in a real browser."""

import json
import os
import shutil

import dead_session
import pytest
from damage import image, png
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from talk import OTHER, Talk, put, text

pytestmark = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("chromedriver")), reason="needs Chromium"
)
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]


class Page:
    def __init__(self, driver):
        self.driver = driver

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        return [element.text for element in self.all(selector)]

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def js(self, expression):
        return self.driver.execute_script(f"return {expression}")


@pytest.fixture
def show(cr, home):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [
        *FLAGS,
        f"--user-data-dir={home}/browser",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:

        def show(*paths):
            assert cr("export", "--format", "html", "--output", "page.html", *paths).status == 0
            driver.get_log("performance")
            driver.get((home / "page.html").as_uri())
            return Page(driver)

        yield show


def test_search_folds_marks_and_keys(show):
    talk = Talk(1)
    fork = talk.leaf
    talk.turn(0)
    talk.leaf = fork
    talk.use(talk.call(), [text("a needle in a result"), image(png(8, 8))])
    talk.reply(text("A **nee**dle in `markdown`"))
    talk.compact()
    page = show(put(talk.dump() + b"junk\n"), Talk(1, session=OTHER).save())
    assert len(page.all(".branch")) == 2
    assert len(page.all(".compaction")) == len(page.all(".damage")) == 1
    assert len(page.all("#sessions option")) == 2
    assert not page.all("details[open]")
    page.press("t")
    assert page.all("details.result[open]")
    page.driver.execute_async_script("document.images[0].decode().then(arguments[0])")
    assert page.js("document.images[0].naturalWidth") == 8
    page.press("j", "j", "k")
    assert "MARK-0001" in page.js("document.activeElement.textContent")
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.js(background)
    page.press("d")
    assert page.js(background) != light
    page.press("/", "NEEDLE", Keys.ENTER)
    assert page.texts("#count")[0].startswith("2 of")
    assert page.texts("mark") == ["needle", "nee", "dle"]
    page.all(".hit button")[0].click()
    assert "Tool call: Read" in page.texts(".hit article")[0]
    page.press(Keys.ESCAPE)
    assert page.all("main")[0].is_displayed()
    assert page.driver.get_log("browser") == []


def test_a_hostile_transcript_stays_text_and_makes_no_request(show):
    evil = (
        "</div></script><script>window.owned=1</script><img src=x onerror='window.owned=1'>"
        " [a](javascript:window.owned=1) ![b](http://localhost:9/b.png) \x1b[31m *c*"
    )
    talk = Talk()
    talk.cwd = evil
    talk.user(evil, timestamp=evil)
    talk.reply(text(evil))
    remote = {"type": "image", "source": {"type": "url", "url": "http://localhost:9/c.png"}}
    talk.use(talk.call(evil, command=evil), [text(evil), remote, image(b"<svg/>", "image/svg+xml")])
    page = show(talk.save())
    page.press("/", "owned", Keys.ENTER)
    assert page.js("window.owned") is None
    assert len(page.all("script")) == 1
    assert not page.all("img, a[href^=javascript]")
    assert "<script>window.owned=1</script>" in page.texts(".hit")[1]
    events = [json.loads(e["message"])["message"] for e in page.driver.get_log("performance")]
    asked = {
        e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"
    }
    assert {url for url in asked if not url.startswith(("data:", "chrome"))} == {
        page.driver.current_url
    }


def test_a_26_mb_session_lays_out_only_what_is_in_view(show):
    page = show(put(dead_session.build()))
    assert page.js("document.querySelectorAll('article').length") > 14_000
    last = "[...document.querySelectorAll('article')].at(-100)"
    assert not page.js(f"{last}.checkVisibility({{contentVisibilityAuto: true}})")
    page.press("/", "retry", Keys.ENTER)
    assert len(page.all(".hit")) == 25
    page.press(Keys.ESCAPE, "/", "MARK-7777", Keys.ENTER)
    assert page.texts("mark") == ["MARK-7777"]
