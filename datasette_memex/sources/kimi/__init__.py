"""Kimi Code's sessions."""

from .files import KimiSource

__all__ = ["KimiSource"]
