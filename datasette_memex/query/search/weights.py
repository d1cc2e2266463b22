"""Every number that decides the order of hits and the choice of passages."""

from dataclasses import dataclass


@dataclass
class HitWeights:
    # These add up to an entry's relevance, in which holding every word of the query is worth about 1.
    presence: float = 0.25  # of a term's weight for holding it at all; the rest follows BM25
    rarity_power: float = 0.6  # A question's rarest word is often one that the history did not use for it.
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
    announcement: float = 0.6  # "Let me check the tests."
    overruled: float = 0.8  # the agent's words in a turn that was refuted or reverted
    recall_turn: float = 0.3
    current_session: float = 0.6
    automated: float = 0.5  # sessions that programs started, which often repeat the person's at length
    withdrawn: float = 0.8
    repeat: float = 0.89  # for each hit of the same session already listed
    least_repeat: float = 0.5
    repeat_at_work: float = 0.6  # once, in a session with calls: its first hit brings its passages
    # Added last, and more than any relevance.
    literal: float = 10.0
    # What these kinds of term weigh, against a word that was typed.
    close_pair: float = 0.2
    name_part: float = 0.5


HIT = HitWeights()


@dataclass
class AttentionWeights:
    # Each hit draws attention by its relevance and its rank.
    relevance_power: float = 0.85
    rank_power: float = 0.65
    # It lends these shares of that to the texts around it; its own text gets 1.
    request: float = 0.2
    previous: float = 0.2
    next: float = 0.75
    further: float = 0.6  # times that, for each further message
    conclusion: float = 0.5
    least: float = 0.02  # what a text has that is near no hit


ATTENTION = AttentionWeights()

# What each further byte must add to the chance of an answer for a reply to grow past its aim.
WORTH_OF_A_BYTE = 4.2e-5
# A reply stays well below its aim if the bytes up to there would each add less than this.
WORTH_OF_A_SAVED_BYTE = 2e-5

# Each feature's part in the log odds that a block holds the answer. `benchmarks/fit_passages.py` fits them.
ANSWER = {
    "session": 1.2,  # the logarithm of the attention that the session's hits draw
    "session_size": -0.6,  # the logarithm of about how many blocks it has
    "title_words": 2.9,  # the share of the query's weight that its title holds
    "best_words": 1.0,  # the greatest share that one of its blocks holds
    "first_turn": -0.8,  # It sets the task, and later turns settle it.
    "turn_words": 1.2,  # the share that the messages of the text's turn hold
    "request_words": 1.5,  # the same for the turn's request
    "near": 0.4,  # the logarithm of the attention that hits lend the text
    "later": 0.5,  # the text's position in its session, from 0 to 1
    "text_size": -0.3,  # the logarithm of its length
    "remark": -1.6,  # a line that the agent says between steps
    "announces": -0.9,  # a block between steps with "Let me check" or the like
    "thinking": -1.8,
    "conclusion": 1.2,
    "user": 0.7,
    "user_if_asked": 3.0,  # "what did I say…", of a prompt short enough to have been typed
    "user_if_error": -1.0,  # The person's words are then mostly the error itself.
    "plan": 1.3,  # An approved plan is long, but states its reasons and its choices.
    "question": -1.3,  # The person asks, and does not tell.
    "rule": 1.3,  # The person says "always", "never" or the like.
    "command_if_asked": 1.4,
    "failed": -2.5,  # a command
    "only_looks": -2.5,  # a command that changes nothing, such as `git diff`
    "command_is_hit": 1.3,
    "same_command": -0.3,  # the logarithm of how many of the commands that were read begin alike
    "words": 2.3,  # the square root of the share that the block holds
    "all_words": 1.0,  # the share itself
    "reason_if_asked": 0.8,  # The query asks why, and the block says "because" or the like.
    "number_if_asked": 1.6,
    "depth": -1.6,  # the logarithm of the block's number in its text
    "depth_words": 1.0,  # that times the share: depth matters less where the words are
    "short": -0.9,  # the logarithm of how many times it would fit in a line
    "size": -0.3,  # the logarithm of its bytes, since a long block holds more words by chance
    "line_length": 0.3,  # its logarithm; prose has longer lines than listings
    "code_spans": 0.3,  # the logarithm of their number
}
