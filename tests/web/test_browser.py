"""The pages in a real Chromium. Any console error, or request to another site, fails the test."""

import json
import re
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from page_history import HOSTILE, write_history
from playwright.sync_api import expect, sync_playwright
from servers import serving

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
PHONE = {"width": 360, "height": 740}

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="browser tests need Chromium or Chrome on PATH")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    user_home = tmp_path_factory.mktemp("browser")
    site = write_history(user_home)
    with serving(user_home) as site.server, sync_playwright() as playwright:
        site.url = f"{site.server.url}/-/memex"
        site.browser = playwright.chromium.launch(executable_path=CHROMIUM)
        site.checkout = site.server.json("sessions.json", branch="fix/checkout-timeouts")["sessions"][0]["id"]
        yield site
        site.browser.close()


@pytest.fixture
def visit(site):
    """Opens a page, signed in, in a browser with the given settings."""
    contexts, faults = [], []

    def open_page(path="", **settings):
        contexts.append(site.browser.new_context(**{"locale": "en-US", **settings}))
        page = contexts[-1].new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        own = re.compile(rf"(?!.*/loaded(\.png)?$)({re.escape(site.server.url)}|file:|data:)")
        page.on("request", lambda request: own.match(request.url) or faults.append(request.url))
        page.goto(site.server.sign_in)
        if path:
            page.goto(site.url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def test_sign_in(site):
    with site.browser.new_context() as context:
        page = context.new_page()
        assert page.goto(site.url).status == 401
        page.goto(site.server.sign_in)
        expect(page.get_by_role("link", name="Checkout times out under load")).to_be_visible()
        assert site.server.token not in page.url


def test_typing_finds_a_tool_call_and_a_click_lands_on_it(visit):
    page = visit()
    page.keyboard.press("/")
    page.keyboard.type("axolotl")
    page.locator(".hit").click()
    expect(page.locator(".call.landing[open] mark")).to_have_text("axolotl")
    expect(page.locator(".call.landing mark")).to_be_in_viewport()
    page.go_back()
    expect(page.locator(".hit")).to_be_visible()


def test_keys_move_through_results_and_messages(visit):
    page = visit("/search?query=marmot")
    for key in "jjk":
        page.keyboard.press(key)
    expect(page.locator(".hit").first).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".landing mark")).to_be_in_viewport()
    index = int(page.locator(".landing").get_attribute("id")[1:])
    page.keyboard.press("j")
    expect(page.locator(f"#m{index + 1}")).to_be_focused()


def test_no_search_in_the_middle_of_composition(visit):
    page = visit("/search")
    page.clock.install()
    searches = []
    page.on("request", lambda request: searches.append(request.url))
    keyboard = page.context.new_cdp_session(page)
    page.get_by_role("searchbox").focus()
    keyboard.send("Input.imeSetComposition", {"text": "yi lai", "selectionStart": 6, "selectionEnd": 6})
    page.clock.run_for(1000)
    keyboard.send("Input.insertText", {"text": "依赖注入"})
    expect(page.locator(".hit mark").first).to_have_text("依赖注入")
    assert [url for url in searches if "query=" in url] == [page.url]


def test_filters_apply_at_once_and_are_in_the_url(visit):
    page = visit("/search?query=connection+pool")
    page.get_by_label("Project", exact=True).select_option(label="tidepool")
    expect(page.locator(".group .project-name")).to_have_text(["tidepool"])
    page.get_by_label("Project", exact=True).select_option(label="infra")
    page.get_by_label("Who spoke").select_option(label="You")
    expect(page.locator(".hit-kind")).to_have_text(["You"])
    page.reload()
    expect(page.locator(".hit-kind")).to_have_text(["You"])
    expect(page.locator(".follow-up")).to_be_visible()
    page.get_by_label("Until").fill("2001-01-01")
    expect(page.get_by_text("Nothing found")).to_be_visible()
    expect(page.locator(".notice")).to_be_visible()


@pytest.mark.parametrize("script", [True, False])
def test_search_within_a_session(site, visit, script):
    page = visit(f"/sessions/{site.long}", java_script_enabled=script)
    page.get_by_role("searchbox", name="Search this session").fill("marmot")
    page.keyboard.press("Enter")
    for place, index, way in ((1, 3, "Previous"), (3, 290, "Previous"), (2, 140, "Next"), (3, 290, "Next")):
        expect(page.get_by_role("status")).to_have_text(f"{place} of 3")
        expect(page.locator(f"#m{index} mark")).to_be_in_viewport()
        page.get_by_role("link", name=f"{way} match").click()


def test_a_large_call_loads_when_opened(site, visit):
    page = visit(f"/sessions/{site.bulky}")
    page.get_by_text("cat build.log").click()
    expect(page.locator(".block.output")).to_contain_text("log line")


