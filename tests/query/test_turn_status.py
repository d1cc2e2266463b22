"""A claim that did not stand is marked wherever its message is shown."""

import json

from transcripts import assistant, chat, user
from working import TAX, edit

from datasette_memex import Memex


def test_a_refuted_claim_is_marked_in_a_session_and_its_exports(home, history):
    session = history.session(*chat("fix the tax", "Solved!", "still broken", "Three rates.", "that works"))
    with Memex(home) as memex:
        memex.sync()
        [claim] = memex.session(session.id, offset=1, limit=1).messages
        exports = {form: memex.export(session.id, format=form).text for form in ("json", "md", "html")}
    assert (claim.status, claim.replaced_by.message_index) == ("refuted", 2)
    statuses = [message["status"] for message in json.loads(exports["json"])["messages"]]
    assert statuses == [None, "refuted", None, "confirmed", None]
    assert "(refuted, see message 2)" in exports["md"]
    assert '<span class="badge bad">refuted</span>' in exports["html"]
    assert '<a href="#m2">See what replaced this</a>' in exports["html"]


def test_a_replacement_goes_on_through_a_request_that_came_while_the_agent_worked(home, history):
    history.session(
        *chat("fix the tax", "Solved!", "still broken", "Let me look:", "it is Spain", "Three rates.")
    )
    with Memex(home) as memex:
        memex.sync()
        claim = memex.activity(since="2026-01-01").projects[0].sessions[0].turns[0]
        link = memex.session("last", offset=1, limit=1).messages[0].replaced_by
    assert (claim.replaced_by.request, claim.replaced_by.outcome) == ("still broken", "Three rates.")
    assert link.message_index == claim.replaced_by.message_index == 2


def test_a_reverted_turn_is_marked_in_its_middle_and_in_a_files_history(home, history):
    work = assistant("I will round it."), *edit("tax = net", "tax = round(net)"), assistant("Rounded.")
    history.session(user("round the tax"), *work, user("undo that"), *edit("tax = round(net)", "tax = net"))
    with Memex(home) as memex:
        memex.sync()
        assert [message.status for message in memex.session("last", limit=2).messages] == [None, "reverted"]
        assert [change.status for change in memex.file_history(TAX).changes] == [None, "reverted"]


def test_a_session_says_why_a_turn_is_unfinished(home, history):
    session = history.session(*chat("round the tax", "Should I round up or to even?"))
    with Memex(home) as memex:
        memex.sync()
        assert "(unfinished: question)" in memex.export(session.id, format="md").text
        assert '<span class="badge">question</span>' in memex.export(session.id, format="html").text
