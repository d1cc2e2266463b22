"""The pages as plain HTTP, which is also how a browser without JavaScript sees them."""

import html
import json
import re
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, nullcontext
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from page_history import write_history
from servers import MEMEX, end, environment, serving, wait_for
from transcripts import START, History, assistant, chat, tool, user

from datasette_memex.api import Memex
from datasette_memex.db.health import clear_failure, record_failure
from datasette_memex.ingest.sync import sync
from datasette_memex.query.statistics import sessions_per_day
from datasette_memex.query.views import Views
from datasette_memex.wording import Note

BASE = "/tools/memex"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    user_home = tmp_path_factory.mktemp("pages")
    site = write_history(user_home)
    with serving(user_home, "--base-url", BASE) as site.server:
        yield site


def get(site, page, status=200, headers=None, **arguments):
    """`page` is a link from another page, or a path under /-/memex."""
    url = page.removeprefix(BASE) if page.startswith(BASE) else f"/-/memex/{page}"
    reply = site.server.client.get(url, params=arguments or None, headers=headers)
    assert reply.status_code == status, re.findall(r"role=.alert.>(.*)", reply.text)
    return reply.text


def links(page, before=""):
    return [html.unescape(url) for url in re.findall(rf'{before}[^<>]*?(?:href|src|action)="([^"]*)"', page)]


def shown(page):
    return [int(index) for index in re.findall(r'<article id="m(\d+)"', page)]


def landing(page):
    return re.search(r'id="(m[\d-]+)" class="[^"]*landing', page)[1]


def find(site, query):
    return site.server.json("search.json", query=query)["results"][0]["sessionId"]


def test_every_kind_of_link_works_under_the_base_path(site):
    waiting, seen = [f"{BASE}/-/memex", f"{BASE}/-/memex/search?query=connection+pool"], set()
    while waiting:
        url = waiting.pop()
        kind = re.sub(r"[0-9a-f-]{30,}|\d+|(?<==)[^&#]*", "", url)
        if kind not in seen and not url.startswith(("#", "http")) and not url.endswith("/logout"):
            seen.add(kind)
            assert url.startswith(f"{BASE}/")
            page = get(site, url, 303 if url.endswith("/annotate") else 200)
            waiting += links(page) if "/-/memex" in url else []
    assert len(seen) > 18


def test_pages_carry_a_strict_policy(site):
    policy = site.server.client.get("/-/memex").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_chinese_interface_and_notes(site):
    page = get(site, "search", query="依赖注入", cwd="/nowhere", headers={"accept-language": "zh-CN"})
    assert '<html lang="zh-Hans"' in page and "<mark>依赖注入</mark>" in page
    assert re.search(r'<p class="notice">[^<]*所有项目', page)


def test_a_fix_is_worded_in_the_pages_language(site):
    page = get(site, "search", headers={"Accept-Language": "zh"}, query="thermocouple unplugged")
    assert "随后成功运行" in page and "Then this worked" not in page


@pytest.mark.parametrize(("page", "argument"), [("search", "query"), ("ask", "question")])
@pytest.mark.parametrize(("words", "who"), [("nightly kiln", "Program"), ("shelves cracked", "Parent agent")])
def test_a_prompt_that_the_person_did_not_write_is_not_theirs(site, page, argument, words, who):
    assert f"<span>{who}</span>" in get(site, page, **{argument: words})


def test_ask_says_what_it_searched_for_and_titles_every_passage(site):
    page = get(site, "ask", question="marmto")
    assert "instead of <code>marmto</code>" in page
    titles = re.findall(r"<a data-stop [^>]*>(.*?)</a>", page)
    assert len(titles) > 1 and set(titles) == {"step 0 plain"}


def test_a_time_of_another_year_has_its_year(site):
    assert "Jun 10, 2025 12:00</time>" in get(site, "activity", since="2025-06-10", until="2025-06-10")


