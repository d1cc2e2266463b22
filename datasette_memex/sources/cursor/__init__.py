"""Cursor's chats and agent transcripts."""

from .files import CursorSource, CursorTranscriptSource

__all__ = ["CursorSource", "CursorTranscriptSource"]
