"""The history that the page and browser tests read: the demo's, and some awkward sessions."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from other_agents import CodexHome, GeminiHome, exchange, turn
from transcripts import History, assistant, chat, thinking, tool, tool_use, user

from datasette_memex.demo.transcripts import write_sample

HOSTILE = (
    "<script>window.ran = 1</script> <img src=/loaded onerror='window.ran = 1'> "
    "[click](javascript:window.ran=1) ![remote](/loaded.png) \"'></textarea></title><!--answer-->"
)
TYPED = "ls dist/*.apk | grep 'a.*b'\n\n- old\n+ new\n\n1. one\n1. again\n    __init__ `x`"


def write_history(user_home):
    history = History(user_home / ".claude" / "projects")
    write_sample(history.root, datetime.now(UTC))
    steps = [f"step {number} {'marmot' if number in (3, 140, 290) else 'plain'}" for number in range(300)]
    calls = [
        tool("Bash", f"out {n} {'wombat' if n in (2, 250) else ''}", command=f"job {n}") for n in range(300)
    ]
    context = "".join(f"line {number}\n" for number in range(10))
    comments = "".join(f"# comment {number} *of* many\n" for number in range(1500))
    june = datetime(2025, 6, 10, 12).astimezone(UTC)
    spanning = history.session(*chat("Begun in June", "Yes."), start=june)
    spanning.clock += timedelta(days=20)
    spanning.append(*chat("Still going?", "Yes."))
    declined = tool("Bash", "The user rejected this tool call.", is_error=True, command="feed-tapir")
    return SimpleNamespace(
        history=history,
        codex=CodexHome(user_home / ".codex").session(*exchange("A numbat?", "Yes.")).id,
        gemini=GeminiHome(user_home / ".gemini").session(*turn("A bilby?", "Yes.")).id,
        long=history.session(*chat(*steps)).id,
        busy=history.session(
            user("Run them"), assistant("Running."), *(r for call in calls for r in call)
        ).id,
        bulky=history.session(
            user("filler line\n" * 9000 + "the quokka is here"),
            assistant(thinking("A pangolin, perhaps."), "Reading the log."),
            *tool("Bash", "log line\n" * 6000 + "the axolotl is here", command="cat build.log"),
        ).id,
        hostile=history.session(
            user(f"venom {HOSTILE}"),
            assistant(thinking(HOSTILE), f"venom {HOSTILE}\n\n```{HOSTILE}\n{HOSTILE}\n```", model=HOSTILE),
            *tool("Bash", f"venom {HOSTILE}", command=HOSTILE),
            *tool("Edit", HOSTILE, file_path=f"/work/{HOSTILE}.html", old_string="a", new_string=HOSTILE),
            *tool(HOSTILE, HOSTILE, plan=HOSTILE),
            {"type": "custom-title", "customTitle": HOSTILE},
            cwd="/work/<img src=x onerror='window.ran = 1'>",
            branch=HOSTILE,
        ).id,
        awkward=history.session(
            user(TYPED),
            assistant(
                "| Code | Means |\n|---|---|\n| `x || y` | either one |\n\n[Docs](https://example.com/narwhal)"
            ),
            *tool(
                "Edit",
                "ok",
                file_path="/work/shop/sea.txt",
                old_string=f"dugong\n{context}old",
                new_string=f"dugong\n{context}new",
            ),
            *tool("TodoWrite", "ok", todos=[{"content": "Feed", "activeForm": "Feeding the ocelot"}]),
            *tool("Bash", "first gecko\n" + "noise\n" * 9000 + "last gecko", command="cat zoo.log"),
            user("Show the script"),
            assistant(f"```sh\n{comments}```\n\n**That is all.**"),
        ).id,
        work=write_work(history),
        declined=history.session(user("Do the rounds"), *declined).id,
    )


def write_work(history):
    """A session that changes a file, mends an error and commits, beside a program's and a namesake's."""
    path, folder = "/work/kiln/fire.py", {"cwd": "/work/kiln"}
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    failure = "KilnError: the thermocouple is unplugged"
    session = history.session(
        user([{"type": "text", "text": "Write the firing script"}, picture]),
        *tool("Write", "ok", file_path=path, content="heat()\ncool()\n"),
        *tool(
            "Edit",
            "String not found",
            is_error=True,
            file_path="/work/kiln/glaze.py",
            old_string="a",
            new_string="b",
        ),
        *tool("Bash", "none", command="grep -r '*** Begin Patch' ."),
        assistant("Written."),
        user("Cool it first"),
        *tool("Bash", failure, is_error=True, command="pytest"),
        assistant("The order is wrong, so I will swap the two steps."),
        *tool("Edit", "ok", file_path=path, old_string="heat()\ncool()", new_string="cool()\nheat()"),
        *tool("Bash", "1 passed", command="pytest"),
        *tool("Bash", "[main 9c1e3f2] Cool first\n 1 file changed", command="git commit -am 'Cool first'"),
        *tool("TodoWrite", "ok", todos=[{"content": "Calibrate the probe", "status": "pending"}]),
        assistant("It cools first now."),
        assistant(tool_use("Task", "toolu_unfinished", description="Look", prompt="Look over the shelves")),
        **folder,
    )
    history.subagent(session, "a1b2c3d", *chat("Look over the shelves", "Two are cracked."))
    nightly = [{**record, "entrypoint": "sdk-py"} for record in chat("Nightly kiln report", "All well.")]
    history.session(*nightly, **folder)
    history.session(*chat("The other kiln", "Yes."), cwd="/home/kiln-works/kiln")
    return session.id