def test_a_version_leads_back_to_the_page_of_changes_that_lists_it(site):
    writes = [tool("Write", "ok", file_path="/work/shop/often.txt", content=f"{n}\n") for n in range(22)]
    site.history.session(user("Count"), *(record for write in writes for record in write))
    wait_for(lambda: site.server.client.get("/-/memex/files?path=often.txt&version=22").is_success)
    [back] = links(get(site, "files", path="often.txt", version=1), 'rel="up"')
    assert 'id="v1"' in get(site, back)


def test_a_versions_page_leads_from_each_line_to_its_edit(site):
    path = "/work/loom/warp.py"
    raised = tool("Edit", "ok", file_path=path, old_string="1", new_string="2")
    written = tool("Write", "ok", file_path=path, content="a = 1\nb = '\x1b\r<i>'\n")
    site.history.session(user("add <b>it</b>"), *written, user("raise the count"), *raised, cwd="/work/loom")
    wait_for(lambda: site.server.client.get("/-/memex/files?path=warp.py&version=2").is_success)
    page = get(site, "files", path="warp.py", version=2)
    authors = re.findall(r'<a class="author" href="([^"]*)" title="([^"]*)"', page)
    assert [label for _, label in authors] == ["raise the count", "add &lt;b&gt;it&lt;/b&gt;"]
    assert landing(get(site, html.unescape(authors[0][0]))) == "m3-0"


def test_activity_leads_to_a_subagents_commit(site):
    parent = site.history.session(*chat("Have it committed", "Done."), cwd="/work/loom")
    commit = tool("Bash", "[main 7d1e3f2] Warp\n 1 file changed", command="git commit -am Warp")
    site.history.subagent(parent, "b2c3d4e", user("Commit it"), *commit)
    wait_for(lambda: "7d1e3f2" in site.server.client.get("/-/memex/activity?project=/work/loom").text)
    link = re.search(r'href="([^"]*)"><code>7d1e3f2', get(site, "activity", project="/work/loom"))[1]
    assert landing(get(site, html.unescape(link))) == "m1-0"


def test_a_file_that_was_only_read_leads_from_its_table_to_the_call(site):
    table = site.server.client.get("/memex/touched_files?edited=0").text
    assert "/rows/tool_calls/" in links(table, 'class="col-path[^>]*><a')[0]


def test_each_day_of_the_activity_map_lists_its_sessions(site):
    days = re.findall(r'class="level-\d" href="([^"]+)" title="[^"]*· (\d+) session', get(site, ""))
    assert len(days) > 40
    for url, count in days[-8:]:
        assert get(site, html.unescape(url)).count('class="row"') == int(count)


def test_a_most_edited_file_leads_to_its_history(site):
    projects = site.server.json("projects.json")["projects"]
    page = get(site, f"projects/{next(p['id'] for p in projects if p['name'] == 'tidepool')}")
    first = next(url for url in links(page) if "files?path=" in url)
    assert first.endswith("CHANGELOG.md")
    history = get(site, first)
    assert history.count('class="card change"') == 12
    assert get(site, next(url for url in links(history) if "file=" in url)).count(">Release 0.") == 12


def test_search_pages_do_not_overlap(site):
    first = get(site, "search", query="update")
    second = get(site, links(first, 'rel="next"')[0])
    hits = [set(links(page, 'class="hit"')) for page in (first, second)]
    assert len(hits[0]) == 20 and hits[1] and not hits[0] & hits[1]


def test_paging_shows_every_message_once(site):
    page, seen = get(site, f"sessions/{site.long[:8]}"), []
    while later := links(page, 'rel="next"'):
        seen += shown(page)
        page = get(site, later[0])
    assert seen + shown(page) == list(range(300))
    assert shown(get(site, f"sessions/{site.long}", offset=7, limit=2)) == [7, 8]


