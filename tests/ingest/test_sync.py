"""Files as they grow, change, move and vanish; the original Memex's database; the watcher."""

import os
import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner
from servers import wait_for
from stored import Original, column, configure, content, files_in, log_of, rows, texts, unpacked
from transcripts import History, assistant, chat, tool, user

from datasette_memex.cli.main import cli
from datasette_memex.db.database import locate
from datasette_memex.errors import BadRequest, NotFound, Unavailable
from datasette_memex.ingest.find.roots import add_root
from datasette_memex.ingest.sync import rebuild, sync
from datasette_memex.ingest.watch import Watcher
from datasette_memex.sources.claude.parser import ClaudeParser
from datasette_memex.wire.operations import SEARCH, STATUS

PROCESS_IO = Path("/proc/self/io")


def survives_rebuild(home):
    before = content(home)
    rebuild(home)
    return content(home) == before


def test_an_unchanged_file_is_not_read_and_none_is_written(home, history):
    history.session(*chat("a", "b"))
    before = files_in(history.root)
    assert [sync(home).files_read for _ in range(2)] == [1, 0]
    assert files_in(history.root) == before


def test_a_parsers_fault_costs_only_the_rest_of_its_line(home, history, monkeypatch):
    parse = ClaudeParser.parse

    def faulty(parser, line):
        if b"lost" not in line:
            yield from parse(parser, line)
        if b"lost" in line or b"kept" in line:
            raise KeyError

    monkeypatch.setattr(ClaudeParser, "parse", faulty)
    history.session(*chat("first", "kept", "lost", "last"))
    problems = sync(home).problems
    assert [problem.reason.code for problem in problems] == ["skipped.parser_error"] * 2
    assert problems[1].line == problems[0].line + 1
    assert column(home, "SELECT content FROM messages ORDER BY id") == ["first", "kept", "last"]


def test_the_newest_session_is_indexed_first_whatever_the_times_of_copied_files(home, history):
    sessions = [history.session(*chat(f"prompt {number}", "answer")) for number in range(3)]
    for session, copied_at in zip(sessions, (3000, 1000, 2000), strict=True):
        os.utime(session.path, (copied_at, copied_at))
    sync(home)
    assert column(home, "SELECT id FROM sessions ORDER BY rowid") == [s.id for s in reversed(sessions)]


@pytest.mark.skipif(not PROCESS_IO.exists(), reason="needs Linux's count of bytes read")
@pytest.mark.slow
def test_a_large_file_that_has_grown_is_checked_once_and_its_log_is_not_read(home, history):
    def bytes_read():
        return int(PROCESS_IO.read_text().split()[1])

    session = history.session(*(user("a", padding=os.urandom(500_000).hex()) for _ in range(12)))
    sync(home)
    session.append(user("b"))
    before = bytes_read()
    assert sync(home).messages == 13
    assert bytes_read() - before < session.path.stat().st_size + 2_000_000


@pytest.mark.parametrize("padding", [0, 1_500_000])
def test_a_rewritten_file_is_a_new_version_whose_new_messages_follow_the_old(home, history, padding):
    kept = user("kept", padding="x" * padding)
    session = history.session(user("dropped"), kept, *tool("Bash", "out", command="ls"))
    sync(home)
    session.path.write_bytes(session.encode(kept, user("new" * 300)))
    sync(home)
    session.append(user("later"))
    assert sync(home).tool_calls == 1
    assert texts(home, session.id) == ["dropped", "kept", "", "new" * 300, "later"]
    assert len(log_of(home, session.id).streams()) == 2
    assert survives_rebuild(home)


