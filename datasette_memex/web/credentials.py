"""The API token, and the sign-in links and cookie that derive from it."""

import hmac
import os
import re
import secrets
import time

from filelock import FileLock

from ..config import Home
from ..errors import Unavailable
from ..text.encoding import decode
from ..wording import Note

LINK_SECONDS = 24 * 3600
_TICKET = re.compile(r"(?:^|token=)((\d{1,12})\.[0-9a-f]{40})")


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
    given = "".join(given.split())  # A terminal may have wrapped the link.
    if same(given, token):
        return None
    ticket = _TICKET.search(given)
    if ticket is None or not same(ticket[1], _ticket(token, ticket[2])):
        return Note("web.wrong_token")
    return None if int(ticket[2]) > time.time() else Note("web.expired_link")


def _ticket(token: str, expiry: str) -> str:
    return f"{expiry}.{derive(token, f'sign-in {expiry}')}"