@pytest.mark.parametrize(
    ("session", "word", "stops"),
    [("long", "marmot", ["m3", "m140", "m290", "m3"]), ("busy", "wombat", ["m1-2", "m1-250", "m1-2"])],
)
def test_search_within_steps_through_the_matches(site, session, word, stops):
    page = get(site, f"sessions/{getattr(site, session)}", search=word)
    for stop in stops:
        assert landing(page) == stop and f"<mark>{word}</mark>" in page
        page = get(site, links(page, 'data-match="next"')[0])


def test_search_within_starts_at_the_offset(site):
    assert landing(get(site, f"sessions/{site.long}", search="marmot", offset=4)) == "m140"
    assert "0 matches" in get(site, f"sessions/{site.long}", search="zzyzx")


@pytest.mark.parametrize("word", ["quokka", "axolotl", "pangolin"])
def test_a_hit_deep_in_a_long_text_is_on_the_page_it_links_to(site, word):
    (hit,) = links(get(site, "search", query=word), 'class="hit"')
    assert f"<mark>{word}</mark>" in get(site, hit)


def test_a_long_output_opens_where_the_whole_query_is(site):
    page = get(site, f"sessions/{site.bulky}", at=1, toolIndex=0, search="axolotl line")
    assert "<mark>axolotl</mark>" in page


def test_the_activity_map_counts_every_day_of_a_long_session(history, memex):
    session = history.session()
    for gap in (0, 2, 1, 9):
        session.clock += timedelta(days=gap)
        session.append(*chat("one", "two", "three", "four"))
    sync(memex.home)
    with memex.reading() as db:
        busy = sessions_per_day(db, date(2026, 4, 1), 53, {})
    expected = {str((START + timedelta(days=gap, minutes=1)).astimezone().date()): 1 for gap in (0, 2, 3, 12)}
    assert (busy.counts, busy.sessions) == (expected, 1)


def test_cut_text_can_be_read_to_its_end(site):
    for page, word in ((f"sessions/{site.bulky}", "quokka"), (f"sessions/{site.bulky}/calls/1/0", "axolotl")):
        text = get(site, page)
        while word not in text:
            text = get(site, html.unescape(re.search(r'href="([^"]+)">Read on', text)[1]))


def test_every_call_of_a_busy_message_can_be_reached(site):
    page = get(site, f"sessions/{site.busy}")
    seen = set(re.findall(r'id="m1-(\d+)"', page))
    assert len(seen) < 50
    while more := re.search(r'href="([^"]+)">\d+ more call', page):
        page = get(site, html.unescape(more[1]))
        seen |= set(re.findall(r'id="m1-(\d+)"', page))
    assert len(seen) == 300
    assert landing(get(site, f"sessions/{site.busy}", offset=1, toolIndex=299)) == "m1-299"


def test_a_huge_session_costs_no_more_to_read_than_a_page(history, memex):
    def work(session_id):
        instructions = []
        with memex.reading() as db:
            views = Views(lambda: nullcontext(db))
            shown = views.session(session_id)
            db.set_progress_handler(lambda: instructions.append(1), 100)
            views.messages(shown, 0, 100)
            views.overview(shown, 0)
            db.set_progress_handler(None, 0)
        return len(instructions)

    def session(messages, calls):
        records = (record for n in range(calls) for record in tool("Bash", "ok", command=f"job {n}"))
        return history.session(
            user("go"), assistant("On it."), *records, *chat(*map(str, range(messages)))
        ).id

    short, huge = session(300, 30), session(10_000, 30)
    sync(memex.home)
    assert work(huge) <= work(short) * 1.1


@pytest.mark.parametrize(
    ("source", "word", "label", "command"),
    [("codex", "numbat", "Codex CLI", "codex resume"), ("gemini", "bilby", "Gemini CLI", "gemini --resume")],
)
def test_other_agents_are_named_and_resumed_their_own_way(site, source, word, label, command):
    results = get(site, "search", query=word, source=source)
    assert f"<li>{label}</li>" in results
    page = html.unescape(get(site, links(results, 'class="hit"')[0]))
    assert f"{command} {getattr(site, source)}" in page


