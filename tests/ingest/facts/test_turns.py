"""Where turns begin and end, and what became of them."""

import pytest
from stored import column, rows
from transcripts import assistant, chat, user
from working import edit, run, todos

from datasette_memex.db.ids import RowId
from datasette_memex.ingest.sync import rebuild, sync

_PLACES = ", ".join(f"{name} & {RowId.LAST_PLACE}" for name in ("request_id", "last_id", "conclusion_id"))


def statuses(home, history, *records):
    history.session(*records)
    sync(home)
    return column(home, "SELECT coalesce(ending, status) FROM turns ORDER BY request_id")


def test_a_turn_goes_on_through_assent_and_ends_at_the_next_request(home, history):
    history.session(
        *chat("hi", "Hello!", "round the tax", "Half up or half even?", "yes, go ahead"),
        *edit("tax", "round(tax)"),
        assistant("The tax is rounded half up."),
        *todos(Round="completed"),
        assistant("All done."),
        *chat("ok", "Anytime.", "thanks, bye", "See you!", "now the discount"),
        *run("make"),
    )
    sync(home)
    assert rows(home, f"SELECT {_PLACES}, is_work FROM turns") == [
        (0, 1, 1, 0),
        (2, 9, 6, 1),
        (10, 11, 11, 0),
        (12, 13, None, 1),
    ]


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("that works, thanks", "confirmed"),
        ("可以了，提交吧", "confirmed"),
        ("可以了", "confirmed"),
        ("可以", None),
        ("问题依旧", "refuted"),
        ("不对", "refuted"),
        ("that made it worse", "refuted"),
        ("no change to the footer, please", None),
        ("geht immer noch nicht", "refuted"),
        ("sigue sin funcionar", "refuted"),
        ("still broken", "refuted"),
        ("还是不行", "refuted"),
        ("check whether that works", None),
        ("now the discount", None),
        ("Great. Now the discount", "confirmed"),
        ("Great, but the total is off", None),
        ("no, that didn't work", "refuted"),
        ("the tax is still wrong", "refuted"),
        ("no, I think that is wrong", "refuted"),
        ("the old comment says it has one rate but that is not correct", None),
        ("the avatar is still wrong", None),
        ("Looks ok now. One thing still doesn't work. The export is empty.", None),
        ("the rounding works now, but the tax is still wrong", None),
        ("其他都正常了，导出还是不行", None),
        ("still broken, the REST endpoint returns 500", "refuted"),
        ("that didn't work, the only thing I see is a blank page", "refuted"),
        ("still broken. are you sure the config is ok?", "refuted"),
        ("还是不行，页面上只剩一片空白", "refuted"),
        ("works fine on your side maybe. Still broken here", "refuted"),
        ("is it still broken?", None),
        ("still doesn't work, maybe the rate is off?", "refuted"),
        ("if it still fails, add a log line", None),
        ("then we still should not continue", None),
        ("still not quite right", "refuted"),
        ("do the same thing in the cart", None),
        ("undo that, it is ugly", "reverted"),
        ("把刚才的修改撤销", "reverted"),
        ("scrap that", "reverted"),
        ("we don't need it, take it out", "reverted"),
        ("take that out of the loop", None),
        ("revert the avatar", None),
        ("don't revert it", None),
        ("the list shows:\nok, revert that", None),
        ("I then want to start it and see it's fixed", None),
        ("how do I undo that?", None),
        ("add an undo button to the tax form", None),
        ("给税额加一个撤销功能", None),
        ("never mind, discard those changes", "reverted"),
        ("mach das rückgängig", "reverted"),
        ("ugh still broken", "refuted"),
        ("still 500", "refuted"),
        ("the problem persists", "refuted"),
        ("重启之后还是一样", "refuted"),
        ("这个问题又出现了", "refuted"),
        ("测了，没问题", "confirmed"),
        ("works for me, go with option 2", None),
        ("fixed width columns look bad", None),
        ("this works differently in production", None),
        ("直ったか確認して", None),
    ],
)
def test_the_persons_next_words_judge_a_turn(home, history, words, status):
    assert statuses(home, history, *chat("fix the tax", "Solved!", words))[0] == status


