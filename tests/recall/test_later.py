"""A conclusion is told with the later word on it."""

import pytest
from transcripts import assistant, chat, user
from working import edit, run

QUESTION = "Should the basket live in Redis or in Postgres?"
DECISION = "The basket stays in Postgres: Redis would lose it on a restart, and we need the foreign keys."
PROPOSAL = "The basket could live in Redis, behind the Lettuce client, or in an unlogged Postgres table."
CACHED = "The invoice totals are memoized now, which takes the page from 900 to 80 ms."
ABOUT_THE_CACHE = "Why are the invoice totals memoized?"


def caching():
    return [user("memoize the invoice totals"), *edit("a", "b"), assistant(CACHED)]


def committed(subject, command="git commit -a"):
    return run(command, f"[main 4be19d0] {subject}\n 1 file changed")


def test_a_conclusion_comes_with_the_sessions_later_word_on_it(ask, history):
    later = "The basket has left Postgres for Redis."
    history.session(*chat(QUESTION, DECISION, "Make the footer blue", "Done.", "move it anyway", later))
    assert f"First answer: {DECISION}\nThen asked: move it anyway\nLater: {later}" in ask("prompt", QUESTION)


@pytest.mark.parametrize(
    ("answer", "result", "is_told"),
    [
        ("take the second", "It is stored in the new table now.", True),
        ("without new libraries", "It is an unlogged table, and Lettuce was not added.", True),
        ("Make the footer blue", "The footer is blue.", False),
        ("fix the tests", "The failing date test is fixed.", False),
    ],
)
def test_a_proposal_comes_with_what_was_made_of_it(ask, history, answer, result, is_told):
    history.session(*chat(QUESTION, PROPOSAL), user(answer), *edit("a", "b"), assistant(result))
    text = ask("prompt", QUESTION)
    assert (PROPOSAL in text, f"Then asked: {answer}\nLater: {result}" in text) == (True, is_told)


@pytest.mark.parametrize(
    ("words", "result", "is_told"),
    [
        ("refunds come out stale", "Each invoice is summed in SQL instead.", True),
        ("tämä ei auttanut", "Each invoice is summed in SQL instead.", True),
        ("ok. add a logo to it", "Each invoice has the logo.", False),
        ("the footer looks grey", "The footer is blue.", False),
    ],
)
def test_work_that_was_redone_after_a_remark_comes_with_both(ask, history, words, result, is_told):
    history.session(*caching(), user(words), *edit("b", "c"), assistant(result))
    text = ask("prompt", ABOUT_THE_CACHE)
    assert (CACHED in text, f"Then asked: {words}\nLater: {result}" in text) == (True, is_told)


def test_a_correction_of_a_detail_does_not_take_the_place_of_the_answer(ask, history):
    history.session(
        *caching(), user("no stubs please"), *edit("b", "c"), assistant("The spec has a factory.")
    )
    assert f"First answer: {CACHED}\nThen asked: no stubs please\n" in ask("prompt", ABOUT_THE_CACHE)


@pytest.mark.parametrize(
    ("subject", "cwd", "is_told"),
    [("Speed up", "/work/shop", True), ("Speed up the menu", "/work/shop", False), ("Speed up", "/b", False)],
)
def test_a_commit_comes_with_its_revert_in_another_session(ask, history, subject, cwd, is_told):
    history.session(*caching(), user("commit"), *committed("Speed up"), assistant("Committed."))
    revert = committed(f'Revert "{subject}"', "git revert HEAD")
    later = history.session(user("prod is down"), *revert, assistant("Prod runs again."), cwd=cwd)
    text = ask("prompt", ABOUT_THE_CACHE)
    assert CACHED in text
    assert (f"Then asked (Session {later.id[:13]}" in text, "Prod runs again." in text) == (is_told, is_told)


@pytest.mark.parametrize(
    ("words", "is_told"),
    [("undo the memoizing", True), ("don't undo the memoizing", False), ("undo the invoice logo", False)],
)
def test_work_comes_with_a_later_request_to_take_it_back(ask, history, words, is_told):
    history.session(*caching())
    history.session(user(words), *edit("b", "a"), assistant("It is as you asked."))
    assert (f"): {words}\nLater: It is as you asked." in ask("prompt", ABOUT_THE_CACHE)) == is_told


def test_work_is_not_told_to_the_conversation_that_took_it_back_or_without_its_muted_revert(
    ask, history, memex
):
    history.session(*caching()[:-1], *committed("Speed up"), assistant(CACHED))
    revert = committed('Revert "Speed up"', "git revert HEAD")
    later = history.session(user("prod is down"), *revert, assistant("Prod runs again."))
    assert CACHED in ask("prompt", ABOUT_THE_CACHE)
    assert ask("prompt", ABOUT_THE_CACHE, session=later.id) == ""
    memex.mute(later.id)
    assert ask("prompt", ABOUT_THE_CACHE, session="another") == ""


def test_a_second_session_is_not_quoted_for_one_shared_word(ask, history):
    history.session(*caching())
    history.session(
        *chat("invoice", "An invoice has a logo. The invoice is a PDF.", "invoice", "An invoice.")
    )
    text = ask("prompt", ABOUT_THE_CACHE)
    assert (CACHED in text, "logo" in text) == (True, False)


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ([], [user("make the footer blue"), *edit("b", "c"), *committed("wip"), assistant("It is blue.")]),
        (committed("wip"), None),
    ],
    ids=["a later turn's commit", "another session's commit with that subject"],
)
def test_the_revert_of_another_commit_is_no_later_word(ask, history, own, other):
    history.session(*caching()[:-1], *own, assistant(CACHED), *(other or []))
    if other is None:
        history.session(user("make the footer blue"), *committed("wip"), assistant("It is blue."))
    history.session(user("prod is down"), *committed('Revert "wip"', "git revert HEAD"), assistant("Gone."))
    assert f"Concluded: {CACHED}\nMore" in ask("prompt", ABOUT_THE_CACHE)


def test_reverted_work_is_not_told_if_the_reverts_account_was_refuted(ask, history):
    history.session(*caching()[:-1], *committed("Speed up"), assistant(CACHED))
    revert = committed('Revert "Speed up"', "git revert HEAD")
    later = history.session(user("prod is down"), *revert, assistant("That commit caused the outage."))
    assert "caused the outage" in ask("prompt", ABOUT_THE_CACHE)
    later.append(*chat("That's wrong", "A certificate had expired."))
    assert ask("prompt", ABOUT_THE_CACHE, session="another") == ""


def test_work_is_not_told_if_it_was_redone_in_vain(ask, history):
    redone = [user("refunds come out stale"), *edit("b", "c"), assistant("Each invoice is summed in SQL.")]
    history.session(*caching(), *redone, user("it still doesn't work"))
    assert ask("prompt", ABOUT_THE_CACHE) == ""
