"""Words that tell what kind of query it is, or that tell nothing. All are compared with folded text."""

from .language import phrase_pattern, word_set
from .words import STOP_WORDS

# Beyond English, only the words of questions: answers seldom have them, so their rarity would mislead.
FUNCTION_WORDS = STOP_WORDS | word_set("questions")
ASKING_WORDS = word_set("asking")

OWN_WORDS = phrase_pattern("own_words")
COMMAND = phrase_pattern("command")
REASON = phrase_pattern("reason")
AMOUNT = phrase_pattern("amount")
ERROR = phrase_pattern("error")
ANY_WORK = phrase_pattern("any_work")
