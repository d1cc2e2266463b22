"""`config.toml`. Every setting is optional."""

import re
import tomllib
from typing import Annotated, Literal

import msgspec

from .encoding import decode
from .errors import Unavailable
from .home import Home

Mode = Literal["fts", "vector", "hybrid"]


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt `exclude` must not pass in silence, so unknown keys are errors."""


class Redaction(_Table, frozen=True):
    enabled: bool = True
    patterns: tuple[str, ...] = ()


class Search(_Table, frozen=True):
    mode: Mode = "fts"


class Server(_Table, frozen=True):
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 10013
    allowed_hosts: tuple[str, ...] = ()
    base_url: str = "/"
    idle_minutes: Annotated[float, msgspec.Meta(gt=0)] = 720


class Embeddings(_Table, frozen=True):
    provider: Literal["local", "ollama", "openai"] = "local"
    model: str = ""
    url: str = ""
    api_key_env: str = ""


class Chat(_Table, frozen=True):
    model: str
    provider: Literal["ollama", "openai"] = "ollama"
    url: str = ""
    api_key_env: str = ""


class Config(_Table, frozen=True):
    exclude: tuple[str, ...] = ()
    redact: Redaction = Redaction()
    search: Search = Search()
    server: Server = Server()
    embeddings: Embeddings = Embeddings()
    chat: Chat | None = None


def load_config(home: Home) -> Config:
    """Read the settings. Raises `Unavailable`, naming the cause, rather than guess at a broken file."""
    try:
        text = decode(home.config.read_bytes(), errors="strict")
        config = msgspec.convert(tomllib.loads(re.sub(r"\r\n?", "\n", text)), Config, strict=False)
        for pattern in config.redact.patterns:
            re.compile(pattern)
    except (FileNotFoundError, NotADirectoryError):
        return Config()
    except UnicodeDecodeError as error:
        raise Unavailable(f"{home.config} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from error
    except re.error as error:
        raise Unavailable(
            f"{home.config}: the redact pattern {error.pattern!r} is not a regular expression ({error})."
        ) from error
    except (OSError, ValueError, OverflowError, RecursionError, msgspec.ValidationError) as error:
        about_escape = re.search("Unescaped|hex value|Escaped character", str(error))
        advice = "Put text with backslashes in 'single quotes'" if about_escape else "Correct it"
        raise Unavailable(f"{home.config} cannot be used: {error}. {advice} and try again.") from error
    return config