def test_copying_code_and_the_resume_command(site, visit):
    page = visit(f"/sessions/{site.checkout}", permissions=["clipboard-read", "clipboard-write"])
    for place, text in (
        (".resume", f"cd /home/dev/code/storefront && claude --resume {site.checkout}"),
        (".message > .prose .code", "ALTER ROLE storefront SET idle_in_transaction_session_timeout = '1s';"),
    ):
        page.locator(f"{place} .copy").click()
        expect(page.locator(f"{place} .copy")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == text


def test_editing_summary_and_tags(site, visit):
    page = visit(f"/sessions/{site.busy}", java_script_enabled=False)
    for tags in ("batch, nightly", "nightly"):
        page.get_by_text("Edit summary and tags").click()
        page.get_by_label("Summary").fill("Ran the 夜间 jobs.")
        page.get_by_label("Tags").fill(tags)
        page.get_by_role("button", name="Save").click()
        expect(page.locator(".tags .tag")).to_have_text(tags.split(", "))
    expect(page.locator(".summary")).to_have_text("Ran the 夜间 jobs.")
    page.get_by_role("link", name="nightly").click()
    expect(page.locator(".row")).to_have_count(1)


def download(page, name, folder):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).click()
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def test_export(site, visit, tmp_path):
    page = visit(f"/sessions/{site.checkout}")
    assert download(page, "Markdown", tmp_path).read_text(encoding="utf-8").startswith("# Checkout times out")
    assert json.loads(download(page, "JSON", tmp_path).read_bytes())["sessionId"] == site.checkout
    page.goto(download(page, "HTML", tmp_path).as_uri())
    page.get_by_text("src/jobs/schedule.ts", exact=True).click()
    expect(page.locator("[open] ins")).to_have_text('every("1m", releaseExpired);')
    expect(page.locator("[open] ins")).to_have_css("display", "block")


def test_hostile_text_stays_text(site, visit, tmp_path):
    def check():
        assert page.evaluate("window.ran") is None
        assert page.locator("main :is(script, img, [onerror], a[href^=javascript])").count() == 0
        assert "<img src=" in page.locator("main").text_content()

    # Without the policy, so that escaping alone is what passes.
    page = visit(bypass_csp=True)
    session = f"/sessions/{site.hostile}"
    for path in ("/search?query=venom", "/sessions?until=2026-03-03", "/projects", "/ask?question=venom"):
        page.goto(site.url + path)
        check()
    for path in (f"{session}/calls/1/2", f"{session}?search=script"):
        page.goto(site.url + path)
        check()
    expect(page.get_by_role("heading", level=1)).to_contain_text(HOSTILE[:60])
    exported = download(page, "HTML", tmp_path)
    page.locator(".crumbs a").click()
    page.wait_for_url("**/projects/*")
    check()
    page.goto(exported.as_uri())
    check()


def test_datasette_leads_here_and_search_all_finds_chinese(site, visit):
    page = visit()
    page.goto(f"{site.server.url}/-/search?q=依赖注入")
    expect(page.get_by_text("帮我看看这个错误").first).to_be_visible()
    page.get_by_role("link", name="home").first.click()
    assert page.locator('a[href$="/-/memex"]').count() > 0


def test_a_time_on_another_day_than_its_heading_has_its_date(site, visit):
    # These zones are over a day apart, so each time is on another day in one of them.
    pages = [visit("/sessions", timezone_id=zone) for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago")]
    shown = [page.locator('time[data-form="clock"]').first.inner_text() for page in pages]
    assert any(re.fullmatch(r"\w{3} \d+ \d\d:\d\d", text) for text in shown)


def test_times_are_the_browsers_and_the_theme_is_remembered(site, visit):
    page = visit(f"/sessions/{site.long}", timezone_id="Asia/Kathmandu", color_scheme="light")
    expect(page.locator("#m0 time")).to_have_text("14:45")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


@pytest.mark.parametrize(
    "settings",
    [{"color_scheme": "light"}, {"color_scheme": "dark", "viewport": PHONE, "locale": "zh-CN"}],
    ids=["light-wide-english", "dark-phone-chinese"],
)
def test_every_page_is_accessible_and_fits(site, visit, settings):
    page = visit(**settings)
    project = page.locator(".tally a").first.get_attribute("href").removeprefix("/-/memex")
    session = f"/sessions/{site.checkout}?search=pool"
    lists = ("", "/search?query=connection+pool", "/sessions", "/projects", project)
    for path in (*lists, session, "/ask?question=why+charged+twice", "/status"):
        page.goto(site.url + path)
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        violations = Axe().run(page).response["violations"]
        serious = [
            (v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")
        ]
        assert serious == [], path
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
