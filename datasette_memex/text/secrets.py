"""Finds secrets in text. Each rule has a sign, and its exact patterns run only on text that shows it."""

import re
import string
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

Finding = tuple[int, int, str]  # start, end, what it is

_FORMATS = {
    "api-key": r"""sk-(?:ant|proj|svcacct|admin|or-v1|lf|kimi)-[\w-]{20,} | sk-[A-Za-z0-9]{20,}
        | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | whsec_[A-Za-z0-9+/=]{24,} | AIza[\w-]{30,}
        | (?:gsk_|xai-|pplx-|r8_|lin_api_|ntn_|tvly-)[A-Za-z0-9]{30,} | nvapi-[\w-]{40,}
        | SG\.[\w-]{20,}\.[\w-]{30,} | LTAI[A-Za-z0-9]{16,26}\b | AKID[A-Za-z0-9]{32}\b""",
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "token": r"""gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{22,} | gl(?:pat|dt|rt|ptt)-[\w-]{20,}
        | xox[abeoprs]-[0-9][A-Za-z0-9-]{14,} | xapp-[0-9][A-Za-z0-9-]{14,} | ya29\.[\w.-]{30,}
        | GOCSPX-[\w-]{20,} | npm_[A-Za-z0-9]{30,} | pypi-Ag[\w-]{30,} | hf_[A-Za-z0-9]{30,}
        | do[por]_v1_[a-f0-9]{40,} | shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32} | dckr_pat_[\w-]{20,}
        | sbp_[a-f0-9]{40} | dapi[a-f0-9]{32} | hvs\.[\w-]{24,} | sntry[su]_[\w+/=]{40,}""",
    "private-key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    "jwt": r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*",
}
_KINDS = tuple(_FORMATS)
# A key may follow an escape such as `\n` or `%20`, but is not the tail of a longer word.
_FORMAT = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))(?:{})".replace(
        "{}", "|".join(f"({pattern})" for pattern in _FORMATS.values())
    ),
    re.VERBOSE | re.ASCII,
)
_FORMAT_SIGN = (
    rb"sk-(?:ant|proj|svcacct|admin|or-v1|lf|kimi)-|sk-[A-Za-z0-9]{14}|[sr]k_(?:live|test)_|shp(?:at|ca|pa|ss)_"
    rb"|sbp_|sntry|r8_|whsec_|A(?:Iza|KI[AD]|[SB]IA|CCA|GE-S)|g(?:sk_|h[pousr]_|ithub_pat|l(?:pa|d|r|pt)t-)"
    rb"|x(?:ai-|ox[a-s]-|app-)|p(?:plx-|ypi-A)|lin_api|n(?:tn_|vapi|pm_)|tvly|SG\.|LTAI|ya29|GOCSPX"
    rb"|h(?:f_|vs\.)|d(?:o[por]_v1|ckr_|api)|eyJ"
)

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:(?!-----BEGIN ).){16,16000}?-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
    r"|(?:(?:\s|\\[rn]|\d+[→\t])*+[A-Za-z0-9+/=]{16,})+)",  # cut short by `head`
    re.DOTALL,
)
_URL_PASSWORD = re.compile(
    r"://[^\s/:\"'<>]{0,100}:([^\s/\"'<>]{1,200}"
    r"|(?!\d+/)(?=[^@]{0,200}\d)[A-Za-z0-9+/=_!-]{8,200})@(?=[\w\[])"  # A slash after a port begins a path.
)
_WEBHOOK = re.compile(
    r"://(?:hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/|api\.telegram\.org/bot"
    r"|open\.feishu\.cn/open-apis/bot/v2/hook/)([\w/:-]{24,})",
    re.ASCII,
)

