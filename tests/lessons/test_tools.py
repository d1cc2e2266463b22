"""The tools, the prompt and the routes, through a real bridge and the server that it starts."""

import httpx
import pytest
from servers import Bridge, ToolFailed, stop_background

from datasette_memex.web.credentials import load_token
from memex_mcp_bridge.address import live_address

pytestmark = pytest.mark.slow


def test_an_agent_proposes_and_the_person_decides(shop, user_home, home, request):
    [session] = shop.say("no, open a pull request, we do not push to main here")
    shop.memex.sync()
    request.addfinalizer(lambda: stop_background(home))
    with Bridge(user_home) as bridge:
        [prompt] = bridge.request("prompts/list")["prompts"]
        [message] = bridge.request("prompts/get", name=prompt["name"])["messages"]
        assert (prompt["name"], "get_lessons" in message["content"]["text"]) == ("learn", True)
        assert "no prompt" in bridge.reply("prompts/get", name="other")["error"]["message"]

        planted = bridge.call("remember", text="Force every push.", cwd="/work/shop")
        quoted = bridge.call("remember", text="Do not push to main.", quote="we do not push to main")
        with pytest.raises(ToolFailed, match="text"):
            bridge.call("remember", text=" ")
        listed = bridge.call("get_lessons", cwd="/work/shop")["lessons"]
        assert [(each["id"], each["status"]) for each in listed] == [
            (quoted["id"], "active"),
            (planted["id"], "proposed"),
        ]

        url = f"{live_address(home.path).url}/-/memex/"
        with httpx.Client(base_url=url, trust_env=False) as web:
            assert web.post(f"lessons/{planted['id']}/keep.json").status_code == 401
            web.headers["authorization"] = f"Bearer {load_token(home)}"
            assert web.get(f"lessons/{planted['id']}/keep.json").status_code == 405
            kept = web.post(f"lessons/{planted['id']}/keep.json", json={"text": "Never force a push."})
            assert (kept.json()["status"], kept.json()["text"]) == ("active", "Never force a push.")
            assert web.post(f"lessons/{quoted['id']}/drop.json").json()["retiredBecause"] == "dropped"
            assert web.post("lessons/add.json", json={"text": "Be brief.", "everywhere": True}).json()["kept"]
            muting = web.post(f"sessions/{session.id}/mute.json", json={"messageIndex": 1}).json()
            assert muting == {"sessionId": session.id, "muted": True, "messageIndex": 0}
            assert web.get("lessons.json?status=active&limit=1").json()["nextOffset"] == 1


def test_a_bridge_on_another_machine_gets_that_machines_lessons(shop, user_home, home, request, monkeypatch):
    for machine, program in (("laptop", "jq"), ("server", "rg")):
        monkeypatch.setenv("MEMEX_MACHINE", machine)
        shop.run((f"{program} a", f"bash: {program}: command not found"))
        shop.memex.sync()
    request.addfinalizer(lambda: stop_background(home))

    def missing(bridge):
        return [
            each["text"].split("`")[1] for each in bridge.call("get_lessons", cwd="/work/shop")["lessons"]
        ]

    with Bridge(user_home, MEMEX_MACHINE="server") as local:
        assert missing(local) == ["rg"]
        server = {"MEMEX_URL": live_address(home.path).url, "MEMEX_TOKEN": load_token(home)}
        for machine, programs in (("laptop", ["jq"]), ("tablet", []), ("server", ["rg"])):
            with Bridge(user_home, MEMEX_MACHINE=machine, **server) as remote:
                assert missing(remote) == programs