def test_a_session_is_handed_off_from_its_page(site):
    assert f"sessions/{site.codex}/handoff" in get(site, f"sessions/{site.codex}")
    page = get(site, f"sessions/{site.codex}/handoff")
    assert f"memex resume {site.codex} --client claude" in page
    assert "<memex-recall>" not in page
    assert site.server.json(f"sessions/{site.codex}/handoff.json")["text"] in html.unescape(page)


def test_a_summary_by_a_model_is_marked(site):
    with Memex(site.server.home) as memex:
        memex.annotate(site.codex, summary="About marsupials.", by="model")
    assert "written by a model" in get(site, f"sessions/{site.codex}")
    assert "written by a model" in get(site, "sessions", source="codex")
    assert "written by a model" not in get(site, "sessions", source="gemini")


def test_the_home_page_shows_progress_while_indexing(site):
    with closing(sqlite3.connect(site.server.home.path / "memex.db", isolation_level=None)) as db:
        db.execute("REPLACE INTO meta VALUES ('progress', ?)", (json.dumps({"done": 1, "total": 4}),))
        page = get(site, "")
        db.execute("DELETE FROM meta WHERE key = 'progress'")
    assert "Indexing: 25% done" in page


def test_a_failing_sync_shows_on_the_home_and_status_pages(site):
    before = get(site, "changes")
    record_failure(site.server.home, Note("storage.cause_unknown", folder="/data/memex"))
    try:
        assert get(site, "changes") != before
        for page in ("", "status", "sessions"):
            assert re.search(r'class="notice error">[^\n]*/data/memex', get(site, page))
    finally:
        clear_failure(site.server.home)


def test_status_lists_what_was_recalled(site):
    event = {"kind": "start", "sessionId": "newcomer", "cwd": "/work/kiln"}
    assert site.work in site.server.client.post("/-/memex/-/recall", json=event).json()["sessionIds"]
    recalled = get(site, "status").partition('class="recalled"')[2]
    assert "at the start" in recalled and site.work in links(recalled)[0]
    assert re.search(r'/work/kiln.*class="said"[^<]*Cool it first', recalled, re.S)


def test_a_project_with_only_subagents_can_be_opened(site):
    lost = site.history.session(cwd="/work/orphanage")
    site.history.subagent(lost, "f00d", *chat("Count the spoons", "Twelve."))
    card = wait_for(
        lambda: re.search(r'href="([^"]+)">orphanage</a>.*?only subagents', get(site, "projects"), re.S)
    )
    assert "Count the spoons" in get(site, card[1])


def test_subagents_are_linked_both_ways(site):
    parent = get(site, f"sessions/{find(site, 'idle_in_transaction_session_timeout')}")
    child = get(site, links(parent, 'class="more subagent"><a')[0])
    assert "Parent agent" in child and "--resume" not in child
    assert re.search(
        r'landing" open>\s*<summary autofocus>\s*<span class="verb">Agent',
        get(site, links(child, 'rel="up"')[0]),
    )