# Run on lower-cased text. Each starts with a literal, which `re` finds many times faster than a choice.
_THEN_VALUE = (
    rb"(?:\\?[\"'`]?\]?[ \t]*(?::=|:-|=>|: ?&?str(?:ing)? ?=|:|=(?!=)|\r?\n[ \t]*value:)[ \t]*"
    rb"(?:\r?\n[ \t\d?+]*(?=[\"']\w))?"  # a wrapped line, perhaps numbered or in a diff
    rb"|(?P<loose>[\"'], ?(?=[\"'])|>| is | (?='|\w*\d)))"  # an argument, XML, prose, SQL or a Dockerfile
)
_THEN_VALUE_SIGN = rb"[\\\"'`\]]*(?:[ \t]*(?:[:=>]|(?:\\n|\n)[ \t]*value:)|,| (?:is |'|\w*\d))"
_VARIANT = r"(?:_(?:prod|production|live|staging|dev|test|local|old|new|v?\d))?"  # as in `API_KEY_PROD`
_NAME_ENDS = [
    (end + _VARIANT).encode()
    for end in ("p(?:ass(?:word|wd|phrase)?|wd)", "secret", "token", "key(?:_base)?")
]
_OPTION = rb"--(?:password|token|api-key|(?:client-)?secret) "
_AUTHORIZATION = re.compile(
    r"(?i:bearer|authorization[\"']?: *[\"']?(?:basic|token)) +([\w.~+/=-]{12,})", re.A
)
_CURL_PASSWORD = re.compile(r"curl (?:[^\n]{0,300}? )?(?:-u|--user) ?[\"']?[^\s:]{1,100}:([^\s\"']{4,200})")
_MYSQL_PASSWORD = re.compile(r"mysql\w* (?:[^\n|;&]{0,200}? )?-p[\"']?([^\s\"']{4,200})")
_CHINESE_NAME = re.compile(r"(?:密码|密碼|密钥|口令)(?:是|为)?[ ：:=]*([!-~]{6,})")

_LONGEST_NAME = 60
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_NAME = re.compile(r"[\w-]+", re.ASCII)
_VALUE = re.compile(r"""\\?(["'`])([^\n]{1,4000}?)\\?\1|((?:(?!\\[nr"])[!#-&(-_a-~]){1,4000})""")
# Chinese after a value is prose, so it ends there.
_REST_OF_VALUE = re.compile("[!#-&(-[^_a-~¡-ɿΐ-ӿ€]{0,4000}")
_LAST_VARIANT = re.compile(f"(?i){_VARIANT}$")
_TELLING_END = re.compile(b"(?:%b)$" % b"|".join(_NAME_ENDS))
_PASSWORD_NAME = re.compile(r"(?i:password|passwd|passphrase|secret|secret[_-]?key(_base)?)$|_PASS$|_PWD$")
_KEY_NAME = re.compile(
    r"(?i:(api|access|private|auth|app|account|signing|encryption|master|license|service_role)[_-]?key"
    r"|(api|access|auth|refresh|bot|session|bearer|private|github|npm|slack)[_-]?token)$|[A-Z0-9]_TOKEN$"
)
_WEAK_NAME = re.compile(r"(?i:token|(\b|_)(pass|pwd))$|[A-Z0-9]_KEY$")
_PLACEHOLDER = re.compile(
    r"""^(\$[{(]|\$[A-Za-z_]\w*$|[<{]|%[(s]|%\w+%$|[~.]*/[a-z]+/|\w+://|\W+$)|\{\w*\}|\.\.\.|…|\*\*\*|xxxx
    |^(none|null|nil|true|false|undefined|required|optional|string|str|placeholder)$|redacted""",
    re.IGNORECASE | re.VERBOSE,
)
_LIKELY_PLACEHOLDER = re.compile(r"(?i)^[\[(]|\byour|^my[_-]")
_JUMBLE = re.compile(r"[A-Za-z]\d+[A-Za-z]+\d+[A-Za-z]")
_LOOKUP = re.compile(r"^(os|process|self|settings|config|env)\.|\.[A-Z_]+$|[(\[][^)\]]*$")
_LOOSE_VALUE = re.compile(r"(?=.*[A-Za-z]\d+[A-Za-z]|.*\d\d\W?$)[A-Za-z0-9!@#%+/-]+=*")
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]\w*(\.[A-Za-z_]\w*)+\W*$|[A-Za-z_]+\d?[^\w!]*$")


class Rule(NamedTuple):
    sign: bytes  # a `Scanner` pattern that occurs wherever `find` has a finding, also in text inside JSON
    find: Callable[[str], Iterator[Finding]]


def _formatted_keys(text: str) -> Iterator[Finding]:
    for match in _FORMAT.finditer(text):
        if "xxxxxxxx" not in match[0].lower():
            yield match.start(), match.end(), _KINDS[(match.lastindex or 1) - 1]


def _passwords(pattern: re.Pattern[str], text: str) -> Iterator[Finding]:
    return ((*m.span(1), "password") for m in pattern.finditer(text) if not _is_placeholder(m[1]))


def _webhooks(text: str) -> Iterator[Finding]:
    return ((*match.span(1), "token") for match in _WEBHOOK.finditer(text))


def _private_keys(text: str) -> Iterator[Finding]:
    return ((*match.span(), "private-key") for match in _PRIVATE_KEY.finditer(text))


