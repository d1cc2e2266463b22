"""The pages in a real Chromium."""

import json
import re
from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from axe_playwright_python.sync_playwright import Axe
from page_history import HOSTILE, TYPED
from playwright.sync_api import expect
from transcripts import assistant, chat, user
from working import run

from datasette_memex.web.credentials import sign_in_link

PHONE = {"width": 360, "height": 740}
CLIPBOARD = ["clipboard-read", "clipboard-write"]

pytestmark = pytest.mark.slow


# Signing in


def test_signing_in_says_what_is_wrong_and_returns_to_the_page(site, chromium):
    expired = sign_in_link(site.server.url, site.server.token, seconds=-1)
    with chromium.new_context(locale="en-US") as context:
        page = context.new_page()
        page.goto(expired)
        expect(page.get_by_role("alert")).to_contain_text("expired")
        wanted = f"{site.url}/search?query=marmot"
        assert page.goto(wanted).status == 401
        for given, complaint in (
            ("wrong", "not this server's"),
            (expired, "expired"),
            (site.server.sign_in, ""),
        ):
            page.get_by_label("Link or token").fill(given)
            page.keyboard.press("Enter")
            expect(page.locator(".notice" if complaint else ".hit").first).to_contain_text(complaint)
        assert page.url == wanted
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("alert")).to_have_text("You are signed out.")
        assert page.goto(wanted).status == 401


# What is shown is what was written