@pytest.mark.parametrize(
    ("page", "arguments", "status"),
    [
        ("sessions/nosuchid", {}, 404),
        ("sessions/%25", {}, 404),
        ("sessions/{id}", {"limit": "-1"}, 400),
        ("sessions/{id}", {"limit": "201"}, 400),
        ("sessions/{id}", {"offset": "9" * 30}, 400),
        ("sessions/{id}", {"offset": "999999999"}, 200),
        ("sessions/{id}", {"at": "300"}, 404),
        ("sessions/{id}", {"at": "1", "toolIndex": "999", "charOffset": "9999"}, 200),
        ("sessions/{id}", {"search": '"( NOT'}, 200),
        ("sessions/{id}", {"search": "?!"}, 200),
        ("sessions/{id}/calls/999999999/0", {}, 404),
        ("sessions/{id}/export", {"format": "pdf"}, 400),
        ("sessions", {"since": "someday"}, 400),
        ("search", {"query": "x", "mode": "psychic"}, 400),
        ("search", {"query": "x", "offset": "many"}, 400),
        ("search", {"query": " "}, 200),
        ("sessions/{id}/messages/300", {}, 404),
        ("search", {"queryKey": "forgotten"}, 404),
        ("sessions/{id}", {"searchKey": "forgotten"}, 200),
        ("files", {"path": "no-such.py"}, 404),
        ("files", {"path": "package.json"}, 400),
        ("files", {"path": "fire.py", "version": "9"}, 404),
        ("files", {"path": "fire.py", "version": "1", "charOffset": "9999"}, 200),
        ("activity", {"since": "someday"}, 400),
        ("activity", {"since": "2001-01-01", "until": "2001-01-02"}, 200),
        ("projects/1", {}, 404),
        ("projects", {"offset": "-1"}, 400),
    ],
)
def test_bad_arguments_get_a_page_that_explains(site, page, arguments, status):
    assert ('role="alert">' in get(site, page.format(id=site.long), status, **arguments)) == (status != 200)


def test_saving_tags_does_not_claim_the_generated_summary(site):
    route = f"sessions/{site.long}"
    summary = site.server.json(f"{route}.json")["summary"]
    form = {"shownSummary": summary, "summary": summary, "shownTags": "", "tags": "one，two"}
    assert site.server.client.post(f"/-/memex/{route}/annotate", data=form).status_code == 303
    assert site.server.json(f"{route}.json")["tags"] == ["one", "two"]
    sql = {"sql": "select summary_by from sessions where id = :id", "id": site.long, "_shape": "array"}
    rows = site.server.client.get("/memex.json", params=sql, follow_redirects=True).json()
    assert rows == [{"summary_by": "transcript"}]


@pytest.mark.parametrize(
    "destination", ["//localhost:1/", "/\\localhost:1", "http://localhost:1/", "/a\r\nb"]
)
def test_signing_in_leads_only_to_this_server(site, destination):
    form = {"token": site.server.token, "next": destination}
    reply = httpx.post(f"{site.server.url}/-/memex/-/sign-in", data=form, trust_env=False)
    assert reply.headers["location"] == f"{BASE}/-/memex"


def test_a_pasted_link_may_be_wrapped_and_have_its_neighbours(site):
    link = site.server.sign_in
    pasted = f"Sign in: {link[:-9]} {link[-9:]}Press Ctrl-C to stop."
    assert httpx.post(f"{site.server.url}/-/memex/-/sign-in", data={"token": pasted}, trust_env=False).cookies


def test_another_site_cannot_post_a_form(site):
    for page in ("ask", f"sessions/{site.long}/annotate"):
        reply = site.server.client.post(
            f"/-/memex/{page}", data={"tags": "x"}, headers={"sec-fetch-site": "cross-site"}
        )
        assert reply.status_code == 403


