"""Codex CLI's rollouts."""

from .files import CodexSource

__all__ = ["CodexSource"]
