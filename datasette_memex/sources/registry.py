"""Every format that Memex reads. Each command imports this, so a source imports its parser only to use it."""

from .base import Source
from .claude import ClaudeSource
from .codex import CodexSource
from .gemini import GeminiSource
from .original import OriginalSource

# For a file in an arbitrary folder, the first source to identify it is right. Claude Code's takes any
# `.jsonl`, so it stays last.
ALL_SOURCES: dict[str, Source] = {
    source.name: source for source in (OriginalSource(), GeminiSource(), CodexSource(), ClaudeSource())
}

# The agents, as replies and the `source` filter name them.
SOURCES = {
    name: source for name, source in ALL_SOURCES.items() if not source.fallback_for and name != "original"
}
