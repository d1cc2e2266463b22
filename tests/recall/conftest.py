import pytest

from datasette_memex.models.recall import HookEvent


@pytest.fixture
def ask(memex):
    """Returns what the model is told, after a sync."""

    def ask(kind, text="", session="now", cwd="/work/shop", agent=""):
        memex.sync()
        reminder = memex.recall(HookEvent(kind, session, cwd, text, agent))
        return reminder.context if reminder else ""

    return ask
