import socket

import pytest
from agents import launch
from agents.standin import StandIn

pytestmark = pytest.mark.agents


def test_an_agent_has_only_loopback_and_none_of_the_environment(sandbox, monkeypatch):
    monkeypatch.setenv("PRIVATE_TOKEN", "1")
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert set(sandbox.environment("codex")) == {"HOME", "TMPDIR", "PATH", "LANG"}


def test_the_stand_in_plays_its_script_and_records_what_it_was_shown(sandbox):
    with StandIn(["A walrus."]) as model:
        done = launch.codex(sandbox, model, "Name an animal")
    assert "A walrus." in done.stdout
    assert "Name an animal" in model.shown()
