"""`maxBytes` is never exceeded, and whatever it cuts can be read on."""

import json

import pytest
from replies import indexed, size
from transcripts import assistant, chat, tool, user

HUGE = "".join(f'第{n}行 "quoted" \\ 🚀\ttext\n' for n in range(1200)).strip()
LONG_FOLDER = "/工作/" + "/".join(["很长的目录名" * 8] * 12)
BUDGETS = [1000, 1500, 4000, 24000]
CALLS = 2000


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    def write(history):
        for number in range(210):
            history.session(
                user(f"预算 {number} " + "汉字" * 400), assistant("回答" * 400), cwd=f"/work/p{number}"
            )
        steps = (
            record for n in range(CALLS) for record in tool("Bash", "ok", command=f"step{n} " + "编译" * 70)
        )
        history.session(user("Many calls"), *steps, assistant("Done"), id="calls")
        history.session(*chat(*(f"预算 {n} " + "长" * 700 for n in range(450))), id="long")
        session = history.session(id="huge", branch="分支" * 100)
        session.cwd = LONG_FOLDER
        session.append(
            *chat("Before", HUGE, "After"),
            *tool("Bash", HUGE, command="cat log"),
            *tool("Write", HUGE[:9000], file_path=f"{LONG_FOLDER}/a.txt", content=HUGE),
            {"type": "custom-title", "customTitle": "标题" * 100},
        )

    with indexed(tmp_path_factory, write) as reader:
        reader.annotate("huge", summary="摘要" * 1000, addTags=[f"{n}" + "签" * 55 for n in range(30)])
        yield reader


def pieces(read, budget, pick):
    """Follows `nextCharOffset` to the end."""
    start = 0
    while True:
        reply = read(charOffset=start, maxBytes=budget)
        assert size(reply) <= budget
        yield (piece := pick(reply))
        if not piece.get("truncated"):
            return
        assert piece["nextCharOffset"] >= start + budget // 25
        start = piece["nextCharOffset"]


def pages(read, budget, key):
    """Follows `nextOffset` to the end."""
    reply = {"nextOffset": 0}
    while "nextOffset" in reply:
        reply = read(offset=reply["nextOffset"], maxBytes=budget)
        assert size(reply) <= budget
        assert reply[key]
        yield from reply[key]


def read_call(reader, tool_index, budget):
    def read(**arguments):
        return reader.session("huge", offset=3, toolIndex=tool_index, **arguments)

    return list(pieces(read, budget, lambda reply: reply["toolCall"]))


def test_without_a_budget_texts_are_whole(reader):
    assert reader.session("huge")["messages"][1]["content"] == HUGE
    assert reader.results("quoted", type="assistant")[0]["content"] == HUGE
    assert len(reader.session("calls")["messages"][1]["tools"]) == CALLS


@pytest.mark.parametrize("budget", BUDGETS)
def test_reading_on_through_a_huge_message(reader, budget):
    def read(**arguments):
        return reader.session("huge", offset=1, **arguments)

    assert "".join(piece["content"] for piece in pieces(read, budget, lambda r: r["messages"][0])) == HUGE


def test_reading_on_from_a_search_result(reader):
    [hit] = reader.results("quoted", type="assistant", maxBytes=24000)
    reply = reader.session(hit["sessionId"], offset=hit["messageIndex"], charOffset=hit["nextCharOffset"])
    assert hit["truncated"] and hit["content"] + reply["messages"][0]["content"] == HUGE


@pytest.mark.parametrize("budget", BUDGETS)
def test_reading_on_through_a_huge_output(reader, budget):
    first, *rest = read_call(reader, 0, budget)
    assert first["input"] == {"command": "cat log"}
    assert not any("input" in piece for piece in rest)
    assert "".join(piece["output"] for piece in [first, *rest]) == HUGE


@pytest.mark.parametrize("budget", BUDGETS)
def test_reading_on_through_a_huge_input_and_then_its_output(reader, budget):
    read = read_call(reader, 1, budget)
    arguments = json.loads("".join(piece.get("input", "") for piece in read))
    assert arguments == {"file_path": f"{LONG_FOLDER}/a.txt", "content": HUGE}
    assert "".join(piece["output"] for piece in read) == HUGE[:9000]


def test_a_cut_reply_uses_its_budget(reader):
    assert size(reader.session("huge", offset=1, limit=1, maxBytes=24000)) > 23900


@pytest.mark.parametrize("budget", BUDGETS)
def test_thousands_of_calls(reader, budget):
    reply = reader.session("calls", offset=1, maxBytes=budget)
    message = reply["messages"][0]
    assert size(reply) <= budget
    assert (message["totalTools"], message["tools"][0][:7]) == (CALLS, "$ step0")
    assert size(reader.session("calls", search="编译", maxBytes=budget)) <= budget
    reply = reader.session("calls", offset=1, toolIndex=CALLS - 1, maxBytes=budget)
    assert size(reply) <= budget
    assert reply["toolCall"]["summary"].startswith(f"$ step{CALLS - 1} ")


def test_a_cut_list_of_calls_goes_on_from_the_call_asked_for(reader):
    [message] = reader.session("calls", offset=1, toolIndex=700, maxBytes=24000)["messages"]
    assert message["firstToolIndex"] == 700
    assert [line.split()[1] for line in message["tools"][:2]] == ["step700", "step701"]


@pytest.mark.parametrize(("budget", "limit"), [(1000, 3), (24000, 200)])
def test_paging_through_a_session(reader, budget, limit):
    messages = pages(lambda **arguments: reader.session("long", limit=limit, **arguments), budget, "messages")
    assert [message["index"] for message in messages] == list(range(450))


@pytest.mark.parametrize("budget", BUDGETS)
def test_a_cut_window_holds_the_match_and_counts_the_others(reader, budget):
    reply = reader.session("long", search="预算", offset=300, limit=200, maxBytes=budget)
    shown = [message["index"] for message in reply["messages"]]
    assert size(reply) <= budget
    assert 300 in shown and 300 in reply["matchIndexes"]
    assert (reply["currentOffset"], reply["nextOffset"], reply["totalMatches"]) == (
        shown[0],
        shown[-1] + 1,
        450,
    )


@pytest.mark.parametrize("budget", [2500, 24000])
def test_paging_through_sessions_and_projects(reader, budget):
    sessions = pages(lambda **arguments: reader.recent(limit=200, **arguments), budget, "sessions")
    assert [row["id"] for row in sessions] == reader.recent_ids(limit=200) + reader.recent_ids(
        limit=200, offset=200
    )
    projects = pages(reader.projects, budget, "projects")
    assert [row["id"] for row in projects] == [row["id"] for row in reader.projects()["projects"]]


@pytest.mark.parametrize("budget", [1000, 24000])
@pytest.mark.parametrize("query", ["预算", "quoted", "编译", "摘要", "汉字 qzxwvk quot"])
def test_search_fits(reader, budget, query):
    reply = reader.search(query, limit=200, maxBytes=budget, cwd="/无" * 500)
    whole = reader.results(query, limit=len(reply["results"]) + 1)
    assert size(reply) <= budget
    assert [hit["sessionId"] for hit in reply["results"]] == [hit["sessionId"] for hit in whole][
        : len(reply["results"])
    ]
    assert reply.get("nextOffset") == (len(reply["results"]) if len(whole) > len(reply["results"]) else None)


def test_the_default_ten_results_all_fit(reader):
    assert len(reader.results("预算", maxBytes=24000)) == 10
