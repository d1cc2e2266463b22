"""Gemini CLI's chats."""

from .files import GeminiSource

__all__ = ["GeminiSource"]