def test_a_turn_is_named_by_a_word_that_does_not_hold_its_stem(home, history):
    turns = chat("shorten the expiry", "It is an hour now.", "revert the expiry")
    assert statuses(home, history, *turns)[0] == "reverted"


@pytest.mark.parametrize(
    ("asked", "words", "status"),
    [
        ("while the smoke suite runs, reword the footer", "the smoke suite is still failing", None),
        ("while the smoke suite runs, reword the footer", "the footer is still wrong", "refuted"),
        ("the smoke suite is still failing", "the smoke suite is still failing", "refuted"),
    ],
)
def test_a_full_report_is_refuted_only_in_what_it_claims(home, history, asked, words, status):
    report = "The footer now has the new address and the opening hours. " * 6
    assert statuses(home, history, *chat(asked, report, words))[0] == status


ROUNDED = [user("round the tax"), *edit("tax = net * rate", "tax = round(net * rate)"), assistant("Rounded.")]
FOOTER = [
    user("make the footer blue"),
    *edit("red", "blue", "/work/shop/footer.css"),
    assistant("It is blue."),
]
UNROUND = ("tax = round(net * rate)", "tax = net * rate")


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([user("revert the rounding, it loses cents")], ["reverted", None]),
        ([user("undo that")], [None, "reverted"]),
        ([user("the tax is still wrong")], ["refuted", None]),
        ([user("the footer still looks red")], [None, "refuted"]),
        ([user("the footer link doesn't work")], [None, "refuted"]),
        ([user("the avatar doesn't work")], [None, None]),
        ([user("we still need a footer link")], [None, None]),
        (
            [user("commit it"), *run("git commit -am x"), assistant("Done."), user("still broken")],
            [None, "refuted"],
        ),
        ([user("cents go missing"), *edit(*UNROUND)], ["reverted", None]),
        ([user("cents go missing"), *edit(*UNROUND, fails=True)], [None, None]),
        ([user("cents go missing"), *edit(UNROUND[0], "tax = round(net * rate, 2)")], [None, None]),
        ([user("cents go missing"), *run("git checkout -- tax.py")], ["reverted", None]),
        ([user("unstage it"), *run("git restore --staged tax.py")], [None, None]),
        ([user("ship it"), *run("git commit -am x"), *run("git restore tax.py")], [None, None]),
        ([user("split it"), *edit(*UNROUND), *run("git commit -am x"), *edit(*UNROUND[::-1])], [None, None]),
    ],
)
def test_a_verdict_goes_to_the_turn_that_it_is_about(home, history, later, expected):
    session = history.session(*ROUNDED, *FOOTER)
    for record in later:
        session.append(record)
        sync(home)
    assert column(home, "SELECT status FROM turns ORDER BY request_id")[:2] == expected


@pytest.mark.parametrize(("report", "status"), [([], "reverted"), ([assistant("Rounded.")], None)])
def test_a_restore_also_undoes_the_work_that_a_remark_broke_into(home, history, report, status):
    records = (
        *(user("round the tax"), *edit("tax", "round(tax)"), *report),
        *(user("and the discount"), *edit("discount", "round(discount)"), assistant("Both are rounded.")),
        *(user("cents go missing"), *run("git checkout -- tax.py")),
    )
    assert statuses(home, history, *records) == [status, "reverted", None]