@pytest.fixture
def model(site):
    """A chat endpoint that splits a citation, makes one up, and then breaks off. Or it cites nothing."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()
            lines = [{"message": {"content": text}} for text in ("A **retry** <b> [", "1]", " or [99].")]
            lines.append({"error": "gone"})
            if b"from memory" in requests[-1]:
                lines = [{"message": {"content": "A retry."}, "done": True}]
            self.wfile.write("".join(json.dumps(line) + "\n" for line in lines).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=(0.01,), daemon=True).start()
        site.server.home.config.write_text(
            f'[chat]\nmodel = "tiny"\nurl = "http://127.0.0.1:{endpoint.server_port}"'
        )
        yield requests
        site.server.home.config.unlink()
        endpoint.shutdown()


def ask(site, question):
    return site.server.client.post("/-/memex/ask", data={"question": question}, follow_redirects=True).text


def test_only_a_post_with_evidence_calls_the_model(site, model):
    assert "idempotency key" in get(site, "ask", question="why were customers charged twice?")
    assert "Nothing in your history" in ask(site, "zzyzx")
    assert model == []


def test_ask_links_to_its_closest_passages(site):
    question = "why did the database connection fail?"
    passages = site.server.json("ask.json", question=question)["passages"]
    closest = [passage["citation"] for passage in sorted(passages, key=lambda passage: passage["rank"])]
    page = get(site, "ask", question=question)
    assert re.findall(r'href="#passage-(\d+)"', page) == [str(number) for number in closest[:3]]
    assert f'id="passage-{closest[0]}"' in page
    assert re.findall(r'class="notice"(.*?)>', get(site, "ask", question="zzyzx")) == [' id="unmatched"']


def test_an_answer_that_cites_nothing_is_flagged(site, model):
    question = "from memory, why were customers charged twice?"
    assert "cites no passage" in ask(site, question)


def test_an_answer_links_its_citations_and_flags_false_ones(site, model):
    page = ask(site, "why were customers charged twice?")
    draft, finished = page.split('class="draft"')[1].split('class="prose finished"')
    for answer in (draft, finished):
        assert links(answer, 'class="citation"') == links(page, "<a data-stop")[:1]
        assert "[99] no such passage" in answer and "&lt;b&gt;" in answer
    assert "<strong>retry</strong>" in finished and 'role="alert"' in finished


def test_an_empty_history_says_where_it_looked(user_home):
    with serving(user_home) as server:
        assert str(user_home / ".claude" / "projects") in server.client.get("/-/memex").text
        for page in ("search?query=x", "sessions", "projects", "ask?question=x", "status"):
            assert server.client.get(f"/-/memex/{page}").status_code == 200


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_demo_serves_only_its_sample_and_leaves_nothing(user_home, tmp_path):
    History(user_home / ".claude" / "projects").session(user("my private zzyzx"))
    (tmp_path / "temporary").mkdir()
    own = {"CLAUDE_CONFIG_DIR": user_home / ".claude", "MEMEX_HOME": user_home / "data"}
    own |= dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME", "COPILOT_HOME", "QWEN_HOME"), user_home)
    variables = environment(user_home, TMPDIR=tmp_path / "temporary", **own)
    with subprocess.Popen([*MEMEX, "demo"], env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = next(line for line in process.stdout if line.startswith("Sign in")).split()[-1]
            with httpx.Client(trust_env=False, follow_redirects=True) as client:
                home = str(client.get(link).url)
                status = client.get(f"{home}/status.json").json()
                assert status["counts"]["projects"] == 4 and status["counts"]["subagents"] == 1
                assert not any(str(user_home) in root["path"] for root in status["roots"])
                assert client.get(f"{home}/search.json?query=zzyzx").json()["results"] == []
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            end(process)
    assert [path.name for path in user_home.iterdir()] == [".claude"]
    assert list((tmp_path / "temporary").iterdir()) == []


def test_a_refuted_claim_is_marked_and_leads_to_what_replaced_it(tmp_path):
    history = History(tmp_path / ".claude" / "projects")
    session = history.session(*chat("fix the tax", "Solved!", "still broken", "Three rates."))
    with serving(tmp_path) as server:
        page = server.client.get(f"/-/memex/sessions/{session.id}").text
        activity = server.client.get("/-/memex/activity").text
        request = server.client.get("/-/memex/search?query=tax&type=user").text
    assert '<span class="badge bad">refuted</span>' in page
    assert '#m2">See what replaced this' in page
    assert '<span class="badge bad">refuted</span>' in activity
    assert "Replaced by: still broken → Three rates." in activity
    assert "Later: still broken → Three rates." in request
    assert re.search(r"You</span>\s*<span class=.badge", request) is None


def test_a_hit_in_a_declined_call_is_marked_as_cancelled(site):
    page = get(site, "search", query="feed-tapir")
    assert site.declined in page
    assert re.findall(r'class="badge[^>]*>(\w+)', page) == ["cancelled"]