def test_a_prompt_is_shown_as_typed_and_any_message_can_be_copied(site, visit):
    page = visit(f"/sessions/{site.awkward}", permissions=CLIPBOARD)
    assert page.locator("#m0 .prose").inner_text() == TYPED
    expect(page.locator("#m1 td")).to_have_text(["x || y", "either one"])
    for index, start in ((0, TYPED), (1, "| Code | Means |")):
        page.locator(f"#m{index} .source").click()
        expect(page.locator(f"#m{index} .source")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()").startswith(start)


def test_calls_files_images_and_subagents_show_what_happened(site, visit):
    page = visit(f"/sessions/{site.work}")
    expect(page.locator("#m0")).to_contain_text("[image]")
    expect(page.locator(".side .file")).to_have_text(["fire.py"])  # The edit of glaze.py failed.
    expect(page.locator(".call:has(del)").last.locator("summary")).to_contain_text(re.compile(r"\+1\s+−1"))
    expect(page.locator(".call", has_text="Begin Patch").locator(".diff")).to_have_count(0)
    text = page.locator(".conversation").inner_text()
    assert text.index("Begin Patch") < text.index("Written.")
    page.get_by_role("link", name="Open the subagent").click()
    expect(page.locator(".who").first).to_have_text("Parent agent")


def test_reading_on_inside_code_goes_on_as_code(site, visit):
    page = visit(f"/sessions/{site.awkward}")
    page.locator("#m3").get_by_role("link", name="Read on").click()
    expect(page.locator("#m3.landing .code")).to_contain_text("# comment 1499 *of* many")
    expect(page.locator("#m3 :is(h3, em)")).to_have_count(0)
    expect(page.locator("#m3 strong")).to_have_text("That is all.")


# Every counted match can be seen


@pytest.mark.parametrize(
    "word", ["dugong", "ugon", "narwhal", "ocelot"], ids=["unchanged", "part", "link", "dropped"]
)
def test_a_counted_match_is_marked_in_view(site, visit, word):
    page = visit(f"/sessions/{site.awkward}?search={word}")
    expect(page.get_by_role("status")).to_have_text("1 of 1")
    expect(page.locator(".landing mark").last).to_be_in_viewport()


def test_matches_beyond_an_excerpt_are_listed_and_lead_there(site, visit):
    page = visit(f"/sessions/{site.awkward}?search=gecko")
    expect(page.locator(".landing .block mark")).to_have_count(1)
    page.locator(".unseen-matches").get_by_role("link", name="last gecko").click()
    expect(page.locator(".block.output")).to_contain_text("last gecko")
    expect(page.locator(".block.output mark").last).to_be_attached()


def test_paging_keeps_the_search(site, visit):
    page = visit(f"/sessions/{site.long}?search=marmot")
    page.get_by_role("link", name="Later").click()
    expect(page.locator("#m100")).to_be_in_viewport()
    expect(page.locator("#m140 mark")).to_have_text("marmot")
    page.get_by_role("link", name="Earlier").first.click()
    expect(page.locator("#m99")).to_be_in_viewport()
    expect(page.locator("#m3 mark")).to_have_text("marmot")


# Search and lists


def test_back_returns_to_the_earlier_search_and_the_logo_to_the_overview(site, visit):
    page = visit()
    box = page.get_by_role("searchbox")
    for query in ("marm", "marmot", "wombat"):
        box.fill(query)
        page.wait_for_url(f"**/search?query={query}")
    page.go_back()
    expect(page.locator(".hit mark").first).to_have_text("marmot")
    expect(box).to_have_value("marmot")
    page.go_back()
    expect(page.get_by_text("Recent sessions")).to_be_visible()
    box.fill("wombat")
    expect(page.locator(".hit").first).to_be_visible()
    page.locator(".brand").click()
    expect(page.get_by_text("Recent sessions")).to_be_visible()


def test_a_slip_shows_what_was_searched_and_unmatched_words_are_named(visit):
    page = visit("/search?query=thermocuople")
    expect(page.locator("#corrected")).to_contain_text("Searched for thermocouple instead of thermocuople")
    page.get_by_role("searchbox").fill("thermocouple zzyzx")
    expect(page.locator("main .notice", has_text="zzyzx")).to_have_count(1)


def test_failed_calls_can_be_listed_and_show_their_fix(visit):
    page = visit("/search?project=/work/kiln")
    page.get_by_label("Outcome").select_option(label="Failed calls")
    page.get_by_label("Order").select_option(label="Newest first")
    expect(page.locator(".hit-kind")).to_contain_text(["Bash", "Edit"])
    expect(page.locator(".fix")).to_contain_text("swap the two steps")
    page.locator(".fix").click()
    expect(page.locator(".landing")).to_contain_text("pytest")


def test_programs_sessions_are_marked_and_can_be_hidden(visit):
    page = visit("/projects")
    expect(page.locator(".row-title", has_text="kiln")).to_have_text(["kiln-works/kiln", "work/kiln"])
    page.get_by_role("link", name="Sessions", exact=True).click()
    page.get_by_label("Project", exact=True).select_option(label="work/kiln")
    expect(page.locator(".row", has_text="Nightly kiln report")).to_contain_text("started by a program")
    page.get_by_label("Started by").select_option(label="People")
    expect(page.locator(".row")).to_have_count(1)


def test_a_session_stands_under_the_chosen_day(site, visit):
    page = visit("/sessions?since=2025-06-10&until=2025-06-10")
    expect(page.locator(".row-title")).to_have_text(["Begun in June"])
    expect(page.locator(".day")).to_have_text(["Tuesday, Jun 10, 2025"])


def test_open_pages_show_new_sessions_and_projects(site, visit):
    pages = [visit(path) for path in ("", "/sessions", "/projects")]
    site.history.session(*chat("A fresh start", "Indeed."), cwd="/work/nursery", start=datetime.now(UTC))
    for page in pages:
        expect(page.locator("main :not(option)").get_by_text("nursery", exact=True).first).to_be_attached()
    expect(pages[1].get_by_role("option", name="nursery")).to_be_attached()


def test_a_half_typed_date_shows_no_error(visit):
    page = visit("/sessions?since=2020-01-01")
    page.clock.install()
    page.get_by_label("Until").click(position={"x": 12, "y": 12})
    for key in "0304202":
        page.keyboard.press(key)
        page.clock.run_for(200)
    page.keyboard.press("6")
    page.wait_for_url("**until=2026-03-04")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_date_that_is_retyped_is_faulted_only_once_it_is_left(visit):
    page = visit("/sessions?since=2025-10-10&until=2025-12-20", allowed_error="400")
    page.get_by_label("Until").click(position={"x": 12, "y": 12})
    with page.expect_request_finished(lambda request: "until=2025-01-20" in request.url):
        page.keyboard.press("1")
    page.wait_for_event("request", lambda request: request.url.endswith("/changes"))
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_label("Branch").click()
    expect(page.get_by_role("alert")).to_contain_text("is after Until")


def test_back_finds_the_folded_hits_open(visit):
    page = visit("/search?query=plain")
    page.locator(".rest summary").first.click()
    page.locator(".rest .hit").first.click()
    expect(page.locator(".landing")).to_be_visible()
    page.go_back()
    expect(page.locator(".rest .hit").first).to_be_visible()


def test_a_paste_of_8000_chinese_characters_is_searched(visit):
    text = ("帮我看看这个错误，依赖注入失败了。" * 500)[:8000]
    for path in ("/search", "/projects"):
        page = visit(path)
        page.get_by_role("searchbox").fill(text)
        page.keyboard.press("Enter")
        page.wait_for_url("**/search?queryKey=*")
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value(text)
    page.locator(".hit").first.click()
    expect(page.locator(".landing")).to_be_visible()


def test_the_page_says_when_the_server_is_gone_and_recovers(visit):
    page = visit("/search?query=marmot", allowed_error="ERR_")
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    expect(page.locator(".hit").first).to_be_visible()
    with page.expect_event("requestfailed", lambda request: "wombat" in request.url):
        page.get_by_role("searchbox").fill("wombat")
    page.context.set_offline(False)
    expect(page.locator(".hit mark").first).to_have_text("wombat")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_notes_use_the_labels_on_the_screen(visit):
    page = visit("/search?query=marmot&source=codex&mode=hybrid")
    notes = " ".join(page.locator("main .notice").all_inner_texts())
    assert "(Agent)" in notes and "source" not in notes and "fts" not in notes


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
    expect(page.locator("main .notice").first).to_be_visible()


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
    page = visit(f"/sessions/{site.checkout}", permissions=CLIPBOARD)
    for place, text in (
        (".resume", f"claude --resume {site.checkout}"),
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


def test_nothing_typed_into_summary_and_tags_is_lost(site, visit):
    page = visit(f"/sessions/{site.awkward}", allowed_error="400")

    def save(tags):
        page.get_by_label("Tags").fill(tags)
        page.get_by_role("button", name="Save").click()

    for tags in ("to do", " To  Do "):
        page.get_by_text("Edit summary and tags").click()
        save(tags)
        expect(page.locator(".editor form")).to_be_hidden()
        expect(page.locator(".tags .tag")).to_have_text(["to do"])
    page.get_by_text("Edit summary and tags").click()
    page.get_by_label("Summary").fill("Worth keeping.")
    save("x" * 61)
    expect(page.get_by_role("alert")).to_contain_text("Tags has 61 characters")
    expect(page.get_by_label("Tags")).to_have_value("x" * 61)
    save("short")
    expect(page.locator(".summary")).to_have_text("Worth keeping.")


def test_a_file_name_leads_to_its_changes_and_any_version(site, visit, tmp_path):
    page = visit(f"/sessions/{site.work}")
    page.locator(".side").get_by_role("link", name="fire.py").click()
    expect(page.locator(".request")).to_contain_text(["Cool it first", "Write the firing script"])
    expect(page.locator("#v2 del")).to_have_count(1)
    page.get_by_role("link", name="Version 1").click()
    expect(page.locator("[data-line]")).to_have_text(["heat()", "cool()"])
    page.get_by_role("link", name="Newer").click()
    saved = download(page, "Download", tmp_path)
    assert (saved.name, saved.read_text(encoding="utf-8")) == ("fire.py", "cool()\nheat()\n")


def test_activity_shows_where_things_stand_and_leads_to_the_commit(visit):
    page = visit("/activity?project=/work/kiln")
    expect(page.locator(".work")).to_contain_text("Calibrate the probe")
    page.get_by_role("link", name="9c1e3f2 Cool first").click()
    expect(page.locator(".call.landing")).to_contain_text("git commit")


def test_status_groups_problems_and_drops_those_that_were_mended(site, visit):
    page = visit("/status")
    torn = [site.history.session(user("Torn"), b"{oops\n" * 2, assistant("Yes.")) for _ in range(22)]
    group = page.locator(".problems", has_text="22 files")
    group.locator("summary").click()
    expect(group.locator("li")).to_have_count(22)
    expect(group.locator("li").first).to_contain_text("2 lines")
    for session in torn:
        session.path.write_bytes(session.path.read_bytes().replace(b"{oops\n", b""))
    expect(page.locator(".problems")).to_have_count(0)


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
    lists = ("/sessions?until=2026-03-03", "/projects", "/activity?since=2026-03-02&until=2026-03-02")
    for path in (
        "/search?query=venom",
        *lists,
        "/ask?question=venom",
        "/files?path=title><!--answer-->.html",
    ):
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
    expect(page.locator("td:nth-child(2)", has_text="帮我看看这个错误").first).to_be_visible()
    page.get_by_role("link", name="home").first.click()
    assert page.locator('a[href$="/-/memex"]').count() > 0


@pytest.mark.parametrize(
    ("path", "link"),
    [
        ("/-/search?q=axolotl", "Read in Memex"),
        ("/memex/tool_calls?_search=axolotl", "$ cat build.log"),
        ("/memex/tool_calls?_search=axolotl", "Read on"),
        ("/memex/search_history?query=axolotl", "0"),
    ],
)
def test_datasette_cuts_long_cells_and_leads_to_the_reader(site, visit, path, link):
    page = visit(allowed_error="404")  # Datasette has no favicon for this page.
    page.goto(site.server.url + path)
    table = page.locator(".rows-and-columns")
    expect(table.get_by_role("link", name=link, exact=True).last).to_be_visible()
    assert "axolotl" in table.inner_text() and len(table.inner_text()) < 2000
    table.get_by_role("link", name=link, exact=True).last.click()
    expect(page.locator(".call.landing mark")).to_be_in_viewport()


def test_a_canned_query_says_when_its_cwd_matched_nothing(site, visit):
    page = visit()
    page.goto(f"{site.server.url}/memex/recent_sessions?cwd={quote('/no/such/folder')}")
    expect(page.locator(".message-error")).to_contain_text("No project matches")
    page.locator("td.col-title a").first.click()
    expect(page.locator(".session-head")).to_be_visible()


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


def test_a_status_is_not_pushed_off_the_page(site, visit):
    listing = visit("/sessions")
    stopped = user("[Request interrupted by user]")
    records = user("Count the voles"), *run("make"), assistant("Next, the owls:"), stopped
    session = site.history.session(*records, start=datetime.now(UTC))
    expect(listing.get_by_role("link", name="Count the voles")).to_be_visible()
    page = visit(f"/sessions/{session.id}", viewport={"width": 1220, "height": 800})
    expect(page.locator(".assistant + .assistant .badge")).to_be_in_viewport(ratio=1)


def test_a_phone_shows_every_section(visit):
    expect(visit(viewport=PHONE).locator(".top nav a").last).to_be_in_viewport(ratio=1)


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
    work = ("/activity", "/files?path=fire.py", "/files?path=fire.py&version=1")
    for path in (*lists, session, *work, "/ask?question=why+charged+twice", "/lessons", "/status"):
        page.goto(site.url + path)
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        violations = Axe().run(page).response["violations"]
        serious = [
            (v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")
        ]
        assert serious == [], path
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
