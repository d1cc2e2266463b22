"""Every transcript format that Memex reads."""

from .base import Source
from .claude import ClaudeSource
from .codex import CodexSource
from .gemini import GeminiSource

# For a file in an arbitrary folder, the first source to identify it is right. Claude Code's takes any
# `.jsonl`, so it stays last.
SOURCES: dict[str, Source] = {
    source.name: source for source in (GeminiSource(), CodexSource(), ClaudeSource())
}