def test_a_rewrite_of_the_same_size_and_time_is_noticed(home, history):
    session = history.session(user("aaaa aaaa"))
    sync(home)
    status = session.path.stat()
    session.path.write_bytes(session.path.read_bytes().replace(b"aaaa aaaa", b"bbbb bbbb"))
    os.utime(session.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    sync(home)
    assert texts(home, session.id) == ["aaaa aaaa", "bbbb bbbb"]


@pytest.mark.parametrize("keep", [0, 100, -1])
def test_a_file_cut_short_and_regrown_loses_nothing(home, history, keep):
    session = history.session(*chat("a", "b", "c"))
    sync(home)
    session.path.write_bytes(session.path.read_bytes()[:keep])
    sync(home)
    assert texts(home, session.id) == list("abc")
    session.append(user("d"))
    sync(home)
    assert texts(home, session.id) == list("abcd")
    assert survives_rebuild(home)


def test_a_moved_file_is_the_same_session_in_its_new_project(home, history):
    session = history.session(*chat("a", "b"))
    sync(home)
    moved = history.session(id=session.id, cwd="/work/other")
    session.path.replace(moved.path)
    sync(home)
    assert column(home, "SELECT path FROM sessions") == [str(moved.path)]
    moved.append(user("c"))
    sync(home)
    assert texts(home, session.id) == list("abc")
    assert column(home, "SELECT name FROM projects") == ["other"]
    assert unpacked(log_of(home, session.id).path) == moved.path.read_bytes()
    assert survives_rebuild(home)


def test_two_copies_that_both_grow_keep_every_index(home, history):
    session = history.session(*chat("a", "b"))
    copy = history.session(session.path.read_bytes(), id=session.id, cwd="/work/copy")
    for transcript, word in [(session, "c"), (copy, "d"), (session, "e"), (copy, "f")]:
        transcript.append(user(word))
        sync(home)
    assert texts(home, session.id) == list("abcdef")
    assert survives_rebuild(home)


def test_an_append_without_a_message_still_updates_an_inline_subagent(home, history):
    session = history.session(user("go"), user("look", isSidechain=True))
    sync(home)
    session.append(assistant("", isSidechain=True, model="haiku"))
    sync(home)
    assert column(home, "SELECT model FROM sessions WHERE parent_id NOT NULL") == ["haiku"]


def test_a_vanished_file_stays(home, history):
    history.subagent(history.session(*chat("a", "b")), "a1", user("c"))
    sync(home)
    before = content(home)
    shutil.rmtree(history.root)
    assert sync(home).messages == 3
    assert content(home) == before
    assert survives_rebuild(home)


def test_a_last_line_is_reported_only_while_it_stays_unfinished(home, history):
    session = history.session(user("a"))
    for word in "bc":  # The second time, only the appended bytes are read.
        line = session.encode(user(word))
        session.append(line[:30])
        os.utime(session.path, (1.7e9, 1.7e9))
        [problem] = sync(home).problems
        assert (problem.line, str(problem.reason)) == ("abc".index(word) + 1, "the last line is unfinished")
        session.append(line[30:])
        assert sync(home).problems == []
    session.append(line[:30])
    assert sync(home).problems == []


def test_a_bad_last_line_that_was_deleted_is_no_longer_reported(home, history):
    session = history.session(b"damaged\n", user("a"), b"damaged\n")
    assert [problem.line for problem in sync(home).problems] == [1, 3]
    session.path.write_bytes(session.path.read_bytes().removesuffix(b"damaged\n"))
    assert [problem.line for problem in sync(home).problems] == [1]


def test_what_was_skipped_is_grouped_by_reason_and_all_of_it_can_be_listed(home, history):
    sessions = [history.session(user("a"), b"damaged\n", b"again\n", id=f"s{n:02}") for n in range(30)]
    [line] = CliRunner().invoke(cli, ["index"]).stderr.splitlines()
    assert line.startswith(f"Skipped {sessions[0].path}:2 and 59 more lines in 30 files: not valid JSON. ")
    listed = CliRunner().invoke(cli, ["status", "--all"]).stdout
    assert all(f"{session.path}:2 and 1 more line: not valid JSON" in listed for session in sessions)


def test_named_paths_are_read_or_refused_clearly(home, tmp_path):
    session = History(tmp_path / "mes données é").session(user("a"))
    assert sync(home, [session.path]).messages == sync(home, [tmp_path / "mes données é"]).messages == 1
    with pytest.raises(NotFound, match="does not exist"):
        sync(home, [tmp_path / "nothing"])
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(BadRequest, match="not a transcript"):
        sync(home, [tmp_path / "notes.txt"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_transcript_saved_by_an_editor_reads_the_same(home, history, encoding):
    session = history.session(*chat("café", "错误"))
    text = session.path.read_text(encoding="utf-8").replace("\n", "\r\n\r\n").rstrip()
    session.path.write_bytes(text.encode(encoding))
    assert sync(home).problems == []
    assert texts(home, session.id) == ["café", "错误"]


def test_bare_carriage_returns_and_an_upper_case_extension_read_the_same(home, history):
    words = [f"word {number}" for number in range(300)]
    session = history.session(*chat(*words), file="s.JSONL")
    session.path.write_bytes(session.path.read_bytes().replace(b"\n", b"\r"))
    assert (sync(home).problems, texts(home, "s")) == ([], words)


@pytest.mark.parametrize("later", [False, True])
def test_the_originals_database_is_read_untouched_and_outlived(home, memex, later):
    timeless = {"type": "user", "content": "c", "timestamp": None, "created_at": "2025-06-02 08:00:00"}
    Original(home.path / "memex.db", later=later).add("old", "a", "b", timeless).close()
    before = (home.path / "memex.db").read_bytes()
    sync(home)
    assert [path.name for path in home.path.glob("memex.db*")] == ["memex.db"]
    assert (home.path / "memex.db").read_bytes() == before
    assert STATUS.call(memex, {})["database"] == str(home.path / "index" / "memex.db")
    assert rows(home, "SELECT cwd, updated_at FROM sessions") == [("/work/old", "2025-06-02T08:00:00.000Z")]
    (home.path / "memex.db").unlink()
    sync(home)
    rebuild(home)
    assert texts(home, "old") == list("abc")
    assert not (home.path / "memex.db").exists()


def test_the_originals_database_is_read_as_its_wal_grows(home):
    with closing(Original(home.path / "memex.db", later=True)) as original:
        original.add("old", "a", "b")
        sync(home)
        call = {"tool_call_id": "t", "tool_name": "Bash", "tool_args": '{"command": "ls"}'}
        original.add("old", {"type": "tool", "content": "out", **call}).add("new", "c")
        files = [original.path, Path(f"{original.path}-wal")]
        before = [path.read_bytes() for path in files]
        assert [sync(home).files_read for _ in range(2)] == [2, 0]
        assert [path.read_bytes() for path in files] == before
        original.db.execute("DELETE FROM messages WHERE session_id = 'new'")
        original.add("new", "c", "d")
        sync(home)
    assert (texts(home, "old"), texts(home, "new")) == (list("ab"), list("cd"))
    assert rows(home, "SELECT summary, output FROM tool_calls") == [("$ ls", "out")]
    assert survives_rebuild(home)


@pytest.mark.parametrize("original_first", [False, True])
def test_a_transcript_takes_the_place_of_the_originals_copy(home, history, original_first):
    Original(home.path / "memex.db").add("s", "a", "b").add("agent-a1", "sub").close()
    if original_first:
        assert sync(home).messages == 3
    history.subagent(history.session(*chat("a", "b"), id="s"), "a1", user("sub"))
    report = sync(home)
    assert (report.sessions, report.messages, texts(home, "s")) == (1, 3, list("ab"))
    assert survives_rebuild(home)


@pytest.mark.parametrize("original_first", [False, True])
def test_what_a_short_transcript_lacks_is_kept_from_the_original(home, history, memex, original_first):
    dropped = {"type": "assistant", "content": "API Error", "uuid": "known"}
    Original(home.path / "memex.db").add("s", "a", "b", dropped).add("s", "quokka", "wombat").close()
    if original_first:
        sync(home)
    error = {**assistant("API Error"), "isApiErrorMessage": True, "uuid": "known"}
    session = history.session(*chat("a", "b"), error, id="s")
    sync(home)
    [hit] = SEARCH.call(memex, {"query": "wombat"})["results"]
    assert (hit["parentSessionId"], texts(home, hit["sessionId"])) == ("s", ["quokka", "wombat"])
    assert texts(home, "s") == list("ab")
    assert survives_rebuild(home)
    session.append(*chat("quokka", "wombat"))
    sync(home)
    assert rows(home, "SELECT id, message_count FROM sessions") == [("s", 4)]


def test_an_empty_transcript_leaves_the_originals_copy_as_it_is(home, history):
    Original(home.path / "memex.db").add("s", "a", "b").close()
    history.session(id="s")
    sync(home)
    assert rows(home, "SELECT id, message_count FROM sessions") == [("s", 2)]


def test_an_original_database_elsewhere_is_read_when_named(home, tmp_path):
    Original(tmp_path / "backup.db").add("old", "a").close()
    assert sync(home, [tmp_path / "backup.db"]).messages == 1


def test_a_strangers_file_in_the_indexes_place_is_left_alone(home, history):
    history.session(user("a"))
    home.create()
    (home.path / "memex.db").write_bytes(b"someone else's")
    assert sync(home).messages == 1
    assert (home.path / "memex.db").read_bytes() == b"someone else's"


@contextmanager
def watching(home):
    watcher = Watcher(home)
    watcher.start()
    try:
        wait_for(lambda: not watcher.busy)
        yield watcher
    finally:
        watcher.stop()


def finds(memex, word):
    try:
        return bool(SEARCH.call(memex, {"query": word})["results"])
    except Unavailable:
        return False


@pytest.mark.slow
def test_the_watcher_follows_new_folders_appends_and_settings(home, history, memex, tmp_path):
    with watching(home) as watcher:
        session = history.session(user("quokka"))
        wait_for(lambda: finds(memex, "quokka"))
        session.append(assistant("wombat"))
        history.session(user("numbat"), cwd="/work/new")
        wait_for(lambda: finds(memex, "wombat") and finds(memex, "numbat"))
        History(tmp_path / "more").session(user("dingo"))
        assert add_root(home, tmp_path / "more")
        watcher.refresh()
        configure(home, 'exclude = ["new"]')
        wait_for(lambda: finds(memex, "dingo") and not finds(memex, "numbat"))


@pytest.mark.slow
def test_the_watcher_mends_a_deleted_or_corrupt_index(home, history, memex):
    history.session(user("quokka"))
    with watching(home):
        locate(home).unlink()
        wait_for(lambda: finds(memex, "quokka"))
        memex.close()
        wait_for(lambda: column(home, "SELECT key FROM meta WHERE key = 'last_sync'"))
    with watching(home):
        with locate(home).open("r+b") as file:
            file.seek(100)
            file.write(b"\xff" * 200_000)
        assert not finds(memex, "quokka")
        wait_for(lambda: finds(memex, "quokka"))


@pytest.mark.slow
def test_the_watcher_follows_the_original_and_mends_the_index_beside_it(home, memex):
    with closing(Original(home.path / "memex.db")) as original, watching(home):
        original.add("old", "quokka")
        wait_for(lambda: finds(memex, "quokka"))
        (home.path / "index").rename(home.path.with_name("gone"))
        wait_for(lambda: finds(memex, "quokka"))
