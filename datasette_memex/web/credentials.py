"""The API token, and the sign-in links and cookie that derive from it."""

import hmac
import os
import secrets
import time
from urllib.parse import parse_qs

from filelock import FileLock

from ..config import Home
from ..errors import Unavailable
from ..text.encoding import decode
from ..wording import Note

LINK_SECONDS = 24 * 3600


def load_token(home: Home) -> str:
    """The data folder's token, made on first use."""
    home.create()
    with FileLock(home.lock("token")):
        token = decode(home.token.read_bytes()).strip() if home.token.exists() else ""
        if not token:
            token = secrets.token_hex(24)
            with open(os.open(home.token, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(f"{token}\n".encode())
    if not all("!" <= character <= "~" for character in token):
        raise Unavailable("web.bad_token_file", path=home.token)
    return token


def derive(token: str, purpose: str) -> str:
    return hmac.new(token.encode(), purpose.encode(errors="replace"), "sha256").hexdigest()[:40]


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def sign_in_link(url: str, token: str, *, seconds: int = LINK_SECONDS) -> str:
    """Links end up in scrollback and browser history, so they expire and do not hold the token."""
    return f"{url}/-/memex?token={_ticket(token, str(int(time.time()) + seconds))}"


def why_refused(given: str, token: str) -> Note | None:
    """None if `given` signs in: the token, a link's ticket, or the whole link as it was printed."""
    given = given.strip()
    if same(given, token):
        return None
    if "token=" in given:
        given = parse_qs(given.partition("?")[2]).get("token", [""])[0]
    expiry = given.partition(".")[0]
    if not same(given, _ticket(token, expiry)):
        return Note("web.wrong_token")
    return None if int(expiry) > time.time() else Note("web.expired_link")


def _ticket(token: str, expiry: str) -> str:
    return f"{expiry}.{derive(token, f'sign-in {expiry}')}"
