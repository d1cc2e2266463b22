"""OpenCode's sessions."""

from .files import OpenCodeSource

__all__ = ["OpenCodeSource"]
