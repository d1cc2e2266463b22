"""What kind of thing a prompt is, in English or Chinese, and the gist of a prompt or a reply."""

import re

from .shorten import shorten

_WORD = re.compile(r"[a-z']+|\w")
_ASSENT_WORDS = frozenset(
    """
    yes yeah yep y ok okay sure please pls go ahead on continue proceed do it that this sounds looks good
    great thanks thank you lgtm fine right perfect nice cool keep going try again retry and let's next hi
    好 的 是 对 嗯 行 可 以 继 续 请 吧 谢 了 没 问 题 确 认 开 始 执
    """.split()
)
_CONFIRMATION = re.compile(
    r"\b(?:(?:that|it|this) (?:\w+ )?(?:work(?:s|ed)|fixed it|did (?:it|the trick))|work(?:s|ing) now"
    r"|now (?:it )?works|(?:it's|is|that's) (?:fixed|working|gone)|fixed now|(?:problem|issue) solved)\b"
    r"|^\W*(?:works|worked|fixed|solved)\b(?! by)|(?<![改写做])好了|可以了|解决了|成功了|正常了|不报错了",
    re.IGNORECASE,
)
_DOUBT = re.compile(
    r"\b(?:if|whether|sure|how|why|when|until|once|should|not|but)\b|n't|[?？吗]|但是|没有", re.I
)
_COMPLAINT = re.compile(
    r"\bstill (?:\w+ )?(?:fail|broke|get|see|not|the same|happen|crash|err|there|does|is)"
    r"|\bsame (?:error|problem|issue)|(?:n't|not) (?:work|help|fix)"
    r"|还是(?:不|没|报|有|失败|一样)|仍然|依然|不行|没解决|又报错",
    re.IGNORECASE,
)
_MARKUP = re.compile(
    r"```.*?(```|\Z)|^\|[^\n]*|^[ \t]*(#+|[-*]|\d+\.)\s|\[(?=[^]\n]*\]\()|\]\([^)\s]*\)",
    re.DOTALL | re.MULTILINE,
)
# Headings and the items of a list would run together on one line.
_UNMARKED_BREAK = re.compile(r"(?<=[^\s.:;,!?`。：；，！？])[ \t]*\n(?=\n|[ \t]*(?:#|[-*] |\d+\. ))")
_EMPTY_HEADING = re.compile(r"\A\s*#+ (?:Summary|总结|小结)\W*?\n")
_OPENING = 200


def gist(text: str, length: int) -> str:
    """The start of a message on one line, without code blocks, tables or Markdown's marks."""
    start = _EMPTY_HEADING.sub("", text[: length * 4 + 1000])
    marked = _UNMARKED_BREAK.sub(";\n", start.strip().replace("**", ""))
    return shorten(_MARKUP.sub("", marked), length) or shorten(text, length)


def only_assents(prompt: str) -> bool:
    """As "yes, go ahead" does, which means nothing without the prompt before it."""
    return len(prompt) < 40 and _ASSENT_WORDS.issuperset(_WORD.findall(prompt.lower()))


def confirms_a_fix(prompt: str) -> bool:
    sentence = re.split(r"(?<=[.!?？。！\n])(?<!^..)\s+(?=[^\n]{25})", prompt[:_OPENING], maxsplit=1)[0]
    return bool(_CONFIRMATION.search(sentence)) and not _DOUBT.search(sentence) and not denies_a_fix(prompt)


def denies_a_fix(prompt: str) -> bool:
    return _COMPLAINT.search(prompt[:_OPENING]) is not None
