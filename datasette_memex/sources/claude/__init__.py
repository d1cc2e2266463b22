"""Claude Code's transcripts."""

from .files import ClaudeSource

__all__ = ["ClaudeSource"]
