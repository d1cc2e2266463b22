"""Qwen Code's chats."""

from .files import QwenSource

__all__ = ["QwenSource"]
