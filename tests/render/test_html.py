"""The exported page, used in a real browser as a reader would."""

import json
import os
import shutil

import dead_session
import pytest
from damage import image, png
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from talk import OTHER, SAMPLES, ClawTalk, Talk, put, text

pytestmark = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("chromedriver")), reason="needs Chromium"
)
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
# Whether it is what a click on its first line would hit: not clipped, covered or off the screen.
IS_ON_SCREEN = """(element => {
  const box = element.getClientRects()[0];
  return element.contains(document.elementFromPoint(box.left + box.width / 2, box.top + 4));
})"""
IN_THE_MIDDLE = """(() => {
  const at = (y) => document.elementFromPoint(innerWidth * 0.7, y).closest("article");
  const message = at(300) ?? at(320);
  return [message.id, Math.round(message.getBoundingClientRect().top)];
})()"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        return self.js(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")

    def js(self, expression):
        """Once the page has come to rest."""
        return self.driver.execute_async_script(f"""
            const wait = (n) => n ? requestAnimationFrame(() => wait(n - 1)) : done({expression});
            const done = arguments[0];
            wait(5);""")

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def shows(self, selector):
        return self.js(f"{IS_ON_SCREEN}(document.querySelector({selector!r}))")

    def scroll(self, share):
        self.js(f"scrollTo(0, document.body.scrollHeight * {share})")

    @property
    def place(self):
        return self.js(IN_THE_MIDDLE)

    @property
    def background(self):
        return self.js("getComputedStyle(document.body).backgroundColor")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS, f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    scratch = {"HOME": str(folder), "PATH": os.environ["PATH"]}
    service = webdriver.ChromeService(shutil.which("chromedriver"), env=scratch)
    with webdriver.Chrome(options, service) as driver:
        yield driver


@pytest.fixture
def show(browser, cr, home):
    def show(*paths, width=1280):
        assert cr("export", "--format", "html", "--output", "page.html", *paths).status == 0
        screen = {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get_log("performance")
        browser.get((home / "page.html").as_uri())
        return Page(browser)

    yield show
    assert browser.get_log("browser") == []


def long_talk(**options):
    """Its groups are far higher than the page guesses, and it has four needles."""
    talk = Talk(**options)
    lines = "a line of output\n" * 300
    for number in range(120):
        talk.user(f"Prompt {number}")
        talk.reply(text("Some words. " * 20 * (number % 9 + 1)))
        if number in (10, 100):
            talk.use(talk.call(), f"{lines}{'x' * 400}needle\n{lines}")
            talk.reply(text(f"{lines}A **nee**dle in `prose`\n{lines}"))
    return talk


@pytest.mark.parametrize("width", [1280, 360])
def test_enter_puts_each_match_on_screen(show, width):
    page = show(long_talk().save(), width=width)
    page.press("/", "NEEDLE")
    for number in (1, 2, 3, 4, 1):
        page.press(Keys.ENTER)
        assert page.shows("mark.current") and page.shows("#count")
        assert "".join(page.texts("mark.current")) == "needle"
        assert page.texts("#count") == [f"{number} of 4"]
    page.all("#previous")[0].click()
    assert page.texts("#count") == ["4 of 4"]
    page.press("/", Keys.ESCAPE, "/", "nowhere", Keys.ENTER)
    assert (page.texts("#count"), page.texts("mark")) == (["No matches"], [])


def test_titles_ids_and_marks_are_searched(show):
    talk = Talk(1)
    talk.compact()
    talk.records.append({"type": "custom-title", "customTitle": "Otters", "sessionId": "x"})
    page = show(talk.save())
    for words in ("otters", talk.session[:13], "compacted here"):
        page.press("/", words, Keys.ENTER)
        assert page.texts("#count") == ["1 of 1"] and page.shows("mark.current")
        page.press(Keys.ESCAPE)


def test_escape_and_back_return_to_where_the_reader_was(show):
    page = show(long_talk().save())
    page.scroll(0.7)
    before = page.place
    page.press("/", "needle", Keys.ENTER)
    assert page.texts("#count") == ["3 of 4"]
    page.all("#hits a")[0].click()
    assert page.shows("mark.current") and page.texts("#count") == ["1 of 4"]
    page.driver.back()
    assert page.shows("mark.current") and page.texts("#count") == ["3 of 4"]
    page.press(Keys.ESCAPE)
    assert page.place == before
    assert not page.all("mark, details[open]")


def test_a_link_reopens_the_page_at_its_message(show):
    page = show(long_talk().save())
    links = page.js("[...document.querySelectorAll('article a')].map(link => link.href)")
    assert len(set(links)) == 246
    result = page.js("[...document.querySelectorAll('h3 a')].at(-1).href")
    for link in (links[150], result):
        page.driver.get("about:blank")
        page.driver.get(link)
        assert page.shows("#" + link.partition("#")[2])
    page.driver.get(links[30])
    assert page.shows("#" + links[30].partition("#")[2])


def test_a_reload_keeps_the_place_the_folds_and_the_theme(show):
    page = show(long_talk().save())
    first = page.background
    page.press("d", "t")
    page.scroll(0.6)
    before = page.place, page.background
    page.driver.refresh()
    assert (page.place, page.background) == before and page.background != first
    assert len(page.all("details[open]")) == 2


def test_the_outline_and_the_matches_name_their_sessions(show):
    other = Talk(session=OTHER)
    other.cwd = "/home/dev/shop"
    other.user("Mend the cart")
    other.reply(text("A needle"))
    other.compact()
    page = show(long_talk().save(), put(other.dump() + b"junk\n", f"{OTHER}.jsonl"))
    assert page.texts("#sessions small")[1] == "2026-05-01 00:00 UTC \u00b7 shop"
    page.all("#sessions a")[1].click()
    assert page.shows("#s2") and page.texts("#where") == ["2/2 Mend the cart"]
    assert [entry[:9] for entry in page.texts("#landmarks a")] == [
        "Mend the ", "Compacted", "Line 5: I",
    ]  # fmt: skip
    page.press("j")
    assert page.js("document.activeElement.id") == "s2-1"
    page.scroll(0.3)
    assert page.texts("#sessions [aria-current] span") == ["Prompt 0"]
    assert page.shows("#landmarks [aria-current]")
    page.press("/", "needle", Keys.ENTER)
    assert page.texts("#hits small")[-2:] == [
        "Assistant \u00b7 Prompt 0", "Assistant \u00b7 Mend the cart",
    ]  # fmt: skip


def test_j_and_k_go_on_from_what_is_on_screen(show):
    page = show(long_talk().save())
    page.press("j")
    assert page.js("document.activeElement.id") == "s1-1"
    page.js("document.getElementById('s1-151').scrollIntoView() || scrollBy(0, 20)")
    for key, line in (("j", 152), ("j", 153), ("k", 152), ("J", 154), ("K", 152)):
        page.press(key)
        assert page.js("document.activeElement.id") == f"s1-{line}"
        assert page.shows(":focus")
    page.all("#show-keys")[0].click()
    assert page.shows("#keys")


def test_calls_have_their_results_and_edits_are_diffs(show):
    talk = Talk()
    talk.user()
    path = "/home/dev/" + "deep/" * 40 + "cart.py"
    edit = talk.call("Edit", file_path=path, old_string="a\nb\nc", new_string="a\nB\nc")
    calls = [talk.call("Bash", command="date"), edit, talk.call(), talk.call("Bash", command="yes")]
    talk.reply(*calls)
    talk.result(calls[2], [text("a picture"), image(png(8, 8))])
    talk.result(edit, "not found", is_error=True)
    talk.result(calls[0], "\x1b[1mMonday\x1b[0m")
    page = show(talk.save(), width=360)
    assert page.texts(".tool .result") == ["Monday", "not found", "a picture"]
    assert page.texts("summary i") == ["failed", "no result"]
    assert page.texts(".failed summary code") == ["cart.py"] and page.shows(".failed summary code")
    assert (page.texts("del"), page.texts("ins")) == (["- b\n"], ["+ B\n"])
    assert page.js("document.images[0].naturalWidth") == 8


def test_notices_are_not_the_users_words(show):
    talk = Talk()
    talk.user("<ide_opened_file>cart.py is open</ide_opened_file>Make <b>this</b> bold")
    talk.user("<local-command-stdout>Set model to \x1b[1mOpus\x1b[22m</local-command-stdout>")
    talk.user("<command-name>/review</command-name><command-args>cart.py</command-args>")
    page = show(talk.save())
    assert page.texts(".user > .plain") == ["Make <b>this</b> bold", "/review cart.py"]
    assert page.texts("article.notice .plain") == ["Local command stdout: Set model to Opus"]
    assert page.texts(".user .notice .plain")[0] == "Ide opened file: cart.py is open"


def test_marks_say_what_happened_and_what_a_resume_misses(show):
    talk = Talk(1)
    fork = talk.leaf
    talk.turn(0)
    talk.leaf = fork
    talk.turn(0)
    page = show(SAMPLES / "damaged.jsonl", talk.save())
    assert "a resume misses 10 messages" in page.texts(".verdict")[0]
    assert len(page.all(".verdict")) == 1
    marks = "\n".join(page.texts(".mark"))
    assert "Line 4: Several records share a line" in marks
    assert "A resume misses 9 messages here (lines 1 to 8)" in marks
    assert "earlier point. A resume misses 2 messages here (lines 7 to 8)" in marks
    assert page.texts("#s1-4-2 h2 b") == ["Assistant"]
    assert "skips those rows" in page.texts("#s1-4-2")[0]


def test_each_clients_compaction_is_marked_once(show):
    talk = ClawTalk(1)
    talk.compact()
    page = show(talk.save(), *SAMPLES.glob("*/[02].1*/compact.jsonl"))
    assert [len(page.all(f"section:nth-child({n}) .compaction")) for n in (1, 2, 3, 4)] == [1] * 4


def test_times_name_their_zone_and_return_after_a_pause(show):
    talk = Talk()
    talk.user()
    talk.reply(text("Starting"), text("Still at it"))
    talk.reply(text("Done"), timestamp="2026-05-01T16:00:00+02:00")
    times = [heading[:20] for heading in show(talk.save()).texts(".assistant h2 a")]
    assert times == ["2026-05-01 00:00 UTC", "2026-05-01 14:00 UTC"]


def test_a_phone_has_room_for_everything(show):
    page = show(SAMPLES / "damaged.jsonl", long_talk().save(), width=360)
    page.press("t", "/", "e", Keys.ENTER)
    assert page.js("document.documentElement.scrollWidth") <= 360
    for control in ("search", "count", "next", "show-panel", "unfold", "theme", "show-keys"):
        assert page.shows(f"#{control}")
    assert page.js("[...document.querySelectorAll('#s1-4-2 h2 *')].every(e => e.offsetHeight < 25)")
    page.press(Keys.ESCAPE)
    page.all("#show-panel")[0].click()
    page.all("#sessions a")[1].click()
    assert page.shows("#s2")


def test_a_hostile_transcript_stays_text_and_makes_no_request(show):
    evil = (
        "</div></script><script>window.owned=1</script><img src=x onerror='window.owned=1'>"
        " [a](javascript:window.owned=1) ![b](file:b.png) [c](c.html) \x1b[31m *c* \"'"
    )
    talk = Talk()
    talk.cwd = evil
    talk.user(evil, timestamp=evil)
    talk.reply(text(evil))
    remote = {"type": "image", "source": {"type": "url", "url": "file:c.png"}}
    talk.use(talk.call(evil, command=evil), [text(evil), remote, image(b"<svg/>", "image/svg+xml")])
    talk.use(talk.call("Edit", file_path=evil, old_string=evil, new_string=evil, **{evil: True}))
    page = show(talk.save())
    page.press("/", "owned", Keys.ENTER)
    assert page.js("window.owned") is None
    assert len(page.all("script")) == 1
    assert not page.all("img, a[href]:not([href^='#'])")
    assert "<script>window.owned=1</script>" in page.texts(".assistant")[0]
    events = [json.loads(e["message"])["message"] for e in page.driver.get_log("performance")]
    asked = {
        e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"
    }
    assert {url for url in asked if not url.startswith(("data:", "chrome"))} == {
        page.driver.current_url
    }


def test_a_26_mb_session_lays_out_only_what_is_in_view(show):
    page = show(put(dead_session.build()))
    assert page.js("document.querySelectorAll('article').length") > 12_000
    last = "[...document.querySelectorAll('article')].at(-100)"
    assert not page.js(f"{last}.checkVisibility({{contentVisibilityAuto: true}})")
    page.press("/", "retry", Keys.ENTER)
    assert len(page.all("#hits a")) == 100
    page.all("#later")[0].click()
    page.all("#hits a")[1].click()
    assert page.texts("#count")[0].startswith("102 of") and page.shows("mark.current")
    page.press(Keys.ESCAPE, "/", "MARK-7777", Keys.ENTER)
    assert page.texts("main mark") == ["MARK-7777"] and page.shows("mark.current")