def test_lines_that_are_put_back_among_new_ones_were_reworked(home, history):
    records = (
        user("guard the tax"),
        *edit("tax = net * rate\nlog(tax)", "if net:\n    log(tax)\nelse:\n    tax = 0"),
        assistant("Guarded."),
        user("is there a shorter way?"),
        *edit("if net:\n    log(tax)\nelse:\n    tax = 0", "net = net or 0\ntax = net * rate\nlog(tax)"),
    )
    assert statuses(home, history, *records) == [None, None]


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        ([], None),
        (edit("blue", "red", "/work/shop/footer.css"), "reverted"),
        (run("git restore footer.css"), "reverted"),
    ],
)
@pytest.mark.parametrize("following", [[], [user("now the discount")]])
def test_a_request_to_undo_one_change_of_several_leaves_the_turn_standing(
    home, history, rest, status, following
):
    both = [*ROUNDED[:-1], *FOOTER[1:]]
    records = [*both, user("cents go missing, revert that"), *edit(*UNROUND), *rest, *following]
    assert statuses(home, history, *records)[0] == status


def test_a_greeting_has_no_status_and_a_slash_command_that_acts_is_work(home, history):
    review = user("<command-name>/review</command-name>")
    history.session(*chat("hello", "How can I help?"), review, *run("git diff"), assistant("Two faults."))
    sync(home)
    assert rows(home, "SELECT is_work, status FROM turns") == [(0, None), (1, None)]


def test_a_request_that_is_sent_again_before_any_answer_counts_once(home, history):
    stop = user("[Request interrupted by user]")
    again = user("still broken"), stop, *chat("still broken in Spain", "Three rates.")
    history.session(*chat("fix the tax", "Solved!"), *again, user("commit"), stop, *chat("push", "Pushed."))
    sync(home)
    assert rows(home, "SELECT is_work, status FROM turns") == [
        (1, "refuted"),
        (0, None),
        (1, None),
        (1, "unfinished"),
        (1, None),
    ]


def test_a_sessions_summary_ends_on_its_work(home, history):
    history.session(*chat("port the importer", "It is ported.", "thanks, bye", "See you!"))
    sync(home)
    assert column(home, "SELECT summary FROM sessions") == ["port the importer → It is ported."]


def test_turns_are_the_same_read_in_pieces_or_at_once(home, history):
    session = history.session(user("fix the tax"))
    for record in (
        assistant("Let me look:"),
        *edit("a", "b"),
        assistant("Solved!"),
        *chat("still broken", "Which country?", "Spain"),
        *edit("b", "c"),
        assistant("Spain has three rates."),
        *chat("that works", "Good."),
        *(record for number in range(25) for record in chat(f"add rate {number}", "Added.")),
    ):
        session.append(record)
        sync(home)
    in_pieces = rows(home, "SELECT * FROM turns")
    rebuild(home)
    assert rows(home, "SELECT * FROM turns") == in_pieces
    assert [row[5] for row in in_pieces[:4]] == ["refuted", "unfinished", "confirmed", None]


@pytest.mark.parametrize(
    ("work", "reply", "ending"),
    [
        ([], "Should I round up or to even?", "question"),
        ([], "It rounds up. Want me to change that?", None),
        (edit("up", "even"), "It rounds to even. Should I commit or push?", None),
        (edit("up", "even"), "Done. Would you like me to:\n1. Commit\n2. Something else?", None),
    ],
)
def test_an_offer_of_more_leaves_a_turn_finished(home, history, work, reply, ending):
    assert statuses(home, history, user("round the tax"), *work, assistant(reply)) == [ending]


def client_says(text):
    return assistant(text, model="<synthetic>", isApiErrorMessage=True)


@pytest.mark.parametrize(
    ("records", "ending"),
    [
        ([user("[Request interrupted by user]")], "interrupted"),
        ([client_says("You've hit your limit · resets 3pm")], "limit"),
        ([client_says("API Error: 529 overloaded")], "error"),
        ([client_says("API Error: 529 overloaded"), assistant("The tax is rounded now.")], None),
        ([user("[Request interrupted by user]"), *chat("continue", "The tax is rounded now.")], None),
        ([assistant("No response requested.", model="<synthetic>")], None),
    ],
)
def test_the_client_shows_that_work_was_broken_off(home, history, records, ending):
    assert statuses(home, history, user("round the tax"), *run("make"), *records) == [ending]