def _named_values(pattern: bytes, text: str) -> Iterator[Finding]:
    covered = 0  # A name inside a secret is part of it, and each look reads thousands of characters.
    # One byte for each character, so that positions carry over.
    for end_of_name in re.finditer(pattern, text.encode("ascii", "replace").lower()):
        if end_of_name.end() < covered - _LONGEST_NAME:
            continue
        for finding in _assigned_secret(text, *end_of_name.span(), loose=end_of_name.lastgroup == "loose"):
            covered = finding[1]
            yield finding


def _authorizations(text: str) -> Iterator[Finding]:
    for match in _AUTHORIZATION.finditer(text):
        if _looks_random(match[1], 12) or match[1].endswith("="):
            yield *match.span(1), "token"


def _chinese_passwords(text: str) -> Iterator[Finding]:
    return ((*m.span(1), "password") for m in _CHINESE_NAME.finditer(text) if _looks_random(m[1], 6))


# Where findings start together, the earlier rule names the secret.
RULES = (
    Rule(_FORMAT_SIGN, _formatted_keys),
    Rule(rb"://[^ \n/:]*:[^ \n\"]+@", partial(_passwords, _URL_PASSWORD)),
    Rule(rb"://(?:hooks\.slack|discord|api\.telegram|open\.feishu)", _webhooks),
    Rule(rb"PRIVATE KEY", _private_keys),
    *(
        Rule(rb"(?i)" + end + _THEN_VALUE_SIGN, partial(_named_values, end + _THEN_VALUE))
        for end in _NAME_ENDS
    ),
    Rule(rb"(?i)" + _OPTION, partial(_named_values, _OPTION + rb"(?!-)")),
    Rule(rb"curl ", partial(_passwords, _CURL_PASSWORD)),
    Rule(rb"mysql", partial(_passwords, _MYSQL_PASSWORD)),
    Rule(rb"(?i)bearer |authorization", _authorizations),
    Rule("密码|密碼|密钥|口令".encode(), _chinese_passwords),
)


def _assigned_secret(text: str, keyword: int, value_start: int, *, loose: bool) -> Iterator[Finding]:
    back, value = _NAME.match(text, keyword), _VALUE.match(text, value_start)
    if not (back and value):
        return
    earliest = max(0, keyword - _LONGEST_NAME)
    front = earliest + len(text[earliest:keyword].rstrip(_NAME_CHARACTERS))
    name, quoted = text[front : back.end()], value[2] is not None
    start, end = value.span(2 if quoted else 3)
    # `NAME=value` as a shell or an .env file has it: whatever stands there is the value itself.
    before, sign = text[front - 1 : front], text[back.end() : value_start]
    shell = sign == "=" and before != "(" and (name.isupper() or name.startswith("--"))
    if not quoted:
        if shell and (rest := _REST_OF_VALUE.match(text, end)):
            end = rest.end()
        if before in ("?", "&") or sign == ">":
            end = start + len(text[start:end].partition("<" if sign == ">" else "&")[0])
        end = start + len(text[start:end].rstrip(",;)}]"))
        literal = shell and not _LOOKUP.search(text[start:end])
        if _CODE.match(text, start, end) and not literal:
            return
    if name == "PASS" and sign == ": ":  # a test's result
        return
    if loose and not (_LOOSE_VALUE.fullmatch(text, start, end) and _looks_random(text[start:end], 10)):
        return
    if is_secret(name, text[start:end], certain=shell or (quoted and name.isupper())):
        yield start, end, "secret"


def is_secret(name: str, value: str, *, certain: bool = False) -> bool:
    """Whether a variable with this name and literal value plainly holds a secret."""
    if len(value) < 4 or _is_placeholder(value) or (" " in value and not certain):
        return False
    name = _LAST_VARIANT.sub("", name)
    if _PASSWORD_NAME.search(name):
        return certain or not re.fullmatch(r"(?i)[a-z_.-]*(password|secret)[a-z_-]*\d?:?|[^!-~]+", value)
    if _KEY_NAME.search(name):
        return _looks_random(value, 8) or (certain and len(value) >= 12 and not value.isdigit())
    return _WEAK_NAME.search(name) is not None and _looks_random(value, 16)


def may_name_secret(name: str) -> bool:
    return _TELLING_END.search(name[-30:].lower().encode(errors="replace")) is not None


def _is_placeholder(value: str) -> bool:
    return bool(
        _PLACEHOLDER.search(value) or (_LIKELY_PLACEHOLDER.search(value) and not _JUMBLE.search(value))
    )


def _looks_random(value: str, length: int) -> bool:
    mixed = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    return len(value) >= length and bool(mixed or len(re.findall("[a-z][A-Z]", value)) * 6 > len(value))
