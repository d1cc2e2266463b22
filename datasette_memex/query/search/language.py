"""What search knows of languages: the forms of a word, and the words that carry no subject."""

import re
import sqlite3
import threading
from functools import cache, lru_cache

STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are as at be because been before being between both but
    by can could d did do does doing during each for from had has have having he her here hers him his
    how i if in into is it its just ll m many me might more most much my no nor not of on once only or
    other our over please re s shall she should so some such t than that the their them then there these
    they this those through to too until us ve very was we were what when where whether which while who
    whom whose why will with would you your didn doesn don isn wasn weren aren
    """.split()
)

# Folded, so Simplified. Each may also be part of a real word, so pairs that touch one still count a little.
CHINESE_STOP_WORDS = re.compile(
    "为什么|什么时候|怎么样|什么|怎么|怎样|如何|为何|哪些|哪个|哪里|哪一|多少|是否|是不是|有没有|我们|你们|他们|"
    "这个|那个|一下|请问|之前|上次|[的了吗呢吧是哪谁]"
)
_KOREAN_STOP_WORDS = "어떻게 무엇을 무엇이 언제 어디서 우리가 우리는 지난번에 했나요 했었지 뭐였지".split()

# The stemmer knows only regular endings.
_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, child children, choose chose chosen, come came, deal dealt, draw drew drawn,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
    fight fought, find found, fly flew flown, forget forgot forgotten, freeze froze frozen,
    get got gotten, give gave given, go went gone goes, grow grew grown, hang hung, hear heard,
    hide hid hidden, hold held, index indices, keep kept, know knew known, lead led, learn learnt,
    lose lost, make made, man men, matrix matrices, mean meant, meet met, mouse mice,
    override overrode overridden, overwrite overwrote overwritten, pay paid, person people,
    rebuild rebuilt, rerun reran, rewrite rewrote rewritten, ride rode ridden, rise rose risen, run ran,
    say said, see saw seen, sell sold, send sent, show shown, sing sang sung, sit sat, sleep slept,
    speak spoke spoken, spend spent, stand stood, steal stole stolen, stick stuck, swim swam,
    take took taken, teach taught, tell told, think thought, throw threw thrown, understand understood,
    undo undid undone, vertex vertices, wake woke woken, wear wore worn, win won, woman women,
    write wrote written
"""

_ENDINGS = """
    ability able ably al alism ality alization alize ally ance ancy ant ate ated ating ation ational ative
    ator e ed ely ement ence ency ent ently er es ful fulness ibility ible ic ical ically icate icated ication
    icity ied ies ing ion ism ities ity ive iveness ivity ization ize ized izer izing ment ness ous ously y
""".split()

_CYRILLIC_ENDING = re.compile("(?:[аяиы]ми|[ое]го|[ое]му|[аяеиоы][мх]|[ое]в|ть|[аеиоуыьэюяіє]{1,2})$")
# Spanish, Portuguese, French and German, folded. Not -a or -er, in which many names end.
_LATIN_ENDING = re.compile(
    "(?:cion(?:es)?|cao|coes|mientos?|[ai]d[ao]s?|ando|i?endo|[aei]mos|aron|ar|ir|mente|ees?|ez"
    "|ier(?:ung|en|te?)|ung(?:en)?|ten|ern|en)$"
)
_SHORTEST_ROOT = 5

_HIRAGANA = re.compile("[\\u3041-\\u3096]+")
_KOREAN_ENDING = re.compile(
    "(?<=[가-힣]{2})(?:에서는?|으로는?|에는|부터|까지|보다|처럼|[을를은는이가의에와과로도]|[하했한할해되됐된][가-힣]{0,4})$"
)

_lock = threading.Lock()


@cache
def _stemmer() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
    db.executescript(
        "CREATE VIRTUAL TABLE word USING fts5 (text, content='', columnsize=0, tokenize='porter ascii');"
        "CREATE VIRTUAL TABLE stems USING fts5vocab (word, row)"
    )
    return db


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Asks FTS5 itself, so that the answer is always the index's."""
    if not word.isascii() or len(word) < 3:
        return word
    with _lock:
        db = _stemmer()
        db.execute("BEGIN")
        try:
            db.execute("INSERT INTO word (rowid, text) VALUES (1, ?)", (word,))
            rows = db.execute("SELECT term FROM stems").fetchall()
        finally:
            db.rollback()
    return str(rows[0][0]) if rows else word


_FAMILIES = {word: tuple(family.split()) for family in _IRREGULAR.split(",") for word in family.split()}


def word_forms(word: str) -> tuple[str, ...]:
    """The word, and those of its forms that have another stem."""
    bases = (word, word.removesuffix("s"), word.removesuffix("ing"), word.removesuffix("ing") + "e")
    family = next((_FAMILIES[base] for base in bases if base in _FAMILIES and stem(base) == stem(word)), ())
    return (word, *(form for form in family if stem(form) != stem(word)))


def inflected_root(word: str) -> str:
    """A Cyrillic word less its ending, since the stemmer knows only English. Empty for any other word."""
    root = _CYRILLIC_ENDING.sub("", word)
    return root if len(root) >= _SHORTEST_ROOT and "\u0400" <= root[-1] <= "\u04ff" else ""


def latin_root(word: str) -> str:
    """A folded word less its ending, if it has one of `_LATIN_ENDING`. Otherwise empty."""
    root = _LATIN_ENDING.sub("", word)
    return root if root != word and len(root) >= _SHORTEST_ROOT else ""


def segments(run: str) -> list[str]:
    """The stretches of Chinese, Japanese or Korean text that carry its subject.

    Japanese writes its grammar in hiragana, and Korean adds it to the end of a word.
    """
    if "가" <= run[-1] <= "힣":
        return [] if run in _KOREAN_STOP_WORDS else [_KOREAN_ENDING.sub("", run)]
    between = _HIRAGANA if _HIRAGANA.search(run) else CHINESE_STOP_WORDS
    return [segment for segment in between.split(run) if segment]


def stems_of_completions(start: str) -> list[str]:
    """The stems, shorter than `start`, of words that begin so: "configuration" is indexed as `configur`."""
    completions = {start + "ing", start + "ed"} | {
        start + ending[overlap:]
        for ending in _ENDINGS
        for overlap in range(1, len(ending) + 1)
        if start.endswith(ending[:overlap])
    }
    return sorted({stem(word) for word in completions if not stem(word).startswith(start)})
