import json
import shutil

from agent_stores import CWD, Cline, about, asides, calls, cline_task, dialogue, moment
from stored import column, content, files_in

from datasette_memex.archive.folder import Archive, log_name
from datasette_memex.ingest.sync import rebuild, sync

DETAILS = f"<environment_details>\n# Current Working Directory ({CWD}) Files\na.py\n</environment_details>"
DIFF = "------- SEARCH\na = 1\n=======\na = 2\nb = 3\n+++++++ REPLACE"


def test_a_session_is_read(user_home, home):
    cline = Cline(user_home).add(
        "user", '<user_input mode="act"><mode_notice>Now act</mode_notice>修一下</user_input>'
    )
    cline.add("assistant", {"type": "thinking", "thinking": "Hmm."}, "Looking.", modelInfo={"id": "m"})
    failure = {"result": "[Command exited with code 2]\nno rule", "success": False}
    cline.call("run_commands", {"commands": ["ls", "make"]}, [{"result": "a.py", "success": True}, failure])
    cline.call(
        "editor", {"path": "b.py", "new_text": "b\n"}, json.dumps({"result": "Created", "success": True})
    )
    cline.call("spawn_agent", {"systemPrompt": "Be brief", "task": "Look around"}, '{"text": "Nothing."}')
    cline.call("ask_question", {"question": "Which one?"}, "Left")
    cline.add("user", "Summary", metadata={"kind": "compaction_summary", "summary": "We looked."})
    cline.call("submit_and_exit", {"summary": "Mended."}, "Recorded").save()
    Cline(user_home, agent="agent_1").add("user", "Look around").add("assistant", "Nothing.").save()
    assert sync(home).problems == []
    assert dialogue(home, cline.id) == [
        "user: 修一下",
        "assistant: Looking.",
        "assistant: Which one?",
        "user: Left",
        "assistant: Mended.",
    ]
    assert calls(home, cline.id) == [
        ("$ ls", 0, "a.py"),
        ("$ make", 1, "Exit code 2\nno rule"),
        ("editor b.py +1", 0, "Created"),
        ("spawn_agent Look around", 0, "Nothing."),
    ]
    assert asides(home, cline.id) == [("thinking", "Hmm."), ("compaction", "We looked.")]
    assert about(home, cline.id, "source, title, cwd, model") == ("cline", "Tusks", CWD, "m")
    [subagent] = column(home, "SELECT subagent_id FROM tool_calls WHERE subagent_id NOT NULL")
    assert about(home, subagent, "parent_id, title") == (cline.id, "Look around")


def test_a_growing_document_is_kept_once_and_a_cut_one_withdraws(user_home, home):
    cline = Cline(user_home)
    for prompt in ("One", "Two"):
        cline.turn(prompt, "Fine.").save()
        sync(home)
    assert len(Archive(home.archive).log(log_name("cline", cline.id)).streams()) == 1
    del cline.messages[2:]
    cline.turn("Three", "3").save()
    sync(home)
    assert dialogue(home, cline.id)[2:] == ["~user: Two", "~assistant: Fine.", "user: Three", "assistant: 3"]
    before = content(home)
    rebuild(home)
    assert content(home) == before


def test_a_half_written_document_loses_nothing(user_home, home):
    cline = Cline(user_home).turn("One", "1").save()
    sync(home)
    cline.path.write_text(cline.path.read_text()[:80])
    sync(home)
    assert dialogue(home, cline.id) == ["user: One", "assistant: 1"]
    cline.turn("Two", "2").save()
    sync(home)
    assert dialogue(home, cline.id) == ["user: One", "assistant: 1", "user: Two", "assistant: 2"]


def test_a_damaged_document_costs_only_the_damaged_messages(user_home, home):
    cline = Cline(user_home).turn("One", "Torn").turn("Two", "2").turn("Cut", "Off").save()
    text = cline.path.read_text().replace('"Torn"', '"To')
    cline.path.write_text(text[: text.index("Cut")])
    assert [problem.reason.code for problem in sync(home).problems] == ["skipped.invalid_json"]
    assert dialogue(home, cline.id) == ["user: One", "user: Two", "assistant: 2"]


def test_a_task_of_the_extension_is_read_and_restored(home, memex):
    saved = "The content was successfully saved to a.py.\n"
    saved += '<final_file_content path="a.py">\na = 2\nb = 3\n\n</final_file_content>'
    native = {"type": "tool_use", "id": "c1", "name": "read_file", "input": {"path": "page.html"}}
    page = {"type": "tool_result", "tool_use_id": "c1", "content": "<answer>not the person's</answer>"}
    task = cline_task(
        ["<task>\nMend it\n</task>", "# task_progress RECOMMENDED", DETAILS],
        f"<thinking>Hmm.</thinking>Mending.\n<replace_in_file>\n<path>a.py</path>\n<diff>\n{DIFF}\n</diff>\n"
        "<task_progress>\n- [x] Edit\n- [ ] Test\n</task_progress>\n</replace_in_file>",
        ["[replace_in_file for 'a.py'] Result:", saved, DETAILS],
        "<execute_command>\n<command>rm -r src</command>\n</execute_command>",
        "[execute_command for 'rm -r src'] Result:\n"
        "The user denied this operation.\n<feedback>\nNo!\n</feedback>",
        [native],
        [page],
        "<attempt_completion>\n<result>Mended.</result>\n</attempt_completion>",
        "[attempt_completion] Result:\nThe user has provided feedback.\n<feedback>\nNow test\n</feedback>",
        shown=[
            {"ts": moment(), "say": "completion_result", "text": "Tested.", "conversationHistoryIndex": 8}
        ],
    )
    assert sync(home).problems == []
    assert dialogue(home, task.id) == [
        "user: Mend it",
        "assistant: Mending.",
        "user: No!",
        "assistant: Mended.",
        "user: Now test",
        "assistant: Tested.",
    ]
    assert [call[:2] for call in calls(home, task.id)] == [
        ("task_progress 1/2 Test", 0),
        ("replace_in_file a.py +2 −1", 0),
        ("$ rm -r src (cancelled)", 1),
        ("read_file page.html", 0),
    ]
    assert about(home, task.id, "title, cwd, started_at") == ("Mend it", CWD, "2026-05-28T20:26:40.000Z")
    assert memex.file_version("a.py").content == "a = 2\nb = 3\n"
    files = files_in(task.path.parent)
    shutil.rmtree(task.path.parent)
    memex.restore(task.id)
    assert files_in(task.path.parent) == files


def test_an_unknown_version_is_named_and_still_read(user_home, home):
    cline = Cline(user_home).turn("Hello", "Hi.").save(version=4)
    [problem] = sync(home).problems
    assert "version 4" in str(problem.reason)
    assert dialogue(home, cline.id) == ["user: Hello", "assistant: Hi."]
