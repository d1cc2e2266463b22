"""Every number that decides the order of hits and the choice of passages."""

from dataclasses import dataclass


@dataclass
class HitWeights:
    # These add up to an entry's relevance, in which holding every word of the query is worth about 1.
    presence: float = 0.25  # of a term's weight for holding it at all; the rest follows BM25
    previous: float = 0.5  # of a term's weight, when the message before holds it
    next: float = 0.3
    topic: float = 0.3  # for the session that is most about the query
    every_keyword: float = 0.7
    named_time: float = 0.3
    commit: float = 100.0  # for the call that made a commit whose hash the query has: always first
    meaning: float = 0.05  # for each standard deviation of the cosine
    session_meaning: float = 0.01
    # These multiply it.
    call: float = 0.55
    aside: float = 0.7
    in_a_row: float = 1.6  # a few ordinary words that stand as they were typed
    loose_literal: float = 0.6  # the query is there in another case, or inside longer words
    failed: float = 0.7  # a failed call, unless the query is its text
    not_the_persons: float = 0.6  # when the query asks what the person said
    recall_turn: float = 0.3
    current_session: float = 0.6
    second_hand: float = 0.8  # sessions that programs started, and withdrawn messages
    repeat: float = 0.93  # for each hit of the same session already listed
    least_repeat: float = 0.5
    # Added last, and more than any relevance.
    literal: float = 10.0
    # What these kinds of term weigh, against a word that was typed.
    close_pair: float = 0.2
    name_part: float = 0.5


HIT = HitWeights()


@dataclass
class PassageWeights:
    # Each hit draws attention by its relevance and its place in the list.
    relevance_power: float = 0.85
    rank_power: float = 0.65
    # It lends these shares of that to the text around it; its own text gets 1.
    request: float = 0.2  # the prompt that began its turn
    previous: float = 0.2
    next: float = 0.75
    further: float = 0.6  # times that, for each further message
    turn_end: float = 0.5
    call: float = 0.85  # times its message's share, for a command or an edit


PASSAGE = PassageWeights()

# Each feature's part in the log odds that a passage holds the answer. Fitted to questions about real work.
ANSWER = {
    "attention": 1.4,  # the logarithm of what the hits lend it
    "words": 2.6,  # the share of the query's weight that it holds
    "words_if_error": -1.5,  # An error's own words are the question.
    "length": 1.0,  # the logarithm of its bytes
    "lines": -0.5,  # the logarithm of their number: code, tables and lists say less than prose
    "opens": 0.5,  # its message
    "later": 1.2,  # its place in time among the session's passages, from 0 to 1
    "user": 0.7,
    "user_if_asked": 1.7,  # "what did I say…"
    "user_if_error": -1.7,
    "long_prompt": -2.1,  # mostly pasted
    "command": 1.4,  # that worked
    "command_if_asked": 1.5,
    "edit": -0.9,
    "failed": -1.0,
    "output": -1.4,
    "thinking": -0.7,
    "report": -0.4,  # a plan, a subagent's report, a summary
}

# `ask_history` has room for whole exchanges, so it leans less on who spoke, and when, and at what length.
EVIDENCE = ANSWER | {
    "length": 0.5,
    "later": 0.3,
    "user": 0.0,
    "user_if_asked": 2.4,
    "user_if_error": -1.0,
    "long_prompt": -1.4,
}
